"""`compare`: which results are runs of one method, and which may stand in one table at all."""

import itertools
import os
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from speedgaps_agents.evaluation.comparison import Comparison
from speedgaps_agents.evaluation.evaluations import Evaluation, Evaluations
from speedgaps_agents.evaluation.protocol import CHOSEN
from speedgaps_agents.evaluation.results import AgentResult
from speedgaps_agents.evaluation.sweeps import (
    Sweep,
    are_alike,
    distinct_runs,
    fullest,
    is_same_run,
    sweeps_of,
)
from speedgaps_agents.evaluation.tables import manners_of, steps_of
from speedgaps_agents.loading import BUILT_IN
from speedgaps_agents.task import Task
from speedgaps_env import ids
from speedgaps_env.errors import InputError, as_path, brief, true_or_false

REFERENCE = Path(__file__).with_name("reference")
"""A folder for each shipped method, with a file `ID-SEED.json.gz` for each of its runs."""


class _Given(NamedTuple):
    """An evaluation, and how it came to be compared."""

    evaluation: Evaluation
    origin: str
    group: str | None = None
    """The name of the method that the user has put it under."""
    is_reference: bool = False


@dataclass
class _Row:
    name: str
    kind: Hashable
    """Results of one name and kind on different ids are one method."""
    first: _Given
    is_group: bool
    cells: dict[str, list[AgentResult]] = field(default_factory=dict)

    @property
    def runs(self) -> list[AgentResult]:
        return [run for runs in self.cells.values() for run in runs]

    @property
    def is_built_in(self) -> bool:
        return not self.is_group and self.runs[0].built_in

    @property
    def manners(self) -> str:
        return ", ".join(manners_of(self.runs[0]))


def compare(*results: Any, reference: bool = False, against: str | None = None) -> Comparison:
    """Join evaluations into one table of methods by ids, with the differences between methods.

    The runs of a sweep are one method, and so are results that you group under one name:
    `compare({"ppo": ppo_files, "pqn": pqn_files})`. Every other agent is a method of one run.
    A run that is in several results counts once.

    Args:
        results: Evaluations, the files that they were saved to, folders or patterns, lists of
            these, or a mapping from names to any of them.
            Built-in agents beside your own keep their names.
        reference: Add the shipped results on the same ids, or on all ids if there are no others.
        against: The method whose lead over each other one the tables show; by default your first.
    """
    given = list(_given(results, itertools.count(1)))
    if true_or_false("reference", reference):
        given += _reference({one.evaluation.task.env for one in given})
    if not given:
        raise InputError("there is nothing to compare: name some results, or ask for the reference")
    _require_alike(given)

    tasks = {one.evaluation.task.env: one.evaluation.task for one in given}
    columns = {env: tasks[env] for env in ids.all_ids() if env in tasks}
    rows = _labelled(_rows(given))
    methods = {
        label: {env: Sweep(label, row.cells[env]) for env in columns if env in row.cells}
        for label, row in rows.items()
    }
    if against is None:
        own = [label for label, row in rows.items() if not row.first.is_reference]
        learners = [label for label in own if not rows[label].is_built_in]
        against = next(iter(learners or own), None)
    stopped = list(dict.fromkeys(one.origin for one in given if one.evaluation.partial))
    return Comparison(methods, columns, against, stopped)


def files_of(path: Path) -> list[Path]:
    """The result files that a path stands for: itself, those in a folder, or those of a pattern."""
    if path.is_dir():
        return sorted([*path.glob("*.json"), *path.glob("*.json.gz")])
    if not path.exists() and any(mark in str(path) for mark in "*?["):
        return sorted(Path(path.anchor).glob(str(path.relative_to(path.anchor))))
    return [path]


