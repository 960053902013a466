"""What may happen on a Gaps board before its next shuffle, if nothing were ever used up.

This is the delete relaxation of classical planning. A place that opens stays open, and a card lies
in every place that it has reached. No move is played and none excludes another, so one fixed point
takes the place of a search. It overestimates: what it rules out cannot happen.
"""

import numpy as np

from speedgaps_env._jit import Record, inline, kernel, lowest_bit, signed
from speedgaps_env.gaps import rules
from speedgaps_env.gaps.rules import GAP, MAX_CODES, MAX_PLACES, ROWS, SUITS

NEVER = 127

REACH = np.dtype(
    (
        np.record,
        [
            ("holes", "i8"),  # The places that may open.
            ("sequences", "i8"),  # The places that may join a sequence.
            ("places", "i8", MAX_CODES),  # By card: where it may lie.
            # In a round, every card moves to all the places that are open to it. The first round...
            ("opens", "i1", MAX_PLACES + 1),  # ...by place, in which it is empty;
            ("joins", "i1", MAX_PLACES + 1),  # ...by place, in which it is in a sequence;
            ("settles", "i1", MAX_CODES),  # ...by card, in which it is in a sequence.
        ],
    )
)


@kernel
def relax(reach: Record, state: Record, held: int) -> None:
    """Fill in `reach`. The gaps in the set `held` refuse the card that they take now."""
    for place in range(MAX_PLACES + 1):
        reach.opens[place] = reach.joins[place] = NEVER
    for card in range(MAX_CODES):
        reach.places[card] = 0
        reach.settles[card] = NEVER
    for place in range(ROWS * state.width):
        reach.places[state.board[place]] = (state.board[place] != GAP) << place
    reach.holes = reach.sequences = 0

    opened = state.gaps
    moved = True
    for now in range(NEVER):
        _stamp(reach.opens, opened & ~reach.holes, now)
        reach.holes |= opened
        _settle(reach, state, now)
        if not moved:
            break
        opened = _move_all(reach, state, held)
        moved = opened != 0


@inline
def _move_all(reach: Record, state: Record, held: int) -> int:
    """One round. Returns where the cards lie that reached a new place in it."""
    origins = 0
    for suit in range(SUITS):
        two = signed(rules.two_of(state, suit))
        for card in range(two + state.ranks - 2, two - 1, -1):  # Downwards: one step a round.
            if card > two or state.ace_column:
                targets = reach.places[card - 1] << 1 & ~state.left_column
                targets &= ~(held & 2 << state.place_of[card - 1])
            else:
                targets = state.left_column * rules.may_start_a_row(state, card)
            new = targets & reach.holes & ~reach.places[card]
            reach.places[card] |= new
            origins |= (new != 0) << state.place_of[card]
    return origins


@inline
def _settle(reach: Record, state: Record, now: int) -> None:
    """Follow each suit from the left column for as long as its cards may lie side by side."""
    for suit in range(SUITS):
        two = signed(rules.two_of(state, suit))
        homes = state.left_column
        for card in range(two - state.ace_column, two + state.ranks - 1):
            homes &= reach.places[card]
            if homes == 0:
                break
            reach.settles[card] = min(reach.settles[card], now)
            _stamp(reach.joins, homes & ~reach.sequences, now)
            reach.sequences |= homes
            homes <<= 1


@inline
def _stamp(rounds: Record, places: int, now: int) -> None:
    while places:
        rounds[lowest_bit(places)] = now
        places &= places - 1
