"""Curves over training: the scores from game logs, and the win rates from validation."""

import math
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from speedgaps_agents._io.curves import UNSTATED, Curve, read_curves
from speedgaps_agents.evaluation import intervals
from speedgaps_agents.evaluation.report import style
from speedgaps_agents.evaluation.results import AgentResult
from speedgaps_agents.runs import WEIGHTS, load_weights
from speedgaps_env.errors import InputError, as_path, one_of

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

HEIGHT = 3.4
BAND = "A band is the 95% interval of the mean over the runs."


@style.styled()
def learning_curves_figure(
    groups: Mapping[str, Sequence[Any]],
    *,
    random: float | None = None,
    optimum: float | None = None,
    x: Literal["steps", "seconds"] = "steps",
    caption: str = "",
) -> "Figure":
    """Win rates over training, with a colour for each group: its runs thin and their mean bold.

    Args:
        groups: By name, some runs. A run is a run folder, a CSV file, an `AgentResult.curve`, or
            pairs of steps and win rate.
        random: The win rate of random play, which is drawn as a line.
        optimum: The win rate of perfect play, likewise.
        x: What the horizontal axis counts.
        caption: A text to stand under the plot.
    """
    if not isinstance(groups, Mapping):
        raise InputError(
            f"this takes runs by name, and was given {type(groups).__name__}. "
            "For the learning curves from logs, use learning_scores_figure(compare(...))"
        )
    one_of("x", x, ("steps", "seconds"))
    by_name = {name: curves_of(runs) for name, runs in groups.items()}
    curves = {style.label(name, len(runs)): runs for name, runs in by_name.items()}
    if not any(curves.values()):
        raise InputError("there is no learning curve to plot")
    if x == "seconds" and not all(run.seconds for runs in curves.values() for run in runs):
        raise InputError("not every curve has seconds; plot them against steps")
    figure = style.new_figure(HEIGHT, [caption])
    draw_win_rates(curves, style.reference_lines(random, optimum), x, figure.subplots())
    return figure


def curves_of(runs: Sequence[Any]) -> list[Curve]:
    """The curves of some runs. A file may hold several."""
    return [_with_unit(curve, run) for run in runs for curve in read_curves(run)]


def _with_unit(curve: Curve, run: Any) -> Curve:
    """A PPO run of an old release counted only the steps that had a choice."""
    weights = as_path("a run", run) / WEIGHTS if isinstance(run, str | os.PathLike) else None
    if weights and weights.is_file() and load_weights(weights).history[-1]["steps"] is None:
        return curve._replace(measure=f"{curve.measure} (its steps leave out forced moves)")
    return curve


def draw_win_rates(
    groups: Mapping[str, Sequence[Curve]], references: Mapping[str, float], x: str, axes: "Axes"
) -> None:
    """Draw each label's runs, and a line for each of `references`."""
    lines = {}
    measures = {run.measure for runs in groups.values() for run in runs}
    for name, colour in style.colours(name for name in groups if groups[name]).items():
        own_measures = " and ".join(sorted({run.measure for run in groups[name]}))
        label = f"{name}: {own_measures}" if len(measures) > 1 else name
        curves = [np.transpose(run.points) for run in groups[name]]
        if x == "seconds":
            for curve, run in zip(curves, groups[name], strict=True):
                curve[0] = run.seconds
        if len(curves) > 1:
            for curve in curves:
                axes.plot(*curve, color=colour, lw=0.8, alpha=0.4)
        # The mean covers only what every run covers.
        start = max(curve[0, 0] for curve in curves)
        end = min(curve[0, -1] for curve in curves)
        places = np.unique(np.concatenate([curve[0] for curve in curves]))
        places = places[(places >= start) & (places <= end)]
        mean = np.mean([np.interp(places, *curve) for curve in curves], axis=0)
        marker = "o" if len(places) == 1 else ""
        [lines[label]] = axes.plot(places, mean, color=colour, lw=2, marker=marker)

    for label, rate in references.items():
        axes.axhline(rate, **style.REFERENCE_LINE)
        where = axes.get_yaxis_transform()
        axes.annotate(
            label, (1, rate), (5, 0), where, "offset points", va="center", color=style.GREY
        )
    style.count_steps(axes, f"training {x}")
    style.in_percent(axes.yaxis)
    axes.set_ylabel(measures.pop() if len(measures) == 1 else UNSTATED)
    style.legend_above(axes, lines)


def draw_scores(runs: Sequence[AgentResult], colour: str, axes: "Axes") -> "Artist | None":
    """Draw the mean learning curve of a method's runs and its band, if all of them have a curve."""
    known = [run.learning.curve for run in runs if run.learning and run.learning.curve is not None]
    if len(known) < len(runs):
        return None
    curves = np.array(known)
    steps, mean = curves.mean(axis=0).T
    if len(curves) > 1:
        error = curves[:, :, 1].std(axis=0, ddof=1) / math.sqrt(len(curves))
        margin = intervals.student(len(curves) - 1) * error
        axes.fill_between(steps, mean - margin, mean + margin, color=colour, alpha=0.18, lw=0)
    [line] = axes.plot(steps, mean, color=colour, lw=1.8)
    return line


def frame_scores(axes: "Axes") -> None:
    """Finish the axes that `draw_scores` has drawn in."""
    style.mark_floor_and_ceiling(axes)
    style.count_steps(axes, "steps")
