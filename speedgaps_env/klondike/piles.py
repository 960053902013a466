"""Where a Klondike card lies, as far as the player knows.

    9C 9S      the parents of 8H: the two cards that it builds on
    8H 8D      8H and its twin: the other card of its rank and colour
    7C 7S      the children of 8H: the two cards that build on it

The talon is the stock and the waste together. No answer here depends on where an unseen card lies,
so the same kernels serve an observation and a true state.
"""

import numpy as np

from speedgaps_env._jit import Record, inline, signed
from speedgaps_env.cards import KING, TWO
from speedgaps_env.klondike import rules
from speedgaps_env.klondike.rules import CARDS, COLUMNS, RANK, RED, STOCK, WANTED, WASTE

OUT_OF_REACH = rules.MAX_PATIENCE + 1

TWIN = np.zeros(CARDS + 1, np.uint8)
PARENTS = np.zeros((CARDS + 1, 2), np.uint8)
for _card in range(1, CARDS + 1):
    TWIN[_card] = np.flatnonzero((RANK[_card] == RANK) & (RED[_card] == RED)).sum() - _card
    if RANK[_card] < KING:
        PARENTS[_card] = np.flatnonzero(rules.BUILDS_ON[_card])


@inline
def is_buried(state: Record, card: int) -> bool:
    """Whether `card` is unseen or face down."""
    return (state.seen[card] == 0) | (state.depth_of[card] < state.face_down[state.pile_of[card]])


@inline
def heads_run(state: Record, card: int) -> bool:
    """Whether `card` is the lowest face-up card of a column."""
    pile = state.pile_of[card]
    lowest = state.depth_of[card] == state.face_down[pile]
    return (state.seen[card] != 0) & (pile < COLUMNS) & lowest


@inline
def uncovers(state: Record, card: int) -> bool:
    """Whether moving `card` turns up another."""
    return heads_run(state, card) & (state.depth_of[card] > 0)


@inline
def tops_column(state: Record, card: int) -> bool:
    pile = state.pile_of[card]
    return (pile < COLUMNS) & (rules.top(state, pile) == card)


@inline
def card_under(state: Record, card: int) -> int:
    """The card that `card` lies on. There must be one."""
    return signed(state.piles[state.pile_of[card], state.depth_of[card] - 1])


@inline
def stock_is_unseen(state: Record) -> bool:
    """Whether there is a stock that the player has not been through."""
    return state.height[STOCK] > 0 and not state.seen[rules.top(state, STOCK)]


@inline
def in_talon(state: Record, card: int) -> bool:
    """Whether `card` was seen, and lies in the talon."""
    pile = state.pile_of[card]
    return (state.seen[card] != 0) & ((pile == STOCK) | (pile == WASTE))


@inline
def talon_size(state: Record) -> int:
    return signed(state.height[STOCK]) + signed(state.height[WASTE])


@inline
def place_in_talon(state: Record, card: int) -> int:
    """How many cards a pass has turned once it has turned `card`. Drawing does not change it."""
    depth = signed(state.depth_of[card])
    return depth + 1 if state.pile_of[card] == WASTE else talon_size(state) - depth


@inline
def draws_to_reach(state: Record, card: int) -> int:
    """The draws that bring a card of the talon to the top of the waste, or OUT_OF_REACH."""
    place = place_in_talon(state, card)
    turned = signed(state.height[WASTE])
    last = place == talon_size(state)
    if place >= turned and (last or state.draw == 1 or (place - turned) % 3 == 0):
        return _draws(state, place - turned)
    if state.draw == 1 or place % 3 == 0:
        return _draws(state, talon_size(state) - turned) + 1 + _draws(state, place)
    return OUT_OF_REACH


@inline
def round_trip(state: Record) -> int:
    """The steps of one whole pass, turning the waste over included."""
    return _draws(state, talon_size(state)) + 1


@inline
def child_count(card: int) -> int:
    return 2 if RANK[card] > TWO else 0  # An ace needs no parent.


@inline
def needs_parent(state: Record, card: int) -> bool:
    """Whether `card` is buried, or has to move before the card under it turns up."""
    return is_buried(state, card) | uncovers(state, card)


@inline
def has_rival(state: Record, card: int) -> bool:
    """Whether its twin needs a parent, and so may miss the one that `card` takes."""
    return needs_parent(state, TWIN[card])


@inline
def lead(state: Record, card: int) -> int:
    """The foundation moves until both children of `card` are up. At 0, its own move is safe."""
    lacking = 0
    for i in range(child_count(card)):
        child = WANTED[card, i]
        lacking += max(0, signed(RANK[child]) - signed(state.height[rules.foundation_of(child)]))
    return lacking


@inline
def _draws(state: Record, cards: int) -> int:
    return cards if state.draw == 1 else (cards + 2) // 3
