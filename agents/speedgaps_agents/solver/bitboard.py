"""Sets of cards as the bits of one integer.

Each suit has a lane of 16 bits, ace lowest. The lanes alternate in colour, so a rotation by one
lane changes every card's colour, and one by two lanes gives its twin: the other card of its rank
and colour. A card's parents are the two that it builds on, and its children the two that build on
it.
"""

import numpy as np

from speedgaps_env._jit import count_bits, inline, signed
from speedgaps_env.cards import KING, SUITS, card_of
from speedgaps_env.klondike.rules import CARDS

LANE, BITS = 16, 64
ACES = sum(1 << LANE * lane for lane in range(len(SUITS)))
KINGS = ACES << KING - 1
DECK = ACES * (2**KING - 1)

BIT = np.zeros(CARDS + 1, np.int64)
"""`BIT[card]`: the set of that card alone."""
CARD = np.zeros(BITS, np.uint8)
"""`CARD[lowest_bit(BIT[card])]` is `card`."""
for _lane, _suit in enumerate("CDSH"):
    for _rank in range(KING):
        _card = card_of(SUITS.index(_suit), _rank + 1)
        _bit = LANE * _lane + _rank
        BIT[_card] = 1 << _bit
        CARD[_bit] = _card


@inline
def lowest_card(cards: int) -> int:
    """The set of one card: the one with the lowest bit."""
    return cards & -cards


@inline
def count_in_suit(cards: int, lane: int) -> int:
    return count_bits(cards >> LANE * lane & 2**LANE - 1)


@inline
def _rotate(cards: int, lanes: int) -> int:
    bits = np.uint64(cards)
    shift = LANE * lanes
    return signed(bits << np.uint64(shift) | bits >> np.uint64(BITS - shift))


@inline
def twins(cards: int) -> int:
    return _rotate(cards, 2)


@inline
def pairs(cards: int) -> int:
    """The cards and their twins."""
    return cards | twins(cards)


@inline
def whole_pairs(cards: int) -> int:
    """Those of the cards whose twin is among them."""
    return cards & twins(cards)


@inline
def outnumber(cards: int, others: int) -> int:
    """The pairs of twins that have more members in `cards` than in `others`."""
    some_against_none = pairs(cards) & ~pairs(others)
    two_against_fewer = whole_pairs(cards) & ~whole_pairs(others)
    return some_against_none | two_against_fewer


@inline
def parents(cards: int) -> int:
    """One parent of each card, a different one for each twin. Of whole pairs, both."""
    return _rotate(cards, 1) << 1 & DECK


@inline
def children(cards: int) -> int:
    """The inverse of `parents`, up to twins."""
    return _rotate(cards, 1) >> 1 & DECK


@inline
def from_the_ace(cards: int) -> int:
    """In each suit, the unbroken run of `cards` that starts with the ace."""
    return cards & ~(cards + ACES)


@inline
def whole_suits(cards: int) -> int:
    """All cards of the suits that `cards` has any of."""
    aces = (cards + DECK) >> KING & ACES
    return (aces << KING) - aces
