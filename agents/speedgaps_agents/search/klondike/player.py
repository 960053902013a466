"""From the env's states to its actions, and to a teacher's value for each."""

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.search.klondike import afterstates
from speedgaps_agents.search.klondike import tree as trees
from speedgaps_agents.search.klondike.afterstates import DRAW, key_of
from speedgaps_agents.search.klondike.search import Memo, deepen
from speedgaps_agents.search.klondike.tree import WIDE, Tree
from speedgaps_agents.solver import dominance
from speedgaps_agents.solver import position as positions
from speedgaps_agents.solver.bitboard import BIT, CARD
from speedgaps_agents.solver.line import next_action
from speedgaps_env._core.batch import Records
from speedgaps_env._core.state import PLAYING
from speedgaps_env._jit import Record, inline, kernel, lowest_bit, signed
from speedgaps_env.klondike import encoding, rules
from speedgaps_env.klondike.rules import FOUNDATION, NO_LIMIT, STOCK, WASTE

Actions = NDArray[np.int64]
_NO_MOVE = 0
_TOLL, _TOLL_PER_IDLE = 0.01, 0.002
"""The share of the value that a teacher takes for putting the plan off. That costs nothing once,
but a learner who does it every time runs out of patience."""


@kernel
def choose_all(tree: Tree, memo: Memo, states: Records, most_outcomes: int, out: Actions) -> None:
    """Replace the actions in `out`, but for looking through the stock and for decided games."""
    for i in range(len(states)):
        if not _can_plan(states[i]):
            continue
        stock = _load(tree, states[i])
        move = _safe_move(tree, states[i])
        if move == _NO_MOVE and positions.face_down(tree.met[0, 0]):
            count = trees.list_choices(tree, 0, stock, WIDE)
            deepen(tree, memo, stock, count, most_outcomes)
            move = tree.afterstates[0, 0]["first"] if count else _NO_MOVE
        elif move == _NO_MOVE and trees.wins_endgame(tree, tree.met[0, 0]):
            move = _first_of_line(tree)
        if move != _NO_MOVE:
            out[i] = _action(states[i], move)


@kernel
def teach_all(
    tree: Tree, states: Records, masks: NDArray[np.bool_], usual: Actions, out: NDArray[np.float64]
) -> None:
    """Value each legal action, with no look beyond the next afterstate. This spoils `states`."""
    for i in range(len(states)):
        state: Record = states[i]
        toll = _TOLL + _TOLL_PER_IDLE * state.idle
        if not _can_plan(state):
            for action in range(encoding.NUM_ACTIONS):
                out[i, action] = masks[i, action] * (1 - _TOLL * (action != usual[i]))
            continue
        stock = _load(tree, state)
        best, move = trees.best_value(tree, 0, stock), _safe_move(tree, state)
        if move == _NO_MOVE and best > 0:
            is_endgame = positions.face_down(tree.met[0, 0]) == 0
            move = _first_of_line(tree) if is_endgame else tree.afterstates[0, 0]["first"]
        planned = usual[i] if move == _NO_MOVE else _action(state, move)
        for action in range(encoding.NUM_ACTIONS - 1, -1, -1):  # The draw is played, so it is last.
            if masks[i, action] and best > 0:
                out[i, action] = best
                if action != planned:
                    out[i, action] = _value_of_action(tree, state, stock, action, best, toll)


@inline
def _can_plan(state: Record) -> bool:
    """Where passes are free, the stock is looked through first."""
    unseen = state.height[STOCK] > 0 and not state.seen[rules.top(state, STOCK)]
    return rules.outcome(state) == PLAYING and not (unseen and state.passes == NO_LIMIT)


@inline
def _load(tree: Tree, state: Record) -> int:
    """Make `state` the root, and return the unseen cards of its stock."""
    layout: Record = tree.solver.layout[0]
    positions.load(state, layout, tree.met[0, 0])
    # Only a card that comes back from a foundation can lead in circles, so that has to end in time.
    layout.foundation_return &= 2 * state.idle < state.patience
    return 0 if state.seen[rules.top(state, STOCK)] else signed(state.height[STOCK])


@inline
def _safe_move(tree: Tree, state: Record) -> int:
    """One that takes no draw, if there is any."""
    layout, root = tree.solver.layout[0], tree.met[0, 0]
    ups = positions.may_go_up(root, BIT[rules.top(state, WASTE)])
    safe = dominance.safe_moves(layout, root, ups)
    return -(safe & -safe)


@inline
def _first_of_line(tree: Tree) -> int:
    """The first move of the win that `wins_endgame` found. One as good as won has none."""
    frame: Record = tree.solver.frames[0]
    move = -frame.card if frame.up else frame.card
    return move if tree.solver.tally[0]["length"] else _NO_MOVE


@inline
def _action(state: Record, move: int) -> int:
    if move == DRAW:
        return encoding.DRAW
    return next_action(state, signed(CARD[lowest_bit(abs(move))]), move < 0)


@inline
def _value_of_action(
    tree: Tree, state: Record, stock: int, action: int, best: float, toll: float
) -> float:
    layout, root, after = tree.solver.layout[0], tree.met[0, 0], tree.met[1, 0]
    tree.met[1, 0] = root
    if action == encoding.DRAW and stock:
        return min(best, trees.rate(tree, after, stock, 0)) * (1 - toll)
    if action == encoding.DRAW:
        rules.turn(state)
        positions.load(state, layout, after)
        is_same = key_of(layout, after) == key_of(layout, root)
        return (best if is_same else min(best, trees.best_value(tree, 1, stock))) * (1 - toll)
    card, up = BIT[encoding.moving_card(state, action)], encoding.MOVES[action, 1] == FOUNDATION
    if card & root.dealt & ~layout.bottoms:
        face_down = afterstates.make_turn(layout, after, -card if up else card)
        return min(best, trees.rate(tree, after, stock, face_down))
    if not up and card & root.face_up & ~root.dealt:  # A hop changes nothing.
        return best * (1 - toll)
    positions.play(layout, after, card, up)
    return min(best, trees.best_value(tree, 1, stock))
