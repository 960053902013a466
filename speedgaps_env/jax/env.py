"""gymnax's interface, and what a planner needs beside it. Each method is for one board."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from speedgaps_env import ids
from speedgaps_env._core.state import LOST, PLAYING, WON
from speedgaps_env.errors import InputError, brief, one_of, whole_number
from speedgaps_env.game import ENCODINGS, REWARDS
from speedgaps_env.gaps.env import Gaps
from speedgaps_env.jax import control_flow, deals, features, rules, spaces
from speedgaps_env.jax.rules import Position, traced_once

Info = dict[str, Array]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class EnvParams:
    """What may be traced. The rule arguments fix shapes, so they belong to the `Env`."""

    max_steps_in_episode: int = ids.GAPS_STEP_LIMIT

    def replace(self, **changes: Any) -> Self:
        """A copy with these fields changed."""
        return dataclasses.replace(self, **changes)


class EnvState(NamedTuple):
    """One game.

    Attributes:
        deal: `(2,) uint32`, the deal that was laid out, which `join_deal` makes a number of.
            `transition` plays its shuffles, and `step` does not.
        position: The board and the shuffles left.
        result: 0 until a step has ended the episode, then 1 for a win or 2 for a loss.
        rewarded: The cards in sequence that rewards have accounted for.
        time: The steps of the episode so far.
    """

    deal: Array
    position: Position
    result: Array
    rewarded: Array
    time: Array


@dataclass(unsafe_hash=True)  # Equal envs share compiled code. gymnax's wrappers set attributes.
class Env:
    """One variant of Gaps, as pure functions for `jit`, `vmap` and `scan`. Use `make`."""

    name: str = field(compare=False)
    game: Gaps
    encoding: str
    reward: str
    on_illegal: str
    default_params: EnvParams

    @property
    def num_actions(self) -> int:
        """The number of plain actions, or of slots."""
        return self.game.features.slots if self._has_slots else self.game.num_actions

    def action_space(self, params: EnvParams | None = None) -> Any:
        """A `Discrete`: gymnax's if gymnax is installed, else a class like it."""
        return spaces.make(spaces.Discrete, self.num_actions)

    def observation_space(self, params: EnvParams | None = None) -> Any:
        """A `Box`: gymnax's if gymnax is installed, else a class like it."""
        if self._has_slots:
            box = self.game.features.observation_space
        else:
            box = self.game.observation_space(self.encoding)
        return spaces.make(spaces.Box, box.low, box.high, box.shape, box.dtype)

    @traced_once
    def reset(self, key: Array, params: EnvParams | None = None) -> tuple[Array, EnvState]:
        """Start a game on a training deal."""
        return self._reset_to_deal(deals.training_deal(key))

    def reset_to_deal(self, deal: Any, params: EnvParams | None = None) -> tuple[Array, EnvState]:
        """Start any deal: a number, or under `jit` and `vmap` the two words of `split_deal`."""
        return self._reset_to_deal(deals.one_deal(deal))

    def step(
        self, key: Array, state: EnvState, action: Any, params: EnvParams | None = None
    ) -> tuple[Array, EnvState, Array, Array, Array, Info]:
        """Play an action, and if the episode ends, start another on a training deal.

        `key` draws any shuffle and the next deal, so a search that calls this foresees nothing.

        Returns:
            `(observation, state, reward, terminated, truncated, info)`.
        """
        return self._step(key, state, self._checked(action), params or self.default_params)

    def transition(
        self, state: EnvState, action: Any, params: EnvParams | None = None
    ) -> tuple[Array, EnvState, Array, Array]:
        """Play an action with the shuffles of `state.deal`, as the Gymnasium envs do.

        There is no reset and no step limit. A game that has ended stays as it is, and earns 0.

        Returns:
            `(observation, state, reward, terminated)`.
        """
        return self._transition(state, self._checked(action))

    @traced_once
    def action_mask(self, state: EnvState) -> Array:
        """The legal actions or the filled slots, as `(num_actions,) bool`. It is never empty."""
        actions = np.arange(self.num_actions)
        is_over = self._is_over(state)
        if self._has_slots:
            _, count = features.list_moves(self.game, state.position)
            return (actions == 0) | (actions < count) & ~is_over
        return jnp.where(is_over, actions == actions[-1], rules.legal(self.game, state.position))

    @traced_once
    def moves(self, state: EnvState) -> Array:
        """The plain action that each slot of the features id plays, as `(slots,) int32`."""
        moves, _ = features.list_moves(self.game, state.position)
        return jnp.where(self._is_over(state), rules.shuffle_action(self.game), moves)

    @traced_once
    def get_obs(self, state: EnvState, params: EnvParams | None = None, key: Any = None) -> Array:
        """The observation of a state."""
        if self._has_slots:
            return features.observe(self.game, state.position, self._is_over(state))
        return rules.observe(self.game, state.position, self.encoding == "onehot")

    @traced_once
    def resample(self, key: Array, state: EnvState) -> EnvState:
        """The same board under a random deal number, so that `transition` has other shuffles."""
        return control_flow.vary_alike(state._replace(deal=deals.training_deal(key)))

    def from_observation(self, key: Array, observation: Any) -> EnvState:
        """The state that a `"onehot"` or `"cards"` observation shows, under a random deal."""
        sizes = self.game.observation_sizes
        if np.shape(observation) not in [(len(sizes),), (sum(sizes),)]:
            raise InputError(
                f"expected one observation of {self.game}, with {len(sizes)} ('cards') or "
                f"{sum(sizes)} ('onehot') numbers, not shape {np.shape(observation)}"
            )
        if not isinstance(observation, jax.core.Tracer):
            observation = self.game.to_cards([observation])[0]
        return self._from_observation(key, observation)

    @property
    def _has_slots(self) -> bool:
        return self.encoding == "features"

    def _is_over(self, state: EnvState) -> Array:
        return (state.result != PLAYING) | (rules.outcome(self.game, state.position) != PLAYING)

    def _checked(self, action: Any) -> Array:
        """An action as `int32`. One outside the space stays outside, whatever its low bits."""
        if type(action) is int:
            action = min(max(action, -1), self.num_actions)
        given = action if isinstance(action, Array) else np.asarray(action)
        if given.size != 1 or given.dtype.kind not in "iu":
            raise InputError(
                f"an action is one whole number, not {brief(action)}; for many boards use vmap"
            )
        if given.dtype.itemsize == 8:
            given = given.clip(None if given.dtype.kind == "u" else -1, self.num_actions)
        return given.astype(np.int32).reshape(())

    def _begin(self, deal: Array, position: Position) -> EnvState:
        rewarded = rules.placed(self.game, position)
        state = EnvState(deal, position, jnp.int32(PLAYING), rewarded, jnp.int32(0))
        return control_flow.vary_alike(state)

    def _deal(self, deal: Array) -> EnvState:
        state = self._begin(deal, rules.deal(self.game, deal))
        if not self._has_slots:
            return state
        # The first step gets the reward for the moves that leave no choice.
        forced = features.is_forced(self.game, state.position)
        shuffles = deals.own_shuffles(deal)
        position = features.play_slot(self.game, state.position, jnp.int32(0), forced, shuffles)
        return state._replace(position=position)

    def _advance(
        self, state: EnvState, action: Array, shuffles: deals.Shuffles
    ) -> tuple[EnvState, Array, Array]:
        """The state after a step, its reward, and whether the action was illegal."""
        game = self.game
        has_ended = state.result != PLAYING
        allowed = (action >= 0) & (action < self.num_actions)
        if not self._has_slots:
            allowed &= has_ended | self.action_mask(state)[action]
        play = features.play_slot if self._has_slots else rules.play
        position = play(game, state.position, action, allowed & ~self._is_over(state), shuffles)

        counts = allowed & ~has_ended
        result = jnp.where(counts, rules.outcome(game, position), state.result)
        rewarded = jnp.where(counts, rules.placed(game, position), state.rewarded)
        reward = jnp.float32(counts & (result == WON))
        if self.reward == "progress":
            reward += jnp.float32(rewarded - state.rewarded) / rules.to_place(game)
        if self.on_illegal == "lose":
            result = jnp.where(allowed | has_ended, result, LOST)
        state = EnvState(state.deal, position, result, rewarded, state.time + 1)
        return control_flow.vary_alike(state), reward, ~allowed

    @traced_once
    def _reset_to_deal(self, deal: Array) -> tuple[Array, EnvState]:
        state = self._deal(deal)
        return self.get_obs(state), state

    @traced_once
    def _from_observation(self, key: Array, observation: Array) -> EnvState:
        return self._begin(deals.training_deal(key), rules.restore(self.game, observation))

    @traced_once
    def _transition(self, state: EnvState, action: Array) -> tuple[Array, EnvState, Array, Array]:
        state, reward, _ = self._advance(state, action, deals.own_shuffles(state.deal))
        return self.get_obs(state), state, reward, state.result != PLAYING

    @traced_once
    def _step(
        self, key: Array, state: EnvState, action: Array, params: EnvParams
    ) -> tuple[Array, EnvState, Array, Array, Array, Info]:
        last, reward, illegal = self._advance(state, action, deals.random_shuffles(key))
        terminated = last.result != PLAYING
        truncated = last.time >= params.max_steps_in_episode
        state = control_flow.when(
            terminated | truncated, lambda _, key: self._deal(deals.training_deal(key)), last, key
        )
        info = {
            "action_mask": self.action_mask(state),
            "deal": last.deal,
            "placed": rules.placed(self.game, last.position),
            "illegal": illegal,
            "is_success": last.result == WON,
            "terminated": terminated,
            "truncated": truncated,
            "final_observation": self.get_obs(last),
        }
        if self._has_slots:
            info["moves"] = self.moves(state)
        return self.get_obs(state), state, reward, terminated, truncated, info


