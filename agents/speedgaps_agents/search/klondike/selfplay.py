"""Learning the values by TD(λ), in games that look no further than the next afterstate.

A game starts from a training deal, but each reveal shows a card drawn at random from the unseen
ones. It needs no env, and so knows no limit of patience.
"""

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.search.klondike import afterstates, expectimax, network
from speedgaps_agents.search.klondike.expectimax import ENTERED, NARROW, Tree
from speedgaps_agents.search.klondike.network import Network
from speedgaps_agents.search.klondike.patterns import MAX_PATTERNS, list_patterns
from speedgaps_agents.solver import position as positions
from speedgaps_agents.solver.bitboard import lowest_card
from speedgaps_env._core import rng
from speedgaps_env._core.state import FIRST_TRAINING_DEAL
from speedgaps_env._jit import Record, Records, count_bits, inline, kernel, record_dtype, signed
from speedgaps_env.klondike import rules
from speedgaps_env.klondike.env import Klondike
from speedgaps_env.klondike.rules import CARDS, NO_LIMIT, STOCK

_LAMBDA = 0.5
_EXPLORE_ONE_IN = 32
# A game ends at a value beyond these, which then stands for its result. Some games are played out
# all the same, or a wrong value out there would never be put right.
_HOPELESS = 0.002
_SURE = 0.98
_PLAY_OUT_ONE_IN = 8

_STEP = record_dtype(
    ("patterns", "u2", MAX_PATTERNS),  # Those of the chosen afterstate.
    ("count", "i8"),  # How many they are.
    ("best_value", "f8"),
    ("explored", "?"),  # Whether the choice was another than the best.
    align=True,
)


def learn(
    game: Klondike, values: Network, squares: NDArray[np.float64], games: range, rate: float
) -> float:
    """Play some training deals, and update `values` and `squares` after each.

    Args:
        squares: What `network.new_squares` makes.
        games: Which training deals, counted from the first.
        rate: The learning rate.

    Returns:
        The sum of the games' results.
    """
    steps: Records = np.zeros(CARDS, _STEP)
    state = game.new_states(1)[0]
    return _learn(expectimax.new_tree(values), squares, state, steps, games.start, games.stop, rate)


@kernel
def _learn(
    tree: Tree,
    squares: NDArray[np.float64],
    state: Record,
    steps: Records,
    start: int,
    stop: int,
    rate: float,
) -> float:
    wins = 0.0
    for game in range(start, stop):
        length, target = _play(tree, state, FIRST_TRAINING_DEAL + game, steps)
        wins += target
        for i in range(length - 1, -1, -1):
            step: Record = steps[i]
            network.fit(tree.network, squares, step.patterns[: step.count], target, rate)
            # What followed an exploring move says nothing of the best one.
            trace = 0.0 if step.explored else _LAMBDA
            target = step.best_value + trace * (target - step.best_value)
    return wins


@inline
def _play(tree: Tree, state: Record, deal: int, steps: Records) -> tuple[int, float]:
    """Play a game, and note each afterstate chosen. Returns their number, and the result."""
    layout = tree.solver.layout[0]
    root = tree.met[0, 0]
    after = tree.met[0, ENTERED]
    stock = _deal(tree, state, deal)
    key = rng.stream(deal, rng.CHOICE)
    length = count_bits(positions.face_down(root))
    for i in range(length):
        count = expectimax.list_choices(tree, 0, stock, NARROW)
        if count == 0:
            return i, 0.0
        best = tree.afterstates[0, 0]["value"]
        if not _HOPELESS < best < _SURE and deal % _PLAY_OUT_ONE_IN:
            return i, best
        explores = rng.below(key, 3 * i, _EXPLORE_ONE_IN) == 0
        chosen = rng.below(key, 3 * i + 1, count) if explores else 0
        face_down = expectimax.enter(tree, 0, tree.afterstates[0, chosen])
        step: Record = steps[i]
        step.best_value = best
        step.explored = chosen != 0
        step.count = list_patterns(layout, after, stock, face_down, step.patterns)

        card = _nth_card(positions.face_down(after), rng.below(key, 3 * i + 2, length - i))
        tree.met[0, 0] = after
        stock = afterstates.reveal(layout, root, stock, face_down, card)
    return length, 1.0 if expectimax.solves(tree, root) else 0.0


@inline
def _nth_card(cards: int, n: int) -> int:
    for _ in range(n):
        cards ^= lowest_card(cards)
    return lowest_card(cards)


@inline
def _deal(tree: Tree, state: Record, deal: int) -> int:
    """Make the root what a player knows of a deal, and return the unseen cards of its stock.

    Where passes are free, the player has looked through the stock.
    """
    state.deal = deal
    rules.deal(state)
    while state.passes == NO_LIMIT and state.height[STOCK]:
        rules.turn(state)
    for pile in range(STOCK + 1):
        for depth in range(state.height[pile]):
            state.piles[pile, depth] *= state.seen[state.piles[pile, depth]]
    positions.load(state, tree.solver.layout[0], tree.met[0, 0])
    return signed(state.height[STOCK])
