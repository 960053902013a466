"""The plots of an evaluation. In each, the runs of a sweep count as one agent."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from speedgaps_agents._io.curves import Curve, read_curves
from speedgaps_agents.evaluation.report import style
from speedgaps_agents.evaluation.report.style import GREEN, GREY, short
from speedgaps_agents.evaluation.results import CHOSEN, AgentResult, Evaluation, Sweep
from speedgaps_env.errors import InputError, one_of, require

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Curves = Mapping[str, Sequence[Curve]]
"""For each method's name, the learning curve of each of its runs."""

_ticker = require("matplotlib.ticker", "report")
_colormaps = require("matplotlib", "report").colormaps
_LINE_COLOURS = GREEN, "#d55e00", "#0072b2", "#cc79a7", "#e69f00", "#56b4e9", "#5d3a9b"
_CURVES_HEIGHT = 3.4


class Plot(NamedTuple):
    title: str
    height: float
    draw: Callable[["Axes"], None]

    @style.styled()
    def figure(self) -> "Figure":
        figure = style.new_figure(self.height)
        self.draw(figure.subplots())
        return figure


def plots_of(evaluation: Evaluation) -> dict[str, Plot]:
    """The plots that there is data for, of `"win_rates"`, `"curves"` and `"regret"`."""
    height = 1.1 + 0.36 * len(_entrants(evaluation))
    plots = {"win_rates": Plot("Win rates", height, partial(_win_rates, evaluation))}
    curves = {
        entrant.name: [curve for run in _runs(entrant) for curve in read_curves(run.curve)]
        for entrant in _entrants(evaluation)
    }
    if any(map(any, curves.values())):
        draw = partial(_curves, curves, _validation_lines(evaluation), "steps")
        plots["curves"] = Plot("Learning curves", _CURVES_HEIGHT, draw)
    if evaluation.optimum is not None:
        plots["regret"] = Plot("Where the regret is lost", height, partial(_regret, evaluation))
    return plots


def win_rates_figure(evaluation: Evaluation) -> "Figure":
    """Win rates with their intervals, against the lines of random and perfect play."""
    return plots_of(evaluation)["win_rates"].figure()


def regret_figure(evaluation: Evaluation) -> "Figure":
    """Each agent's regret, split by the shuffles that were left."""
    if evaluation.optimum is None:
        raise InputError("no oracle judged this evaluation, so it has no regret to plot")
    return plots_of(evaluation)["regret"].figure()


def learning_curves_figure(
    groups: Mapping[str, Sequence[Any]],
    *,
    random: float | None = None,
    optimum: float | None = None,
    x: Literal["steps", "seconds"] = "steps",
) -> "Figure":
    """A colour for each group: its runs thin and their mean bold.

    A run is a run folder, a CSV file, an `AgentResult.curve`, or pairs of steps and win rate.
    `random` and `optimum` are the win rates of random and perfect play, drawn as lines.
    """
    one_of("x", x, ("steps", "seconds"))
    groups = {name: [c for run in runs for c in read_curves(run)] for name, runs in groups.items()}
    if not any(map(any, groups.values())):
        raise InputError("there is no learning curve to plot")
    if x == "seconds" and not all(run.seconds for runs in groups.values() for run in runs):
        raise InputError("not every curve has seconds; plot them against steps")
    return Plot("", _CURVES_HEIGHT, partial(_curves, groups, _lines(random, optimum), x)).figure()


@style.styled()
def save_plots(evaluation: Evaluation, path: str | os.PathLike[str]) -> None:
    """Write all plots, one below the other, as one `.pdf`, `.png` or `.svg` file."""
    plots = plots_of(evaluation).values()
    heights = [plot.height + 0.4 for plot in plots]
    figure = style.new_figure(sum(heights))
    parts = figure.subfigures(len(plots), height_ratios=heights, squeeze=False)
    for plot, part in zip(plots, parts.flat, strict=True):
        part.suptitle(plot.title, x=0.01, ha="left", weight="bold")
        plot.draw(part.subplots())
    style.save_figure(figure, path)


def _entrants(evaluation: Evaluation) -> list[AgentResult | Sweep]:
    sweep_of = {id(run): sweep for sweep in evaluation.sweeps for run in sweep.runs}
    entrants = (sweep_of.get(id(agent), agent) for agent in evaluation.agents)
    return list({id(entrant): entrant for entrant in entrants}.values())


def _runs(entrant: AgentResult | Sweep) -> list[AgentResult]:
    return entrant.runs if isinstance(entrant, Sweep) else [entrant]


def _label(name: str, runs: int) -> str:
    return short(name) + f" ({runs} runs)" * (runs > 1)


def _references(evaluation: Evaluation) -> dict[str, float]:
    return _lines(evaluation.random.win_rate, evaluation.optimum)


def _validation_lines(evaluation: Evaluation) -> dict[str, float]:
    """Curves are on the validation suite, whichever deals the evaluation played."""
    optimum = None if evaluation.suite == CHOSEN else evaluation.optimum
    return _lines(evaluation.random_on_validation, optimum)


def _lines(random: float | None, optimum: float | None) -> dict[str, float]:
    rates = {"random play": random, "perfect play": optimum}
    return {f"{name} {rate:.1%}": rate for name, rate in rates.items() if rate is not None}


