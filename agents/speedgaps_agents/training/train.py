"""`train`: from what the user asks for to run folders, new or resumed, and their training."""

import os
import re
import signal
from dataclasses import asdict, fields, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from speedgaps_agents import runs
from speedgaps_agents._io.terminal import tell
from speedgaps_agents.loading import BUILT_IN, load_network
from speedgaps_agents.networks.weights import Weights
from speedgaps_agents.task import Task
from speedgaps_agents.training.config import INITIAL_WEIGHTS, UNUSED, Algo, RunConfig, Settings
from speedgaps_agents.workers import Workers
from speedgaps_env._core.files import check_writable, write_atomically
from speedgaps_env.errors import InputError, require, whole_number
from speedgaps_env.ids import DEFAULT_ID

MAX_SEEDS = 1000
Plan = tuple[dict[Path, RunConfig], Weights | None]
"""Each run's folder and configuration, and the weights that new runs start from."""


class TrainingInterrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM stopped a training. It is saved in `folder`, and can be resumed."""

    def __init__(self, folder: Path, signal_number: int = signal.SIGINT) -> None:
        super().__init__(folder, signal_number)
        self.folder, self.signal_number = folder, signal_number


def train(
    env: str | None = None,
    *,
    algo: Algo | None = None,
    steps: int | None = None,
    seed: int | None = None,
    seeds: int | None = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    init_from: str | os.PathLike[str] | None = None,
    device: str = "cpu",
    workers: Workers | None = None,
    progress: bool = False,
    **options: Any,
) -> Path:
    """Train an agent as `speedgaps train` does, and return its run folder for `evaluate`.

    What is left at None is the default of a new run, or what a resumed run has.

    Args:
        env: An env id; by default `SpeedGaps-v0`.
        algo: `"ppo"`, the default, or `"distill"`.
        steps: The env steps to train for.
        seeds: Train this many runs, with seeds from `seed` up, in folders under `out`.
        out: The run folder; by default a new one under `runs/`.
        resume: Go on with the run in `out`, or with the latest one. Only `steps` may change.
            Where `out` holds no run, a new one starts, with a note on standard error.
        init_from: Start from the weights of a run folder, a file or a shipped agent.
        device: A torch device, or `"auto"` for a GPU where there is one.
        workers: Where several seeds train.
        progress: Whether to show a progress bar.
        options: Rule arguments, and hyperparameters named as the flags are: `learning_rate`.

    Raises:
        TrainingInterrupted: After Ctrl-C or SIGTERM, once the run is saved.
    """
    if seeds is not None:
        whole_number("seeds", seeds, 1, MAX_SEEDS)
    named = {
        "env": None if env is None else Task(env).env,
        "algo": algo,
        "steps": steps,
        "seed": seed,
    }
    named["init_from"] = None if init_from is None else os.fspath(init_from)
    given = {name: value for name, value in named.items() if value is not None} | options
    workers, folder = workers or Workers(), _folder(given, resume) if out is None else _usable(out)
    is_run = (folder / runs.CONFIG).exists()
    existing = ([folder] if is_run else runs.sweep_members(folder)) if resume else []
    configs, initial = (
        _resumed(given, folder, seeds, existing) if existing else _new(given, folder, seeds or 1)
    )
    new = [run for run in configs if run not in existing]
    files = initial.files(Path(INITIAL_WEIGHTS)) if initial else {}
    ours = {run / name: content for run in new for name, content in files.items()}
    _require_free(new if existing else [folder], ours)
    first = next(iter(configs.values()))

    require("torch", "train")
    require("sb3_contrib", "train")
    # Torch takes seconds to import.
    from speedgaps_agents.training import checkpoint, devices, distill, sweep

    require("tensorboard", "train")
    if workers.ray is None:
        devices.check(device)
    if first.algo == "distill":
        distill.make_teacher(first.settings.teacher, first.task.game)

    with sweep.locked(folder):
        _require_free(new if existing else [folder], ours)  # Now nobody else can take them.
        changed = [run for run in existing if configs[run] != RunConfig.load(run)]
        for run in existing:
            done, wanted = checkpoint.steps_done(run), configs[run].settings.steps
            if wanted < done and run in changed:
                raise InputError(f"{run} has done {done:,} steps, so it cannot end at {wanted:,}")
        for path, content in ours.items():
            write_atomically(path, content)
        for run in new + changed:
            configs[run].save(run)

        if resume and not existing:
            tell(f"There is no run in {folder} to resume, so a new one starts")
        for name in given.keys() & UNUSED[first.algo]:
            tell(f"{name} has no effect with {first.algo}")
        if progress:
            doing = f"{'Resuming' if existing else 'Training'} {first.task} with {first.algo}"
            tell(f"{doing}, seed {first.seed}, in {folder}")
        if stopped_by := sweep.train_all(list(configs), workers, device, progress):
            raise TrainingInterrupted(folder, stopped_by)
    return folder


def _usable(out: str | os.PathLike[str]) -> Path:
    """`out`, spelt so that commands take it neither for a built-in agent nor for a flag."""
    folder, name = Path(out), str(Path(out))
    if re.search("[\0\ud800-\udfff]", name):  # TensorBoard and safetensors take only UTF-8.
        raise InputError(f"the folder name {name!r} is not valid text; choose another --out")
    if os.path.lexists(folder) and not folder.is_dir():
        raise InputError(f"{folder} already exists and is not a folder; choose another --out")
    check_writable(folder / runs.LOCK)
    return folder.absolute() if name in BUILT_IN or name.startswith("-") else folder


def _folder(given: dict[str, Any], resume: bool) -> Path:
    if not resume:
        name = f"{given.get('env', DEFAULT_ID)}-{given.get('algo', 'ppo')}"
        return runs.RUNS / f"{name}-{datetime.now():%Y%m%d-%H%M}-{os.urandom(3).hex()}"
    if found := runs.newest_first(runs.CONFIG):
        return found[0]
    raise InputError(f"there is no run under {runs.RUNS}/ to resume; name one with --out")


def _require_free(folders: list[Path], ours: dict[Path, bytes]) -> None:
    """They may hold only what the same command leaves if it is killed at its start."""

    def is_leftover(path: Path) -> bool:
        if path in ours:
            return path.is_file() and path.read_bytes() == ours[path]
        return path.is_dir() or path.name == runs.LOCK or path.match(".*.tmp")

    for folder in folders:
        if folder.is_file() or not all(map(is_leftover, folder.rglob("*"))):
            raise InputError(
                f"{folder} already exists and is not empty. Choose another --out, or add --resume "
                "to go on with a run that is there"
            )


def _new(given: dict[str, Any], out: Path, seeds: int) -> Plan:
    rules = dict(given)
    env, algo, seed = rules.pop("env", DEFAULT_ID), rules.pop("algo", "ppo"), rules.pop("seed", 0)
    init_from, initial = rules.pop("init_from", None), None
    chosen = {f.name: rules.pop(f.name) for f in fields(Settings) if f.name in rules}
    task = Task(env, rules)
    if init_from is not None:
        initial = load_network(init_from, task.game)
        if initial.task.encoding != task.encoding:
            raise InputError(
                f"--init-from {init_from} was trained on {initial.task}, and a network cannot "
                "move between a plain id and a features id"
            )
        initial = initial.as_policy(chosen.get("policy", initial.architecture.policy))
        _refuse_changes(chosen, initial.architecture.settings, f"--init-from {init_from}")
        chosen |= initial.architecture.settings
    config = RunConfig(task, algo, seed, Settings.tuned(task, algo, chosen), init_from, "")
    return {out: config.in_folder(out)} if seeds == 1 else _seeded(config, out, seeds), initial


def _resumed(given: dict[str, Any], out: Path, seeds: int | None, existing: list[Path]) -> Plan:
    configs = {}
    for folder in existing:
        config = configs[folder] = RunConfig.load(folder)
        steps = given.get("steps", config.settings.steps)
        fixed = asdict(config.settings) | config.task.game.rules | {"steps": steps}
        fixed |= {"env": config.task.env, "algo": config.algo, "init_from": config.init_from}
        fixed["seed"] = config.seed if folder == existing[0] else given.get("seed")
        config.task.game.from_rules({n: value for n, value in given.items() if n not in fixed})
        _refuse_changes(given, fixed, str(folder))
        if steps != config.settings.steps:
            configs[folder] = config.extended(folder, steps)
    if seeds is None or seeds == len(existing):
        return configs, None
    if seeds < len(existing):
        raise InputError(f"{out} has {len(existing)} seeds, which cannot change to {seeds}")
    if existing == [out]:
        raise InputError(f"{out} is a single run, and --seeds cannot make several of it")
    first = configs[existing[0]]
    initial = Weights.load(existing[0] / INITIAL_WEIGHTS) if first.init_from else None
    return _seeded(first, out, seeds) | configs, initial


def _seeded(config: RunConfig, out: Path, count: int) -> dict[Path, RunConfig]:
    folders = {out / f"seed-{seed}": seed for seed in range(config.seed, config.seed + count)}
    return {
        folder: replace(config, seed=seed).in_folder(folder) for folder, seed in folders.items()
    }


def _refuse_changes(given: dict[str, Any], fixed: dict[str, Any], source: str) -> None:
    for name, value in given.items():
        if value != fixed.get(name, value):
            raise InputError(f"{source} has {name} {fixed[name]}, which cannot change to {value}")
