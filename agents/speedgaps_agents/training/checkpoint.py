"""All that a run needs to go on exactly as if it had not stopped, in one safetensors file."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
import torch
from numpy.typing import NDArray

from speedgaps_agents._io.documents import parse_document
from speedgaps_agents.networks.tensor_files import TensorFile
from speedgaps_agents.runs import WEIGHTS, CurvePoint
from speedgaps_agents.training import devices
from speedgaps_agents.training.learner import Learner
from speedgaps_env._core.files import write_atomically
from speedgaps_env.errors import InputError

FORMAT = 2
"""Format 1 has no checksum, no generator of a GPU, and no `unpaid`."""
CHECKPOINT = "checkpoint.safetensors"
_START_AGAIN = "A new run can start from the best weights, with --init-from"
_AUTORESET = "seed", "deals_drawn", "steps", "unpaid"


@dataclass
class Progress:
    """What the training loop has seen so far."""

    seconds: float = 0.0
    curve: list[CurvePoint] = field(default_factory=list)
    best_score: float = -1.0
    best_point: int = 0
    """Its index in `curve`."""
    best: dict[str, NDArray[np.float32]] = field(default_factory=dict)


class _Metadata(msgspec.Struct):
    format: int
    steps: Annotated[int, msgspec.Meta(ge=0)]
    progress: Progress
    positions: list[str]
    numpy_position: Annotated[int, msgspec.Meta(ge=0, le=624)]  # NumPy does not check it.


def save(folder: Path, learner: Learner, progress: Progress) -> None:
    envs, numpy_state = learner.envs, np.random.get_state(legacy=False)  # noqa: NPY002 - SB3's.
    tensors = {f"network/{name}": matrix for name, matrix in learner.network.export().items()}
    tensors |= {f"best/{name}": matrix for name, matrix in progress.best.items()}
    for index, state in learner.optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{index}/{name}": v.cpu().numpy() for name, v in state.items()}
    tensors |= {f"seats/{name}": envs.autoresets[name].copy() for name in _AUTORESET}
    tensors["deals"] = envs.states["deal"].copy()
    for name, state in devices.generator_states(learner.device).items():
        tensors[f"random/{name}"] = state.numpy()
    tensors["random/numpy"] = numpy_state["state"]["key"]
    content = {
        "format": FORMAT,
        "steps": learner.steps,
        "progress": {name: value for name, value in vars(progress).items() if name != "best"},
        "positions": [envs.game.write_position(state) for state in envs.states],
        "numpy_position": numpy_state["state"]["pos"],
    }
    write_atomically(folder / CHECKPOINT, TensorFile(tensors, json.dumps(content)).encode())


def steps_done(folder: Path) -> int:
    """How far the run has come. Raises if it cannot go on from there."""
    if (folder / CHECKPOINT).exists():
        return _read(folder / CHECKPOINT)[0].steps
    if (folder / WEIGHTS).exists():
        raise InputError(f"{folder} has no {CHECKPOINT} to resume from. {_START_AGAIN}")
    return 0


def restore(folder: Path, learner: Learner) -> Progress:
    path = folder / CHECKPOINT
    stored, tensors = _read(path)
    try:
        return _restore(stored, tensors, learner)
    except (LookupError, TypeError, ValueError, RuntimeError) as error:
        if devices.is_out_of_memory(error):
            raise
        raise InputError(f"{path} is damaged or belongs to another run: {error!r}") from None


def _read(path: Path) -> tuple[_Metadata, dict[str, Any]]:
    try:
        file = TensorFile.read(path)
        file.verify(path)
        stored = parse_document(file.text, _Metadata, [1, FORMAT], path)
        if file.checksum is None and stored.format > 1:
            raise InputError(f"{path} is damaged: its checksum is missing")
    except InputError as error:
        raise InputError(f"{error}. {_START_AGAIN}") from None
    return stored, file.tensors


def _restore(stored: _Metadata, tensors: dict[str, Any], learner: Learner) -> Progress:
    def under(prefix: str) -> dict[str, Any]:
        return {n.removeprefix(prefix): t for n, t in tensors.items() if n.startswith(prefix)}

    learner.steps = stored.steps
    learner.network.load_matrices(under("network/"))
    saved = learner.optimizer.state_dict()
    for name, tensor in under("optimizer/").items():
        index, part = name.split("/")
        saved["state"].setdefault(int(index), {})[part] = torch.tensor(tensor)
    learner.optimizer.load_state_dict(saved)

    learner.envs.reset(options={"position": stored.positions, "deal": tensors["deals"]})
    for name, values in under("seats/").items():
        learner.envs.autoresets[name] = values
    generators = under("random/")
    numpy_state = {"key": generators.pop("numpy"), "pos": stored.numpy_position}
    devices.set_generator_states(
        learner.device, {n: torch.tensor(s) for n, s in generators.items()}
    )
    np.random.set_state({"bit_generator": "MT19937", "state": numpy_state})  # noqa: NPY002
    return replace(stored.progress, best=under("best/"))
