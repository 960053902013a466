"""A trained network as an agent: one forward pass a move, in NumPy."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from speedgaps_agents.agent import BuiltInAgent, Masks, Numbers, checked_masks
from speedgaps_agents.networks.architecture import RULED_OUT
from speedgaps_agents.networks.graph import Lookup
from speedgaps_agents.networks.weights import Weights
from speedgaps_env._core.batch import Records
from speedgaps_env._jit import kernel
from speedgaps_env.game import Game

_CHUNK = 64  # Boards in one pass: so few that it stays in the processor's cache.
_CLOSE_CALL, _TIE = 1e-2, 1e-9
_libraries = functools.cache(ThreadpoolController)


@dataclass(frozen=True)
class NetworkAgent(BuiltInAgent):
    """Plays the action with the highest logit."""

    weights: Weights
    game: Game

    @property
    def observation(self) -> str:
        return self.weights.architecture.observation

    def checked(self, observations: NDArray[Any], masks: Any) -> tuple[NDArray[Any], Masks]:
        if self.observation == "features":
            return observations, checked_masks(masks, len(observations), self.game.features.slots)
        return super().checked(observations, masks)

    def choose(self, observations: NDArray[Any], masks: Masks) -> Numbers:
        boards = self.weights.architecture.from_observations(self.game, observations, masks)
        with _libraries().limit(limits=1, user_api="blas"):  # Threads lose on such small matrices.
            return self.weights.architecture.act(self.game, boards, self._choose, _CHUNK)

    def action_logits(
        self, observations: NDArray[Any], masks: NDArray[np.bool_]
    ) -> NDArray[np.float32]:
        """`(batch, num_actions)`: the policy that it was trained to sample from."""
        boards = self.weights.architecture.from_observations(self.game, observations, masks)
        with _libraries().limit(limits=1, user_api="blas"):
            chunks = range(0, len(boards), _CHUNK)
            return np.concatenate([self.logits(boards[i : i + _CHUNK]) for i in chunks])

    def logits(self, states: Records, dtype: type[np.floating] = np.float32) -> NDArray[Any]:
        # Products are quicker with a matrix whose transpose is contiguous.
        matrices = {name: np.asfortranarray(m, dtype) for name, m in self.weights.matrices.items()}
        return self.weights.architecture.forward(_NumPy(dtype), matrices, self.game, states).logits

    def _choose(self, boards: Records) -> NDArray[np.int64]:
        # Rounding varies with the batch, and a choice must not: settle close calls in float64.
        logits = self.logits(boards)
        actions = logits.argmax(axis=1)
        close = _near_best(logits, _CLOSE_CALL).sum(axis=1) > 1
        if close.any():
            actions[close] = _near_best(self.logits(boards[close], np.float64), _TIE).argmax(axis=1)
        return actions


def _near_best(logits: NDArray[Any], margin: float) -> NDArray[np.bool_]:
    return logits >= logits.max(axis=1, keepdims=True) - margin


@dataclass(frozen=True)
class _NumPy:
    dtype: type[np.floating]
    namespace = np

    def array(self, values: NDArray[Any]) -> NDArray[Any]:
        return values.astype(self.dtype, copy=False)

    def indices(self, values: NDArray[Any]) -> NDArray[np.int64]:
        return values.astype(np.int64, copy=False)

    def linear(self, rows: NDArray[Any], weight: NDArray[Any], onto: Any = None) -> NDArray[Any]:
        product = rows @ weight.T
        return product if onto is None else np.add(product, onto, out=product)

    def relu(self, rows: NDArray[Any]) -> NDArray[Any]:
        return np.maximum(rows, 0)

    def take(self, table: NDArray[Any], indices: NDArray[np.int64]) -> NDArray[Any]:
        return table.take(indices, axis=0)

    def pick(self, rows: NDArray[Any], columns: NDArray[np.int64]) -> NDArray[Any]:
        return np.take_along_axis(rows, columns, axis=1)

    def gather(self, table: NDArray[Any], lookup: Lookup) -> NDArray[Any]:
        return table.take(lookup.rows, axis=0)

    def total(self, rows: NDArray[Any], lookup: Lookup) -> NDArray[Any]:
        table = np.zeros((lookup.size, rows.shape[1]), rows.dtype)
        _add_rows(table, lookup.rows, rows)
        return table

    def spread(self, logits: NDArray[Any], indices: NDArray[np.int64], size: int) -> NDArray[Any]:
        spread = np.full(size, RULED_OUT, logits.dtype)
        spread[indices] = logits
        return spread


@kernel
def _add_rows(table: NDArray[Any], indices: NDArray[np.int32], rows: NDArray[Any]) -> None:
    for i in range(len(indices)):
        total, row = table[indices[i]], rows[i]
        for column in range(len(row)):
            total[column] += row[column]
