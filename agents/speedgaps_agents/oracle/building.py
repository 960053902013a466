"""Building a table, in rounds that send their samples where the last round found them needed."""

import math
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from tqdm import tqdm

from speedgaps_agents._io.terminal import STDERR
from speedgaps_agents.oracle import journal
from speedgaps_agents.oracle.classes import class_lengths
from speedgaps_agents.oracle.estimates import Estimates, Floats
from speedgaps_agents.oracle.sampling import SampleBatch
from speedgaps_agents.oracle.search import Numbers
from speedgaps_agents.oracle.table import DEAL, Z95, Table, blocked_values
from speedgaps_agents.workers import Workers
from speedgaps_env.gaps.env import Gaps

_FIRST_SAMPLES = 32
_BATCH = 4e6  # Boards: about a second.
_DECIMALS = 6


def build_table(game: Gaps, precision: float, workers: Workers) -> Table:
    """Sample until the 95% interval of the optimum is `±precision`."""
    journal.begin(game, precision)
    estimates, costs = Estimates(game), _costs(game)
    rows, columns = estimates.shape
    wanted = np.full(estimates.shape, _FIRST_SAMPLES)
    wanted[-1, :DEAL] = 0
    with _progress_bar(game) as bar:
        while True:
            bar.total += (wanted * costs).sum()
            for row in range(rows):
                values = blocked_values(estimates.means)[row]
                runs = _cut(estimates.drawn[row], wanted[row], costs)
                outcomes = [np.empty((0, 3), np.int64)]
                batches = [SampleBatch(game, row, values, r) for r in runs]
                for counted in journal.sample_all(batches, workers):
                    outcomes.append(counted)
                    bar.update(counted[:, 2] @ costs[counted[:, 0]])
                estimates.add(row, np.concatenate(outcomes))
            reached = Z95 * estimates.worst_error()
            if reached <= precision:
                break
            bar.set_postfix_str(f"±{reached:.2%}, aiming for ±{precision:.2%}", refresh=False)
            wanted = _next_round(estimates, costs, min(1.05 * (reached / precision) ** 2 - 1, 1))
    errors = np.array([[estimates.error(r, c) for c in range(columns)] for r in range(rows)])
    unknown = int((estimates.drawn - estimates.samples).sum())
    means, errors = estimates.means.round(_DECIMALS), errors.round(_DECIMALS)
    return Table(game, means, errors, estimates.samples, unknown, precision)


def _progress_bar(game: Gaps) -> Any:
    """The bar's end moves out with each round. A log file gets a line only now and then."""
    return tqdm(
        desc=f"Building the oracle's table for {game.ranks} ranks",
        bar_format="{l_bar}{bar}| {elapsed}{postfix}",
        total=0,
        delay=1,
        mininterval=0.1 if sys.stderr and sys.stderr.isatty() else 30,
        leave=False,
        file=STDERR,
    )


def _costs(game: Gaps) -> Floats:
    """A sample's work in each column, roughly in boards: each loose card adds a quarter."""
    loose = (game.ranks - class_lengths(game.ranks)).sum(axis=1)
    loose[DEAL] = loose[0]
    return np.round(10 + 1.25**loose)


def _next_round(estimates: Estimates, costs: Floats, growth: float) -> Numbers:
    """`growth` times the work so far, shared among the cells that have less than their due."""
    work = estimates.drawn * costs
    due = estimates.needs() * np.sqrt(costs)  # Neyman's allocation.
    lacking = np.maximum(due * ((1 + growth) * work.sum() / due.sum()) - work, 0)
    return np.ceil(lacking * (growth * work.sum() / lacking.sum()) / costs).astype(np.int64)


def _cut(drawn: Numbers, wanted: Numbers, costs: Floats) -> Iterator[Numbers]:
    """One row's new samples, as the `runs` of batches of about equal work."""
    runs, room = [], _BATCH
    for column, cost in enumerate(costs):
        first, end = drawn[column], drawn[column] + wanted[column]
        while first < end:
            count = min(end - first, math.ceil(room / cost))
            runs.append((column, first, count))
            first, room = first + count, room - count * cost
            if room <= 0:
                yield np.array(runs, np.int64)
                runs, room = [], _BATCH
    if runs:
        yield np.array(runs, np.int64)
