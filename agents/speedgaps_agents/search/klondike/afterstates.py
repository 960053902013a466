"""The ways to play on until a card is revealed.

Positions and moves are the solver's, without the unseen cards. The unseen cards of the stock are in
no talon, and are only counted, as `stock`. Here a move is one number: the card's bit for a tableau
move, and its negative for a foundation move.
"""

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.solver import dominance, visited
from speedgaps_agents.solver import position as positions
from speedgaps_agents.solver.bitboard import (
    KINGS,
    children,
    from_the_ace,
    lowest_card,
    outnumber,
    parents,
)
from speedgaps_agents.solver.dominance import ANY_MOVE, Moves
from speedgaps_env._core import rng
from speedgaps_env._jit import Record, Records, inline, kernel, lowest_bit, record_dtype, signed
from speedgaps_env.klondike.rules import COLUMNS, STOCK_SIZE

DRAW_BIT = 1 << 14
"""A bit that is no card's. As a tableau move, it draws an unseen card."""
MAX_POSITIONS = 1024
MAX_AFTERSTATES = 128
SLOTS = 2**12

NODE = record_dtype(
    ("key", "i8"),
    ("first", "i8"),  # The first move on the way here.
    ("allowed_to_foundation", "i8"),  # What `dominance.follow_ups` lets come next.
    ("allowed_to_tableau", "i8"),
    ("late_to_foundation", "i8"),  # The reveals that could have come before the last move.
    ("late_to_tableau", "i8"),
)
"""What `list_afterstates` knows of a position on the way."""

AFTERSTATE = record_dtype(
    ("origin", "i8"),  # The index of the position before the last move.
    ("first", "i8"),  # The first move on the way.
    ("last", "i8"),  # The move that reveals.
    ("value", "f8"),
)


@kernel
def list_afterstates(
    layout: Record,
    stock: int,
    breadth: int,
    met: Records,
    nodes: Records,
    slots: NDArray[np.int16],
    out: Records,
) -> int:
    """Search breadth first from the position `met[0]`, and return the number of afterstates.

    It is never worse to see a card sooner. So a reveal is left out if it could have come a move
    earlier, with that move still to be had afterwards.

    Args:
        breadth: Once there is any afterstate, the search meets at most so many more positions.
        met: Takes the positions on the way.
        nodes: Scratch, as long as `met`.
        slots: Scratch: a hash table of indices into `met`.
        out: Takes the afterstates, without their values.
    """
    _start(layout, met[0], nodes[0], slots)
    reveals = (met[0]["dealt"] & ~layout.bottoms) | DRAW_BIT
    hoped_to_foundation, hoped_to_tableau = outlook(
        layout, met[0], stock, positions.columns_in_use(met[0])
    )
    index = count = 0
    size = 1
    limit = MAX_POSITIONS
    while index < size:
        position: Record = met[index]
        node: Record = nodes[index]
        allowed = node.allowed_to_foundation, node.allowed_to_tableau
        to_foundation, to_tableau = dominance.moves(layout, position, allowed)
        legal = positions.foundation_moves(position, positions.in_reach(layout, position))
        if stock and allowed == ANY_MOVE and not dominance.safe_moves(layout, position, legal):
            to_tableau |= DRAW_BIT

        # The reveals that are open here come too late after any other move.
        room = positions.has_room(position) | DRAW_BIT
        late_to_foundation = (node.late_to_foundation | to_foundation) & reveals & legal
        late_to_tableau = (node.late_to_tableau | to_tableau) & reveals & room
        to_open = hoped_to_foundation & ~late_to_foundation | hoped_to_tableau & ~late_to_tableau
        if not stock and not reveals & to_open:
            to_foundation &= reveals
            to_tableau &= reveals
        to_foundation &= ~node.late_to_foundation
        to_tableau &= ~node.late_to_tableau

        while to_tableau | to_foundation:
            if to_tableau:
                move = lowest_card(to_tableau)
                to_tableau ^= move
            else:
                move = -lowest_card(to_foundation)
                to_foundation ^= -move
            first = node.first if index else move
            if abs(move) & reveals:
                if count < MAX_AFTERSTATES:
                    afterstate: Record = out[count]
                    afterstate.origin = index
                    afterstate.first = first
                    afterstate.last = move
                    count += 1
                    limit = min(limit, size + breadth)
            elif size < limit:
                found = _visit(layout, met, nodes, slots, index, size, move)
                child: Record = nodes[found]
                if found == size:
                    child.first = first
                    size += 1
                if found > index:
                    child.late_to_foundation |= late_to_foundation
                    # A draw would have covered a card of the talon, so it is not late after one.
                    not_late = DRAW_BIT if abs(move) & position.talon else 0
                    child.late_to_tableau |= late_to_tableau & ~not_late
        index += 1
    return count


