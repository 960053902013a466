"""A trained network on disk: `NAME.safetensors` and `NAME.json`. Loading runs no code."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from speedgaps_agents import _migrations
from speedgaps_agents._io.documents import checking, encode_document, read_document
from speedgaps_agents.networks.architecture import RELATIONAL, Architecture, Policy
from speedgaps_agents.networks.tensor_files import TensorFile
from speedgaps_agents.task import Task
from speedgaps_env._core.files import write_atomically
from speedgaps_env.errors import InputError

FORMAT = 3


class _Description(msgspec.Struct):
    policy: Policy
    width: int
    layers: int
    env: str
    rules: dict[str, Any]
    history: list[dict[str, Any]]


@dataclass(frozen=True)
class Weights:
    architecture: Architecture
    task: Task
    """What it was last trained on."""
    matrices: dict[str, NDArray[np.float32]]
    history: list[dict[str, Any]]
    """Each training that it went through: `command`, `steps`, `seconds`, `validation_win_rate`."""

    def files(self, path: Path) -> dict[Path, bytes]:
        """What `save` writes."""
        content = {"env": self.task.env, "rules": self.task.rules, "history": self.history}
        description = encode_document(FORMAT, self.architecture.settings | content)
        return {path: TensorFile(self.matrices).encode(), path.with_suffix(".json"): description}

    def save(self, path: Path) -> None:
        for file, content in self.files(path).items():
            write_atomically(file, content)

    @classmethod
    def load(cls, path: Path) -> Self:
        if not path.is_file():
            raise InputError(f"{path} is missing")
        description = path.with_suffix(".json")
        document = read_document(description, dict, range(1, FORMAT + 1))
        with checking(description):
            stored = msgspec.convert(_migrations.weights(document), _Description)
            task = Task(stored.env, stored.rules)
            architecture = Architecture.for_task(task, stored.policy, stored.width, stored.layers)
        file = TensorFile.read(path)
        matrices = file.tensors
        if {name: m.shape for name, m in matrices.items()} != architecture.shapes(task.game):
            raise InputError(f"{path} does not hold the network that {description.name} describes")
        if not all(m.dtype.kind == "f" and np.isfinite(m).all() for m in matrices.values()):
            raise InputError(f"{path} holds weights that are not finite numbers")
        file.verify(path)
        return cls(architecture, task, matrices, stored.history)

    def as_policy(self, policy: Policy) -> Self:
        """One relational network as the other. New features get no weight, and lost ones go.

        Any other network comes back as it is.
        """
        if not (self.architecture.is_relational and policy in RELATIONAL):
            return self
        architecture = replace(self.architecture, policy=policy)
        embed = np.zeros(architecture.shapes(self.task.game)["embed"], np.float32)
        shared = min(embed.shape[1], self.matrices["embed"].shape[1])
        embed[:, :shared] = self.matrices["embed"][:, :shared]
        return replace(self, architecture=architecture, matrices=self.matrices | {"embed": embed})

    def check_plays(self, game: Any, name: str) -> None:
        """Raise unless this network, which the user called `name`, can play `game`."""
        trained, architecture = self.task.game, self.architecture
        if type(game) is not type(trained):
            fits = False
        elif architecture.observation == "features":
            fits = game.features.slots == trained.features.slots
        else:
            same_inputs = game.observation_sizes == trained.observation_sizes
            fits = same_inputs or architecture.is_relational
        if not fits:
            raise InputError(
                f"{name} cannot play {game}: its {self.architecture.policy} network was "
                f"made for {self.task}"
            )
