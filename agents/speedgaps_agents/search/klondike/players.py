"""The agents that play by the learnt values, and a teacher that shares them.

They plan afresh at every step, from the observation alone, and `greedy` acts wherever there is no
plan. That is how they first go through the stock, unless it is drawn by ones in a single pass.

Rules that no id has get the values of the nearest id, discounted where passes are limited. With
`thoughtful` no card is unseen, so the solver plans from the start.
"""

import functools
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.agent import BuiltInAgent, Masks
from speedgaps_agents.heuristics.klondike import greedy_actions
from speedgaps_agents.search.klondike import afterstates, expectimax, network
from speedgaps_agents.search.klondike.afterstates import DRAW_BIT, key_of
from speedgaps_agents.search.klondike.expectimax import NO_MOVE, Memo, Tree
from speedgaps_agents.search.klondike.network import Network
from speedgaps_agents.solver import dominance
from speedgaps_agents.solver import position as positions
from speedgaps_agents.solver.bitboard import BIT, CARD, lowest_card
from speedgaps_agents.solver.line import next_action
from speedgaps_env._core.state import PLAYING
from speedgaps_env._jit import Numbers, Record, Records, inline, kernel, lowest_bit, signed
from speedgaps_env.errors import whole_number
from speedgaps_env.klondike import encoding, piles, rules
from speedgaps_env.klondike.env import Klondike
from speedgaps_env.klondike.rules import FOUNDATION, STOCK, WASTE

VALUES = Path(__file__).parent / "values"
"""`ID.safetensors` holds an id's network, and `ID.json` the command that made it."""
_ONE_PASS = VALUES / "KlondikeOnePass-v0.safetensors"

_PASS_COST = 0.15  # Chosen on validation deals.
# The share of the value that the teacher takes for putting the plan off. That costs nothing once,
# but a learner who does it every time runs out of patience.
_TOLL = 0.01
_TOLL_PER_IDLE_STEP = 0.002


@dataclass(frozen=True)
class KlondikeSearch(BuiltInAgent):
    """Heads for the afterstate with the best chance of a win.

    Args:
        game: The rules.
        outcomes: It looks as many reveals ahead as have at most this many sequences of cards.
            With 0 it goes by the network alone, which is the agent `pretrained`.
        values: A file that self-play wrote, in place of the shipped values for `game`.
    """

    game: Klondike
    outcomes: int = 250
    values: Path | None = None

    def __post_init__(self) -> None:
        whole_number("outcomes", self.outcomes, 0, 2**31)

    def choose(self, observations: NDArray[np.int8], masks: Masks) -> Numbers:
        states = self.game.to_states_unchecked(observations)
        actions = greedy_actions(self.game, states)
        values, memo = _loaded(self.values or shipped_values(self.game), self.game)
        _choose_all(_new_tree(values, self.game), memo, states, int(self.outcomes), actions)
        return actions


def teach(game: Klondike, observations: NDArray[np.int8], masks: Masks) -> NDArray[np.float64]:
    """Each action's chance of a win by the learnt values, as `(batch, actions)`.

    Where the values make no plan, the greedy action gets 1 and the other legal ones a little less.
    """
    game = replace(game, foundation_return=False)  # The relational network takes no card back.
    states = game.to_states(observations)
    greedy = greedy_actions(game, states)
    values, _ = _loaded(shipped_values(game), game)
    chances = np.zeros(masks.shape)
    _teach_all(_new_tree(values, game), states, game.masks(states), greedy, chances)
    return chances


def shipped_values(game: Klondike) -> Path:
    """The file of the id whose rules are most like `game`."""
    if game.draw == 3:
        return VALUES / "Klondike3-v0.safetensors"
    if game.passes == 1:
        return _ONE_PASS
    return VALUES / "Klondike-v0.safetensors"


@functools.lru_cache(maxsize=8)
def _loaded(path: Path, game: Klondike) -> tuple[Network, Memo]:
    """A network, and a memo that only `game` uses. Each step plans afresh, so it has to last."""
    return network.load(path), expectimax.new_memo()


def _new_tree(values: Network, game: Klondike) -> Tree:
    learnt_with_a_limit = shipped_values(game) == _ONE_PASS
    return expectimax.new_tree(values, 0.0 if learnt_with_a_limit else _PASS_COST)


@kernel
def _choose_all(tree: Tree, memo: Memo, states: Records, most_outcomes: int, out: Numbers) -> None:
    """Replace the actions in `out` wherever there is a plan."""
    for i in range(len(states)):
        if _can_plan(states[i]):
            move = _first_move(tree, memo, states[i], most_outcomes)
            if move != NO_MOVE:
                out[i] = _action(states[i], move)


