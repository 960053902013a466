"""`speedgaps table`: build the oracle's table for a game."""

from dataclasses import dataclass
from pathlib import Path

from speedgaps_agents._io.outputs import check_outputs
from speedgaps_agents.cli.options import GameOptions, WorkerOptions
from speedgaps_agents.oracle import store
from speedgaps_agents.oracle.building import build_table
from speedgaps_agents.oracle.table import DEAL, Z95
from speedgaps_env.errors import InputError


@dataclass(kw_only=True)
class Arguments(WorkerOptions, GameOptions):
    """Build the oracle's table for a game. If it is interrupted, the same command resumes."""

    precision: float | None = None
    """Sample until the optimum's 95% interval is this wide to each side: 0.001 is 0.1 points.
    By default 0.0025 up to 8 ranks, and 0.005 above."""
    out: Path | None = None
    """The file to write. By default it is in the cache folder, where the oracle finds it."""


def run(arguments: Arguments) -> None:
    game = store.with_oracle(arguments.task.game)
    precision = arguments.precision
    if precision is None:
        precision = store.default_precision(game)
    if not 0.0001 <= precision <= 1:
        raise InputError(f"--precision must be from 0.0001 to 1, not {precision}")
    path = arguments.out or store.cache_path(game)
    check_outputs([path])
    table, outcome = store.read_table(path), f"{path} is at least that precise, so it is kept."
    if table and table.game != game:
        raise InputError(f"{path} holds the table of {table.game}: name another --out")
    if not table or table.precision > precision:
        table, outcome = build_table(game, precision, arguments.pool), f"Wrote {path}"
        store.save_table(table, path)

    print("shuffles  optimum  95% interval")
    for shuffles in range(game.shuffles + 1):
        mean, error = table.means[shuffles, DEAL], table.errors[shuffles, DEAL]
        print(f"{shuffles:8}  {mean:7.2%}  ±{Z95 * error:.3%}")
    print(f"Searched {table.samples.sum():,} boards; {table.unknown:,} more were too large.")
    print(outcome)
