"""Curves of win rate against steps: the `curve.csv` of our runs, and users' own files."""

import csv
import io
import math
import os
from collections import defaultdict
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from speedgaps_agents._io.spreadsheets import HEADER_WITHIN, Row, read_rows
from speedgaps_env._core.files import write_atomically
from speedgaps_env.errors import InputError, as_path, brief

CURVE = "curve.csv"
VALIDATION = "validation win rate"
UNSTATED = "win rate"

# The names of columns, best first. Where a logger has two counts, its `step` counts its own rows.
_STEPS = "global_step", "time/total_timesteps", "timesteps", "steps", "step"
_SEED = "seed", "run", "run_id"
_MEASURES = {
    "win_rate": UNSTATED,
    "win_rate_%": UNSTATED,
    "eval/success_rate": "evaluation win rate",  # These two are Stable-Baselines3's.
    "rollout/success_rate": "training win rate",
    "value": UNSTATED,  # TensorBoard's download.
}


class CurvePoint(NamedTuple):
    """A row of a run's `curve.csv`."""

    steps: int
    seconds: float
    win_rate: float
    """On the validation suite."""


class Curve(NamedTuple):
    """One run's win rates."""

    points: list[tuple[int, float]]
    """Pairs of steps and win rate, in order of steps. There is at least one."""
    measure: str
    """What the win rate is of, as a label: "training win rate", or "win rate" if nothing says."""
    seconds: list[float] | None
    """The training time at each point, if the source has it."""


def write_curve(folder: Path, curve: list[CurvePoint]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([CurvePoint._fields, *curve])
    write_atomically(folder / CURVE, text.getvalue())


def read_curve(folder: Path) -> list[CurvePoint]:
    """A run folder's validation curve; empty if it has none."""
    if not (folder / CURVE).is_file():
        return []
    runs, _ = _read_csv(folder / CURVE)
    return sorted(point for points in runs for point in points)


def read_curves(source: Any) -> list[Curve]:
    """A curve for each seed in `source`.

    `source` is a run folder, a CSV file, a result's `curve`, or pairs of steps and win rate.
    """
    if not isinstance(source, str | os.PathLike):
        runs, measure = _given_points(source)
    elif (path := as_path("a curve", source)).is_dir():
        runs, measure = _read_csv(path / CURVE)
    else:
        runs, measure = _read_csv(path)
        if not runs:
            raise InputError(f"{source} holds no win rate")
    return [_curve(sorted(points), measure) for points in runs if points]


def _curve(points: list[CurvePoint], measure: str) -> Curve:
    seconds = [point.seconds for point in points]
    pairs = [(point.steps, point.win_rate) for point in points]
    return Curve(pairs, measure, None if any(map(math.isnan, seconds)) else seconds)


def _given_points(source: Any) -> tuple[list[list[CurvePoint]], str]:
    try:
        given = list(source)
        triples = [row if len(row) == 3 else (row[0], math.nan, *row[1:]) for row in given]
        points = [CurvePoint(int(steps), float(time), float(rate)) for steps, time, rate in triples]
        if all(0 <= point.win_rate <= 1 for point in points):
            ours = all(isinstance(point, CurvePoint) for point in given)
            return [points], VALIDATION if ours else UNSTATED
    except (TypeError, ValueError, LookupError, OverflowError):
        pass
    raise InputError(f"a curve is pairs of steps and a win rate from 0 to 1, not {brief(source)}")


def _read_csv(path: Path) -> tuple[list[list[CurvePoint]], str]:
    """The points of each seed, and what their win rate is of."""
    rows = read_rows(path)
    for header in islice(rows, HEADER_WITHIN):
        steps_column = header.column_of(_STEPS)
        rate_column = header.column_of(_MEASURES)
        if steps_column is not None and rate_column is not None:
            break
    else:
        raise InputError(f"{path} is damaged or no curve: expected the columns steps and win_rate")
    seconds_column = header.column_of(["seconds"])
    seed_column = header.column_of(_SEED)
    in_percent = "%" in header.cells[rate_column]

    runs: dict[str, dict[int, CurvePoint]] = defaultdict(dict)
    seed = ""
    for row in rows:
        if seed_column is not None:
            seed = row.cell(seed_column, header) or seed  # People write it once for each run.
        rate = row.cell(rate_column, header)
        if not rate or row.cells == header.cells:  # Not evaluated there, or a second file's header.
            continue
        point = CurvePoint(
            _steps(row, row.cell(steps_column, header)),
            math.nan if seconds_column is None else _number(row, row.cell(seconds_column, header)),
            _win_rate(row, rate, in_percent),
        )
        if runs[seed].setdefault(point.steps, point).win_rate != point.win_rate:
            row.refuse(
                f"it is a second win rate at {point.steps:,} steps. "
                "Give each method a file, and tell its runs apart by a column 'seed'"
            )

    is_ours = path.name == CURVE and tuple(header.cells) == CurvePoint._fields
    measure = VALIDATION if is_ours else _MEASURES[header.names[rate_column]]
    return [list(points.values()) for points in runs.values()], measure


def _steps(row: Row, text: str) -> int:
    """A rounded count, such as 1e6, is good enough for a plot."""
    if "e" in text.lower() and 0 <= _number(row, text) < 1e18:
        return int(_number(row, text))
    return row.whole_number(text, "a count of steps")


def _win_rate(row: Row, text: str, in_percent: bool) -> float:
    rate = _number(row, text.removesuffix("%"))
    if in_percent or text.endswith("%"):
        rate /= 100
    if not 0 <= rate <= 1:
        row.refuse(f"a win rate is from 0 to 1, or has a % sign, not {brief(text)}")
    return rate


def _number(row: Row, text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        row.refuse(f"{brief(text)} is no number")
