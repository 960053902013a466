"""A model of an env for planners: many futures in one call, and never the true one."""

import functools
import os
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from speedgaps_env._core import rng
from speedgaps_env._core.arguments import SharedArguments
from speedgaps_env._core.batch import Records
from speedgaps_env._core.batch_inputs import BatchInputs, Flags
from speedgaps_env._core.boards import SEEDS, Boards
from speedgaps_env._core.engine import Engine
from speedgaps_env._core.features import FeaturesEngine
from speedgaps_env._core.opaque import OpaqueFormat, States
from speedgaps_env._core.state import FIRST_TRAINING_DEAL, PLAYING, TRAINING_DEALS
from speedgaps_env._jit import kernel, named_for
from speedgaps_env.errors import InputError, as_array, brief, one_of, whole_number
from speedgaps_env.game import ENCODINGS

Floats = NDArray[np.float64]
Numbers = NDArray[np.int64]

_TRAINING_DEALS = np.uint64(TRAINING_DEALS)


class Simulator:
    """Plays on from observations, by an env's rules, reward and `on_illegal`. Use `for_env`.

    States are an opaque NumPy array, to be indexed, repeated and joined like any other. They may
    have any shape, written `(...)` below, and a single one has shape `()`. No call changes its
    input, and states of another variant are refused. For a features env the actions are slots.
    """

    def __init__(self, env: SharedArguments) -> None:
        self._boards = Boards(env, 1)
        self.game, self._encoding = self._boards.game, env.observation
        self._format, self._has_slots = OpaqueFormat(self.game), env.has_slots

    @classmethod
    def for_env(cls, env: Any) -> Self:
        """The simulator of a single or a vector env. It takes nothing from the games in play."""
        core = getattr(env, "unwrapped", env)
        if hasattr(core, "get_attr"):  # Gymnasium's and SB3's vectors of single envs.
            core = core.get_attr("unwrapped")[0]
        if not isinstance(core, SharedArguments):
            raise InputError(f"expected an env of speedgaps, not {brief(core)}")
        return cls(core)

    def from_observations(self, observations: ArrayLike, seed: int | None = None) -> States:
        """The `(...)` states that `(..., size)` observations show, in either plain encoding.

        Each gets hidden cards and coming shuffles of its own, fixed by `seed` and by its row.
        """
        seed = int.from_bytes(os.urandom(8)) if seed is None else whole_number("seed", seed, 0)
        given = as_array("observations", observations)
        shape = given.shape[:-1]
        rows = given.reshape(-1, given.shape[-1]) if given.ndim and given.shape[-1] else given
        records = self.game.to_states(rows)
        _determinize_all(self.game.engine)(records, np.uint64(seed % SEEDS))
        return _shaped(self._format.seal(self._format.pack(records)), shape)

    def step(self, states: States, actions: ArrayLike) -> tuple[States, Floats, Flags]:
        """Play `(...)` whole numbers. A game that has ended stays as it is, and earns 0.

        Returns:
            states: `(...)`, after the step.
            rewards: `(...) float64`.
            terminated: `(...) bool`.
        """
        before, shape = self._format.open(states)
        boards, actions = self._boards, self._checked(actions, shape)
        after, count = before.copy(), len(before)
        records, rewards, ended = (
            self._format.records(after),
            np.empty(count),
            np.empty(count, bool),
        )
        engine = self.game.features.engine if self._has_slots else self.game.engine
        illegal = _advance_all(engine)(records, boards.settings, actions, rewards, ended)
        if illegal >= 0:
            if boards.on_illegal == "raise":
                boards.states[0] = self._format.records(before)[illegal]
                boards.refuse(0, int(actions[illegal]), f" in state {illegal}")
            boards.warn_of_illegal_action()
        states = _shaped(self._format.seal(after), shape)
        return states, _shaped(rewards, shape), _shaped(ended, shape)

    def masks(self, states: States) -> Flags:
        """The legal actions or the filled slots, as `(..., num_actions) bool`. No row is empty."""
        records, shape = self._records(states)
        if self._has_slots:
            return _shaped(self.game.features.observe_unchecked(records)[1], shape)
        return _shaped(self.game.masks_unchecked(records), shape)

    def moves(self, states: States) -> Numbers:
        """The plain action that each slot of the features id plays, as `(..., slots) int64`."""
        records, shape = self._records(states)
        return _shaped(self.game.features.observe_unchecked(records)[2], shape)

    def observe(self, states: States, encoding: str | None = None) -> NDArray[Any]:
        """The `(..., size)` observations: `"onehot"`, `"cards"`, `"features"`, or the env's own."""
        encoding = self._encoding if encoding is None else encoding
        one_of("encoding", encoding, (*ENCODINGS, "features"))
        records, shape = self._records(states)
        if encoding == "features":
            return _shaped(self.game.features.observe_unchecked(records)[0], shape)
        cards = self.game.observe_unchecked(records)
        return _shaped(cards if encoding == "cards" else self.game.to_one_hot(cards), shape)

    def _records(self, states: States) -> tuple[Records, tuple[int, ...]]:
        words, shape = self._format.open(states)
        return self._format.records(words), shape

    def _checked(self, actions: Any, shape: tuple[int, ...]) -> Numbers:
        given = as_array("actions", actions)
        if given.shape != shape:
            raise InputError(
                f"expected one action for each state: shape {shape}, not {given.shape}"
            )
        if not isinstance(actions, np.ndarray):  # NumPy has read a True among them as 1.
            given = np.array(actions, object)
        if given.size == 0:
            return np.empty(0, np.int64)
        flat = given.ravel().tolist() if given.dtype == object else given.ravel()
        return BatchInputs(given.size).whole_numbers("action", flat, self._boards.num_actions - 1)


def _shaped(rows: NDArray[Any], shape: tuple[int, ...]) -> Any:
    """Rows in the shape that their states came in."""
    return rows if len(shape) == 1 else rows.reshape(shape + rows.shape[1:])[()]


@functools.cache
def _advance_all(engine: Engine | FeaturesEngine) -> Callable[..., int]:
    advance = engine.advance

    @kernel
    @named_for(advance.__qualname__)
    def advance_all(
        states: Records, settings: Records, actions: Numbers, rewards: Floats, terminated: Flags
    ) -> int:
        """Returns the first row whose action was illegal, or -1."""
        first_illegal = -1
        for i in range(len(states)):
            state: Any = states[i]
            rewards[i], illegal = advance(state, settings[0], actions[i])
            terminated[i] = state.result != PLAYING
            if illegal and first_illegal < 0:
                first_illegal = i
        return first_illegal

    return advance_all


@functools.cache
def _determinize_all(engine: Engine) -> Callable[..., None]:
    redraw_unseen = engine.redraw_unseen

    @kernel
    @named_for(engine.name)
    def determinize_all(states: Records, seed: np.uint64) -> None:
        # No env draws its deals from this stream, so one with the same seed has other luck.
        key = rng.stream(seed, rng.RESAMPLE)
        for i in range(len(states)):
            state: Any = states[i]
            state.deal = FIRST_TRAINING_DEAL + np.int64(rng.draw(key, i) % _TRAINING_DEALS)
            redraw_unseen(state)

    return determinize_all
