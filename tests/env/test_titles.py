"""A title that names a setting which has no line of its own is refused."""

import pytest

from speedgaps_env import PositionError
from tests.env.support import both_games, midgame, start
from tests.env.test_formats import GAPS, every_format

BOARD = midgame("SpeedGaps-v0", steps=0).position().replace("shuffles: 3\n", "")
TABLE = midgame("Klondike-v0", steps=0).position()

about_shuffles = pytest.mark.parametrize(
    "title",
    [
        *("No shuffles left", "no more redeals", "Out of shuffles", "Last shuffle", "shufles: 1"),
        *("Shuffels = 2", "re-deals: 0", "shuffles_lft,1,,", "reshuffles: 2", "2 shuffles left"),
        *("After the 2nd shuffle", "Deals left: 0", "No shuffling", "Shuffle puzzle", "passes: 1"),
    ],
)
about_passes = pytest.mark.parametrize(
    "title", ["pass: 1", "Last pass", "No redeals", "pases: 2", "2nd pass", "Passes allowed: 1"]
)


@about_shuffles
def test_a_title_may_name_the_shuffles_only_if_they_have_a_line(title):
    with pytest.raises(PositionError, match=r"line 2: .* as a title, but names the shuffles"):
        start("SpeedGaps-v0", f"My puzzle\n{title}\n{BOARD}")
    assert start("SpeedGaps-v0", f"{title}\n{BOARD}shuffles: 1").state.shuffles == 1


@about_passes
def test_a_title_may_name_the_passes_only_if_they_have_a_line(title):
    with pytest.raises(PositionError, match=r"line 1: .* as a title, but names the passes"):
        start("Klondike-v0", f"{title}\n{TABLE}", passes=3)
    assert start("Klondike-v0", f"{title}\n{TABLE}passes: 2", passes=3).state.passes == 2


@pytest.mark.parametrize(
    "title",
    [
        *("stock-seen: yes", "Stock seen already", "seen: yes", "idel: 5", "recrod: 10"),
        *("Three-card draw", "Draw: three cards", "draw: 3", "Klondike, draw three", "Turn 3"),
        *("thoughtful: true", "patience = 50"),
    ],
)
def test_any_other_klondike_setting_that_is_not_read_is_refused(title):
    with pytest.raises(PositionError, match=r"line 1: .* as a title"):
        start("Klondike-v0", f"{title}\n{TABLE}")


def test_a_rule_of_gaps_cannot_be_given_in_the_text():
    with pytest.raises(PositionError, match="choose the rules with the id"):
        start("SpeedGaps-v0", f"redeal_gaps: after_sequence\n{BOARD}shuffles: 1")


@both_games
@pytest.mark.parametrize(
    "title",
    [
        *("Shuffle puzzle", "Deal: 12", "Puzzle 3: shuffle trouble", "100 deals", "Idea 2"),
        *("Date: 2026-01-05", "Patience 3", "Patience: my best game", "Turn 12", "Author: Ann"),
        *("2024 record attempt", "Speed Gaps no. 5", "A hard one", "# No shuffles left"),
    ],
)
def test_an_ordinary_title_passes(env_id, title):
    position = midgame(env_id).position()
    assert start(env_id, f"{title}\n{position}").position() == position


def test_a_title_may_name_the_draw_of_the_id():
    assert start("Klondike3-v0", f"Klondike, draw three\n{TABLE}").position() == TABLE


@every_format
def test_another_programs_file_drops_no_setting(text):
    with pytest.raises(PositionError, match=r"line 1: .* as a title"):
        start("Klondike-v0", f"passes: 1\n{text}", passes=3)
    with pytest.raises(PositionError, match=r"line 1: .* as a title"):
        start("Gaps-v0", f"shuffles: 1\n{GAPS}", ranks=3)
