"""The rules of Klondike.

The stock, the waste, the seven columns and the four foundations are all piles, from the bottom
card up. A move takes the top of one pile to another.
"""

import numpy as np
from numpy.typing import NDArray

from speedgaps_env._core import rng
from speedgaps_env._core.state import LOST, PLAYING, WON, state_dtype
from speedgaps_env._jit import Record, inline, kernel, signed, stack_bytes
from speedgaps_env.cards import KING, NO_CARD, is_red, suit_and_rank

CARDS = 52
SUIT_COUNT = 4
COLUMNS = 7
STOCK_SIZE = 24
MAX_FACE_DOWN = COLUMNS - 1
MAX_PATIENCE = MAX_PASSES = 127
NO_LIMIT = 0

# Piles 0 to 6 are the columns. The foundation of a suit is pile `FOUNDATION + suit`.
STOCK, WASTE, FOUNDATION, PILES = 7, 8, 9, 13

STATE = state_dtype(
    # The variant.
    ("draw", "u1"),
    ("full_passes", "u1"),
    ("patience", "u1"),
    ("foundation_return", "?"),
    ("thoughtful", "?"),
    # The position.
    ("piles", "u1", (PILES, STOCK_SIZE)),
    ("height", "u1", PILES),
    ("face_down", "u1", PILES),  # Only a column has any.
    ("seen", "u1", CARDS + 1),  # By card: 1 if the player knows where it is.
    ("passes", "u1"),  # Trips through the stock that are left, this one included, or NO_LIMIT.
    ("idle", "u1"),  # Steps since the last progress.
    ("record", "u1"),  # The most cards that the foundations have held.
    # What follows from the position.
    ("pile_of", "u1", CARDS + 1),
    ("depth_of", "u1", CARDS + 1),  # The number of cards under it.
    ("stuck", "?"),  # No move is left.
)

SUIT = np.zeros(CARDS + 1, np.uint8)
RANK = np.zeros(CARDS + 1, np.uint8)
for _card in range(1, CARDS + 1):
    SUIT[_card], RANK[_card] = suit_and_rank(_card)
RED = np.array([is_red(suit) for suit in SUIT.tolist()])

BUILDS_ON = (RANK[:, None] + 1 == RANK) & (RED[:, None] != RED)
"""`BUILDS_ON[card, top]`: whether a column whose top card is `top` takes `card`."""
BUILDS_ON[:, NO_CARD] = RANK == KING
BUILDS_ON[NO_CARD] = False

WANTED = np.zeros((CARDS + 1, SUIT_COUNT), np.uint8)
"""`WANTED[top]`: the cards that build on `top`, padded with NO_CARD."""
for _card in range(CARDS + 1):
    _takers = np.flatnonzero(BUILDS_ON[:, _card])
    WANTED[_card, : len(_takers)] = _takers


def new_states(
    count: int, draw: int, passes: int, patience: int, foundation_return: bool, thoughtful: bool
) -> NDArray[np.record]:
    """`count` empty tables of one variant."""
    states = np.zeros(count, STATE)
    states["draw"] = draw
    states["full_passes"] = passes
    states["patience"] = patience
    states["foundation_return"] = foundation_return
    states["thoughtful"] = thoughtful
    states["to_place"] = CARDS
    states["pile_of"][:, NO_CARD] = STOCK  # From where nothing is ever played.
    return states


@inline
def top(state: Record, pile: int) -> int:
    """The top card of a pile, or NO_CARD."""
    height = signed(state.height[pile])
    return signed(np.uint8(state.piles[pile, max(height - 1, 0)] * (height > 0)))


@inline
def foundation_of(card: int) -> int:
    return FOUNDATION + signed(SUIT[card])


@inline
def fits_foundation(state: Record, card: int) -> bool:
    return RANK[card] == state.height[foundation_of(card)] + 1


@inline
def first_free(state: Record, pile: int) -> int:
    """The least depth at which a card of `pile` may be picked up for a column."""
    if pile < COLUMNS:
        return signed(state.face_down[pile])
    is_open = (pile == WASTE) | (pile >= FOUNDATION) & state.foundation_return
    return signed(state.height[pile]) - 1 if is_open else CARDS


@inline
def is_free(state: Record, card: int) -> bool:
    """Whether `card` may be picked up for a column, with all that lie on it."""
    return state.depth_of[card] >= first_free(state, state.pile_of[card])


@inline
def card_for_column(state: Record, source: int, column: int) -> int:
    """The card of pile `source` that can move to `column`, or NO_CARD."""
    found = NO_CARD
    lowest = first_free(state, source)
    for i in range(SUIT_COUNT):
        card = WANTED[top(state, column), i]
        found |= card * ((state.pile_of[card] == source) & (state.depth_of[card] >= lowest))
    return found


