"""How the plots look, and how a figure becomes a file. The user's own settings play no part."""

import io
import os
import textwrap
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from speedgaps_agents.evaluation.intervals import Interval
from speedgaps_agents.evaluation.tables import printable
from speedgaps_agents.task import Task
from speedgaps_env._core.files import write_atomically
from speedgaps_env.errors import InputError, as_path, require

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

INK = "#1d232b"
GREY = "#667079"
GREEN = "#1c6b4d"
_COLOURS = GREEN, "#d55e00", "#0072b2", "#cc79a7", "#e69f00", "#56b4e9", "#5d3a9b", "#8c6d31", INK
REFERENCE_LINE: dict[str, Any] = {"color": GREY, "lw": 1, "linestyle": (0, (4, 3)), "zorder": 1.8}
WIDTH = 9  # Inches.
KINDS = "pdf", "png", "svg"
_LONGEST_NAME = 36
_CAPTION_WIDTH = 135

_figures = require("matplotlib.figure", "report")
_styles = require("matplotlib.style", "report")
_ticker = require("matplotlib.ticker", "report")
_SETTINGS: dict[str, Any] = {
    "text.parse_math": False,  # An agent may be called $x$.
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "svg.fonttype": "none",
    "svg.hashsalt": "speedgaps",  # The same results give the same file.
    "figure.constrained_layout.use": True,
    "figure.constrained_layout.hspace": 0.08,
    "figure.constrained_layout.h_pad": 0.08,
    "figure.constrained_layout.w_pad": 0.1,
    "savefig.dpi": 180,
    "font.size": 10,
    "text.color": INK,
    "legend.frameon": False,
    "axes.axisbelow": True,
    "axes.edgecolor": "#b8bfc5",
    "axes.labelcolor": GREY,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "grid.color": "#e9ecee",
    "xtick.color": "#b8bfc5",
    "xtick.labelcolor": GREY,
    "ytick.labelcolor": INK,
    "ytick.left": False,
}


@contextmanager
def styled() -> Iterator[None]:
    with _styles.context(_SETTINGS, after_reset=True):
        yield


def new_figure(height: float, caption: Sequence[str] = ()) -> "Figure":
    """A figure with room for `height` inches of plots, above the sentences of its caption."""
    lines = textwrap.wrap(printable(" ".join(caption)), _CAPTION_WIDTH, break_on_hyphens=False)
    figure = _figures.Figure((WIDTH, height + 0.15 * len(lines)))
    if lines:
        figure.supxlabel("\n".join(lines), x=0.01, ha="left", size=8, color=GREY)
    return figure


# Words


def label(name: str, runs: int = 1) -> str:
    """A method's name in a plot. The end of a path says the most."""
    short = printable(name if len(name) <= _LONGEST_NAME else "…" + name[1 - _LONGEST_NAME :])
    return f"{short} ({runs} runs)" if runs > 1 else short


def with_details(labels: Sequence[str], details: Sequence[str]) -> tuple[list[str], list[str]]:
    """Labels that differ from each other, and for the caption the details that all share."""
    if len(set(details)) == 1:
        shown = list(labels)
        caption = [f"All: {details[0]}."]
    else:
        shown = [f"{label}: {detail}" for label, detail in zip(labels, details, strict=True)]
        caption = []
    if len(set(shown)) < len(shown):  # Long names may end alike.
        shown = [f"{number}. {label}" for number, label in enumerate(shown, 1)]
    return shown, caption


def title_of(task: Task) -> str:
    """An id, with its changed rules on a second line."""
    return str(task).replace(" (", "\n(", 1)


def reference_lines(random: float | None, optimum: float | None) -> dict[str, float]:
    """The win rates of random and perfect play that are known, by their labels."""
    rates = {"random play": random, "perfect play": optimum}
    return {f"{name} {rate:.1%}": rate for name, rate in rates.items() if rate is not None}


# Parts of a plot


def colours(names: Iterable[str]) -> dict[str, str]:
    return dict(zip(names, cycle(_COLOURS)))


def draw_estimate(axes: "Axes", row: int, value: float, interval: Interval) -> None:
    axes.plot(interval, [row, row], color=GREEN, lw=5, alpha=0.35, solid_capstyle="butt")
    axes.plot(value, row, "o", color=GREEN, markersize=6, clip_on=False)


def name_rows(axes: "Axes", labels: Sequence[str]) -> None:
    """A row for each label, from the top."""
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)


def in_percent(axis: "Axis", ticks: int = 7) -> None:
    axis.set_major_locator(_ticker.MaxNLocator(ticks, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda rate, _: f"{100 * rate:.4g}%")


def count_steps(axes: "Axes", label: str) -> None:
    """Make the horizontal axis that of a learning curve."""
    axes.set_xlim(left=0)
    axes.set_xlabel(label)
    axes.xaxis.set_major_locator(_ticker.MaxNLocator("auto", steps=[1, 2, 2.5, 5, 10]))
    axes.xaxis.set_major_formatter(_ticker.EngFormatter(sep=""))
    axes.grid(axis="y")


def mark_floor_and_ceiling(axes: "Axes") -> None:
    """Finish the axes of scores. The lines set their range, since a few runs give a huge band."""
    for score in 0, 1:
        axes.axhline(score, **REFERENCE_LINE)
    panels = axes.get_shared_y_axes().get_siblings(axes)
    scores = np.concatenate([line.get_ydata() for panel in panels for line in panel.get_lines()])
    axes.set_ylim(scores.min() - 0.1, scores.max() + 0.05)
    axes.grid(axis="y")


def legend_columns(labels: Iterable[str]) -> int:
    """How many of these labels fit side by side."""
    return max(1, min(4, 105 // (max(map(len, labels)) + 8)))


def legend_above(owner: Any, artists: Mapping[str, Any], columns: int | None = None) -> None:
    """Put a legend over a figure or over one of its axes."""
    columns = columns or legend_columns(artists)
    if isinstance(owner, _figures.Figure):
        place: dict[str, Any] = {"loc": "outside upper left"}
    else:
        place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderpad": 0}
    legend = owner.legend(artists.values(), ["-"] * len(artists), ncols=columns, **place)
    for text, label in zip(legend.get_texts(), artists, strict=True):
        text.set_text(label)  # Given at once, one that starts with _ would be dropped.


# Files


def encode(figure: "Figure", kind: str) -> bytes:
    """The content of a file of one of `KINDS`."""
    file = io.BytesIO()
    with styled(), warnings.catch_warnings():
        if kind == "svg":  # Its text is drawn by the reader's fonts.
            warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(
            file, format=kind, metadata={"CreationDate" if kind == "pdf" else "Date": None}
        )
    return file.getvalue()


def kind_of(path: Path) -> str:
    if (kind := path.suffix.lower()[1:]) not in KINDS:
        raise InputError(f"plots are saved as .pdf, .png or .svg, not as {path.name}")
    return kind


def save_figure(figure: "Figure", path: str | os.PathLike[str]) -> None:
    """Write a figure as a `.pdf`, `.png` or `.svg` file."""
    file = as_path("path", path)
    write_atomically(file, encode(figure, kind_of(file)))
