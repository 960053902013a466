"""Several runs of a method: which results are of one run, and the figures over runs and ids."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from speedgaps_agents.evaluation import intervals
from speedgaps_agents.evaluation.intervals import Estimate, Interval
from speedgaps_agents.evaluation.results import AgentResult, chance_of

Metric = Literal["final", "learning", "chance"]
"""The final score, the learning score, or the chance of winning."""
_STEPS_MAY_DIFFER_BY = 1.25


@dataclass(frozen=True, eq=False)
class Sweep:
    """The runs of one method on one id. They differ only in their seeds."""

    name: str
    runs: list[AgentResult]

    @property
    def mean(self) -> float:
        """The mean win rate of the runs."""
        return float(np.mean([run.win_rate for run in self.runs]))

    @cached_property
    def ci95(self) -> Interval:
        """For the method's win rate with a new seed on new deals. One run says nothing of that."""
        games = [run.games for run in self.runs if run.games is not None]
        if len(games) == len(self.runs):
            size = intervals.effective_size(games[0]["deal"])
            share_won = np.mean([run["won"] for run in games], axis=0)
            mean_square = float(np.mean(share_won**2))
        else:  # The widest case: that all runs win the same deals.
            size = self.runs[0].num_games
            mean_square = self.mean
        return intervals.over_runs([run.win_rate for run in self.runs], size, mean_square)

    @property
    def interval(self) -> Interval:
        """What tables show beside `mean`: `ci95`, or for a single run that run's own interval."""
        return self.ci95 if len(self.runs) > 1 else self.runs[0].ci95

    @property
    def normalized_score(self) -> float | None:
        """The mean final score of the runs."""
        scores = self.values("final")
        return None if scores is None else float(np.mean(scores))

    def estimate(self, metric: Metric) -> Estimate | None:
        """The runs' mean in a metric, with its interval. None if a run lacks that metric."""
        return weighted_sum([(1, self)], metric)

    def values(self, metric: Metric) -> list[float] | None:
        """Each run's value in a metric. None if a run lacks it."""
        values = [_value(run, metric) for run in self.runs]
        known = [value for value in values if value is not None]
        return known if len(known) == len(values) else None


def sweeps_of(results: Sequence[AgentResult]) -> list[Sweep]:
    """An evaluation's sweeps, and each of its other agents as a sweep of one run."""
    runs: dict[tuple[str, bool], list[AgentResult]] = {}
    for result in results:
        is_swept = result.sweep is not None
        runs.setdefault((result.sweep or result.name, is_swept), []).append(result)
    return [Sweep(name, distinct_runs(some)) for (name, _), some in runs.items()]


def listed_sweeps(results: Sequence[AgentResult]) -> list[Sweep]:
    """Those of `sweeps_of` that the user listed as the runs of one method."""
    return sweeps_of([result for result in results if result.sweep is not None])


def are_alike(steps: Sequence[int]) -> bool:
    """Whether runs of these lengths had one budget. Each finishes its last rollout."""
    return not steps or max(steps) <= _STEPS_MAY_DIFFER_BY * min(steps)


def is_same_run(one: AgentResult, other: AgentResult) -> bool:
    """Whether two results on one id are known to be of one run: by its weights, or by its log."""
    if one.run_id is not None and one.run_id == other.run_id:
        return True
    if one.learning and other.learning:
        return one.learning.run_id == other.learning.run_id
    # Two evaluations never take the same time, so this is one result that was given twice.
    return (one.name, one.wins, one.seconds) == (other.name, other.wins, other.seconds)


def partly_overlap(one: Sweep, other: Sweep) -> bool:
    """Whether two sweeps share only some runs, and so are neither independent nor paired."""
    shared = sum(any(is_same_run(run, rival) for rival in other.runs) for run in one.runs)
    return 0 < shared < max(len(one.runs), len(other.runs))


def distinct_runs(results: Sequence[AgentResult]) -> list[AgentResult]:
    """Each run once. Of several results of a run, the fullest stays."""
    kept: list[AgentResult] = []
    for result in results:
        for index, earlier in enumerate(kept):
            if is_same_run(result, earlier):
                kept[index] = fullest(earlier, result)
                break
        else:
            kept.append(result)
    return kept


