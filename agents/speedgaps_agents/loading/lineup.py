"""From all the agents that a user lists to the game that they play, and to their `Player`s."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from speedgaps_agents import runs
from speedgaps_agents.agent import Player
from speedgaps_agents.loading import built_in, load_player, trained_on
from speedgaps_agents.loading.entries import Entry, Kind, Parsed, parse
from speedgaps_agents.oracle import is_cheap
from speedgaps_agents.task import Task, task_of
from speedgaps_env import ids
from speedgaps_env.errors import InputError

Entries = Entry | Sequence[Entry] | Mapping[str, Entry | Sequence[Entry]]
"""One entry, a list of entries, or a mapping from names to entries or to lists of runs."""

_ID_PLACEHOLDER = "{env}"


class Run(NamedTuple):
    """One agent to load. A sweep gives several."""

    name: str
    entry: Parsed
    sweep: str | None = None


def by_task(
    entries: Entries, tasks: Sequence[Task], rules: dict[str, Any]
) -> list[tuple[Task, list[Run]]]:
    """Each of `tasks` with its runs. With no tasks, the runs play the one they were made for."""
    if tasks:
        return [(task, _runs_to_load(entries, task)) for task in tasks]
    found = _runs_to_load(entries, None)
    return [(_own_task(found, rules), found)]


def default_runs(task: Task) -> list[Run]:
    """The built-in agents that are quick, and the latest run on this game."""
    entries: list[Entry] = [n for n in built_in(task.game) if n not in ("search", "oracle")]
    if latest := runs.latest_run(task.game):
        entries.append(latest)
    if is_cheap(task.game):
        entries.append("oracle")
    return _runs_to_load(entries, task)


def load_players(listed: Sequence[Run], task: Task, seed: int, sample: bool) -> list[Player]:
    players = []
    for run in listed:
        player = load_player(
            run.name, run.entry, task.game, on_features=task.on_features, seed=seed, sample=sample
        )
        players.append(replace(player, sweep=run.sweep))
    for name, count in Counter(player.name for player in players).items():
        if count > 1:
            raise InputError(f"two agents are named {name}")
    is_ignored = sample and not any(player.samples for player in players)
    if is_ignored and not all(player.built_in for player in players):
        raise InputError(
            "sample is for networks of speedgaps train and of Stable-Baselines3, and none of the "
            "agents is one. Leave it out: a function draws its own actions"
        )
    return players


def load_one(
    entry: Entry, env: str | Task | None, rules: dict[str, Any], seed: int = 0, sample: bool = False
) -> tuple[Player, Task]:
    """The player of a job that takes a single agent, and its task: `env`, or else its own."""
    [(task, listed)] = by_task([entry], [] if env is None else [task_of(env, rules)], rules)
    first, *others = load_players(listed, task, seed, sample)
    if others:
        raise InputError(f"{first.sweep} holds several runs; name one, such as {first.name}")
    return first, task


def input_files(entries: Entries, tasks: Sequence[Task] = ()) -> list[Path]:
    """The files that the agents may be loaded from, on any of `tasks` or on their own."""
    found = [run for task in tasks for run in _runs(entries, task)] or _runs(entries, None)
    return [file for run in found for file in run.entry.files]


def for_id(path: Any, task: Task | None = None) -> Any:
    """A path with the id in place of `{env}`, so that one path covers a file for each id."""
    is_template = isinstance(path, str | os.PathLike) and _ID_PLACEHOLDER in os.fspath(path)
    if not is_template or Path(path).exists():
        return path
    if task is None:
        raise InputError(f"{_ID_PLACEHOLDER} in {path} stands for an id: name the ids, as env")
    return os.fspath(path).replace(_ID_PLACEHOLDER, task.env)


def as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _own_task(listed: Sequence[Run], rules: dict[str, Any]) -> Task:
    """The game that the runs were trained on, or the default id if they name none.

    It is a features id only if all were made for one. A function says nothing of that, and would
    get the features in place of its usual observation.
    """
    trained = [task for run in listed if (task := trained_on(run.entry, rules))]
    tasks = [Task.of(task.env, task.rules | rules) for task in trained]
    if any(task.game != tasks[0].game for task in tasks):
        names = ", ".join(dict.fromkeys(map(str, tasks)))
        raise InputError(f"the agents were trained on {names}: name the id to play, as env")
    if not tasks:
        return Task(rules=rules)
    plain = [task for task in tasks if not task.on_features]
    task = (plain or tasks)[0]
    has_function = any(run.entry.kind is Kind.CODE for run in listed)
    return Task(ids.plain_id(task.env), task.rules) if has_function else task


def _runs_to_load(entries: Entries, task: Task | None) -> list[Run]:
    return [run._replace(entry=run.entry.imported()) for run in _runs(entries, task)]


def _runs(entries: Entries, task: Task | None) -> Iterator[Run]:
    """The runs that the entries stand for. A list under one name, or a folder, is a sweep."""
    for name, listed in _named(entries):
        is_list = isinstance(listed, list | tuple)
        if is_list and not listed:
            raise InputError(f"the list of runs of {name} is empty")
        for number, given in enumerate(as_list(listed)):
            entry = parse(for_id(given, task))
            if is_list:
                yield Run(f"{name}/{number}", entry, sweep=name)
            elif entry.kind is Kind.WEIGHTS and (members := runs.sweep_members(entry.value)):
                for member in members:
                    yield Run(f"{name.rstrip('/')}/{member.name}", parse(member), sweep=name)
            else:
                yield Run(name, entry)


def _named(entries: Entries) -> list[tuple[str, Any]]:
    if isinstance(entries, Mapping):
        return [(str(name), entry) for name, entry in entries.items()]
    named = []
    seen = Counter[str]()
    for entry in [] if entries is None else as_list(entries):
        if isinstance(entry, str | os.PathLike):
            name = os.fspath(entry)
        else:
            name = getattr(entry, "__name__", type(entry).__name__)
        seen[name] += 1
        named.append((name if seen[name] == 1 else f"{name} ({seen[name]})", entry))
    return named
