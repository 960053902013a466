"""Saved evaluations, joined into one table of methods by ids."""

import os
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.evaluation import tabular
from speedgaps_agents.evaluation.intervals import Interval
from speedgaps_agents.evaluation.results import CHOSEN, AgentResult, Evaluation, Evaluations, Sweep
from speedgaps_agents.loading import BUILT_IN
from speedgaps_env import ids
from speedgaps_env.errors import InputError, brief

REFERENCE = Path(__file__).with_name("reference")
"""A folder of files for each id, which `benchmarks/reference.py` writes."""


class Cell(Sweep):
    """One method's runs on one id."""

    @property
    def interval(self) -> Interval:
        """Over runs and deals. That of a single run is over the deals, and is about that run."""
        return self.ci95 if len(self.runs) > 1 else self.runs[0].ci95

    @property
    def score(self) -> tuple[float, Interval] | None:
        if (scale := self.runs[0].scale) is None:
            return None
        low, high = map(scale.normalize, self.interval)
        return scale.normalize(self.mean), (low, high)


@dataclass(frozen=True)
class Comparison:
    """Methods by ids. `print` gives the table. A features id counts as its plain id."""

    methods: dict[str, dict[str, Cell]]
    """By name and then by id, the runs of each."""
    columns: dict[str, Evaluation]
    """By id, the first evaluation on it. The others have the same rules, suite and protocol."""

    def __repr__(self) -> str:
        return tabular.as_text(self)

    def overall(self, method: str) -> tuple[float, Interval] | None:
        """The mean score over all ids of the table, if the method has one on each.

        The interval is the mean of theirs, which holds however their errors go together: related
        ids share their deals, and one network may play several.
        """
        scores = [score for cell in self.methods[method].values() if (score := cell.score)]
        if len(scores) < len(self.columns):
            return None
        mean, low, high = np.mean([(score, *ends) for score, ends in scores], axis=0).tolist()
        return mean, (low, high)

    def scores(self) -> dict[str, NDArray[np.float64]]:
        """For rliable: the `(runs, ids)` scores of each method that has an overall score.

        Where a method has more runs on some ids, those past the fewest are left out.
        """
        found = {}
        for name in filter(self.overall, self.methods):
            by_id = ([run.normalized_score for run in c.runs] for c in self.methods[name].values())
            found[name] = np.array([*zip(*by_id, strict=False)])
        return found

    def markdown(self, scores: bool = False) -> str:
        """The table. Its cells are win rates, or with `scores` the normalized scores."""
        return tabular.as_markdown(self, scores)

    def latex(self, scores: bool = False) -> str:
        """The table as a `tabular` that needs no package."""
        return tabular.as_latex(self, scores)


class _Source(NamedTuple):
    origin: str
    evaluation: Evaluation
    rename: str | None


class _Run(NamedTuple):
    method: str
    source: _Source
    agent: AgentResult

    @property
    def key(self) -> tuple[Any, ...]:
        """What two copies of one run share, besides their games."""
        agent = self.agent
        return self.method, _column(self.source), agent.name, agent.uses_features, agent.sampled


def compare(*results: Any, reference: bool = False) -> Comparison:
    """Join evaluations across agents, seeds and ids.

    Agents of one name are runs of one method. A run that is in several results counts once.

    Args:
        results: Evaluations, or the files that they were saved to. A mapping from a name to some
            makes all their agents, but for the built-in ones, runs of the method of that name.
        reference: Add the shipped results on the same ids, or on all if there are no others.
    """
    sources = [*_sources(results)]
    if reference:
        played = {_column(source) for source in sources}
        shipped = [env for env in ids.ENV_IDS if env in played or not played]
        files = sorted((f for env in shipped for f in (REFERENCE / env).glob("*.gz")), key=_order)
        sources += [source._replace(origin="the reference") for source in _sources(files)]
    if not sources:
        raise InputError("there is nothing to compare: name some results, or ask for the reference")
    columns: dict[str, _Source] = {}
    for source in sources:
        _require_alike(sources[0], columns.setdefault(_column(source), source), source)
    order = sorted(columns, key=ids.registered.index)
    methods = {
        name: {env: _cell(name, env, runs[env]) for env in order if env in runs}
        for name, runs in _methods(sources).items()
    }
    return Comparison(methods, {env: columns[env].evaluation for env in order})


def _order(file: Path) -> tuple[int, str]:
    """The built-in agents come first, in their usual order."""
    name, known = file.name.removesuffix(".json.gz"), ["built-in", *BUILT_IN]
    return known.index(name) if name in known else len(known), name


