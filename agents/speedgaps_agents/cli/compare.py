"""`speedgaps compare`"""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import tyro
from tyro.conf import FlagCreatePairsOff

from speedgaps_agents._io.outputs import check_outputs, load_report
from speedgaps_agents._io.terminal import tell
from speedgaps_agents.evaluation import Comparison, compare, export, tabular
from speedgaps_agents.oracle import has_oracle
from speedgaps_env._core.files import write_atomically
from speedgaps_env.errors import InputError


@dataclass(kw_only=True)
class Arguments:
    """Join saved results into one table of methods by ids."""

    files: tyro.conf.Positional[tuple[str, ...]] = ()
    """Files from `evaluate --json`. Agents of one name are runs of one method. With NAME=FILE,
    all in the file but the built-in ones are runs of NAME."""
    reference: FlagCreatePairsOff[bool] = False
    """Add the shipped results of the built-in agents and of stock learners."""
    cells: Literal["win-rate", "score"] = "win-rate"
    """What the table shows for each id."""
    markdown: Path | None = None
    """Save the table here."""
    latex: Path | None = None
    """Save the table here."""
    plot: Path | None = None
    """Save the table's plot here, as .pdf, .png or .svg."""
    scores: Path | None = None
    """Save each method's runs x ids array of scores here, as .npz for rliable."""
    curves_plot: Path | None = None
    """Save the learning curves of the runs here. The results must be of one id."""
    curves: tuple[str, ...] = ()
    """Your own curves for that plot, as NAME=FILE: a CSV file with steps and win_rate. Files of
    one name are runs of one method."""


def run(arguments: Arguments) -> None:
    files, curves = [*map(_named, arguments.files)], [*map(_named, arguments.curves)]
    plots = arguments.plot, arguments.curves_plot
    outputs = arguments.markdown, arguments.latex, arguments.scores, *plots
    check_outputs(outputs, inputs=[path for _, path in files + curves])
    if curves and not arguments.curves_plot:
        raise InputError("--curves needs --curves-plot, the file to draw them in")
    report = load_report(*plots) if any(plots) else None

    results = [{name: path} if name else path for name, path in files]
    comparison, in_scores = (
        compare(*results, reference=arguments.reference),
        arguments.cells == "score",
    )
    text = tabular.as_text(comparison, in_scores)
    if arguments.scores:
        export.write_scores(_scores(comparison), arguments.scores)
    if report and arguments.curves_plot:
        report.save_figure(_curves_figure(report, comparison, curves), arguments.curves_plot)
    if report and arguments.plot:
        report.save_figure(report.comparison_figure(comparison), arguments.plot)
    if arguments.markdown:
        write_atomically(arguments.markdown, comparison.markdown(in_scores))
    if arguments.latex:
        write_atomically(arguments.latex, comparison.latex(in_scores))
    print(text)


def _named(given: str) -> tuple[str, Path]:
    """`FILE`, or `NAME=FILE`. Both may have an `=` of their own."""
    splits = [(given[:i], Path(given[i + 1 :])) for i, mark in enumerate(given) if mark == "="]
    choices = [("", Path(given)), *splits]
    return next((choice for choice in choices if choice[1].exists()), choices[-1])


def _scores(comparison: Comparison) -> dict[str, Any]:
    if not (scores := comparison.scores()):
        raise InputError("--scores needs a method that has a score on every id of the table")
    for name, cells in comparison.methods.items():
        if name not in scores:
            tell(f"--scores leaves out {name!r}, which lacks an id.")
        elif any(len(cell.runs) > len(scores[name]) for cell in cells.values()):
            tell(f"--scores has {len(scores[name])} runs of {name!r}, its fewest.")
    return scores


def _curves_figure(report: Any, comparison: Comparison, own: list[tuple[str, Path]]) -> Any:
    if len(comparison.columns) > 1:
        raise InputError(f"--curves-plot draws one id, not {', '.join(comparison.columns)}")
    [(env, evaluation)] = comparison.columns.items()
    groups: dict[str, list[Any]] = defaultdict(list)
    for name, cells in comparison.methods.items():
        groups[name] += [run.curve for run in cells[env].runs if run.curve]
    for name, path in own:
        groups[name or path.stem].append(path)
    scale = evaluation.agents[0].scale
    optimum = scale.ceiling if scale and has_oracle(evaluation.task.game) else None
    return report.learning_curves_figure(groups, random=scale and scale.floor, optimum=optimum)
