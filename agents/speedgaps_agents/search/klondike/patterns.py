"""An afterstate as the value network reads it: a list of the small patterns that it shows.

As in an n-tuple network, a pattern is a few facts about related cards, and each has a number. None
names a suit, so all suits share what is learnt.
"""

import math

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.search.klondike.relaxation import known_places, relax
from speedgaps_agents.solver import position as positions
from speedgaps_agents.solver.bitboard import (
    ACES,
    BITS,
    KINGS,
    LANE,
    children,
    pairs,
    parents,
    whole_suits,
)
from speedgaps_env._jit import Record, count_bits, inline, kernel, lowest_bit, signed, stack_array
from speedgaps_env.cards import KING, SUITS
from speedgaps_env.klondike.rules import CARDS, COLUMNS, STOCK_SIZE

Patterns = NDArray[np.uint16]
MAX_PATTERNS = 4 + len(SUITS) + 2 * CARDS + 3 * CARDS // 2 + 2 * COLUMNS + 3 * STOCK_SIZE

# Where a card is. A head lies on face-down cards, and a base on nothing; neither has moved yet.
_PLACES = 7
_PLACED, _UNSEEN, _HEAD, _BASE, _MOVED, _IN_REACH, _OUT_OF_REACH = range(_PLACES)
# When it can go down, or up: not before some card turns up, after other moves, or now.
_TIMES = 3
_DEALT_FACE_DOWN = CARDS - STOCK_SIZE - COLUMNS  # Position text may have more.
_NO_CARD = BITS - 2  # A bit above all cards.

_sizes: list[int] = []


def _numbers(*shape: int) -> Patterns:
    _sizes.append(math.prod(shape))
    return np.arange(sum(_sizes[:-1]), sum(_sizes), dtype=np.uint16).reshape(shape)


