"""The features of a Klondike board and its slots.

Users' programs know the features by name. In those names a "lift" is a foundation move, a "dig" is
a reveal, and "hosts" and "guests" are parents and children. docs/klondike.md has those terms.

- A card *needs a parent* if it is unseen or face down, or lies directly on a face-down card.
- A card has a *rival* if its twin needs a parent.
- A move *leads to a reveal* if it turns up a face-down card, at once or by a short and certain way:
  building seen talon cards on it, moving more of its suit to the foundation, or moving a king into
  the column that it empties. The best reveal is in the column with the most face-down cards, then
  meets the fewest rivals on its way, then takes the fewest moves.

After the colon stands the feature's value, where n is the number that the line describes. "0/1" is
1 for true and 0 for false, and "±1" is 1 for true and -1 for false.

The features of a slot. Those of the draw describe the best move of a seen talon card that drawing
can reach, if there is one.

    draw            The slot holds the draw: ±1
    lift            It is a foundation move: ±1
    from_talon      Its card is in the talon: ±1
    uncovers        It turns up a card at once: 0/1
    empties         It empties a column: 0/1
    digs            It leads to a reveal: ±1
    best_dig        It leads to a reveal, and no slot leads to a better one: ±1
    dig_depth       The face-down cards in the column of that reveal: n / 8
    dig_rivals      The rivals on the way to that reveal: n / 2
    dig_moves       The further moves on the way to that reveal: n / 4
    safe            It is a safe foundation move: 0/1
    lead            For a foundation move, the other foundation moves that would make it safe: n / 8
    rival           For a move to a column, the card has a rival: 0/1
    guests          For a foundation move, the card's children that need a parent. For another move,
                    its children that are unseen or face down: n / 2
    rank            The rank that moves: n / 16

The features of the board:

    placed          The cards on the foundations: (n - 16) / 16
    filled          The filled slots: n / 8
    any_dig         Some slot leads to a reveal: ±1
    circling        A whole trip round the talon has gone by without progress: 0/1
    stock_unseen    The stock holds unseen cards: ±1
    last_pass       No further pass is left: 0/1
    talon           The cards in the talon: (n - 12) / 12
    waste           The cards in the waste: n / 32
    talon_moves     The moves of the seen cards that drawing can reach: n / 4
    talon_safe      One of those moves is a safe foundation move: 0/1
    face_down       The face-down cards: (n - 8) / 8
    covering        The columns that have face-down cards: (n - 3) / 3
    deepest         The most face-down cards in one column: (n - 3) / 3
    empty           The empty columns: n / 2
    no_host         The twos to queens that need a parent and have none left. A parent is left if it
                    is unseen, face down, in the talon or on top of a column: n / 4
    one_host        The twos to queens that need a parent and have one left: (n - 4) / 4
    stuck_runs      The twos to queens that lie directly on a face-down card, with no parent seen in
                    the talon or on top of a column: n / 4
    stuck_cards     The cards under those: n / 8
"""

import numpy as np
from numpy.typing import NDArray

from speedgaps_env._core.features import features_dtype, flag, share, sign
from speedgaps_env._jit import Record, Records, inline, kernel, signed, stack_array
from speedgaps_env.cards import ACE, KING, NO_CARD
from speedgaps_env.klondike import encoding, piles, rules
from speedgaps_env.klondike.encoding import DRAW, MOVES
from speedgaps_env.klondike.piles import PARENTS
from speedgaps_env.klondike.rules import CARDS, COLUMNS, FOUNDATION, RANK, STOCK, WANTED, WASTE
from speedgaps_env.klondike.slots import (
    NO_COLUMN,
    NO_REVEAL,
    SLOTS,
    column_for,
    parts_of,
    reveal_by_space,
    reveal_of,
)

SLOT = features_dtype(
    *("draw", "lift", "from_talon", "uncovers", "empties"),
    *("digs", "best_dig", "dig_depth", "dig_rivals", "dig_moves"),
    *("safe", "lead", "rival", "guests", "rank"),
)
BOARD = features_dtype(
    *("placed", "filled", "any_dig", "circling"),
    *("stock_unseen", "last_pass", "talon", "waste", "talon_moves", "talon_safe"),
    *("face_down", "covering", "deepest", "empty"),
    *("no_host", "one_host", "stuck_runs", "stuck_cards"),
)


