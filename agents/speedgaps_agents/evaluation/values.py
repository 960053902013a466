"""The true action values of any agent's own policy, by rollouts in the simulator."""

from dataclasses import dataclass, replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import VectorObservationWrapper, VectorWrapper
from numpy.typing import ArrayLike, NDArray

from speedgaps_agents.agent import MAX_SEED, BatchAgent, Masks, Player
from speedgaps_agents.evaluation.regret import known_values
from speedgaps_agents.loading import lineup
from speedgaps_agents.loading.entries import Entry
from speedgaps_agents.oracle import Oracle, is_cheap
from speedgaps_agents.task import Task, task_of
from speedgaps_env import ActionSampler, Simulator
from speedgaps_env._core.base_env import base_env_of
from speedgaps_env._jit import Floats, Numbers, Records
from speedgaps_env.errors import InputError, as_array, fraction, true_or_false, whole_number

MAX_ROLLOUTS = 10**9
_BATCH = 4096
"""The rollouts that are in memory at once."""
_LARGEST_UNSEEN_REGRET = 0.5
_WATCHERS = {
    *("ActionValues", "VectorActionValues", "RecordGames", "VectorRecordGames", "VecMonitor"),
    *("MaskInObservation", "VectorMaskInObservation"),
    *("Monitor", "OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics", "TimeLimit"),
}
"""Wrappers that change neither actions nor rewards."""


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
        agent: What `evaluate` takes as one agent, unless it has `wrap` or reads text. It gets the
            encoding that it gets there. One that has `reset(seeds)` starts each rollout afresh.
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
    tally = _Tally(len(boards), rollouts)
    for start in range(0, len(boards) * rollouts, _BATCH):
        pairs = np.arange(start, min(start + _BATCH, len(boards) * rollouts)) // rollouts
        generator = np.random.default_rng([seed, start])
        first_moves = moves[boards[pairs], actions[pairs]]
        tally.add(pairs, *playouts.play(cards[boards[pairs]], first_moves, generator))

    values = np.full(moves.shape, np.nan)
    errors = np.full(moves.shape, np.nan)
    if playouts.oracle:
        optimal = playouts.oracle.action_values(cards)[boards, moves[boards, actions]]
        values[boards, actions] = optimal + tally.means()
        unseen_regret = np.minimum(optimal, min(tally.largest, _LARGEST_UNSEEN_REGRET))
        errors[boards, actions] = tally.errors(unseen=unseen_regret)
    else:
        values[boards, actions] = tally.means()
        errors[boards, actions] = tally.errors(unseen=1.0)
    return (values[0], errors[0]) if given.ndim == 1 else (values, errors)


class _Tally:
    """The gains of the rollouts so far, for each pair of a board and an action."""

    def __init__(self, pairs: int, rollouts: int) -> None:
        self.largest = 0.0
        self._rollouts = rollouts
        self._sums = np.zeros(pairs)
        self._squares = np.zeros(pairs)
        self._lowest_line = np.full(pairs, np.iinfo(np.uint64).max, np.uint64)
        self._highest_line = np.zeros(pairs, np.uint64)

    def add(self, pairs: Numbers, gains: Floats, lines: NDArray[np.uint64]) -> None:
        self.largest = max(self.largest, float(np.abs(gains).max()))
        np.add.at(self._sums, pairs, gains)
        np.add.at(self._squares, pairs, gains**2)
        np.minimum.at(self._lowest_line, pairs, lines)
        np.maximum.at(self._highest_line, pairs, lines)

    def means(self) -> Floats:
        return self._sums / self._rollouts

    def errors(self, unseen: Floats | float) -> Floats:
        """The standard errors of the means.

        A rare outcome is often missing from a sample. So where the rollouts took different lines of
        play, the error allows for one more rollout that differs from the rest by `unseen`.
        """
        count = self._rollouts
        if count == 1:
            return np.full(len(self._sums), np.inf)
        variances = np.maximum(self._squares - self._sums**2 / count, 0) / (count - 1)
        errors = np.sqrt(variances / count + (unseen / count) ** 2)
        return np.where(self._lowest_line == self._highest_line, 0, errors)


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
        _refuse_wrappers(env)
        core = base_env_of(task_of(env, {}).make() if isinstance(env, str | Task) else env)
        plain_task = Task.of_game(core.game)
        task = plain_task.with_features() if core.has_slots else plain_task
        player, _ = lineup.load_one(agent, task, {}, seed, sample)
        player.require_arrays("policy_values")
        if player.source == "random":
            # It draws the same move whenever it sees a board again, and rollouts often do.
            player = replace(
                player, agent=_Uniform("features" if player.uses_features else "cards")
            )

        plain = task.make(observation="cards", reward=core.reward, on_illegal=core.on_illegal)
        step_limit = gymnasium.spec(plain_task.env).max_episode_steps
        if getattr(getattr(env, "spec", None), "max_episode_steps", None) not in (None, step_limit):
            raise InputError(
                "policy_values cannot follow max_episode_steps, because an observation does not "
                "tell how many steps are left. Give an env without it"
            )
        counts_wins = core.reward == "win" and gamma == 1
        return cls(
            player=player,
            simulator=Simulator.for_env(plain),
            on_features=task.on_features,
            gamma=gamma,
            step_limit=step_limit,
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

    def play(
        self, cards: NDArray[Any], moves: Numbers, generator: np.random.Generator
    ) -> tuple[Floats, NDArray[np.uint64]]:
        """Play one rollout from each board, beginning with its move.

        Returns:
            What each gained, and a hash of its line of play.
        """
        count = len(cards)
        states = self.simulator.from_observations(cards, int(generator.integers(MAX_SEED)))
        self.player.agent.reset(generator.integers(2**32, size=count))
        seen = self.player.game.to_states_unchecked(cards)  # All that the agent may know.
        playing = np.arange(count)
        gains = np.zeros(count)
        lines = np.zeros(count, np.uint64)
        discounts = np.ones(count)
        weights = np.arange(1, cards.shape[1] + 1, dtype=np.uint64) ** 3
        steps = 0
        while True:
            states, rewards, ended = self.simulator.step(states, moves)
            steps += 1
            shown = self.simulator.observe(states, "cards")
            lines[playing] = 31 * lines[playing] + shown.astype(np.uint64) @ weights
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
        return gains, lines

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


def _refuse_wrappers(env: Any) -> None:
    """The simulator plays the bare env, so it cannot follow a change to actions or rewards."""
    inner = getattr(env, "__dict__", {})
    is_wrapper = isinstance(env, gymnasium.Wrapper | VectorWrapper) or "venv" in inner
    only_shows = isinstance(env, gymnasium.ObservationWrapper | VectorObservationWrapper)
    if is_wrapper and not only_shows and type(env).__name__ not in _WATCHERS:
        raise InputError(
            f"policy_values cannot follow {type(env).__name__}, which may change actions or "
            "rewards. For the values in the bare env, give env.unwrapped"
        )
    for name in inner.keys() & {"env", "venv", "envs"}:
        _refuse_wrappers(inner[name][0] if isinstance(inner[name], list) else inner[name])
