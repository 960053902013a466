"""What the seen cards could do before another turns up, if no move did any harm."""

from speedgaps_agents.solver import position as positions
from speedgaps_agents.solver.bitboard import (
    KINGS,
    children,
    from_the_ace,
    outnumber,
    parents,
)
from speedgaps_env._jit import Record, inline, kernel
from speedgaps_env.klondike.rules import COLUMNS, STOCK_SIZE


@kernel
def relax(layout: Record, position: Record, columns_in_use: int) -> tuple[int, int]:
    """The cards that could go up, and those that could find room in the tableau."""
    placed, face_up, moved = position.placed, position.face_up, position.face_up & ~position.dealt
    reach = positions.in_reach(layout, position)
    returning = position.placed if layout.foundation_return else 0
    while True:
        before = placed, face_up, reach
        spots = outnumber(face_up, parents(moved & ~placed))
        room = children(spots)
        if columns_in_use < COLUMNS or position.dealt & layout.bottoms & (room | placed):
            room |= KINGS
        placed = from_the_ace(placed | reach | face_up & spots)
        face_up |= room & (reach | returning & ~((returning & ~face_up) >> 1))
        if reach != position.talon:
            reach = _reach_further(layout, position, reach, room | placed)
        if (placed, face_up, reach) == before:
            return placed, room


@inline
def _reach_further(layout: Record, position: Record, reach: int, playable: int) -> int:
    """A card that leaves bares the one under it. By threes it also shifts those after it."""
    place = shift = under = 0
    for i in range(known_places(layout, position)):
        card = layout.order[i] & position.talon
        place += card != 0
        reach |= card if layout.draw == 3 and place % 3 <= shift else 0
        leaves = card & reach & playable != 0
        reach |= under if leaves else 0
        shift, under = shift + leaves, card if card else under
    return reach


@inline
def known_places(layout: Record, position: Record) -> int:
    """Past these, `layout.order` may hold cards that were drawn in another line of play."""
    return position.cursor if layout.draw == 1 else STOCK_SIZE
