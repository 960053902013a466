"""Dead ends, found by playing an easier game in which no move can do harm.

There a card that moves also stays wherever it has been, and takes up no room. Only the cards that
were moved before keep their spots, until they can go up. So every move can be made at once, over
and over. A card that never comes within reach there never will in the real game.
"""

from speedgaps_agents.solver import position as positions
from speedgaps_agents.solver.bitboard import (
    KINGS,
    children,
    from_the_ace,
    outnumber,
    parents,
)
from speedgaps_env._jit import Record, count_bits, inline, lowest_bit
from speedgaps_env.klondike.rules import COLUMNS


@inline
def is_dead_end(layout: Record, position: Record) -> bool:
    """If so, the game is lost. If not, it may still be."""
    face_down, moved = positions.face_down(position), position.face_up & ~position.dealt
    settled_kings = KINGS & (moved | face_down) & ~position.dealt
    returning = position.placed if layout.foundation_return else 0
    # In a last pass the waste is one more pile to dig through. The rest of the talon is in reach.
    cursor = position.cursor if position.passes == 1 else 0
    buried = _under_the_top(layout, position, cursor)

    placed, face_up, dealt = position.placed, position.face_up, position.dealt
    while face_down & ~face_up or buried:
        before = placed, face_up, dealt, cursor
        spots = outnumber(face_up, parents(moved & ~placed))
        columns_in_use = count_bits(face_up & (dealt | settled_kings & ~placed))
        room = children(spots) | (KINGS if columns_in_use < COLUMNS else 0)
        reach, held_up = position.talon & ~buried, (returning & ~face_up) >> 1

        placed = from_the_ace(placed | reach | face_up & spots)
        leaving = face_up & dealt & (room | placed)
        face_up |= room & (reach | returning & ~held_up)
        dealt ^= leaving
        while leaving:
            face_up |= layout.under[lowest_bit(leaving)]
            leaving &= leaving - 1
        while cursor and not layout.order[cursor - 1] & position.talon & ~(room | placed):
            cursor -= 1
            buried = _under_the_top(layout, position, cursor)
        if (placed, face_up, dealt, cursor) == before:
            return True
    return False


@inline
def _under_the_top(layout: Record, position: Record, cursor: int) -> int:
    return position.talon & layout.first[max(cursor - 1, 0)]
