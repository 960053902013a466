"""What a network is told of each place. No feature's meaning depends on the number of ranks.

The lookahead network is also told of each move's afterstate: the board once that move is played,
and with it all the moves that follow and leave no choice.
"""

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.networks.gaps.relations import NOWHERE, filler_of, right_of, successor_of
from speedgaps_agents.networks.gaps.relaxation import NEVER, relax_untimed
from speedgaps_agents.networks.relational import write
from speedgaps_agents.oracle.pruning import gaps_to_try
from speedgaps_env._jit import (
    Bytes,
    Floats32,
    Record,
    Records,
    count_bits,
    inline,
    kernel,
    lowest_bit,
    record_dtype,
    signed,
    stack_array,
)
from speedgaps_env.cards import KING, NO_CARD
from speedgaps_env.gaps import rules
from speedgaps_env.gaps.rules import GAP, GAPS, ROWS, STATE, SUITS

# Where each group of a node's features starts.
PLACE = 0
CARD = PLACE + 20
PROSPECTS = CARD + 15
STAKES = PROSPECTS + 14
AFTERSTATE = STAKES + 9
END = AFTERSTATE + 14

_HORIZON = 12
"""How far the features follow a chain of places."""

_SUMMARY = record_dtype(
    ("moves", "i8"),  # The moves that led to the afterstate.
    ("placed", "i8"),
    ("choices", "i8"),
    # By the delete relaxation:
    ("reach", "i8"),  # those moves, and the pairs of a card and a place it may come to;
    ("sequence", "i8"),  # the cards that may lie in sequence;
    ("holes", "i8"),  # the places that may open.
)


@inline
def describe_place(state: Record, place: int, target: Bytes, out: Floats32) -> None:
    row, column = place // state.width, place % state.width
    length = rules.sequence_length(state, row)
    wait = _wait(state, place, target)
    run, joined = _run(state, place)
    values = (
        1.0,
        1.0 * (state.board[place] == GAP),
        1.0 * (column == 0),
        1.0 * (column == state.width - 1),
        1.0 * (column == length),
        1 / (1 + column - length),
        (column - length) / KING,
        1 / (state.width - column),
        (state.width - length) / KING,
        1.0 * (run == 0),
        run / 6,
        joined / 2,
        1.0 * (wait == _HORIZON),
        1 / (1 + wait),
        1.0 * (state.shuffles == 0),
        1.0 * (state.shuffles == 1),
        1.0 * (state.shuffles > 2),
        1.0 * state.gaps_after_sequence,
        1.0 * (not state.ace_column),
        (signed(state.to_place) - state.placed) / 24,
    )
    write(values, out)


@inline
def describe_card(state: Record, place: int, target: Bytes, home: Bytes, out: Floats32) -> None:
    row, column = place // state.width, place % state.width
    suit, below = divmod(signed(state.board[place]) - 1, signed(state.ranks))
    home_column = below - (not state.ace_column)
    turn = home_column - (rules.sequence_length(state, home[suit]) if home[suit] >= 0 else 0)
    at_home = row == home[suit]
    values = (
        1.0 * (below == state.ranks - 1),
        1 / (state.ranks - below),
        1.0 * (state.links >> place & 1),
        1.0 * (state.links >> place + 1 & 1 and column < state.width - 1),
        1.0 * (turn == 0),
        1 / (1 + turn),
        turn / KING,
        1.0 * at_home,
        1.0 * (home[suit] < 0),
        1.0 * (column == home_column),
        1.0 * (column == home_column and at_home),
        min(max(column - home_column, -3), 3) / 3 * at_home,
        (column - home_column) / KING,
        1.0 * (target[place] == NOWHERE),
        1.0 * (target[place] != NOWHERE and state.board[target[place]] == GAP),
    )
    write(values, out)


