"""The compiled half of the environment contract, written once for every game."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from speedgaps_env._core import rng
from speedgaps_env._core.batch import ANY_DEAL, WAIT, Deals, EnvKernels
from speedgaps_env._core.state import LOST, PLAYING, WON
from speedgaps_env._jit import (
    Bytes,
    Record,
    Records,
    clear,
    inline,
    kernel,
    named_for,
    record_dtype,
    signed,
    stack_bytes,
)

MAX_NUMBERS = 128
"""The longest `"cards"` observation."""

SETTINGS = record_dtype(
    ("first_deal", "u8"),
    ("num_deals", "u8"),
    ("step_limit", "i8"),
    ("one_hot_starts", "u2", MAX_NUMBERS),
    ("numbers", "u2"),
    ("one_hot", "?"),
    ("reward_progress", "?"),
    ("illegal_loses", "?"),
    ("reset_on_next_step", "?"),
)
AUTORESET = record_dtype(
    ("seed", "u8"),
    ("deals_drawn", "i8"),
    ("steps", "i8"),
    ("resetting", "i4"),
    # The pending reward of a features id: the cards placed within its reset.
    ("unpaid", "i4"),
)
"""What a board keeps besides its game: its stream of deals, and its episode's counts."""


class Engine(EnvKernels):
    """The kernels of the single and the vector env, built from those of one game.

    Args:
        name: The game's name, which keeps its machine code apart from another's.
        deal: `(state)`. Lay out deal number `state.deal`.
        is_legal: `(state, action)`, for a game that is not over.
        play: `(state, action)`. Play a legal action.
        noop: `(state)`. What an ignored illegal action costs.
        outcome: `(state)`. PLAYING, WON or LOST.
        last_action: `(state)`. The one action that a finished board offers.
        mark_legal: `(state, mask)`, for a game that is not over and a mask of zeros.
        observe: `(state, numbers)`. Write the `"cards"` observation.
        restore: `(state, numbers)`. Read one.
        redraw_unseen: `(state)`. Rearrange the cards that the player has not seen, by `state.deal`.
    """

    def __init__(
        self,
        name: str,
        *,
        deal: Callable[[Record], None],
        is_legal: Callable[[Record, int], bool],
        play: Callable[[Record, int], None],
        noop: Callable[[Record], None],
        outcome: Callable[[Record], int],
        last_action: Callable[[Record], int],
        mark_legal: Callable[[Record, Bytes], None],
        observe: Callable[[Record, Bytes], None],
        restore: Callable[[Record, Bytes], None],
        redraw_unseen: Callable[[Record], None],
    ) -> None:
        own = named_for(name)

        @inline
        @own
        def is_over(state: Record) -> bool:
            return (state.result != PLAYING) | (outcome(state) != PLAYING)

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
            if number == ANY_DEAL:
                bits = rng.draw(rng.stream(autoreset.seed, rng.NEXT_DEAL), autoreset.deals_drawn)
                state.deal = settings.first_deal + bits % settings.num_deals
                if len(deals):
                    state.deal = deals[state.deal]
                autoreset.deals_drawn += 1
            else:
                state.deal = number
            if deal_cards:
                deal(state)
            state.result = PLAYING
            autoreset.steps = autoreset.resetting = 0

        @inline
        @own
        def allows(state: Record, action: int) -> bool:
            if is_over(state):
                return state.result != PLAYING or action == last_action(state)
            return is_legal(state, action)

        @inline
        @own
        def settle(state: Record, settings: Record, placed: int) -> float:
            """End a step that began with `placed` cards placed, and return its reward."""
            state.result = outcome(state)
            reward = 1.0 * (state.result == WON)
            if settings.reward_progress:
                reward += (signed(state.placed) - placed) / state.to_place
            return reward

        @inline
        @own
        def advance(state: Record, settings: Record, action: int) -> tuple[float, bool]:
            """Take one step. Returns the reward, and whether the action was illegal."""
            if not allows(state, action):
                if settings.illegal_loses:
                    state.result = LOST
                elif not is_over(state):
                    noop(state)
                    state.result = outcome(state)
                return 0.0, True
            if state.result != PLAYING:
                return 0.0, False
            placed = signed(state.placed)
            if not is_over(state):
                play(state, action)
            return settle(state, settings, placed), False

        @inline
        @own
        def write_mask(state: Record, mask: Bytes) -> None:
            """`mask` is zeros. Clearing many at once is quicker than clearing each here."""
            if is_over(state):
                mask[last_action(state)] = 1
            else:
                mark_legal(state, mask)

        @inline
        @own
        def show(state: Record, settings: Record, observation: Bytes, mask: Bytes, _: None) -> None:
            write_mask(state, mask)
            if settings.one_hot:
                numbers = stack_bytes(MAX_NUMBERS)
                observe(state, numbers)
                clear(observation)
                for i in range(settings.numbers):
                    observation[settings.one_hot_starts[i] + np.uint8(numbers[i])] = 1
            else:
                observe(state, observation)

        @inline
        @own
        def step(state: Record, _: Record, settings: Record, action: int) -> tuple[float, bool]:
            return advance(state, settings, action)

        @kernel
        @own
        def first_illegal(states: Records, autoresets: Records, actions: NDArray[np.int64]) -> int:
            """The first board whose action is illegal and not about to be discarded, or -1."""
            for i in range(len(states)):
                played = actions[i] != WAIT and not autoresets[i].resetting
                if played and not allows(states[i], actions[i]):
                    return i
            return -1

        @kernel
        @own
        def write_masks(states: Records, masks: Bytes) -> None:
            for i in range(len(states)):
                write_mask(states[i], masks[i])

        @kernel
        @own
        def observe_all(states: Records, observations: Bytes) -> None:
            for i in range(len(states)):
                observe(states[i], observations[i])

        @kernel
        @own
        def restore_all(states: Records, observations: Bytes) -> None:
            for i in range(len(states)):
                restore(states[i], observations[i])

        super().__init__(name, begin, step, show)
        self.name = name
        self.play = play
        self.last_action = last_action
        self.redraw_unseen = redraw_unseen
        self.is_over = is_over
        self.begin = begin
        self.settle = settle
        self.advance = advance
        self.first_illegal = first_illegal
        self.write_masks = write_masks
        self.observe_all = observe_all
        self.restore_all = restore_all
