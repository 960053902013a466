"""Depth-first search for a win. Other kernels may call `search`, with any budget.

Beside the pruning of `dominance`, two things make it fast.

- Dead ends. In each new position it plays an easier game, and gives up if even that is lost.
- Restarts. A wrong early move can cost millions of states, so it starts again in another order of
  moves, at growing intervals. What it has searched to the end stays in the transposition table, so
  only the path from the root is visited twice.
"""

from typing import NamedTuple

import numpy as np

from speedgaps_agents.solver import dominance, visited
from speedgaps_agents.solver import position as positions
from speedgaps_agents.solver.bitboard import (
    KINGS,
    LANE,
    children,
    from_the_ace,
    lowest_card,
    outnumber,
    parents,
)
from speedgaps_agents.solver.dominance import ANY_MOVE
from speedgaps_agents.solver.visited import NOT_ENTERED
from speedgaps_env._core import rng
from speedgaps_env._core.state import LOST, PLAYING, WON
from speedgaps_env._jit import Record, Records, count_bits, inline, kernel, lowest_bit, record_dtype
from speedgaps_env.klondike.rules import COLUMNS

UNDECIDED = PLAYING
MAX_DEPTH = 4096

_FRAME = record_dtype(
    ("foundation_moves", "i8"),  # The moves not yet tried.
    ("tableau_moves", "i8"),
    ("slot", "i8"),  # Where the position is in the transposition table.
    ("card", "i8"),  # The move being tried.
    ("to_foundation", "?"),
    align=True,
)
_TALLY = record_dtype(*[(name, "i8") for name in ("budget", "generation", "states", "length")])

# The order of moves and the pace of restarts were tuned on validation deals, for the fewest states.
_DEALT, _TALON, _MOVED = range(3)
_PRIORITY = np.array([(500, 350), (300, 200), (-50, 100)])  # [where from, to_foundation]
_PER_RANK = _PER_CARD_UNDER = 5
_NOISE = 300
_FIRST_RUN = 150  # In states.
_RUNS_GROW_BY = 10  # A run is longer by one state in so many of all before it.


class Workspace(NamedTuple):
    """All the memory of a search. It serves any number of them, in any variant, one at a time."""

    layout: Records  # `(1,)`
    path: Records  # `(MAX_DEPTH,)`: the positions from the root on.
    frames: Records  # `(MAX_DEPTH,)`: the moves of each of those positions.
    table: Records
    tally: Records  # `(1,)`: the last search's `states`, and the `length` of its line.


def new_workspace(budget: int) -> Workspace:
    """Room for searches of up to `budget` states."""
    tally: Records = np.zeros(1, _TALLY)
    tally["budget"] = budget
    return Workspace(
        np.zeros(1, positions.LAYOUT),
        np.zeros(MAX_DEPTH, positions.POSITION),
        np.zeros(MAX_DEPTH, _FRAME),
        np.zeros(visited.slots_for(budget), visited.ENTRY),
        tally,
    )


@kernel
def search(state: Record, work: Workspace, budget: int) -> int:
    """WON, LOST or UNDECIDED within `budget` states, for a state of the env that it leaves as is.

    After WON, the moves of `work.frames[:length]` lead to a position that is as good as won.
    """
    positions.load(state, work.layout[0], work.path[0])
    return search_loaded(work, budget)


@kernel
def search_loaded(work: Workspace, budget: int) -> int:
    """`search`, from the position `work.path[0]` of `work.layout[0]`."""
    tally: Record = work.tally[0]
    tally.generation = visited.next_generation(work.table, tally.generation)
    tally.states = 0
    budget = min(budget, tally.budget)
    table = work.table[: visited.slots_for(budget)]  # A small search stays in the cache.

    run = 0
    while True:
        length = _FIRST_RUN + tally.states // _RUNS_GROW_BY
        verdict = _run(work, table, min(budget, tally.states + length), run)
        if verdict != UNDECIDED or tally.states == budget:
            return verdict
        for depth in range(tally.length):
            if work.frames[depth]["slot"] != NOT_ENTERED:
                visited.reopen(table, work.frames[depth]["slot"])
        run += 1