@inline
def describe_prospects(state: Record, place: int, reaches: Records, out: Floats32) -> None:
    """What may become of a place and of its card, and for how many gaps' moves that waits."""
    reach: Record = reaches[GAPS]
    card = state.board[place]
    opens = reach.opens[place]
    settles = reach.settles[card]
    holding_place = holding_card = 0
    for gap in range(GAPS):
        holding_place += (reaches[gap].opens[place] == NEVER) & (opens != NEVER)
        holding_card += (reaches[gap].settles[card] == NEVER) & (settles != NEVER)
    hopeful = count_bits(reach.sequences & ~rules.sequences(state))
    to_place = signed(state.to_place) - state.placed
    values = (
        1.0 * (opens == NEVER),
        _soon(opens),
        min(opens, 16) / 8,
        1.0 * (reach.joins[place] == NEVER),
        _soon(reach.joins[place]),
        _visitors(state, reach, place) / 2,
        1.0 * (settles == NEVER),
        _soon(settles),
        min(settles, 24) / 12,
        (count_bits(reach.places[card]) - 1) / 2,
        holding_place / 2,
        holding_card / 2,
        hopeful / max(to_place, 1),
        1.0 * (hopeful >= to_place),
    )
    write(values, out)


@inline
def describe_stakes(state: Record, place: int, reach: Record, held: Record, out: Floats32) -> None:
    """What is lost while the gap at `place` is held back from its card, and what may come first."""
    origin = filler_of(state, place)
    successor = successor_of(state, origin)
    behind = right_of(state, origin)
    values = (
        count_bits(reach.sequences & ~held.sequences) / 4,
        count_bits(reach.holes & ~held.holes) / 8,
        _visitors(state, held, place) / 2,
        _soon(held.joins[place]),
        _soon(held.opens[place - 1]),
        _soon(held.opens[origin]),
        _soon(held.opens[successor]),
        _soon(held.opens[behind]),
        _soon(held.joins[behind]),
    )
    write(values, out)


@kernel
def describe_afterstates(
    state: Record, reach: Record, out: Floats32, nodes: NDArray[np.int64]
) -> None:
    """Describe the move into each gap that is considered, in row `nodes[gap]` of `out`.

    The move of a two into the left column gets no features, since that gap may take several cards.
    `reach` is room to work in.
    """
    after = stack_array(GAPS, _SUMMARY)
    kept = gaps_to_try(state)
    most_reach = most_sequence = most_holes = 0
    for gap in range(GAPS):
        found: Record = after[gap]
        found.moves = 0
        if state.gap_takes[gap] != NO_CARD and kept >> state.gap_places[gap] & 1:
            _play_out(state, signed(state.gap_places[gap]), reach, found)
            most_reach = max(most_reach, found.reach)
            most_holes = max(most_holes, found.holes)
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
            write(values, out[nodes[gap], AFTERSTATE:])


@inline
def _play_out(start: Record, place: int, reach: Record, found: Record) -> None:
    """Fill the gap at `place`, and go on while there is one move to try."""
    board = stack_array(1, STATE)
    board[0] = start
    state: Record = board[0]
    gaps = 1 << place
    found.moves = 0
    while count_bits(gaps) == 1 and not gaps & state.left_column:
        rules.move(state, rules.wanted(state, lowest_bit(gaps)), lowest_bit(gaps))
        gaps = gaps_to_try(state)
        found.moves += 1
    relax_untimed(reach, state)
    found.placed = state.placed
    found.choices = count_bits(gaps)
    found.reach = found.moves
    for card in range(1, SUITS * state.ranks + 1):
        found.reach += max(count_bits(reach.places[card]) - 1, 0)
    found.sequence = count_bits(reach.sequences) - ROWS * state.ace_column
    found.holes = count_bits(reach.holes)


@inline
def _wait(state: Record, place: int, target: Bytes) -> int:
    """The moves until `place` is empty, if each card on the way makes room for the next."""
    for moves in range(_HORIZON):
        if place == NOWHERE:
            break
        if state.board[place] == GAP:
            return moves
        place = signed(target[place])
    return _HORIZON


@inline
def _run(state: Record, place: int) -> tuple[int, int]:
    """How many cards follow one another into a gap at `place`, and how many join a sequence."""
    frontier = rules.sequences(state) << 1
    start = place
    joined = 0
    for moves in range(_HORIZON):
        filler = filler_of(state, place)
        if filler == NOWHERE or (moves > 0 and place == start):
            return moves, joined
        joined += frontier >> place & 1
        place = filler
    return _HORIZON, joined


@inline
def _soon(rounds: int) -> float:
    return 0.0 if rounds == NEVER else 2 / (2 + rounds)


@inline
def _visitors(state: Record, reach: Record, place: int) -> int:
    """How many cards may come to `place`, besides the one that lies there."""
    count = 0
    for card in range(np.uint64(SUITS * state.ranks + 1)):
        count += reach.places[card] >> place & 1
    return count - (state.board[place] != GAP)
