"""An afterstate as the value network reads it: a list of the small patterns that it shows.

As in an n-tuple network, a pattern is a few features of related cards, and each has a number. None
names a suit, so all suits share what is learnt. A change here needs new values for every id.
"""

import math

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.search.klondike.afterstates import outlook, talon_card
from speedgaps_agents.solver import position as positions
from speedgaps_agents.solver.bitboard import (
    ACES,
    BITS,
    KINGS,
    LANE,
    children,
    count_in_suit,
    lowest_card,
    pairs,
    parents,
    whole_suits,
)
from speedgaps_env._jit import Record, count_bits, inline, kernel, lowest_bit, signed, stack_array
from speedgaps_env.cards import KING, SUITS
from speedgaps_env.klondike.rules import CARDS, COLUMNS, STOCK_SIZE

Patterns = NDArray[np.uint16]
ByBit = NDArray[np.uint8]
MAX_PATTERNS = 4 + len(SUITS) + 2 * CARDS + 3 * CARDS // 2 + 2 * COLUMNS + 3 * STOCK_SIZE

# A card's place. A head lies on face-down cards, and a base on nothing; neither has moved yet.
_PLACES = 7
_PLACED, _UNSEEN, _HEAD, _BASE, _MOVED, _IN_REACH, _OUT_OF_REACH = range(_PLACES)
# A move's time: 0 not before a reveal, 1 after other moves, 2 now.
_TIMES = 3
_DEALT_FACE_DOWN = CARDS - STOCK_SIZE - COLUMNS  # Position text may have more.
_NO_CARD = BITS - 2  # A bit above all cards.

_sizes: list[int] = []


def _numbers(*shape: int) -> Patterns:
    """The next unused pattern numbers, as a table with an axis for each feature."""
    first = sum(_sizes)
    _sizes.append(math.prod(shape))
    return np.arange(first, sum(_sizes), dtype=np.uint16).reshape(shape)


