"""The result of one agent, and of several runs of a method. Rates are from 0 to 1."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

import msgspec
import numpy as np

from speedgaps_agents._io.curves import CurvePoint
from speedgaps_agents.evaluation import intervals, protocol
from speedgaps_agents.evaluation.hindsight import Hindsight
from speedgaps_agents.evaluation.intervals import Estimate, Interval
from speedgaps_agents.evaluation.learning import Learning
from speedgaps_agents.evaluation.protocol import CHOSEN, Scale, Track
from speedgaps_agents.evaluation.records import GAME, Record
from speedgaps_agents.evaluation.regret import Verdict
from speedgaps_agents.language.transcripts import ReplyStats
from speedgaps_agents.task import Task
from speedgaps_env import ids

Count = Annotated[int, msgspec.Meta(ge=0)]
Metric = Literal["final", "learning", "regret", "chance"]
"""The final score, the learning score, the cumulative regret, or the chance of winning."""


class AgentResult(Record, frozen=True, kw_only=True):
    """How one agent did on one id. Intervals are at 95%.

    Attributes:
        name: The agent's name.
        task: The id, and the rule arguments that replaced its own.
        suite: `"test"`, `"validation"` or `"chosen"`.
        protocol: The version of the protocol that it was evaluated under.
        track: `"raw"`, `"features"` or `"open"`.
        training_steps: The steps that it learned from, by its log or its run folder. Else None.
        num_games: The games that it played. It is 0 for a log that came without an agent.
        wins: The games that it won.
        illegal_actions: The actions that the rules forbade.
        games: For each deal: `deal`, `won`, `steps`, `placed` and `illegal_actions`. None if no
            game was played, or if its file did not keep them.
        seconds: The processor time that the agent took, without compiling.
        verdict: Its regret, and the estimate from that. None unless the oracle judged.
        hindsight: The moves that lost its games. None unless the solver judged.
        learning: Its learning score and curve. None without a log.
        curve: The validation win rates of a run folder, as points of steps, seconds and win rate.
        replies: How many replies could be read. None unless the agent reads text.
        sampled: Whether its actions were drawn from its policy.
        uses_features: Whether it chose among the slots of the features id.
        remapped_actions: The illegal actions of a model that was trained under
            `EveryActionLegal`, which were played as the next legal one.
        built_in: Whether it is a shipped agent under its own name.
        source: What kind of agent it is: a built-in name, `"network"`, or a hash of its code.
        run_id: A hash of a network's weights, which tells its run from all others.
        sweep: The name of the method, if it was listed as one of several runs.
        lead_ci95: The interval of its lead over the first agent, from a file that kept no games.
    """

    name: str
    task: Task
    suite: Literal["test", "validation", "chosen"]
    protocol: int = protocol.VERSION
    track: Track = "open"
    training_steps: Count | None = None
    num_games: Count = 0
    wins: Count = 0
    illegal_actions: Count = 0
    games: np.ndarray | None = msgspec.field(default=None, name="by_deal")
    seconds: float = 0.0
    verdict: Verdict | None = msgspec.field(default=None, name="judged")
    hindsight: Hindsight | None = None
    learning: Learning | None = None
    curve: list[CurvePoint] = msgspec.field(default_factory=list)
    replies: ReplyStats | None = None
    sampled: bool = False
    uses_features: bool = False
    remapped_actions: Count = 0
    built_in: bool = False
    source: str = ""
    run_id: str | None = None
    sweep: str | None = None
    lead_ci95: Interval | None = None

    def __post_init__(self) -> None:
        arrays = [self.games, self.verdict.regrets if self.verdict else None]
        if self.hindsight:
            arrays += [self.hindsight.winnable, self.hindsight.losing_steps]
        adds_up = all(array is None or array.shape == (self.num_games,) for array in arrays)
        if self.games is not None:
            adds_up &= self.games.dtype == GAME and self.games["won"].sum() == self.wins
        if not adds_up or self.wins > self.num_games:
            raise ValueError(f"the deals of {self.name} do not add up to its games and its wins")

    def __repr__(self) -> str:
        return f"<AgentResult of {self.name!r}: {self.wins:,} wins in {self.num_games:,} games>"

    @property
    def win_rate(self) -> float:
        """The share of its games that it won. NaN if it played none."""
        return self.wins / self.num_games if self.num_games else math.nan

    @cached_property
    def ci95(self) -> Interval:
        """The interval of `win_rate`."""
        if self.games is None:
            return intervals.wilson(self.wins, self.num_games)
        return intervals.win_rate(self.games)

    @property
    def scale(self) -> Scale | None:
        """The floor and the ceiling of its score. None on chosen deals and under no id's rules."""
        return None if self.suite == CHOSEN else protocol.scale_of(self.task)

    @property
    def normalized_score(self) -> float | None:
        """The final score: its place between random play, 0, and the ceiling, 1.

        It comes from `verdict.estimate` where the oracle judged, and else from the win rate.
        """
        return self.scale.normalize(_chance(self)) if self.scale and self.num_games else None

    @property
    def departures(self) -> list[str]:
        """The ways in which this run and its evaluation depart from the benchmark's protocol."""
        too_long = (self.training_steps or 0) > protocol.MOST_STEPS
        is_open_id = self.task.env in ids.ENV_IDS or self.built_in
        too_few = 0 < self.num_games < protocol.FEWEST_GAMES
        checks = {
            f"made under protocol {self.protocol}": self.protocol != protocol.VERSION,
            "other rules than the id's": self.task.game != Task(self.task.env).game,
            f"{self.suite} deals": self.suite != "test",
            "no trained agent was played": self.num_games == 0,
            f"fewer than {protocol.FEWEST_GAMES:,} games": too_few,
            f"more than {protocol.STEPS:,} steps": too_long and self.track != "open",
            "no id of the open track": self.track == "open" and not is_open_id,
            "trained on test deals": self.learning is not None and self.learning.saw_test_deals,
        }
        return [departure for departure, applies in checks.items() if applies]

    @property
    def meets_protocol(self) -> bool:
        """Whether it has no `departures`."""
        return not self.departures