@kernel
def _run(work: Workspace, table: Records, limit: int, run: int) -> int:
    """Search from the root until the verdict is in, or the tally has reached `limit` states."""
    layout: Record = work.layout[0]
    tally: Record = work.tally[0]
    depth = 0
    allowed = ANY_MOVE
    while True:
        position: Record = work.path[depth]
        frame: Record = work.frames[depth]
        tally.length = depth
        if positions.is_as_good_as_won(layout, position):
            return WON
        if tally.states == limit or depth == MAX_DEPTH - 1:
            return UNDECIDED

        # A table entry stands for all of a position's moves, so one with fewer allowed has none.
        frame.slot = NOT_ENTERED
        is_open = True
        if allowed == ANY_MOVE:
            frame.slot = visited.enter(table, tally.generation, layout, position)
            tally.states += frame.slot != NOT_ENTERED
            is_open = frame.slot != NOT_ENTERED and not _is_dead_end(layout, position)
        moves = dominance.moves(layout, position, allowed) if is_open else (0, 0)
        frame.foundation_moves, frame.tableau_moves = moves

        while not frame.foundation_moves | frame.tableau_moves:
            if depth == 0:
                return LOST
            depth -= 1
            position = work.path[depth]
            frame = work.frames[depth]
        _take_best_move(layout, position, frame, run)
        allowed = dominance.follow_ups(layout, position, frame.card, frame.to_foundation)
        depth += 1
        work.path[depth] = position
        positions.play(layout, work.path[depth], frame.card, frame.to_foundation)


@inline
def _take_best_move(layout: Record, position: Record, frame: Record, run: int) -> None:
    """Make the best of a frame's untried moves the one being tried. Later runs add noise."""
    best = -(2**31)
    for to_foundation in range(2):
        cards = frame.foundation_moves if to_foundation else frame.tableau_moves
        while cards:
            card = lowest_card(cards)
            cards ^= card
            priority = _priority(layout, position, card, to_foundation)
            if run:
                priority += rng.below(np.uint64(run), 2 * lowest_bit(card) + to_foundation, _NOISE)
            if priority > best:
                best = priority
                frame.card = card
                frame.to_foundation = to_foundation == 1
    if frame.to_foundation:
        frame.foundation_moves ^= frame.card
    else:
        frame.tableau_moves ^= frame.card


@inline
def _priority(layout: Record, position: Record, card: int, to_foundation: int) -> int:
    bit = lowest_bit(card)
    priority = 0 if to_foundation else _PER_RANK * (bit % LANE)
    if card & position.dealt:
        return priority + _PRIORITY[_DEALT, to_foundation] + _PER_CARD_UNDER * layout.depth[bit]
    return priority + _PRIORITY[_TALON if card & position.talon else _MOVED, to_foundation]


@inline
def _is_dead_end(layout: Record, position: Record) -> bool:
    """Whether an easier game is lost, in which no move can do harm. If not, this one may still be.

    There a card that moves also stays wherever it has been, and takes up no room. Only the cards
    that were moved before keep their spots, until they have a foundation move. So every move can be
    made at once, over and over. A card that never comes within reach there never will here.
    """
    face_down = positions.face_down(position)
    moved = positions.moved(position)
    settled_kings = KINGS & (moved | face_down) & ~position.dealt
    returning = position.placed if layout.foundation_return else 0
    # In a last pass the waste is one more pile to work through. The rest of the talon is in reach.
    cursor = position.cursor if position.passes == 1 else 0
    buried = _under_the_top(layout, position, cursor)

    placed, face_up, dealt = position.placed, position.face_up, position.dealt
    while face_down & ~face_up or buried:
        before = placed, face_up, dealt, cursor
        spots = outnumber(face_up, parents(moved & ~placed))
        columns_in_use = count_bits(face_up & (dealt | (settled_kings & ~placed)))
        room = children(spots) | (KINGS if columns_in_use < COLUMNS else 0)
        reach = position.talon & ~buried
        covered_on_foundation = (returning & ~face_up) >> 1

        placed = from_the_ace(placed | reach | (face_up & spots))
        leaving = face_up & dealt & (room | placed)
        face_up |= room & (reach | (returning & ~covered_on_foundation))
        dealt ^= leaving
        while leaving:
            face_up |= layout.under[lowest_bit(leaving)]
            leaving ^= lowest_card(leaving)
        while cursor and not layout.order[cursor - 1] & position.talon & ~(room | placed):
            cursor -= 1
            buried = _under_the_top(layout, position, cursor)
        if (placed, face_up, dealt, cursor) == before:
            return True
    return False


@inline
def _under_the_top(layout: Record, position: Record, cursor: int) -> int:
    """The cards of the waste but its top one, where the waste ends at `cursor`."""
    return position.talon & layout.first[max(cursor - 1, 0)]
