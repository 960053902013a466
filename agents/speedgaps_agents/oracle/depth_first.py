"""The oracle's exact half: the best blocked board that a player can reach without a shuffle.

Between two shuffles the game is an acyclic graph, which is searched depth first. The search deals
in *grades*: a class's rank among all classes in order of value. The best grade is the win, and
finding it ends a search.

The *pruned* search tries only a stubborn set of each board's moves (see `pruning`), and keeps the
forks that it has solved (see `transpositions`). The *plain* search tries every move and keeps only
recent boards. It visits more boards, but each in a third of the time. In a small game it is the
quicker one for the boards of a whole game, because these all lie in the first board's graph.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.oracle import transpositions
from speedgaps_agents.oracle.classes import class_lengths, class_of
from speedgaps_agents.oracle.pruning import live_gaps, live_gaps_after, stubborn_gaps
from speedgaps_agents.oracle.transpositions import UNKNOWN, TranspositionTable, key_after, key_of
from speedgaps_env._core.threads import ForkSafeLock
from speedgaps_env._jit import (
    Numbers,
    Record,
    Records,
    count_bits,
    inline,
    kernel,
    lowest_bit,
    record_dtype,
)
from speedgaps_env.cards import NO_CARD
from speedgaps_env.gaps import rules

MEMORY = 2**28
"""The default limit in bytes. It holds 16.8 million forks."""
NO_MOVE = -2
"""In place of a class: the gap takes no card."""

# A card moves at most once for each place that its predecessor lies in.
_LONGEST_LINE = rules.SUITS * sum(range(rules.MAX_RANKS))
_BOARDS_A_CALL = 256  # Ctrl-C is heard only between calls.

# A board on the line that is being searched, and the move that led on from it.
_FRAME = record_dtype(
    ("key", "i8"),
    ("live", "i8"),  # The places of the gaps that take a card.
    ("untried", "i8"),  # Those of them that are still to be searched.
    ("best", "i8"),  # The best grade of those that were searched.
    ("is_fork", "?"),
    ("card", "u1"),
    ("origin", "u1"),
)


class _Workspace(NamedTuple):
    classes: Numbers  # By shuffles left and grade.
    grades: Numbers  # By shuffles left and class.
    table: TranspositionTable
    board: Records  # One state, on which the search moves the cards.
    frames: Records
    visited: Numbers  # One counter.
    prune: bool


class Search:
    """A depth-first search that remembers boards from one call to the next.

    Args:
        ranks: The ranks in a suit.
        values: `(shuffles + 1, classes)`, of blocked boards. Among equals, more cards placed wins.
        memory: The most bytes to spend on forks.
        prune: False makes it the plain search.
    """

    def __init__(
        self, ranks: int, values: NDArray[np.float64], memory: int = MEMORY, prune: bool = True
    ) -> None:
        placed = np.broadcast_to(class_lengths(ranks).sum(axis=1), values.shape)
        classes = np.lexsort((placed, values))
        recent_slots = transpositions.RECENT_SLOTS
        if not prune:  # A board that is forgotten is searched again, so all of a deal's must fit.
            recent_slots = min(max(recent_slots, 8 * 4**ranks), MEMORY // 8)
        self._space = _Workspace(
            classes=classes,
            grades=np.argsort(classes),
            table=transpositions.new_table(memory, recent_slots),
            board=np.zeros(1, rules.STATE),
            frames=np.zeros(_LONGEST_LINE + 1, _FRAME),
            visited=np.zeros(1, np.int64),
            prune=prune,
        )
        self._lock = ForkSafeLock()  # The table is sound at any moment that `os.fork` may copy it.

    @property
    def visited(self) -> int:
        """The boards visited so far."""
        return int(self._space.visited[0])

    def best_classes(self, states: Records) -> Numbers:
        """`(batch,)`: the best class that each board can reach, or `UNKNOWN`."""
        out = np.empty(len(states), np.int64)
        for part in _parts(len(states)):
            with self._lock:
                _search_boards(states[part], self._space, out[part])
        return out

    def best_classes_by_gap(self, states: Records) -> Numbers:
        """`(batch, 4)`: the best class after each gap's move, or `UNKNOWN`, or `NO_MOVE`.

        A blocked board has its own class in the first column.
        """
        out = np.full((len(states), rules.GAPS), NO_MOVE)
        for part in _parts(len(states)):
            with self._lock:
                _search_moves(states[part], self._space, out[part])
        return out


def _parts(count: int) -> list[slice]:
    return [slice(start, start + _BOARDS_A_CALL) for start in range(0, count, _BOARDS_A_CALL)]


@kernel
def _search_boards(states: Records, space: _Workspace, out: Numbers) -> None:
    for i in range(len(states)):
        space.board[0] = states[i]
        # Unrelated boards gain nothing from each other, and a small table is a fast one.
        out[i] = _best_class(space, key_of(states[i]), False)


@kernel
def _search_moves(states: Records, space: _Workspace, out: Numbers) -> None:
    for i in range(len(states)):
        state: Record = states[i]
        if state.blocked:
            out[i, 0] = class_of(state)
            continue
        key = key_of(state)
        for gap in range(rules.GAPS):
            card = state.gap_takes[gap]
            if card == NO_CARD:
                continue
            place = state.gap_places[gap]
            next_key = key_after(state, key, card, place)
            grade = transpositions.probe_recent(space.table, next_key)
            if grade != UNKNOWN:
                out[i, gap] = space.classes[state.shuffles, grade]
            else:
                space.board[0] = state
                rules.slide(space.board[0], card, place)
                out[i, gap] = _best_class(space, next_key, True)


@kernel
def _best_class(space: _Workspace, key: int, keep: bool) -> int:
    """Search `space.board`, emptying the table whenever it is full.

    The table also grows then: always if we are to `keep` boards, else if this search needs it.
    """
    state: Record = space.board[0]
    usage: Record = space.table.usage[0]
    while True:
        earlier_forks = usage.forks
        grade = _best_grade(state, key, space)
        if grade != UNKNOWN:
            return space.classes[state.shuffles, grade]
        if earlier_forks == 0 and usage.slots == len(space.table.forks):
            return UNKNOWN
        needs_room = earlier_forks < 0.75 * usage.forks
        transpositions.reset(space.table, keep or needs_room)


@inline
def _best_grade(state: Record, key: int, space: _Workspace) -> int:
    """The best grade within reach, or `UNKNOWN` if the table fills. The cards are put back.

    The current board's frame is held in local variables, and `space.frames` has those above it.
    Indices are unsigned because Numba then spares them its test for a negative index.
    """
    table = space.table
    win = space.grades.shape[1] - 1
    depth = 0
    live = live_gaps(state)
    untried, best, is_fork = _enter(state, key, live, space)
    while True:
        while untried and best != win:
            place: Any = np.uint8(lowest_bit(untried))
            untried &= untried - 1
            card: Any = np.uint8(state.board[np.uint8(place - 1)] + 1)  # The gap is live.
            next_key = key_after(state, key, card, place)
            grade = transpositions.probe_recent(table, next_key)
            if grade != UNKNOWN:
                best = max(best, grade)
                continue

            frame: Record = space.frames[np.uint64(depth)]
            depth += 1
            frame.key = key
            frame.live = live
            frame.untried = untried
            frame.best = best
            frame.is_fork = is_fork
            frame.card = card
            frame.origin = origin = rules.slide(state, card, place)
            key = next_key
            live = live_gaps_after(state, live, card, origin, place)
            untried, best, is_fork = _enter(state, key, live, space)

        if is_fork and not transpositions.store_fork(table, key, best):
            for above in range(depth - 1, -1, -1):
                rules.slide(state, space.frames[above].card, space.frames[above].origin)
            return UNKNOWN
        transpositions.store_recent(table, key, best)
        if depth == 0:
            return best

        depth -= 1
        frame = space.frames[np.uint64(depth)]
        rules.slide(state, frame.card, frame.origin)
        key = frame.key
        live = frame.live
        untried = frame.untried
        best = max(best, frame.best)
        is_fork = frame.is_fork


@inline
def _enter(state: Record, key: int, live: int, space: _Workspace) -> tuple[int, int, bool]:
    """For a new board: the gaps to try, the best grade so far, and whether it is a new fork."""
    space.visited[0] += 1
    if live == 0:
        return 0, _grade_of(state, space), False
    if not space.prune:
        return live, UNKNOWN, False
    gaps = stubborn_gaps(state, live)
    if count_bits(gaps) == 1:
        return gaps, UNKNOWN, False
    grade = transpositions.probe_fork(space.table, key)
    if grade != UNKNOWN:
        return 0, grade, False
    return gaps, UNKNOWN, True


@inline
def _grade_of(state: Record, space: _Workspace) -> int:
    rules.recount(state)
    return space.grades[state.shuffles, class_of(state)]
