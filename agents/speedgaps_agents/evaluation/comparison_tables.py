"""The tables of a comparison: each method's figures, and then the differences."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

from speedgaps_agents.evaluation import tables
from speedgaps_agents.evaluation.intervals import Estimate
from speedgaps_agents.evaluation.sweeps import Metric, Sweep
from speedgaps_agents.evaluation.tables import METRICS, Table
from speedgaps_env.errors import InputError, true_or_false

if TYPE_CHECKING:
    from speedgaps_agents.evaluation.comparison import Comparison, Section

_RUNS_NOTE = (
    "×N is the mean of N runs. With one run, an interval is for that agent alone, "
    "and a learning score has none."
)


def tables_of(comparison: "Comparison", scores: bool | None, notes_once: bool) -> Iterator[Table]:
    """All tables, section by section.

    Args:
        scores: Whether the cells are scores, or win rates. None chooses by the results.
        notes_once: Put a section's notes under its last table alone, and not under each.
    """
    scores = _suits_scores(comparison) if scores is None else true_or_false("scores", scores)
    for section in comparison.sections:
        layout = _Layout(comparison, section)
        found = layout.score_tables() if scores else [layout.win_rate_table()]
        shown = [table for table in found + layout.difference_tables() if table.rows]
        notes = [_RUNS_NOTE, *comparison.notes(layout.methods, section.envs)]
        for table in shown:
            has_notes = not notes_once or table is shown[-1]
            yield table._replace(notes=notes) if has_notes else table


def _suits_scores(comparison: "Comparison") -> bool:
    """Whether the method `against` has learnt, and all runs have a score."""
    envs = list(comparison.columns)
    own_runs = comparison.runs_of(comparison.against, envs) if comparison.against else []
    all_runs = [run for method in comparison for run in comparison.runs_of(method, envs)]
    return any(run.learning for run in own_runs) and all(run.scale for run in all_runs)


@dataclass(frozen=True)
class _Layout:
    """The tables of one section."""

    comparison: "Comparison"
    section: "Section"

    @cached_property
    def methods(self) -> list[str]:
        """Those that have played any id of the section."""
        envs = self.section.envs
        return [method for method in self.comparison if self.comparison.runs_of(method, envs)]

    def win_rate_table(self) -> Table:
        envs, mean_title = self.section
        rows = {}
        for method in self.methods:
            cells = self.comparison[method]
            rows[method] = {self._heading(env): _win_rate(cells.get(env)) for env in envs}
            if mean_title or len(envs) == 1:
                score = self.comparison.mean(method, envs)
                heading = f"score, {mean_title}" if mean_title else "score"
                rows[method][heading] = tables.with_interval(score) if score else ""
        return self._table("Win rate", rows)

    def score_tables(self) -> list[Table]:
        for method in self.methods:
            if not all(run.scale for run in self.comparison.runs_of(method, self.section.envs)):
                raise InputError(f"{method} has no score: only an id's own rules and suites do")
        return [self._score_table("final"), self._score_table("learning")]

    def difference_tables(self) -> list[Table]:
        against = self.comparison.against
        if against is None or against not in self.methods:
            return []
        has_score = all(run.scale for run in self.comparison.runs_of(against, self.section.envs))
        return [
            self._difference_table(against, "final" if has_score else "chance"),
            self._difference_table(against, "learning"),
        ]

    def _score_table(self, metric: Metric) -> Table:
        title, spec = METRICS[metric]
        rows = {}
        for method in self.methods:
            row = self._figures(partial(self.comparison.mean, method, metric=metric), spec)
            for env, cell in self.comparison[method].items():
                if row.get(self._heading(env)):
                    row[self._heading(env)] += _count_of_runs(cell)
            rows[method] = row
        return self._table(title.capitalize(), rows)

    def _difference_table(self, against: str, metric: Metric) -> Table:
        title, spec = METRICS[metric]
        rows = {}
        for other in self.methods:
            if other != against:
                lead = partial(self.comparison.lead, against, other, metric=metric)
                rows[other] = self._figures(lead, f"+{spec}")
        return self._table(f"Difference in {title}", rows, f"{against} minus")

    def _heading(self, env: str) -> str:
        return str(self.comparison.columns[env])

    def _figures(
        self, figure: Callable[[Sequence[str]], Estimate | None], spec: str
    ) -> dict[str, str]:
        """By heading, a figure for each id and for their mean."""
        found = {self._heading(env): figure([env]) for env in self.section.envs}
        if self.section.mean_title:
            found[self.section.mean_title] = figure(self.section.envs)
        return {key: tables.with_interval(one, spec) if one else "" for key, one in found.items()}

    def _table(
        self, title: str, figures: dict[str, dict[str, str]], first_heading: str = "method"
    ) -> Table:
        """A row for each method that has any figure, with what tells its runs from others."""
        rows = []
        for method, cells in figures.items():
            if any(cells.values()):
                runs = self.comparison.runs_of(method, self.section.envs)
                departures = self.comparison.departures_of(method, self.section.envs)
                described = {
                    first_heading: method,
                    "track": tables.track_of(runs, departures),
                    "steps": tables.steps_of(runs),
                    "plays": ", ".join(tables.manners_of(*runs)),
                }
                rows.append(described | cells)
        return Table(title, tables.without_empty_columns(rows) if rows else [])


def _win_rate(cell: Sweep | None) -> str:
    if cell is None or not cell.runs[0].num_games:
        return ""
    return tables.percent(cell.mean, cell.interval) + _count_of_runs(cell)


def _count_of_runs(cell: Sweep) -> str:
    return f" ×{len(cell.runs)}" if len(cell.runs) > 1 else ""
