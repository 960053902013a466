"""A model of an env for planners: many futures in one call, and never the true one."""

import functools
import hashlib
import math
import os
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from speedgaps_env._core import inputs, rng
from speedgaps_env._core.base_env import base_env_of
from speedgaps_env._core.boards import SEEDS, Boards
from speedgaps_env._core.engine import Engine
from speedgaps_env._core.features import FeaturesEngine
from speedgaps_env._core.state import FIRST_TRAINING_DEAL, PLAYING, TRAINING_DEALS
from speedgaps_env._jit import (
    Flags,
    Floats,
    Numbers,
    Records,
    inline,
    keep_freed_memory,
    kernel,
    named_for,
)
from speedgaps_env.errors import InputError, as_array, brief, one_of
from speedgaps_env.game import ENCODINGS, Game

States = NDArray[np.void]
Words = NDArray[np.uint64]
"""`(count, length)`: a row for each state. Its last word is the checksum of the others."""

_TRAINING_DEALS = np.uint64(TRAINING_DEALS)
_WORD = np.dtype(np.uint64)
_HALF = np.uint64(32)
_LOW_HALF = np.uint64(2**32 - 1)


class Simulator:
    """Plays on from observations, by an env's rules, reward and `on_illegal`. Use `for_env`.

    States are an opaque NumPy array, to be indexed, repeated and joined like any other. They may
    have any shape, written `(...)` below, and a single one has shape `()`. No call changes its
    input, and states of another variant are refused. For a features env the actions are slots.
    """

    def __init__(self, env: Any) -> None:
        core = base_env_of(env)
        self.game = core.game
        self._encoding: str = core.observation
        self._has_slots = core.has_slots
        self._num_actions = core._num_actions
        self._on_illegal = core.on_illegal
        self._boards = Boards(self.game, 1, core.observation, core.reward, core.on_illegal)
        self._format = _OpaqueFormat(self.game)
        keep_freed_memory()

    @classmethod
    def for_env(cls, env: Any) -> Self:
        """The simulator of a single or a vector env. It takes nothing from the games in play."""
        return cls(env)

    def from_observations(self, observations: ArrayLike, seed: int | None = None) -> States:
        """The `(...)` states that `(..., size)` observations show, in either plain encoding.

        Each gets hidden cards and coming shuffles of its own, fixed by `seed` and by its row.
        """
        seed = int.from_bytes(os.urandom(8)) if seed is None else inputs.seed(seed)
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
        actions = self._checked(actions, shape)
        boards = self._boards
        after = before.copy()
        records = self._format.records(after)
        rewards = np.empty(len(after))
        ended = np.empty(len(after), bool)
        engine = self.game.features.engine if self._has_slots else self.game.engine
        illegal = _advance_all(engine)(records, boards.settings, actions, rewards, ended)
        if illegal >= 0:
            if self._on_illegal == "raise":
                boards.states[0] = self._format.records(before)[illegal]
                raise boards.illegal_action_error(0, int(actions[illegal]), f" in state {illegal}")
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
        return inputs.whole_numbers("action", flat, given.size, self._num_actions - 1)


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
        # No env draws its deals from this stream, so an env with the same seed has other deals.
        key = rng.stream(seed, rng.RESAMPLE)
        for i in range(len(states)):
            state: Any = states[i]
            state.deal = FIRST_TRAINING_DEAL + np.int64(rng.draw(key, i) % _TRAINING_DEALS)
            redraw_unseen(state)

    return determinize_all


class _OpaqueFormat:
    """Converts one variant's records to states that are safe to hand out and to take back.

    Kernels check no index, so a record of zeros or of another variant would make them write
    anywhere. An opaque state is therefore a record's bytes and then their checksum, keyed on the
    variant. Its dtype has no fields, so NumPy moves it with one `memcpy`.
    """

    def __init__(self, game: Game) -> None:
        self._game = game
        self._record = game.new_states(0).dtype
        words = math.ceil(self._record.itemsize / _WORD.itemsize)
        self._dtype = np.dtype((np.void, (words + 1) * _WORD.itemsize))
        variant = hashlib.shake_128(f"{game} {self._record.descr}".encode())
        self._key = np.frombuffer(variant.digest(words * _WORD.itemsize), _WORD).copy()

    def pack(self, records: Records) -> Words:
        """Words that hold a copy of `records`, and no checksums yet."""
        words = np.zeros((len(records), len(self._key) + 1), _WORD)
        as_bytes = records.view(np.uint8).reshape(len(records), self._record.itemsize)
        words.view(np.uint8)[:, : self._record.itemsize] = as_bytes
        return words

    def records(self, words: Words) -> Records:
        """A `(count,)` view of the records in `words`."""
        return np.ndarray(len(words), self._record, words, strides=self._dtype.itemsize)

    def seal(self, words: Words) -> States:
        """Write the checksums. Returns a `(count,)` view of the words."""
        _write_checksums(words, self._key)
        return words.ravel().view(self._dtype)

    def open(self, states: Any) -> tuple[Words, tuple[int, ...]]:
        """The checked words of states, perhaps not a copy, and the shape that the states had."""
        given = as_array("states", states)
        if given.dtype != self._dtype:
            if given.dtype.names:
                found = "records"
            elif given.dtype.kind == "V":
                found = "another game's"
            else:
                found = brief(states)
            raise InputError(
                f"states must come from a simulator of {self._game}: from its "
                f"from_observations() or step(), not {found}"
            )
        words = given.ravel().view(_WORD).reshape(given.size, len(self._key) + 1)
        if not words.flags.carray:  # Numba would compile again for a read-only or unaligned one.
            words = words.copy()
        if (row := _first_corrupt(words, self._key)) >= 0:
            raise InputError(
                f"state {row} is no state of {self._game}: it is of another variant, "
                "was never filled in, or has been changed"
            )
        return words, given.shape


@inline
def _checksum(row: Words, key: Words) -> np.uint64:
    """After UMAC's NH hash, which takes several words at a time. One chance in 2**32 to miss."""
    total = np.uint64(0)
    for i in range(len(key)):
        word = row[i] + key[i]
        total += (word >> _HALF) * (word & _LOW_HALF)
    return total


@kernel
def _write_checksums(words: Words, key: Words) -> None:
    for i in range(len(words)):
        words[i, len(key)] = _checksum(words[i], key)


@kernel
def _first_corrupt(words: Words, key: Words) -> int:
    for i in range(len(words)):
        if words[i, len(key)] != _checksum(words[i], key):
            return i
    return -1
