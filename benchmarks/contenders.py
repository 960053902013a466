"""The environments that `speed.py` races. Each is set up once and then runs the same lap.

A lap makes an observation, a mask and an info at every step, and includes its resets. Unless it is
to sample, it replays legal actions that were recorded beforehand.
"""

import random
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from speedgaps_env import ActionSampler

Lap = Callable[[], int]
"""Runs, and returns the number of steps that it took."""

BOARDS = 1024


def single(env_id: str, steps: int = 20_000) -> Lap:
    env = gymnasium.make(env_id)
    env.action_space.seed(0)
    actions = []
    _, info = env.reset(seed=0)
    for _ in range(steps):
        actions.append(int(env.action_space.sample(info.get("action_mask"))))
        _, _, terminated, truncated, info = env.step(actions[-1])
        if terminated or truncated:
            _, info = env.reset()

    def lap() -> int:
        env.reset(seed=0)
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return steps

    return lap


def vector(env_id: str, boards: int = BOARDS, steps: int = 1000, **arguments: Any) -> Lap:
    envs = gymnasium.make_vec(env_id, boards, **arguments)
    envs.action_space.seed(0)
    sampler = ActionSampler(0)
    actions = []
    _, info = envs.reset(seed=0)
    for _ in range(steps):
        actions.append(sampler(info["action_mask"]) if info else envs.action_space.sample())
        info = envs.step(actions[-1])[-1]

    def lap() -> int:
        envs.reset(seed=0)
        for batch in actions:
            envs.step(batch)
        return boards * steps

    return lap


def sampling(env_id: str, steps: int = 1000, **arguments: Any) -> Lap:
    envs = gymnasium.make_vec(env_id, BOARDS, **arguments)
    sampler = ActionSampler(0)

    def lap() -> int:
        _, info = envs.reset(seed=0)
        for _ in range(steps):
            info = envs.step(sampler(info["action_mask"]))[-1]
        return BOARDS * steps

    return lap


def open_spiel(name: str, steps: int = 5000) -> Lap:
    """Through its quickest observer. Its chance nodes are work, but no steps."""
    import pyspiel
    from open_spiel.python.observation import make_observation

    game = pyspiel.load_game(name)
    rng = random.Random(0)
    observer = make_observation(game)
    games: list[list[int]] = []
    played = 0
    while played < steps:
        state = game.new_initial_state()
        while not state.is_terminal():
            played += not state.is_chance_node()
            state.apply_action(rng.choice(state.legal_actions()))
        games.append(state.history())

    def lap() -> int:
        for actions in games:
            state = game.new_initial_state()
            for action in actions:
                if not state.is_chance_node():
                    observer.set_from(state, 0)
                    state.legal_actions_mask()
                state.apply_action(action)
        return played

    return lap


def ours_in_jax(env_id: str, boards: int = BOARDS, steps: int = 200, **arguments: Any) -> Lap:
    import jax

    from speedgaps_env.jax import make

    env, _ = make(env_id, **arguments)

    def start(key: Any) -> Any:
        observation, state = env.reset(key)
        return observation, state, env.action_mask(state)

    def advance(carried: Any, key: Any) -> Any:
        _, states, masks = carried
        keys = jax.random.split(key, boards + 1)
        observations, states, *_, info = jax.vmap(env.step)(
            keys[1:], states, _sample(keys[0], masks)
        )
        return observations, states, info["action_mask"]

    return _scan(advance, jax.vmap(start), boards, steps)


def pgx(name: str, boards: int = BOARDS, steps: int = 200) -> Lap:
    import jax
    import pgx
    from pgx.experimental import auto_reset

    env = pgx.make(name)
    step = jax.vmap(auto_reset(env.step, env.init))

    def advance(state: Any, key: Any) -> Any:
        keys = jax.random.split(key, boards + 1)
        return step(state, _sample(keys[0], state.legal_action_mask), keys[1:])

    return _scan(advance, jax.vmap(env.init), boards, steps)


def jumanji(name: str, boards: int = BOARDS, steps: int = 100) -> Lap:
    import jax
    import jumanji.wrappers

    env = jumanji.wrappers.AutoResetWrapper(jumanji.make(name))

    def advance(carried: Any, key: Any) -> Any:
        state, timestep = carried
        return jax.vmap(env.step)(state, _sample(key, timestep.observation.action_mask))

    return _scan(advance, jax.vmap(env.reset), boards, steps)


def _sample(key: Any, masks: Any) -> Any:
    """A random number for each board and one for each action: quicker than `categorical`."""
    import jax

    rows, columns = jax.numpy.split(jax.random.bits(key, [sum(masks.shape)]), [len(masks)])
    return (masks * (rows[:, None] ^ columns | 1)).argmax(axis=1)


def _scan(advance: Callable[..., Any], start: Callable[[Any], Any], boards: int, steps: int) -> Lap:
    """All steps inside one compiled `scan`, which is JAX at its best."""
    import jax

    @jax.jit
    def run(key: Any) -> Any:
        keys = jax.random.split(key, boards + steps)
        first = start(keys[:boards])
        return jax.lax.scan(lambda state, key: (advance(state, key), None), first, keys[boards:])[0]

    def lap() -> int:
        jax.block_until_ready(run(jax.random.PRNGKey(np.uint32(0))))
        return boards * steps

    return lap
