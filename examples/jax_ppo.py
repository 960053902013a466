"""PPO compiled end to end: the envs, the network and the updates are one JAX program.

It needs the `jax` extra.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
import tyro
from jax import Array, lax

from speedgaps_agents import evaluate
from speedgaps_env import jax as speedgaps_jax

BOARDS = 64
HORIZON = 64  # The steps of each board between two updates.
MINIBATCH = 512
EPOCHS = 3
LEARNING_RATE = 2e-3
LAMBDA = 0.8
CLIP = 0.2
ENTROPY = 0.01

Layers = list[tuple[Array, Array]]


def new_layers(key: Array, sizes: list[int], last_scale: float) -> Layers:
    layers = []
    for i, (inputs, outputs) in enumerate(pairwise(sizes)):
        scale = last_scale if i == len(sizes) - 2 else 2**0.5
        weights = jax.random.normal(jax.random.fold_in(key, i), (inputs, outputs))
        layers.append((weights * scale / inputs**0.5, jnp.zeros(outputs)))
    return layers


def forward(layers: Layers, x: Array) -> Array:
    for weights, biases in layers[:-1]:
        x = jnp.tanh(x @ weights + biases)
    return x @ layers[-1][0] + layers[-1][1]


def log_policy(actor: Layers, observations: Array, masks: Array) -> Array:
    return jax.nn.log_softmax(jnp.where(masks, forward(actor, observations), -1e9))


def loss(networks: tuple[Layers, Layers], batch: tuple[Array, ...]) -> Array:
    observations, masks, actions, old_logs, advantages, returns = batch
    actor, critic = networks
    logs = log_policy(actor, observations, masks)
    ratios = jnp.exp(logs[jnp.arange(len(logs)), actions] - old_logs)
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    gains = jnp.minimum(ratios * advantages, ratios.clip(1 - CLIP, 1 + CLIP) * advantages)
    errors = forward(critic, observations)[:, 0] - returns
    entropies = -(jnp.exp(logs) * logs).sum(axis=1)
    return (errors**2 / 2 - gains - ENTROPY * entropies).mean()


def trainer(env: speedgaps_jax.Env, updates: int) -> Callable[[Array], tuple[Layers, Array]]:
    """A function from a key to the trained actor, and the share of games won in each update."""
    rate = optax.linear_schedule(LEARNING_RATE, 0, updates * EPOCHS * BOARDS * HORIZON // MINIBATCH)
    optimizer = optax.chain(optax.clip_by_global_norm(0.5), optax.adam(rate, eps=1e-5))

    def learn(learner: Any, batch: tuple[Array, ...]) -> tuple[Any, None]:
        networks, moments = learner
        changes, moments = optimizer.update(jax.grad(loss)(networks, batch), moments)
        return (optax.apply_updates(networks, changes), moments), None

    def update(carry: Any, key: Array) -> tuple[Any, Array]:
        learner, boards = carry
        (actor, critic), _ = learner

        def act(boards: Any, key: Array) -> tuple[Any, Any]:
            observations, states = boards
            keys = jax.random.split(key, BOARDS + 1)
            masks = jax.vmap(env.action_mask)(states)
            logs = log_policy(actor, observations, masks)
            actions = jax.random.categorical(keys[0], logs)
            *boards, rewards, terminated, truncated, info = jax.vmap(env.step)(
                keys[1:], states, actions
            )
            choices = observations, masks, actions, logs[jnp.arange(BOARDS), actions]
            return tuple(boards), (choices, rewards, terminated | truncated, info["is_success"])

        def estimate(later: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
            td_errors, ended = step
            advantages = td_errors + LAMBDA * ~ended * later
            return advantages, advantages

        keys = jax.random.split(key, HORIZON + EPOCHS)
        boards, (choices, rewards, ended, won) = lax.scan(act, boards, keys[EPOCHS:])
        values = forward(critic, jnp.append(choices[0], boards[0][None], axis=0))[..., 0]
        td_errors = rewards + ~ended * values[1:] - values[:-1]  # With no discount.
        _, advantages = lax.scan(estimate, jnp.zeros(BOARDS), (td_errors, ended), reverse=True)

        orders = jax.vmap(lambda key: jax.random.permutation(key, ended.size))(keys[:EPOCHS])
        steps = *choices, advantages, advantages + values[:-1]
        batches = tuple(lax.collapse(x, 0, 2)[orders.reshape(-1, MINIBATCH)] for x in steps)
        learner, _ = lax.scan(learn, learner, batches)
        return (learner, boards), won.sum() / ended.sum()

    def train(key: Array) -> tuple[Layers, Array]:
        keys = jax.random.split(key, 4)
        boards = jax.vmap(env.reset)(jax.random.split(keys[0], BOARDS))
        sizes = [boards[0].shape[1], 64, 64]
        networks = (
            new_layers(keys[1], [*sizes, env.num_actions], 0.01),
            new_layers(keys[2], [*sizes, 1], 1),
        )
        start = (networks, optimizer.init(networks)), boards
        (learner, _), win_rates = lax.scan(update, start, jax.random.split(keys[3], updates))
        (actor, _), _ = learner
        return actor, win_rates

    return train


@dataclass
class Agent:
    actor: Layers
    observation: str

    def __call__(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return np.asarray(jax.jit(log_policy)(self.actor, observations, masks)).argmax(axis=1)

    def reset(self, seeds: np.ndarray) -> None:
        """An agent that has this gets whole batches, so that `jit` sees only one shape."""


def main(
    env_id: str = "SpeedGapsFeatures-v0", steps: int = 1_000_000, games: int = 10_000, seed: int = 0
) -> None:
    env, _ = speedgaps_jax.make(env_id)
    train = jax.jit(trainer(env, updates=max(steps // (BOARDS * HORIZON), 1)))
    actor, win_rates = train(jax.random.key(seed))
    print("won in training:", *(f"{rate:.0%}" for rate in np.asarray(win_rates)[::20]))
    (result,) = evaluate([Agent(actor, env.encoding)], env_id, games=games).agents
    print(
        f"PPO won {result.win_rate:.1%} of {games:,} games, for a score of "
        f"{result.normalized_score:.2f}, with {result.illegal_actions} illegal actions"
    )


if __name__ == "__main__":
    tyro.cli(main)
