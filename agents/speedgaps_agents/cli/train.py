"""`speedgaps train`"""

import sys
from dataclasses import dataclass, field, make_dataclass
from pathlib import Path
from typing import Annotated, Any

import tyro

from speedgaps_agents._io.terminal import command_line, tell
from speedgaps_agents.cli.options import GameOptions, WorkerOptions
from speedgaps_agents.training.config import HYPERPARAMETERS, Algo
from speedgaps_agents.training.train import TrainingInterrupted, train


@dataclass(kw_only=True)
class _RunOptions(GameOptions):
    algo: Algo | None = None
    """PPO, the default, or learning from a teacher on the states that the learner reaches."""
    seed: int | None = None
    """By default 0."""
    seeds: int | None = None
    """Train this many runs, with seeds from --seed up, in folders under --out."""
    out: Path | None = None
    """The run folder; by default a new one under runs/."""
    resume: bool = False
    """Go on with the run in --out, or with the latest one. Only --steps may change."""
    init_from: str | None = None
    """Start from the weights of a run folder, a .safetensors file or a shipped agent."""
    device: str | None = None
    """A torch device such as cuda, or auto for a GPU where there is one. By default the CPU."""


def _optional_flag(hyperparameter: Any) -> tuple[str, Any, Any]:
    explained = tyro.conf.arg(help=hyperparameter.metadata["help"])
    kind = Annotated[hyperparameter.type | None, explained]
    return hyperparameter.name, kind, field(default=None)


_Hyperparameters: Any = make_dataclass(
    "_Hyperparameters", map(_optional_flag, HYPERPARAMETERS.values()), kw_only=True
)


@dataclass(kw_only=True)
class Arguments(WorkerOptions, _Hyperparameters, _RunOptions):
    """Train an agent and write a run folder. A hyperparameter left at None has a tuned default."""


def run(arguments: Arguments) -> None:
    try:
        out = train(
            arguments.env,
            algo=arguments.algo,
            seed=arguments.seed,
            seeds=arguments.seeds,
            out=arguments.out,
            resume=arguments.resume,
            init_from=arguments.init_from,
            device="cpu" if arguments.device is None else arguments.device,
            workers=arguments.pool,
            progress=True,
            **arguments.rules,
            **{name: getattr(arguments, name) for name in HYPERPARAMETERS},
        )
    except TrainingInterrupted as stop:
        again = ["speedgaps", "train", "--resume", "--out", stop.folder]
        for name in "device", "workers", "ray":  # The folder does not keep these.
            if getattr(arguments, name) is not None:
                again += f"--{name}", getattr(arguments, name)
        _say(f"Stopped and saved. Go on with: {command_line(*again)}")
        sys.exit(128 + stop.signal_number)  # As a shell reports it, so that `&&` goes no further.
    _say(f"Saved {out}")


def _say(message: str) -> None:
    try:
        print(message, flush=True)
    except OSError:
        tell(message)  # Or the error that follows would read as if the run were lost.
        raise
