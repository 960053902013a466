"""A trained network on disk: `NAME.safetensors` and `NAME.json`. Loading runs no code."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NotRequired, Self, TypedDict

import msgspec
import numpy as np

from speedgaps_agents import _migrations
from speedgaps_agents._io.documents import checking, encode_document, read_document
from speedgaps_agents.networks.architecture import Policy
from speedgaps_agents.networks.tensor_files import TensorFile
from speedgaps_agents.task import Task
from speedgaps_env._core.files import write_atomically
from speedgaps_env._jit import Floats32
from speedgaps_env.errors import InputError
from speedgaps_env.game import Game

FORMAT = 3
RELATIONAL = "lookahead", "relational"
"""The policies whose networks play every variant of their game."""

Matrices = dict[str, Floats32]


class Stage(TypedDict):
    """One training that a network went through. A count of steps is None if it is not known."""

    command: str
    steps: int | None
    """The steps until these weights, which were the training's best."""
    total_steps: int | None
    """The steps of the whole training."""
    seconds: float
    """The processor time spent learning, until these weights."""
    validation_win_rate: float
    turns: NotRequired[int]
    """Where the steps are not known: the learner's turns, which leave out its forced moves."""


class _Description(msgspec.Struct):
    policy: Policy
    width: int
    layers: int
    env: str
    rules: dict[str, Any]
    history: list[Stage]


@dataclass(frozen=True)
class Weights:
    """A network's matrices, with the shape of the network and how it was trained."""

    policy: Policy
    width: int
    layers: int
    task: Task
    """What the network was last trained on."""
    matrices: Matrices
    history: list[Stage]

    def files(self, path: Path) -> dict[Path, bytes]:
        """What `save` writes."""
        description = _Description(
            self.policy, self.width, self.layers, self.task.env, self.task.rules, self.history
        )
        return {
            path: TensorFile(self.matrices).encode(),
            path.with_suffix(".json"): encode_document(FORMAT, msgspec.structs.asdict(description)),
        }

    def save(self, path: Path) -> None:
        for file, content in self.files(path).items():
            write_atomically(file, content)

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read both files. `loading.networks.load_network` also checks the matrices' shapes."""
        if not path.is_file():
            raise InputError(f"{path} is missing")
        description = path.with_suffix(".json")
        document = read_document(description, dict, range(1, FORMAT + 1))
        with checking(description):
            stored = msgspec.convert(_migrations.weights(document), _Description)
            task = Task(stored.env, stored.rules)
        file = TensorFile.read(path)
        for matrix in file.tensors.values():
            if matrix.dtype.kind != "f" or not np.isfinite(matrix).all():
                raise InputError(f"{path} holds weights that are not finite numbers")
        file.verify(path)
        return cls(stored.policy, stored.width, stored.layers, task, file.tensors, stored.history)

    def check_plays(self, game: Game, name: str) -> None:
        """Raise unless this network, which the user called `name`, can play `game`."""
        trained = self.task.game
        if type(game) is not type(trained):
            fits = False
        elif self.task.on_features:
            fits = game.features.slots == trained.features.slots
        else:
            fits = self.policy in RELATIONAL or game.observation_sizes == trained.observation_sizes
        if not fits:
            raise InputError(
                f"{name} cannot play {game}: its {self.policy} network was made for {self.task}"
            )