def _rows(axes: "Axes", entrants: list[AgentResult | Sweep]) -> None:
    """A row for each entrant, from the top."""
    labels = [_label(entrant.name, len(_runs(entrant))) for entrant in entrants]
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.xaxis.set_major_locator(_ticker.MaxNLocator(8, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(lambda rate, _: f"{100 * rate:.4g}%")
    axes.grid(axis="x")


def _figure_at_the_right(axes: "Axes", row: int, rate: float) -> None:
    where = axes.get_yaxis_transform()
    axes.annotate(f"{rate:.1%}", (1, row), (46, 0), where, "offset points", ha="right", va="center")


def _legend(axes: "Axes", entries: list[tuple["Artist", str]], **placing: Any) -> None:
    legend = axes.legend([artist for artist, _ in entries], ["-"] * len(entries), **placing)
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set_text(label)  # Given at once, one that starts with _ would be dropped.


def _win_rates(evaluation: Evaluation, axes: "Axes") -> None:
    entrants, references = _entrants(evaluation), _references(evaluation)
    shown = list(references.values())
    for row, entrant in enumerate(entrants):
        rates = [run.win_rate for run in _runs(entrant)]
        mean = float(np.mean(rates))
        axes.plot(entrant.ci95, [row, row], color=GREEN, lw=5, alpha=0.35, solid_capstyle="butt")
        axes.plot(mean, row, "o", color=GREEN, markersize=7, clip_on=False)
        if len(rates) > 1:
            axes.plot(rates, [row] * len(rates), "|", color=GREEN, markersize=11)
        _figure_at_the_right(axes, row, mean)
        shown += [*rates, *entrant.ci95]
    _rows(axes, entrants)
    margin = max(0.06 * (max(shown) - min(shown)), 0.002)
    axes.set_xlim(max(min(shown) - margin, 0), min(max(shown) + margin, 1))
    for rate in references.values():
        axes.axvline(rate, color=GREY, lw=1, linestyle=(0, (4, 3)), zorder=1.8, clip_on=False)
    names = axes.secondary_xaxis("top")
    names.set_xticks(list(references.values()), list(references))
    names.spines["top"].set_visible(False)
    names.tick_params(length=0)
    if len(references) == 2 and np.ptp([*references.values()]) < np.ptp(axes.get_xlim()) / 3:
        for name, side in zip(names.get_xticklabels(), ("right", "left"), strict=True):
            name.set(ha=side)  # Centred, they would overlap.
    what = f"games won of {evaluation.games:,} {evaluation.suite} deals, with 95% intervals"
    axes.set_xlabel(("\n" if evaluation.task.rules else " ").join([f"{evaluation.task}:", what]))


def _curves(groups: Curves, references: dict[str, float], x: str, axes: "Axes") -> None:
    entries: list[tuple[Artist, str]] = []
    drawable = {name: [*filter(None, runs)] for name, runs in groups.items() if any(runs)}
    for (name, runs), colour in zip(drawable.items(), cycle(_LINE_COLOURS)):
        curves = [np.array(run.points).T for run in runs]
        if x == "seconds":
            curves = [np.array([run.seconds, c[1]]) for run, c in zip(runs, curves, strict=True)]
        for curve in curves if len(curves) > 1 else []:
            axes.plot(*curve, color=colour, lw=0.8, alpha=0.4)
        # The mean covers only what every run covers.
        xs = np.unique(np.concatenate([curve[0] for curve in curves]))
        xs = xs[(xs >= max(c[0, 0] for c in curves)) & (xs <= min(c[0, -1] for c in curves))]
        mean = np.mean([np.interp(xs, *curve) for curve in curves], axis=0)
        [line] = axes.plot(xs, mean, color=colour, lw=2, marker="o" if len(xs) == 1 else "")
        entries.append((line, _label(name, len(runs))))
    for label, rate in references.items():
        axes.axhline(rate, color=GREY, lw=1, linestyle=(0, (4, 3)), zorder=1.8)
        where = axes.get_yaxis_transform()
        axes.annotate(label, (1, rate), (5, 0), where, "offset points", va="center", color=GREY)
    axes.set_xlim(left=0)
    axes.set_xlabel(f"training {x}")
    measures = {run.measure for runs in groups.values() for run in runs}
    axes.set_ylabel(measures.pop() if len(measures) == 1 else "win rate")
    axes.xaxis.set_major_formatter(_ticker.EngFormatter(sep=""))
    axes.yaxis.set_major_locator(_ticker.MaxNLocator(7, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(lambda rate, _: f"{100 * rate:.4g}%")
    axes.tick_params(axis="y", labelcolor=GREY)
    axes.grid(axis="y")
    columns = 4 if max(len(label) for _, label in entries) <= 16 else 2
    _legend(axes, entries, loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, borderpad=0)


def _regret(evaluation: Evaluation, axes: "Axes") -> None:
    entrants, shuffles = _entrants(evaluation), evaluation.task.game.rules["shuffles"]
    regrets = np.array(
        [
            np.mean([run.verdict.regret_by_shuffles for run in _runs(e) if run.verdict], axis=0)
            for e in entrants
        ]
    )
    entries: list[tuple[Artist, str]] = []
    for left in range(shuffles, -1, -1):  # In the order of a game.
        colour = _colormaps["YlGnBu"](0.85 - 0.55 * left / max(shuffles, 1))
        before = regrets[:, left + 1 :].sum(axis=1)
        bars = axes.barh(range(len(entrants)), regrets[:, left], 0.6, before, color=colour)
        unit = f" shuffle{'s' * (left != 1)} left"
        entries.append((bars[0], f"{left}{unit}" if left == shuffles else str(left)))
    for row, total in enumerate(regrets.sum(axis=1)):
        _figure_at_the_right(axes, row, total)
    _rows(axes, entrants)
    axes.set_xlim(0, max(1.03 * regrets.sum(axis=1).max(), 0.001))
    axes.set_xlabel("chance of winning thrown away in a game")
    placing = {"handlelength": 1, "handletextpad": 0.4, "columnspacing": 1.2, "borderpad": 0}
    _legend(axes, entries, loc="lower left", bbox_to_anchor=(0, 1), ncols=10, **placing)
