"""The ways to play on until a card turns up.

Between two such turns nothing is left to chance, so a player chooses among *afterstates*: positions
in which the next card is about to show. Positions and moves are the solver's, without the unseen
cards. Those of the stock are only counted, as `stock`, and are in no talon.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.search.klondike.relaxation import relax
from speedgaps_agents.solver import dominance, table
from speedgaps_agents.solver import position as positions
from speedgaps_agents.solver.bitboard import KINGS
from speedgaps_agents.solver.dominance import ANY_MOVE
from speedgaps_env._core import rng
from speedgaps_env._core.batch import Records
from speedgaps_env._jit import Record, count_bits, inline, kernel, lowest_bit, signed
from speedgaps_env.klondike.rules import STOCK_SIZE

DRAW = 1 << 14
"""A bit that is no card's. To play it down is to draw an unseen card."""
MAX_POSITIONS, MAX_AFTERSTATES = 1024, 128
SLOTS = 2**12

NODE: np.dtype[Any] = np.dtype(
    (
        np.record,
        [
            ("key", "i8"),
            ("first", "i8"),  # The first move on the way here, as an afterstate has it.
            ("allowed_ups", "i8"),  # What `dominance.follow_ups` lets come next.
            ("allowed_downs", "i8"),
            ("late_ups", "i8"),  # The turns that could have come before the last move.
            ("late_downs", "i8"),
        ],
    )
)
AFTERSTATE: np.dtype[Any] = np.dtype(
    (
        np.record,
        [
            ("origin", "i8"),  # The index of the position before the last move.
            ("first", "i8"),  # Moves are a card's bit if it goes down, and its negative if up.
            ("last", "i8"),
            ("value", "f8"),
        ],
    )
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
    """Search breadth first from `met[0]`, write the afterstates into `out`, and count them.

    It is never worse to see a card sooner. So a turn is left out if it could have come a move
    earlier, with that move still to be had afterwards. Once there is any afterstate, the search
    meets at most `breadth` more positions.
    """
    root: Record = nodes[0]
    root.allowed_ups, root.allowed_downs = ANY_MOVE
    root.key = _node_key(layout, met[0], root)
    root.late_ups = root.late_downs = slots[root.key & SLOTS - 1] = 0
    turns = met[0]["dealt"] & ~layout.bottoms | DRAW
    in_use = count_bits(met[0]["face_up"] & (met[0]["dealt"] | KINGS))
    hoped_ups, hoped_downs = relax(layout, met[0], in_use)
    index, size, count, limit = 0, 1, 0, MAX_POSITIONS
    while index < size:
        position: Record = met[index]
        node: Record = nodes[index]
        allowed = node.allowed_ups, node.allowed_downs
        ups, downs = dominance.moves(layout, position, allowed)
        legal_ups = positions.may_go_up(position, positions.in_reach(layout, position))
        if stock and allowed == ANY_MOVE and not dominance.safe_moves(layout, position, legal_ups):
            downs |= DRAW
        late_ups = (node.late_ups | ups) & turns & legal_ups
        late_downs = (node.late_downs | downs) & turns & (positions.has_room(position) | DRAW)
        if not stock and not turns & (hoped_ups & ~late_ups | hoped_downs & ~late_downs):
            ups, downs = ups & turns, downs & turns  # Other moves open no further turn.
        for up in range(2):
            cards = ups & ~node.late_ups if up else downs & ~node.late_downs
            while cards:
                card = cards & -cards
                cards ^= card
                move = -card if up else card
                first = node.first if index else move
                if card & turns and count < MAX_AFTERSTATES:
                    afterstate: Record = out[count]
                    afterstate.origin, afterstate.first, afterstate.last = index, first, move
                    count, limit = count + 1, min(limit, size + breadth)
                elif not card & turns and size < limit:
                    found = _visit(layout, met, nodes, slots, index, size, move)
                    child: Record = nodes[found]
                    if found == size:
                        child.first, child.late_ups, child.late_downs = first, 0, 0
                        size += 1
                    if found > index:
                        child.late_ups |= late_ups
                        child.late_downs |= late_downs & ~(DRAW if card & position.talon else 0)
        index += 1
    return count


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
    node: Record = nodes[size]
    node.allowed_ups, node.allowed_downs = dominance.follow_ups(
        layout, met[index], abs(move), move < 0
    )
    node.key = _node_key(layout, met[size], node)
    # Nothing clears the slots: one that is out of date points to no node with this key.
    known = signed(slots[node.key & SLOTS - 1])
    if known < size and nodes[known]["key"] == node.key:
        return known
    slots[node.key & SLOTS - 1] = size
    return size


@inline
def _node_key(layout: Record, position: Record, node: Record) -> int:
    return mix(key_of(layout, position), node.allowed_ups ^ node.allowed_downs << 1)


@inline
def key_of(layout: Record, position: Record) -> int:
    phase, slack = table.talon_key(layout, position)
    return mix(mix(position.placed, position.dealt | position.talon), slack << 5 | phase)


@inline
def mix(key: int, number: int) -> int:
    return signed(rng.draw(np.uint64(key), np.uint64(number)))


@inline
def make_turn(layout: Record, position: Record, move: int) -> int:
    """Play an afterstate's last move. Returns its column's face-down cards, or 0 for a draw."""
    if move == DRAW:
        return 0
    positions.play(layout, position, abs(move), move < 0)
    return layout.depth[lowest_bit(abs(move))]


@inline
def show(layout: Record, position: Record, stock: int, face_down: int, card: int) -> int:
    """Let `card` be the one that `make_turn` turns up. Returns what is left of `stock`."""
    bit = lowest_bit(card)
    if face_down == 0:
        place = STOCK_SIZE - stock
        layout.order[place], layout.first[place + 1] = card, layout.first[place] | card
        layout.depth[bit], position.cursor = place, place + 1
        position.talon |= card
        return stock - 1
    layout.under[bit], layout.depth[bit] = 0, face_down - 1
    layout.bottoms = layout.bottoms | card if face_down == 1 else layout.bottoms & ~card
    position.face_up |= card
    position.dealt |= card & ~KINGS if face_down == 1 else card
    return stock
