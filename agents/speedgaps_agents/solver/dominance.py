"""The moves worth trying. docs/solver.md argues that a shortest win survives every rule here."""

from speedgaps_agents.solver import position as positions
from speedgaps_agents.solver.bitboard import (
    ACES,
    DECK,
    KINGS,
    children,
    from_the_ace,
    pairs,
    parents,
    twins,
    whole_pairs,
    whole_suits,
)
from speedgaps_env._jit import Record, inline, lowest_bit

ANY_MOVE = DECK, DECK
"""A choice of moves is two sets of cards: those that go up, and those that go down."""


@inline
def moves(layout: Record, position: Record, allowed: tuple[int, int]) -> tuple[int, int]:
    """One safe move, or else those of `allowed` that are legal and not dominated."""
    reach, safe = positions.in_reach(layout, position), _safe(layout, position)
    ups = positions.may_go_up(position, reach)
    forced = safe_moves(layout, position, ups)
    if forced:
        return forced & -forced, 0
    if positions.is_talon_free(layout, position):
        next_up = from_the_ace(position.placed | position.talon) + ACES
        ups &= position.face_up | whole_suits(next_up & position.face_up)
    elif layout.draw == 1 and position.passes == 1:
        reach &= _up_to_the_first(layout, ups & safe)
        ups &= position.face_up | reach
    leaving = positions.may_leave(layout, position, reach) & ~(safe & (position.placed | ups))
    waiting = leaving & _can_wait(layout, position)
    downs = _with_supports(position, leaving & ~waiting, waiting) & positions.has_room(position)
    return ups & allowed[0], downs & allowed[1]


@inline
def safe_moves(layout: Record, position: Record, ups: int) -> int:
    """Those of the legal `ups` that can do no harm."""
    return ups & _safe(layout, position) & (position.face_up | _at_hand(layout, position))


@inline
def follow_ups(layout: Record, position: Record, card: int, up: bool) -> tuple[int, int]:
    """What may follow a move from `position`. One that could have waited must be put to use."""
    waiting = _can_wait(layout, position)
    if not up and card & waiting:
        return (twins(card), children(pairs(card))) if card & position.talon else (0, KINGS)
    if up and card & waiting & position.talon & ~_safe(layout, position):
        return card << 1, waiting if card << 1 & position.face_up else 0
    return ANY_MOVE


@inline
def _safe(layout: Record, position: Record) -> int:
    """The cards that the tableau has no use for, once their foundation takes them."""
    both_up = whole_pairs(position.placed)
    children_fit = parents(both_up << 1 & DECK) | 0b11 * ACES
    grandchildren_fit = twins(position.placed) << 3 | 0b111 * ACES
    return children_fit & grandchildren_fit | (0 if layout.foundation_return else parents(both_up))


@inline
def _at_hand(layout: Record, position: Record) -> int:
    """The cards of the talon that can be played without putting another out of reach."""
    if positions.is_talon_free(layout, position):
        return position.talon
    return layout.order[position.cursor - 1] if layout.draw == 1 and position.cursor else 0


@inline
def _up_to_the_first(layout: Record, cards: int) -> int:
    """The talon up to the first of `cards` that is drawn, and that one."""
    talon = DECK
    while cards:
        talon &= layout.first[layout.depth[lowest_bit(cards)] + 1]
        cards &= cards - 1
    return talon


@inline
def _can_wait(layout: Record, position: Record) -> int:
    """The cards whose move down does nothing but make room, and is as good later."""
    talon = position.talon if positions.is_talon_free(layout, position) else 0
    return layout.bottoms & position.dealt | talon


@inline
def _with_supports(position: Record, cards: int, waiting: int) -> int:
    """`cards`, and those of `waiting` that would make room for a move that lacks it."""
    full, no_room = ~positions.free_spots(position), ~positions.has_room(position)
    to_uncover = position.face_up & positions.fits_foundation(position)
    while True:
        supports = pairs(parents(cards) | to_uncover) & full & position.talon
        if cards & KINGS & no_room:
            supports |= position.dealt
        if not waiting & supports & ~cards:
            return cards
        cards |= waiting & supports
