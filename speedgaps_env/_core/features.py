"""A game seen from the moves at hand: the compiled half of the features ids, for every game."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from speedgaps_env._core.batch import Batch, Bytes, Deals, Records, batch_kernels
from speedgaps_env._core.engine import Engine
from speedgaps_env._core.facts import ONE
from speedgaps_env._core.state import PLAYING
from speedgaps_env._jit import Record, clear, inline, kernel, named_for, signed, stack_array

NO_SLOT = -1
"""In place of a slot: play only the moves that leave no choice."""

Floats = NDArray[np.float32]
Moves = NDArray[np.int64]


class FeaturesEngine:
    """The kernels of a game's features envs. Its `advance` and its loops are as on `Engine`.

    Args:
        plain: The game's own engine.
        max_moves: The room that `list_moves` needs.
        slot_facts: The `facts_dtype` of a slot.
        board_facts: That of the board.
        list_moves: `(state, moves)`, for a game that is not over. Write the plain actions that
            fill the slots, and return how many: at least one.
        describe: `(state, moves, slots, board)`. Write the facts that are not 0: those of each
            move into `slots`, and the board's. A game that is over has no moves.
    """

    def __init__(
        self,
        plain: Engine,
        *,
        max_moves: int,
        slot_facts: np.dtype[Any],
        board_facts: np.dtype[Any],
        list_moves: Callable[[Record, Moves], int],
        describe: Callable[[Record, Moves, Records, Record], None],
    ) -> None:
        name = f"{plain.name}_features"
        own, per_slot, per_board = named_for(name), slot_facts.itemsize, board_facts.itemsize
        is_over, last_action, play = plain.is_over, plain.last_action, plain.play
        begin_plain, settle = plain.begin, plain.settle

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
            """A reset has no reward to give. So what its moves earn waits for the first step: a
            win in the state, whose `result` is still PLAYING, and progress in `unpaid`."""
            begin_plain(state, autoreset, settings, deals, number, deal_cards)
            placed = signed(state.placed)
            play_slot(state, signed(NO_SLOT))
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
        def show(state: Record, observation: Floats, mask: Bytes, moves: Moves) -> None:
            """Write all three, with as many slots as `moves` has."""
            listed = stack_array(max_moves, np.int64)
            slots, board = stack_array(max_moves, slot_facts), stack_array(1, board_facts)
            of_slots, of_board = slots.view(np.int8), board.view(np.int8)
            clear(of_slots)
            clear(of_board)
            listed[0] = last_action(state)
            count = 0 if is_over(state) else list_moves(state, listed)
            describe(state, listed[:count], slots, board[0])

            filled, source = max(count, 1), 0
            for slot in range(len(moves)):
                moves[slot], mask[slot] = listed[source], slot < filled
                write(observation, slot * per_slot, of_slots, source * per_slot, per_slot)
                source = (source + 1) * (source + 1 < filled)
            write(observation, len(moves) * per_slot, of_board, 0, per_board)

        @inline
        @own
        def show_at(state: Record, settings: Record, out: Batch, i: int) -> None:
            show(state, out.observations[i], out.action_mask[i], out.moves[i])

        @inline
        @own
        def reset_one(
            states: Records,
            autoresets: Records,
            settings: Records,
            deals: Deals,
            number: int,
            deal_cards: bool,
            observation: Floats,
            mask: Bytes,
            moves: Moves,
        ) -> tuple[int, int]:
            state: Record = states[0]
            begin(state, autoresets[0], settings[0], deals, number, deal_cards)
            show(state, observation, mask, moves)
            return state.deal, state.placed

        @inline
        @own
        def step_one(
            states: Records,
            autoresets: Records,
            settings: Records,
            slot: int,
            observation: Floats,
            mask: Bytes,
            moves: Moves,
        ) -> tuple[float, int, int, int]:
            state: Record = states[0]
            reward, _ = step(state, autoresets[0], settings[0], slot)
            show(state, observation, mask, moves)
            return reward, state.result, state.deal, state.placed

        @kernel
        @own
        def show_all(states: Records, observations: Floats, masks: Bytes, moves: Moves) -> None:
            for i in range(len(states)):
                show(states[i], observations[i], masks[i], moves[i])

        self.slot_facts, self.board_facts = slot_facts, board_facts
        self.list_moves, self.max_moves = list_moves, max_moves
        self.play_slot, self.advance, self.show, self.show_all = play_slot, advance, show, show_all
        self.reset_one, self.step_one = reset_one, step_one
        self.reset_all, self.step_all = batch_kernels(name, begin, step, show_at)


@inline
def write(observation: Floats, start: int, facts: Bytes, first: int, count: int) -> None:
    for i in range(count):  # Unsigned: no test for an index below 0.
        observation[np.uint64(start + i)] = facts[np.uint64(first + i)] * np.float32(1 / ONE)


@dataclass(frozen=True)
class Features:
    """What a features id shows of one variant of a game: `game.features`."""

    engine: FeaturesEngine
    slots: int
    _checked: Callable[[Any], Records] = field(repr=False)

    @property
    def slot_facts(self) -> tuple[str, ...]:
        """The names of the facts that an observation has for each slot in turn."""
        return self.engine.slot_facts.names or ()

    @property
    def board_facts(self) -> tuple[str, ...]:
        """The names of the facts that follow those of the slots."""
        return self.engine.board_facts.names or ()

    @property
    def size(self) -> int:
        return self.slots * len(self.slot_facts) + len(self.board_facts)

    @property
    def observation_space(self) -> spaces.Box:
        return spaces.Box(-1, 1, (self.size,), np.float32)

    def observe(self, states: Records) -> tuple[Floats, NDArray[np.bool_], Moves]:
        """Show `(batch,)` states, such as `game.to_states` makes of plain observations.

        Returns:
            observations: `(batch, size) float32`.
            masks: `(batch, slots) bool`, true for the filled slots.
            moves: `(batch, slots) int64`, the plain action that each slot plays.
        """
        return self.observe_unchecked(self._checked(states))

    def observe_unchecked(self, states: Records) -> tuple[Floats, NDArray[np.bool_], Moves]:
        """`observe` for an env's own states."""
        observations = np.empty((len(states), self.size), np.float32)
        masks = np.empty((len(states), self.slots), np.int8)
        moves = np.empty(masks.shape, np.int64)
        self.engine.show_all(states, observations, masks, moves)
        return observations, masks.view(np.bool_), moves