def _given(
    results: Iterable[Any], numbers: Iterator[int], group: str | None = None
) -> Iterator[_Given]:
    """`numbers` count the results that come from no file."""
    for result in results:
        if isinstance(result, str | os.PathLike):
            files = files_of(as_path("a result", result))
            if not files:
                raise InputError(f"there is no result file in {result}")
            for file in files:
                yield from _each_id(Evaluation.load(file), str(file), group)
        elif isinstance(result, AgentResult | Evaluation | Evaluations):
            yield from _each_id(result, f"result {next(numbers)}", group)
        elif isinstance(result, Mapping):
            for name, some in result.items():
                grouped = list(_given([some], numbers, str(name)))
                if not grouped:
                    raise InputError(f"no result is given under {name!r}")
                if not any(_is_in_group(one, run) for one in grouped for run in one.evaluation):
                    raise InputError(f"the results under {name!r} hold no agent of your own")
                yield from grouped
        elif isinstance(result, Iterable) and not isinstance(result, bytes):
            yield from _given(result, numbers, group)
        else:
            raise InputError(f"compare takes evaluations and their files, not {brief(result)}")


def _each_id(
    found: AgentResult | Evaluation | Evaluations, origin: str, group: str | None
) -> list[_Given]:
    if isinstance(found, AgentResult):
        found = Evaluation([found])
    evaluations = found.values() if isinstance(found, Evaluations) else [found]
    return [_Given(evaluation, origin, group) for evaluation in evaluations]


def _is_in_group(given: _Given, run: AgentResult) -> bool:
    """Built-in agents beside others are only yardsticks."""
    is_alone = len(given.evaluation) == 1 and not given.evaluation.partial
    return given.group is not None and (is_alone or not run.built_in)


def _reference(envs: set[str]) -> Iterator[_Given]:
    """The shipped results on `envs`, or on all ids. The built-in agents come first."""
    learners = sorted(folder.name for folder in REFERENCE.iterdir() if folder.name not in BUILT_IN)
    for method in *BUILT_IN, *learners:
        for env in ids.all_ids():
            if envs and env not in envs:
                continue
            files = sorted((REFERENCE / method).glob(f"{env}-*.json.gz"))
            if method in BUILT_IN and not files:  # It plays alike on both ids of a game.
                files = sorted((REFERENCE / method).glob(f"{ids.plain_id(env)}-*.json.gz"))
            runs = []
            for file in files:
                [run] = Evaluation.load(file)
                sweep = None if method in BUILT_IN else run.name
                runs.append(msgspec.structs.replace(run, task=Task(env), sweep=sweep))
            if runs:
                yield _Given(Evaluation(runs), "reference", is_reference=True)


def _require_alike(given: Sequence[_Given]) -> None:
    """All play one suite. Those on one id also have the same rules and the same chosen deals."""

    def refuse(what: str, one: _Given, has: object, other: _Given, other_has: object) -> None:
        raise InputError(
            f"cannot join results of different {what}: "
            f"{one.origin} has {has}, and {other.origin} has {other_has}"
        )

    first_on_id: dict[str, _Given] = {}
    for other in given:
        env = other.evaluation.task.env
        one = first_on_id.setdefault(env, other)
        rules = one.evaluation.task.game.rules
        other_rules = other.evaluation.task.game.rules
        for name in rules:
            if rules[name] != other_rules[name]:
                shown = f"{name}={rules[name]!r}", f"{name}={other_rules[name]!r}"
                refuse(f"rules on {env}", one, shown[0], other, shown[1])

    played = [one for one in given if one.evaluation.games]
    for other in played:
        one = played[0]
        if one.evaluation.suite != other.evaluation.suite:
            refuse("suites", one, one.evaluation.suite, other, other.evaluation.suite)
    chosen_on_id: dict[str, _Given] = {}
    for other in played:
        one = chosen_on_id.setdefault(other.evaluation.task.env, other)
        if one.evaluation.suite == CHOSEN and not np.array_equal(_deals(one), _deals(other)):
            raise InputError(
                f"cannot join results of different suites: {one.origin} and {other.origin} "
                "were played on different lists of chosen deals"
            )


def _deals(given: _Given) -> Any:
    games = given.evaluation.agents[0].games
    return None if games is None else games["deal"]


# Rows


