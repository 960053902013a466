"""Who takes part in an evaluation: each player, with the log of its training and its track."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from speedgaps_agents.agent import Player
from speedgaps_agents.evaluation import protocol
from speedgaps_agents.evaluation.protocol import Track
from speedgaps_agents.loading import lineup
from speedgaps_agents.task import Task
from speedgaps_env.errors import InputError, as_path
from speedgaps_env.recording import TrainingLog, read_log

Logs = dict[str, TrainingLog]
"""By the folder that each was read from."""


class Entrant(NamedTuple):
    """One row of an evaluation: a player, the log of its training, or both."""

    name: str
    player: Player | None
    log: TrainingLog | None = None
    track: Track = "open"

    @property
    def reads_text(self) -> bool:
        return self.player is not None and self.player.observation == "text"


def entrants_of(players: Sequence[Player], task: Task, logs: Logs, track: Track) -> list[Entrant]:
    """The entrants on one id. Its logs and the track go to the user's own players, in order."""
    logs = {folder: log for folder, log in logs.items() if _is_of(log, task)}
    if not players:
        for folder, log in logs.items():
            protocol.check_track(track, folder, log, task.on_features)
        return [Entrant(folder, None, log, track) for folder, log in logs.items()]

    learners = [player.name for player in players if not player.built_in]
    learners = learners or [player.name for player in players]
    if logs and len(logs) != len(learners):
        raise InputError(
            f"each run needs its own log. On {task} the runs are {', '.join(learners)}, "
            f"and the logs are {', '.join(logs)}"
        )
    log_of = dict(zip(learners, logs.values(), strict=False))
    entrants = []
    for player in players:
        own_track = track if player.name in learners else "open"
        own_log = log_of.get(player.name)
        protocol.check_track(own_track, player.name, own_log, player.uses_features)
        if own_log is not None:
            _check_own_log(player, own_log, own_track)
        entrants.append(Entrant(player.name, player, own_log, own_track))
    return entrants


def _check_own_log(player: Player, log: TrainingLog, track: Track) -> None:
    """Refuse a log that cannot be that of a network's training."""
    if player.trained_on not in (None, log.game):
        raise InputError(
            f"{player.name} was trained on {player.trained_on}, and its log is of {log.game}"
        )
    # A killed run's log lacks its last seconds.
    if track != "open" and player.least_steps > 1.1 * log.steps:
        raise InputError(
            f"{player.name} was trained for {player.least_steps:,} steps, and its log has only "
            f"{log.steps:,}. The {track} track needs the log of the whole training"
        )


def read_logs(folders: Any, tasks: Sequence[Task]) -> Logs:
    """Read one folder, a list of them or none. `{env}` in a path stands for each of `tasks`."""
    if folders is None:
        return {}
    if isinstance(folders, Mapping):
        raise InputError("log takes a folder, or a list with one for each run in the agents' order")
    logs: Logs = {}
    for given in lineup.as_list(folders):
        as_path("log", given)
        paths = [lineup.for_id(given, task) for task in tasks] or [lineup.for_id(given)]
        for folder in dict.fromkeys(map(os.fspath, paths)):
            log = read_log(folder)
            for other, earlier in logs.items():
                if earlier.run_id == log.run_id:
                    raise InputError(f"the logs {other} and {folder} are of one run: give it once")
            logs[folder] = log
    if not logs:
        raise InputError("the list of logs is empty")
    return logs


def tasks_of_logs(logs: Logs, named: list[Task], rules: dict[str, Any]) -> list[Task]:
    """The tasks that the user has `named`, or else the logs' own.

    A result's learning score and its final score are of one game, so each log must have its task.
    """
    own = {log.env: Task.of(log.env, log.game.rules | rules) for log in logs.values()}
    tasks = named or list(own.values())
    for folder, log in logs.items():
        if not any(_is_of(log, task) for task in tasks):
            raise InputError(
                f"the log {folder} is of {Task.of(log.env, log.game.rules)}, and the evaluation is "
                f"of {', '.join(map(str, tasks))}. Leave out env and the rules, or the log"
            )
    for task in tasks:
        if logs and not any(_is_of(log, task) for log in logs.values()):
            raise InputError(f"none of the logs is of {task}: give one for each id")
    return tasks


def _is_of(log: TrainingLog, task: Task) -> bool:
    return (log.env, log.game) == (task.env, task.game)
