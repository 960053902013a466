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
from speedgaps_agents.loading.entries import Entry, Kind, parse
from speedgaps_agents.loading.user import import_function
from speedgaps_agents.oracle import is_cheap
from speedgaps_agents.task import Task, task_of
from speedgaps_env.errors import InputError

Entries = Entry | Sequence[Entry] | Mapping[str, Entry | Sequence[Entry]]
"""One entry, a list of entries, or a mapping from names to entries or to lists of runs."""

_ID_PLACEHOLDER = "{env}"


class _Run(NamedTuple):
    name: str
    entry: Entry
    sweep: str | None


def with_own_task(entries: Entries, rules: dict[str, Any]) -> tuple[Entries, Task]:
    """What to play where the user names no id: the game that the agents were trained on.

    Agents that are for no game in particular play the default id. The entries come back with
    their code imported, so that it is run only once.
    """
    if is_empty(entries):
        return entries, Task(rules=rules)
    entries = {name: _imported(listed) for name, listed in _named(entries)}
    tasks = []
    for run in _runs(entries, None):
        if task := trained_on(run.entry, rules):
            tasks.append(Task.of(task.env, task.rules | rules))
    if any(task.game != tasks[0].game for task in tasks):
        trained = ", ".join(dict.fromkeys(map(str, tasks)))
        raise InputError(f"the agents were trained on {trained}: name the id to play, as env")
    plain = [task for task in tasks if not task.on_features]
    return entries, (plain or tasks or [Task(rules=rules)])[0]


def default_entries(task: Task) -> list[Entry]:
    """The built-in agents that are quick, and the latest run on this game."""
    entries: list[Entry] = [n for n in built_in(task.game) if n not in ("search", "oracle")]
    if latest := runs.latest_run(task.game):
        entries.append(latest)
    if is_cheap(task.game):
        entries.append("oracle")
    return entries


def load_players(entries: Entries, task: Task, seed: int = 0, sample: bool = False) -> list[Player]:
    """A player for each agent, and for each run of a sweep."""
    players = []
    for run in _runs(entries, task):
        player = load_player(
            run.name, run.entry, task.game, on_features=task.on_features, seed=seed, sample=sample
        )
        players.append(replace(player, sweep=run.sweep))
    for name, count in Counter(player.name for player in players).items():
        if count > 1:
            raise InputError(f"two agents are named {name}")
    is_ignored = sample and not any(player.samples for player in players)
    if is_ignored and not all(player.built_in for player in players):
        raise InputError("sample is for networks, and none of the agents is one: leave it out")
    return players


def load_one(
    entry: Entry, env: str | Task | None, rules: dict[str, Any], seed: int = 0, sample: bool = False
) -> tuple[Player, Task]:
    """The player of a job that takes a single agent, and its task: `env`, or else its own."""
    entries, task = with_own_task([entry], rules) if env is None else ([entry], task_of(env, rules))
    first, *others = load_players(entries, task, seed, sample)
    if others:
        raise InputError(f"{first.sweep} holds several runs; name one, such as {first.name}")
    return first, task


def input_files(entries: Entries, tasks: Sequence[Task] = ()) -> list[Path]:
    """The files that the agents may be loaded from, on any of `tasks` or on their own."""
    found = [run for task in tasks for run in _runs(entries, task)] or _runs(entries, None)
    return [file for run in found for file in parse(run.entry).files]


def for_id(path: Any, task: Task | None = None) -> Any:
    """A path with the id in place of `{env}`, so that one path covers a file for each id."""
    is_template = isinstance(path, str | os.PathLike) and _ID_PLACEHOLDER in os.fspath(path)
    if not is_template or Path(path).exists():
        return path
    if task is None:
        raise InputError(f"{_ID_PLACEHOLDER} in {path} stands for an id: name the ids, as env")
    return os.fspath(path).replace(_ID_PLACEHOLDER, task.env)


def is_empty(entries: Entries) -> bool:
    return entries is None or (isinstance(entries, list | tuple | Mapping) and not entries)


def as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _runs(entries: Entries, task: Task | None) -> Iterator[_Run]:
    """The runs that the entries stand for. A list under one name, or a folder, is a sweep."""
    for name, listed in _named(entries):
        is_list = isinstance(listed, list | tuple)
        if is_list and not listed:
            raise InputError(f"the list of runs of {name} is empty")
        for number, given in enumerate(as_list(listed)):
            entry = for_id(given, task)
            kind, path = parse(entry)
            if is_list:
                yield _Run(f"{name}/{number}", entry, name)
            elif kind is Kind.WEIGHTS and (members := runs.sweep_members(path)):
                for member in members:
                    yield _Run(f"{name.rstrip('/')}/{member.name}", member, name)
            else:
                yield _Run(name, entry, None)


def _imported(listed: Any) -> Any:
    if isinstance(listed, list | tuple):
        return [_imported(entry) for entry in listed]
    kind, value = parse(for_id(listed))
    return import_function(value) if kind is Kind.IMPORT else listed


def _named(entries: Entries) -> list[tuple[str, Any]]:
    if isinstance(entries, Mapping):
        return [(str(name), entry) for name, entry in entries.items()]
    named, seen = [], Counter[str]()
    for entry in as_list(entries):
        if isinstance(entry, str | os.PathLike):
            name = os.fspath(entry)
        else:
            name = getattr(entry, "__name__", type(entry).__name__)
        seen[name] += 1
        named.append((name if seen[name] == 1 else f"{name} ({seen[name]})", entry))
    return named
