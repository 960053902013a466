"""The transposition table: the grades of Gaps boards, by 64-bit Zobrist keys.

An entry is one int64: a key, with a grade in place of the low bits, which its slot stands for. At
the default memory limit, a look-up confuses two boards with a chance below 1e-11.

The table has two parts. Every board passes through `recent`, a small cache in which a new board
replaces an old one. A *fork*, a board where the pruned search tries several moves, is also kept in
`forks`. The three boards in four that merely lead to a fork are quick to search again.

Forks are forgotten all at once or not at all. So whatever a search would have stored for a board
that it finds here is still here, and a search that fits into a used table also fits into an empty
one. That is why being past the memory limit does not depend on what was asked before.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from speedgaps_env._jit import Record, Records, clear, inline, record_dtype
from speedgaps_env.errors import InputError
from speedgaps_env.gaps import rules

UNKNOWN = -1
"""In place of a grade or a class: the table lacks the board, or its search is past the limit."""

_GRADE_BITS = 2**11 - 1  # Thirteen ranks have 1,820 classes.
RECENT_SLOTS = 2**15
_FIRST_FORK_SLOTS = 2**14
_USAGE = record_dtype(("slots", "i8"), ("forks", "i8"))

# By card and place. Card 0 is no card, so its row serves for the shuffles left.
_KEYS = np.random.PCG64(0).random_raw((64, 64)).view(np.int64)


@inline
def key_of(state: Record) -> int:
    """The Zobrist key of a board and its shuffles left."""
    key = _KEYS[0, state.shuffles]
    for place in range(rules.ROWS * state.width):
        card = state.board[place]
        key ^= _KEYS[card, place] * (card != rules.GAP)
    return key


@inline
def key_after(state: Record, key: int, card: int, place: int) -> int:
    """The key that the board will have once `card` has moved to `place`."""
    return key ^ _KEYS[card, state.place_of[card]] ^ _KEYS[card, place]


class TranspositionTable(NamedTuple):
    recent: NDArray[np.int64]
    forks: NDArray[np.int64]  # The system provides its pages only as they come into use.
    usage: Records  # One record: how many of those slots are in use, and the forks in them.


def new_table(limit: int, recent_slots: int) -> TranspositionTable:
    """An empty table whose forks take at most `limit` bytes. `recent_slots` is a power of 2."""
    slots = 2 ** ((limit // 8).bit_length() - 1)
    try:
        forks = np.zeros(slots, np.int64)
    except MemoryError:
        raise InputError(f"the system does not grant {limit:,} bytes: lower `memory`") from None
    usage: Records = np.zeros(1, _USAGE)
    usage["slots"] = min(_FIRST_FORK_SLOTS, slots)
    return TranspositionTable(np.zeros(recent_slots, np.int64), forks, usage)


@inline
def probe_recent(table: TranspositionTable, key: int) -> int:
    entry = table.recent[key & (len(table.recent) - 1)]
    return entry & _GRADE_BITS if _matches(entry, key) else UNKNOWN


@inline
def store_recent(table: TranspositionTable, key: int, grade: int) -> None:
    table.recent[key & (len(table.recent) - 1)] = _entry(key, grade)


@inline
def probe_fork(table: TranspositionTable, key: int) -> int:
    entry = table.forks[_fork_slot(table, key)]
    return entry & _GRADE_BITS if entry else UNKNOWN


@inline
def store_fork(table: TranspositionTable, key: int, grade: int) -> bool:
    """Store a new fork, unless half the slots are taken. Returns whether it did."""
    usage: Record = table.usage[0]
    if 2 * usage.forks >= usage.slots:
        return False
    table.forks[_fork_slot(table, key)] = _entry(key, grade)
    usage.forks += 1
    return True


@inline
def reset(table: TranspositionTable, grow: bool) -> None:
    """Forget every board. With `grow`, use four times the slots from now on, up to the limit."""
    usage: Record = table.usage[0]
    clear(table.recent)
    clear(table.forks[: usage.slots])
    usage.forks = 0
    if grow:
        usage.slots = min(4 * usage.slots, len(table.forks))


@inline
def _fork_slot(table: TranspositionTable, key: int) -> int:
    """Where `key` is, or else belongs, by linear probing."""
    last = table.usage[0].slots - 1
    slot = key & last
    while table.forks[slot] and not _matches(table.forks[slot], key):
        slot = (slot + 1) & last
    return slot


@inline
def _entry(key: int, grade: int) -> int:
    return (key & ~_GRADE_BITS) | grade


@inline
def _matches(entry: int, key: int) -> bool:
    return (entry ^ key) & ~_GRADE_BITS == 0
