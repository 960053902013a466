"""What `compare` returns: methods by ids, their overall scores, and their differences."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.evaluation import protocol, tables
from speedgaps_agents.evaluation.comparison_tables import tables_of
from speedgaps_agents.evaluation.intervals import Estimate
from speedgaps_agents.evaluation.results import AgentResult
from speedgaps_agents.evaluation.sweeps import (
    Metric,
    Sweep,
    are_alike,
    partly_overlap,
    weighted_sum,
)
from speedgaps_agents.evaluation.tables import METRICS
from speedgaps_agents.loading.lineup import as_list
from speedgaps_agents.task import Task
from speedgaps_env.errors import InputError, UnknownNameError, one_of


class Section(NamedTuple):
    """Ids that share a table."""

    envs: tuple[str, ...]
    mean_title: str
    """The heading of their mean. Empty for challenges, which are reported one by one."""


@dataclass(frozen=True, eq=False)
class Comparison:
    """Methods by ids. `print` gives its tables.

    A figure comes as `(value, (low, high))`, with a 95% interval over new runs and new deals. Where
    a method has one run, the interval of its final score is for that agent alone, and that of its
    learning score is infinite. The metrics are `"final"` and `"learning"` for the two scores,
    and `"chance"` for the chance of winning.

    Attributes:
        methods: By name and then by id, a `Sweep`, whose `runs` are `AgentResult`s.
        columns: By id, the `Task` that was played.
        against: The method whose lead over each other one the tables show.
        stopped: The results that come from an evaluation which was stopped.
    """

    methods: dict[str, dict[str, Sweep]]
    columns: dict[str, Task]
    against: str | None = None
    stopped: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.against is not None:
            self._cells(self.against)

    def __repr__(self) -> str:
        return self.text()

    def __getitem__(self, method: str) -> dict[str, Sweep]:
        return self._cells(method)

    def __iter__(self) -> Iterator[str]:
        return iter(self.methods)

    def overall(self, method: str, metric: Metric = "final") -> Estimate | None:
        """A method's mean over the ids of its table. None if it lacks an id, or that metric.

        If the comparison holds all ids of a track and others too, each track has its own table.
        """
        one_of("metric", metric, get_args(Metric))
        envs = self._overall_ids(method)
        return self.mean(method, envs, metric) if envs else None

    def difference(
        self, method: str, other: str, metric: Metric = "final", env: str | None = None
    ) -> Estimate:
        """One method's figure less another's: over their runs, and paired by deal.

        It refuses methods that share only some of their runs, and the learning scores of runs that
        differ in length.

        Args:
            env: The id to compare them on. By default the difference is that of `overall`.
        """
        one_of("metric", metric, get_args(Metric))
        shared = [one for one in self._cells(method) if one in self._cells(other)]
        envs = self._overall_ids(method, other) if env is None else (env,)
        if not envs or not set(envs) <= set(shared):
            raise InputError(
                f"{method} and {other} do not both have {env or 'every id of the table'}. "
                f"Name one of the ids that they share, as env: {', '.join(shared) or 'none'}"
            )
        found = self.lead(method, other, envs, metric)
        if found is None:
            lacks_metric = (
                f"{method} and {other} do not both have a {METRICS[metric].title}. A score needs "
                "an id's own rules and a suite, and the figures of learning need a log"
            )
            raise InputError(self._why_not_comparable(method, other, envs, metric) or lacks_metric)
        return found

    def mean(self, method: str, envs: Sequence[str], metric: Metric = "final") -> Estimate | None:
        """A method's mean over the ids `envs`. None if it lacks one of them, or that metric."""
        one_of("metric", metric, get_args(Metric))
        cells = self._cells(method)
        envs = [envs] if isinstance(envs, str) else envs
        if not envs or not set(envs) <= cells.keys():
            return None
        return weighted_sum([(1 / len(envs), cells[env]) for env in envs], metric)

    def only(self, *methods: str, envs: Sequence[str] | None = None) -> "Comparison":
        """A comparison of these methods alone, for a smaller table or figure.

        Args:
            methods: Their names, in the order wanted. By default all stay.
            envs: The ids to keep. By default all stay.
        """
        envs = list(self.columns) if envs is None else as_list(envs)
        for env in envs:
            one_of("an id of the comparison", env, self.columns)
        cells = {
            name: {env: cell for env, cell in self._cells(name).items() if env in envs}
            for name in methods or self.methods
        }
        kept = {name: by_id for name, by_id in cells.items() if by_id}
        played = {env for by_id in kept.values() for env in by_id}
        columns = {env: task for env, task in self.columns.items() if env in played}
        against = self.against if self.against in (None, *kept) else next(iter(kept), None)
        return Comparison(kept, columns, against, self.stopped)

    def scores(self) -> dict[str, NDArray[np.float64]]:
        """For rliable: the `(runs, ids)` final scores of each method that has an overall score.

        Where a method has more runs on some ids, those past the fewest are left out.
        """
        found = {}
        for method in filter(self.overall, self.methods):
            cells = [self.methods[method][env] for env in self._overall_ids(method)]
            runs = min(len(cell.runs) for cell in cells)
            by_id = [[run.normalized_score for run in cell.runs[:runs]] for cell in cells]
            found[method] = np.transpose(np.array(by_id))
        return found

    def text(self, scores: bool | None = None) -> str:
        """The tables for a terminal.

        Args:
            scores: Whether the cells are scores, or win rates. By default they are scores if the
                method `against` has a learning score.
        """
        return "\n\n".join(table.text() for table in tables_of(self, scores, notes_once=True))

    def markdown(self, scores: bool | None = None) -> str:
        """The tables in Markdown. `scores` is as for `text`."""
        return "\n".join(table.markdown() for table in tables_of(self, scores, notes_once=True))

    def latex(self, scores: bool | None = None) -> str:
        """Each table as a `tabular` that needs no package. `scores` is as for `text`."""
        return "\n".join(table.latex() for table in tables_of(self, scores, notes_once=False))

    # What tables and plots are made from

    @property
    def sections(self) -> list[Section]:
        """One for all ids, unless a whole track is among others: then one for each such track."""
        tracks = [envs for envs in protocol.TRACK_IDS.values() if set(envs) <= set(self.columns)]
        if not tracks:
            count = len(self.columns)
            return [Section(tuple(self.columns), f"mean on {count} ids" if count > 1 else "")]
        sections = [Section(envs, "overall") for envs in tracks]
        others = tuple(env for env in self.columns if not any(env in envs for envs in tracks))
        return [*sections, Section(others, "")] if others else sections

    def lead(self, method: str, other: str, envs: Sequence[str], metric: Metric) -> Estimate | None:
        """One method's mean over `envs` less another's. None where `difference` would refuse."""
        if not set(envs) <= self.methods[method].keys() & self.methods[other].keys():
            return None
        if self._why_not_comparable(method, other, envs, metric):
            return None
        ahead = [(1 / len(envs), self.methods[method][env]) for env in envs]
        behind = [(-1 / len(envs), self.methods[other][env]) for env in envs]
        return weighted_sum(ahead + behind, metric)

    def runs_of(self, method: str, envs: Sequence[str]) -> list[AgentResult]:
        """A method's runs on those of `envs` that it has played."""
        return [
            run for env, cell in self._cells(method).items() if env in envs for run in cell.runs
        ]

    def departures_of(self, method: str, envs: Sequence[str]) -> list[str]:
        """The ways in which a method's runs on `envs` depart from the protocol."""
        departures = tables.departures_of(self.runs_of(method, envs))
        cells = [cell for env, cell in self._cells(method).items() if env in envs]
        if any(cell.runs[0].track != "open" and len(cell.runs) < protocol.RUNS for cell in cells):
            departures.append(f"fewer than {protocol.RUNS} runs")
        tracks = {cell.runs[0].track for cell in cells}
        if "open" in tracks and len(tracks) > 1:
            departures.append("the open track on only some of its ids")
        return departures

    def notes(self, methods: Sequence[str], envs: Sequence[str]) -> list[str]:
        """What stands under every table and plot of these methods on these ids."""
        notes = [*self._games_notes(methods, envs), "Intervals are at 95%."]
        if self._differ_in_length(methods, envs):
            notes.append("Where runs differ in length, their learning scores are not comparable.")
        notes += [
            f"{one} and {other} share some of their runs."
            for one, other in combinations(methods, 2)
            if self._share_some_runs(one, other, envs)
        ]
        if any("plain id" in tables.manners_of(*self.runs_of(name, envs)) for name in methods):
            notes.append("An agent that plays the plain id is scored on the features id's scale.")
        notes += tables.protocol_notes({name: self.departures_of(name, envs) for name in methods})
        return notes + [f"{origin} is {tables.PARTIAL}" for origin in self.stopped]

    def _why_not_comparable(
        self, method: str, other: str, envs: Sequence[str], metric: Metric
    ) -> str | None:
        if self._share_some_runs(method, other, envs):
            return (
                f"{method} and {other} share some of their runs, so their difference has no true "
                "interval. Give each run under one name"
            )
        if metric == "learning" and self._differ_in_length([method, other], envs):
            steps = [tables.steps_of(self.runs_of(name, envs)) for name in (method, other)]
            return (
                f"{method} learned for {steps[0]} steps and {other} for {steps[1]}, so their "
                "learning scores are not comparable. Give both methods runs of one length"
            )
        return None

    def _share_some_runs(self, method: str, other: str, envs: Sequence[str]) -> bool:
        own, others = self._cells(method), self._cells(other)
        shared = own.keys() & others.keys() & set(envs)
        return any(partly_overlap(own[env], others[env]) for env in shared)

    def _differ_in_length(self, methods: Sequence[str], envs: Sequence[str]) -> bool:
        """Whether the logs of these methods are of different lengths on some id."""
        for env in envs:
            runs = [run for method in methods for run in self.runs_of(method, [env])]
            if not are_alike([run.learning.steps for run in runs if run.learning]):
                return True
        return False

    def _games_notes(self, methods: Sequence[str], envs: Sequence[str]) -> list[str]:
        played: dict[tuple[int, str], dict[str, None]] = defaultdict(dict)
        for method in methods:
            runs = [run for run in self.runs_of(method, envs) if run.num_games]
            on_all_ids = len({run.num_games for run in runs}) == 1
            for run in runs:
                who = method if on_all_ids else f"{method} on {run.task.env}"
                played[run.num_games, run.suite][who] = None
        if len(played) == 1:
            return [f"Each run was scored on {count:,} {suite} deals." for count, suite in played]
        usual = max(played, key=lambda key: len(played[key]), default=None)
        return [
            f"The others were scored on {count:,} {suite} deals."
            if (count, suite) == usual
            else f"Scored on {count:,} {suite} deals: {'; '.join(played[count, suite])}."
            for count, suite in sorted(played, key=lambda key: key == usual)
        ]

    def _cells(self, method: str) -> dict[str, Sweep]:
        if not isinstance(method, str) or method not in self.methods:
            raise UnknownNameError("method", method, list(self.methods))
        return self.methods[method]

    def _overall_ids(self, method: str, *others: str) -> tuple[str, ...]:
        """The ids of a table that all these methods fill: if possible, of the first's track."""
        played = set(self._cells(method)).intersection(*map(self._cells, others))
        sections = self.sections
        has_mean = [one.envs for one in sections if one.mean_title or len(sections) == 1]
        filled = [envs for envs in has_mean if set(envs) <= played]
        for track, envs in protocol.TRACK_IDS.items():
            if envs in filled and self.methods[method][envs[0]].runs[0].track == track:
                return envs
        return filled[0] if filled else ()
