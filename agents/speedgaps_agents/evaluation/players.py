"""From what the user listed to the agents that play."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from speedgaps_agents import runs
from speedgaps_agents.agent import Agent
from speedgaps_agents.loading import BUILT_IN, built_in, load_agent, sb3_models
from speedgaps_agents.oracle import OracleAgent, is_cheap
from speedgaps_agents.task import Task
from speedgaps_agents.training.config import RunConfig
from speedgaps_env.errors import InputError
from speedgaps_env.game import Game

Entry = Any
"""A name, a path, an agent, a function or a live Stable-Baselines3 model."""
Entries = Entry | Sequence[Entry] | Mapping[str, Entry | Sequence[Entry]]


@dataclass(frozen=True)
class Player:
    name: str
    agent: Agent
    curve: list[runs.CurvePoint] = field(default_factory=list)
    curve_games: int = 0
    """The validation deals that each point of the curve was measured on."""
    sweep: str | None = None
    """The name of the method that it is a run of."""


def load_players(entries: Entries, task: Task, seed: int, sample: bool) -> list[Player]:
    """Load every agent now, so that a bad name fails before any game is played."""
    players = []
    for name, entry, sweep in _runs(_named(entries) or _named(_usual(task.game)), task):
        agent = load_agent(name, entry, task, seed, sample)
        if isinstance(agent, OracleAgent) and task.game.rules["shuffles"]:
            agent.oracle.table  # noqa: B018 - Building it is no part of the agent's time.
        curve, games = runs.read_curve(Path(entry)) if _is_path(entry) else [], 0
        if curve and Path(entry, runs.CONFIG).exists():
            games = RunConfig.load(Path(entry)).settings.validation_games
        players.append(Player(name, agent, curve, games, sweep))
    return players


def task_of_models(entries: Entries) -> Task | None:
    """What the live models among the agents were trained on."""
    listed = [one for _, entry in _named(entries) for one in _listed(entry)]
    tasks = [*filter(None, map(sb3_models.task_of, filter(sb3_models.is_live, listed)))]
    if any(task.game != tasks[0].game for task in tasks):
        trained = ", ".join(dict.fromkeys(map(str, tasks)))
        raise InputError(f"the models were trained on {trained}: say with env= which to play")
    return tasks[0] if tasks else None


def _usual(game: Game) -> list[Entry]:
    quick = [name for name in built_in(game) if name not in ("search", "oracle")]
    latest, oracle = runs.latest_run(game), "oracle" if is_cheap(game) else None
    return [entry for entry in (*quick, latest, oracle) if entry]


def _named(entries: Entries) -> list[tuple[str, Entry]]:
    if isinstance(entries, Mapping):
        return [(str(name), entry) for name, entry in entries.items()]
    named, seen = [], Counter[str]()
    for entry in _listed(entries):
        is_text = isinstance(entry, str | os.PathLike)
        name = str(entry) if is_text else getattr(entry, "__name__", type(entry).__name__)
        seen[name] += 1
        named.append((name if seen[name] == 1 else f"{name} ({seen[name]})", entry))
    return named


def _runs(named: list[tuple[str, Entry]], task: Task) -> Iterator[tuple[str, Entry, str | None]]:
    """Each run's name, its entry, and the name of its sweep."""
    for name, entry in named:
        if isinstance(entry, list | tuple) and entry:
            for number, run in enumerate(entry):
                yield f"{name}/{number}", _for_id(run, task), name
        elif _is_path(entry := _for_id(entry, task)) and (found := runs.sweep_members(Path(entry))):
            yield from ((f"{name.rstrip('/')}/{run.name}", run, name) for run in found)
        else:
            yield name, entry, None


def _for_id(entry: Entry, task: Task) -> Entry:
    """`{env}` in a path stands for the id, so that one name covers a model for each."""
    if _is_path(entry) and not Path(entry).exists():
        return os.fspath(entry).replace("{env}", task.env)
    return entry


def _is_path(entry: Entry) -> bool:
    return isinstance(entry, str | os.PathLike) and entry not in BUILT_IN


def _listed(entries: Any) -> Sequence[Entry]:
    return entries if isinstance(entries, list | tuple) else [entries]
