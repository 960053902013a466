"""The transposition table: which positions a search has visited.

Keys are exact, so no two positions share one. A position also counts as visited if draws alone lead
to it from one that was, or if one was that reaches the same cards with more passes left. Any win
from the new position is then a win from the old one.
"""

import numpy as np

from speedgaps_agents.solver import position as positions
from speedgaps_agents.solver.bitboard import count_in_suit
from speedgaps_env._jit import Record, Records, count_bits, inline, record_dtype, signed
from speedgaps_env.cards import SUITS
from speedgaps_env.klondike.rules import NO_LIMIT, STOCK_SIZE

ENTRY = record_dtype(("unmoved", "i8"), ("counts", "i4"), ("slack", "i2"), ("generation", "u2"))
"""The key is the set of cards that never moved, and the counts: the talon's phase and the heights
of the foundations. An entry of another generation is empty, so a new search clears nothing."""
NOT_ENTERED = -1

_LAST_GENERATION = 2**16 - 1
_MIX, _MIX_AGAIN = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9)


@inline
def slots_for(budget: int) -> int:
    """A third stay empty, which keeps linear probing short."""
    return budget + budget // 2 + 1


@inline
def next_generation(table: Records, generation: int) -> int:
    """Empty the table, at no cost but once in 65,535 times."""
    if generation < _LAST_GENERATION:
        return generation + 1
    for slot in range(len(table)):
        table[slot]["generation"] = 0
    return 1


@inline
def enter(table: Records, generation: int, layout: Record, position: Record) -> int:
    """Note a position and return its slot, or NOT_ENTERED if one as good was met before."""
    phase, slack = talon_key(layout, position)
    unmoved = position.dealt | position.talon
    counts = phase
    for lane in range(len(SUITS)):
        counts = (counts << 4) | count_in_suit(position.placed, lane)
    slot = _first_slot(unmoved, counts, len(table))
    while table[slot]["generation"] == generation:
        if table[slot]["unmoved"] == unmoved and table[slot]["counts"] == counts:
            if table[slot]["slack"] >= slack:
                return NOT_ENTERED
            break
        slot = slot + 1 if slot + 1 < len(table) else 0
    entry: Record = table[slot]
    entry.unmoved = unmoved
    entry.counts = counts
    entry.slack = slack
    entry.generation = generation
    return slot


@inline
def _first_slot(unmoved: int, counts: int, slots: int) -> int:
    """A hash of the key, scaled to `range(slots)`."""
    half = np.uint64(32)
    bits = np.uint64(unmoved) * _MIX
    bits = (bits ^ (bits >> half) ^ np.uint64(counts)) * _MIX_AGAIN
    return signed(((bits >> half) * np.uint64(slots)) >> half)


@inline
def reopen(table: Records, slot: int) -> None:
    """Let the search enter this position again."""
    table[slot]["slack"] = 0


@inline
def talon_key(layout: Record, position: Record) -> tuple[int, int]:
    """A phase and a slack above 0. Within a phase, draws lead from more slack to less."""
    drawn = count_bits(positions.waste(layout, position))
    phase = 0 if layout.draw == 1 else drawn % 3
    if position.passes != NO_LIMIT:
        slack = (STOCK_SIZE + 1) * position.passes - drawn
        return (drawn if phase else 0), slack
    if phase == 0 or drawn == count_bits(position.talon):  # As good as an empty waste.
        return 0, 1
    return phase, STOCK_SIZE + 1 - drawn
