"""Depth-first search with restarts. Other kernels may call `search`, with any budget."""

from typing import Any, NamedTuple

import numpy as np

from speedgaps_agents.solver import dominance, table
from speedgaps_agents.solver import position as positions
from speedgaps_agents.solver.bitboard import LANE
from speedgaps_agents.solver.dominance import ANY_MOVE
from speedgaps_agents.solver.relaxation import is_dead_end
from speedgaps_agents.solver.table import NOT_ENTERED
from speedgaps_env._core import rng
from speedgaps_env._core.batch import Records
from speedgaps_env._core.state import LOST, PLAYING, WON
from speedgaps_env._jit import Record, inline, kernel, lowest_bit

UNDECIDED = PLAYING
MAX_DEPTH = 4096

_FRAME: np.dtype[Any] = np.dtype(
    (
        np.record,
        [
            ("ups", "i8"),  # The moves not yet tried.
            ("downs", "i8"),
            ("slot", "i8"),  # The position's, in the transposition table.
            ("card", "i8"),  # The move being tried.
            ("up", "?"),
        ],
    ),
    align=True,
)
_TALLY: np.dtype[Any] = np.dtype(
    (np.record, [(name, "i8") for name in ("budget", "generation", "states", "length")])
)

# The order of moves and the pace of restarts were tuned on validation deals, for the fewest states.
_DEALT, _TALON, _MOVED = range(3)
_PRIORITY = np.array([(500, 350), (300, 200), (-50, 100)])  # By where it comes from: down, up.
_PER_RANK_DOWN = _PER_CARD_UNDER = 5
_NOISE = 300
_FIRST_RUN, _RUNS_GROW_BY = 150, 10  # A run is longer by one state in so many of all before it.


class Workspace(NamedTuple):
    """All the memory of a search. It serves any number of them, in any variant, one at a time."""

    layout: Records  # `(1,)`
    path: Records  # `(MAX_DEPTH,)`: the positions from the root on.
    frames: Records  # `(MAX_DEPTH,)`: what goes with each of them.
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
        np.zeros(table.slots_for(budget), table.ENTRY),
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
    tally.generation, tally.states = table.next_generation(work.table, tally.generation), 0
    budget = min(budget, tally.budget)
    entries = work.table[: table.slots_for(budget)]  # A small search stays in the cache.

    run = 0
    while True:
        limit = min(budget, tally.states + _FIRST_RUN + tally.states // _RUNS_GROW_BY)
        verdict = _run(work, entries, limit, run)
        if verdict != UNDECIDED or tally.states == budget:
            return verdict
        # A wrong early move can cost millions of states, so start again in another order. What
        # was searched to its end stays in the table: only the path is visited twice.
        for depth in range(tally.length):
            if work.frames[depth]["slot"] != NOT_ENTERED:
                table.reopen(entries, work.frames[depth]["slot"])
        run += 1


@kernel
def _run(work: Workspace, entries: Records, limit: int, run: int) -> int:
    """Search from the root until the verdict is in, or the tally has reached `limit` states."""
    layout: Record = work.layout[0]
    tally: Record = work.tally[0]
    depth, allowed = 0, ANY_MOVE
    while True:
        position: Record = work.path[depth]
        frame: Record = work.frames[depth]
        tally.length = depth
        if positions.is_as_good_as_won(layout, position):
            return WON
        if tally.states == limit or depth == MAX_DEPTH - 1:
            return UNDECIDED

        # With fewer moves allowed, this is the middle of a longer move, and not for the table.
        frame.slot, is_open = NOT_ENTERED, True
        if allowed == ANY_MOVE:
            frame.slot = table.enter(entries, tally.generation, layout, position)
            tally.states += frame.slot != NOT_ENTERED
            is_open = frame.slot != NOT_ENTERED and not is_dead_end(layout, position)
        frame.ups, frame.downs = dominance.moves(layout, position, allowed) if is_open else (0, 0)

        while not frame.ups | frame.downs:
            if depth == 0:
                return LOST
            depth -= 1
            position, frame = work.path[depth], work.frames[depth]
        _take_best_move(layout, position, frame, run)
        allowed = dominance.follow_ups(layout, position, frame.card, frame.up)
        depth += 1
        work.path[depth] = position
        positions.play(layout, work.path[depth], frame.card, frame.up)


@inline
def _take_best_move(layout: Record, position: Record, frame: Record, run: int) -> None:
    best = -(2**31)
    for up in range(2):
        cards = frame.ups if up else frame.downs
        while cards:
            card = cards & -cards
            cards ^= card
            priority = _priority(layout, position, card, up)
            if run:
                priority += rng.below(np.uint64(run), 2 * lowest_bit(card) + up, _NOISE)
            if priority > best:
                best, frame.card, frame.up = priority, card, up == 1
    if frame.up:
        frame.ups ^= frame.card
    else:
        frame.downs ^= frame.card


@inline
def _priority(layout: Record, position: Record, card: int, up: int) -> int:
    bit = lowest_bit(card)
    priority = 0 if up else _PER_RANK_DOWN * (bit % LANE)
    if card & position.dealt:
        return priority + _PRIORITY[_DEALT, up] + _PER_CARD_UNDER * layout.depth[bit]
    return priority + _PRIORITY[_TALON if card & position.talon else _MOVED, up]
