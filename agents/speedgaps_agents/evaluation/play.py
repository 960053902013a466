"""Playing a batch of numbered deals to their ends. What comes of it is a game log."""

import warnings
from typing import NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode

from speedgaps_agents.agent import Player
from speedgaps_agents.evaluation.wrapped import play_wrapped
from speedgaps_agents.task import Task
from speedgaps_env._jit import Numbers
from speedgaps_env._jit.compiler import run_time
from speedgaps_env.gamelog import GameLog


class Played(NamedTuple):
    log: GameLog
    seconds: float
    """The processor time that the agent took."""
    remapped: int = 0


def play(player: Player, task: Task, deals: Numbers, seed: int = 0) -> Played:
    """Play each deal once, on the plain id or the features id as the player reads it."""
    seeds = player.start(seed, deals)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "An illegal action")  # The results count them.
        if player.wrap is not None:
            return Played(*play_wrapped(player, task, deals, seeds))
        return _play_side_by_side(player, task, deals)


def _play_side_by_side(player: Player, task: Task, deals: Numbers) -> Played:
    agent = player.agent
    remapped_before = agent.remapped
    envs = task.make_vec(
        len(deals), observation=player.observation, autoreset_mode=AutoresetMode.DISABLED
    )
    observations, info = envs.reset(options={"deal": deals})
    playing = np.ones(len(deals), bool)
    actions = np.zeros(len(deals), np.int16)
    steps = np.zeros(len(deals), np.int64)
    history = []
    seconds = 0.0

    while playing.any():
        boards = np.flatnonzero(playing)
        started = run_time()
        actions[boards] = agent.act(observations, info["action_mask"].view(bool), boards)
        seconds += run_time() - started
        observations, _, terminated, truncated, info = envs.step(actions, only=playing)
        history.append(actions.copy())
        steps += playing
        playing &= ~(terminated | truncated)

    by_game = np.array(history).T
    given = by_game[np.arange(len(history)) < steps[:, None]]
    log = GameLog.of_boards(task.game, envs.states, steps, given, player.observation == "features")
    return Played(log, seconds, agent.remapped - remapped_before)
