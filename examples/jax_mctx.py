"""Mctx's tree search with the env as its model, and a random game as the value of each new node.

`env.step` draws each shuffle from the key that Mctx hands it, so the search foresees none. This
needs the `jax` extra.
"""

from typing import Any

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import tyro
from jax import Array, lax

from speedgaps_agents import evaluate
from speedgaps_env import jax as speedgaps_jax
from speedgaps_env.jax import EnvState


def random_actions(key: Array, masks: Array) -> Array:
    """A number for each board and one for each action: far fewer than `categorical` draws."""
    rows, columns = jnp.split(jax.random.bits(key, [sum(masks.shape)]), [len(masks)])
    return (masks * (rows[:, None] ^ columns | 1)).argmax(axis=1)


class Search:
    observation = "cards"

    def __init__(self, env_id: str, simulations: int) -> None:
        self.env, _ = speedgaps_jax.make(env_id, observation="cards")
        self.simulations = simulations
        self.compiled_search = jax.jit(self.search)

    def reset(self, seeds: np.ndarray) -> None:
        """An agent that has this gets whole batches, so that `jit` sees only one shape."""
        self.key = jax.random.key(seeds[0])

    def __call__(self, observations: np.ndarray, masks: np.ndarray) -> Array:
        self.key, key = jax.random.split(self.key)
        return self.compiled_search(key, observations, masks)

    def search(self, key: Array, observations: Array, masks: Array) -> Array:
        search_key, root_key = jax.random.split(key)
        keys = jax.random.split(root_key, len(masks))
        states = jax.vmap(self.env.from_observation)(keys, observations)
        root = mctx.RootFnOutput(
            prior_logits=self.logits(states), value=jnp.zeros(len(masks)), embedding=states
        )
        return mctx.gumbel_muzero_policy(
            (),
            search_key,
            root,
            self.expand,
            self.simulations,
            invalid_actions=~masks,
            max_num_considered_actions=4,
            gumbel_scale=0,
        ).action

    def expand(self, _: Any, key: Array, actions: Array, states: EnvState) -> tuple[Any, EnvState]:
        step_key, rollout_key = jax.random.split(key)
        states, rewards, ended = self.step(step_key, states, actions)
        output = mctx.RecurrentFnOutput(
            reward=rewards,
            discount=jnp.where(ended, 0.0, 1.0),  # What follows an ending is another game.
            prior_logits=self.logits(states),
            value=self.rollout(rollout_key, states, ended),
        )
        return output, states

    def rollout(self, key: Array, states: EnvState, ended: Array) -> Array:
        """The return of random play, up to each board's first ending."""

        def play(carry: tuple[Any, ...]) -> tuple[Any, ...]:
            key, states, returns, ended = carry
            key, action_key, step_key = jax.random.split(key, 3)
            actions = random_actions(action_key, jax.vmap(self.env.action_mask)(states))
            states, rewards, ends_now = self.step(step_key, states, actions)
            return key, states, returns + jnp.where(ended, 0, rewards), ended | ends_now

        start = key, states, jnp.zeros(len(ended)), ended
        _, _, returns, _ = lax.while_loop(lambda carry: ~carry[-1].all(), play, start)
        return returns

    def step(self, key: Array, states: EnvState, actions: Array) -> tuple[EnvState, Array, Array]:
        keys = jax.random.split(key, len(actions))
        _, states, rewards, terminated, truncated, _ = jax.vmap(self.env.step)(
            keys, states, actions
        )
        return states, rewards, terminated | truncated

    def logits(self, states: EnvState) -> Array:
        return jnp.where(jax.vmap(self.env.action_mask)(states), 0, -1e9)


def main(env_id: str = "SpeedGaps-v0", games: int = 200, simulations: int = 32) -> None:
    agents = {"greedy": "greedy", "mctx": Search(env_id, simulations)}
    for result in evaluate(agents, env_id, games=games).agents:
        print(
            f"{result.name} won {result.win_rate:.1%} of {games} games, for a score of "
            f"{result.normalized_score:.2f}, with {result.illegal_actions} illegal actions"
        )


if __name__ == "__main__":
    tyro.cli(main)
