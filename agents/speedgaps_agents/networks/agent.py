"""A trained network as an agent: one forward pass a move, in NumPy."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from speedgaps_agents.agent import BuiltInAgent, Masks, checked_masks
from speedgaps_agents.networks.architecture import Architecture, Boards
from speedgaps_agents.networks.backend import NumPy
from speedgaps_agents.networks.weights import Matrices, Weights
from speedgaps_env._jit import Numbers
from speedgaps_env.errors import InputError

_CHUNK = 128
"""The boards in one pass: so few that it stays in the processor's cache."""
_CLOSE_CALL = 1e-3
"""Logits that differ by less may change places by float32's rounding."""
_TIE = 1e-9

_libraries = functools.cache(ThreadpoolController)


class NumPyNetwork:
    """An architecture with its weights. It gives `(batch, num_actions)` logits and `(batch,)`
    values for boards."""

    def __init__(
        self, architecture: Architecture, matrices: Matrices, dtype: type[np.floating] = np.float32
    ) -> None:
        self._architecture = architecture
        self._backend = NumPy(dtype)
        self._matrices = {name: np.asfortranarray(m, dtype) for name, m in matrices.items()}

    def __call__(self, boards: Boards) -> tuple[NDArray[Any], NDArray[Any]]:
        logits = np.empty(boards.choices.shape, self._backend.dtype)
        values = np.empty(len(boards), self._backend.dtype)
        with _libraries().limit(limits=1, user_api="blas"):  # Threads lose on such small matrices.
            for start in range(0, len(boards), _CHUNK):
                rows = slice(start, start + _CHUNK)
                output = self._architecture.forward(self._backend, self._matrices, boards[rows])
                logits[rows] = output.logits
                values[rows] = output.values[:, 0]
        return logits, values


@dataclass
class NetworkAgent(BuiltInAgent):
    """Plays the action with the highest logit. `weights` must have the architecture's shapes."""

    weights: Weights
    architecture: Architecture

    def __post_init__(self) -> None:
        self.game = self.architecture.game
        self._network = NumPyNetwork(self.architecture, self.weights.matrices)
        self._precise_network = NumPyNetwork(self.architecture, self.weights.matrices, np.float64)
        self.observation = self.architecture.observation

    def checked(self, observations: NDArray[Any], masks: Any) -> tuple[NDArray[Any], Masks]:
        if self.observation != "features":
            return super().checked(observations, masks)
        features = self.game.features
        fits = observations.shape[1:] == (features.size,) and observations.dtype.kind == "f"
        if not fits or not (abs(observations) <= 1).all():
            raise InputError(
                f"the features of {self.game} are rows of {features.size} numbers from -1 to 1, "
                f"and this {observations.dtype} array of shape {observations.shape} is not"
            )
        return observations, checked_masks(masks, len(observations), features.slots)

    def choose(self, observations: NDArray[Any], masks: Masks) -> Numbers:
        boards = self.architecture.from_observations(observations, masks)
        actions = boards.choices.argmax(axis=1)
        asked = np.flatnonzero(boards.has_choice)
        logits, _ = self._network(boards[asked])
        actions[asked] = logits.argmax(axis=1)

        # Rounding varies with the batch and the processor, and a choice must not.
        close_calls = asked[_near_best(logits, _CLOSE_CALL).sum(axis=1) > 1]
        if len(close_calls):
            logits, _ = self._precise_network(boards[close_calls])
            actions[close_calls] = _near_best(logits, _TIE).argmax(axis=1)
        return actions

    def action_logits(self, observations: NDArray[Any], masks: Masks) -> NDArray[np.float32]:
        """`(batch, num_actions)`: the policy that the network was trained to sample from."""
        boards = self.architecture.from_observations(*self.checked(observations, masks))
        logits, _ = self._network(boards)
        return logits


def _near_best(logits: NDArray[Any], margin: float) -> Masks:
    return logits >= logits.max(axis=1, keepdims=True) - margin
