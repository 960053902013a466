"""Klondike with all cards known, as the solver plays it.

Two things are left out, and neither changes what can be won.

- Draws. The talon is the stock and the waste together, and a card of it that draws alone can
  expose is played directly (the "K+" representation).
- Which card lies on which. A run may hop between twins, so counting is enough: a pair of twins has
  a free spot while more of it is face up than there are children that were moved to the tableau.

So a move is a card alone, and is either a *foundation move* or a *tableau move*. Cards and sets of
them are bitboards.
"""

from speedgaps_agents.solver.bitboard import (
    ACES,
    BIT,
    BITS,
    DECK,
    KINGS,
    children,
    outnumber,
    parents,
)
from speedgaps_env._jit import Record, count_bits, inline, kernel, lowest_bit, record_dtype, signed
from speedgaps_env.klondike.rules import (
    COLUMNS,
    FOUNDATION,
    NO_LIMIT,
    PILES,
    STOCK,
    STOCK_SIZE,
    WASTE,
)

LAYOUT = record_dtype(
    ("under", "i8", BITS),  # By a card's bit: the face-down card that it lies on.
    ("depth", "i8", BITS),  # By a card's bit: how many lie under it, or are drawn first.
    ("order", "i8", STOCK_SIZE),  # The cards of the talon in the order drawn.
    ("first", "i8", STOCK_SIZE + 1),  # `first[n]`: the set of `order[:n]`.
    ("bottoms", "i8"),  # The cards with nothing under them.
    ("draw", "i8"),
    ("foundation_return", "i8"),
)
"""Where the cards lay when the search began. No move changes it."""

POSITION = record_dtype(
    ("placed", "i8"),  # On the foundations.
    ("face_up", "i8"),  # In the tableau.
    ("dealt", "i8"),  # In the tableau and never moved, but for kings with nothing under.
    ("talon", "i8"),
    ("cursor", "i8"),  # The waste is what is left of `layout.first[cursor]`.
    ("passes", "i8"),  # As in the env.
)

_EVERY_THIRD = sum(1 << place for place in range(0, STOCK_SIZE + 1, 3))


@kernel
def load(state: Record, layout: Record, position: Record) -> None:
    """Read a state of the env. Where NO_CARD stands in for unseen cards, those are left out."""
    layout.draw = state.draw
    layout.foundation_return = state.foundation_return
    _load_piles(state, layout, position)
    _load_talon(state, layout, position)


@inline
def _load_piles(state: Record, layout: Record, position: Record) -> None:
    layout.bottoms = position.placed = position.face_up = position.dealt = 0
    for column in range(COLUMNS):
        under = 0
        for depth in range(state.height[column]):
            card = BIT[state.piles[column, depth]]
            if not card:
                continue
            layout.under[lowest_bit(card)] = under
            layout.depth[lowest_bit(card)] = depth
            if depth >= state.face_down[column]:
                position.face_up |= card
            is_settled_king = depth == 0 and card & KINGS != 0
            if depth <= state.face_down[column] and not is_settled_king:
                position.dealt |= card
                if depth == 0:
                    layout.bottoms |= card
            under = card
    for pile in range(FOUNDATION, PILES):
        for depth in range(state.height[pile]):
            position.placed |= BIT[state.piles[pile, depth]]


@inline
def _load_talon(state: Record, layout: Record, position: Record) -> None:
    drawn = signed(state.height[WASTE])
    size = drawn + signed(state.height[STOCK])
    layout.first[0] = 0
    for i in range(STOCK_SIZE):
        card = 0
        if i < drawn:
            card = BIT[state.piles[WASTE, i]]
        elif i < size:
            card = BIT[state.piles[STOCK, size - 1 - i]]
        if card:
            layout.depth[lowest_bit(card)] = i
        layout.order[i] = card
        layout.first[i + 1] = layout.first[i] | card
    position.talon = layout.first[size]
    position.cursor = drawn
    # No card costs more than one pass, so more passes than cards are as good as no limit.
    position.passes = NO_LIMIT if state.passes > size else state.passes