@inline
def can_turn(state: Record) -> bool:
    """Whether there is a card to draw, or a waste that may be turned over."""
    return (state.height[STOCK] > 0) | (state.height[WASTE] > 0) & (state.passes != 1)


@inline
def outcome(state: Record) -> int:
    if state.placed == CARDS:
        return WON
    return LOST if state.stuck | (state.idle >= state.patience) else PLAYING


@inline
def idle(state: Record) -> None:
    """Let a step go by without progress."""
    state.idle += 1


@kernel
def turn(state: Record) -> None:
    """Draw from the stock, or turn the waste over if the stock is empty."""
    if state.height[STOCK] > 0:
        for _ in range(min(state.draw, state.height[STOCK])):
            card = _pop(state, STOCK)
            push(state, WASTE, card)
            state.seen[card] = True
        state.last_card = top(state, WASTE)
    else:
        while state.height[WASTE] > 0:
            push(state, STOCK, _pop(state, WASTE))
        state.passes -= state.passes != NO_LIMIT
        state.last_card = NO_CARD
    state.last_origin = STOCK
    idle(state)
    _survey(state)


@kernel
def move(state: Record, card: int, target: int) -> None:
    """Play a legal move: `card`, and all that lie on it, go to pile `target`."""
    source = state.pile_of[card]
    depth = state.depth_of[card]
    for i in range(depth, state.height[source]):
        push(state, target, state.piles[source, i])
    state.height[source] = depth
    state.last_card = card
    state.last_origin = source

    uncovered = depth > 0 and depth == state.face_down[source]
    if uncovered:
        state.face_down[source] -= 1
        state.seen[top(state, source)] = True
    state.placed += signed(target >= FOUNDATION) - signed(source >= FOUNDATION)
    progress = uncovered | (source == WASTE) | (state.placed > state.record)
    state.record = max(state.record, state.placed)
    state.idle = 0 if progress else state.idle + 1
    _survey(state)


@kernel
def deal(state: Record) -> None:
    """Lay out deal number `state.deal`."""
    for pile in range(PILES):
        state.height[pile] = 0
    for column in range(COLUMNS):
        state.height[column] = column + 1
        state.face_down[column] = column
    state.height[STOCK] = STOCK_SIZE
    for pile in range(PILES):
        for depth in range(state.height[pile]):
            state.piles[pile, depth] = NO_CARD
    for card in range(CARDS + 1):
        state.seen[card] = False
    deal_unseen(state, rng.stream(state.deal, rng.LAYOUT))

    for card in range(1, CARDS + 1):
        state.seen[card] = state.thoughtful
    for column in range(COLUMNS):
        state.seen[top(state, column)] = True
    state.passes = state.full_passes
    state.placed = state.record = state.idle = 0
    state.last_card = NO_CARD
    state.stuck = False


@kernel
def deal_unseen(state: Record, key: np.uint64) -> None:
    """Deal the unseen cards over their places, by the stream `key` and not by where they lay."""
    unseen = stack_bytes(CARDS)
    count = 0
    for card in range(1, CARDS + 1):
        unseen[count] = card
        count += not state.seen[card]
    for pile in range(STOCK + 1):
        for depth in range(state.height[pile]):
            if not state.seen[state.piles[pile, depth]]:
                _put(state, pile, depth, rng.take(unseen, count, key))
                count -= 1


@inline
def redraw_unseen(state: Record) -> None:
    deal_unseen(state, rng.stream(state.deal, rng.RESAMPLE))


@kernel
def recompute(state: Record) -> None:
    """Work out all that follows from piles that were written from outside."""
    state.placed = 0
    for suit in range(SUIT_COUNT):
        state.placed += state.height[FOUNDATION + suit]
    _survey(state)


@inline
def push(state: Record, pile: int, card: int) -> None:
    _put(state, pile, state.height[pile], card)
    state.height[pile] += 1


@inline
def _put(state: Record, pile: int, depth: int, card: int) -> None:
    state.piles[pile, depth] = card
    state.pile_of[card] = pile
    state.depth_of[card] = depth


@inline
def _pop(state: Record, pile: int) -> int:
    state.height[pile] -= 1
    return state.piles[pile, state.height[pile]]


@inline
def _survey(state: Record) -> None:
    state.stuck = not can_turn(state) and not _any_card_moves(state)


@kernel
def _any_card_moves(state: Record) -> bool:
    for column in range(COLUMNS):
        if fits_foundation(state, top(state, column)):
            return True
        for i in range(SUIT_COUNT):
            if is_free(state, WANTED[top(state, column), i]):
                return True
    return fits_foundation(state, top(state, WASTE))
