"""The true action values of any agent's own policy, by rollouts in the simulator."""

from dataclasses import dataclass, replace
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike, NDArray

from speedgaps_agents.agent import MAX_SEED, BatchAgent, Masks, Numbers, Player
from speedgaps_agents.evaluation.regret import known_values
from speedgaps_agents.loading import lineup
from speedgaps_agents.loading.entries import Entry
from speedgaps_agents.oracle import Oracle, is_cheap
from speedgaps_agents.task import Task, task_of
from speedgaps_env import ActionSampler, Simulator, ids
from speedgaps_env._core.base_env import base_env_of
from speedgaps_env._jit import Records
from speedgaps_env.errors import InputError, as_array, fraction, true_or_false, whole_number

MAX_ROLLOUTS = 10**9
_BATCH = 4096
"""The rollouts that are in memory at once."""

Floats = NDArray[np.float64]


def policy_values(
    agent: Entry,
    env: Any,
    observations: ArrayLike,
    rollouts: int = 256,
    gamma: float = 1.0,
    seed: int = 0,
    *,
    sample: bool = False,
) -> tuple[Floats, Floats]:
    """The expected return of taking each action and then following `agent`.

    Each rollout has hidden cards and coming shuffles of its own. Where the oracle is quick and the
    return is the win, a rollout counts as the optimal value less its regret. That has the same mean
    as counting wins, and far less variance.

    Args:
        agent: What `evaluate` takes as one agent, unless it has `wrap` or reads text. One that has
            `reset(seeds)` starts each rollout with no memory.
        env: A single or vector env, or an id. It gives the rules, the reward and the actions: on a
            features id those are slots, and only a step that has a choice is discounted.
        observations: `(batch, numbers)`, or a single one. They are the plain id's, in either
            encoding, also where `env` is a features id.
        rollouts: How many are played for each legal action.
        gamma: The discount for each step, from 0 to 1.
        seed: Fixes the rollouts.
        sample: Whether a network draws its actions, in place of taking the likeliest.

    Returns:
        The values and their standard errors, each `(batch, actions)`. An illegal action has NaN.
    """
    rollouts = whole_number("rollouts", rollouts, 1, MAX_ROLLOUTS)
    seed = whole_number("seed", seed, 0, MAX_SEED)
    playouts = _Playouts.of(
        agent, env, fraction("gamma", gamma), seed, true_or_false("sample", sample)
    )
    given = as_array("observations", observations)
    cards = playouts.player.game.to_cards(given[None] if given.ndim == 1 else given)

    moves = playouts.first_moves(cards)
    boards, actions = np.nonzero(moves >= 0)
    sums = np.zeros(len(boards))
    squares = np.zeros(len(boards))
    for start in range(0, len(boards) * rollouts, _BATCH):
        pairs = np.arange(start, min(start + _BATCH, len(boards) * rollouts)) // rollouts
        generator = np.random.default_rng([seed, start])
        first_moves = moves[boards[pairs], actions[pairs]]
        gains = playouts.gains(cards[boards[pairs]], first_moves, generator)
        np.add.at(sums, pairs, gains)
        np.add.at(squares, pairs, gains**2)

    values = np.full(moves.shape, np.nan)
    errors = np.full(moves.shape, np.nan)
    values[boards, actions] = sums / rollouts
    if playouts.oracle:
        values[boards, actions] += playouts.oracle.action_values(cards)[
            boards, moves[boards, actions]
        ]
    spread = np.maximum(squares - sums**2 / rollouts, 0)
    errors[boards, actions] = (
        np.sqrt(spread / (rollouts * (rollouts - 1))) if rollouts > 1 else np.inf
    )
    return (values[0], errors[0]) if given.ndim == 1 else (values, errors)


