"""Wrappers that pay each move its value less the best move's.

The chance of winning under best play changes in two ways: by a choice, which can only lower it, and
by the luck of a deal or a shuffle, which averages to nothing. These rewards are the first part. So
the expected return is the policy's chance of winning less the optimum.
"""

from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import AutoresetMode, VectorActionWrapper, VectorEnv, VectorWrapper
from numpy.typing import NDArray

from speedgaps_agents.oracle.oracle import Oracle
from speedgaps_agents.oracle.wrappers import LiveValues
from speedgaps_env._core.base_env import ForwardingVectorWrapper, ForwardsSettings
from speedgaps_env._core.inputs import Info
from speedgaps_env._core.state import PLAYING
from speedgaps_env._jit import Records
from speedgaps_env.errors import InputError
from speedgaps_env.wrappers import EveryActionLegal

_ACTIONS_CHANGED = "a wrapper inside the regret reward changes the actions: put that one outside"


class _Regret(ForwardsSettings):
    """What both wrappers do, with a row for each board."""

    def _set_up(self, env: Any, oracle: Oracle | None, boards: int) -> None:
        self._live = LiveValues(env, oracle)
        self.oracle = self._live.oracle
        self._cut_off = np.zeros(boards, np.bool_)  # A state does not show a truncation.
        for inner in _wrappers(env):
            changes = isinstance(inner, gymnasium.ActionWrapper | VectorActionWrapper)
            changes |= inner.action_space != inner.env.action_space
            if changes and not isinstance(inner, EveryActionLegal):
                raise InputError(f"{_ACTIONS_CHANGED} ({type(inner).__name__})")

    def _rewards(
        self,
        before: Records,
        actions: Any,
        moved: Any,
        illegal: Any,
        terminated: Any,
        truncated: Any,
    ) -> NDArray[np.float64]:
        """What a step from the states `before` earns, by what the env answered."""
        judged = moved & (before["result"] == PLAYING) & ~self._cut_off
        values = self._live.of(before[judged])
        self.oracle.require_known(values)
        best = values.max(axis=1)
        taken = values[np.arange(len(values)), actions[judged]]
        forbidden = np.isneginf(taken)
        ended = (terminated | truncated)[judged]
        cut_off = (truncated & ~terminated)[judged]
        if ((forbidden != illegal[judged]) & ~ended).any():
            raise InputError(_ACTIONS_CHANGED)
        taken[forbidden] = best[forbidden]  # An ignored action leaves the board as it was.
        taken[(forbidden & ended) | cut_off] = 0  # All the chance that was left is lost.

        rewards = np.zeros(len(before))
        rewards[judged] = taken - best
        return rewards


class RegretReward(_Regret, gymnasium.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Replaces the reward by the action's value less the best action's: from -1 to 0.

    A truncation, or an illegal action that loses, costs all the chance of winning that was left.

    Args:
        oracle: One to share among envs, or with another memory limit. It is no part of the spec.
    """

    def __init__(self, env: gymnasium.Env[Any, Any], oracle: Oracle | None = None) -> None:
        if isinstance(env, VectorEnv):
            raise InputError("RegretReward takes a single env: use VectorRegretReward")
        RecordConstructorArgs.__init__(self)
        gymnasium.Wrapper.__init__(self, env)
        self._set_up(env, oracle, 1)
        self._legalisers = [one for one in _wrappers(env) if isinstance(one, EveryActionLegal)]

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        first = self.env.reset(seed=seed, options=options)
        self._cut_off[:] = False
        return first

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        before = self._live.states()
        played = self._legalisers[0].action(action) if self._legalisers else action
        observation, _, terminated, truncated, info = self.env.step(action)
        (reward,) = self._rewards(
            before,
            actions=np.array([int(played)]),
            moved=True,
            illegal=np.array([info["illegal"]]),
            terminated=np.array([terminated]),
            truncated=np.array([truncated]),
        )
        self._cut_off[:] = truncated
        return observation, float(reward), terminated, truncated, info

    def forfeit(self) -> float:
        """The reward for giving the game up now: minus the chance that is left. For `TextGame`."""
        states = self._live.states()
        if self._cut_off[0] or states["result"][0] != PLAYING:
            return 0.0
        values = self._live.of(states)
        self.oracle.require_known(values)
        self._cut_off[:] = True
        return -float(values.max())


class VectorRegretReward(_Regret, ForwardingVectorWrapper):
    """`RegretReward` for a vector env, in any autoreset mode, with the same arguments."""

    def __init__(self, env: VectorEnv[Any, Any, Any], oracle: Oracle | None = None) -> None:
        if not isinstance(env, VectorEnv):
            raise InputError("VectorRegretReward takes a vector env: use RegretReward")
        if not isinstance(env.single_action_space, gymnasium.spaces.Discrete):
            raise InputError(f"{_ACTIONS_CHANGED}, as in TextGame(RegretReward(env))")
        VectorWrapper.__init__(self, env)
        self._set_up(env, oracle, env.num_envs)
        self._resets_at_once = env.metadata["autoreset_mode"] == AutoresetMode.SAME_STEP

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Any, Info]:
        chosen = options.get("reset_mask") if isinstance(options, dict) else None
        observations, info = self.env.reset(seed=seed, options=options)
        self._cut_off[slice(None) if chosen is None else np.asarray(chosen)] = False
        return observations, info

    def step(self, actions: Any, **options: Any) -> tuple[Any, Any, Any, Any, Info]:
        """With `only`, as on the native vector env, the boards where it is false wait."""
        before = self._live.states()
        only = options.get("only")
        observations, _, terminated, truncated, info = self.env.step(actions, **options)
        moved = True if only is None else np.asarray(only)
        played = np.asarray(actions).astype(np.int64)
        rewards = self._rewards(before, played, moved, info["illegal"], terminated, truncated)
        self._cut_off = truncated & (not self._resets_at_once)
        return observations, rewards, terminated, truncated, info


def _wrappers(env: Any) -> Iterator[Any]:
    while env is not env.unwrapped:
        yield env
        env = env.env