def _rows(all_given: Sequence[_Given]) -> list[_Row]:
    rows = _gathered(all_given, ambiguous=set())
    # Where namesakes meet on one id, nothing tells which of them played another id.
    counts = Counter((row.name, row.kind) for row in rows)
    rows = _gathered(all_given, ambiguous={key for key in counts if counts[key] > 1})
    for row in rows:
        for env, runs in row.cells.items():
            _require_one_method(row.name, env, runs)
            row.cells[env] = distinct_runs(runs)
            if len(games := sorted({run.num_games for run in row.cells[env]})) > 1:
                raise InputError(
                    f"cannot join results of different suites: the runs of {row.name} on {env} "
                    f"played {' and '.join(f'{count:,}' for count in games)} games"
                )
    return rows


def _gathered(all_given: Sequence[_Given], ambiguous: set[tuple[str, Hashable]]) -> list[_Row]:
    """A group gathers runs. Any other row takes a new id, or the same runs once more."""

    def may_join(row: _Row, given: _Given, runs: list[AgentResult]) -> bool:
        earlier = row.cells.get(given.evaluation.task.env)
        if row.is_group:
            return True
        if earlier is None:
            return (row.name, row.kind) not in ambiguous or row.first.origin == given.origin
        return len(runs) == len(earlier) and all(map(_is_copy, runs, earlier))

    rows: list[_Row] = []
    for given in all_given:
        env = given.evaluation.task.env
        for sweep in sweeps_of(given.evaluation.agents):
            new = _new_row(given, sweep)
            alike = [row for row in rows if (row.name, row.kind) == (new.name, new.kind)]
            row = next((row for row in alike if may_join(row, given, sweep.runs)), new)
            if row is new:
                rows.append(new)
            if row.is_group or env not in row.cells:
                row.cells[env] = row.cells.get(env, []) + sweep.runs
            else:
                row.cells[env] = list(map(fullest, row.cells[env], sweep.runs))
    return rows


def _new_row(given: _Given, sweep: Sweep) -> _Row:
    run = sweep.runs[0]
    if _is_in_group(given, run):
        return _Row(str(given.group), "group", given, is_group=True)
    is_shipped_learner = given.is_reference and not run.built_in
    source = run.source if run.sweep is None else "sweep"
    return _Row(sweep.name, (source, run.track, is_shipped_learner), given, is_group=False)


def _is_copy(one: AgentResult, other: AgentResult) -> bool:
    """Whether two results of one name are of one agent: by its identity, or else by its games."""
    if manners_of(one) != manners_of(other):
        return False
    if is_same_run(one, other):
        return True
    if (one.run_id and other.run_id) or (one.learning and other.learning):
        return False
    if one.games is None or other.games is None:
        return (one.wins, one.num_games) == (other.wins, other.num_games)
    shared = min(one.num_games, other.num_games)
    return bool((one.games[:shared] == other.games[:shared]).all())


def _require_one_method(name: str, env: str, runs: list[AgentResult]) -> None:
    """Runs of one method differ in their seeds, and in nothing that a result records."""
    steps = [run.training_steps for run in runs if run.training_steps]
    tracks = sorted({run.track for run in runs})
    manners = sorted({", ".join(manners_of(run)) or "plain" for run in runs})
    if len(tracks) > 1:
        difference = f"their tracks are {' and '.join(tracks)}"
    elif len(manners) > 1:
        difference = f"they play in different ways ({'; '.join(manners)})"
    elif not are_alike(steps):
        difference = f"they trained for {steps_of(runs)} steps"
    else:
        return
    raise InputError(
        f"the results under {name!r} on {env} are not runs of one method: {difference}. "
        "Give each method a name of its own"
    )


def _labelled(rows: Sequence[_Row]) -> dict[str, _Row]:
    """Each row under its own label. Of namesakes, the one with the best claim keeps the name."""

    def claim(row: _Row) -> tuple[bool, ...]:
        return row.is_group, row.is_built_in, not row.manners, not row.first.is_reference

    labelled: dict[str, _Row] = {}
    uses = Counter[str]()
    for row in rows:
        rivals = [other for other in rows if other.name == row.name and other is not row]
        if all(claim(row) > claim(other) for other in rivals):
            label = row.name
        elif row.manners and all(row.manners != other.manners for other in rivals):
            label = f"{row.name} ({row.manners})"
        else:
            label = f"{row.name} ({row.first.origin})"
        uses[label] += 1
        labelled[label if uses[label] == 1 else f"{label} ({uses[label]})"] = row
    return labelled
