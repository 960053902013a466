"""Wrappers that add the oracle's values to `info`.

`info["action_values"]` is that of the observation returned with it. Gymnasium's checker refuses
NaN in `info`, so here an unknown value is `UNKNOWN_VALUE`: no chance, but above illegal's -inf.
"""

import contextlib
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from numpy.typing import NDArray

from speedgaps_agents.oracle.oracle import Oracle
from speedgaps_env._core.base_env import ForwardingVectorWrapper, ForwardsSettings, base_env_of
from speedgaps_env._core.inputs import Info
from speedgaps_env._jit import Records
from speedgaps_env.env import SolitaireEnv
from speedgaps_env.errors import InputError
from speedgaps_env.vector import SolitaireVectorEnv

KEY = "action_values"
UNKNOWN_VALUE = -1.0


class LiveValues:
    """The oracle's values of the boards that an env has in play, by that env's own actions.

    It reads the boards themselves: a features observation, or a wrapper's, shows too little.
    """

    def __init__(self, env: Any, oracle: Oracle | None) -> None:
        core = base_env_of(env)
        if oracle is not None and oracle.game != core.game:
            raise InputError(f"this is the oracle of {oracle.game}, not of {core.game}")
        self.oracle = oracle or Oracle(core.game)
        self.by_slot = core.has_slots
        self._env = env.unwrapped

    def states(self) -> Records:
        """A `(boards,)` copy of the games as they stand."""
        if isinstance(self._env, SolitaireVectorEnv):
            return self._env.states.copy()
        if isinstance(self._env, SolitaireEnv):
            return np.array([self._env.state])
        return np.array(self._env.get_attr("state"))

    def of(self, states: Records) -> NDArray[np.float64]:
        """As `Oracle.action_values`. On a features id a slot has the value of its move."""
        values = self.oracle.values_of_states(states)
        if self.by_slot:
            _, _, moves = self.oracle.game.features.observe(states)
            return np.take_along_axis(values, moves, axis=1)
        return values


class ActionValues(
    ForwardsSettings, gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs
):
    """Adds `info["action_values"]`: each action's chance of winning under best play.

    These are chances of winning whatever the env's `reward` is, so they are expected returns only
    for the win reward, undiscounted. They are `(num_actions,) float64`, with -inf for an illegal
    action and -1 for an unknown one. On a features id they are the values of the slots.

    Args:
        oracle: One to share among envs, or with another memory limit. It is no part of the spec.
    """

    def __init__(self, env: gymnasium.Env[Any, Any], oracle: Oracle | None = None) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        self._live = LiveValues(env, oracle)
        self.oracle = self._live.oracle

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, info | {KEY: _values(self._live, self._live.states())[0]}

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, Info]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        info = info | {KEY: _values(self._live, self._live.states())[0]}
        return observation, reward, terminated, truncated, info


class VectorActionValues(ForwardingVectorWrapper):
    """`ActionValues` for a vector env: `(num_envs, num_actions)` chances of winning on every call.

    Under `SameStep`, `final_info` gets the values of `final_obs`.
    """

    def __init__(self, env: VectorEnv[Any, Any, Any], oracle: Oracle | None = None) -> None:
        super().__init__(env)
        self._live = LiveValues(env, oracle)
        self.oracle = self._live.oracle
        resets_at_once = env.metadata["autoreset_mode"] == AutoresetMode.SAME_STEP
        self._replays = resets_at_once and self._live.by_slot

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Any, Info]:
        observations, info = self.env.reset(seed=seed, options=options)
        return observations, self._added(info)

    def step(self, actions: Any, **only: Any) -> tuple[Any, Any, Any, Any, Info]:
        before = self._live.states() if self._replays else None
        observations, rewards, terminated, truncated, info = self.env.step(actions, **only)
        info = self._added(info)
        if "final_info" in info:
            ended = info["_final_info"]
            values = np.zeros_like(info[KEY])
            values[ended] = _values(self._live, self._final_states(info, before, actions))
            info["final_info"] = info["final_info"] | {KEY: values, f"_{KEY}": ended.copy()}
        return observations, rewards, terminated, truncated, info

    def _added(self, info: Info) -> Info:
        present = np.ones(self.num_envs, np.bool_)
        return info | {KEY: _values(self._live, self._live.states()), f"_{KEY}": present}

    def _final_states(self, info: Info, before: Records | None, actions: Any) -> Records:
        """The boards that the env has just replaced.

        Features show too little, so on a features id the step is played again from `before`.
        """
        game = self.oracle.game
        ended = info["_final_info"]
        shown = np.stack(info["final_obs"][ended])
        if before is None:
            with contextlib.suppress(InputError):
                return game.to_states(shown)
        else:
            states = before[ended]
            for state, slot in zip(states, np.asarray(actions)[ended], strict=True):
                game.features.engine.play_slot(state, int(slot))
            if np.array_equal(game.features.observe(states)[0], shown):
                return states
        raise InputError(
            "under SameStep, VectorActionValues goes inside the wrappers that change "
            "observations or slots"
        )


def _values(live: LiveValues, states: Records) -> NDArray[np.float64]:
    values = live.of(states)
    values[np.isnan(values)] = UNKNOWN_VALUE
    return values
