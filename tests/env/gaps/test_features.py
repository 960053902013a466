"""What the slots and features of Gaps mean. tests/playthroughs only keeps them fixed."""

import copy

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.env.support import deals, features_of, gaps_rules, legal_moves, midgame, start
from tests.reference import model_of
from tests.reference.gaps import GAP, RANKS, SUITS

TWO_MOVES = """
    AC 2C 3C -- 5C 6C --
    AD 2D 3D 4D 5D 6D --
    AH 2H 3H 4H 6H 5H 4C
    AS 2S 3S 4S -- 6S 5S
"""


def relaxation(model, action):
    """The reach, sequence and holes after a move, on sets of places."""
    model = copy.deepcopy(model)
    model.move(action)
    holes, left_column = set(model.find(GAP)), {(row, 0) for row in range(4)}
    places = {card: set(model.find(card)) for card in model.deck() if card != GAP}
    suits = [[rank + suit for rank in RANKS[: model.ranks]] for suit in SUITS]

    def right_of(some):
        return {(row, column + 1) for row, column in some}

    def homes(ace):
        return right_of(places[ace]) if model.aces == "column" else left_column

    for _ in range(model.ranks + 2):
        wanted = {}
        for ace, two, *rest in suits:
            wanted[two] = set() if model.find(two)[0] in left_column else homes(ace)
            wanted |= {b: right_of(places[a]) for a, b in zip([two, *rest], rest, strict=False)}
        places |= {card: places[card] | some & holes for card, some in wanted.items()}
        holes |= {model.find(card)[0] for card in wanted if len(places[card]) > 1}

    sequence = 0
    for ace, *rest in suits:
        expected = homes(ace)
        for card in rest:
            expected = right_of(expected & places[card])
            sequence += bool(expected)
    return sum(len(some) - 1 for some in places.values()), sequence, len(holes)


@settings(max_examples=40)
@given(gaps_rules, deals, st.integers(0, 12))
def test_a_slot_is_compared_with_the_best_by_the_relaxation(rules, deal, steps):
    env = midgame(**rules, deal=deal, steps=steps)
    model, (slots, _) = model_of(env.game, env.state), features_of(env)
    found = {env.format_action(move): relaxation(model, move) for move in model.moves()}
    if env.state.placed == env.state.to_place:
        return
    for name, ours in found.items():
        reach, sequence, holes = np.max([*found.values()], axis=0) - ours
        expected = {
            "reach": max(1 - reach / 4, -1),
            "most_reach": -1 if reach else 1,
            "sequence": max(1 - sequence / 2, -1),
            "most_sequence": -1 if sequence else 1,
            "holes": max(1 - holes / 2, -1),
        }
        assert expected.items() <= slots[name].items()


@settings(max_examples=40)
@given(gaps_rules, deals, st.integers(0, 40))
def test_the_slots_hold_every_legal_move(rules, deal, steps):
    env = midgame(**rules, deal=deal, steps=steps)
    assert features_of(env)[0].keys() == legal_moves(env)


def test_the_slots_go_by_the_rank_that_moves():
    assert [*features_of(start("SpeedGaps-v0", TWO_MOVES))[0]] == ["4C", "5S"]


def test_a_move_is_described_by_where_it_goes_and_what_it_leaves():
    slots, board = features_of(start("SpeedGaps-v0", TWO_MOVES))
    local = "extends", "opens_live", "opens_dead", "rank", "offset"
    assert [slots["4C"][name] for name in local] == [1, 1, 0, 10 / 16, 0]
    assert [slots["5S"][name] for name in local] == [1, 0, 1, 13 / 16, 0]
    assert (board["shuffles"], board["last_chance"], board["filled"]) == (3 / 4, 0, 2 / 4)
