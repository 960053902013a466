"""A rule-of-thumb player for the Gaps family."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.agent import BuiltInAgent, Masks, Numbers
from speedgaps_env._jit import Record, inline, kernel
from speedgaps_env.cards import NO_CARD
from speedgaps_env.gaps import encoding, rules
from speedgaps_env.gaps.env import Gaps


@dataclass(frozen=True)
class GapsGreedy(BuiltInAgent):
    """Prefers a move that extends a sequence, then one that opens a live gap, then a low rank."""

    game: Gaps

    def choose(self, observations: NDArray[np.int8], masks: Masks) -> Numbers:
        states = self.game.to_states_unchecked(observations)
        actions = masks.argmax(axis=1)  # Stands where no card may move.
        _choose_all(states, masks & self.game.masks_unchecked(states), actions)
        return actions


@inline
def _preference(state: Record, action: int) -> int:
    card, gap = encoding.card_and_gap(state, action)
    place = state.gap_places[gap]
    extends = (rules.sequences(state) << 1 | state.left_column) >> place & 1
    origin = rules.slide(state, card, place)
    opens = rules.in_left_column(state, origin) or rules.wanted(state, origin) != NO_CARD
    rules.slide(state, card, origin)
    return 1000 * extends + 100 * opens + state.ranks - (card - 1) % state.ranks


@kernel
def _choose_all(
    states: NDArray[np.record], masks: NDArray[np.bool_], out: NDArray[np.int64]
) -> None:
    for i in range(len(states)):
        best = 0
        for action in range(encoding.shuffle_action(states[i])):
            if masks[i, action] and _preference(states[i], action) > best:
                out[i], best = action, _preference(states[i], action)
