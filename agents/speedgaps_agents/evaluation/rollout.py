"""Playing a batch of numbered deals to their ends."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from speedgaps_agents.agent import Agent, Numbers, ask, begin
from speedgaps_agents.evaluation.hindsight import Hindsight, look_back
from speedgaps_agents.evaluation.reply_stats import ReplyStats
from speedgaps_agents.evaluation.wrapped import RESIGN, play_wrapped
from speedgaps_agents.loading.user import UserAgent
from speedgaps_agents.oracle import Oracle
from speedgaps_agents.oracle.regret import RegretStats, RegretTracker
from speedgaps_agents.task import Task
from speedgaps_env._jit.compiler import run_time

GAME = np.dtype(
    [("deal", "i8"), ("won", "?"), ("steps", "i4"), ("placed", "i1"), ("illegal_actions", "i4")]
)


class Played(NamedTuple):
    games: NDArray[np.void]
    """A `GAME` for each deal."""
    seconds: float
    """The processor time that the agent took."""
    stats: RegretStats | None
    remapped: int
    replies: ReplyStats | None = None
    hindsight: Hindsight | None = None


@dataclass(frozen=True)
class Match:
    """One agent on some deals: a job that can run anywhere."""

    task: Task
    agent: Agent
    deals: Sequence[int] | Numbers
    oracle: Oracle | None = None
    seed: int = 0
    verdicts: Sequence[bool | None] = ()
    """Which of the deals can be won, if the lost games are to be looked at in hindsight."""


def play(match: Match) -> Played:
    agent, deals, seconds = match.agent, np.array(match.deals), 0.0
    seeds = begin(agent, match.seed, deals)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "An illegal action")  # They are counted instead.
        if isinstance(agent, UserAgent) and agent.wraps:
            # What came through its wrappers is played again, so that one loop does all scoring.
            agent, seconds = play_wrapped(match.task, agent, deals, seeds)
            return _score(match, agent, deals)._replace(seconds=seconds)
        return _score(match, agent, deals)


def _score(match: Match, agent: Agent, deals: Numbers) -> Played:
    count, remapped = len(deals), getattr(agent, "remapped", 0)
    envs = match.task.make_vec(
        count, observation=agent.observation, autoreset_mode=AutoresetMode.DISABLED
    )
    games = np.zeros(count, GAME)
    games["deal"] = deals
    observations, info = envs.reset(options={"deal": deals})
    tracker = None if match.oracle is None else RegretTracker(match.oracle, envs)
    playing, actions, seconds = np.ones(count, bool), np.zeros(count, np.int64), 0.0
    history = []

    while len(boards := np.flatnonzero(playing)):
        started = run_time()
        actions[boards] = ask(agent, observations, info["action_mask"].view(bool), boards)
        seconds += run_time() - started
        cut_off = actions == RESIGN
        actions[cut_off], playing[cut_off] = 0, False
        moves = info["moves"][np.arange(count), actions] if "moves" in info else actions
        if tracker:
            tracker.record(np.flatnonzero(playing), moves[playing])
        if match.verdicts:
            history.append(moves.astype(np.int16))

        observations, _, terminated, truncated, info = envs.step(actions, only=playing)
        games["steps"] += playing
        games["illegal_actions"] += info["illegal"]
        cut_off |= playing & truncated & ~terminated
        if tracker and cut_off.any():
            tracker.truncate(np.flatnonzero(cut_off))
        playing &= ~(terminated | truncated)
    games["won"], games["placed"] = info["is_success"], info["placed"]
    remapped = getattr(agent, "remapped", 0) - remapped
    hindsight = None
    if match.verdicts:
        hindsight = look_back(match.task, games, match.verdicts, np.array(history), "moves" in info)
    return Played(games, seconds, tracker.stats if tracker else None, remapped, None, hindsight)
