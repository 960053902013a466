"""Wrappers for learners that want the mask in the observation, know of no masks, or read text."""

import copy
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import DTypeLike, NDArray

from speedgaps_env._core.base_env import ForwardingVectorWrapper, ForwardsSettings
from speedgaps_env._core.inputs import Info
from speedgaps_env._language.text_game import TextGame
from speedgaps_env.env import SolitaireEnv
from speedgaps_env.errors import InputError, brief
from speedgaps_env.recording import RecordGames, VectorRecordGames

__all__ = [
    "EveryActionLegal",
    "MaskInObservation",
    "RecordGames",
    "TextGame",
    "VectorMaskInObservation",
    "VectorRecordGames",
]

Joined = dict[str, NDArray[Any]]


class _Layout:
    """The keys and dtypes of an observation that carries its mask."""

    def __init__(
        self,
        box: spaces.Space[Any],
        actions: spaces.Space[Any],
        keys: tuple[str, str],
        dtype: DTypeLike | None,
        mask_dtype: DTypeLike,
    ) -> None:
        if not isinstance(box, spaces.Box) or not isinstance(actions, spaces.Discrete):
            raise InputError(
                "the env must have Box observations and Discrete actions, "
                f"not {type(box).__name__} and {type(actions).__name__}"
            )
        if not all(isinstance(key, str) for key in keys) or keys[0] == keys[1]:
            raise InputError(f"observation_key and mask_key must be two names, not {brief(keys)}")
        self.key, self.mask_key = keys
        self.dtype = _checked_dtype("dtype", box.dtype if dtype is None else dtype)
        self.mask_dtype = _checked_dtype("mask_dtype", mask_dtype)
        if np.dtype(box.dtype).kind == "f" and self.dtype.kind != "f":
            raise InputError(f"dtype {self.dtype} cannot hold observations that are fractions")
        low = box.low.astype(self.dtype)
        high = box.high.astype(self.dtype)
        if self.dtype.kind != "f" and ((low != box.low).any() or (high != box.high).any()):
            raise InputError(f"dtype {self.dtype} cannot hold observations up to {box.high.max()}")
        self.space = spaces.Dict(
            {
                self.key: spaces.Box(low, high, dtype=self.dtype.type),
                self.mask_key: spaces.Box(0, 1, (int(actions.n),), self.mask_dtype.type),
            }
        )

    def join(self, observation: NDArray[Any], mask: NDArray[np.int8]) -> Joined:
        return {
            self.key: observation.astype(self.dtype, copy=False),
            self.mask_key: mask.astype(self.mask_dtype),
        }


