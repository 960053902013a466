"""The oracle's sampled half: the chance of winning from a shuffle, and that table's file."""

import json
import zlib
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from speedgaps_agents import _migrations
from speedgaps_agents._io.documents import checking, parse_document
from speedgaps_agents.oracle.classes import class_lengths
from speedgaps_env._jit import Floats
from speedgaps_env.gaps.env import Gaps

FORMAT = 2
WON_CLASS = -1
"""The class of the won board."""
DEAL = -1
"""The column of a fresh deal. It takes the place of the won class, which is never shuffled."""
Z95 = 1.959964

_Chance = Annotated[float, msgspec.Meta(ge=0, le=1)]
_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**53)]


class _Stored(msgspec.Struct):
    """What is read of the file. Its `crc32` covers all its other fields, in their order."""

    rules: dict[str, Any]
    precision: float
    unknown: _Count
    biases: list[_Chance] | None
    means: list[list[_Chance]]
    errors: list[list[_Chance]]
    samples: list[list[_Count]]


@dataclass(frozen=True, eq=False)
class Table:
    """The chance of winning from cards that are about to be scattered.

    `means`, `errors` and `samples` are `(game.shuffles + 1, classes)`. A row is the shuffles left
    afterwards. A column is the class that is shuffled, or `DEAL`. The last row has only `DEAL`.

    Args:
        game: The rules.
        means: The chance of winning.
        errors: The standard error of each mean, which includes those of the rows above.
        samples: The boards that were searched for each mean.
        unknown: The boards left out of the whole table because they were past the memory limit.
        precision: The `sampling_margin` that was asked for.
        biases: For each row, how much too high its `DEAL` is on average, because best play picks
            the classes whose samples were lucky. None until it has been measured.
    """

    game: Gaps
    means: Floats
    errors: Floats
    samples: NDArray[np.int64]
    unknown: int
    precision: float
    biases: Floats | None = None

    @property
    def command(self) -> str:
        """The command that builds this table."""
        return (
            f"speedgaps table --ranks {self.game.ranks} --shuffles {self.game.shuffles} "
            f"--redeal-gaps {self.game.redeal_gaps} --precision {self.precision}"
        )

    @property
    def optimum(self) -> float:
        """The chance that best play wins a fresh deal."""
        return float(self.means[-1, DEAL])

    @property
    def optimum_error(self) -> float:
        """The standard error of `optimum`, raised so that its 95% interval grows by the bias."""
        assert self.biases is not None
        return (self.sampling_margin + float(self.biases[-1])) / Z95

    @property
    def sampling_margin(self) -> float:
        """The half-width of the 95% interval of `optimum`, if it had no bias."""
        return Z95 * float(self.errors[-1, DEAL])

    def up_to(self, shuffles: int) -> Self:
        """The table of the same game with fewer shuffles."""
        rows = slice(shuffles + 1)
        return replace(
            self,
            game=replace(self.game, shuffles=shuffles),
            means=self.means[rows],
            errors=self.errors[rows],
            samples=self.samples[rows],
            biases=None if self.biases is None else self.biases[rows],
        )

    def to_json(self) -> str:
        """The table's file, with a line for each field."""
        content = {
            "format": FORMAT,
            "command": self.command,
            "rules": self.game.rules,
            "precision": self.precision,
            "unknown": self.unknown,
            "biases": None if self.biases is None else self.biases.tolist(),
            "means": self.means.tolist(),
            "errors": self.errors.tolist(),
            "samples": self.samples.tolist(),
        }
        content["crc32"] = _checksum(content)
        lines = [f"{json.dumps(name)}: {json.dumps(value)}" for name, value in content.items()]
        return "{\n" + ",\n".join(lines) + "\n}\n"

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """The inverse of `to_json`. Anything else raises `InputError`."""
        content = parse_document(text, dict, range(1, FORMAT + 1), "the table")
        with checking("the table"):
            if content.pop("crc32", None) != _checksum(content):
                raise ValueError("its checksum is wrong")
            stored = msgspec.convert(_migrations.oracle_table(content), _Stored)
            game = Gaps.from_rules(stored.rules)
            rows = game.shuffles + 1
            means, errors, samples = np.array([stored.means, stored.errors, stored.samples], float)
            if means.shape != (rows, len(class_lengths(game.ranks))):
                raise ValueError(f"its shape does not fit {game}")
            biases = None if stored.biases is None else np.reshape(stored.biases, rows)
        counts = samples.astype(np.int64)
        return cls(game, means, errors, counts, stored.unknown, stored.precision, biases)


def of_blocked_boards(entries: Floats, won: float) -> Floats:
    """A table's means or errors, by a blocked board's shuffles left and class.

    Such a board takes the entry for one shuffle fewer. With no shuffle left it is lost, and has 0.
    """
    blocked = np.zeros_like(entries)
    blocked[1:] = entries[:-1]
    blocked[:, WON_CLASS] = won
    return blocked


def _checksum(content: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(content).encode())
