"""What every network has in common, and the two that read their input as one row of numbers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.agent import Masks
from speedgaps_agents.networks.backend import Array, Backend
from speedgaps_env._jit import Records
from speedgaps_env.errors import whole_number
from speedgaps_env.game import Game

Policy = Literal["lookahead", "relational", "reference", "mlp"]
Shapes = dict[str, tuple[int, int]]

MAX_WIDTH = 1024
MAX_LAYERS = 64


@dataclass(frozen=True)
class Boards:
    """A batch of boards as a network takes them. Nothing checks them again."""

    inputs: NDArray[Any]
    """The game's states, or the observations of a features id."""
    choices: Masks
    """`(batch, num_actions)`: the legal actions that the network chooses among."""

    def __len__(self) -> int:
        return len(self.choices)

    def __getitem__(self, rows: Any) -> "Boards":
        return Boards(self.inputs[rows], self.choices[rows])

    @property
    def has_choice(self) -> Masks:
        """`(batch,)`: whether the network has more than one action to choose among."""
        return self.choices.sum(axis=1) > 1

    @staticmethod
    def joined(batches: list["Boards"]) -> "Boards":
        inputs = np.concatenate([batch.inputs for batch in batches])
        return Boards(inputs, np.concatenate([batch.choices for batch in batches]))


class Output(NamedTuple):
    """What a network says of a batch of boards."""

    logits: Array
    """`(batch, num_actions)`, with RULED_OUT for each action that is not a choice."""
    values: Array
    """`(batch, 1)`: the expected return."""
    costs: Array
    """For each choice in reading order, the logit of the share of the stake that it loses."""


@dataclass(frozen=True)
class Architecture(ABC):
    """A network for one game, without its weights. It runs on any `Backend`.

    No architecture has biases: a constant input does their job.
    """

    game: Game
    width: int
    layers: int

    observation: ClassVar[str] = "cards"

    def __post_init__(self) -> None:
        whole_number("width", self.width, 1, MAX_WIDTH)
        whole_number("layers", self.layers, 1, MAX_LAYERS)

    @abstractmethod
    def shapes(self) -> Shapes:
        """Each weight matrix by name, as `(outputs, inputs)`."""

    @abstractmethod
    def forward(self, xp: Backend, weights: Mapping[str, Array], boards: Boards) -> Output: ...

    def from_states(self, states: Records) -> Boards:
        """An env's own states as boards. The boards share no memory with the env."""
        return Boards(states.copy(), self.game.masks_unchecked(states))

    def from_observations(self, observations: NDArray[Any], masks: Masks) -> Boards:
        """Observations and masks as boards. They come from an env, or have been checked."""
        return self.from_states(self.game.to_states_unchecked(observations))


class MLP(Architecture):
    """A multilayer perceptron on the one-hot observation."""

    def shapes(self) -> Shapes:
        inputs, actions = self._sizes()
        shapes = {"embed": (self.width, inputs)}
        for layer in range(1, self.layers):
            shapes[f"mix{layer}"] = self.width, self.width
        shapes["logit"] = shapes["cost"] = actions, self.width
        shapes["value"] = 1, self.width
        return shapes

    def forward(self, xp: Backend, weights: Mapping[str, Array], boards: Boards) -> Output:
        hidden = xp.relu(xp.linear(self._rows(xp, boards), weights["embed"]))
        for layer in range(1, self.layers):
            hidden = xp.relu(xp.linear(hidden, weights[f"mix{layer}"]))
        logits = xp.linear(hidden, weights["logit"])[boards.choices]
        costs = xp.linear(hidden, weights["cost"])[boards.choices]
        values = xp.linear(hidden, weights["value"])
        return Output(xp.spread(logits, boards.choices), values, costs)

    def _sizes(self) -> tuple[int, int]:
        """The number of inputs, and the number of actions."""
        return sum(self.game.observation_sizes), self.game.num_actions

    def _rows(self, xp: Backend, boards: Boards) -> Array:
        ones = self.game.observe_unchecked(boards.inputs) + self.game.one_hot_starts
        return xp.multi_hot(xp.indices(ones), sum(self.game.observation_sizes))


class FeaturesMLP(MLP):
    """A multilayer perceptron on the observation of a features id. Its actions are slots."""

    observation = "features"

    def from_states(self, states: Records) -> Boards:
        observations, masks, _ = self.game.features.observe_unchecked(states)
        return Boards(observations, masks)

    def from_observations(self, observations: NDArray[Any], masks: Masks) -> Boards:
        return Boards(observations, masks)

    def _sizes(self) -> tuple[int, int]:
        return self.game.features.size + 1, self.game.features.slots

    def _rows(self, xp: Backend, boards: Boards) -> Array:
        constant = np.ones((len(boards), 1), np.float32)
        return xp.array(np.hstack([boards.inputs, constant]))