class MaskInObservation(
    ForwardsSettings, gymnasium.Wrapper[Any, Any, Any, Any], RecordConstructorArgs
):
    """Makes the observation a dict of the board and its action mask.

    Args:
        observation_key: The key of the board.
        mask_key: The key of the mask.
        dtype: The board's dtype. By default it is the env's.
        mask_dtype: The mask's dtype.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        observation_key: str = "observation",
        mask_key: str = "action_mask",
        dtype: DTypeLike | None = None,
        mask_dtype: DTypeLike = "bool",
    ) -> None:
        if not isinstance(env, gymnasium.Env):
            raise InputError(
                f"MaskInObservation takes a single env, not {brief(env)}. "
                "For a vector env there is VectorMaskInObservation"
            )
        keys = observation_key, mask_key
        self._layout = _Layout(env.observation_space, env.action_space, keys, dtype, mask_dtype)
        RecordConstructorArgs.__init__(
            self,
            observation_key=observation_key,
            mask_key=mask_key,
            dtype=self._layout.dtype.name,  # By name, so that the env's spec is JSON.
            mask_dtype=self._layout.mask_dtype.name,
        )
        gymnasium.Wrapper.__init__(self, env)
        self.observation_space = self._layout.space

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Joined, Info]:
        observation, info = self.env.reset(seed=seed, options=options)
        return self._layout.join(observation, info["action_mask"]), info

    def step(self, action: Any) -> tuple[Joined, SupportsFloat, bool, bool, Info]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        joined = self._layout.join(observation, info["action_mask"])
        return joined, reward, terminated, truncated, info


class VectorMaskInObservation(ForwardingVectorWrapper):
    """`MaskInObservation` for a vector env, in any autoreset mode, with the same arguments."""

    def __init__(
        self,
        env: VectorEnv[Any, Any, Any],
        observation_key: str = "observation",
        mask_key: str = "action_mask",
        dtype: DTypeLike | None = None,
        mask_dtype: DTypeLike = "bool",
    ) -> None:
        if not isinstance(env, VectorEnv):
            raise InputError(
                f"VectorMaskInObservation takes a Gymnasium vector env, not {brief(env)}. "
                "For a single env there is MaskInObservation"
            )
        super().__init__(env)
        keys = observation_key, mask_key
        self._layout = _Layout(
            env.single_observation_space, env.single_action_space, keys, dtype, mask_dtype
        )
        self.single_observation_space = self._layout.space
        self.observation_space = batch_space(self._layout.space, env.num_envs)
        self.autoreset_mode = env.metadata["autoreset_mode"]  # TorchRL looks for it here.
        self._masks: Any = 0

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Joined, Info]:
        observations, info = self.env.reset(seed=seed, options=options)
        # After a partial reset, a `SyncVectorEnv` has no mask for the boards that play on.
        self._masks = np.where(info["_action_mask"][:, None], info["action_mask"], self._masks)
        return self._layout.join(observations, self._masks), info

    def step(self, actions: Any, **only: Any) -> tuple[Joined, Any, Any, Any, Info]:
        observations, rewards, terminated, truncated, info = self.env.step(actions, **only)
        self._masks = info["action_mask"]
        if "final_obs" in info:
            final = info["final_obs"].copy()
            masks = info["final_info"]["action_mask"]
            for board in np.flatnonzero(info["_final_obs"]):
                final[board] = self._layout.join(final[board], masks[board])
            info = info | {"final_obs": final}
        return self._layout.join(observations, self._masks), rewards, terminated, truncated, info


class EveryActionLegal(
    ForwardsSettings, gymnasium.ActionWrapper[Any, Any, Any], RecordConstructorArgs
):
    """Plays an illegal action as the next legal one, counting on from 0 after the last.

    A legal action keeps its meaning and no randomness is added, so the best return stays the same.
    On a features id it changes nothing, because every slot is legal there.
    """

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        core = getattr(env, "unwrapped", env)
        if not isinstance(core, SolitaireEnv):
            raise InputError(f"expected a single env of speedgaps, not {brief(core)}")
        RecordConstructorArgs.__init__(self)
        gymnasium.ActionWrapper.__init__(self, env)
        self._solitaire = core
        if not self._solitaire.has_slots:
            space: Any = copy.deepcopy(env.action_space)
            space.speedgaps = self._solitaire._description | {"every_action_legal": True}
            self.action_space = space

    def action(self, action: Any) -> Any:
        """The action that `action` stands for on this board."""
        if self._solitaire.has_slots:
            return action
        return next_legal(self._solitaire._checked(action), self._solitaire.action_masks())


def next_legal(action: int, mask: NDArray[np.bool_]) -> int:
    """`action` if it is legal, else the next that is, counting on from 0 after the last."""
    choices = np.flatnonzero(mask)
    return int(choices[np.searchsorted(choices, action) % len(choices)])


def _checked_dtype(name: str, given: Any) -> np.dtype[Any]:
    try:
        dtype = np.dtype(given)
    except (TypeError, ValueError):
        dtype = None
    if given is None or dtype is None or dtype.kind not in "biuf":
        raise InputError(f"{name} must be a NumPy type of bools or numbers, not {brief(given)}")
    return dtype
