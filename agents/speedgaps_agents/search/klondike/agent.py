"""The agent `search`, and the teacher that shares its values."""

import functools
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from speedgaps_agents.agent import BuiltInAgent, Masks, Numbers
from speedgaps_agents.heuristics.klondike.greedy import greedy_actions
from speedgaps_agents.search.klondike import player, rollouts
from speedgaps_agents.search.klondike.network import Matrix
from speedgaps_agents.search.klondike.search import MEMO_SIZE, Memo
from speedgaps_agents.search.klondike.tree import new_tree
from speedgaps_env import ids
from speedgaps_env.errors import whole_number
from speedgaps_env.klondike.env import Klondike

VALUES = Path(__file__).parent / "values"


@dataclass(frozen=True)
class KlondikeSearch(BuiltInAgent):
    """Expectimax where there are values for the rules, and elsewhere rollouts of `greedy`.

    Args:
        game: The rules.
        seed: With the observation, it fixes the deals that rollouts sample.
        samples: The most deals sampled for one decision; eight times as many in a last pass.
        outcomes: Expectimax looks as many cards ahead as have at most this many sequences.
    """

    game: Klondike
    seed: int = 0
    samples: int = 64
    outcomes: int = 250

    def __post_init__(self) -> None:
        whole_number("seed", self.seed, 0, 2**64 - 1)
        whole_number("samples", self.samples, 1, 2**31)
        whole_number("outcomes", self.outcomes, 0, 2**31)

    def choose(self, observations: NDArray[np.int8], masks: Masks) -> Numbers:
        states = self.game.to_states_unchecked(observations)
        if (env := _id_with_values(self.game)) is None:
            return rollouts.choose(self.game, states, self.seed, int(self.samples))
        actions, (weights, memo) = greedy_actions(self.game, states), _values(env)
        player.choose_all(new_tree(weights), memo, states, int(self.outcomes), actions)
        return actions


def teach(
    game: Klondike, observations: NDArray[np.int8], masks: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """Each action's chance of a win by the learnt values. Without any, 1 for the greedy action."""
    if (env := _id_with_values(game)) is None:
        return np.eye(game.num_actions)[greedy_actions(game, game.to_states(observations))]
    game = replace(game, foundation_return=False)  # The relational network takes no card back.
    states = game.to_states(observations)
    values, usual = np.zeros(masks.shape), greedy_actions(game, states)
    player.teach_all(new_tree(_values(env)[0]), states, game.masks(states), usual, values)
    return values


@functools.cache
def _id_with_values(game: Klondike) -> str | None:
    """An id's values also serve with more patience, and with no foundation return."""
    usual = replace(game, patience=min(game.patience, Klondike.patience), foundation_return=True)
    return next((env for env, rules in ids.KLONDIKE.items() if Klondike(**rules) == usual), None)


@functools.cache
def _values(env: str) -> tuple[Matrix, Memo]:
    weights = safetensors.numpy.load_file(VALUES / f"{env}.safetensors")["weights"]
    return weights.astype(np.float32), np.zeros(MEMO_SIZE, np.int64)
