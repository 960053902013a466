"""Sets of cards as the bits of one integer.

Each suit has a lane of 16 bits, ace lowest. The lanes alternate in colour, so a rotation by one
lane changes every card's colour, and one by two lanes gives its twin: the other card of its rank
and colour. A card's parents are the two that it builds on.
"""

import numpy as np

from speedgaps_env._jit import inline, signed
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
        BIT[_card], CARD[LANE * _lane + _rank] = 1 << LANE * _lane + _rank, _card


@inline
def _rotate(cards: int, lanes: int) -> int:
    bits, by = np.uint64(cards), LANE * lanes
    return signed(bits << np.uint64(by) | bits >> np.uint64(BITS - by))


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
    return pairs(cards) & ~pairs(others) | whole_pairs(cards) & ~whole_pairs(others)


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
