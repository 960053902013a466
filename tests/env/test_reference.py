"""The engine agrees with the reference rules on every mask, move, observation and reward."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speedgaps_env import LADDER_IDS
from tests.env.support import any_rules, deals, klondike_rules, make
from tests.reference.compare import compare_game

GAMES = {
    "SpeedGaps3-v0": 100,
    "SpeedGaps4-v0": 100,
    "SpeedGaps5-v0": 100,
    "SpeedGaps-v0": 500,
    "SpeedGaps7-v0": 100,
    "BlueMoon-v0": 40,
    "Gaps-v0": 40,
    "Klondike-v0": 12,
    "KlondikeOnePass-v0": 20,
    "Klondike3-v0": 12,
}


@pytest.mark.parametrize("env_id", GAMES)
def test_every_id_follows_the_reference(env_id):
    env = make(env_id, observation="cards")
    wins = [compare_game(env, deal) for deal in range(GAMES[env_id])]
    assert not all(wins)
    assert any(wins) or env_id not in (*LADDER_IDS, "Klondike-v0")


@settings(max_examples=80)
@given(any_rules, deals)
def test_any_rules_follow_the_reference(rules, deal):
    compare_game(make(**rules, observation="cards"), deal)


@pytest.mark.parametrize("aces", ["column", "discarded"])
@pytest.mark.parametrize("redeal_gaps", ["random", "after_sequence"])
def test_the_smallest_boards_follow_the_reference(aces, redeal_gaps):
    """Only here are boards often won or blocked as they are dealt."""
    env = make("Gaps-v0", observation="cards", ranks=3, aces=aces, redeal_gaps=redeal_gaps)
    assert any([compare_game(env, deal) for deal in range(250)])  # noqa: C419


@settings(max_examples=40)
@given(klondike_rules, st.integers(1, 6), st.integers(0, 2**40))
def test_impatient_klondike_follows_the_reference(rules, patience, first):
    env = make(**rules | {"patience": patience}, observation="cards")
    for deal in range(first, first + 50):
        compare_game(env, deal)
