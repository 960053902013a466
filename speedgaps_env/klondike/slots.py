"""The moves that fill the slots in Klondike, and the face-down card that each works towards.

The draw comes first, then safe foundation moves, then the other moves by their reveal. No move in a
slot can be undone by another, and the draw gives way after two idle trips round the talon. So no
policy runs in circles beside a way out.

A move has a *reveal* if it turns up a card, or opens a short and certain way to a move that does.
One number holds a reveal. The greater is in a deeper column, then meets fewer rivals, then takes
fewer moves. A move that leads nowhere has NO_REVEAL.
"""

import numpy as np
from numpy.typing import NDArray

from speedgaps_env._jit import Record, inline, kernel, signed, stack_array
from speedgaps_env.cards import ACE, KING, NO_CARD
from speedgaps_env.klondike import encoding, piles, rules
from speedgaps_env.klondike.encoding import ACTION, DRAW, NUM_ACTIONS
from speedgaps_env.klondike.piles import child_count, has_rival, heads_run, in_talon, tops_column
from speedgaps_env.klondike.rules import COLUMNS, FOUNDATION, RANK, SUIT_COUNT, WANTED, WASTE

SLOTS = 6
MAX_MOVES = SLOTS + 1  # The last takes what finds no slot.
NO_COLUMN = -1
_SOURCES = (WASTE, *range(COLUMNS))

NO_REVEAL = 0
_MOVE = 1
_RIVAL = 2**6
_DEPTH = 2**12
BEYOND_ANY_REVEAL = _DEPTH * COLUMNS


