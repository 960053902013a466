"""Wrappers that add the oracle's values to `info`.

`info["action_values"]` is that of the observation returned with it. Gymnasium's checker refuses
NaN in `info`, so here an unknown value is `UNKNOWN_VALUE`: no chance, but above illegal's -inf.
"""

import contextlib
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from numpy.typing import NDArray

from speedgaps_agents.oracle.live import LiveValues
from speedgaps_agents.oracle.oracle import Oracle
from speedgaps_env._core.base_env import ForwardsSettings
from speedgaps_env._core.batch import Records
from speedgaps_env.errors import InputError

KEY = "action_values"
UNKNOWN_VALUE = -1.0

Info = dict[str, Any]


class ActionValues(
    ForwardsSettings, gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs
):
    """Adds `(num_actions,) float64`. On a features id, these are the slots' values.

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


class VectorActionValues(ForwardsSettings, VectorWrapper):
    """Adds `(num_envs, num_actions) float64`, for every board on every call.

    Under `SameStep`, `final_info` gets those of `final_obs`.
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
            ended, values = info["_final_info"], np.zeros_like(info[KEY])
            values[ended] = _values(self._live, self._final_states(info, before, actions))
            info["final_info"] = info["final_info"] | {KEY: values, f"_{KEY}": ended.copy()}
        return observations, rewards, terminated, truncated, info

    def _added(self, info: Info) -> Info:
        present = np.ones(self.num_envs, np.bool_)
        return info | {KEY: _values(self._live, self._live.states()), f"_{KEY}": present}

    def _final_states(self, info: Info, before: Records | None, actions: Any) -> Records:
        """The boards that the env has just replaced. Features show too little, so those are
        played again from where they stood `before`."""
        game, ended = self.oracle.game, info["_final_info"]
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
