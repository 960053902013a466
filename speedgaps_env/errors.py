"""The errors that a user's mistake raises, and the checks of arguments that raise them."""

import importlib
import math
import numbers
import operator
import os
import reprlib
from collections.abc import Collection
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np


class InputError(ValueError):
    """Something that the user gave is wrong. Commands print these without a traceback."""


class PositionError(InputError):
    """Position text that describes no position of this game."""


class IllegalActionError(InputError):
    """A move that the rules forbid on this board."""


class UnknownNameError(InputError, KeyError):
    """A name that a result or a comparison does not hold."""

    def __init__(self, kind: str, name: object, known: Collection[str]) -> None:
        super().__init__(kind, name, known)

    def __str__(self) -> str:
        kind, name, known = self.args
        return f"there is no {kind} {brief(name)} here, only {', '.join(map(repr, known))}"


class MissingExtraError(ImportError):
    """A feature needs an optional dependency that is not installed."""


def brief(value: Any) -> str:
    """A `repr` short enough for a message."""
    if isinstance(value, int) and value.bit_length() > 256:
        return "a number of more than 70 digits"
    return reprlib.repr(value)


def whole_number(name: str, value: Any, low: int, high: int | None = None) -> int:
    """`value` as an int from `low` to `high`, both included."""
    is_whole = isinstance(value, int | np.integer) and not isinstance(value, bool)
    if not is_whole or value < low or (high is not None and value > high):
        span = f"of {low:,} or more" if high is None else f"from {low:,} to {high:,}"
        raise InputError(f"{name} must be a whole number {span}, not {brief(value)}")
    return int(value)


def fraction(name: str, value: Any) -> float:
    """`value` as a float from 0 to 1."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not is_number or not 0 <= value <= 1:
        raise InputError(f"{name} must be a number from 0 to 1, not {brief(value)}")
    return float(value)


def one_of(name: str, value: Any, choices: Collection[str | None]) -> None:
    if not isinstance(value, str | None) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise InputError(f"{name} must be one of {listed}, not {brief(value)}")


def true_or_false(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {brief(value)}")
    return bool(value)


def as_path(name: str, value: Any) -> Path:
    if not isinstance(value, str | os.PathLike) or value == "":
        raise InputError(f"{name} must be a path, not {brief(value)}")
    return Path(os.path.expanduser(value))  # noqa: PTH111 - That of `Path` raises for `~nobody`.


def as_scalar(value: Any) -> Any:
    """The Python number in an array of one element, from any framework. All else stays as it is."""
    if hasattr(value, "item"):
        holds_one = math.prod(value.shape) == 1 and getattr(value.dtype, "kind", "i") in "biuf"
        return value.item() if holds_one else value
    if hasattr(value, "__index__") and type(value) is not bool:
        return operator.index(value)
    return value


def as_array(name: str, values: Any) -> np.ndarray:
    try:
        return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)
    except (ValueError, TypeError):
        raise InputError(f"{name} must be rows of equal length, not {brief(values)}") from None


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"{error.name or module} is not installed. It comes with the '{extra}' extra: "
            f'run pip install ".[{extra}]" in a clone of speedgaps'
        ) from error