@kernel
def list_moves(state: Record, moves: NDArray[np.int64]) -> int:
    """Write the actions that fill the slots, and return how many."""
    keys = stack_array(MAX_MOVES, np.int64)
    space = reveal_by_space(state)
    count = 0
    for pile in _SOURCES:
        top = rules.top(state, pile)
        if top == NO_CARD:
            continue
        if rules.fits_foundation(state, top):
            safe = piles.lead(state, top) == 0
            if safe and (pile != WASTE or state.draw == 1):  # By threes it shifts the next pass.
                moves[0] = ACTION[pile, FOUNDATION]
                return 1
            key = reveal_of(state, top, True, space)
            key += BEYOND_ANY_REVEAL * safe
            count = _insert(moves, keys, count, ACTION[pile, FOUNDATION], key)
        for depth in range(rules.first_free(state, pile), state.height[pile]):
            card = signed(state.piles[pile, depth])
            column = column_for(state, card)
            if column != NO_COLUMN and _has_purpose(state, card, column):
                key = reveal_of(state, card, False, space)
                count = _insert(moves, keys, count, ACTION[pile, column], key)

    in_circles = state.idle >= min(2 * piles.round_trip(state), state.patience // 2)
    if rules.can_turn(state) and not (count and in_circles):
        return _insert(moves, keys, count, DRAW, 2 * BEYOND_ANY_REVEAL)
    if count == 0:
        moves[0] = _first_legal(state)
    return max(count, 1)


@kernel
def column_for(state: Record, card: int) -> int:
    """The column for `card`: the first empty one, or the parent that is further from going up."""
    best = NO_COLUMN
    lowest = KING + 1
    for column in range(COLUMNS):
        parent = rules.top(state, column)
        if RANK[card] > ACE and rules.BUILDS_ON[card, parent]:
            height = signed(state.height[rules.foundation_of(parent)])
            if height < lowest:
                best, lowest = column, height
    return best


@inline
def _has_purpose(state: Record, card: int, column: int) -> bool:
    """Whether moving `card` to `column` leaves the waste, moves a whole run, or frees a card."""
    pile = state.pile_of[card]
    depth = state.depth_of[card]
    if pile == WASTE:
        return True
    if heads_run(state, card):
        return depth > 0 or RANK[card] != KING
    frees = rules.fits_foundation(state, state.piles[pile, depth - 1])
    return frees and not rules.fits_foundation(state, rules.top(state, column))


@inline
def _insert(
    moves: NDArray[np.int64], keys: NDArray[np.int64], count: int, move: int, key: int
) -> int:
    """Put a move behind those whose key is no less, and return the filled slots."""
    slot = count
    while slot and keys[slot - 1] < key:
        moves[slot] = moves[slot - 1]
        keys[slot] = keys[slot - 1]
        slot -= 1
    moves[slot] = move
    keys[slot] = key
    return min(count + 1, SLOTS)


@inline
def _first_legal(state: Record) -> int:
    action = DRAW
    while action < NUM_ACTIONS - 1 and not encoding.is_legal(state, action):
        action += 1
    return action


@inline
def parts_of(reveal: int) -> tuple[int, int, int]:
    """The face-down cards of a reveal's column, the rivals on its way, and its further moves."""
    depth, spare = divmod(reveal, _DEPTH)
    rivals, moves = divmod(_DEPTH - 1 - spare, _RIVAL)
    return depth, rivals, moves


@inline
def reveal_of(state: Record, card: int, to_foundation: bool, space: int) -> int:
    """The reveal of a move to a foundation or to a column, where `space` is `reveal_by_space`."""
    if to_foundation:
        return _by_foundation_moves(state, card, space)
    if in_talon(state, card):
        reveal = _by_building_on(state, card, space) - _RIVAL * has_rival(state, card)
    elif heads_run(state, card):
        reveal = _by_leaving(state, card, space) - _RIVAL * has_rival(state, card)
    else:
        reveal = _by_foundation_moves(state, piles.card_under(state, card), space) - _MOVE
    return max(reveal, NO_REVEAL)


@kernel
def reveal_by_space(state: Record) -> int:
    """The best reveal that a king could start in an empty column, if there is none yet."""
    for column in range(COLUMNS):
        if state.height[column] == 0:
            return NO_REVEAL
    best = NO_REVEAL
    for i in range(SUIT_COUNT):
        king = signed(WANTED[NO_CARD, i])
        best = max(best, _by_leaving(state, king, NO_REVEAL) - _MOVE)
        if in_talon(state, king):
            best = max(best, _by_building_on(state, king, NO_REVEAL) - _MOVE)
    return best


@inline
def _by_leaving(state: Record, card: int, space: int) -> int:
    """`card` moves away, and uncovers a card or empties its column."""
    if not heads_run(state, card):
        return NO_REVEAL
    if state.depth_of[card] > 0:
        return _DEPTH * signed(state.depth_of[card]) + _DEPTH - 1
    return NO_REVEAL if RANK[card] == KING else space


@kernel
def _by_building_on(state: Record, card: int, space: int) -> int:
    """A run moves onto `card`, directly or over a bridge of talon cards."""
    best = NO_REVEAL
    cost_so_far = _MOVE
    while child_count(card):
        bridge = NO_CARD
        for i in range(2):
            child = signed(WANTED[card, i])
            cost = cost_so_far + _RIVAL * has_rival(state, child)
            best = max(best, _by_leaving(state, child, space) - cost)
            if in_talon(state, child):
                bridge = child
        cost_so_far += _MOVE + _RIVAL * has_rival(state, bridge)
        card = bridge
    return best


@kernel
def _by_foundation_moves(state: Record, first: int, space: int) -> int:
    """`first` goes up, and then as many of its suit as lie ready."""
    best = NO_REVEAL
    for card in range(first, first + KING + 1 - signed(RANK[first])):
        if card != first and not (in_talon(state, card) or tops_column(state, card)):
            break
        reveal = _by_leaving(state, card, space)
        if state.pile_of[card] < COLUMNS and not heads_run(state, card):
            bared = piles.card_under(state, card)
            reveal = _by_building_on(state, bared, space)
            if rules.fits_foundation(state, bared):
                reveal = max(reveal, _by_leaving(state, bared, space) - _MOVE)
        best = max(best, reveal - _MOVE * (card - first))
    return best