@inline
def face_down(position: Record) -> int:
    """The face-down cards, and any others that `load` left out as unseen."""
    return DECK & ~(position.placed | position.face_up | position.talon)


@inline
def moved(position: Record) -> int:
    """The cards of the tableau that lie on a parent, and the kings that have a column."""
    return position.face_up & ~position.dealt


@inline
def columns_in_use(position: Record) -> int:
    return count_bits(position.face_up & (position.dealt | KINGS))


@inline
def waste(layout: Record, position: Record) -> int:
    return position.talon & layout.first[position.cursor]


@inline
def is_talon_free(layout: Record, position: Record) -> bool:
    """Whether every card of the talon is in reach, and will stay so."""
    return (layout.draw == 1) & (position.passes == NO_LIMIT)


@inline
def is_as_good_as_won(layout: Record, position: Record) -> bool:
    """With nothing face down or out of reach, the lowest card always has a foundation move."""
    return (face_down(position) == 0) & (is_talon_free(layout, position) | (position.talon == 0))


@inline
def free_spots(position: Record) -> int:
    """The pairs of twins of which a face-up one has nothing on it."""
    return outnumber(position.face_up, parents(moved(position)))


@inline
def has_room(position: Record) -> int:
    """The cards that some column would take."""
    kings = KINGS if columns_in_use(position) < COLUMNS else 0
    return children(free_spots(position)) | kings


@inline
def fits_foundation(position: Record) -> int:
    """The next card of each foundation."""
    return (position.placed + ACES) & DECK


@inline
def in_reach(layout: Record, position: Record) -> int:
    """The cards of the talon that draws can bring to the top of the waste."""
    if layout.draw == 1:
        buried = layout.first[max(position.cursor - 1, 0)] if position.passes == 1 else 0
        return position.talon & ~buried
    places = _places_this_pass(layout, position)
    if position.passes != 1:
        places |= _EVERY_THIRD
    cards = 0
    for i in range(STOCK_SIZE):
        card = position.talon & layout.order[i]
        places >>= card != 0
        cards |= card if places & 1 else 0
    return cards


@inline
def _places_this_pass(layout: Record, position: Record) -> int:
    """Bit n: whether the talon's nth card, from 1, comes to the top before the waste is turned."""
    stops = -1 if layout.draw == 1 else _EVERY_THIRD
    last = 1 << count_bits(position.talon)
    return (stops << count_bits(waste(layout, position))) | last


@inline
def foundation_moves(position: Record, reach: int) -> int:
    """The legal ones, where `reach` is the cards of the talon that may be played."""
    uncovered = position.face_up & free_spots(position)
    return fits_foundation(position) & (uncovered | reach)


@inline
def movable(layout: Record, position: Record, reach: int) -> int:
    """The cards that have a tableau move if there is room for them."""
    tops = position.placed & ~(position.placed >> 1) if layout.foundation_return else 0
    return (position.face_up & position.dealt) | reach | tops


@inline
def is_legal(layout: Record, position: Record, card: int, to_foundation: bool) -> bool:
    reach = in_reach(layout, position)
    if to_foundation:
        return card & foundation_moves(position, reach) != 0
    return card & movable(layout, position, reach) & has_room(position) != 0


@inline
def play(layout: Record, position: Record, card: int, to_foundation: bool) -> None:
    """Play a legal move. `card` is a set of one."""
    if card & position.dealt:
        position.dealt ^= card
        position.face_up |= layout.under[lowest_bit(card)]
    elif card & position.talon:
        cursor = layout.depth[lowest_bit(card)]
        if position.passes != NO_LIMIT:
            place = count_bits(position.talon & layout.first[cursor]) + 1
            if not _places_this_pass(layout, position) & (1 << place):
                position.passes -= 1
        position.talon ^= card
        while cursor > 0 and not position.talon & layout.order[cursor - 1]:
            cursor -= 1
        position.cursor = cursor
    if to_foundation:
        position.placed |= card
        position.face_up &= ~card
    else:
        position.placed &= ~card
        position.face_up |= card
