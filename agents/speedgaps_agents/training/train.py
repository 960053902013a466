"""`train`: from what the user asks for to run folders, new or resumed, and their training."""

import os
import re
import signal
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from speedgaps_agents import runs
from speedgaps_agents._io.terminal import tell
from speedgaps_agents.loading import BUILT_IN
from speedgaps_agents.loading.networks import load_network, make_architecture
from speedgaps_agents.networks.weights import RELATIONAL, Weights
from speedgaps_agents.task import Task, check_keywords
from speedgaps_agents.training.config import (
    HYPERPARAMETERS,
    INITIAL_WEIGHTS,
    Algo,
    DistillSettings,
    RunConfig,
    check_algo_reads,
    tuned_settings,
)
from speedgaps_agents.workers import Workers
from speedgaps_env._core.files import check_writable, write_atomically
from speedgaps_env.errors import InputError, as_path, require, true_or_false, whole_number
from speedgaps_env.ids import DEFAULT_ID, LADDER_IDS

MAX_SEEDS = 1000


class TrainingInterrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM stopped a training. It is saved in `folder`, and can be resumed."""

    def __init__(self, folder: Path, signal_number: int = signal.SIGINT) -> None:
        super().__init__(folder, signal_number)
        self.folder = folder
        self.signal_number = signal_number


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
    workers: Workers | int | None = None,
    progress: bool = False,
    **options: Any,
) -> Path:
    """Train an agent as `speedgaps train` does, and return its run folder for `evaluate`.

    What is left at None is the default of a new run, or what a resumed run has.

    Args:
        env: An env id; by default `SpeedGaps-v0`.
        algo: `"ppo"`, the default, or `"distill"`.
        steps: The steps to train for. A step is one action on one board.
        seed: By default 0.
        seeds: Train this many runs, with seeds from `seed` up, in folders under `out`.
        out: The run folder; by default a new one under `runs/`.
        resume: Go on with the run in `out`, or with the latest one. Only `steps` may change.
            Where `out` holds no run, a new one starts, with a note on standard error.
        init_from: Start from the weights of a run folder, a file or a shipped agent.
        device: A torch device, or `"auto"` for a GPU where there is one.
        workers: Where several seeds train: a number of processes, or a `Workers`.
        progress: Whether to show a progress bar.
        options: Rule arguments, and hyperparameters named as the flags are: `learning_rate`.

    Raises:
        TrainingInterrupted: After Ctrl-C or SIGTERM, once the run is saved.
    """
    resume = true_or_false("resume", resume)
    progress = true_or_false("progress", progress)
    workers = Workers.of(workers)
    request = _Request.of(env, algo, seed, seeds, init_from, options | {"steps": steps})
    folder = _default_folder(request, resume) if out is None else _usable_folder(out)
    existing = _runs_in(folder) if resume else []
    plan = _plan_resumed(request, folder, existing) if existing else _plan_new(request, folder)
    plan.require_free()
    first = next(iter(plan.configs.values()))

    require("torch", "train")
    require("tensorboard", "train")
    # Torch takes seconds to import, so the user's mistakes are found before it.
    from speedgaps_agents.training import checkpoint, distill, module, sweep

    if workers.ray is None:
        module.check_device(device)
    if isinstance(first.settings, DistillSettings):
        distill.make_teacher(first.settings.teacher, first.task.game)

    with sweep.locked(folder):
        plan.require_free()  # Now nobody else can take the folders.
        plan.write(steps_done={run: checkpoint.steps_done(run) for run in existing})
        if resume and not existing:
            tell(f"There is no run in {folder} to resume, so a new one starts")
        if progress:
            doing = "Resuming" if existing else "Training"
            tell(f"{doing} {first.task} with {first.algo}, seed {first.seed}, in {folder}")
        if stopped_by := sweep.train_all(list(plan.configs), workers, device, progress):
            raise TrainingInterrupted(folder, stopped_by)
    return folder


@dataclass(frozen=True)
class _Request:
    """What the user has set. The rest is None, or absent from the dictionaries."""

    env: str | None
    algo: Algo | None
    seed: int | None
    seeds: int | None
    init_from: str | None
    hyperparameters: dict[str, Any]
    rules: dict[str, Any]

    @classmethod
    def of(
        cls, env: Any, algo: Any, seed: Any, seeds: Any, init_from: Any, options: dict[str, Any]
    ) -> "_Request":
        if env == "ladder":
            raise InputError(f"a run learns one id. Train each of {', '.join(LADDER_IDS)} in turn")
        hyperparameters, rules = {}, {}
        for name, value in options.items():
            if name not in HYPERPARAMETERS:
                rules[name] = _plain(value)
            elif value is not None:
                hyperparameters[name] = _plain(value)
        return cls(
            env=None if env is None else Task(env).env,
            algo=algo,
            seed=_plain(seed),
            seeds=None if seeds is None else whole_number("seeds", seeds, 1, MAX_SEEDS),
            init_from=None if init_from is None else os.fspath(init_from),
            hyperparameters=hyperparameters,
            rules=rules,
        )

    def task_on(self, env: str, earlier_rules: dict[str, Any]) -> Task:
        check_keywords(train, self.rules, HYPERPARAMETERS)
        return Task(env, earlier_rules | self.rules)


def _plain(value: Any) -> Any:
    """A NumPy number or a path as what JSON can hold."""
    if isinstance(value, np.generic):
        return value.item()
    return os.fspath(value) if isinstance(value, os.PathLike) else value


@dataclass(frozen=True)
class _Plan:
    """The runs to train in `folder`. Nothing is written until `write`."""

    folder: Path
    configs: dict[Path, RunConfig]
    initial: Weights | None = None
    """What the new runs start from."""
    existing: list[Path] = field(default_factory=list)

    @property
    def new(self) -> list[Path]:
        return [run for run in self.configs if run not in self.existing]

    def require_free(self) -> None:
        """New folders may hold only what the same command leaves if it is killed at its start."""
        ours = self._initial_files()

        def is_leftover(path: Path) -> bool:
            if path in ours:
                return path.is_file() and path.read_bytes() == ours[path]
            return path.is_dir() or path.name == runs.LOCK or path.match(".*.tmp")

        for folder in self.new if self.existing else [self.folder]:
            if folder.is_file() or not all(map(is_leftover, folder.rglob("*"))):
                raise InputError(
                    f"{folder} already exists and is not empty. Choose another --out, or add "
                    "--resume to go on with a run that is there"
                )

    def write(self, steps_done: dict[Path, int]) -> None:
        changed = [run for run in self.existing if self.configs[run] != RunConfig.load(run)]
        for run in changed:
            done, wanted = steps_done[run], self.configs[run].settings.steps
            if wanted < done:
                raise InputError(f"{run} has done {done:,} steps, so it cannot end at {wanted:,}")
        for path, content in self._initial_files().items():
            write_atomically(path, content)
        for run in self.new + changed:
            self.configs[run].save(run)

    def _initial_files(self) -> dict[Path, bytes]:
        files = self.initial.files(Path(INITIAL_WEIGHTS)) if self.initial else {}
        return {run / name: content for run in self.new for name, content in files.items()}


def _usable_folder(out: str | os.PathLike[str]) -> Path:
    """`out`, spelt so that commands take it neither for a built-in agent nor for a flag."""
    folder = as_path("out", out)
    name = str(folder)
    if re.search("[\0\ud800-\udfff]", name):  # TensorBoard and safetensors take only UTF-8.
        raise InputError(f"the folder name {name!r} is not valid text; choose another --out")
    if os.path.lexists(folder) and not folder.is_dir():
        raise InputError(f"{folder} already exists and is not a folder; choose another --out")
    check_writable(folder / runs.LOCK)
    return folder.absolute() if name in BUILT_IN or name.startswith("-") else folder


def _default_folder(request: _Request, resume: bool) -> Path:
    if not resume:
        name = f"{request.env or DEFAULT_ID}-{request.algo or 'ppo'}"
        return runs.RUNS / f"{name}-{datetime.now():%Y%m%d-%H%M}-{os.urandom(3).hex()}"
    if found := runs.newest_first(runs.CONFIG):
        return found[0]
    raise InputError(f"there is no run under {runs.RUNS}/ to resume; name one with --out")


def _runs_in(folder: Path) -> list[Path]:
    return [folder] if (folder / runs.CONFIG).exists() else runs.sweep_members(folder)


def _plan_new(request: _Request, folder: Path) -> _Plan:
    task = request.task_on(request.env or DEFAULT_ID, {})
    given = request.hyperparameters
    initial = None
    if request.init_from is not None:
        initial = _initial_weights(request.init_from, task, given.get("policy"))
        shape = {"policy": initial.policy, "width": initial.width, "layers": initial.layers}
        _refuse_changes(given, shape, f"--init-from {request.init_from}")
        given = given | shape
    algo = "ppo" if request.algo is None else request.algo
    seed = 0 if request.seed is None else request.seed
    config = RunConfig(task, algo, seed, tuned_settings(task.env, algo, given), request.init_from)
    if request.seeds is None or request.seeds == 1:
        return _Plan(folder, {folder: config.in_folder(folder)}, initial)
    return _Plan(folder, _sweep(config, folder, request.seeds), initial)


def _initial_weights(name: str, task: Task, policy: Any) -> Weights:
    """The weights called `name`. One relational network becomes the other, if `policy` says so."""
    weights = load_network(name, task.game)
    if weights.task.on_features != task.on_features:
        raise InputError(
            f"--init-from {name} was trained on {weights.task}, and a network cannot "
            "move between a plain id and a features id"
        )
    if weights.policy not in RELATIONAL or policy not in RELATIONAL:
        return weights
    # Features that are added get no weight, and the weights of lost features go.
    architecture = make_architecture(task.game, policy, weights.width, weights.layers)
    embed = np.zeros(architecture.shapes()["embed"], np.float32)
    shared = min(embed.shape[1], weights.matrices["embed"].shape[1])
    embed[:, :shared] = weights.matrices["embed"][:, :shared]
    return replace(weights, policy=policy, matrices=weights.matrices | {"embed": embed})


def _plan_resumed(request: _Request, folder: Path, existing: list[Path]) -> _Plan:
    configs = {run: _resumed_config(request, run) for run in existing}
    first = configs[existing[0]]
    _refuse_changes({"seed": request.seed}, {"seed": first.seed}, existing[0])
    if request.seeds is None or request.seeds == len(existing):
        return _Plan(folder, configs, existing=existing)
    if request.seeds < len(existing):
        raise InputError(
            f"{folder} has {len(existing)} seeds, which cannot change to {request.seeds}"
        )
    if existing == [folder]:
        raise InputError(f"{folder} is a single run, and --seeds cannot make several of it")
    initial = Weights.load(existing[0] / INITIAL_WEIGHTS) if first.init_from else None
    return _Plan(folder, _sweep(first, folder, request.seeds) | configs, initial, existing)


def _resumed_config(request: _Request, run: Path) -> RunConfig:
    config = RunConfig.load(run)
    named = {"env": request.env, "algo": request.algo, "init_from": request.init_from}
    stored = {"env": config.task.env, "algo": config.algo, "init_from": config.init_from}
    _refuse_changes(named, stored, run)

    rules = request.task_on(config.task.env, config.task.rules).game.rules
    for name, value in config.task.game.rules.items():
        if rules[name] != value:
            raise InputError(f"{run} has {name} {value}, which cannot change to {rules[name]}")

    given = dict(request.hyperparameters)
    steps = given.pop("steps", config.settings.steps)
    check_algo_reads(config.algo, given)
    _refuse_changes(given, asdict(config.settings), run)
    return config if steps == config.settings.steps else config.extended(run, steps)


def _sweep(config: RunConfig, folder: Path, seeds: int) -> dict[Path, RunConfig]:
    configs = {}
    for seed in range(config.seed, config.seed + seeds):
        run = folder / f"seed-{seed}"
        configs[run] = replace(config, seed=seed).in_folder(run)
    return configs


def _refuse_changes(given: dict[str, Any], fixed: dict[str, Any], source: Path | str) -> None:
    """A value of None was not given."""
    for name, value in given.items():
        if value is not None and name in fixed and value != fixed[name]:
            raise InputError(f"{source} has {name} {fixed[name]}, which cannot change to {value}")