@inline
def _start(layout: Record, root: Record, node: Record, slots: NDArray[np.int16]) -> None:
    _set_node(layout, root, node, ANY_MOVE)
    slots[node.key % SLOTS] = 0


@inline
def _visit(
    layout: Record,
    met: Records,
    nodes: Records,
    slots: NDArray[np.int16],
    index: int,
    size: int,
    move: int,
) -> int:
    """The index of the position after `move` in `met[index]`, which is `size` if it is new."""
    met[size] = met[index]
    positions.play(layout, met[size], abs(move), move < 0)
    allowed = dominance.follow_ups(layout, met[index], abs(move), move < 0)
    _set_node(layout, met[size], nodes[size], allowed)
    key = nodes[size]["key"]
    # Nothing clears the slots: one that is out of date points to no node with this key.
    known = signed(slots[key % SLOTS])
    if known < size and nodes[known]["key"] == key:
        return known
    slots[key % SLOTS] = size
    return size


@inline
def _set_node(layout: Record, position: Record, node: Record, allowed: Moves) -> None:
    node.key = mix(key_of(layout, position), allowed[0] ^ (allowed[1] << 1))
    node.allowed_to_foundation, node.allowed_to_tableau = allowed
    node.late_to_foundation = node.late_to_tableau = 0


@inline
def key_of(layout: Record, position: Record) -> int:
    """A hash that tells apart the positions of one layout."""
    phase, slack = visited.talon_key(layout, position)
    return mix(mix(position.placed, position.dealt | position.talon), (slack << 5) | phase)


@inline
def mix(key: int, number: int) -> int:
    return signed(rng.draw(np.uint64(key), np.uint64(number)))


@inline
def play_last(layout: Record, position: Record, move: int) -> int:
    """Play an afterstate's last move. Returns its column's face-down cards, or 0 for a draw."""
    if move == DRAW_BIT:
        return 0
    positions.play(layout, position, abs(move), move < 0)
    return layout.depth[lowest_bit(abs(move))]


@inline
def reveal(layout: Record, position: Record, stock: int, face_down: int, card: int) -> int:
    """Let `card` show, where `play_last` gave `face_down`. Returns what is left of `stock`."""
    bit = lowest_bit(card)
    if face_down == 0:
        place = STOCK_SIZE - stock
        layout.order[place] = card
        layout.first[place + 1] = layout.first[place] | card
        layout.depth[bit] = place
        position.cursor = place + 1
        position.talon |= card
        return stock - 1
    layout.under[bit] = 0
    layout.depth[bit] = face_down - 1
    position.face_up |= card
    if face_down == 1:
        layout.bottoms |= card
        position.dealt |= card & ~KINGS
    else:
        layout.bottoms &= ~card
        position.dealt |= card
    return stock


@inline
def talon_card(layout: Record, position: Record, place: int) -> int:
    """The card that is still at a place of the talon, or 0.

    Ask only for `range(STOCK_SIZE - stock)`. Later places hold what other lines of play drew.
    """
    return layout.order[place] & position.talon


@kernel
def outlook(layout: Record, position: Record, stock: int, columns_in_use: int) -> Moves:
    """What the seen cards could do before the next reveal, if no move did any harm.

    Returns the cards that could reach a foundation, and those that could find room in the tableau.
    """
    placed = position.placed
    face_up = position.face_up
    reach = positions.in_reach(layout, position)
    moved = positions.moved(position)
    returning = position.placed if layout.foundation_return else 0
    while True:
        before = placed, face_up, reach
        spots = outnumber(face_up, parents(moved & ~placed))
        room = children(spots)
        if columns_in_use < COLUMNS or position.dealt & layout.bottoms & (room | placed):
            room |= KINGS
        placed = from_the_ace(placed | reach | (face_up & spots))
        covered_on_foundation = (returning & ~face_up) >> 1
        face_up |= room & (reach | (returning & ~covered_on_foundation))
        if reach != position.talon:
            reach = _reach_further(layout, position, stock, reach, room | placed)
        if (placed, face_up, reach) == before:
            return placed, room


@inline
def _reach_further(layout: Record, position: Record, stock: int, reach: int, playable: int) -> int:
    """A card that leaves bares the one under it. By threes it also shifts those after it."""
    place = shift = under = 0
    for i in range(STOCK_SIZE - stock):
        card = talon_card(layout, position, i)
        place += card != 0
        reach |= card if layout.draw == 3 and place % 3 <= shift else 0
        leaves = card & reach & playable != 0
        reach |= under if leaves else 0
        shift += leaves
        under = card if card else under
    return reach
