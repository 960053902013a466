"""Gaps moves as action numbers, Gaps boards as observations, and the check of a state.

An action is `4 * card + gap`, where `card` counts the cards that are not aces and `gap` counts
the gaps in reading order. The last action is the shuffle.
"""

import numpy as np
from numpy.typing import NDArray

from speedgaps_env._jit import Record, copy_bytes, inline, kernel, stack_bytes
from speedgaps_env.cards import ACE, NO_CARD
from speedgaps_env.gaps import rules
from speedgaps_env.gaps.rules import GAP, GAPS, MAX_RANKS, MIN_RANKS, ROWS, SUITS

# Tables by the number of ranks, because a division takes as long as a whole move.
_CARD = np.zeros((MAX_RANKS + 1, 64), np.uint8)
_ACTION = np.zeros((MAX_RANKS + 1, 64, GAPS), np.uint8)
for _ranks in range(MIN_RANKS, MAX_RANKS + 1):
    _movable = [card for card in range(1, SUITS * _ranks + 1) if card % _ranks != 1]
    _CARD[_ranks, : len(_movable)] = _movable
    _ACTION[_ranks, _movable] = np.arange(GAPS * len(_movable)).reshape(-1, GAPS)
    _ACTION[_ranks, NO_CARD] = GAPS * len(_movable)


def num_actions(ranks: int) -> int:
    return GAPS * SUITS * (ranks - 1) + 1


def observation_sizes(ranks: int, width: int, shuffles: int) -> list[int]:
    return [SUITS * ranks + 1] * (ROWS * width) + [shuffles + 1]


@inline
def shuffle_action(state: Record) -> int:
    return GAPS * state.to_place


@inline
def action_of(state: Record, card: int, gap: int) -> int:
    return _ACTION[state.ranks, card, gap]


@inline
def card_and_gap(state: Record, action: int) -> tuple[int, int]:
    return _CARD[state.ranks, action >> 2 & 63], action & 3


@inline
def is_legal(state: Record, action: int) -> bool:
    if action == shuffle_action(state):
        return state.blocked
    card, gap = card_and_gap(state, action)
    return rules.takes(state, gap, card)


@inline
def play(state: Record, action: int) -> None:
    """Play a legal action."""
    if action == shuffle_action(state):
        rules.shuffle(state)
    else:
        card, gap = card_and_gap(state, action)
        rules.move(state, card, state.gap_places[gap])


@inline
def mark_legal(state: Record, mask: NDArray[np.int8]) -> None:
    """Set the legal actions in a mask of zeros."""
    actions = stack_bytes(GAPS)  # All reads first: one that follows a write waits for its address.
    for gap in range(GAPS):
        actions[gap] = action_of(state, state.gap_takes[gap], gap)
    for gap in range(GAPS):
        mask[np.uint8(actions[gap])] = 1  # A dead gap marks the shuffle, which is settled last.
    if state.gaps & state.left_column:
        for gap in range(GAPS):
            for suit in range(SUITS):
                two = rules.two_of(state, suit)
                mask[action_of(state, two, gap)] = rules.takes(state, gap, two)
    mask[shuffle_action(state)] = state.blocked


@inline
def observe(state: Record, numbers: NDArray[np.int8]) -> None:
    """Write the `"cards"` observation: a code for each place, then the shuffles left."""
    places = ROWS * state.width
    copy_bytes(numbers, state.board, places)
    numbers[places] = state.shuffles


@inline
def restore(state: Record, numbers: NDArray[np.int8]) -> None:
    """The inverse of `observe`."""
    places = ROWS * state.width
    copy_bytes(state.board, numbers, places)
    state.shuffles = numbers[places]
    rules.recompute(state)


@kernel
def first_unsound(states: NDArray[np.record], new: Record) -> int:
    """The first of some records from outside that the rules cannot play on, or -1.

    `new` is a new state of the right variant, and is written to.
    """
    for i in range(len(states)):
        state: Record = states[i]
        if not (_is_variant(state, new) and _has_the_deck(state) and _is_up_to_date(state, new)):
            return i
    return -1


@inline
def _is_variant(state: Record, new: Record) -> bool:
    return (
        (state.ranks == new.ranks)
        & (state.width == new.width)
        & (state.ace_column == new.ace_column)
        & (state.gaps_after_sequence == new.gaps_after_sequence)
        & (state.full_shuffles == new.full_shuffles)
        & (state.left_column == new.left_column)
        & (state.to_place == new.to_place)
        & (state.shuffles <= new.full_shuffles)
    )


@inline
def _has_the_deck(state: Record) -> bool:
    gaps = aces = 0
    for suit in range(SUITS):
        aces |= 1 << suit * state.ranks + ACE
    for place in range(ROWS * state.width):
        card = state.board[place]
        gaps += card == GAP
        if card > SUITS * state.ranks or (card != GAP and state.place_of[card] != place):
            return False
        if aces >> card & 1 != state.ace_column & rules.in_left_column(state, place):
            return False
    return gaps == GAPS


@inline
def _is_up_to_date(state: Record, new: Record) -> bool:
    for place in range(ROWS * state.width):
        new.board[place] = state.board[place]
    rules.recompute(new)
    same = (state.gaps == new.gaps) & (state.links == new.links) & (state.placed == new.placed)
    for gap in range(GAPS):
        same &= state.gap_places[gap] == new.gap_places[gap]
        same &= state.gap_takes[gap] == new.gap_takes[gap]
    return same & (state.blocked == new.blocked)
