"""A Klondike table as a graph. Its nodes are the stock, and the known cards that are in play."""

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.networks.relational import ABSENT, GraphArrays, GraphEncoder, write
from speedgaps_env._jit import Floats32, Record, Records, inline, kernel, signed, stack_bytes
from speedgaps_env.cards import KING, NO_CARD, SUITS
from speedgaps_env.klondike import encoding, piles, rules
from speedgaps_env.klondike.encoding import DRAW, MOVES
from speedgaps_env.klondike.rules import CARDS, COLUMNS, FOUNDATION, RANK, STOCK, STOCK_SIZE, WASTE

_CODES = CARDS + 1
_TABLE_FEATURES = 11
_CARD_FEATURES = 26


def _relatives(card: int) -> list[int]:
    """A card's two parents, its two children, its twin of the same colour and rank, and the cards
    before and after it in its suit. NO_CARD stands for each that does not exist."""
    suit, rank = int(rules.SUIT[card]), int(RANK[card])
    other_colour = suit ^ 1, suit ^ 2  # The suits are C, D, H, S.
    parents = [(other, rank + 1) for other in other_colour]
    children = [(other, rank - 1) for other in other_colour]
    relatives = [*parents, *children, (suit ^ 3, rank), (suit, rank - 1), (suit, rank + 1)]
    return [suit * KING + rank if 1 <= rank <= KING else NO_CARD for suit, rank in relatives]


RELATIVES = np.array([[NO_CARD] * 7, *map(_relatives, range(1, _CODES))], np.uint8)
"""`_relatives` by card."""


class KlondikeGraph(GraphEncoder):
    features = _TABLE_FEATURES + _CARD_FEATURES
    relations = 2 + RELATIVES.shape[1]
    max_nodes = _CODES

    def narrow(self, states: Records, masks: NDArray[np.bool_]) -> None:
        _narrow(states, masks)

    def describe(self, states: Records, choices: NDArray[np.bool_], out: GraphArrays) -> int:
        return _describe(states, choices, out)


@inline
def _is_purposeful(state: Record, action: int) -> bool:
    """Whether a legal move of a card can lead anywhere. Most that cannot can be undone for ever.

    It keeps more moves than the features id's slots do, and the shipped weights rest on that.
    """
    source, target = signed(MOVES[action, 0]), signed(MOVES[action, 1])
    if source >= FOUNDATION or target == FOUNDATION:
        return target == FOUNDATION
    if state.height[target] == 0:
        for column in range(target):
            if state.height[column] == 0:
                return False  # One empty column is as good as another.
    depth = signed(state.depth_of[encoding.moving_card(state, action)])
    if source == WASTE:
        return True
    if depth == state.face_down[source]:
        return depth > 0 or state.height[target] > 0
    return rules.fits_foundation(state, state.piles[source, depth - 1])


@kernel
def _narrow(states: Records, masks: NDArray[np.bool_]) -> None:
    """Keep the draw and the purposeful moves, and the draw only while patience is ample."""
    for i in range(len(states)):
        state: Record = states[i]
        found = False
        for action in range(1, encoding.NUM_ACTIONS):
            found |= masks[i, action] and _is_purposeful(state, action)
        if found or masks[i, DRAW]:
            for action in range(1, encoding.NUM_ACTIONS):
                masks[i, action] = masks[i, action] and _is_purposeful(state, action)
            masks[i, DRAW] &= not (found and 2 * state.idle > state.patience)


@inline
def _describe_table(state: Record, out: Floats32) -> None:
    empty = face_down = 0
    for column in range(COLUMNS):
        empty += state.height[column] == 0
        face_down += state.face_down[column]
    values = (
        1.0,
        1.0 * (empty > 0),
        1.0 * (empty > 1),
        face_down / 21,
        state.placed / CARDS,
        state.height[STOCK] / STOCK_SIZE,
        state.height[WASTE] / STOCK_SIZE,
        1.0 * piles.stock_is_unseen(state),
        1.0 * (state.passes == 1),
        1.0 * (state.draw == 3),
        min(state.idle / STOCK_SIZE, 2.0),
    )
    write(values, out)


