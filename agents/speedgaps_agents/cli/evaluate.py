"""`speedgaps evaluate`"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import tyro
from tyro.conf import FlagCreatePairsOff

from speedgaps_agents import runs
from speedgaps_agents._io.curves import CURVE
from speedgaps_agents._io.outputs import check_outputs, load_report, saving
from speedgaps_agents._io.spreadsheets import read_deals
from speedgaps_agents.cli.options import ENV_HELP, GameOptions, WorkerOptions
from speedgaps_agents.evaluation import Evaluation, Evaluations, evaluate, export
from speedgaps_agents.evaluation.suite import GAMES, Suite
from speedgaps_agents.task import Task
from speedgaps_agents.workers import Workers
from speedgaps_env import ids
from speedgaps_env._jit import CORES
from speedgaps_env.errors import InputError

_GROUPS = {"all": ids.ENV_IDS, "all-features": ids.FEATURE_IDS}
_Envs = Annotated[
    tuple[str, ...], tyro.conf.arg(help=f"{ENV_HELP} Name several, or all, or all-features.")
]


@dataclass(kw_only=True)
class Arguments(WorkerOptions, GameOptions):
    """Compare agents on a fixed suite of deals."""

    env: _Envs = (ids.DEFAULT_ID,)  # type: ignore[assignment]
    agents: tuple[str, ...] = ()
    """random, greedy, search, oracle, pretrained, pretrained-ppo, a run folder, an SB3 .zip or
    module:function. {env} in a path stands for the id. By default the quick built-in ones and
    the latest run."""
    games: int = GAMES
    """The deals that each agent plays."""
    suite: Suite = "test"
    """Tune on the validation suite; report the test suite."""
    deals: Path | None = None
    """Play exactly the deals in this file: a number on each line, or a CSV column named deal."""
    sample: FlagCreatePairsOff[bool] = False
    """Let networks draw their actions, in place of taking the likeliest."""
    regret: FlagCreatePairsOff[bool] = False
    """Let the oracle judge each move, also where that is slow. In Klondike, let the solver find
    the deals that can be won, and the moves that lost them."""
    no_regret: FlagCreatePairsOff[bool] = False
    """Do not let it, even where that is quick."""
    workers: int | None = None  # type: ignore[assignment]
    """The processes that share the work on this machine. Results do not depend on it. By default
    1, but the default agents on 10,000 games or more get one for each core, up to 4."""
    seed: int = 0
    """For the agents that need chance."""
    batch_size: int = 1000
    """The most boards that an agent gets at once. Results do not depend on it."""
    json: Path | None = None
    """Save the whole result here, for `speedgaps compare`."""
    csv: Path | None = None
    """Save a row for each agent and deal here."""
    scores: Path | None = None
    """Save each sweep's runs x tasks array here, as .npz for rliable."""
    report: Path | None = None
    """Write one self-contained HTML page here."""
    plots: Path | None = None
    """Save the report's plots here, as .pdf, .png or .svg."""
    transcripts: Path | None = None
    """Add each prompt and reply of the agents that read text to this JSON Lines file. Replies
    that it already has are not asked for again."""

    @property
    def pool(self) -> Workers:
        if self.workers is not None:
            return Workers(self.workers, self.ray)
        # Users' own agents may not pickle, and a short job is over before workers have started.
        is_shared = not (self.agents or self.deals or self.ray) and self.games >= GAMES
        return Workers(min(CORES, 4) if is_shared else 1, self.ray)


def run(arguments: Arguments) -> None:
    if arguments.regret and arguments.no_regret:
        raise InputError("give --regret or --no-regret, not both")
    envs = [Task(env).env for given in arguments.env for env in _GROUPS.get(given, [given])]
    writers: list[tuple[Path | None, Callable[[Evaluation, Path], None]]]
    writers = [(arguments.csv, export.write_csv)]
    if arguments.report or arguments.plots:
        report = load_report(arguments.plots)
        writers += [(arguments.report, report.write_report), (arguments.plots, report.save_plots)]
    outputs = [
        (env, path.with_stem(f"{path.stem}-{env}") if envs[1:] and path.name else path, write)
        for path, write in writers
        for env in envs
        if path
    ]
    paths = arguments.json, arguments.scores, *(path for _, path, _ in outputs)
    check_outputs([*paths, arguments.transcripts], _inputs(arguments))
    if arguments.scores:
        _require_sweeps(arguments.agents, envs)

    found: Any = evaluate(
        arguments.agents,
        envs,
        games=arguments.games,
        suite=arguments.suite,
        deals=read_deals(arguments.deals) if arguments.deals else None,
        sample=arguments.sample,
        regret=False if arguments.no_regret else arguments.regret or None,
        seed=arguments.seed,
        batch_size=arguments.batch_size,
        workers=arguments.pool,
        progress=True,
        transcripts=arguments.transcripts,
        **arguments.rules,
    )
    saves = [partial(write, found[env], path) for env, path, write in outputs]
    if arguments.scores:
        saves.insert(0, partial(export.write_scores, _win_rates(found), arguments.scores))
    if arguments.json:
        saves.insert(0, partial((found if len(envs) > 1 else found[envs[0]]).save, arguments.json))
    with saving(*saves):
        print(found, flush=True)


def _inputs(arguments: Arguments) -> list[Path]:
    """The list of deals, the agents that are files, and what a run folder needs."""
    files = [arguments.deals] if arguments.deals else []
    for name in arguments.agents:
        files += [Path(part) for part in (name, f"{name}.zip", name.rpartition(":")[0]) if part]
        files += [Path(name, own) for own in (runs.CONFIG, CURVE, runs.WEIGHTS)]
    files += [file.with_suffix(".json") for file in files if file.suffix == ".safetensors"]
    return [file for file in files if os.path.isfile(file)]  # noqa: PTH113 - It never raises.


def _require_sweeps(agents: tuple[str, ...], envs: list[str]) -> None:
    sizes = [
        {len(runs.sweep_members(Path(name.replace("{env}", env)))) for env in envs}
        for name in agents
    ]
    if any(len(found) > 1 for found in sizes) or not any(map(any, sizes)):
        raise InputError(
            "--scores needs a folder that `train --seeds N` made among --agents, "
            "with as many runs on each id"
        )


def _win_rates(found: Evaluations) -> dict[str, np.ndarray]:
    by_id = (evaluation.sweeps for evaluation in found.values())
    return {
        sweeps[0].name: np.hstack([sweep.scores for sweep in sweeps])
        for sweeps in zip(*by_id, strict=True)
    }
