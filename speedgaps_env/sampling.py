"""Random legal actions for a batch of masks, compiled: in NumPy they cost as much as the step."""

import os
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from speedgaps_env._core import rng
from speedgaps_env._jit import count_bits, inline, kernel, nonzero_of_16
from speedgaps_env.errors import InputError, as_array, whole_number

__all__ = ["ActionSampler"]

NO_ACTION = -1


class ActionSampler:
    """Draws uniformly among each board's legal actions: `sampler(info["action_mask"])`.

    Args:
        seed: Fixes the actions. With None they differ from run to run.
    """

    def __init__(self, seed: int | None = None) -> None:
        if seed is None:
            seed = int.from_bytes(os.urandom(8))
        self._seed = np.uint64(whole_number("seed", seed, 0) % 2**64)
        self._drawn = 0

    def __call__(self, masks: ArrayLike) -> NDArray[np.int64]:
        """`(batch, num_actions)` masks of int8 or bool give `(batch,) int64` actions."""
        given = as_array("masks", masks)
        if given.ndim != 2 or given.dtype.kind not in "biu":
            raise InputError(
                "masks must be int8 or bool of shape (batch, num_actions), "
                f"not {given.dtype} of shape {given.shape}. "
                "For a single env there is env.action_space.sample(mask)"
            )
        flags = as_flags(given)
        actions = np.empty(len(flags), np.int64)
        empty = _sample(flags, self._seed, self._drawn, actions)
        if empty >= 0:
            raise InputError(f"mask {empty} allows no action")
        self._drawn += len(actions)
        return actions


def as_flags(masks: NDArray[Any]) -> NDArray[np.int8]:
    """`(batch, num_actions)` masks as `choose` reads them."""
    flags = np.ascontiguousarray(masks if masks.itemsize == 1 else masks != 0).view(np.int8)
    return np.pad(flags, [(0, 0), (0, 16)]) if flags.shape[1] < 16 else flags


@inline
def choose(mask: NDArray[np.int8], key: np.uint64, counter: int) -> int:
    """A uniformly random index where `mask`, of 16 bytes or more, is not 0; or NO_ACTION."""
    count = 0
    for start in range(0, len(mask), 16):
        count += count_bits(_bits(mask, start))
    # Where the chosen bit lies cannot be predicted, so both searches select and never branch.
    skip = rng.below(key, counter, count)
    index = bits = left = 0
    for start in range(0, len(mask), 16):
        here = _bits(mask, start)
        index, bits, left = (start, here, skip) if skip >= 0 else (index, bits, left)
        skip -= count_bits(here)
    for half in 8, 4, 2, 1:
        lower = count_bits(bits & ((1 << half) - 1))
        upper = left >= lower
        index += half * upper
        bits >>= half * upper
        left -= lower * upper
    return index if count else NO_ACTION


@inline
def _bits(mask: NDArray[np.int8], start: int) -> int:
    """Up to 16 entries of a mask as bits. The last load overlaps the one before it."""
    loaded = min(start, len(mask) - 16)
    return nonzero_of_16(mask, loaded) >> (start - loaded)


@kernel
def _sample(masks: NDArray[np.int8], seed: np.uint64, drawn: int, out: NDArray[np.int64]) -> int:
    """Fill `out`. Returns the first row that allows nothing, or -1."""
    key = rng.stream(seed, rng.CHOICE)
    for row in range(len(masks)):
        out[row] = choose(masks[row], key, drawn + row)
        if out[row] == NO_ACTION:
            return row
    return -1
