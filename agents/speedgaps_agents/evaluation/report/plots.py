"""The plots of an evaluation. In each, the runs of a sweep count as one agent."""

import os
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from speedgaps_agents.evaluation import protocol, tables
from speedgaps_agents.evaluation.evaluations import Evaluation
from speedgaps_agents.evaluation.report import curves, style
from speedgaps_agents.evaluation.sweeps import Sweep, sweeps_of
from speedgaps_env.errors import InputError, require

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_colormaps = require("matplotlib", "report").colormaps

_Rows = dict[str, Sweep]
"""By the label that each has in a plot."""


class Plot(NamedTuple):
    title: str
    height: float
    draw: Callable[["Axes"], None]
    caption: list[str]

    @style.styled()
    def figure(self) -> "Figure":
        figure = style.new_figure(self.height, self.caption)
        self.draw(figure.subplots())
        return figure


def plots_of(evaluation: Evaluation) -> dict[str, Plot]:
    """Those of `"win_rates"`, `"learning"`, `"curves"` and `"regret"` that there is data for."""
    if not isinstance(evaluation, Evaluation):
        given = type(evaluation).__name__
        raise InputError(f"this takes what evaluate() returns for one id, and was given {given}")
    sweeps = sweeps_of(evaluation.agents)
    labels, shared = style.with_details(
        [style.label(sweep.name, len(sweep.runs)) for sweep in sweeps],
        [tables.details_of(sweep.runs, tables.departures_of(sweep.runs)) for sweep in sweeps],
    )
    rows = dict(zip(labels, sweeps, strict=True))
    caption = [f"{tables.heading_of(evaluation.agents[0])}.", *shared]
    caption += tables.caption_of(evaluation.agents, evaluation.partial)
    height = 1.1 + 0.36 * len(rows)

    plots = {}
    if evaluation.games:
        plots["win_rates"] = Plot(
            "Win rates", height, partial(_win_rates, evaluation, rows), caption
        )
    if any(sweep.values("learning") for sweep in sweeps):
        plots["learning"] = Plot(
            "Scores while learning", curves.HEIGHT, partial(_scores, rows), [curves.BAND, *caption]
        )
    if any(agent.curve for agent in evaluation):
        runs = {label: curves.curves_of([r.curve for r in rows[label].runs]) for label in rows}
        # These curves are on the validation suite, whichever deals the evaluation played.
        scale = protocol.scale_of(evaluation.task)
        optimum = None if evaluation.suite == protocol.CHOSEN else evaluation.optimum
        references = style.reference_lines(scale.floor if scale else None, optimum)
        draw = partial(curves.draw_win_rates, runs, references, "steps")
        plots["curves"] = Plot("Learning curves", curves.HEIGHT, draw, caption)
    if all(agent.verdict and agent.verdict.regret_by_shuffles for agent in evaluation):
        draw = partial(_regret, rows, evaluation.task.game.rules["shuffles"])
        plots["regret"] = Plot("Where the regret is lost", height, draw, caption)
    return plots


def win_rates_figure(evaluation: Evaluation) -> "Figure":
    """The win rates of an evaluation with their intervals, against random and perfect play."""
    if plot := plots_of(evaluation).get("win_rates"):
        return plot.figure()
    raise InputError("no agent was played, so there is no win rate to plot")


def regret_figure(evaluation: Evaluation) -> "Figure":
    """The regret of each agent of an evaluation, split by the shuffles that were left."""
    if plot := plots_of(evaluation).get("regret"):
        return plot.figure()
    raise InputError("no oracle judged this evaluation, so it has no regret to plot")


