"""Learning curves: those of our runs, and users' own."""

import csv
import io
import math
import os
from pathlib import Path
from typing import Any, NamedTuple

from speedgaps_agents._io.spreadsheets import Row, read_rows
from speedgaps_env._core.files import write_atomically
from speedgaps_env.errors import InputError, brief

CURVE = "curve.csv"
# Ours, then those of Stable-Baselines3's progress.csv and of TensorBoard's download.
_STEPS = "steps", "step", "timesteps", "global_step", "time/total_timesteps"
_WIN_RATE = "win_rate", "win_rate_%", "eval/success_rate", "rollout/success_rate", "value"


class CurvePoint(NamedTuple):
    steps: int
    seconds: float
    win_rate: float
    """On the validation suite."""


def write_curve(folder: Path, curve: list[CurvePoint]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([CurvePoint._fields, *curve])
    write_atomically(folder / CURVE, text.getvalue())


def read_curve(folder: Path) -> list[CurvePoint]:
    """A run's learning curve; empty if it has none."""
    return _read(folder / CURVE) if (folder / CURVE).is_file() else []


def as_curve(run: Any) -> list[CurvePoint]:
    """From a run folder, a CSV file, or points: ours, or pairs of steps and win rate."""
    if isinstance(run, str | os.PathLike):
        return _read(Path(run, CURVE) if Path(run).is_dir() else Path(run))
    try:
        curve = [p if len(p) == 3 else (p[0], math.nan, *p[1:]) for p in run]
        points = [CurvePoint(int(steps), seconds, float(rate)) for steps, seconds, rate in curve]
        if all(0 <= point.win_rate <= 1 for point in points):
            return sorted(points, key=lambda point: point.steps)
    except (TypeError, ValueError, LookupError):
        pass
    raise InputError(f"a curve is pairs of steps and a win rate from 0 to 1, not {brief(run)}")


def _read(path: Path) -> list[CurvePoint]:
    rows = read_rows(path)
    for header in rows[:100]:
        steps, rate, seconds = map(header.column_of, (_STEPS, _WIN_RATE, ["seconds"]))
        if steps is not None and rate is not None:
            break
    else:
        raise InputError(f"{path} is damaged or no curve: expected the columns steps and win_rate")
    curve, unit = [], "%" * ("%" in header.cells[rate])
    for row in rows[rows.index(header) + 1 :]:
        if text := row.cell(rate, header):  # Loggers leave it empty where they did not evaluate.
            won = _number(row, text if "%" in text else text + unit)
            if not 0 <= won <= 1:
                row.refuse(f"a win rate is from 0 to 1, or has a % sign, not {brief(text)}")
            taken = math.nan if seconds is None else _number(row, row.cell(seconds, header))
            curve.append(CurvePoint(_steps(row, row.cell(steps, header)), taken, won))
    return sorted(curve, key=lambda point: point.steps)


def _steps(row: Row, text: str) -> int:
    """A rounded count, such as 1e6, is good enough for a plot."""
    is_rounded = "e" in text.lower() and 0 <= _number(row, text) < 1e18
    return int(_number(row, text)) if is_rounded else row.whole_number(text, "a count of steps")


def _number(row: Row, text: str) -> float:
    try:
        return float(text.removesuffix("%").replace(",", ".")) / (100 if "%" in text else 1)
    except ValueError:
        row.refuse(f"{brief(text)} is no number")
