"""Klondike moves as action numbers, what a player knows as an observation, and their checks."""

import numpy as np
from numpy.typing import NDArray

from speedgaps_env._jit import Record, copy_bytes, inline, kernel, lowest_bit, signed, stack_bytes
from speedgaps_env.cards import NO_CARD
from speedgaps_env.klondike import rules
from speedgaps_env.klondike.rules import (
    CARDS,
    COLUMNS,
    FOUNDATION,
    MAX_FACE_DOWN,
    PILES,
    STOCK,
    STOCK_SIZE,
    SUIT_COUNT,
    WASTE,
)

_COLUMNS = range(COLUMNS)
MOVES = np.array(
    [
        (STOCK, WASTE),
        (WASTE, FOUNDATION),
        *((WASTE, column) for column in _COLUMNS),
        *((column, FOUNDATION) for column in _COLUMNS),
        *((source, column) for source in _COLUMNS for column in _COLUMNS if column != source),
        *((source, column) for source in range(FOUNDATION, PILES) for column in _COLUMNS),
    ],
    np.uint8,
)
"""`MOVES[action]`: the source pile and the target. FOUNDATION as a target is the card's own."""
DRAW = 0
NUM_ACTIONS = len(MOVES)

ACTION = np.zeros((PILES, FOUNDATION + 1), np.uint8)
"""`ACTION[source, target]`: the inverse of MOVES, and DRAW where there is no such move."""
ACTION[MOVES[:, 0], MOVES[:, 1]] = range(NUM_ACTIONS)

# Where each field of the "cards" observation starts. The first two have a number for each card.
PILE = 0  # UNSEEN, or 1 + its pile; the foundations count as one.
DEPTH = PILE + CARDS  # The number of cards under it; 0 if it is unseen.
FACE_DOWN = DEPTH + CARDS
IN_STOCK = FACE_DOWN + COLUMNS
PASSES, IDLE, RECORD, NUMBERS = range(IN_STOCK + 1, IN_STOCK + 5)
UNSEEN = 0


def observation_sizes(passes: int, patience: int) -> list[int]:
    cards = [FOUNDATION + 2] * CARDS + [STOCK_SIZE] * CARDS
    counts = [MAX_FACE_DOWN] * COLUMNS + [STOCK_SIZE, passes, patience, CARDS]
    return cards + [most + 1 for most in counts]


@inline
def draw_action(state: Record) -> int:
    return DRAW


@inline
def moving_card(state: Record, action: int) -> int:
    """The card that an action other than DRAW picks up, or NO_CARD if it is illegal."""
    source = MOVES[action, 0]
    target = MOVES[action, 1]
    if target == FOUNDATION:
        card = rules.top(state, source)
        return card * rules.fits_foundation(state, card)
    return rules.card_for_column(state, source, target)


@inline
def is_legal(state: Record, action: int) -> bool:
    return rules.can_turn(state) if action == DRAW else moving_card(state, action) != NO_CARD


@inline
def play(state: Record, action: int) -> None:
    """Play a legal action."""
    if action == DRAW:
        rules.turn(state)
    else:
        card = moving_card(state, action)
        target = signed(MOVES[action, 1])
        rules.move(state, card, rules.foundation_of(card) if target == FOUNDATION else target)


@kernel
def mark_legal(state: Record, mask: NDArray[np.int8]) -> None:
    """Set the legal actions in a mask of zeros."""
    first_free = stack_bytes(PILES)
    for pile in range(PILES):
        first_free[pile] = rules.first_free(state, pile)
    empty = 0
    for column in range(COLUMNS):
        top = rules.top(state, column)
        empty |= (top == NO_CARD) << column
        mask[ACTION[column, FOUNDATION]] = rules.fits_foundation(state, top)
        for i in range(2):
            _mark_if_free(state, first_free, rules.WANTED[top, i], column, mask)
    while empty:  # Only these take more than two cards.
        for i in range(2, SUIT_COUNT):
            _mark_if_free(state, first_free, rules.WANTED[NO_CARD, i], lowest_bit(empty), mask)
        empty &= empty - 1
    mask[ACTION[WASTE, FOUNDATION]] = rules.fits_foundation(state, rules.top(state, WASTE))
    mask[DRAW] = rules.can_turn(state)


@inline
def _mark_if_free(
    state: Record, first_free: NDArray[np.int8], card: int, column: int, mask: NDArray[np.int8]
) -> None:
    pile = state.pile_of[card]
    mask[ACTION[pile, column]] |= state.depth_of[card] >= first_free[pile]


