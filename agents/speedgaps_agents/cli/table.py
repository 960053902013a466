"""`speedgaps table`: build the oracle's table for a game."""

from dataclasses import dataclass
from pathlib import Path

from tabulate import tabulate

from speedgaps_agents._io.outputs import check_outputs
from speedgaps_agents.cli.options import GameOptions, WorkerOptions
from speedgaps_agents.oracle import store
from speedgaps_agents.oracle.building import build_table, with_biases
from speedgaps_agents.oracle.value_table import Z95, Table
from speedgaps_env.errors import InputError


@dataclass(kw_only=True)
class Arguments(WorkerOptions, GameOptions):
    """Build the oracle's table for a game. If it is interrupted, the same command resumes."""

    precision: float | None = None
    """Sample until the optimum's 95% interval, before its bias is included, is this wide to each
    side: 0.001 is 0.1 points. By default 0.0025 up to 8 ranks, and 0.005 above."""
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
    table = store.read_table(path)
    if table and table.game != game:
        raise InputError(f"{path} holds the table of {table.game}: name another --out")

    if table is None or table.precision > precision:
        table = build_table(game, precision, arguments.pool)
        store.save_table(table, path)
        outcome = f"Wrote {path}"
    elif table.biases is None:
        table = with_biases(table, arguments.pool)
        store.save_table(table, path)
        outcome = f"{path} is at least that precise, so only its bias was added."
    else:
        outcome = f"{path} is at least that precise, so it is kept."
    print(_optima(table))
    print(f"Searched {table.samples.sum():,} boards; {table.unknown:,} more were too large.")
    print(outcome)


def _optima(table: Table) -> str:
    assert table.biases is not None
    rows = []
    for shuffles, bias in enumerate(table.biases):
        part = table.up_to(shuffles)
        margin = Z95 * part.optimum_error
        rows.append([shuffles, f"{part.optimum:.2%}", f"±{margin:.3%}", f"{bias:.3%}"])
    headers = "shuffles", "optimum", "95% interval", "bias in it"
    return tabulate(rows, headers, "plain", stralign="right")
