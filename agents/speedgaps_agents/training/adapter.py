"""A native vector env as a Stable-Baselines3 `VecEnv`."""

import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from speedgaps_env._core import inputs
from speedgaps_env._core.base_env import ForwardsSettings
from speedgaps_env._core.inputs import Info
from speedgaps_env.errors import InputError, brief, true_or_false
from speedgaps_env.recording import VectorRecordGames
from speedgaps_env.vector import SolitaireVectorEnv

_LONGEST_FORCED_RUN = 12  # Beyond it, all boards would wait for a few.
_SAME_STEP_KEYS = "final_obs", "final_info"


class SB3VecEnv(ForwardsSettings, VecEnv):
    """The native vector env for Stable-Baselines3, in place of a `DummyVecEnv` of `Monitor` envs.

    Args:
        envs: `gymnasium.make_vec(id, n, autoreset_mode="SameStep")`. Its only wrapper may be
            `VectorRecordGames`.
        skip_forced: Play the moves that leave no choice within the step before them. That saves
            the network four steps in ten, and changes no return while gamma is 1. A log counts
            those moves as steps, although Stable-Baselines3 does not.
    """

    def __init__(self, envs: Any, skip_forced: bool = False) -> None:
        self._given = envs  # Gymnasium 1.2 closes the env when a wrapper of it is collected.
        if isinstance(envs, VectorRecordGames):  # The env itself records.
            envs = envs.env
        wanted = 'SB3VecEnv takes gymnasium.make_vec(id, n, autoreset_mode="SameStep")'
        if not isinstance(envs, SolitaireVectorEnv):
            raise InputError(f"{wanted}, in no wrapper but VectorRecordGames, not {brief(envs)}")
        if envs.autoreset_mode is not AutoresetMode.SAME_STEP:
            raise InputError(f"{wanted}, and this env's mode is {envs.autoreset_mode}")
        self.envs = envs
        self.game = envs.game
        self.skip_forced = true_or_false("skip_forced", skip_forced)
        self._returns = np.zeros(envs.num_envs)
        self._lengths = np.zeros(envs.num_envs, int)
        self._made_at = time.time()
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)
        self.metadata = dict(envs.metadata)
        del self.metadata["autoreset_mode"]

    @property
    def _base_env(self) -> Any:
        return vars(self).get("envs")

    def seed(self, seed: int | Sequence[int] | None = None) -> Sequence[int | None]:
        """Seed the next `reset`, and return each board's seed.

        One number gives the boards streams of deals that no other seed gives. With a list, the
        boards play as single envs with those seeds would.
        """
        if seed is None:
            seed = super().seed()[0]  # From NumPy's global generator, which SB3 seeds.
        seeded, seeds = inputs.seeds(seed, self.num_envs)
        self._seeds = [
            int(one) if given else None for given, one in zip(seeded, seeds, strict=True)
        ]
        return self._seeds

    def reset(self) -> NDArray[Any]:
        if len(self._options) != self.num_envs:
            raise InputError(
                f"expected options for {self.num_envs} boards, not {len(self._options)}"
            )
        options = [inputs.options(given, "deal", "position") for given in self._options]
        # The vector env takes an option for all the boards that it resets, or for none.
        boards_by_option_names = defaultdict(list)
        for board, given in enumerate(options):
            boards_by_option_names[frozenset(given)].append(board)
        if len(boards_by_option_names) > 1 and not self.envs._started:
            self.envs.reset()  # An env's first reset must cover all its boards.
        for boards in boards_by_option_names.values():
            joined: Info = {"reset_mask": np.isin(np.arange(self.num_envs), boards)}
            for name, filler in options[boards[0]].items():
                joined[name] = [given.get(name, filler) for given in options]
            observations, info = self.envs.reset(seed=self._seeds, options=joined)
        self.reset_infos = self._split(info, range(self.num_envs))
        self._reset_seeds()
        self._reset_options()
        self._returns[:] = 0
        self._lengths[:] = 0
        return observations

    def step_async(self, actions: NDArray[np.int64]) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        count = self.num_envs
        actions = self._actions
        moving = np.ones(count, bool)
        rewards = np.zeros(count, np.float32)
        dones = np.zeros(count, bool)
        illegal = np.zeros(count, bool)
        endings: dict[int, Info] = {}
        for _ in range(1 + _LONGEST_FORCED_RUN):
            observations, earned, terminated, truncated, info = self.envs.step(actions, only=moving)
            rewards += earned
            self._returns += earned
            self._lengths += moving
            illegal |= info["illegal"]
            if ended := np.flatnonzero(terminated | truncated).tolist():
                dones[ended] = True
                endings |= self._end_episodes(ended, info, terminated, illegal)
            if not self.skip_forced:
                break
            choices = self.envs.action_masks()
            actions = choices.argmax(axis=1)
            moving = (choices.sum(axis=1) == 1) & ~dones
            if not moving.any():
                break
        going_on = {"illegal": illegal, "TimeLimit.truncated": np.zeros(count, bool)}
        infos = self._split(info | going_on, range(count))
        for board, ending in endings.items():
            infos[board] = ending
        return observations, rewards, dones, infos

    def _end_episodes(
        self, boards: list[int], info: Info, terminated: NDArray[np.bool_], illegal: NDArray[Any]
    ) -> dict[int, Info]:
        """The last info of each board's episode, as `Monitor` and `DummyVecEnv` would give it."""
        final = info["final_info"] | {"illegal": illegal | info["final_info"]["illegal"]}
        endings = dict(zip(boards, self._split(final, boards), strict=True))
        for board, reset_info in zip(boards, self._split(info, boards), strict=True):
            self.reset_infos[board] = reset_info
            endings[board] |= {
                "terminal_observation": info["final_obs"][board],
                "TimeLimit.truncated": not terminated[board],
                "is_success": bool(final["is_success"][board]),
                "episode": {
                    "r": round(float(self._returns[board]), 6),
                    "l": int(self._lengths[board]),
                    "t": round(time.time() - self._made_at, 6),
                },
            }
        self._returns[boards] = 0
        self._lengths[boards] = 0
        return endings

    def _split(self, info: Info, boards: Sequence[int]) -> list[Info]:
        """The infos that single envs would give, from a vector env's."""
        keys = [key for key in info if not key.startswith("_") and key not in _SAME_STEP_KEYS]
        rows = np.asarray(boards)
        columns = [
            info[key][rows].tolist() if info[key].ndim == 1 else info[key][rows] for key in keys
        ]
        return [dict(zip(keys, values, strict=True)) for values in zip(*columns, strict=True)]

    def close(self) -> None:
        self.envs.close()

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        """Call a method of the vector env that returns something for each board, or nothing."""
        if method_name == "set_wrapper_attr":  # The way to assign through a `DummyVecEnv`.
            given = dict(zip(("name", "value"), args, strict=False)) | kwargs
            self.set_attr(given["name"], given["value"], indices)
            return [True for _ in self._get_indices(indices)]
        results = self.envs.call(method_name, *args, **kwargs)
        return [results[board] for board in self._get_indices(indices)]

    def get_images(self) -> list[Any]:
        if self.render_mode != "rgb_array":
            raise InputError(f'images need render_mode="rgb_array", not {self.render_mode!r}')
        return self.env_method("render")

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        of_one_board = attr_name in ("observation_space", "action_space", "metadata")
        value = getattr(self if of_one_board else self.envs, attr_name)
        return [value for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Assign to the vector env, as in `set_attr("deals", [...])`. It is for all boards."""
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise InputError("the boards of a native vector env share their attributes")
        setattr(self.envs, attr_name, value)
        self.render_mode = self.envs.render_mode

    def env_is_wrapped(self, wrapper_class: Any, indices: VecEnvIndices = None) -> list[bool]:
        """It does `Monitor`'s work, and `evaluate_policy` trusts `info["episode"]` only if told."""
        return [issubclass(Monitor, wrapper_class) for _ in self._get_indices(indices)]