def _sources(results: Iterable[Any], rename: str | None = None) -> Iterator[_Source]:
    for given in results:
        is_file = isinstance(given, str | os.PathLike)
        found = Evaluation.load(given) if is_file else given
        if isinstance(found, Evaluation | Evaluations):
            for one in found.values() if isinstance(found, Evaluations) else [found]:
                yield _Source(str(given) if is_file else f"that of {one.task}", one, rename)
        elif isinstance(found, Mapping):
            for name, some in found.items():
                yield from _sources([some], str(name))
        elif isinstance(found, list | tuple):
            yield from _sources(found, rename)
        else:
            raise InputError(f"compare takes evaluations and their files, not {brief(given)}")


def _column(source: _Source) -> str:
    return ids.plain_id(source.evaluation.task.env)


def _require_alike(first: _Source, first_on_id: _Source, source: _Source) -> None:
    def require(what: str, other: _Source, ours: Any, theirs: Any) -> None:
        if ours != theirs:
            raise InputError(
                f"cannot join results of different {what}: "
                f"{other.origin} has {theirs}, and {source.origin} has {ours}"
            )

    this, that = source.evaluation, first_on_id.evaluation
    require("protocol versions", first, this.protocol, first.evaluation.protocol)
    require("suites", first, this.suite, first.evaluation.suite)
    rules, others = this.task.game.rules, that.task.game.rules
    differing = [name for name in rules if rules[name] != others[name]]
    shown = (", ".join(f"{name}={of[name]!r}" for name in differing) for of in (rules, others))
    require(f"rules on {_column(source)}", first_on_id, *shown)
    if this.suite == CHOSEN and not np.array_equal(
        this.random.games["deal"], that.random.games["deal"]
    ):
        raise InputError(
            f"cannot join results of different suites: {first_on_id.origin} and {source.origin} "
            "were played on different lists of chosen deals"
        )


def _methods(sources: list[_Source]) -> dict[str, dict[str, list[AgentResult]]]:
    """Runs by method and id. One name in both tracks, or sampled and not, is two methods."""
    runs: dict[tuple[str, bool, bool], dict[str, list[AgentResult]]] = defaultdict(dict)
    for name, source, agent in _distinct_runs(sources):
        by_id = runs[name, agent.uses_features, agent.sampled]
        by_id.setdefault(_column(source), []).append(agent)
    methods: dict[str, dict[str, list[AgentResult]]] = {}
    for (name, features, sampled), found in runs.items():
        rivals = [key for key, on in runs.items() if key[0] == name and on.keys() & found.keys()]
        both_tracks = any(key[0] == name and key[1] != features for key in runs)
        both_ways = any(key[1:] == (features, not sampled) for key in rivals)
        label = (
            name
            + " (features)" * (features and both_tracks)
            + " (sampled)" * (sampled and both_ways)
        )
        for env, some in found.items():
            methods.setdefault(label, {}).setdefault(env, []).extend(some)
    return methods


def _distinct_runs(sources: list[_Source]) -> list[_Run]:
    """Each with its method's name. Of the copies of a run, the one with the most games stays."""
    kept: list[_Run] = []
    for source in sources:
        swept = {run.name: sweep.name for sweep in source.evaluation.sweeps for run in sweep.runs}
        for agent in source.evaluation.agents:
            name, is_built_in = swept.get(agent.name, agent.name), agent.name in BUILT_IN
            run = _Run(name if is_built_in else source.rename or name, source, agent)
            namesakes = {i: other for i, other in enumerate(kept) if other.key == run.key}
            copies = [i for i, other in namesakes.items() if _agree(agent, other.agent)]
            if copies:
                first = kept[copies[0]]
                if not is_built_in and agent.seconds != first.agent.seconds:
                    warnings.warn(
                        f"{agent.name} plays the same games in {first.source.origin} and in "
                        f"{source.origin}, and counts once. If these are two runs, name them apart",
                        stacklevel=4,
                    )
                kept[copies[0]] = max(first, run, key=lambda copy: copy.agent.num_games)
                continue
            seeds = {other.source.evaluation.seed for other in namesakes.values()}
            if is_built_in and source.evaluation.seed in seeds:  # It is of another release.
                run = run._replace(method=f"{name} ({source.origin})")
            kept.append(run)
    return kept


def _agree(one: AgentResult, other: AgentResult) -> bool:
    """On every deal that both have."""
    games, others = one.outcomes(), other.outcomes()
    if games is None or others is None:
        return (one.wins, one.num_games) == (other.wins, other.num_games)
    shared = min(len(games), len(others))
    return bool((games[:shared] == others[:shared]).all())


def _cell(name: str, env: str, runs: list[AgentResult]) -> Cell:
    if len(counts := sorted({run.num_games for run in runs})) > 1:
        raise InputError(
            f"cannot join results of different suites: the runs of {name} on {env} played "
            f"{' and '.join(f'{count:,}' for count in counts)} games"
        )
    return Cell(name, runs)
