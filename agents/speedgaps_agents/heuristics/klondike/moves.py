"""Klondike moves as a player thinks of them: a card and a target, the draws on the way included."""

from typing import Any

import numpy as np

from speedgaps_env._jit import Record, inline
from speedgaps_env.cards import NO_CARD
from speedgaps_env.klondike import encoding, rules
from speedgaps_env.klondike.piles import draws_to_reach, in_talon, round_trip
from speedgaps_env.klondike.rules import FOUNDATION, NO_LIMIT, STOCK, WASTE

MOVE: np.dtype[Any] = np.dtype((np.record, [("card", "i4"), ("target", "i4"), ("points", "f8")]))
"""A move and its rating. A single draw has NO_CARD."""
MAX_MOVES = 32
FEW_PASSES = 5  # With no more than these, eager play wins more often than browsing.


@inline
def can_browse(state: Record) -> bool:
    """Whether passes and patience are so plentiful that a trip round the talon is no loss."""
    enough_passes = (state.passes == NO_LIMIT) | (state.passes > FEW_PASSES)
    return enough_passes & (state.patience > 2 * round_trip(state))


@inline
def first_action(state: Record, move: Record) -> int:
    source = state.pile_of[move.card]
    if source == STOCK or (source == WASTE and move.card != rules.top(state, WASTE)):
        return encoding.DRAW
    return encoding.ACTION[source, min(move.target, FOUNDATION)]


@inline
def play(state: Record, move: Record) -> None:
    """Play all the steps of a move."""
    if move.card == NO_CARD:
        rules.turn(state)
        return
    if in_talon(state, move.card):
        for _ in range(draws_to_reach(state, move.card)):
            rules.turn(state)
    rules.move(state, move.card, move.target)
