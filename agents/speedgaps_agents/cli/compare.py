"""`speedgaps compare`"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import tyro
from tyro.conf import FlagCreatePairsOff

from speedgaps_agents._io.outputs import check_outputs, saving
from speedgaps_agents._io.terminal import tell
from speedgaps_agents.cli.options import load_report
from speedgaps_agents.evaluation import Comparison, compare, export, protocol
from speedgaps_agents.evaluation.comparing import files_of
from speedgaps_agents.evaluation.tables import details_of
from speedgaps_agents.oracle import has_oracle
from speedgaps_env._core.files import write_atomically
from speedgaps_env.errors import InputError, as_path


@dataclass(kw_only=True)
class Arguments:
    """Join saved results into tables of methods by ids, with the differences between methods."""

    files: tyro.conf.Positional[tuple[str, ...]] = ()
    """Files from `evaluate --json`. With NAME=FILE, your agents in that file are runs of the method
    NAME, and FILE may be a folder, or a pattern such as results/ppo-*.json."""
    reference: FlagCreatePairsOff[bool] = False
    """Add the shipped results of the built-in agents and of the baseline learners."""
    only: tuple[str, ...] = ()
    """Keep these methods alone, as in --only mine PQN greedy."""
    against: str | None = None
    """The method whose lead over each other one is shown; by default your first."""
    cells: Literal["win-rate", "score"] | None = None
    """What the tables show for each id. By default scores if your runs have logs."""
    markdown: Path | None = None
    """Save the tables here."""
    latex: Path | None = None
    """Save the tables here."""
    scores: Path | None = None
    """Save each method's runs x ids array of final scores here, as .npz for rliable."""
    plot: Path | None = None
    """Save a plot of the win rates and the overall scores here, as .pdf, .png or .svg."""
    ladder_plot: Path | None = None
    """Save a plot of the final score against the size of the game here."""
    curves_plot: Path | None = None
    """Save the learning curves here: the scores from your runs' logs, with a panel for each id.
    Without logs, or with --curves, it has the win rates of training on one id."""
    curves: tuple[str, ...] = ()
    """Your own curves for that plot, as NAME=FILE: a CSV file with steps and win_rate. Files of
    one name are runs of one method."""


def run(arguments: Arguments) -> None:
    files = [named for given in arguments.files for named in _named(given, files_of)]
    curves = [named for given in arguments.curves for named in _named(given, lambda path: [path])]
    plots = arguments.plot, arguments.ladder_plot, arguments.curves_plot
    outputs = arguments.markdown, arguments.latex, arguments.scores, *plots
    check_outputs(outputs, inputs=[path for _, path in files + curves])
    if curves and not arguments.curves_plot:
        raise InputError("--curves needs --curves-plot, the file to draw them in")
    report = load_report(*plots) if any(plots) else None

    results = [{name: path} if name else path for name, path in files]
    comparison = compare(*results, reference=arguments.reference, against=arguments.against)
    comparison = comparison.only(*arguments.only)
    if arguments.against not in (None, comparison.against):
        raise InputError(f"--only leaves out {arguments.against!r}, which --against names")
    in_scores = None if arguments.cells is None else arguments.cells == "score"
    text = comparison.text(in_scores)

    saves = []
    if arguments.markdown:
        saves.append(partial(write_atomically, arguments.markdown, comparison.markdown(in_scores)))
    if arguments.latex:
        saves.append(partial(write_atomically, arguments.latex, comparison.latex(in_scores)))
    if arguments.scores:
        saves.append(partial(export.write_scores, _scores(comparison), arguments.scores))
    if report:
        curves_figure = partial(_curves_figure, report, curves)
        figures = report.comparison_figure, report.ladder_figure, curves_figure
        for path, figure in zip(plots, figures, strict=True):
            if path:
                saves.append(partial(report.save_figure, figure(comparison), path))
    with saving(*saves):
        print(text, flush=True)


def _named(given: str, expand: Callable[[Path], list[Path]]) -> list[tuple[str, Path]]:
    """The files of `FILE` or `NAME=FILE`, with the name. Both may have an `=` of their own."""
    readings = [("", given)]
    readings += [(given[:at], given[at + 1 :]) for at, mark in enumerate(given) if mark == "="]
    for name, text in readings:
        # No shell expands a pattern that follows a name.
        files = [file for file in expand(as_path("a file", text)) if file.exists()]
        if files:
            return [(name, file) for file in files]
    return [(name, Path(text))]  # Reading it will say what is wrong.


def _scores(comparison: Comparison) -> dict[str, Any]:
    scores = comparison.scores()
    if not scores:
        raise InputError("--scores needs a method that has a score on every id of the table")
    for name, cells in comparison.methods.items():
        if name not in scores:
            tell(f"--scores leaves out {name!r}, which lacks an id.")
        elif any(len(cell.runs) > len(scores[name]) for cell in cells.values()):
            tell(f"--scores has {len(scores[name])} runs of {name!r}, its fewest.")
    return scores


def _curves_figure(report: Any, own: list[tuple[str, Path]], comparison: Comparison) -> Any:
    """From logs, unless the user's curves are win rates: those of run folders or of `own` files."""
    envs = list(comparison.columns)
    users_runs = comparison.runs_of(comparison.against, envs) if comparison.against else []
    has_win_rates = any(run.curve and not run.learning for run in users_runs)
    if not own and not has_win_rates:
        return report.learning_scores_figure(comparison)
    if len(envs) > 1:
        raise InputError(f"--curves-plot draws one id's win rates, not those of {', '.join(envs)}")

    [(env, task)] = comparison.columns.items()
    groups: dict[str, list[Any]] = defaultdict(list)
    for name, cells in comparison.methods.items():
        groups[name] += [run.curve for run in cells[env].runs if run.curve]
    drawn = [name for name, runs in groups.items() if runs]
    for name, path in own:
        groups[name or path.stem].append(path)
    caption = [f"{task}."]
    for name in drawn:
        details = details_of(comparison.runs_of(name, envs), comparison.departures_of(name, envs))
        caption.append(f"{name}: {details}.")
    if drawn:
        caption += comparison.notes(drawn, envs)
    scale = protocol.scale_of(task)
    return report.learning_curves_figure(
        groups,
        random=scale.floor if scale else None,
        optimum=scale.ceiling if scale and has_oracle(task.game) else None,
        caption=" ".join(caption),
    )
