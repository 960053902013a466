"""The plots of a comparison."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from speedgaps_agents.evaluation import tables
from speedgaps_agents.evaluation.comparison import Comparison
from speedgaps_agents.evaluation.intervals import Estimate
from speedgaps_agents.evaluation.report import curves, style
from speedgaps_agents.evaluation.tables import METRICS
from speedgaps_env import LADDER_IDS
from speedgaps_env.errors import InputError, one_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_PANELS_ACROSS = 4
_LINES = "The grey lines are random play and the ceiling."


@style.styled()
def comparison_figure(comparison: Comparison) -> "Figure":
    """Each method's win rate on each id, and its overall score, with their intervals."""
    _require_comparison(comparison)
    envs = list(comparison.columns)
    methods = [
        name
        for name in comparison.methods
        if any(r.num_games for r in comparison.runs_of(name, envs))
    ]
    if not methods:
        raise InputError("no agent was played, so there is no win rate to plot")
    sections = [section for section in comparison.sections if section.mean_title]
    labels, caption = _described(comparison, methods, envs)
    caption.insert(0, _LINES)
    panel_height = 0.9 + 0.24 * len(methods)
    figure, panels = _panels(len(envs) + len(sections), panel_height, caption)

    for axes, env in zip(panels, envs, strict=False):
        cells = [comparison.methods[name].get(env) for name in methods]
        _draw_rows(axes, [(cell.mean, cell.interval) if cell else None for cell in cells], labels)
        for rate in next((cell.runs[0].scale for cell in cells if cell), None) or ():
            axes.axvline(rate, **style.REFERENCE_LINE)
        style.in_percent(axes.xaxis, ticks=4)
        axes.set_xlabel("win rate")
        axes.set_title(style.title_of(comparison.columns[env]), size="medium")
    for axes, section in zip(panels[len(envs) :], sections, strict=True):
        _draw_rows(axes, [comparison.mean(name, section.envs) for name in methods], labels)
        for score in 0, 1:
            axes.axvline(score, **style.REFERENCE_LINE)
        span = f"{section.envs[0]} to\n{section.envs[-1]}" if len(sections) > 1 else ""
        axes.set_title(f"score, {section.mean_title}\n{span}".strip(), size="medium")
    return figure


@style.styled()
def learning_scores_figure(comparison: Comparison) -> "Figure":
    """The learning curves from the runs' logs: a panel for each id, and a band over the seeds."""
    _require_comparison(comparison)
    cells = [
        (name, env)
        for name, by_id in comparison.methods.items()
        for env, cell in by_id.items()
        if cell.values("learning")
    ]
    if not cells:
        raise InputError("no result has a learning curve. For one, evaluate a run with its log")
    methods = list(dict.fromkeys(name for name, _ in cells))
    envs = [env for env in comparison.columns if any(env == cell[1] for cell in cells)]
    labels, caption = _described(comparison, methods, envs)
    figure, panels = _panels(len(envs), 2.6, [curves.BAND, _LINES, *caption], legend=labels)

    lines = {}
    for label, (name, colour) in zip(labels, style.colours(methods).items(), strict=True):
        for axes, env in zip(panels, envs, strict=True):
            if (name, env) in cells:
                lines[label] = curves.draw_scores(comparison.methods[name][env].runs, colour, axes)
    for axes, env in zip(panels, envs, strict=True):
        curves.frame_scores(axes)
        axes.set_title(style.title_of(comparison.columns[env]), size="medium")
        if axes.get_subplotspec().is_first_col():
            axes.set_ylabel("score while learning")
    style.legend_above(figure, lines)
    return figure


@style.styled()
def ladder_figure(
    comparison: Comparison, metric: Literal["final", "learning"] = "final"
) -> "Figure":
    """Each method's score against the size of the game, on the ids of the ladder.

    Beside other methods, `greedy` is the only built-in agent that is drawn. The rest would hide the
    lines of random play and of the ceiling.
    """
    _require_comparison(comparison)
    one_of("metric", metric, ("final", "learning"))
    envs = [env for env in LADDER_IDS if env in comparison.columns]
    scores = {
        name: {env: found for env in envs if (found := comparison.mean(name, [env], metric))}
        for name in comparison.methods
    }
    scored = [name for name in scores if scores[name]]
    built_in = [name for name in scored if comparison.runs_of(name, envs)[0].built_in]
    learners = [name for name in scored if name not in built_in]
    yardsticks = [name for name in built_in if name == "greedy"] if learners else built_in
    methods = learners + yardsticks  # So the learners have the colours of their learning curves.
    if not methods:
        raise InputError(
            f"the ladder's plot needs a {METRICS[metric].title} on one of {', '.join(LADDER_IDS)}"
        )
    labels, caption = _described(comparison, methods, envs)
    figure, [axes] = _panels(1, 3.8, [_LINES, *caption], legend=labels)

    lines = {}
    for label, (name, colour) in zip(labels, style.colours(methods).items(), strict=True):
        from_the_middle = methods.index(name) - (len(methods) - 1) / 2
        shift = 0.005 * len(envs) * from_the_middle  # So that no bar hides another.
        places = [envs.index(env) + shift for env in scores[name]]
        values, lows, highs = np.transpose(
            [(value, *ends) for value, ends in scores[name].values()]
        )
        dashes = "--" if name in built_in else "-"
        [lines[label]] = axes.plot(places, values, dashes, color=colour, lw=1.8, marker="o", ms=5)
        axes.vlines(places, lows, highs, color=colour, lw=4, alpha=0.35)
    tasks = [comparison.columns[env] for env in envs]
    ticks = [f"{task.game.rules['ranks']} ranks\n{style.title_of(task)}" for task in tasks]
    axes.set_xticks(range(len(envs)), ticks)
    axes.set_ylabel(METRICS[metric].title)
    style.mark_floor_and_ceiling(axes)
    style.legend_above(figure, lines)
    return figure


def _require_comparison(given: Any) -> None:
    if not isinstance(given, Comparison):
        raise InputError(f"this takes what compare() returns, and was given {type(given).__name__}")


def _described(
    comparison: Comparison, methods: Sequence[str], envs: Sequence[str]
) -> tuple[list[str], list[str]]:
    """A label for each method, and the sentences of the caption."""
    labels = []
    details = []
    for name in methods:
        cells = [cell for env, cell in comparison.methods[name].items() if env in envs]
        labels.append(style.label(name, min(len(cell.runs) for cell in cells)))
        departures = comparison.departures_of(name, envs)
        details.append(tables.details_of(comparison.runs_of(name, envs), departures))
    labels, shared = style.with_details(labels, details)
    return labels, shared + comparison.notes(methods, envs)


def _panels(
    count: int, height: float, caption: Sequence[str], legend: Sequence[str] = ()
) -> tuple["Figure", list[Any]]:
    """A figure with a grid of panels that share their vertical axis."""
    rows = math.ceil(count / _MOST_PANELS_ACROSS)
    columns = math.ceil(count / rows)
    legend_height = 0.22 * math.ceil(len(legend) / style.legend_columns(legend)) if legend else 0
    figure = style.new_figure(rows * height + legend_height, caption)
    panels = list(figure.subplots(rows, columns, sharey=True, squeeze=False).flat)
    for unused in panels[count:]:
        unused.remove()
    return figure, panels[:count]


def _draw_rows(axes: "Axes", estimates: Sequence[Estimate | None], labels: Sequence[str]) -> None:
    for row, estimate in enumerate(estimates):
        if estimate:
            style.draw_estimate(axes, row, *estimate)
    style.name_rows(axes, labels)
    axes.grid(axis="y")