@inline
def describe(state: Record, moves: NDArray[np.int64], slots: Records, board: Record) -> None:
    reveals = stack_array(SLOTS, np.int64)
    space = reveal_by_space(state)
    best = NO_REVEAL
    for slot in range(len(moves)):
        if moves[slot] == DRAW:
            card, to_foundation = _look_through_talon(state, space, board)
        else:
            card = signed(encoding.moving_card(state, moves[slot]))
            to_foundation = MOVES[moves[slot], 1] == FOUNDATION
        reveals[slot] = NO_REVEAL
        if card != NO_CARD:
            reveals[slot] = reveal_of(state, card, to_foundation, space)
        _describe_move(state, card, to_foundation, reveals[slot], slots[slot])
        best = max(best, reveals[slot])
    for slot in range(len(moves)):
        features: Record = slots[slot]
        features.draw = sign(moves[slot] == DRAW)
        features.best_dig = sign(NO_REVEAL < reveals[slot] == best)

    board.placed = share(signed(state.placed) - 16, 16)
    board.filled = share(len(moves), 8)
    board.any_dig = sign(best > NO_REVEAL)
    board.circling = flag(state.idle >= piles.round_trip(state))
    board.stock_unseen = sign(piles.stock_is_unseen(state))
    board.last_pass = flag(state.passes == 1)
    board.talon = share(piles.talon_size(state) - 12, 12)
    board.waste = share(state.height[WASTE], 32)
    _describe_columns(state, board)
    _describe_parents(state, board)


@inline
def _look_through_talon(state: Record, space: int, board: Record) -> tuple[int, bool]:
    """Count the moves of the known cards that drawing can reach.

    Returns:
        The card of the first move with the best reveal, or NO_CARD, and whether that move is to
        a foundation.
    """
    best = NO_REVEAL - 1
    best_card = NO_CARD
    best_to_foundation = False
    count = 0
    for card in range(1, CARDS + 1):
        if not _can_be_drawn(state, card):
            continue
        fits = rules.fits_foundation(state, card)
        builds = column_for(state, card) != NO_COLUMN
        board.talon_safe |= flag(fits and piles.lead(state, card) == 0)
        for to_foundation in True, False:
            if fits if to_foundation else builds:
                count += 1
                reveal = reveal_of(state, card, to_foundation, space)
                if reveal > best:
                    best = reveal
                    best_card = card
                    best_to_foundation = to_foundation
    board.talon_moves = share(count, 4)
    return best_card, best_to_foundation


@inline
def _can_be_drawn(state: Record, card: int) -> bool:
    if not piles.in_talon(state, card):
        return False
    draws = piles.draws_to_reach(state, card)
    in_this_pass = draws * state.draw < state.height[STOCK] + state.draw
    return 0 < draws < piles.OUT_OF_REACH and (in_this_pass or state.passes != 1)


@kernel
def _describe_move(
    state: Record, card: int, to_foundation: bool, reveal: int, features: Record
) -> None:
    features.lift = sign(to_foundation)
    features.from_talon = sign(piles.in_talon(state, card))
    features.uncovers = flag(piles.uncovers(state, card))
    features.empties = flag(piles.heads_run(state, card) and state.depth_of[card] == 0)
    features.digs = sign(reveal > NO_REVEAL)
    if reveal > NO_REVEAL:
        depth, rivals, moves = parts_of(reveal)
        features.dig_depth = share(depth, 8)
        features.dig_rivals = share(rivals, 2)
        features.dig_moves = share(moves, 4)
    if to_foundation:
        features.safe = flag(piles.lead(state, card) == 0)
        features.lead = share(piles.lead(state, card), 8)
    elif card != NO_CARD:
        features.rival = flag(piles.has_rival(state, card))
    waiting = 0
    for i in range(piles.child_count(card)):
        child = WANTED[card, i]
        if to_foundation:
            waiting += piles.needs_parent(state, child)
        else:
            waiting += piles.is_buried(state, child)
    features.guests = share(waiting, 2)
    features.rank = share(RANK[card], 16)


@inline
def _describe_columns(state: Record, board: Record) -> None:
    face_down = covering = deepest = empty = 0
    for column in range(COLUMNS):
        depth = signed(state.face_down[column])
        face_down += depth
        covering += depth > 0
        deepest = max(deepest, depth)
        empty += state.height[column] == 0
    board.face_down = share(face_down - 8, 8)
    board.covering = share(covering - 3, 3)
    board.deepest = share(deepest - 3, 3)
    board.empty = share(empty, 2)


@inline
def _describe_parents(state: Record, board: Record) -> None:
    """How short of parents the cards are that need one. Careless moves show here first."""
    no_host = one_host = stuck_runs = stuck_cards = 0
    for card in range(1, CARDS + 1):
        if not (ACE < RANK[card] < KING and piles.needs_parent(state, card)):
            continue
        buried = at_hand = 0
        for parent in PARENTS[card]:
            buried += piles.is_buried(state, parent)
            at_hand += piles.in_talon(state, parent) or (
                not piles.is_buried(state, parent) and piles.tops_column(state, parent)
            )
        no_host += buried + at_hand == 0
        one_host += buried + at_hand == 1
        if at_hand == 0 and piles.uncovers(state, card):
            stuck_runs += 1
            stuck_cards += signed(state.depth_of[card])
    board.no_host = share(no_host, 4)
    board.one_host = share(one_host - 4, 4)
    board.stuck_runs = share(stuck_runs, 4)
    board.stuck_cards = share(stuck_cards, 8)
