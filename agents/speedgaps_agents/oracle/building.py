"""Building the oracle's table by sampling, and measuring its bias.

A *cell* is one entry of the table. A *sample* shuffles the cell's class, searches the board, and
notes the class that the best line ends in. The build goes in rounds, and each round sends its
samples to the cells where the last round found them most needed.
"""

import contextlib
import functools
import hashlib
import math
import shutil
import sys
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from speedgaps_agents._io.terminal import STDERR
from speedgaps_agents.oracle.classes import class_lengths, shuffled
from speedgaps_agents.oracle.depth_first import Search
from speedgaps_agents.oracle.transpositions import UNKNOWN
from speedgaps_agents.oracle.value_table import DEAL, Z95, Table, of_blocked_boards
from speedgaps_agents.workers import Workers
from speedgaps_env._core.files import cache_folder, write_atomically
from speedgaps_env._core.state import FIRST_TRAINING_DEAL, LAST_DEAL
from speedgaps_env._jit import Floats, Numbers
from speedgaps_env.gaps.env import Gaps

_FIRST_SAMPLES = 32
_BOARDS_IN_A_BATCH = 4e6  # Visited by the search: about a second.
_WEIGHT_OF_FEWER_SHUFFLES = 1 / 8  # What such an optimum counts, beside the game's own.
_DECIMALS = 6


def build_table(game: Gaps, precision: float, workers: Workers) -> Table:
    """Sample until the table's `sampling_margin` is `precision`, and then measure its bias."""
    journal = Journal(game)
    journal.begin(precision)
    estimates = Estimates(game)
    costs = _costs(game)
    wanted = np.full(estimates.shape, _FIRST_SAMPLES)
    wanted[-1, :DEAL] = 0
    with _progress_bar(f"Building the oracle's table for {game.ranks} ranks") as bar:
        while True:
            bar.total += (wanted * costs).sum()
            for row in range(game.shuffles + 1):
                values = of_blocked_boards(estimates.means, won=1)[row]
                batches = [
                    _Batch(game, row, values, runs)
                    for runs in _cut_into_batches(estimates.drawn[row], wanted[row], costs)
                ]
                outcomes = [np.empty((0, 3), np.int64)]
                for counted in journal.sample_all(batches, workers):
                    outcomes.append(counted)
                    columns, _, counts = counted.T
                    bar.update(counts @ costs[columns])
                estimates.add(row, np.concatenate(outcomes))
            margin = Z95 * estimates.worst_error()
            if margin <= precision:
                break
            bar.set_postfix_str(f"±{margin:.2%}, aiming for ±{precision:.2%}", refresh=False)
            # The error falls as the root of the work. A round at most doubles the work so far.
            growth = min(1.05 * (margin / precision) ** 2 - 1, 1)
            wanted = _next_round(estimates, costs, growth)

    errors = np.zeros(estimates.shape)
    for row, column in np.ndindex(estimates.shape):
        errors[row, column] = estimates.error(row, column)
    table = Table(
        game,
        means=estimates.means.round(_DECIMALS),
        errors=errors.round(_DECIMALS),
        samples=estimates.samples,
        unknown=int((estimates.drawn - estimates.samples).sum()),
        precision=precision,
    )
    return with_biases(table, workers)


