"""What the envs and the agents need to know about a game."""

import dataclasses
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from speedgaps_env._core.engine import Engine
from speedgaps_env._core.features import Features
from speedgaps_env._drawing.picture import Box, Picture
from speedgaps_env._jit import Bytes, Record, Records
from speedgaps_env.errors import InputError, as_array, brief, one_of

ENCODINGS = ("onehot", "cards")
REWARDS = ("win", "progress")
_NOT_FEATURES = ". Those of a features id show too little: use game.observe(envs.states)"


@dataclasses.dataclass(frozen=True)
class Game(ABC):
    """One variant of a game. Its fields are the rule arguments. Every env has one, as `game`."""

    engine: ClassVar[Engine]
    legend: ClassVar[str]
    """What `render_text` shows that the rules do not explain."""

    @classmethod
    def from_rules(cls, rules: dict[str, Any]) -> Self:
        """The variant with these rule arguments. An unknown one raises `InputError`."""
        known = [field.name for field in dataclasses.fields(cls)]
        for name in rules:
            if name not in known:
                raise InputError(
                    f"{cls.__name__} has no argument {name!r}; "
                    f"its rule arguments are {', '.join(known)}"
                )
        plain = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in rules.items()
        }
        return cls(**plain)

    def _settle(self, name: str, value: Any) -> None:
        """Replace a rule argument by its checked, plain Python form."""
        object.__setattr__(self, name, value)

    @property
    def rules(self) -> dict[str, Any]:
        """The rule arguments, by name."""
        return dataclasses.asdict(self)

    @property
    @abstractmethod
    def num_actions(self) -> int:
        """The number of actions on the plain id."""

    @property
    @abstractmethod
    def observation_sizes(self) -> list[int]:
        """How many values each number of the `"cards"` observation can take."""

    @abstractmethod
    def new_states(self, count: int) -> Records:
        """`(count,)` states of this variant, with no cards dealt."""

    @abstractmethod
    def read_position(self, state: Record, text: str | bytes) -> None:
        """Fill a new state from position text, or raise `PositionError`."""

    @abstractmethod
    def write_position(self, state: Record) -> str:
        """The position text of a state, hidden cards included."""

    @abstractmethod
    def format_action(self, state: Record, action: int) -> str:
        """The name of an action in a state, such as `3H` or `7H>T3`."""

    @abstractmethod
    def parse_action(self, state: Record, text: str) -> int:
        """The action that `text` names in a state, or raise `InputError`."""

    @abstractmethod
    def why_illegal(self, state: Record, action: int) -> str:
        """The reason that the rules forbid an illegal action."""

    @abstractmethod
    def render_text(self, state: Record) -> str:
        """What the player sees of a state, as text."""

    @abstractmethod
    def render_picture(self, state: Record) -> Picture:
        """What the player sees of a state, as a picture."""

    @abstractmethod
    def locate_action(self, state: Record, action: int) -> tuple[Box, Box] | None:
        """From where to where a legal action goes in the picture, or None for a shuffle."""

    @abstractmethod
    def are_positions(self, cards: Bytes) -> NDArray[np.bool_]:
        """Which rows of `"cards"` observations, their numbers in range, show a real position."""

    @abstractmethod
    def _first_unsound(self, states: Records, new: Record) -> int:
        """The first of `states` that is no position of the variant of `new`, or -1."""

    def describe_rules(self, state: Record) -> list[str]:
        """The variant's rules and how to write a move, for a language model."""
        raise InputError(f"{type(self).__name__} has no prompt for language models")

    def describe_board(self, state: Record) -> str:
        """All that the observation holds, for a language model."""
        return self.render_text(state)

    @property
    def features(self) -> Features:
        """The game as its features id shows it: slots, and their features."""
        raise InputError(f"{type(self).__name__} has no features")

    @property
    def one_hot_starts(self) -> NDArray[np.int64]:
        """Where each number of the `"cards"` observation starts in the `"onehot"` one."""
        return np.cumsum([0, *self.observation_sizes[:-1]])

    def observation_space(self, encoding: str) -> spaces.Box:
        """The space of the `"onehot"` or the `"cards"` observation."""
        one_of("observation", encoding, ENCODINGS)
        sizes = np.array(self.observation_sizes)
        if encoding == "onehot":
            return spaces.Box(0, 1, (int(sizes.sum()),), np.int8)
        # Gymnasium warns of a box whose bounds are equal.
        return spaces.Box(0, np.maximum(sizes - 1, 1).astype(np.int8), dtype=np.int8)

    def to_cards(self, observations: ArrayLike) -> Bytes:
        """A batch of observations in either encoding, checked, as `(batch, numbers) int8`."""
        given = as_array("observations", observations)
        sizes = np.array(self.observation_sizes)
        lengths = len(sizes), sizes.sum()
        if given.ndim != 2 or given.shape[1] not in lengths or given.dtype.kind not in "biuf":
            hint = _NOT_FEATURES if given.dtype == np.float32 else ""
            raise InputError(
                f"observations of {self} are rows of {lengths[0]} ('cards') or {lengths[1]} "
                f"('onehot') numbers, not a {given.dtype} array of shape {given.shape}{hint}"
            )
        if given.shape[1] != len(sizes):
            given = self._from_one_hot(given)
        valid = ((given >= 0) & (given < sizes) & (given == np.floor(given))).all(axis=1)
        if valid.all():
            cards = np.array(given, np.int8, order="C")
            valid = self.are_positions(cards)
        if not valid.all():
            raise InputError(f"observation {valid.argmin()} shows no position of {self}")
        return cards

    def _from_one_hot(self, one_hot: NDArray[Any]) -> NDArray[np.int64]:
        numbers = len(self.observation_sizes)
        is_one = one_hot == 1
        if (is_one.sum(axis=1) != numbers).any() or (one_hot != is_one).any():
            raise InputError(f"a 'onehot' observation of {self} has {numbers} ones among zeros")
        return np.nonzero(is_one)[1].reshape(-1, numbers) - self.one_hot_starts

    def to_one_hot(self, cards: Bytes) -> Bytes:
        """A batch of `"cards"` observations as `"onehot"` ones."""
        cards = as_array("cards", cards)
        sizes = self.observation_sizes
        fits = cards.shape[1:] == (len(sizes),) and cards.dtype.kind in "iu"
        if not fits or ((cards < 0) | (cards >= sizes)).any():
            raise InputError(f"these are no 'cards' observations of {self}")
        one_hot = np.zeros((len(cards), sum(self.observation_sizes)), np.int8)
        np.put_along_axis(one_hot, cards + self.one_hot_starts, 1, axis=1)
        return one_hot

    def to_states(self, observations: ArrayLike) -> Records:
        """The `(batch,)` states that observations show. They hold nothing that is hidden."""
        return self.to_states_unchecked(self.to_cards(observations))

    def observe(self, states: Records) -> Bytes:
        """The `(batch, numbers) int8` `"cards"` observations of states."""
        return self.observe_unchecked(self._checked(states))

    def masks(self, states: Records) -> NDArray[np.bool_]:
        """The `(batch, num_actions) bool` action masks of states."""
        return self.masks_unchecked(self._checked(states))

    def _checked(self, states: Any) -> Records:
        """States as kernels can trust them. An env's own need no check."""
        given = as_array("states", states)
        new = self.new_states(1)
        if given.dtype != new.dtype or given.ndim != 1:
            raise InputError(
                f"expected (batch,) states of {self}, such as envs.states, not {brief(states)}"
            )
        given = np.require(given, requirements=["C", "W"])
        if (board := self._first_unsound(given, new[0])) >= 0:
            raise InputError(f"state {board} is of another variant than {self}, or is no position")
        return given

    def to_states_unchecked(self, cards: Bytes) -> Records:
        """`to_states` for `"cards"` observations that an env has just given."""
        states = self.new_states(len(cards))
        self.engine.restore_all(states, cards)
        return states

    def observe_unchecked(self, states: Records) -> Bytes:
        """`observe` for an env's own states."""
        observations = np.empty((len(states), len(self.observation_sizes)), np.int8)
        self.engine.observe_all(states, observations)
        return observations

    def masks_unchecked(self, states: Records) -> NDArray[np.bool_]:
        """`masks` for an env's own states."""
        masks = np.zeros((len(states), self.num_actions), np.int8)
        self.engine.write_masks(states, masks)
        return masks.view(np.bool_)
