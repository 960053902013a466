"""What a network is told of each place. No feature's meaning depends on the number of ranks."""

import numpy as np

from speedgaps_agents.networks.gaps.relations import NOWHERE, filler_of, right_of, successor_of
from speedgaps_agents.networks.gaps.relaxation import NEVER
from speedgaps_agents.networks.graph import Features, write
from speedgaps_env._core.batch import Bytes, Records
from speedgaps_env._jit import Record, count_bits, inline, signed
from speedgaps_env.cards import KING
from speedgaps_env.gaps import rules
from speedgaps_env.gaps.rules import GAP, GAPS, SUITS

# Where each group of a node's features starts, and their number.
PLACE, CARD, PROSPECTS, STAKES, FEATURES = np.cumsum([0, 20, 15, 14, 9]).tolist()
_HORIZON = 12  # How far the features follow a chain of places.


@inline
def describe_place(state: Record, place: int, target: Bytes, out: Features) -> None:
    row, column = place // state.width, place % state.width
    length = rules.sequence_length(state, row)
    wait, (run, joined) = _wait(state, place, target), _run(state, place)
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
def describe_card(state: Record, place: int, target: Bytes, home: Bytes, out: Features) -> None:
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
def describe_prospects(state: Record, place: int, reaches: Records, out: Features) -> None:
    """What may become of a place and of its card, and for how many gaps' moves that waits."""
    reach: Record = reaches[GAPS]
    card = state.board[place]
    opens, settles = reach.opens[place], reach.settles[card]
    holding_place = holding_card = 0
    for gap in range(GAPS):
        holding_place += reaches[gap].opens[place] == NEVER and opens != NEVER
        holding_card += reaches[gap].settles[card] == NEVER and settles != NEVER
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
def describe_stakes(state: Record, place: int, reach: Record, held: Record, out: Features) -> None:
    """What is lost while the gap at `place` is held back from its card, and what may come first."""
    origin = filler_of(state, place)
    successor, behind = successor_of(state, origin), right_of(state, origin)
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
    frontier, start, joined = rules.sequences(state) << 1, place, 0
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
    """How many cards may come to `place`."""
    count = 0
    for card in range(1, SUITS * state.ranks + 1):
        count += reach.places[card] >> place & 1 and card != state.board[place]
    return count