def _unordered(kinds: list[int]) -> NDArray[np.uint8]:
    """By the places of two twins, a number for the kinds of those places, in either order."""
    low, high = np.minimum.outer(kinds, kinds), np.maximum.outer(kinds, kinds)
    return (high * (high + 1) // 2 + low).astype(np.uint8)


_PAIR, _ROUGH_PAIR = _unordered([*range(_PLACES)]), _unordered([0, 1, 2, 2, 3, 4, 4])
_PAIRS, _ROUGH_PAIRS = int(_PAIR.max()) + 1, int(_ROUGH_PAIR.max()) + 1

_CARD = _numbers(KING, _PLACES, _TIMES, _TIMES)
_IN_SUIT = _numbers(KING, _PLACES, _PLACES)
_NEXT_UP = _numbers(4, _PLACES, _PLACES, _PLACES)
_TWINS = _numbers(KING, _PAIRS, _TIMES)
_TWO_RANKS = _numbers(KING, _ROUGH_PAIRS, _ROUGH_PAIRS)
_THREE_RANKS = _numbers(_ROUGH_PAIRS, _ROUGH_PAIRS, _ROUGH_PAIRS)
_COLUMN = _numbers(COLUMNS, KING, _TIMES, _TIMES)
_COLUMN_NEEDS = _numbers(COLUMNS, 5, _ROUGH_PAIRS)
_SPACE = _numbers(COLUMNS + 1, len(SUITS) + 1, COLUMNS)
_HIDDEN = _numbers(_DEALT_FACE_DOWN + 1, STOCK_SIZE + 1)
_TURN = _numbers(COLUMNS, 11)
_TALON = _numbers(STOCK_SIZE + 1, 3)
_TALON_RANK = _numbers(STOCK_SIZE, KING)
_TALON_RUN = _numbers(4, 3, _TIMES, _TIMES, _TIMES, 2)
_TALON_BLOCK = _numbers(KING, 3, 3, 3, 2)
PATTERNS = sum(_sizes)


@kernel
def list_patterns(
    layout: Record, position: Record, stock: int, face_down: int, out: Patterns
) -> int:
    """Write an afterstate's patterns, and count them. `face_down` is what `make_turn` gave."""
    in_use = count_bits(position.face_up & (position.dealt | KINGS)) + (face_down > 0)
    reach = positions.in_reach(layout, position) if face_down else 0  # A draw covers the waste.
    unseen = positions.face_down(position)
    ups = positions.may_go_up(position, reach)
    downs = children(positions.free_spots(position)) | (KINGS if in_use < COLUMNS else 0)
    later_ups, later_downs = relax(layout, position, in_use)
    later_ups |= later_ups + ACES

    place, up, down = (
        stack_array(BITS, np.uint8),
        stack_array(BITS, np.uint8),
        stack_array(BITS, np.uint8),
    )
    for bit in range(BITS):
        place[bit] = (
            _UNSEEN * (unseen >> bit & 1)
            + _MOVED * (position.face_up >> bit & 1)
            + (_HEAD - _MOVED) * (position.dealt >> bit & 1)
            + (_BASE - _HEAD) * ((position.dealt & layout.bottoms) >> bit & 1)
            + _OUT_OF_REACH * (position.talon >> bit & 1)
            + (_IN_REACH - _OUT_OF_REACH) * (reach >> bit & 1)
        )
        up[bit] = ((ups | later_ups) >> bit & 1) + (ups >> bit & 1)
        down[bit] = ((downs | later_downs) >> bit & 1) + (downs >> bit & 1)

    settled = count_bits(KINGS & (position.placed | position.face_up & ~position.dealt))
    out[0] = _SPACE[in_use, settled, min(count_bits(position.dealt & layout.bottoms), COLUMNS - 1)]
    out[1] = _HIDDEN[min(count_bits(unseen) - stock, _DEALT_FACE_DOWN), stock]
    out[2] = _TURN[face_down, min(count_bits(unseen & (later_ups | later_downs)), 10)]
    out[3] = _TALON[count_bits(position.talon), count_bits(positions.waste(layout, position)) % 3]
    if layout.draw == 1 or positions.waste(layout, position) == position.talon:
        out[3] = _TALON[count_bits(position.talon), 0]
    count = _suits(position, place, up, down, out, 4)
    count = _ranks(place, down, out, count)
    count = _columns(layout, position, place, up, down, out, count)
    if not positions.is_talon_free(layout, position):
        count = _talon(layout, position, reach, ups | downs, later_ups | later_downs, out, count)
    return count


@inline
def _suits(
    position: Record, place: Patterns, up: Patterns, down: Patterns, out: Patterns, count: int
) -> int:
    for ace in range(0, BITS, LANE):
        height = count_bits(position.placed >> ace & 0xFFFF)
        top = ace + height  # The lane's spare bits count as placed.
        out[count] = _NEXT_UP[min(height, 3), place[top], place[top + 1], place[top + 2]]
        count += 1
        before = signed(_PLACED)
        for rank in range(height, KING):
            bit = ace + rank
            out[count] = _CARD[rank, place[bit], down[bit], up[bit]]
            out[count + 1] = _IN_SUIT[rank, place[bit], before]
            count, before = count + 2, signed(place[bit])
    return count


@inline
def _ranks(place: Patterns, down: Patterns, out: Patterns, count: int) -> int:
    """Pairs of twins, along the two sequences in which they build on each other."""
    for colour in range(2):
        below = two_below = 0
        for rank in range(KING):
            bit = LANE * ((colour + rank) % 2) + rank
            one, other = place[bit], place[bit + 2 * LANE]
            pair = signed(_ROUGH_PAIR[one, other])
            out[count] = _TWINS[rank, _PAIR[one, other], down[bit]]
            out[count + 1] = _TWO_RANKS[rank, pair, below]
            out[count + 2] = _THREE_RANKS[pair, below, two_below]
            count += 3 * (rank > 1)  # An ace needs no parent.
            below, two_below = pair, below
    return count


@inline
def _columns(
    layout: Record,
    position: Record,
    place: Patterns,
    up: Patterns,
    down: Patterns,
    out: Patterns,
    count: int,
) -> int:
    heads = position.dealt
    while heads:
        bit, card = lowest_bit(heads), heads & -heads
        heads ^= card
        out[count] = _COLUMN[layout.depth[bit], bit % LANE, down[bit], up[bit]]
        parent = (bit + LANE + 1) % (2 * LANE)
        missing = count_bits(_lower_in_suit(card) & ~position.placed)
        hosts = _ROUGH_PAIR[place[parent], place[parent + 2 * LANE]]
        out[count + 1] = _COLUMN_NEEDS[layout.depth[bit], min(missing, 4), hosts]
        count += 2
    return count


@inline
def _talon(
    layout: Record, position: Record, reach: int, now: int, later: int, out: Patterns, count: int
) -> int:
    """Each card's place, how soon it and its neighbours can move, and what it lies on."""
    cards, size = stack_array(BITS, np.uint8), 0
    for i in range(known_places(layout, position)):
        cards[size] = lowest_bit(layout.order[i] | 1 << _NO_CARD)
        size += layout.order[i] & position.talon != 0
    cards[size] = _NO_CARD
    shift = beneath = before = 0
    spots = positions.free_spots(position) & position.face_up
    for i in range(size):
        bit, following = signed(cards[i]), signed(cards[i + 1])
        card, time = 1 << bit, ((now | later) >> bit & 1) + (now >> bit & 1)
        after = ((now | later) >> following & 1) + (now >> following & 1)
        if layout.draw == 1:
            place, phase = size - 1 - i, min(size - 1 - i, 3)
        else:
            place, phase, beneath = i, 3 if i == size - 1 else i % 3, beneath * (i % 3 > 0)
        hosts = pairs(parents(card))
        to_come = hosts & (spots | ~(beneath | position.placed | position.face_up))
        blocked = min(count_bits(beneath & _lower_in_suit(card)), 2)
        rival = count_bits(pairs(card) & ~(position.placed | position.face_up & ~position.dealt))
        out[count] = _TALON_RANK[place, bit % LANE]
        out[count + 1] = _TALON_RUN[phase, min(shift, 2), time, before, after, reach >> bit & 1]
        out[count + 2] = _TALON_BLOCK[
            bit % LANE, blocked, count_bits(hosts & beneath), count_bits(to_come), rival - 1
        ]
        count, before, beneath = count + 3, time, beneath | card
        shift += card & reach & now != 0
    return count


@inline
def _lower_in_suit(card: int) -> int:
    return whole_suits(card) & card - 1
