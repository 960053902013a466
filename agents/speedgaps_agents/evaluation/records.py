"""The base of all result records, and how they become JSON and back.

A record's fields are its description in a file too, so each result is described once.
"""

from typing import Any, TypeVar

import msgspec
import numpy as np

GAME = np.dtype(
    [("deal", "i8"), ("won", "?"), ("steps", "i4"), ("placed", "i1"), ("illegal_actions", "i4")]
)
"""What a result keeps of each game."""

AnyRecord = TypeVar("AnyRecord", bound="Record")


class Record(msgspec.Struct, frozen=True, eq=False, dict=True):
    def __repr__(self) -> str:
        """The figures, without the arrays and the lists behind them."""
        fields = msgspec.structs.asdict(self).items()
        shown = [f"{name}={value!r}" for name, value in fields if isinstance(value, int | float)]
        return f"{type(self).__name__}({', '.join(shown)})"

    def require_numbers(self, field: str, low: float, high: float) -> None:
        """Check an array that may have come from a file."""
        array = getattr(self, field)
        if array is None:
            return
        if array.dtype.kind not in "biuf" or not ((array >= low) & (array <= high)).all():
            raise ValueError(f"{field} must be numbers from {low} to {high}")


def to_json(record: Record) -> dict[str, Any]:
    """A record as dicts and lists. An array with named fields becomes a dict of columns."""
    return msgspec.to_builtins(record, builtin_types=None, enc_hook=_encode_array)


def from_json(content: dict[str, Any], kind: type[AnyRecord]) -> AnyRecord:
    """The inverse of `to_json`. Keys that the record lacks are passed over."""
    return msgspec.convert(content, kind, dec_hook=_decode_array)


def _encode_array(array: np.ndarray) -> Any:
    if array.dtype.names:
        return {name: array[name].astype(int).tolist() for name in array.dtype.names}
    return array.tolist()


def _decode_array(_: type, given: Any) -> np.ndarray:
    if not isinstance(given, dict):
        return np.asarray(given)
    games = np.zeros(len(given.get("won", ())), GAME)
    for name in GAME.names or ():
        column = np.asarray(given.get(name))
        if column.shape != games.shape or column.dtype.kind not in "biu":
            raise ValueError(f"the games do not add up: {name} needs a whole number for each")
        games[name] = column
        if (games[name] != column).any() or (column < 0).any():
            raise ValueError(f"a number of {name} is out of range")
    return games
