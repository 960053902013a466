"""Learning the values by TD(λ), in games that look no further than the next afterstate."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.search.klondike import afterstates, network
from speedgaps_agents.search.klondike import tree as trees
from speedgaps_agents.search.klondike.network import WIDTH, Matrix
from speedgaps_agents.search.klondike.patterns import (
    MAX_PATTERNS,
    PATTERNS,
    Patterns,
    list_patterns,
)
from speedgaps_agents.search.klondike.tree import NARROW, SPARE, Tree
from speedgaps_agents.solver import position as positions
from speedgaps_env._core import rng
from speedgaps_env._core.batch import Records
from speedgaps_env._core.state import FIRST_TRAINING_DEAL
from speedgaps_env._jit import Record, count_bits, inline, kernel, signed
from speedgaps_env.klondike import rules
from speedgaps_env.klondike.env import Klondike
from speedgaps_env.klondike.rules import CARDS, NO_LIMIT, STOCK

_RATE, _LAMBDA = 0.02, 0.5
_EXPLORE_ONE_IN = 32
_HOPELESS = 0.002  # A game ends at a value below this, which then stands for its result.
_FIRST_SQUARES, _FIRST_WEIGHTS = 0.1, 0.02

_TURN: np.dtype[Any] = np.dtype(
    (np.record, [("patterns", "i8"), ("best_value", "f8"), ("was_best", "i8")])
)


def learn(game: Klondike, games: int) -> Matrix:
    """The weights after `games` training deals. The learning rate falls in a straight line."""
    weights = np.random.default_rng(0).standard_normal((PATTERNS, WIDTH), np.float32)
    weights *= _FIRST_WEIGHTS
    squares = np.full(PATTERNS, _FIRST_SQUARES, np.float32)
    turns: Records = np.zeros(CARDS, _TURN)
    shown = np.zeros((CARDS, MAX_PATTERNS), np.uint16)
    tree, state = trees.new_tree(weights), game.new_states(1)[0]
    for start in range(0, games, 1000):  # In between, Ctrl-C is heard.
        _learn(tree, squares, state, turns, shown, start, min(start + 1000, games), games)
    return weights


@kernel
def _learn(
    tree: Tree,
    squares: Matrix,
    state: Record,
    turns: Records,
    shown: Patterns,
    start: int,
    stop: int,
    games: int,
) -> None:
    for game in range(start, stop):
        length, target = _play(tree, state, FIRST_TRAINING_DEAL + game, turns, shown)
        for i in range(length - 1, -1, -1):
            turn: Record = turns[i]
            rate = _RATE * (1 - game / games)
            network.fit(tree.weights, squares, shown[i, : turn.patterns], target, rate)
            target = turn.best_value + _LAMBDA * turn.was_best * (target - turn.best_value)


@inline
def _play(
    tree: Tree, state: Record, deal: int, turns: Records, shown: NDArray[np.uint16]
) -> tuple[int, float]:
    """Play a game, and note each afterstate chosen. Returns their number, and the result."""
    layout, root, after = tree.solver.layout[0], tree.met[0, 0], tree.met[0, SPARE]
    stock, key = _deal(tree, state, deal), rng.stream(deal, rng.CHOICE)
    length = count_bits(positions.face_down(root))
    for i in range(length):
        choices = tree.afterstates[0, : trees.list_choices(tree, 0, stock, NARROW)]
        best = choices[0]["value"] if len(choices) else 0.0
        if best < _HOPELESS:
            return i, best
        explores = rng.below(key, 3 * i, _EXPLORE_ONE_IN) == 0
        chosen = rng.below(key, 3 * i + 1, len(choices)) if explores else 0
        face_down = trees.enter(tree, 0, choices[chosen])
        turn: Record = turns[i]
        turn.best_value, turn.was_best = best, chosen == 0
        turn.patterns = list_patterns(layout, after, stock, face_down, shown[i])

        unseen = positions.face_down(after)
        for _ in range(rng.below(key, 3 * i + 2, length - i)):
            unseen &= unseen - 1
        tree.met[0, 0] = after
        stock = afterstates.show(layout, root, stock, face_down, unseen & -unseen)
    return length, 1.0 * trees.wins_endgame(tree, root)


@inline
def _deal(tree: Tree, state: Record, deal: int) -> int:
    """Load what a player knows of a deal, who has looked through the stock if that is free."""
    state.deal = deal
    rules.deal(state)
    while state.passes == NO_LIMIT and state.height[STOCK]:
        rules.turn(state)
    for pile in range(STOCK + 1):
        for depth in range(state.height[pile]):
            state.piles[pile, depth] *= state.seen[state.piles[pile, depth]]
    positions.load(state, tree.solver.layout[0], tree.met[0, 0])
    return signed(state.height[STOCK])