def lead_of(agent: AgentResult, other: AgentResult) -> Estimate:
    """One win rate less another of the same evaluation, with an interval that is paired by deal."""
    lead = agent.win_rate - other.win_rate
    if agent.games is None or other.games is None:
        return lead, agent.lead_ci95 or (-1.0, 1.0)
    return lead, intervals.paired(agent.games, other.games)


def is_same_run(one: AgentResult, other: AgentResult) -> bool:
    """Whether two results on one id are known to be of one run: by its log, or by its weights."""
    if one.learning and other.learning:
        return one.learning.run_id == other.learning.run_id
    if one.run_id and other.run_id:
        return one.run_id == other.run_id
    # Two evaluations never take the same time, so this is one result that was given twice.
    return (one.name, one.wins, one.seconds) == (other.name, other.wins, other.seconds)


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
        found = self.estimate("final")
        return found[0] if found else None

    def estimate(self, metric: Metric) -> Estimate | None:
        """The runs' mean in a metric, with its interval. None if a run lacks that metric."""
        return weighted_sum([(1, self)], metric)

    def values(self, metric: Metric) -> list[float] | None:
        """Each run's value in a metric. None if a run lacks it."""
        values = [_value(run, metric) for run in self.runs]
        known = [value for value in values if value is not None]
        return known if len(known) == len(values) else None


def weighted_sum(parts: Sequence[tuple[float, Sweep]], metric: Metric) -> Estimate | None:
    """A weighted sum of sweeps' means, with its interval. None if a run lacks the metric."""
    total = 0.0
    for weight, sweep in parts:
        values = sweep.values(metric)
        if values is None:
            return None
        total += weight * float(np.mean(values))

    if metric in ("learning", "regret"):
        if any(len(sweep.runs) < 2 for _, sweep in parts):  # One training says nothing of the next.
            return total, (-math.inf, math.inf)
        margin = intervals.margin([_term(weight, sweep, metric) for weight, sweep in parts])
        return total, (total - margin, total + margin)

    # A score is a chance of winning, shifted and stretched.
    parts = [(weight * _stretch(sweep, metric), sweep) for weight, sweep in parts]
    if len(parts) == 1 and (exact := _exact_interval(parts[0][1])):
        [(weight, sweep)] = parts
        mean = float(np.mean([_chance(run) for run in sweep.runs]))
        return total, (total + weight * (exact[0] - mean), total + weight * (exact[1] - mean))
    terms = [_term(weight, sweep, "chance") for weight, sweep in parts]
    margin = intervals.margin(terms, math.hypot(_table_error(parts), _unpaired_error(parts)))
    return total, (total - margin, total + margin)


def _chance(run: AgentResult) -> float:
    """The best measure at hand of a run's chance of winning."""
    return run.verdict.estimate if run.verdict else run.win_rate


def _value(run: AgentResult, metric: Metric) -> float | None:
    match metric:
        case "final":
            return run.normalized_score
        case "chance":
            return _chance(run) if run.num_games else None
        case "learning":
            return run.learning.score if run.learning else None
        case "regret":
            return run.learning.regret if run.learning else None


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


def entrants(results: Sequence[AgentResult]) -> list[Sweep]:
    """An evaluation's sweeps, and each of its other agents as a sweep of one run."""
    runs: dict[tuple[str, bool], list[AgentResult]] = {}
    for result in results:
        is_swept = result.sweep is not None
        runs.setdefault((result.sweep or result.name, is_swept), []).append(result)
    return [Sweep(name, distinct_runs(some)) for (name, _), some in runs.items()]
