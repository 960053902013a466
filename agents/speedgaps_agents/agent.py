"""What an agent is."""

from abc import ABC, abstractmethod
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from speedgaps_env._core import rng
from speedgaps_env._core.batch import Records
from speedgaps_env._jit import kernel
from speedgaps_env.errors import InputError, as_array
from speedgaps_env.game import Game

MAX_SEED = 2**63 - 1
Masks = NDArray[np.bool_]
Numbers = NDArray[np.int64]


class Agent(Protocol):
    """Maps a batch of observations and masks to actions. That is all it gets to see.

    One with memory or chance of its own adds `reset(seeds)`, and one that needs wrappers adds
    `wrap(env)`. The page on evaluation describes both.
    """

    @property
    def observation(self) -> str:
        """`"onehot"`, `"cards"`, `"features"` (it answers with slots) or `"text"` (replies)."""

    def __call__(self, observations: NDArray[Any], masks: Masks) -> Numbers:
        """`(batch, numbers)` and `(batch, num_actions)` give `(batch,)` actions."""


class BuiltInAgent(ABC):
    """An agent that ships with the package. It is made for one game, and obeys its masks."""

    game: Game

    @property
    def observation(self) -> str:
        return "cards"

    @abstractmethod
    def choose(self, observations: NDArray[Any], masks: Masks) -> Numbers:
        """The actions for observations and masks that come from an env, and so need no check."""

    def __call__(self, observations: Any, masks: Any) -> Numbers:
        """`(batch, numbers)` observations and `(batch, actions)` masks give `(batch,)` actions."""
        rows = as_array("observations", observations)
        if rows.ndim != 2 or rows.dtype.kind not in "biuf":
            raise InputError(
                f"an agent takes a batch of observations, (batch, numbers), "
                f"not {rows.dtype} of shape {rows.shape}"
            )
        rows, allowed = self.checked(rows, masks)
        actions = self.choose(rows, allowed)
        obeyed = allowed[np.arange(len(rows)), actions]
        if not obeyed.all():
            board = obeyed.argmin()
            raise InputError(
                f"mask {board} forbids action {actions[board]}, the choice of "
                f"{type(self).__name__}. That agent plans by the rules, and needs the env's masks"
            )
        return actions

    def checked(self, observations: NDArray[Any], masks: Any) -> tuple[NDArray[Any], Masks]:
        """A caller's observations and masks, as `choose` can trust them."""
        allowed = checked_masks(masks, len(observations), self.game.num_actions)
        return self.game.to_cards(observations), allowed


def checked_masks(masks: Any, boards: int, num_actions: int | None = None) -> Masks:
    given = as_array("masks", masks)
    fits = given.ndim == 2 and given.shape == (boards, num_actions or given.shape[1])
    if not fits or given.dtype.kind not in "biuf":
        raise InputError(
            f"expected a mask for each observation, of shape ({boards}, "
            f"{num_actions or 'num_actions'}), not {given.dtype} of shape {given.shape}"
        )
    allowed = given.astype(bool, copy=False)
    has_action = allowed.any(axis=1)
    if not has_action.all():
        raise InputError(f"mask {has_action.argmin()} allows no action")
    return allowed


class StatefulAgent(ABC):
    """An agent that may keep something for each board, and so is told which boards are to move."""

    remapped = 0
    """The illegal actions that it has replaced by legal ones."""
    has_memory = False
    """Whether what it does depends on what it has seen before."""
    wraps = False
    """Whether it plays through wrappers of its own."""
    sampled = False
    """Whether it draws its actions from a policy."""

    @abstractmethod
    def reset(self, seeds: Numbers) -> None:
        """New games start, one for each seed."""

    @abstractmethod
    def act(self, observations: Any, masks: Masks, boards: Numbers) -> Numbers:
        """From the whole batch, an action for each of `boards`."""

    def __call__(self, observations: NDArray[Any], masks: Masks) -> Numbers:
        masks = checked_masks(masks, len(observations))
        return self.act(as_array("observations", observations), masks, np.arange(len(masks)))


def begin(agent: Agent, seed: int, deals: Numbers) -> Numbers:
    """Tell an agent that `deals` start. Returns each board's seed, which any library can take."""
    seeds = np.empty(len(deals), np.int64)
    _seed_boards(seed, deals, seeds)
    if isinstance(agent, StatefulAgent):
        agent.reset(seeds.copy())
    return seeds


def ask(agent: Agent, observations: Any, masks: Masks, boards: Numbers) -> Numbers:
    """Any agent's actions on some `boards` of a batch."""
    if isinstance(agent, StatefulAgent):
        return agent.act(observations, masks, boards)
    return agent(observations[boards], masks[boards])


def moves_on(agent: Agent, game: Game, states: Records, boards: Numbers) -> Numbers:
    """Any agent's moves on some `boards`, as the plain id numbers them."""
    if getattr(agent, "wraps", False):
        raise InputError("an agent that has wrap(env) can be played only by evaluate")
    if agent.observation == "text":
        raise InputError("an agent that reads text can be played only by evaluate")
    if agent.observation != "features":
        cards = game.observe(states)
        observations = cards if agent.observation == "cards" else game.to_one_hot(cards)
        return ask(agent, observations, game.masks(states), boards)
    facts, masks, moves = game.features.observe(states)
    slots = np.zeros(len(states), np.int64)
    if len(choosing := boards[masks[boards].sum(axis=1) > 1]):
        slots[choosing] = ask(agent, facts, masks, choosing)
    return moves[boards, slots[boards]]


@kernel
def _seed_boards(seed: int, deals: Numbers, seeds: Numbers) -> None:
    for i in range(len(deals)):
        seeds[i] = rng.draw(rng.stream(seed, rng.CHOICE), deals[i]) >> np.uint64(32)