@inline
def _first_move(tree: Tree, memo: Memo, state: Record, most_outcomes: int) -> int:
    stock = _load(tree, state)
    root = tree.met[0, 0]
    safe = _safe_move(tree, state)
    if safe != NO_MOVE:
        return safe
    if state.thoughtful or not positions.face_down(root):
        return _first_of_win(tree) if expectimax.solves(tree, root) else NO_MOVE
    return expectimax.best_move(tree, memo, stock, most_outcomes)


@inline
def _can_plan(state: Record) -> bool:
    if rules.outcome(state) != PLAYING:
        return False
    # A plan counts no steps, so patience has to allow a trip round the talon, and the next step.
    if state.patience <= piles.round_trip(state) or state.idle + 1 >= state.patience:
        return False
    # An unseen stock can be planned for only where it is drawn by ones, and for the last time.
    return _unseen_stock(state) == 0 or (state.draw == 1 and state.passes == 1)


@inline
def _unseen_stock(state: Record) -> int:
    return signed(state.height[STOCK]) if piles.stock_is_unseen(state) else 0


@inline
def _load(tree: Tree, state: Record) -> int:
    """Make `state` the root, and return the unseen cards of its stock."""
    layout: Record = tree.solver.layout[0]
    positions.load(state, layout, tree.met[0, 0])
    # Only a card that comes back from a foundation can lead in circles, so that has to end in time.
    if 2 * state.idle >= state.patience:
        layout.foundation_return = False
    return _unseen_stock(state)


@inline
def _safe_move(tree: Tree, state: Record) -> int:
    """A foundation move that does no harm and takes no draw, if there is any."""
    root = tree.met[0, 0]
    at_hand = positions.foundation_moves(root, BIT[rules.top(state, WASTE)])
    return -lowest_card(dominance.safe_moves(tree.solver.layout[0], root, at_hand))


@inline
def _first_of_win(tree: Tree) -> int:
    """The first move of the win that `solves` found. A position as good as won has none."""
    if tree.solver.tally[0]["length"] == 0:
        return NO_MOVE
    frame: Record = tree.solver.frames[0]
    return -frame.card if frame.to_foundation else frame.card


@inline
def _action(state: Record, move: int) -> int:
    if move == DRAW_BIT:
        return encoding.DRAW
    return next_action(state, signed(CARD[lowest_bit(abs(move))]), move < 0)


@kernel
def _teach_all(
    tree: Tree, states: Records, masks: Masks, greedy: Numbers, out: NDArray[np.float64]
) -> None:
    """Value each legal action at depth 0. This spoils `states`."""
    for i in range(len(states)):
        state: Record = states[i]
        if state.thoughtful or not _can_plan(state):
            for action in range(encoding.NUM_ACTIONS):
                if masks[i, action]:
                    out[i, action] = 1 if action == greedy[i] else 1 - _TOLL
            continue
        stock = _load(tree, state)
        best = expectimax.best_value(tree, 0, stock)
        if best == 0:
            continue
        move = _safe_move(tree, state)
        if move == NO_MOVE:
            is_endgame = positions.face_down(tree.met[0, 0]) == 0
            move = _first_of_win(tree) if is_endgame else tree.afterstates[0, 0]["first"]
        planned = greedy[i] if move == NO_MOVE else _action(state, move)
        for action in range(encoding.NUM_ACTIONS - 1, -1, -1):  # The draw is played, so it is last.
            if action == planned:
                out[i, action] = best
            elif masks[i, action]:
                out[i, action] = _value_off_plan(tree, state, stock, action, best)


@inline
def _value_off_plan(tree: Tree, state: Record, stock: int, action: int, best: float) -> float:
    """The value of an action other than the planned one, which is worth `best`."""
    layout = tree.solver.layout[0]
    root = tree.met[0, 0]
    tree.met[1, 0] = root
    after = tree.met[1, 0]
    delayed = 1 - (_TOLL + _TOLL_PER_IDLE_STEP * state.idle)
    if action == encoding.DRAW and stock:
        return delayed * min(best, expectimax.rate(tree, after, stock, 0))
    if action == encoding.DRAW:
        rules.turn(state)
        positions.load(state, layout, after)
        if key_of(layout, after) == key_of(layout, root):
            return delayed * best
        return delayed * min(best, expectimax.best_value(tree, 1, stock))

    card = BIT[encoding.moving_card(state, action)]
    to_foundation = encoding.MOVES[action, 1] == FOUNDATION
    if card & root.dealt & ~layout.bottoms:
        face_down = afterstates.play_last(layout, after, -card if to_foundation else card)
        return min(best, expectimax.rate(tree, after, stock, face_down))
    if not to_foundation and card & positions.moved(root):  # A hop changes nothing.
        return delayed * best
    positions.play(layout, after, card, to_foundation)
    return min(best, expectimax.best_value(tree, 1, stock))