@style.styled()
def save_plots(evaluation: Evaluation, path: str | os.PathLike[str]) -> None:
    """Write all plots of an evaluation, one below the other, as a `.pdf`, `.png` or `.svg` file."""
    plots = list(plots_of(evaluation).values())
    if not plots:
        raise InputError("this evaluation has nothing to plot")
    heights = [plot.height + 0.4 for plot in plots]
    caption = list(dict.fromkeys(sentence for plot in plots for sentence in plot.caption))
    figure = style.new_figure(sum(heights), caption)
    parts = figure.subplots(len(plots), height_ratios=heights, squeeze=False)
    for plot, axes in zip(plots, parts.flat, strict=True):
        axes.set_title(plot.title, loc="left", weight="bold", pad=36)
        plot.draw(axes)
    style.save_figure(figure, path)


def _random_play(evaluation: Evaluation) -> float | None:
    """What random play wins: on these deals if it was among the agents, and else on the id."""
    for agent in evaluation:
        if agent.source == "random":
            return agent.win_rate
    scale = evaluation.agents[0].scale
    return scale.floor if scale else None


def _win_rates(evaluation: Evaluation, rows: _Rows, axes: "Axes") -> None:
    references = style.reference_lines(_random_play(evaluation), evaluation.optimum)
    shown = list(references.values())
    for row, sweep in enumerate(rows.values()):
        rates = [run.win_rate for run in sweep.runs]
        style.draw_estimate(axes, row, sweep.mean, sweep.interval)
        if len(rates) > 1:
            axes.plot(rates, [row] * len(rates), "|", color=style.GREEN, markersize=11)
        _write_at_the_right(axes, row, sweep.mean)
        shown += [*rates, *sweep.interval]
    _frame(axes, rows, "games won")
    margin = max(0.06 * (max(shown) - min(shown)), 0.002)
    axes.set_xlim(max(min(shown) - margin, 0), min(max(shown) + margin, 1))

    for rate in references.values():
        axes.axvline(rate, clip_on=False, **style.REFERENCE_LINE)
    names = axes.secondary_xaxis("top")
    names.set_xticks(list(references.values()), list(references))
    names.spines["top"].set_visible(False)
    names.tick_params(length=0)
    if len(references) == 2 and np.ptp([*references.values()]) < np.ptp(axes.get_xlim()) / 3:
        for name, side in zip(names.get_xticklabels(), ("right", "left"), strict=True):
            name.set(ha=side)  # Centred, they would overlap.


def _scores(rows: _Rows, axes: "Axes") -> None:
    lines = {
        label: curves.draw_scores(rows[label].runs, colour, axes)
        for label, colour in style.colours(rows).items()
    }
    curves.frame_scores(axes)
    axes.set_ylabel("score while learning")
    style.legend_above(axes, {label: line for label, line in lines.items() if line})


def _regret(rows: _Rows, shuffles: int, axes: "Axes") -> None:
    by_run = [[r.verdict.regret_by_shuffles for r in s.runs if r.verdict] for s in rows.values()]
    regrets = np.array([np.mean(runs, axis=0) for runs in by_run])
    legend: dict[str, Any] = {}
    for left in range(shuffles, -1, -1):  # In the order of a game.
        colour = _colormaps["YlGnBu"](0.85 - 0.55 * left / max(shuffles, 1))
        earlier = regrets[:, left + 1 :].sum(axis=1)
        bars = axes.barh(range(len(rows)), regrets[:, left], 0.6, earlier, color=colour)
        legend[f"shuffles left: {left}" if left == shuffles else str(left)] = bars[0]
    totals = regrets.sum(axis=1)
    for row, total in enumerate(totals):
        _write_at_the_right(axes, row, total)
    _frame(axes, rows, "chance of winning thrown away in a game")
    axes.set_xlim(0, max(1.03 * totals.max(), 0.001))
    style.legend_above(axes, legend, columns=10)


def _frame(axes: "Axes", rows: _Rows, measure: str) -> None:
    style.name_rows(axes, list(rows))
    style.in_percent(axes.xaxis, ticks=8)
    axes.grid(axis="x")
    axes.set_xlabel(measure)


def _write_at_the_right(axes: "Axes", row: int, rate: float) -> None:
    where = axes.get_yaxis_transform()
    axes.annotate(f"{rate:.1%}", (1, row), (46, 0), where, "offset points", ha="right", va="center")
