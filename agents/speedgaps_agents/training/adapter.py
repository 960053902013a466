"""A native vector env as a Stable-Baselines3 `VecEnv`."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from speedgaps_env._core.batch_inputs import BatchInputs
from speedgaps_env._core.boards import checked_options
from speedgaps_env.errors import InputError
from speedgaps_env.recording import VectorRecordGames
from speedgaps_env.vector import SolitaireVectorEnv

Info = dict[str, Any]
_LONGEST_FORCED_RUN = 12  # Beyond it, all boards would wait for a few.
_SAME_STEP_KEYS = "final_obs", "final_info"


class SB3VecEnv(VecEnv):
    """`gymnasium.make_vec(id, n, autoreset_mode="SameStep")`, behaving as a `DummyVecEnv` of
    single envs in `Monitor` does.

    Args:
        envs: The native vector env. Its only wrapper may be `VectorRecordGames`.
        skip_forced: Play the moves that leave no choice within the step before them. That saves
            the network four steps in ten, and changes no return while gamma is 1.
    """

    def __init__(self, envs: Any, skip_forced: bool = False) -> None:
        if isinstance(envs, VectorRecordGames):  # The env itself records.
            envs = envs.env
        if getattr(envs, "autoreset_mode", None) is not AutoresetMode.SAME_STEP or not isinstance(
            envs, SolitaireVectorEnv
        ):
            raise InputError('SB3VecEnv takes gymnasium.make_vec(id, n, autoreset_mode="SameStep")')
        self.envs, self.game, self.skip_forced = envs, envs.game, skip_forced
        self.choices: Callable[[], NDArray[np.bool_]] = envs.action_masks
        """The masks that tell whether a move is forced."""
        self._returns, self._lengths = np.zeros(envs.num_envs), np.zeros(envs.num_envs, int)
        self._made_at = time.time()
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)
        self.metadata = {key: v for key, v in envs.metadata.items() if key != "autoreset_mode"}

    def seed(self, seed: int | Sequence[int] | None = None) -> Sequence[int | None]:
        """Seed the next `reset` as the native env's is seeded. Returns each board's seed."""
        if seed is None:
            seed = super().seed()[0]  # From NumPy's global generator, which SB3 seeds.
        seeded, seeds = BatchInputs(self.num_envs).seeds(seed)
        self._seeds = np.where(seeded, seeds.astype(object), None).tolist()
        return self._seeds

    def reset(self) -> NDArray[Any]:
        if len(self._options) != self.num_envs:
            raise InputError(
                f"expected options for {self.num_envs} boards, not {len(self._options)}"
            )
        options = [checked_options(given, "deal", "position") for given in self._options]
        # The vector env takes an option for all the boards that it resets, or for none.
        groups = defaultdict(list)
        for board, given in enumerate(options):
            groups[frozenset(given)].append(board)
        try:
            self.envs.states  # noqa: B018
        except ResetNeeded:
            if len(groups) > 1:
                self.envs.reset()
        for names, boards in groups.items():
            filler = options[boards[0]]
            each: Info = {name: [(filler | given)[name] for given in options] for name in names}
            each["reset_mask"] = np.isin(np.arange(self.num_envs), boards)
            observations, info = self.envs.reset(seed=self._seeds, options=each)
            self._note_resets(info, boards)
        self._reset_seeds()
        self._reset_options()
        self._returns[:], self._lengths[:] = 0, 0
        return observations

    def step_async(self, actions: NDArray[np.int64]) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        actions, moving = self._actions, np.ones(self.num_envs, bool)
        rewards, dones, illegal = np.zeros(self.num_envs, np.float32), ~moving, ~moving
        endings: dict[int, Info] = {}
        for _ in range(1 + _LONGEST_FORCED_RUN * self.skip_forced):
            observations, earned, terminated, truncated, info = self.envs.step(actions, only=moving)
            rewards += earned
            self._returns += earned
            self._lengths += moving
            illegal |= info["illegal"]
            if boards := np.flatnonzero(terminated | truncated).tolist():
                dones[boards] = True
                self._note_resets(info, boards)
                last = info["final_info"] | {"illegal": illegal | info["final_info"]["illegal"]}
                for board, own in zip(boards, self._split(last, boards), strict=True):
                    endings[board] = own | self._ending(board, info, bool(terminated[board]))
            if self.skip_forced:
                choices = self.choices()
                actions, moving = choices.argmax(axis=1), (choices.sum(axis=1) == 1) & ~dones
                if not moving.any():
                    break
        going_on = {"illegal": illegal, "TimeLimit.truncated": np.zeros(self.num_envs, bool)}
        infos = self._split(info | going_on, range(self.num_envs))
        for board, ending in endings.items():
            infos[board] = ending
        return observations, rewards, dones, infos

    def _split(self, info: Info, boards: Sequence[int]) -> list[Info]:
        """The infos that single envs would give, from a vector env's."""
        keys = [key for key in info if not key.startswith("_") and key not in _SAME_STEP_KEYS]
        rows = np.asarray(boards)
        columns = [
            info[key][rows].tolist() if info[key].ndim == 1 else info[key][rows] for key in keys
        ]
        return [dict(zip(keys, values, strict=True)) for values in zip(*columns, strict=True)]

    def _note_resets(self, info: Info, boards: list[int]) -> None:
        for board, own in zip(boards, self._split(info, boards), strict=True):
            self.reset_infos[board] = own

    def _ending(self, board: int, info: Info, terminated: bool) -> Info:
        episode = {
            "r": round(float(self._returns[board]), 6),
            "l": int(self._lengths[board]),
            "t": round(time.time() - self._made_at, 6),
        }
        self._returns[board] = self._lengths[board] = 0
        return {
            "terminal_observation": info["final_obs"][board],
            "TimeLimit.truncated": not terminated,
            "is_success": bool(info["final_info"]["is_success"][board]),
            "episode": episode,
        }

    def close(self) -> None:
        self.envs.close()

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        """Call a method of the vector env that returns something for each board, or nothing."""
        if method_name in ("reset", "step"):
            raise InputError(f"the boards of a native vector env {method_name} together")
        results = getattr(self.envs, method_name)(*args, **kwargs)
        return [None if results is None else results[board] for board in self._get_indices(indices)]

    def get_images(self) -> list[Any]:
        if self.render_mode != "rgb_array":
            raise InputError(f'images need render_mode="rgb_array", not {self.render_mode!r}')
        return self.env_method("render")

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        of_one_board = attr_name in ("observation_space", "action_space", "metadata")
        value = getattr(self if of_one_board else self.envs, attr_name)
        return [value for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise InputError("the boards of a native vector env share their attributes")
        setattr(self.envs, attr_name, value)

    def env_is_wrapped(self, wrapper_class: Any, indices: VecEnvIndices = None) -> list[bool]:
        """It does `Monitor`'s work, and `evaluate_policy` trusts `info["episode"]` only if told."""
        return [issubclass(Monitor, wrapper_class) for _ in self._get_indices(indices)]


class LeanVecEnv(SB3VecEnv):
    """Without the envs' own infos. SB3's learners read none, and a dict a board takes time."""

    def _split(self, info: Info, boards: Sequence[int]) -> list[Info]:
        return [{} for _ in boards]
