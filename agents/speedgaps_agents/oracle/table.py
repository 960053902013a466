"""The sampled half of the oracle, and its file format."""

import json
import zlib
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from speedgaps_agents._io.documents import checking, parse_document
from speedgaps_agents.oracle.classes import class_lengths
from speedgaps_env.gaps.env import Gaps

FORMAT = 1
DEAL = -1
"""The column of a fresh deal. It takes the place of the won class, which is never shuffled."""
Z95 = 1.959964
_ARRAYS = "means", "errors", "samples"
_Chance = Annotated[float, msgspec.Meta(ge=0, le=1)]
_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**53)]


class _Stored(msgspec.Struct):
    """The file. The checksum covers the other fields, in this order."""

    format: int
    command: str
    rules: dict[str, Any]
    precision: float
    unknown: _Count
    means: list[list[_Chance]]
    errors: list[list[_Chance]]
    samples: list[list[_Count]]
    crc32: int


@dataclass(frozen=True, eq=False)
class Table:
    """The chance of winning from cards that are about to be scattered.

    The arrays are `(game.shuffles + 1, classes)`: a row for the shuffles left afterwards, and a
    column for the class that is shuffled, or `DEAL`. Of the last row only `DEAL` is used.

    Args:
        game: The rules.
        means: The chance of winning.
        errors: Its standard error, that of the rows above included.
        samples: The boards that were searched for it.
        unknown: The boards left out of the whole table because they were past the memory limit.
        precision: What was asked for: the half-width of the optimum's 95% interval.
    """

    game: Gaps
    means: NDArray[np.float64]
    errors: NDArray[np.float64]
    samples: NDArray[np.int64]
    unknown: int
    precision: float

    @property
    def command(self) -> str:
        """The command that builds this table."""
        return (
            f"speedgaps table --ranks {self.game.ranks} --shuffles {self.game.shuffles} "
            f"--redeal-gaps {self.game.redeal_gaps} --precision {self.precision}"
        )

    @property
    def margin(self) -> float:
        """The half-width of the optimum's 95% interval."""
        return Z95 * float(self.errors[-1, DEAL])

    def up_to(self, shuffles: int) -> Self:
        """The table of the same game with fewer shuffles."""
        arrays = {name: getattr(self, name)[: shuffles + 1] for name in _ARRAYS}
        return replace(self, game=replace(self.game, shuffles=shuffles), **arrays)

    def to_json(self) -> str:
        content = {
            "format": FORMAT,
            "command": self.command,
            "rules": self.game.rules,
            "precision": self.precision,
            "unknown": self.unknown,
        } | {name: getattr(self, name).tolist() for name in _ARRAYS}
        content["crc32"] = _checksum(content)
        lines = [f"{json.dumps(name)}: {json.dumps(value)}" for name, value in content.items()]
        return "{\n" + ",\n".join(lines) + "\n}\n"

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """The inverse of `to_json`. Anything else raises `InputError`."""
        stored = parse_document(text, _Stored, [FORMAT], "the table")
        with checking("the table"):
            content = msgspec.structs.asdict(stored)
            if content.pop("crc32") != _checksum(content):
                raise ValueError("its checksum is wrong")
            game = Gaps.from_rules(stored.rules)
            means, errors, samples = np.array([content[name] for name in _ARRAYS], float)
            if means.shape != (game.shuffles + 1, len(class_lengths(game.ranks))):
                raise ValueError(f"its shape does not fit {game}")
        return cls(game, means, errors, samples.astype(np.int64), stored.unknown, stored.precision)


def blocked_values(means: NDArray[np.float64]) -> NDArray[np.float64]:
    """`(shuffles + 1, classes)`: the value of a blocked board, by its shuffles left and class."""
    values = np.zeros_like(means)
    values[1:] = means[:-1]
    values[:, -1] = 1
    return values


def _checksum(content: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(content).encode())
