"""A rule-of-thumb player for the Gaps family."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.agent import BuiltInAgent, Masks
from speedgaps_env._jit import Numbers, Record, Records, inline, kernel, lowest_bit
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
        _choose_all(states, masks, actions)
        return actions


@kernel
def _choose_all(states: Records, masks: Masks, out: Numbers) -> None:
    for i in range(len(states)):
        state: Record = states[i]
        best = 0
        for gap in range(rules.GAPS):
            place = state.gap_places[gap]
            cards = rules.cards_taken(state, gap)
            while cards:
                card = lowest_bit(cards)
                cards &= cards - 1
                action = encoding.action_of(state, card, gap)
                if not masks[i, action]:
                    continue
                preference = _preference(state, card, place)
                if preference > best or (preference == best and action < out[i]):
                    best = preference
                    out[i] = action


@inline
def _preference(state: Record, card: int, place: int) -> int:
    extends = rules.extends_a_sequence(state, place)
    origin = rules.slide(state, card, place)
    opens = rules.in_left_column(state, origin) or rules.wanted(state, origin) != NO_CARD
    rules.slide(state, card, origin)
    lowness = state.ranks - (card - 1) % state.ranks
    return 1000 * extends + 100 * opens + lowness