@inline
def _describe_card(state: Record, card: int, out: Floats32) -> None:
    pile = state.pile_of[card]
    depth = signed(state.depth_of[card])
    rank = signed(RANK[card])
    above = state.height[pile] - depth - 1
    in_column = pile < COLUMNS
    face_down = signed(state.face_down[pile])
    draws = above + 1 if pile == STOCK else state.height[STOCK] + depth + 2  # Until it is on top.
    turned = above + 1 if pile == STOCK else depth + 1
    can_build = False
    for column in range(COLUMNS):
        can_build |= rules.BUILDS_ON[card, rules.top(state, column)]
    lowest = rank
    for suit in range(len(SUITS)):
        if rules.RED[suit * KING + 1] != rules.RED[card]:
            lowest = min(lowest, signed(state.height[FOUNDATION + suit]))
    values = (
        1.0 * in_column,
        1.0 * (pile == STOCK),
        1.0 * (pile == WASTE),
        1.0 * (above == 0 and pile != STOCK),
        1.0 * (in_column and depth == face_down),
        1.0 * (in_column and depth == 0),
        1.0 * (depth < face_down),
        face_down / 3,
        in_column * above / 6,
        (not in_column) * draws / STOCK_SIZE,
        1.0 * (not in_column and turned % state.draw == 0),
        1.0 * (not in_column and turned % state.draw == 1),
        rank / KING,
        1.0 * (rank == KING),
        1.0 * can_build,
        1.0 * rules.fits_foundation(state, card),
        1 / (rank - state.height[rules.foundation_of(card)]),
        1.0 * (rank <= max(lowest + 1, 2)),  # No card needs it to build on.
        1 / (1 + rank - lowest),
    )
    write(values, out)
    for i in range(RELATIVES.shape[1]):
        relative = RELATIVES[card, i]
        out[len(values) + i] = relative != NO_CARD and not state.seen[relative]


@inline
def _neighbour(state: Record, card: int, relation: int) -> int:
    """The cards under and on it, then its relatives."""
    if relation > 1:
        return signed(RELATIVES[card, relation - 2])
    pile = state.pile_of[card]
    depth = signed(state.depth_of[card]) + (-1 if relation == 0 else 1)
    return signed(state.piles[pile, depth]) if 0 <= depth < state.height[pile] else NO_CARD


@kernel
def _describe(states: Records, masks: NDArray[np.bool_], out: GraphArrays) -> int:
    features, neighbours, board, ends = out
    number = stack_bytes(_CODES)  # A card's node, counted from the stock's; 0 if it has none.
    nodes = 1
    moves = 0
    for i in range(len(states)):
        state: Record = states[i]
        stock = nodes
        _describe_table(state, features[stock])
        board[stock] = i
        nodes += 1
        for card in range(_CODES):
            in_play = state.seen[card] and state.pile_of[card] < FOUNDATION
            number[card] = nodes - stock if in_play else 0
            nodes += number[card] > 0
        for card in range(_CODES):
            if number[card]:
                node = stock + number[card]
                board[node] = i
                for feature in range(_TABLE_FEATURES):
                    features[node, feature] = features[stock, feature]
                _describe_card(state, card, features[node, _TABLE_FEATURES:])
                for relation in range(neighbours.shape[1]):
                    other = number[_neighbour(state, card, relation)]
                    neighbours[node, relation] = stock + other if other else ABSENT
        for action in range(encoding.NUM_ACTIONS):
            if masks[i, action]:
                # A draw goes from the stock to the waste; a card that goes up ends on itself.
                card = NO_CARD if action == DRAW else encoding.moving_card(state, action)
                target = MOVES[action, 1]
                onto = card if target == FOUNDATION else rules.top(state, target)
                ends[moves, 0] = stock + number[card]
                ends[moves, 1] = stock + number[onto] if number[onto] else ABSENT
                moves += 1
    return nodes
