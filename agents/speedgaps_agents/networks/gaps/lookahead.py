"""The features that the lookahead network adds: of the afterstate of each move that it weighs.

That is the board once the move is played, and with it all that follow and leave no choice. The
move of a two into the left column gets none, since its gap may take several.
"""

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.networks.gaps.relaxation import relax
from speedgaps_agents.networks.graph import Features, write
from speedgaps_agents.oracle.pruning import gaps_to_try
from speedgaps_env._jit import Record, count_bits, inline, kernel, lowest_bit, signed, stack_array
from speedgaps_env.cards import NO_CARD
from speedgaps_env.gaps import rules
from speedgaps_env.gaps.rules import GAPS, ROWS, STATE, SUITS

AFTERSTATE_FEATURES = 14
"""The number of features that `describe_afterstates` gives a gap."""

_AFTERSTATE = np.dtype(
    (
        np.record,
        [
            ("moves", "i8"),  # Those that led to it.
            ("placed", "i8"),
            ("choices", "i8"),
            # By the delete relaxation:
            ("reach", "i8"),  # those moves, and the pairs of a card and a place it may come to;
            ("sequence", "i8"),  # the cards that may lie in sequence;
            ("holes", "i8"),  # the places that may open.
        ],
    )
)


@kernel
def describe_afterstates(
    state: Record, reach: Record, out: Features, nodes: NDArray[np.int64]
) -> None:
    """Describe the move into each gap that is weighed, in its row `nodes[gap]` of `out`.

    `reach` is room to work in.
    """
    after, kept = stack_array(GAPS, _AFTERSTATE), gaps_to_try(state)
    most_reach = most_sequence = most_holes = 0
    for gap in range(GAPS):
        found: Record = after[gap]
        found.moves = 0
        if state.gap_takes[gap] != NO_CARD and kept >> state.gap_places[gap] & 1:
            _play_out(state, signed(state.gap_places[gap]), reach, found)
            most_reach, most_holes = max(most_reach, found.reach), max(most_holes, found.holes)
            most_sequence = max(most_sequence, found.sequence)
    for gap in range(GAPS):
        found = after[gap]
        if found.moves:
            values = (
                1.0,
                min(found.moves, 16) / 8,
                min(found.placed - state.placed, 8) / 4,
                found.choices / 4,
                1.0 * (found.choices == 0),
                1.0 * (found.placed == state.to_place),
                1.0 * (found.sequence == state.to_place),
                found.sequence / state.to_place,
                1.0 * (found.reach == most_reach),
                4 / (4 + most_reach - found.reach),
                2 * (most_reach - found.reach) / most_reach,
                1.0 * (found.sequence == most_sequence),
                min(most_sequence - found.sequence, 8) / 4,
                min(most_holes - found.holes, 8) / 4,
            )
            write(values, out[nodes[gap], -AFTERSTATE_FEATURES:])


@inline
def _play_out(start: Record, place: int, reach: Record, found: Record) -> None:
    """Fill the gap at `place`, and go on while there is one move to try."""
    board = stack_array(1, STATE)
    board[0] = start
    state: Record = board[0]
    gaps, found.moves = 1 << place, 0
    while count_bits(gaps) == 1 and not gaps & state.left_column:
        rules.move(state, rules.wanted(state, lowest_bit(gaps)), lowest_bit(gaps))
        gaps = gaps_to_try(state)
        found.moves += 1
    relax(reach, state, 0)
    found.placed, found.choices, found.reach = state.placed, count_bits(gaps), found.moves
    for card in range(1, SUITS * state.ranks + 1):
        found.reach += max(count_bits(reach.places[card]) - 1, 0)
    found.sequence = count_bits(reach.sequences) - ROWS * state.ace_column
    found.holes = count_bits(reach.holes)
