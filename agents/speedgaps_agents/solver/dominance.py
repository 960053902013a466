"""The moves worth trying. Each rule keeps a shortest win, counted in moves of the solver's game.

A card is *safe* once the tableau has no use for it:

- Rank r is safe once the other colour's foundations have reached r - 2, and its twin's r - 3.
  Whatever would be built on it has a foundation move instead (Blake and Gent).
- Without foundation return it is also safe once the other colour has reached r - 1, because nothing
  is left to build on it.

A safe card never comes back from its foundation, and its foundation move is the only move tried,
provided that it puts no other card out of reach. That holds in the tableau, at draw one for the top
of the waste, and anywhere in a *free talon*: draw one with no limit on passes. In the last pass of
draw one, no draw goes past a safe card that fits, since it can be played on the way.

Some moves do nothing but make room, so they *can wait* until the room is needed:

- A column's last card moves only if a king needs the column, and the king moves next.
- A card of a free talon joins the tableau only if the next move needs its spot. It goes to its
  foundation only on the way to a foundation move from the tableau.

These two rules restrict the move that follows: see `follow_ups`.
"""

from speedgaps_agents.solver import position as positions
from speedgaps_agents.solver.bitboard import (
    ACES,
    DECK,
    KINGS,
    children,
    from_the_ace,
    lowest_card,
    pairs,
    parents,
    twins,
    whole_pairs,
    whole_suits,
)
from speedgaps_env._jit import Record, inline, lowest_bit

Moves = tuple[int, int]
"""Two sets of cards: the foundation moves and the tableau moves."""
ANY_MOVE = DECK, DECK

_UP_TO_TWOS = 0b11 * ACES
_UP_TO_THREES = 0b111 * ACES


@inline
def moves(layout: Record, position: Record, allowed: Moves) -> Moves:
    """One safe move, or else those of `allowed` that are legal and not dominated."""
    reach = positions.in_reach(layout, position)
    to_foundation = positions.foundation_moves(position, reach)
    forced = safe_moves(layout, position, to_foundation)
    if forced:
        return lowest_card(forced), 0

    safe = _safe(layout, position)
    if positions.is_talon_free(layout, position):
        after_the_talon = from_the_ace(position.placed | position.talon) + ACES
        to_foundation &= position.face_up | whole_suits(after_the_talon & position.face_up)
    elif layout.draw == 1 and position.passes == 1:
        reach &= _talon_up_to_the_first(layout, to_foundation & safe)
        to_foundation &= position.face_up | reach

    done_with = safe & (position.placed | to_foundation)
    movable = positions.movable(layout, position, reach) & ~done_with
    waiting = movable & _can_wait(layout, position)
    to_tableau = _with_supports(position, movable & ~waiting, waiting)
    to_tableau &= positions.has_room(position)
    return to_foundation & allowed[0], to_tableau & allowed[1]


@inline
def safe_moves(layout: Record, position: Record, foundation_moves: int) -> int:
    """Those of the legal `foundation_moves` that can do no harm."""
    at_hand = position.face_up | _harmless_to_take(layout, position)
    return foundation_moves & _safe(layout, position) & at_hand


@inline
def follow_ups(layout: Record, position: Record, card: int, to_foundation: bool) -> Moves:
    """What may follow a move from `position`. One that could have waited must be put to use."""
    waiting = _can_wait(layout, position)
    if not card & waiting:
        return ANY_MOVE
    if not to_foundation:
        if card & position.talon:  # Its spot takes a child, or the run that covers its twin.
            return twins(card), children(pairs(card))
        return 0, KINGS
    if card & position.talon & ~_safe(layout, position):
        next_in_suit = card << 1
        # If that card is in the tableau, a waiting card may have to take the run that covers it.
        return next_in_suit, (waiting if next_in_suit & position.face_up else 0)
    return ANY_MOVE


@inline
def _safe(layout: Record, position: Record) -> int:
    """The cards that the tableau has no use for, once their foundation takes them."""
    both_placed = whole_pairs(position.placed)
    children_fit = parents((both_placed << 1) & DECK) | _UP_TO_TWOS
    grandchildren_fit = (twins(position.placed) << 3) | _UP_TO_THREES
    safe = children_fit & grandchildren_fit
    if not layout.foundation_return:
        safe |= parents(both_placed)
    return safe


@inline
def _harmless_to_take(layout: Record, position: Record) -> int:
    """The cards of the talon that can be played without putting another out of reach."""
    if positions.is_talon_free(layout, position):
        return position.talon
    if layout.draw == 1 and position.cursor:
        return layout.order[position.cursor - 1]
    return 0


@inline
def _talon_up_to_the_first(layout: Record, cards: int) -> int:
    """The talon up to the first of `cards` that is drawn, and that one."""
    talon = DECK
    while cards:
        talon &= layout.first[layout.depth[lowest_bit(cards)] + 1]
        cards ^= lowest_card(cards)
    return talon


@inline
def _can_wait(layout: Record, position: Record) -> int:
    """The cards whose tableau move does nothing but make room, and is as good later."""
    talon = position.talon if positions.is_talon_free(layout, position) else 0
    return (layout.bottoms & position.dealt) | talon


@inline
def _with_supports(position: Record, cards: int, waiting: int) -> int:
    """`cards`, and those of `waiting` that would make room for a move that lacks it."""
    full = ~positions.free_spots(position)
    no_room = ~positions.has_room(position)
    to_uncover = position.face_up & positions.fits_foundation(position)
    while True:
        supports = pairs(parents(cards) | to_uncover) & full & position.talon
        if cards & KINGS & no_room:
            supports |= position.dealt
        if not waiting & supports & ~cards:
            return cards
        cards |= waiting & supports
