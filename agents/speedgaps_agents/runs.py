"""Run folders as others read them: their weights, their learning curves, the latest one."""

import contextlib
from pathlib import Path

from speedgaps_agents.networks.weights import Weights
from speedgaps_env.errors import InputError
from speedgaps_env.game import Game

RUNS = Path("runs")
MEMBER = "seed-*"
"""The folders of a sweep's runs."""
CONFIG = "config.json"
WEIGHTS = "weights.safetensors"
LOCK = ".lock"


def load_weights(path: Path) -> Weights:
    """The best weights of a run folder, or those of a `.safetensors` file."""
    return Weights.load(weights_file(path))


def weights_file(path: Path) -> Path:
    """The file with the best weights of a run folder. Any other path comes back as it is."""
    if not path.is_dir():
        return path
    if (path / WEIGHTS).exists():
        return path / WEIGHTS
    if members := sweep_members(path):
        problem = f"holds several runs; name one, such as {members[0]}"
    elif (path / CONFIG).exists():
        problem = "has no weights yet"
    else:
        problem = "is not a run folder"
    raise InputError(f"{path} {problem} (there is no {WEIGHTS} in it)")


def training_steps(weights: Weights) -> int | None:
    """The steps of all the training behind these weights, or None if they are not known.

    A step is one action that was given to one board. A run counts whole, even where its best
    weights came before its end.
    """
    totals = [stage["total_steps"] for stage in weights.history]
    known = [total for total in totals if total is not None]
    return sum(known) if totals and known == totals else None


def sweep_members(folder: Path) -> list[Path]:
    """The runs that `--seeds` made in `folder`, by seed."""
    found = [config.parent for config in folder.glob(f"{MEMBER}/{CONFIG}")]
    return sorted(found, key=lambda run: (len(run.name), run.name))


def newest_first(file: str) -> list[Path]:
    """The runs and sweeps under `runs/`, by when they last wrote `file`."""
    written = [(path, path.parent) for path in RUNS.glob(f"*/{file}")]
    written += [(path, path.parent.parent) for path in RUNS.glob(f"*/{MEMBER}/{file}")]
    written.sort(key=lambda pair: pair[0].stat().st_mtime, reverse=True)
    return list(dict.fromkeys(folder for _, folder in written))


def latest_run(game: Game) -> Path | None:
    """The newest run or sweep under `runs/` that was trained on `game` and can be loaded."""
    for folder in newest_first(WEIGHTS):
        members = sweep_members(folder) or [folder]
        with contextlib.suppress(InputError):
            if all(load_weights(run).task.game == game for run in members):
                return folder
    return None
