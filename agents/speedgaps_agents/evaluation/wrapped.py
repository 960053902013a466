"""Playing an agent that has `wrap(env)`: on single envs, side by side.

Wrappers can reach the env that they wrap, and an env knows its hidden cards and coming shuffles.
So they get a stand-in, which shows the true board with all that is hidden drawn afresh, and which
passes each action on to the true game.
"""

import functools
from dataclasses import replace
from typing import Any, cast

import gymnasium
import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array

from speedgaps_agents.agent import Masks, Player
from speedgaps_agents.loading.user import UserAgent, error_context
from speedgaps_agents.task import Task
from speedgaps_env._jit import Numbers
from speedgaps_env._jit.compiler import run_time
from speedgaps_env.env import SolitaireEnv
from speedgaps_env.errors import InputError, as_scalar, brief
from speedgaps_env.gamelog import GameLog

_MOST_IDLE_STEPS = 1000
"""Wrappers that swallow this many actions have given the game up."""


def play_wrapped(
    player: Player, task: Task, deals: Numbers, seeds: Numbers
) -> tuple[GameLog, float]:
    """The log of the true games, and the agent's time. Every deal gets new wrappers."""
    assert player.wrap is not None and isinstance(player.agent, UserAgent)
    games = [
        _TrueGame(task, player.observation, deal, seed)
        for deal, seed in zip(deals.tolist(), seeds.tolist(), strict=True)
    ]
    with error_context(player.name):
        envs = [player.wrap(game.stand_in) for game in games]
    _check_wrappers(player.name, games, envs)
    agent = replace(player.agent, num_actions=int(envs[0].action_space.n))
    space = envs[0].observation_space
    with error_context(player.name):
        seen = [env.reset(seed=game.seed)[0] for env, game in zip(envs, games, strict=True)]
        masks = np.array([_mask(env) for env in envs])

    playing = np.ones(len(deals), bool)
    calls = 0
    seconds = 0.0
    while playing.any():
        boards = np.flatnonzero(playing)
        with error_context(player.name):
            empty: Any = create_empty_array(space, len(seen))
            batch = concatenate(space, seen, empty)
        started = run_time()
        actions = agent.act(batch, masks, boards)
        seconds += run_time() - started
        calls += 1
        with error_context(player.name):
            for board, action in zip(boards.tolist(), actions.tolist(), strict=True):
                seen[board], _, terminated, truncated, _ = envs[board].step(action)
                masks[board] = _mask(envs[board])
                stalled = calls > _MOST_IDLE_STEPS + len(games[board].actions)
                playing[board] = not (terminated or truncated or stalled or games[board].is_over)
    for env in envs:
        env.close()

    states = np.array([game.core.state for game in games])
    steps = [len(game.actions) for game in games]
    given = [action for game in games for action in game.actions]
    log = GameLog.of_boards(task.game, states, steps, given, player.observation == "features")
    return log, seconds


class _TrueGame:
    """One deal in play, and the stand-in that the agent's wrappers get in its place."""

    def __init__(self, task: Task, observation: str, deal: int, seed: int) -> None:
        self.seed = seed
        self.actions: list[int] = []
        self.is_over = False
        self._env = task.make_wrapped(observation=observation)
        self.core: Any = self._env.unwrapped
        self._first = self._env.reset(options={"deal": deal})

        self.stand_in = task.make_wrapped(observation=observation)
        self._shown: Any = _as_stand_in(self.stand_in.unwrapped, self)

    def reset(self) -> tuple[Any, dict[str, Any]]:
        if self.actions:
            raise InputError("its wrappers reset a game in progress, but a deal is played once")
        observation, info = self._first
        return observation.copy(), self._show(info)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self._env.step(action)
        self.actions.append(as_scalar(action))
        self.is_over = terminated or truncated
        return observation, reward, terminated, truncated, self._show(info)

    def _show(self, info: dict[str, Any]) -> dict[str, Any]:
        """Bring the stand-in up to date, and give the info with the stand-in's deal number."""
        SolitaireEnv.set_state(self._shown, self.core.get_state(), resample=self.seed)
        return info | {"deal": int(self._shown.state["deal"])}


def _as_stand_in(env: Any, true_game: _TrueGame) -> Any:
    env.__class__ = _stand_in_class(env.__class__)
    env._true_game = true_game
    return env


@functools.cache
def _stand_in_class(env_class: Any) -> type[SolitaireEnv]:
    class StandIn(env_class):
        """Once the true game is over, it is an env like any other. So is every copy of it."""

        _true_game: _TrueGame

        def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
            first = super().reset(seed=seed)
            return first if self._true_game.is_over else self._true_game.reset()

        def step(self, action: Any) -> Any:
            if self._true_game.is_over:
                return super().step(action)
            return self._true_game.step(action)

        def set_state(self, state: bytes, resample: int | None = None) -> None:
            raise InputError(
                "its wrappers restore a snapshot in the env that is being scored, but every move "
                "there counts. Plan on a copy.deepcopy of the env, or with the Simulator"
            )

        def __reduce_ex__(self, protocol: Any) -> Any:
            state = dict(cast(Any, self.__getstate__()))
            del state["_true_game"]
            return _blank, (env_class,), state

    return StandIn


def _blank(env_class: type[SolitaireEnv]) -> SolitaireEnv:
    return env_class.__new__(env_class)


def _mask(env: gymnasium.Env[Any, Any]) -> Masks:
    """The mask of the outermost wrapper that has `action_masks()`, as in sb3-contrib."""
    return np.asarray(env.get_wrapper_attr("action_masks")(), bool)


def _check_wrappers(name: str, games: list[_TrueGame], envs: list[Any]) -> None:
    for game, env in zip(games, envs, strict=True):
        if not isinstance(env, gymnasium.Env) or env.unwrapped is not game.stand_in.unwrapped:
            raise InputError(
                f"wrap(env) of agent {name} must return Gymnasium wrappers around the env "
                f"that it is given, not {brief(env)}"
            )
    if not isinstance(envs[0].action_space, gymnasium.spaces.Discrete):
        raise InputError(
            f"the wrappers of agent {name} must take Discrete actions, not {envs[0].action_space}"
        )