@dataclass(frozen=True)
class _Playouts:
    """How rollouts are played: always on the plain id, whatever the env and the agent read."""

    player: Player
    simulator: Simulator
    on_features: bool
    gamma: float
    step_limit: int | None
    illegal_loses: bool
    oracle: Oracle | None
    """If there is one, a rollout gains minus its regret in place of its rewards."""

    @classmethod
    def of(cls, agent: Entry, env: Any, gamma: float, seed: int, sample: bool) -> "_Playouts":
        _refuse_other_rewards(env)
        core = base_env_of(task_of(env, {}).make() if isinstance(env, str | Task) else env)
        task = task_of(core, {})
        player, _ = lineup.load_one(agent, task, {}, seed, sample)
        player.require_arrays("policy_values")
        if player.source == "random":
            # It draws the same move whenever it sees a board again, and rollouts often do.
            player = replace(
                player, agent=_Uniform("features" if player.uses_features else "cards")
            )

        plain = task.make(observation="cards", reward=core.reward, on_illegal=core.on_illegal)
        counts_wins = core.reward == "win" and gamma == 1
        return cls(
            player=player,
            simulator=Simulator.for_env(plain),
            on_features=task.on_features,
            gamma=gamma,
            step_limit=gymnasium.spec(ids.plain_id(task.env)).max_episode_steps,
            illegal_loses=core.on_illegal == "lose",
            oracle=Oracle.for_game(task.game) if counts_wins and is_cheap(task.game) else None,
        )

    def first_moves(self, cards: NDArray[Any]) -> Numbers:
        """`(batch, actions)`: the plain action that each action of the env plays, or -1."""
        game = self.player.game
        states = game.to_states(cards)
        if self.on_features:
            _, filled, moves = game.features.observe(states)
            return np.where(filled, moves, -1)
        return np.where(game.masks(states), np.arange(game.num_actions), -1)

    def gains(self, cards: NDArray[Any], moves: Numbers, generator: np.random.Generator) -> Floats:
        """Play one rollout from each board, beginning with its move."""
        count = len(cards)
        states = self.simulator.from_observations(cards, int(generator.integers(MAX_SEED)))
        self.player.agent.reset(generator.integers(2**32, size=count))
        seen = self.player.game.to_states_unchecked(cards)  # All that the agent may know.
        playing = np.arange(count)
        gains = np.zeros(count)
        discounts = np.ones(count)
        steps = 0
        while True:
            states, rewards, ended = self.simulator.step(states, moves)
            steps += 1
            shown = self.simulator.observe(states, "cards")
            seen[playing] = self.player.game.to_states_unchecked(shown)
            if self.oracle is None:
                gains[playing] += discounts[playing] * rewards
            states = states[~ended]
            playing = playing[~ended]
            if len(playing) == 0 or steps == self.step_limit:
                break
            discounts[playing[self._are_steps(seen[playing])]] *= self.gamma
            moves = self.player.moves(seen, playing)
            if self.oracle:
                gains[playing] -= self._regrets(self.oracle, seen[playing], moves)
        if self.oracle:  # A game that is cut off loses the chance that it had left.
            gains[playing] -= known_values(self.oracle, seen[playing]).max(axis=1)
        return gains

    def _are_steps(self, states: Records) -> NDArray[np.bool_]:
        """A features id plays the moves that leave no choice within the step before."""
        if not self.on_features or self.gamma == 1:
            return np.ones(len(states), bool)
        return self.player.game.features.observe_unchecked(states)[1].sum(axis=1) > 1

    def _regrets(self, oracle: Oracle, states: Records, moves: Numbers) -> Floats:
        masks = self.player.game.masks_unchecked(states)
        is_legal = masks[np.arange(len(states)), moves]
        judged = np.flatnonzero(is_legal & (masks.sum(axis=1) > 1))
        if self.illegal_loses:
            judged = np.union1d(judged, np.flatnonzero(~is_legal))
        values = known_values(oracle, states[judged])
        chosen = values[np.arange(len(judged)), moves[judged]]
        regrets = np.zeros(len(states))
        regrets[judged] = values.max(axis=1) - np.maximum(chosen, 0)  # An illegal move has -inf.
        return regrets


class _Uniform(BatchAgent):
    """Draws uniformly among the actions that its masks allow."""

    def __init__(self, observation: str) -> None:
        self.observation = observation

    def reset(self, seeds: Numbers) -> None:
        self._sample = ActionSampler(int(seeds[0]))

    def act(self, observations: Any, masks: Masks, boards: Numbers) -> Numbers:
        return self._sample(masks[boards])


def _refuse_other_rewards(env: Any) -> None:
    """The simulator pays the env's own reward, and cannot follow a wrapper's."""
    while env is not None:
        if any("Reward" in kind.__name__ for kind in type(env).__mro__):
            raise InputError(
                f"policy_values cannot follow the rewards of {type(env).__name__}. "
                "For the values under the env's own reward, give env.unwrapped"
            )
        env = getattr(env, "env", None)
