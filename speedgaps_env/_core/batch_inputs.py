"""Checks of what a vector env is given for each of its boards."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speedgaps_env._core.batch import Records
from speedgaps_env._core.boards import SEEDS, Boards
from speedgaps_env._core.state import LAST_DEAL
from speedgaps_env._jit import inline
from speedgaps_env.errors import InputError, as_array, as_scalar, whole_number

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class BatchInputs:
    """Turns a value for each of `count` boards into an array of our own that kernels can trust."""

    count: int

    def whole_numbers(self, name: str, values: Any, high: int) -> NDArray[np.int64]:
        if isinstance(values, list | tuple):  # NumPy would read a True among them as 1.
            values = [
                whole_number(f"the {name} of board {board}", as_scalar(value), 0, high)
                for board, value in enumerate(values)
            ]
        given = as_array(name, values)
        if given.shape != (self.count,) or given.dtype.kind not in "iu":
            raise InputError(
                f"expected one {name} for each board: whole numbers of shape ({self.count},), "
                f"not {given.dtype} of shape {given.shape}"
            )
        numbers = given.astype(np.int64)
        board = _first_outside(numbers, high)
        if board >= 0:
            whole_number(f"the {name} of board {board}", given[board].item(), 0, high)
        return numbers

    def flags(self, name: str, values: Any) -> Flags:
        flags = as_array(name, values).copy()
        if flags.shape != (self.count,) or flags.dtype != np.bool_:
            raise InputError(
                f"{name} must be bool of shape ({self.count},), "
                f"not {flags.dtype} of shape {flags.shape}"
            )
        return flags

    def deals(self, deals: Any) -> NDArray[np.int64]:
        if np.isscalar(deals):
            return np.full(self.count, whole_number("deal", deals, 0, LAST_DEAL))
        return self.whole_numbers("deal", deals, LAST_DEAL)

    def positions(self, boards: Boards, texts: Any, chosen: Flags) -> Records:
        """One state for all, or one for each chosen board."""
        if not self._is_list("position", texts):
            return boards.read_position(texts)
        states = boards.game.new_states(int(chosen.sum()))
        for state, board in zip(states, np.flatnonzero(chosen), strict=True):
            try:
                boards.game.read_position(state, texts[board])
            except InputError as error:
                raise type(error)(f"board {board}: {error}") from None
        return states

    def seeds(self, seed: Any) -> tuple[Flags, NDArray[np.uint64]]:
        """Which boards get a seed, and the seeds.

        One number gives each board a random 64-bit seed. With Gymnasium's `seed + i`, runs that
        are seeded 0 and 1 would play nearly the same deals.
        """
        if seed is None:
            return np.zeros(self.count, np.bool_), np.zeros(self.count, np.uint64)
        if not self._is_list("seed", seed):
            generator = np.random.PCG64(whole_number("seed", seed, 0))  # NumPy keeps it stable.
            return np.ones(self.count, np.bool_), generator.random_raw(self.count)
        each = [0 if one is None else whole_number("seed", one, 0) % SEEDS for one in seed]
        return np.array([one is not None for one in seed]), np.array(each, np.uint64)

    def _is_list(self, name: str, value: Any) -> bool:
        is_list = isinstance(value, list | tuple | np.ndarray) and not _is_0d(value)
        if is_list and len(value) != self.count:
            raise InputError(f"expected one {name} or {self.count}, not {len(value)}")
        return is_list


def _is_0d(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == 0


@inline
def _first_outside(numbers: NDArray[np.int64], high: int) -> int:
    """The index of the first number below 0 or above `high`, or -1."""
    signs = 0
    for i in range(len(numbers)):  # With no way out, this loop checks eight numbers at a time.
        signs |= numbers[i] | high - numbers[i]
    if signs < 0:
        for i in range(len(numbers)):
            if not 0 <= numbers[i] <= high:
                return i
    return -1
