"""All that a run needs to go on exactly as if it had not stopped, in one safetensors file."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

import msgspec
import torch

from speedgaps_agents import _migrations
from speedgaps_agents._io.curves import CurvePoint
from speedgaps_agents._io.documents import parse_document
from speedgaps_agents.networks.tensor_files import TensorFile
from speedgaps_agents.networks.weights import Matrices
from speedgaps_agents.runs import WEIGHTS
from speedgaps_agents.training.learner import Learner
from speedgaps_agents.training.module import is_out_of_memory
from speedgaps_env._core.files import write_atomically
from speedgaps_env.errors import InputError

FORMAT = 3
CHECKPOINT = "checkpoint.safetensors"
_START_AGAIN = "A new run can start from the best weights, with --init-from"
_AUTORESET_FIELDS = "seed", "deals_drawn", "steps", "unpaid"


@dataclass
class Progress:
    """What the training loop has seen so far."""

    seconds: float = 0.0
    curve: list[CurvePoint] = field(default_factory=list)
    best_score: float = -1.0
    best_point: int = 0
    """The index in `curve` of the best weights."""
    best: Matrices = field(default_factory=dict)


class _Metadata(msgspec.Struct):
    format: int
    steps: Annotated[int, msgspec.Meta(ge=0)]
    progress: Progress
    positions: list[str]


def save(folder: Path, learner: Learner, progress: Progress) -> None:
    envs = learner.envs
    tensors: dict[str, Any] = {"deals": envs.states["deal"].copy()}
    for name in _AUTORESET_FIELDS:
        tensors[f"seats/{name}"] = envs.autoresets[name].copy()
    for name, matrix in learner.network.export().items():
        tensors[f"network/{name}"] = matrix
    for name, matrix in progress.best.items():
        tensors[f"best/{name}"] = matrix
    for index, momentum in enumerate(learner.momenta):
        tensors[f"optimizer/{index}/momentum"] = momentum.cpu().numpy()
    metadata = {
        "format": FORMAT,
        "steps": learner.steps,
        "progress": {name: value for name, value in vars(progress).items() if name != "best"},
        "positions": [envs.game.write_position(state) for state in envs.states],
    }
    write_atomically(folder / CHECKPOINT, TensorFile(tensors, json.dumps(metadata)).encode())


def steps_done(folder: Path) -> int:
    """How far the run has come. Raises if it cannot go on from there."""
    if (folder / CHECKPOINT).exists():
        metadata, _ = _read(folder / CHECKPOINT)
        return metadata.steps
    if (folder / WEIGHTS).exists():
        raise InputError(f"{folder} has no {CHECKPOINT} to resume from. {_START_AGAIN}")
    return 0


def restore(folder: Path, learner: Learner) -> Progress:
    path = folder / CHECKPOINT
    metadata, tensors = _read(path)
    try:
        return _restore(metadata, tensors, learner)
    except (LookupError, TypeError, ValueError, RuntimeError) as error:
        if is_out_of_memory(error):
            raise
        raise InputError(f"{path} is damaged or belongs to another run: {error!r}") from None


def _read(path: Path) -> tuple[_Metadata, dict[str, Any]]:
    try:
        file = TensorFile.read(path)
        file.verify(path)
        metadata = parse_document(file.text, _Metadata, range(1, FORMAT + 1), path)
        if file.checksum is None and _migrations.checkpoint_has_checksum(metadata.format):
            raise InputError(f"{path} is damaged: its checksum is missing")
    except InputError as error:
        raise InputError(f"{error}. {_START_AGAIN}") from None
    return metadata, _migrations.checkpoint(metadata.format, file.tensors)


def _restore(metadata: _Metadata, tensors: dict[str, Any], learner: Learner) -> Progress:
    def under(prefix: str) -> dict[str, Any]:
        names = [name for name in tensors if name.startswith(prefix)]
        return {name.removeprefix(prefix): tensors[name] for name in names}

    learner.steps = metadata.steps
    learner.network.load_matrices(under("network/"))
    for name, momentum in under("optimizer/").items():
        index = int(name.removesuffix("/momentum"))
        learner.momenta[index].copy_(torch.tensor(momentum))
    learner.envs.reset(options={"position": metadata.positions, "deal": tensors["deals"]})
    for name in _AUTORESET_FIELDS:
        learner.envs.autoresets[name] = tensors[f"seats/{name}"]
    return replace(metadata.progress, best=under("best/"))