def _progress_bar(description: str, total: int = 0) -> Any:
    """A bar that shows after a second. A log file gets a line only now and then."""
    return tqdm(
        desc=description,
        bar_format="{l_bar}{bar}| {elapsed}{postfix}",
        total=total,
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


def _next_round(estimates: "Estimates", costs: Floats, growth: float) -> Numbers:
    """`growth` times the work so far, as samples for the cells that have less than their due."""
    work = estimates.drawn * costs
    shares = estimates.needs() * np.sqrt(costs)  # Neyman's allocation.
    due = shares * ((1 + growth) * work.sum() / shares.sum())
    lacking = np.maximum(due - work, 0)
    new_work = lacking * (growth * work.sum() / lacking.sum())
    return np.ceil(new_work / costs).astype(np.int64)


def _cut_into_batches(drawn: Numbers, wanted: Numbers, costs: Floats) -> Iterator[Numbers]:
    """One row's new samples, as the `runs` of batches of about equal work."""
    runs = []
    room = _BOARDS_IN_A_BATCH
    for column, cost in enumerate(costs):
        first = drawn[column]
        end = first + wanted[column]
        while first < end:
            count = min(end - first, math.ceil(room / cost))
            runs.append((column, first, count))
            first += count
            room -= count * cost
            if room <= 0:
                yield np.array(runs, np.int64)
                runs = []
                room = _BOARDS_IN_A_BATCH
    if runs:
        yield np.array(runs, np.int64)


# Samples


@dataclass(frozen=True, eq=False)
class _Batch:
    """One worker's task.

    Args:
        game: The rules.
        shuffles: The shuffles left once the cards are scattered: the table's row.
        values: `(classes,)`, of a blocked board with that many shuffles left.
        runs: `(runs, 3)`: a column of the table, its first sample's number, and a count.
    """

    game: Gaps
    shuffles: int
    values: Floats
    runs: Numbers


def _sample(batch: _Batch) -> Numbers:
    """`(outcomes, 3)`: a column, the class that was reached or `UNKNOWN`, and how often."""
    search = Search(batch.game.ranks, batch.values[None])
    outcomes = []
    for column, first, count in batch.runs.tolist():
        # Every sample of every cell has a deal number of its own, far from the test deals.
        cell = batch.shuffles * len(batch.values) + column
        deals = FIRST_TRAINING_DEAL * (1 + cell) + first + np.arange(count)
        states = shuffled(batch.game, np.full(count, column), deals)
        reached, counts = np.unique(search.best_classes(states), return_counts=True)
        outcomes.append(np.column_stack([np.full(len(counts), column), reached, counts]))
    return np.concatenate(outcomes)


class Journal:
    """A game's finished batches on disk, so that an interrupted build resumes.

    A build is deterministic: run again, it asks for the same batches. Each has a file, named by a
    hash of the batch. A file that cannot be read or written only costs the batch's work.
    """

    def __init__(self, game: Gaps) -> None:
        name = f"{game.ranks}-{game.redeal_gaps}-{game.shuffles}"
        self._folder = cache_folder() / "unfinished-tables" / name

    def begin(self, precision: float) -> None:
        """Note that a build of this precision needs the batches."""
        with contextlib.suppress(OSError):
            write_atomically(self._folder / f"precision-{precision}", b"")

    def discard(self, precision: float) -> None:
        """A build is done. Its batches go, unless a more precise build still needs them."""
        with contextlib.suppress(OSError, ValueError):
            begun = [path.name.partition("-")[2] for path in self._folder.glob("precision-*")]
            if all(float(other) >= precision for other in begun):
                shutil.rmtree(self._folder)

    def sample_all(self, batches: list[_Batch], workers: Workers) -> Iterator[Numbers]:
        """The outcomes of every batch, in no fixed order."""
        missing = []
        for batch in batches:
            try:
                saved = zlib.decompress(self._path(batch).read_bytes())  # zlib has a checksum.
            except (OSError, zlib.error):
                missing.append(batch)
            else:
                yield np.frombuffer(saved, np.int64).reshape(-1, 3)
        for batch, outcomes in zip(missing, workers.map(_sample, missing), strict=True):
            with contextlib.suppress(OSError):
                write_atomically(self._path(batch), zlib.compress(outcomes.tobytes(), 1))
            yield outcomes

    def _path(self, batch: _Batch) -> Path:
        digest = hashlib.sha256(batch.values.tobytes() + batch.runs.tobytes()).hexdigest()
        return self._folder / f"1-{batch.shuffles}-{digest[:32]}"  # 1 is this file's format.


# From samples to means and errors


class Estimates:
    """How often the best line from each cell of the table ended in each class.

    Counts are kept in place of sums of values, so that old samples gain from what is learnt later
    about the classes that they reached. Arrays have the shape of `Table.means`.
    """

    def __init__(self, game: Gaps) -> None:
        rows = game.shuffles + 1
        self._classes = len(class_lengths(game.ranks))
        self.shape = rows, self._classes
        self._outcomes = [np.empty((0, 3), np.int64)] * rows
        self.drawn = np.zeros(self.shape, np.int64)
        self.samples = np.zeros(self.shape, np.int64)  # Those drawn that were not `UNKNOWN`.
        self.means = np.zeros(self.shape)
        self._variances = np.zeros(self.shape)  # Of one sample.

    def add(self, row: int, outcomes: Numbers) -> None:
        """Take in `(outcomes, 3)`: a column, the class that was reached, and how often.

        Rows must come in order, because each rests on the one above.
        """
        columns, reached, counts = outcomes.T
        self.drawn[row] += self._sum_by_column(columns, counts).astype(np.int64)
        known = outcomes[reached != UNKNOWN]
        self._outcomes[row] = self._merged(np.concatenate([self._outcomes[row], known]))

        columns, reached, counts = self._outcomes[row].T
        self.samples[row] = self._sum_by_column(columns, counts)
        samples = np.maximum(self.samples[row], 1)
        values = of_blocked_boards(self.means, won=1)[row, reached]
        self.means[row] = self._sum_by_column(columns, counts * values) / samples
        squares = self._sum_by_column(columns, counts * (values - self.means[row, columns]) ** 2)
        # The quarter keeps a few equal samples from passing for certainty.
        self._variances[row] = np.where(self.samples[row] > 0, (squares + 0.25) / samples, 0)

    def error(self, row: int, column: int) -> float:
        """A cell's standard error, to first order. Cells have independent samples."""
        variances = self._variances / np.maximum(self.samples, 1)
        return float(np.sqrt((self._influences(row, column) ** 2 * variances).sum()))

    def worst_error(self) -> float:
        """The standard error to bring down: the optimum's, unless a lesser one's is far worse."""
        *fewer, own = (self.error(row, DEAL) for row in range(len(self.means)))
        return max(own, _WEIGHT_OF_FEWER_SHUFFLES * max(fewer, default=0))

    def needs(self) -> Floats:
        """What a cell's samples are worth to the optimum: its influence times its deviation.

        The optima with fewer shuffles count a little too. So does every class, because imperfect
        players reach them all.
        """
        *fewer, own = (self._influences(row, DEAL) for row in range(len(self.means)))
        influences = own + _WEIGHT_OF_FEWER_SHUFFLES * sum(fewer) + 1 / self._classes
        return influences * np.sqrt(self._variances)

    def _influences(self, row: int, column: int) -> Floats:
        """The chance that best play from one cell passes through each cell."""
        chances = np.zeros(self.shape)
        chances[row, column] = 1
        for shuffles in range(row, 0, -1):
            columns, reached, counts = self._outcomes[shuffles].T
            flow = chances[shuffles, columns] * counts / self.samples[shuffles, columns]
            chances[shuffles - 1] = self._sum_by_column(reached, flow)
            chances[shuffles - 1, DEAL] = 0  # These games were won.
        return chances

    def _merged(self, outcomes: Numbers) -> Numbers:
        """`outcomes`, with one row for each pair of a column and a class."""
        columns, reached, counts = outcomes.T
        pairs, pair_of = np.unique(columns * self._classes + reached, return_inverse=True)
        totals = np.bincount(pair_of, counts).astype(np.int64)
        return np.column_stack([*np.divmod(pairs, self._classes), totals])

    def _sum_by_column(self, columns: Numbers, weights: Numbers | Floats) -> Floats:
        return np.bincount(columns, weights, self._classes).astype(float)


# The bias

_NOISY_TABLES = 40
_GAMES_A_TABLE = 25


def with_biases(table: Table, workers: Workers) -> Table:
    """`table`, with the bias of each optimum measured by the parametric bootstrap.

    The best of several noisy entries is too high on average. How much too high shows when the same
    noise is added once more: the best line of each board then gains that much again. The figure
    errs on the high side, because a build gives more samples to the entries that look best.
    """
    gains = []
    measure = functools.partial(_gains_from_noise, table)
    with _progress_bar("Measuring the bias of the oracle's table", _NOISY_TABLES) as bar:
        for gain in workers.map(measure, range(_NOISY_TABLES)):
            gains.append(gain)
            bar.update()
    return replace(table, biases=np.mean(gains, axis=0).round(_DECIMALS))


def _gains_from_noise(table: Table, seed: int) -> Floats:
    """For each number of shuffles: what a fresh deal gains from one draw of noise in the table.

    The noise is both added and subtracted. All of its effect then cancels, but for the gain.
    """
    game = table.game
    rng = np.random.default_rng(seed)
    values = of_blocked_boards(table.means, won=1)
    noise = rng.normal(0, of_blocked_boards(table.errors, won=0))
    noise = np.clip(noise, values - 1, 1 - values)  # No class passes the win, either way.
    won = len(class_lengths(game.ranks)) - 1

    gains = np.zeros(game.shuffles + 1)
    starts = np.empty(0, np.int64)  # For each game in play: the shuffles that it started with,
    classes = np.empty(0, np.int64)  # and the class that it has reached.
    for shuffles in range(game.shuffles, 0, -1):
        starts = np.append(starts, [shuffles] * _GAMES_A_TABLE)
        classes = np.append(classes, [DEAL] * _GAMES_A_TABLE)
        states = shuffled(game, classes, rng.integers(FIRST_TRAINING_DEAL, LAST_DEAL, len(classes)))
        plain = values[shuffles]
        raised = plain + noise[shuffles]
        lowered = plain - noise[shuffles]
        classes, if_raised, if_lowered = (
            Search(game.ranks, row[None]).best_classes(states) for row in (plain, raised, lowered)
        )
        known = (classes != UNKNOWN) & (if_raised != UNKNOWN) & (if_lowered != UNKNOWN)
        gain = (raised[if_raised] + lowered[if_lowered]) / 2 - plain[classes]
        gains += np.bincount(starts[known], np.maximum(gain[known], 0), len(gains))
        goes_on = known & (classes != won)
        starts = starts[goes_on]
        classes = classes[goes_on]
    return gains / _GAMES_A_TABLE
