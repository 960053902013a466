"""A game seen from the moves at hand: the compiled half of the features ids, for every game."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from speedgaps_env._core.batch import Deals, EnvKernels
from speedgaps_env._core.engine import Engine
from speedgaps_env._core.state import PLAYING
from speedgaps_env._jit import (
    Bytes,
    Floats32,
    Record,
    Records,
    clear,
    inline,
    kernel,
    named_for,
    record_dtype,
    signed,
    stack_array,
)

ONE = 16
"""A feature is a whole number of sixteenths from -1 to 1, which float32 holds exactly."""
NO_SLOT = -1
"""In place of a slot: play only the moves that leave no choice."""

Moves = NDArray[np.int64]


def features_dtype(*names: str) -> np.dtype[Any]:
    """A record with a byte for each feature, in the order of the observation."""
    return record_dtype(*[(name, "i1") for name in names])


@inline
def flag(holds: bool) -> int:
    """The feature that is 1 if `holds`, else 0."""
    return ONE * holds


@inline
def sign(holds: bool) -> int:
    """The feature that is 1 if `holds`, else -1."""
    return ONE if holds else -ONE


@inline
def share(part: int, whole: int) -> int:
    """The feature `part / whole`, rounded down and held within -1 to 1."""
    return max(-ONE, min(ONE, ONE * signed(part) // signed(whole)))


class FeaturesEngine(EnvKernels):
    """The kernels of a game's features envs. `advance` is as on `Engine`, with a slot.

    Args:
        plain: The game's own engine.
        max_moves: The room that `list_moves` needs.
        slot_dtype: The `features_dtype` of a slot.
        board_dtype: The `features_dtype` of the board.
        list_moves: `(state, moves)`, for a game that is not over. Write the plain actions that
            fill the slots, and return how many: at least one.
        describe: `(state, moves, slots, board)`. Write the features that are not 0: those of
            each move into `slots`, and the board's. A game that is over has no moves.
    """

    def __init__(
        self,
        plain: Engine,
        *,
        max_moves: int,
        slot_dtype: np.dtype[Any],
        board_dtype: np.dtype[Any],
        list_moves: Callable[[Record, Moves], int],
        describe: Callable[[Record, Moves, Records, Record], None],
    ) -> None:
        name = f"{plain.name}_features"
        own = named_for(name)
        per_slot = slot_dtype.itemsize
        per_board = board_dtype.itemsize
        # A kernel can name another kernel, but not the object that holds it.
        is_over = plain.is_over
        last_action = plain.last_action
        play = plain.play
        begin_plain = plain.begin
        settle = plain.settle

        @kernel
        @own
        def play_slot(state: Record, slot: int) -> None:
            """Play a slot, or NO_SLOT, and then every move that leaves no choice."""
            moves = stack_array(max_moves, np.int64)
            while not is_over(state):
                filled = list_moves(state, moves)
                if slot == NO_SLOT and filled > 1:
                    break
                play(state, moves[np.uint8(max(slot, 0)) % np.uint8(filled)])
                slot = NO_SLOT

        @inline
        @own
        def advance(state: Record, settings: Record, slot: int) -> tuple[float, bool]:
            """Take one step. Returns the reward, and False: no slot is illegal."""
            if state.result != PLAYING:
                return 0.0, False
            placed = signed(state.placed)
            play_slot(state, slot)
            return settle(state, settings, placed), False

        @inline
        @own
        def begin(
            state: Record,
            autoreset: Record,
            settings: Record,
            deals: Deals,
            number: int,
            deal_cards: bool,
        ) -> None:
            """Start a game, and play the moves that leave no choice.

            A reset has no reward to give, so what these moves earn waits for the first step. A win
            waits in the state, whose `result` is still PLAYING, and progress in `unpaid`.
            """
            begin_plain(state, autoreset, settings, deals, number, deal_cards)
            placed = signed(state.placed)
            play_slot(state, NO_SLOT)
            autoreset.unpaid = (state.placed - placed) * settings.reward_progress

        @inline
        @own
        def step(
            state: Record, autoreset: Record, settings: Record, slot: int
        ) -> tuple[float, bool]:
            reward, illegal = advance(state, settings, slot)
            if autoreset.unpaid:
                reward += settings.reward_progress * autoreset.unpaid / state.to_place
                autoreset.unpaid = 0
            return reward, illegal

        @kernel
        @own
        def show(state: Record, observation: Floats32, mask: Bytes, moves: Moves) -> None:
            """Write all three, with as many slots as `moves` has."""
            listed = stack_array(max_moves, np.int64)
            slots = stack_array(max_moves, slot_dtype)
            board = stack_array(1, board_dtype)
            of_slots = slots.view(np.int8)
            of_board = board.view(np.int8)
            clear(of_slots)
            clear(of_board)
            listed[0] = last_action(state)
            count = 0 if is_over(state) else list_moves(state, listed)
            describe(state, listed[:count], slots, board[0])

            filled = max(count, 1)
            source = 0  # The slots beyond the filled ones repeat them.
            for slot in range(len(moves)):
                moves[slot] = listed[source]
                mask[slot] = slot < filled
                _write(observation, slot * per_slot, of_slots, source * per_slot, per_slot)
                source = (source + 1) * (source + 1 < filled)
            _write(observation, len(moves) * per_slot, of_board, 0, per_board)

        @inline
        @own
        def show_to_env(
            state: Record, _: Record, observation: Floats32, mask: Bytes, moves: Moves
        ) -> None:
            show(state, observation, mask, moves)

        @kernel
        @own
        def show_all(states: Records, observations: Floats32, masks: Bytes, moves: Moves) -> None:
            for i in range(len(states)):
                show(states[i], observations[i], masks[i], moves[i])

        super().__init__(name, begin, step, show_to_env)
        self.slot_dtype = slot_dtype
        self.board_dtype = board_dtype
        self.list_moves = list_moves
        self.max_moves = max_moves
        self.play_slot = play_slot
        self.advance = advance
        self.show = show
        self.show_all = show_all


@inline
def _write(observation: Floats32, start: int, values: Bytes, first: int, count: int) -> None:
    for i in range(count):  # Unsigned: no test for an index below 0.
        observation[np.uint64(start + i)] = values[np.uint64(first + i)] * np.float32(1 / ONE)


@dataclass(frozen=True)
class Features:
    """What a features id shows of one variant of a game: `game.features`."""

    engine: FeaturesEngine
    slots: int
    _checked: Callable[[Any], Records] = field(repr=False)

    @property
    def slot_facts(self) -> tuple[str, ...]:
        """The names of the features that an observation has for each slot in turn."""
        return self.engine.slot_dtype.names or ()

    @property
    def board_facts(self) -> tuple[str, ...]:
        """The names of the features that follow those of the slots."""
        return self.engine.board_dtype.names or ()

    @property
    def size(self) -> int:
        """The length of an observation."""
        return self.slots * len(self.slot_facts) + len(self.board_facts)

    @property
    def observation_space(self) -> spaces.Box:
        """The `(size,) float32` box from -1 to 1."""
        return spaces.Box(-1, 1, (self.size,), np.float32)

    def observe(self, states: Records) -> tuple[Floats32, NDArray[np.bool_], Moves]:
        """Show `(batch,)` states, such as `game.to_states` makes of plain observations.

        Returns:
            observations: `(batch, size) float32`.
            masks: `(batch, slots) bool`, true for the filled slots.
            moves: `(batch, slots) int64`, the plain action that each slot plays.
        """
        return self.observe_unchecked(self._checked(states))

    def observe_unchecked(self, states: Records) -> tuple[Floats32, NDArray[np.bool_], Moves]:
        """`observe` for an env's own states."""
        observations = np.empty((len(states), self.size), np.float32)
        masks = np.empty((len(states), self.slots), np.int8)
        moves = np.empty(masks.shape, np.int64)
        self.engine.show_all(states, observations, masks, moves)
        return observations, masks.view(np.bool_), moves