def make(
    env_id: str,
    *,
    observation: str | None = None,
    reward: str = "win",
    on_illegal: str = "ignore",
    max_episode_steps: int = EnvParams.max_steps_in_episode,
    **rules: Any,
) -> tuple[Env, EnvParams]:
    """The env of a Gaps id or of its features id, and its parameters.

    Args:
        observation: `"onehot"`, the default, or `"cards"`. A features id has only `"features"`.
        reward: `"win"` or `"progress"`.
        on_illegal: `"ignore"` or `"lose"`.
        max_episode_steps: Where `step` truncates an episode.
        rules: Rule arguments that replace the id's own.
    """
    with_features = [name for name in ids.FEATURE_IDS if ids.plain_id(name) in ids.GAPS]
    one_of("an id in JAX", env_id, (*ids.GAPS, *with_features))
    encodings = ENCODINGS if env_id in ids.GAPS else ("features",)
    observation = encodings[0] if observation is None else observation
    one_of(f"observation on {env_id}", observation, encodings)
    one_of("reward", reward, REWARDS)
    if on_illegal == "raise":
        raise InputError(
            "nothing can raise under jit: leave on_illegal out, and read info['illegal']"
        )
    one_of("on_illegal", on_illegal, ("ignore", "lose"))
    limit = whole_number("max_episode_steps", max_episode_steps, 1, 2**31 - 1)
    game = Gaps.from_rules(ids.GAPS[ids.plain_id(env_id)] | rules)
    env = Env(env_id, game, observation, reward, on_illegal, EnvParams(limit))
    return env, env.default_params


@dataclass(frozen=True)
class FiveValues:
    """Makes `step` give `(observation, state, reward, done, info)`, for Rejax and PureJaxRL.

    Unlike gymnax's own wrapper for this, it survives the deep copy that Rejax makes.
    """

    env: Any

    def step(self, key: Array, state: Any, action: Any, params: Any = None) -> tuple[Any, ...]:
        """`Env.step`, with `terminated | truncated` in place of those two."""
        *first, terminated, truncated, info = self.env.step(key, state, action, params)
        return *first, terminated | truncated, info

    def __getattr__(self, name: str) -> Any:
        if name == "env" or name.startswith("__"):  # A copy is asked before it has its env.
            raise AttributeError(name)
        return getattr(self.env, name)
