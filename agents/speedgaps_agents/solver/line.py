"""From the moves that a search found to the env's actions.

The solver's game leaves out draws, and *hops*: moves of a run from one parent to that parent's
twin. Replaying a win on the env's rules puts both back.
"""

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.solver import position as positions
from speedgaps_agents.solver.bitboard import BIT, CARD, twins
from speedgaps_agents.solver.depth_first import MAX_DEPTH, Workspace
from speedgaps_env._jit import Record, inline, kernel, lowest_bit, signed
from speedgaps_env.cards import KING, SUITS
from speedgaps_env.klondike import encoding, rules
from speedgaps_env.klondike.encoding import ACTION, DRAW
from speedgaps_env.klondike.rules import CARDS, COLUMNS, FOUNDATION, STOCK, STOCK_SIZE, WASTE

Actions = NDArray[np.uint8]
MAX_ACTIONS = 2 * (MAX_DEPTH + CARDS) + STOCK_SIZE * (STOCK_SIZE + 1)
"""A move takes one hop at most, and a card of the talon one trip round it."""


@kernel
def play_line(state: Record, work: Workspace, actions: Actions) -> int:
    """Play the win just found on `state`, until it is over or out of patience.

    Returns the number of actions written.
    """
    _drop_detours(work)
    count = 0
    for depth in range(work.tally[0]["length"]):
        frame: Record = work.frames[depth]
        if frame.card:
            card = signed(CARD[lowest_bit(frame.card)])
            count = _play_move(state, card, frame.to_foundation, actions, count)
    # The search stops at a position that is as good as won. Finish it, lowest cards first.
    for rank in range(1, KING + 1):
        for suit in range(len(SUITS)):
            if state.height[FOUNDATION + suit] < rank:
                count = _play_move(state, suit * KING + rank, True, actions, count)
    return count


@kernel
def _play_move(state: Record, card: int, to_foundation: bool, actions: Actions, count: int) -> int:
    while state.idle < state.patience:
        action = next_action(state, card, to_foundation)
        is_last = action != DRAW and encoding.moving_card(state, action) == card
        encoding.play(state, action)
        actions[count] = action
        count += 1
        if is_last:
            break
    return count


@inline
def next_action(state: Record, card: int, to_foundation: bool) -> int:
    """The env's next action on the way to a move: a draw, a hop, or the move itself."""
    source = signed(state.pile_of[card])
    is_covered = card != rules.top(state, source)
    if source == STOCK or (source == WASTE and is_covered):
        return DRAW
    if to_foundation and is_covered:  # The run on it hops to its twin.
        twin = CARD[lowest_bit(twins(BIT[card]))]
        return signed(ACTION[source, state.pile_of[twin]])
    if to_foundation:
        return signed(ACTION[source, FOUNDATION])
    column = 0
    while column < COLUMNS - 1 and not rules.BUILDS_ON[card, rules.top(state, column)]:
        column += 1
    return signed(ACTION[source, column])


@inline
def _drop_detours(work: Workspace) -> None:
    """Blank the trips to and from the foundations that the win does without."""
    length = work.tally[0]["length"]
    for depth in range(length - 1, -1, -1):
        card = work.frames[depth]["card"]
        if card & (work.path[depth]["placed"] | positions.moved(work.path[depth])):
            back = depth + 1
            while back < length and work.frames[back]["card"] != card:
                back += 1
            if _wins_without(work, depth, back):
                work.frames[depth]["card"] = work.frames[back]["card"] = 0


@inline
def _wins_without(work: Workspace, there: int, back: int) -> bool:
    """Whether the line stays legal without its moves number `there` and `back`."""
    length = work.tally[0]["length"]
    work.path[length] = work.path[there]
    layout = work.layout[0]
    position = work.path[length]
    for depth in range(there + 1, length):
        frame: Record = work.frames[depth]
        if frame.card and depth != back:
            if not positions.is_legal(layout, position, frame.card, frame.to_foundation):
                return False
            positions.play(layout, position, frame.card, frame.to_foundation)
    return True
