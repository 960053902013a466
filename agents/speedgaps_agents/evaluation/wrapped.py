"""Playing an agent that has `wrap(env)`: on single envs, side by side."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array

from speedgaps_agents.agent import Masks, Numbers, StatefulAgent
from speedgaps_agents.loading.user import UserAgent
from speedgaps_agents.task import Task
from speedgaps_env._jit.compiler import run_time
from speedgaps_env.errors import InputError, as_scalar, brief

RESIGN = -1
"""In place of an action: the agent's wrappers ended the game before the env did."""
_MOST_IDLE_STEPS = 1000


class Recorder(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Lies under the agent's wrappers. It holds the deal, and notes the actions that arrive."""

    def __init__(self, env: gymnasium.Env[Any, Any], deal: int) -> None:
        super().__init__(env)
        self._deal, self._over = deal, False
        self.actions: list[int] = []

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        if self.actions and not self._over:
            raise InputError("its wrappers reset a game in progress, but a deal is played once")
        return self.env.reset(seed=seed, options={"deal": self._deal})

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        if not self._over:
            self.actions.append(as_scalar(action))
            self._over = result[2] or result[3]
        return result


class Replay(StatefulAgent):
    """Plays each board's list of actions, and then resigns."""

    def __init__(self, observation: str, actions: list[list[int]]) -> None:
        self.observation, self._actions = observation, [*map(iter, actions)]

    def reset(self, seeds: Numbers) -> None:
        """It plays once."""

    def act(self, observations: Any, masks: Masks, boards: Numbers) -> Numbers:
        return np.array([next(self._actions[board], RESIGN) for board in boards])


def play_wrapped(
    task: Task, agent: UserAgent, deals: Numbers, seeds: Numbers
) -> tuple[Replay, float]:
    """The actions that reached each env, and the agent's time. Every deal gets new wrappers."""
    inner = [Recorder(task.make_wrapped(observation=agent.observation), d) for d in deals.tolist()]
    with agent.blamed():
        outer = [agent.function.wrap(env) for env in inner]
    _check(agent, inner, outer)
    space, agent.num_actions = outer[0].observation_space, int(outer[0].action_space.n)
    with agent.blamed():
        seen = [env.reset(seed=seed)[0] for env, seed in zip(outer, seeds.tolist(), strict=True)]
        masks = np.array([*map(_mask, outer)])

    playing, calls, seconds = np.ones(len(deals), bool), 0, 0.0
    while len(boards := np.flatnonzero(playing)):
        with agent.blamed():
            empty: Any = create_empty_array(space, len(seen))
            batch = concatenate(space, seen, empty)
        started, calls = run_time(), calls + 1
        actions = agent.act(batch, masks, boards)
        seconds += run_time() - started
        with agent.blamed():
            for board, action in zip(boards.tolist(), actions.tolist(), strict=True):
                seen[board], _, terminated, truncated, _ = outer[board].step(action)
                stalled = calls > _MOST_IDLE_STEPS + len(inner[board].actions)
                playing[board] = not (terminated or truncated or stalled or inner[board]._over)
                masks[board] = _mask(outer[board])
    for env in outer:
        env.close()
    return Replay(agent.observation, [env.actions for env in inner]), seconds


def _mask(env: gymnasium.Env[Any, Any]) -> Masks:
    """That of the outermost wrapper with `action_masks()`, as in sb3-contrib, or the env's."""
    return np.asarray(env.get_wrapper_attr("action_masks")(), bool)


def _check(agent: UserAgent, inner: list[Recorder], outer: list[Any]) -> None:
    for given, wrapped in zip(inner, outer, strict=True):
        layer = wrapped
        while isinstance(layer, gymnasium.Wrapper) and layer is not given:
            layer = layer.env
        if layer is not given:
            raise InputError(
                f"wrap(env) of agent {agent.name} must return Gymnasium wrappers around the env "
                f"that it is given, not {brief(wrapped)}"
            )
    if not isinstance(outer[0].action_space, gymnasium.spaces.Discrete):
        raise InputError(
            f"the wrappers of agent {agent.name} must take Discrete actions, "
            f"not {outer[0].action_space}"
        )