@inline
def observe(state: Record, numbers: NDArray[np.int8]) -> None:
    """Write the `"cards"` observation."""
    cards = stack_bytes(FACE_DOWN)  # It cannot overlap the state, so the loop is vectorised.
    for i in range(CARDS):
        seen = np.int8(-signed(state.seen[i + 1]))
        cards[PILE + i] = 1 + min(state.pile_of[i + 1], np.uint8(FOUNDATION)) & seen
        cards[DEPTH + i] = state.depth_of[i + 1] & seen
    copy_bytes(numbers, cards, FACE_DOWN)
    for column in range(COLUMNS):
        numbers[FACE_DOWN + column] = state.face_down[column]
    numbers[IN_STOCK] = state.height[STOCK]
    numbers[PASSES] = state.passes
    numbers[IDLE] = state.idle
    numbers[RECORD] = state.record


@kernel
def restore(state: Record, numbers: NDArray[np.int8]) -> None:
    """The inverse of `observe`, into a new state. NO_CARD stands in for each unseen card.

    Before play goes on from there, `rules.deal_unseen` has to put cards in their places.
    """
    for column in range(COLUMNS):
        state.height[column] = state.face_down[column] = numbers[FACE_DOWN + column]
    state.height[STOCK] = numbers[IN_STOCK]
    for card in range(1, CARDS + 1):
        code = numbers[PILE + card - 1]
        depth = numbers[DEPTH + card - 1]
        state.seen[card] = code != UNSEEN
        state.pile_of[card] = STOCK
        if code != UNSEEN:
            pile = rules.foundation_of(card) if code - 1 == FOUNDATION else code - 1
            state.piles[pile, depth] = card
            state.pile_of[card] = pile
            state.depth_of[card] = depth
            state.height[pile] = max(signed(state.height[pile]), depth + 1)
    state.passes = numbers[PASSES]
    state.idle = numbers[IDLE]
    state.record = numbers[RECORD]
    rules.recompute(state)


@kernel
def is_position(state: Record) -> bool:
    """Whether what `restore` made of some numbers is a position that the rules can play on."""
    unseen = 0
    for card in range(1, CARDS + 1):
        unseen += not state.seen[card]
        if state.seen[card] and state.piles[state.pile_of[card], state.depth_of[card]] != card:
            return False
    for pile in range(PILES):
        if 0 < state.face_down[pile] >= state.height[pile]:
            return False
        for depth in range(state.height[pile]):
            card = state.piles[pile, depth]
            unseen -= card == NO_CARD
            if pile == STOCK or depth < state.face_down[pile]:
                # A player knows the whole stock or none of it.
                known = state.thoughtful or (pile == STOCK and state.piles[STOCK, 0] != NO_CARD)
                if known != (card != NO_CARD):
                    return False
                continue
            if card == NO_CARD or (pile >= FOUNDATION and rules.RANK[card] != depth + 1):
                return False
            in_run = pile < COLUMNS and depth > state.face_down[pile]
            if in_run and not rules.BUILDS_ON[card, state.piles[pile, depth - 1]]:
                return False
    if state.record < state.placed or (state.full_passes and not state.passes):
        return False
    return unseen == 0 and state.height[STOCK] + state.height[WASTE] <= STOCK_SIZE


@kernel
def mark_positions(states: NDArray[np.record], sound: NDArray[np.bool_]) -> None:
    for i in range(len(states)):
        sound[i] = is_position(states[i])


@kernel
def first_unsound(states: NDArray[np.record], new: Record) -> int:
    """The first of some records from outside that the rules cannot play on, or -1.

    `new` is a new state of the right variant.
    """
    for i in range(len(states)):
        if not (_is_variant(states[i], new) and _has_the_deck(states[i])):
            return i
    return -1


@inline
def _is_variant(state: Record, new: Record) -> bool:
    return (
        (state.draw == new.draw)
        & (state.full_passes == new.full_passes)
        & (state.patience == new.patience)
        & (state.foundation_return == new.foundation_return)
        & (state.thoughtful == new.thoughtful)
        & (state.passes <= new.full_passes)
        & (state.idle <= new.patience)
        & (state.placed <= state.record <= CARDS)
    )


@inline
def _has_the_deck(state: Record) -> bool:
    """In a state that was made from an observation, NO_CARD stands in for each unseen card."""
    count = met = 0
    for pile in range(PILES):
        height = state.height[pile]
        face_down = state.face_down[pile]
        if height > STOCK_SIZE or face_down > MAX_FACE_DOWN or 0 < face_down >= height:
            return False
        for depth in range(height):
            card = state.piles[pile, depth]
            if card > CARDS or (pile >= FOUNDATION and rules.RANK[card] != depth + 1):
                return False
            if card == NO_CARD and pile != STOCK and depth >= face_down:
                return False
            if card != NO_CARD and (state.pile_of[card] != pile or state.depth_of[card] != depth):
                return False
            count = count + 1
            met = met | (card != NO_CARD) << card
    for card in range(CARDS + 1):
        is_known = state.pile_of[card] != STOCK or (card != NO_CARD and state.seen[card])
        if not met >> card & 1 and (is_known or state.depth_of[card] >= STOCK_SIZE):
            return False
    return count == CARDS and state.height[STOCK] + state.height[WASTE] <= STOCK_SIZE
