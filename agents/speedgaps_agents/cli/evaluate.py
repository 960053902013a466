"""`speedgaps evaluate`"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, NamedTuple

import tyro
from tyro.conf import FlagCreatePairsOff

from speedgaps_agents._io.outputs import check_outputs, saving
from speedgaps_agents._io.spreadsheets import read_deals
from speedgaps_agents._io.terminal import tell
from speedgaps_agents.cli.options import (
    ENV_HELP,
    GameOptions,
    Switch,
    WorkerOptions,
    load_report,
    switch,
)
from speedgaps_agents.evaluation import Evaluation, Evaluations, evaluate, export
from speedgaps_agents.evaluation.protocol import GAMES, Suite, Track
from speedgaps_agents.loading import lineup
from speedgaps_agents.task import tasks_of
from speedgaps_agents.workers import Workers
from speedgaps_env._jit import CORES
from speedgaps_env.errors import as_path
from speedgaps_env.recording import RUN_FILE

_Envs = Annotated[
    tuple[str, ...],
    tyro.conf.arg(help=f"{ENV_HELP} Name several, or ladder, all or all-features."),
]
_MOST_WORKERS_UNASKED = 4


@dataclass(kw_only=True)
class Arguments(WorkerOptions, GameOptions):
    """Compare agents on a fixed suite of deals."""

    env: _Envs = ()
    agents: tuple[str, ...] = ()
    """random, greedy, search, oracle, pretrained, pretrained-ppo, a run folder, an SB3 .zip or
    module:function. {env} in a path stands for the id. By default the quick built-in ones and
    the latest run."""
    games: int | None = None
    """The deals that each agent plays; by default 10,000. Required for an agent that reads text."""
    suite: Suite | None = None
    """Tune on the validation suite, and report the test suite, which is the default."""
    deals: Path | None = None
    """Play exactly the deals in this file: a number on each line, or a CSV column named deal."""
    log: tuple[str, ...] = ()
    """The folder that RecordGames wrote in training, for the learning score: one for each of your
    agents, in their order. Without --agents, only the learning figures are given."""
    track: Track = "open"
    """The benchmark's track that your agents are on. raw and features need --log."""
    sample: FlagCreatePairsOff[bool] = False
    """Let networks draw their actions, in place of taking the likeliest."""
    regret: Switch = False
    """Let the oracle judge each move, also where that is slow. In Klondike, let the solver find
    the deals that can be won, and the moves that lost them."""
    no_regret: Switch = False
    """Do not let it, even where that is quick."""
    workers: int | None = None
    """The processes that share the work on this machine. Results do not depend on it. By default
    1, but the default agents on 10,000 games or more get one for each core, up to 4."""
    seed: int = 0
    """For the agents that need randomness."""
    batch_size: int = 1000
    """The most boards that an agent gets at once. Results do not depend on it."""
    json: Path | None = None
    """Save the whole result here, for `speedgaps compare`."""
    csv: Path | None = None
    """Save a row for each agent and deal here."""
    report: Path | None = None
    """Write one self-contained HTML page here."""
    plots: Path | None = None
    """Save the report's plots here, as .pdf, .png or .svg."""
    transcripts: Path | None = None
    """Add each prompt and reply of the agents that read text to this JSON Lines file. By default
    a new one under runs/transcripts."""
    resume: FlagCreatePairsOff[bool] = False
    """Use the replies that the transcripts have under an agent's name, in place of asking again."""

    @property
    def pool(self) -> Workers:
        # Users' own agents may not pickle, and a short job is over before workers have started.
        is_short = self.deals or self.log or (self.games or GAMES) < GAMES
        if not (self.agents or is_short) and self.workers is None and self.ray is None:
            return Workers(min(CORES, _MOST_WORKERS_UNASKED))
        return super().pool


class _Output(NamedTuple):
    """A file that holds the evaluation of one id."""

    path: Path
    write: Callable[[Evaluation, Path], None]
    can_say_partial: bool = True
    """If not, its name has to say so."""

    def for_id(self, env: str, ids: int) -> Path:
        """With several ids, each gets a file of its own."""
        return _with_tag(self.path, f"-{env}") if ids > 1 and self.path.name else self.path


def run(arguments: Arguments) -> None:
    tasks = tasks_of(arguments.env, arguments.rules) if arguments.env else []
    outputs = _outputs(arguments)
    paths = [output.for_id(task.env, len(tasks)) for output in outputs for task in tasks]
    inputs = lineup.input_files(arguments.agents, tasks)
    logs = [lineup.for_id(log, task) for log in arguments.log for task in tasks] or arguments.log
    inputs += [as_path("log", log) / RUN_FILE for log in logs]
    check_outputs(
        [arguments.json, arguments.transcripts, *(paths or [output.path for output in outputs])],
        [*inputs, *filter(None, [arguments.deals])],
    )
    try:
        found = evaluate(
            arguments.agents,
            tasks[0] if len(tasks) == 1 else tasks or None,
            games=arguments.games,
            suite=arguments.suite,
            deals=read_deals(arguments.deals) if arguments.deals else None,
            log=arguments.log or None,
            track=arguments.track,
            sample=arguments.sample,
            regret=switch(arguments, "regret"),
            seed=arguments.seed,
            batch_size=arguments.batch_size,
            workers=arguments.pool,
            progress=True,
            transcripts=arguments.transcripts,
            resume=arguments.resume,
            **arguments.rules,
        )
    except BaseException as error:
        if finished := getattr(error, "partial", None):
            _print_and_save(finished, arguments.json, outputs, len(tasks))
        raise
    _print_and_save(found, arguments.json, outputs, len(tasks))


def _outputs(arguments: Arguments) -> list[_Output]:
    outputs = []
    if arguments.csv:
        outputs.append(_Output(arguments.csv, export.write_csv, can_say_partial=False))
    if arguments.report:
        outputs.append(_Output(arguments.report, load_report().write_report))
    if arguments.plots:
        outputs.append(_Output(arguments.plots, load_report(arguments.plots).save_plots))
    return outputs


def _print_and_save(
    found: Evaluation | Evaluations, json: Path | None, outputs: list[_Output], ids: int
) -> None:
    def tagged_if_partial(path: Path, can_say_partial: bool = True) -> Path:
        """Partial results replace no file."""
        if found.partial and (path.is_file() or not can_say_partial):
            path = _with_tag(path, ".partial")
            tell(f"The finished results go to {path}")
        return path

    saves = [partial(found.save, tagged_if_partial(json))] if json else []
    by_id = found if isinstance(found, Evaluations) else {found.task.env: found}
    for env, evaluation in by_id.items():
        for output in outputs:
            path = output.for_id(env, max(ids, len(by_id)))
            path = tagged_if_partial(path, output.can_say_partial)
            saves.append(partial(output.write, evaluation, path))
    with saving(*saves):
        print(found.text(), flush=True)


def _with_tag(path: Path, tag: str) -> Path:
    """`a.csv.gz` becomes `aTAG.csv.gz`."""
    ending = "".join(path.suffixes[-2:]) if path.suffix == ".gz" else path.suffix
    return path.parent / f"{path.name.removesuffix(ending)}{tag}{ending}"
