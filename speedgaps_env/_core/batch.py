"""The kernels that an env calls, on one board or a batch, for plain and features ids alike."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from speedgaps_env._core.state import PLAYING, WON
from speedgaps_env._jit import Bytes, Record, Records, clear, inline, kernel, named_for

ANY_DEAL = -1
"""In place of a deal number: the next one of the board's own stream."""
WAIT = -1
"""In place of an action: the board stays as it is."""

Deals = NDArray[np.int64]
"""The deal numbers that boards draw from. If there are none, the settings give a range."""


class Batch(NamedTuple):
    """What a vector env hands out, with a row for each board."""

    observations: NDArray[Any]
    rewards: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    action_mask: Bytes
    deal: NDArray[np.int64]
    placed: NDArray[np.int64]
    illegal: NDArray[np.bool_]
    is_success: NDArray[np.bool_]
    moves: Any = None
    """`(num_envs, slots) int64`, on the features ids."""


class EnvKernels:
    """`reset_one`, `step_one`, `reset_all` and `step_all`, built from the kernels of one board.

    Args:
        name: What keeps their machine code apart from that of others.
        begin: `(state, autoreset, settings, deals, number, deal_cards)`. Start a game.
        step: `(state, autoreset, settings, action)`. The reward, and whether it was illegal.
        show: `(state, settings, observation, mask, moves)`. Write the last three. The mask of a
            plain id comes as zeros, and its `moves` are None.
    """

    def __init__(
        self,
        name: str,
        begin: Callable[[Record, Record, Record, Deals, int, bool], None],
        step: Callable[[Record, Record, Record, int], tuple[float, bool]],
        show: Callable[[Record, Record, Any, Bytes, Any], None],
    ) -> None:
        own = named_for(name)

        @inline
        @own
        def reset_one(
            states: Records,
            autoresets: Records,
            settings: Records,
            deals: Deals,
            number: int,
            deal_cards: bool,
            observation: NDArray[Any],
            mask: Bytes,
            moves: Any,
        ) -> tuple[int, int]:
            state: Record = states[0]
            begin(state, autoresets[0], settings[0], deals, number, deal_cards)
            show(state, settings[0], observation, mask, moves)
            return state.deal, state.placed

        @inline
        @own
        def step_one(
            states: Records,
            autoresets: Records,
            settings: Records,
            action: int,
            observation: NDArray[Any],
            mask: Bytes,
            moves: Any,
        ) -> tuple[float, int, int, int, bool]:
            state: Record = states[0]
            reward, illegal = step(state, autoresets[0], settings[0], action)
            show(state, settings[0], observation, mask, moves)
            return reward, state.result, state.deal, state.placed, illegal

        @inline
        @own
        def report(state: Record, settings: Record, out: Batch, i: int) -> None:
            show(state, settings, out.observations[i], out.action_mask[i], _row(out.moves, i))
            out.deal[i] = state.deal
            out.placed[i] = state.placed
            out.is_success[i] = state.result == WON

        @kernel
        @own
        def reset_all(
            states: Records,
            autoresets: Records,
            settings: Records,
            deals: Deals,
            chosen: NDArray[np.bool_],
            numbers: NDArray[np.int64],
            deal_cards: bool,
            out: Batch,
        ) -> None:
            for i in range(len(states)):
                if chosen[i]:
                    begin(states[i], autoresets[i], settings[0], deals, numbers[i], deal_cards)
                    out.illegal[i] = False
                clear(out.action_mask[i])
                report(states[i], settings[0], out, i)

        @kernel
        @own
        def step_all(
            states: Records,
            autoresets: Records,
            all_settings: Records,
            deals: Deals,
            actions: NDArray[np.int64],
            out: Batch,
            start: int,
            stop: int,
        ) -> int:
            """Step the boards from `start` to `stop`. Returns the number of illegal actions."""
            settings: Record = all_settings[0]
            mistakes = 0
            boards = range(np.uint64(start), np.uint64(stop))  # Unsigned: no test for i < 0.
            for i in boards:
                state: Any = states[i]
                autoreset: Any = autoresets[i]
                reward, illegal = 0.0, False
                if actions[i] == WAIT:
                    pass
                elif autoreset.resetting:
                    begin(state, autoreset, settings, deals, ANY_DEAL, True)
                else:
                    reward, illegal = step(state, autoreset, settings, actions[i])
                    autoreset.steps += 1
                terminated = state.result != PLAYING
                truncated = autoreset.steps >= settings.step_limit
                autoreset.resetting = (terminated | truncated) & settings.reset_on_next_step
                out.rewards[i] = reward
                out.illegal[i] = illegal
                out.terminated[i] = terminated
                out.truncated[i] = truncated
                mistakes += illegal
            # A second pass: reading a board whole right after writing its bytes stalls.
            for i in boards:
                report(states[i], settings, out, i)
            return mistakes

        self.reset_one = reset_one
        self.step_one = step_one
        self.reset_all = reset_all
        self.step_all = step_all


@inline
def _row(moves: Any, i: int) -> Any:
    return None if moves is None else moves[i]