def fullest(*results: AgentResult) -> AgentResult:
    """Of several results of one run, the first of those that tell the most."""
    return max(results, key=lambda run: (run.num_games, bool(run.learning), bool(run.verdict)))


def weighted_sum(parts: Sequence[tuple[float, Sweep]], metric: Metric) -> Estimate | None:
    """A weighted sum of sweeps' means, with its interval. None if a run lacks the metric."""
    total = 0.0
    for weight, sweep in parts:
        values = sweep.values(metric)
        if values is None:
            return None
        total += weight * float(np.mean(values))

    if metric == "learning":
        if any(len(sweep.runs) < 2 for _, sweep in parts):  # One training says nothing of the next.
            return total, (-math.inf, math.inf)
        margin = intervals.margin([_term(weight, sweep, metric) for weight, sweep in parts])
        return total, (total - margin, total + margin)

    # A score is a chance of winning, shifted and stretched.
    parts = [(weight * _stretch(sweep, metric), sweep) for weight, sweep in parts]
    if len(parts) == 1 and (exact := _exact_interval(parts[0][1])):
        [(weight, sweep)] = parts
        mean = float(np.mean([chance_of(run) for run in sweep.runs]))
        return total, (total + weight * (exact[0] - mean), total + weight * (exact[1] - mean))
    terms = [_term(weight, sweep, "chance") for weight, sweep in parts]
    margin = intervals.margin(terms, math.hypot(_table_error(parts), _unpaired_error(parts)))
    return total, (total - margin, total + margin)


def _value(run: AgentResult, metric: Metric) -> float | None:
    match metric:
        case "final":
            return run.normalized_score
        case "chance":
            return chance_of(run) if run.num_games else None
        case "learning":
            return run.learning.score if run.learning else None


def _stretch(sweep: Sweep, metric: Metric) -> float:
    scale = sweep.runs[0].scale
    return 1 / (scale.ceiling - scale.floor) if scale and metric == "final" else 1.0


def _exact_interval(sweep: Sweep) -> Interval | None:
    """The interval of a sweep's chance of winning, where one allows for its skew."""
    first = sweep.runs[0]
    if len(sweep.runs) == 1 and first.verdict:
        return first.verdict.estimate_ci95
    return None if any(run.verdict for run in sweep.runs) else sweep.interval


def _term(weight: float, sweep: Sweep, metric: Metric) -> intervals.Term:
    run_ids = [run.learning.run_id if run.learning else run.run_id for run in sweep.runs]
    if all(run_ids):
        runs = [sweep.runs[index] for index in np.argsort(np.array(run_ids))]
        runs_key: tuple[object, ...] = tuple(sorted(map(str, run_ids)))
    else:  # The same agents may have played several ids, so a method's runs pair off in order.
        runs = sweep.runs
        runs_key = sweep.name, len(runs)
    term = intervals.Term(weight, np.array([_value(run, metric) for run in runs]), runs_key)
    games = [run.games for run in runs if run.games is not None]
    if metric != "chance" or len(games) < len(runs):
        return term
    by_deal = [
        played["won"] if not run.verdict or run.verdict.regrets is None else -run.verdict.regrets
        for run, played in zip(runs, games, strict=True)
    ]
    return term._replace(deals=games[0]["deal"], by_deal=np.array(by_deal, float))


def _table_error(parts: Sequence[tuple[float, Sweep]]) -> float:
    """An estimate starts from the oracle's optimum. Its error cancels in a difference on one id."""
    errors = dict.fromkeys((sweep.runs[0].task.game for _, sweep in parts), 0.0)
    for weight, sweep in parts:
        for run in sweep.runs:
            if run.verdict:
                errors[run.task.game] += weight / len(sweep.runs) * run.verdict.optimum_error
    return math.hypot(*errors.values())


def _unpaired_error(parts: Sequence[tuple[float, Sweep]]) -> float:
    """The most that the deals can add for results whose files did not keep them."""
    error = 0.0
    for weight, sweep in parts:
        if any(run.games is None for run in sweep.runs):
            games = sweep.runs[0].num_games
            low, high = intervals.wilson(sweep.mean * games, games)
            error += abs(weight) * max(sweep.mean - low, high - sweep.mean) / intervals.Z
    return error
