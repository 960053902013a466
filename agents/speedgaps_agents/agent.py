"""What an agent is, and the `Player` that an agent becomes when it is loaded."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents._io.curves import CurvePoint
from speedgaps_env._core import rng
from speedgaps_env._jit import Numbers, Records, kernel
from speedgaps_env.errors import InputError, as_array
from speedgaps_env.game import Game

MAX_SEED = 2**63 - 1
Masks = NDArray[np.bool_]


class Agent(Protocol):
    """Maps a batch of observations and masks to actions. That is all that an agent gets to see.

    An agent with memory or randomness of its own adds `reset(seeds)`. It is called before each
    batch of games with a seed for each board, and every call then brings the whole batch.
    An agent that needs Gymnasium wrappers adds `wrap(env)`, which returns the wrapped env.
    """

    @property
    def observation(self) -> str:
        """`"onehot"`, `"cards"`, `"features"` (it answers with slots) or `"text"` (replies)."""

    def __call__(self, observations: NDArray[Any], masks: Masks) -> Numbers:
        """`(batch, numbers)` observations and `(batch, actions)` masks give `(batch,)` actions."""


class BatchAgent(ABC):
    """An agent as this package drives it: it gets the whole batch, and the boards to move on."""

    observation: str
    remapped = 0
    """How many illegal actions it has replaced by legal ones."""

    def reset(self, seeds: Numbers) -> None:  # noqa: B027 - Most agents keep nothing.
        """Start a new game for each seed."""

    @abstractmethod
    def act(self, observations: Any, masks: Masks, boards: Numbers) -> Numbers:
        """An action for each of `boards`. The observations and masks come straight from an env."""

    def __call__(self, observations: Any, masks: Any) -> Numbers:
        """`(batch, numbers)` observations and `(batch, actions)` masks give `(batch,)` actions."""
        allowed = checked_masks(masks, len(observations))
        return self.act(as_array("observations", observations), allowed, np.arange(len(allowed)))


class BuiltInAgent(BatchAgent):
    """An agent that ships with the package. It is made for one game, and obeys its masks."""

    game: Game
    observation = "cards"

    @abstractmethod
    def choose(self, observations: NDArray[Any], masks: Masks) -> Numbers:
        """The actions for observations and masks that come from an env, and so need no check."""

    def act(self, observations: Any, masks: Masks, boards: Numbers) -> Numbers:
        return self.choose(observations[boards], masks[boards])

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


@dataclass(frozen=True, kw_only=True)
class Player:
    """A loaded agent, with all that is known of it. No later code inspects the agent itself."""

    name: str
    agent: BatchAgent
    game: Game
    source: str
    """Its kind: a built-in name, `"planner"`, `"network"`, or a hash of its code."""
    built_in: bool = False
    """Whether it is a shipped agent that plays under its own name."""
    uses_features: bool = False
    """Whether it chooses among the slots of the features id."""
    has_memory: bool = False
    """Whether it has `reset(seeds)`, and so gets the whole batch at every call."""
    samples: bool = False
    """Whether it draws its actions from a policy."""
    wrap: Callable[[Any], Any] | None = None
    """What puts its own wrappers around a single env."""
    legal_moves: bool = True
    """For an agent that reads text, whether its prompts list the legal moves."""
    run_id: str | None = None
    """A hash of a network's weights, which tells its run from all others."""
    sweep: str | None = None
    """The name of the method that it is one run of."""
    trained_on: Game | None = None
    """The game of a network's training, if that is known."""
    training_steps: int | None = None
    least_steps: int = 0
    """The steps that its training is known to have had. A checkpoint's run may have gone on."""
    curve: list[CurvePoint] = field(default_factory=list)
    """The validation curve of a run folder."""

    @property
    def observation(self) -> str:
        return self.agent.observation

    def start(self, seed: int, deals: Numbers) -> Numbers:
        """Tell the agent that `deals` start. Returns each board's seed."""
        seeds = board_seeds(seed, deals)
        self.agent.reset(seeds.copy())
        return seeds

    def moves(self, states: Records, boards: Numbers) -> Numbers:
        """The plain id's action on each of `boards`, which index the whole batch of `states`."""
        shown = np.arange(len(states)) if self.has_memory else boards

        def in_their_rows(rows: NDArray[Any]) -> NDArray[Any]:
            batch = np.zeros((len(states), rows.shape[1]), rows.dtype)
            batch[shown] = rows
            return batch

        if self.observation != "features":
            cards = self.game.observe_unchecked(states[shown])
            observations = cards if self.observation == "cards" else self.game.to_one_hot(cards)
            masks = self.game.masks_unchecked(states[shown])
            return self.agent.act(in_their_rows(observations), in_their_rows(masks), boards)

        seen = self.game.features.observe_unchecked(states[shown])
        features, filled, moves = map(in_their_rows, seen)
        slots = np.zeros(len(states), np.int64)
        choosing = boards[filled[boards].sum(axis=1) > 1]  # A features id plays the other moves.
        if len(choosing):
            slots[choosing] = self.agent.act(features, filled, choosing)
        return moves[boards, slots[boards]]

    def require_arrays(self, doing: str) -> None:
        """Refuse an agent that reads text or has wrappers, for a job that can drive neither."""
        if self.observation == "text":
            raise InputError(f"agent {self.name} reads text, so it cannot be used for {doing}")
        if self.wrap is not None:
            raise InputError(f"agent {self.name} has wrap(env), so it cannot be used for {doing}")


def board_seeds(seed: int, deals: Numbers) -> Numbers:
    """A seed below 2**32 for each deal, which any library can take."""
    seeds = np.empty(len(deals), np.int64)
    _seed_boards(seed, deals, seeds)
    return seeds


@kernel
def _seed_boards(seed: int, deals: Numbers, seeds: Numbers) -> None:
    for i in range(len(deals)):
        seeds[i] = rng.draw(rng.stream(seed, rng.CHOICE), deals[i]) >> np.uint64(32)
