"""Checks of what `reset` and `step` are given. Kernels check no index, so they get our own copy."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speedgaps_env._core.boards import SEEDS
from speedgaps_env._core.state import LAST_DEAL
from speedgaps_env._jit import Flags, Numbers, Records, inline
from speedgaps_env.errors import InputError, as_array, as_scalar, brief, one_of, whole_number
from speedgaps_env.game import Game

Info = dict[str, Any]
"""An env's info, or the options of its `reset`."""


def options(given: Any, *known: str) -> dict[str, Any]:
    """The options of a `reset` that are not None."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InputError(f"options must be a dict, not {brief(given)}")
    for name in given:
        one_of("a reset option", name, known)
    return {name: value for name, value in given.items() if value is not None}


def seed(given: Any) -> int:
    return whole_number("seed", as_scalar(given), 0)


def deal(given: Any) -> int:
    return whole_number("deal", as_scalar(given), 0, LAST_DEAL)


def position(game: Game, text: Any) -> Records:
    """A new `(1,)` state, so that bad text loses no game in play."""
    states = game.new_states(1)
    game.read_position(states[0], text)
    return states


def is_list(value: Any) -> bool:
    """Whether a value is one for each board, and not one for all."""
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0


def seeds(given: Any, count: int) -> tuple[Flags, NDArray[np.uint64]]:
    """Which of `count` boards get a seed, and the seeds.

    One number gives each board a random 64-bit seed. With Gymnasium's `seed + i`, runs that are
    seeded 0 and 1 would play nearly the same deals.
    """
    if given is None:
        return np.zeros(count, np.bool_), np.zeros(count, np.uint64)
    if not is_list(given):
        generator = np.random.PCG64(seed(given))  # NumPy guarantees its stream.
        return np.ones(count, np.bool_), generator.random_raw(count)
    _check_length("seed", given, count)
    seeded = [one is not None for one in given]
    each = [0 if one is None else seed(one) % SEEDS for one in given]
    return np.array(seeded), np.array(each, np.uint64)


def deals(given: Any, count: int) -> Numbers:
    if is_list(given):
        return whole_numbers("deal", given, count, LAST_DEAL)
    return np.full(count, deal(given))


def positions(game: Game, texts: Any, chosen: Flags) -> Records:
    """One state for all, or one for each chosen board."""
    if not is_list(texts):
        return position(game, texts)
    _check_length("position", texts, len(chosen))
    states = game.new_states(int(chosen.sum()))
    for state, board in zip(states, np.flatnonzero(chosen), strict=True):
        try:
            game.read_position(state, texts[board])
        except InputError as error:
            raise type(error)(f"board {board}: {error}") from None
    return states


def whole_numbers(name: str, values: Any, count: int, high: int) -> Numbers:
    """A number from 0 to `high` for each of `count` boards."""
    if isinstance(values, list | tuple):  # NumPy would read a True among them as 1.
        values = [
            whole_number(f"the {name} of board {board}", as_scalar(value), 0, high)
            for board, value in enumerate(values)
        ]
    given = as_array(name, values)
    if given.shape != (count,) or given.dtype.kind not in "iu":
        raise InputError(
            f"expected one {name} for each board: whole numbers of shape ({count},), "
            f"not {given.dtype} of shape {given.shape}"
        )
    numbers = given.astype(np.int64)
    board = _first_outside(numbers, high)
    if board >= 0:
        whole_number(f"the {name} of board {board}", given[board].item(), 0, high)
    return numbers


def flags(name: str, values: Any, count: int) -> Flags:
    given = as_array(name, values).copy()
    if given.shape != (count,) or given.dtype != np.bool_:
        raise InputError(
            f"{name} must be bool of shape ({count},), not {given.dtype} of shape {given.shape}"
        )
    return given


def _check_length(name: str, values: Any, count: int) -> None:
    if len(values) != count:
        raise InputError(f"expected one {name} or {count}, not {len(values)}")


@inline
def _first_outside(numbers: Numbers, high: int) -> int:
    """The index of the first number below 0 or above `high`, or -1."""
    signs = 0
    for i in range(len(numbers)):  # With no way out, this loop checks eight numbers at a time.
        signs |= numbers[i] | (high - numbers[i])
    if signs < 0:
        for i in range(len(numbers)):
            if not 0 <= numbers[i] <= high:
                return i
    return -1