def _unordered(kinds: list[int]) -> NDArray[np.uint8]:
    """By the places of two twins, a number for the kinds of those places, in either order."""
    low = np.minimum.outer(kinds, kinds)
    high = np.maximum.outer(kinds, kinds)
    return (high * (high + 1) // 2 + low).astype(np.uint8)


_PAIR = _unordered([*range(_PLACES)])
_ROUGH_PAIR = _unordered([0, 1, 2, 2, 3, 4, 4])  # Heads and bases are alike, and so is the talon.
_PAIRS = int(_PAIR.max()) + 1
_ROUGH_PAIRS = int(_ROUGH_PAIR.max()) + 1

_CARD = _numbers(KING, _PLACES, _TIMES, _TIMES)
_IN_SUIT = _numbers(KING, _PLACES, _PLACES)
_NEXT_THREE = _numbers(4, _PLACES, _PLACES, _PLACES)
_TWINS = _numbers(KING, _PAIRS, _TIMES)
_TWO_RANKS = _numbers(KING, _ROUGH_PAIRS, _ROUGH_PAIRS)
_THREE_RANKS = _numbers(_ROUGH_PAIRS, _ROUGH_PAIRS, _ROUGH_PAIRS)
_COLUMN = _numbers(COLUMNS, KING, _TIMES, _TIMES)
_COLUMN_NEEDS = _numbers(COLUMNS, 5, _ROUGH_PAIRS)
_SPACE = _numbers(COLUMNS + 1, len(SUITS) + 1, COLUMNS)
_HIDDEN = _numbers(_DEALT_FACE_DOWN + 1, STOCK_SIZE + 1)
_REVEAL = _numbers(COLUMNS, 11)
_TALON = _numbers(STOCK_SIZE + 1, 3)
_TALON_RANK = _numbers(STOCK_SIZE, KING)
_TALON_RUN = _numbers(4, 3, _TIMES, _TIMES, _TIMES, 2)
_TALON_BLOCK = _numbers(KING, 3, 3, 3, 2)
PATTERNS = sum(_sizes)


@kernel
def list_patterns(
    layout: Record, position: Record, stock: int, face_down: int, out: Patterns
) -> int:
    """Write an afterstate's patterns, and count them. `face_down` is what `play_last` gave."""
    in_use = positions.columns_in_use(position) + (face_down > 0)
    reach = positions.in_reach(layout, position) if face_down else 0  # A draw covers the waste.
    foundation_now = positions.foundation_moves(position, reach)
    tableau_now = children(positions.free_spots(position)) | (KINGS if in_use < COLUMNS else 0)
    foundation_later, tableau_later = outlook(layout, position, stock, in_use)
    foundation_later |= foundation_later + ACES  # The next card of each suit, wherever it is.
    now = foundation_now | tableau_now
    later = foundation_later | tableau_later

    place = stack_array(BITS, np.uint8)
    foundation_time = stack_array(BITS, np.uint8)
    tableau_time = stack_array(BITS, np.uint8)
    _write_places(layout, position, reach, place)
    _write_times(foundation_now, foundation_later, foundation_time)
    _write_times(tableau_now, tableau_later, tableau_time)

    count = _whole_board(layout, position, stock, face_down, in_use, later, out)
    count = _suits(position, place, foundation_time, tableau_time, out, count)
    count = _ranks(place, tableau_time, out, count)
    count = _columns(layout, position, place, foundation_time, tableau_time, out, count)
    if not positions.is_talon_free(layout, position):
        count = _talon(layout, position, stock, reach, now, later, out, count)
    return count


@inline
def _has(cards: int, bit: int) -> int:
    return (cards >> bit) & 1


@inline
def _time(now: int, later: int, bit: int) -> int:
    return _has(now | later, bit) + _has(now, bit)


@inline
def _write_times(now: int, later: int, out: ByBit) -> None:
    for bit in range(BITS):
        out[bit] = _time(now, later, bit)


@inline
def _write_places(layout: Record, position: Record, reach: int, out: ByBit) -> None:
    """Each set lies within the one before it, whose number it corrects. No branch is needed."""
    unseen = positions.face_down(position)
    face_up = position.face_up
    talon = position.talon
    dealt = position.dealt
    bases = dealt & layout.bottoms
    for bit in range(BITS):
        out[bit] = (
            _UNSEEN * _has(unseen, bit)
            + _MOVED * _has(face_up, bit)
            + (_HEAD - _MOVED) * _has(dealt, bit)
            + (_BASE - _HEAD) * _has(bases, bit)
            + _OUT_OF_REACH * _has(talon, bit)
            + (_IN_REACH - _OUT_OF_REACH) * _has(reach, bit)
        )


@inline
def _whole_board(
    layout: Record,
    position: Record,
    stock: int,
    face_down: int,
    in_use: int,
    later: int,
    out: Patterns,
) -> int:
    """The room for kings, the unseen cards, the coming reveal, and the size of the talon."""
    unseen = positions.face_down(position)
    settled_kings = count_bits(KINGS & (position.placed | positions.moved(position)))
    bases = count_bits(position.dealt & layout.bottoms)
    waste = positions.waste(layout, position)
    phase = 0 if layout.draw == 1 or waste == position.talon else count_bits(waste) % 3
    out[0] = _SPACE[in_use, settled_kings, min(bases, COLUMNS - 1)]
    out[1] = _HIDDEN[min(count_bits(unseen) - stock, _DEALT_FACE_DOWN), stock]
    out[2] = _REVEAL[face_down, min(count_bits(unseen & later), 10)]
    out[3] = _TALON[count_bits(position.talon), phase]
    return 4


@inline
def _suits(
    position: Record,
    place: ByBit,
    foundation_time: ByBit,
    tableau_time: ByBit,
    out: Patterns,
    count: int,
) -> int:
    """Each foundation's next three cards; each card alone, and with the one below it in suit."""
    for lane in range(len(SUITS)):
        height = count_in_suit(position.placed, lane)
        wanted = LANE * lane + height  # The lane's spare bits count as placed.
        out[count] = _NEXT_THREE[
            min(height, 3), place[wanted], place[wanted + 1], place[wanted + 2]
        ]
        count += 1
        below = signed(_PLACED)
        for rank in range(height, KING):
            bit = LANE * lane + rank
            out[count] = _CARD[rank, place[bit], tableau_time[bit], foundation_time[bit]]
            out[count + 1] = _IN_SUIT[rank, place[bit], below]
            count += 2
            below = signed(place[bit])
    return count


@inline
def _ranks(place: ByBit, tableau_time: ByBit, out: Patterns, count: int) -> int:
    """Pairs of twins, along the two sequences in which they build on each other."""
    for colour in range(2):
        below = two_below = 0
        for rank in range(KING):
            bit = LANE * ((colour + rank) % 2) + rank
            one, other = place[bit], place[bit + 2 * LANE]
            pair = signed(_ROUGH_PAIR[one, other])
            if rank > 1:  # An ace needs no parent, so a two needs no child.
                out[count] = _TWINS[rank, _PAIR[one, other], tableau_time[bit]]
                out[count + 1] = _TWO_RANKS[rank, pair, below]
                out[count + 2] = _THREE_RANKS[pair, below, two_below]
                count += 3
            below, two_below = pair, below
    return count


@inline
def _columns(
    layout: Record,
    position: Record,
    place: ByBit,
    foundation_time: ByBit,
    tableau_time: ByBit,
    out: Patterns,
    count: int,
) -> int:
    """Each head and base: the cards under it, how soon it can leave, and what it waits for."""
    heads = position.dealt
    while heads:
        card = lowest_card(heads)
        heads ^= card
        bit = lowest_bit(card)
        depth = layout.depth[bit]
        missing = count_bits(_lower_in_suit(card) & ~position.placed)
        parent = (bit + LANE + 1) % (2 * LANE)
        parent_places = _ROUGH_PAIR[place[parent], place[parent + 2 * LANE]]
        out[count] = _COLUMN[depth, bit % LANE, tableau_time[bit], foundation_time[bit]]
        out[count + 1] = _COLUMN_NEEDS[depth, min(missing, 4), parent_places]
        count += 2
    return count


@inline
def _talon(
    layout: Record,
    position: Record,
    stock: int,
    reach: int,
    now: int,
    later: int,
    out: Patterns,
    count: int,
) -> int:
    """Each talon card: its place, how soon it and its neighbours move, and what it covers."""
    bits = stack_array(BITS, np.uint8)
    size = 0
    for i in range(STOCK_SIZE - stock):
        card = talon_card(layout, position, i)
        bits[size] = lowest_bit(card | (1 << _NO_CARD))
        size += card != 0
    bits[size] = _NO_CARD

    spots = positions.free_spots(position) & position.face_up
    settled = position.placed | positions.moved(position)
    shift = 0  # The earlier cards that can leave now, and so shift this one's place.
    covered = 0  # The cards that cannot be played before this one.
    time_before = 0
    for i in range(size):
        bit = signed(bits[i])
        card = 1 << bit
        if layout.draw == 1:
            place = size - 1 - i
            phase = min(place, 3)
        else:
            place = i
            phase = 3 if i == size - 1 else i % 3
            covered = covered if i % 3 else 0
        time = _time(now, later, bit)
        time_after = _time(now, later, signed(bits[i + 1]))
        both_parents = pairs(parents(card))
        to_come = both_parents & (spots | ~(covered | position.placed | position.face_up))
        blocked = min(count_bits(covered & _lower_in_suit(card)), 2)
        rival = count_bits(pairs(card) & ~settled) - 1

        out[count] = _TALON_RANK[place, bit % LANE]
        out[count + 1] = _TALON_RUN[
            phase, min(shift, 2), time, time_before, time_after, _has(reach, bit)
        ]
        out[count + 2] = _TALON_BLOCK[
            bit % LANE, blocked, count_bits(both_parents & covered), count_bits(to_come), rival
        ]
        count += 3
        shift += card & reach & now != 0
        covered |= card
        time_before = time
    return count


@inline
def _lower_in_suit(card: int) -> int:
    return whole_suits(card) & (card - 1)
