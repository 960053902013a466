"""What may happen on a Gaps board before its next shuffle, if nothing were ever used up.

This is the delete relaxation of classical planning. A place that opens stays open, and a card lies
in every place that it has reached. No move is played and none excludes another, so one fixed point
takes the place of a search. It overestimates: what it rules out cannot happen.
"""

import numpy as np

from speedgaps_env._jit import Record, inline, kernel, lowest_bit, record_dtype, signed, stack_array
from speedgaps_env.gaps import rules
from speedgaps_env.gaps.rules import GAP, MAX_CODES, MAX_PLACES, ROWS, SUITS

NEVER = 127

REACH = record_dtype(
    ("holes", "i8"),  # The places that may open.
    ("sequences", "i8"),  # The places that may join a sequence.
    ("places", "i8", MAX_CODES),  # By card: where it may lie.
    # In a round, every card moves to all the places that are open to it. The first round...
    ("opens", "i1", MAX_PLACES + 1),  # ...by place, in which it is empty;
    ("joins", "i1", MAX_PLACES + 1),  # ...by place, in which it is in a sequence;
    ("settles", "i1", MAX_CODES),  # ...by card, in which it is in a sequence.
)
_MOVE_RULE = record_dtype(
    # Sets of places, by card:
    ("origin", "i8", MAX_CODES),  # where it lies now;
    ("after", "i8", MAX_CODES),  # where it may go, if its predecessor may lie to the left;
    ("anyway", "i8", MAX_CODES),  # where it may go with no predecessor.
)


@kernel
def relax(reach: Record, state: Record, held: int) -> None:
    """Fill in `reach`. The gaps in the set `held` refuse the card that they take now."""
    for place in range(MAX_PLACES + 1):
        reach.opens[place] = reach.joins[place] = NEVER
    for card in range(MAX_CODES):
        reach.settles[card] = NEVER
    reach.sequences = 0
    rule = stack_array(1, _MOVE_RULE)[0]
    _start(reach, rule, state, held)

    _stamp(reach.opens, reach.holes, 0)
    _settle(reach, state, 0)
    for now in range(1, NEVER):
        opened = _move_all(reach, rule, state)
        if opened == 0:
            break
        _stamp(reach.opens, opened & ~reach.holes, now)
        reach.holes |= opened
        _settle(reach, state, now)


@kernel
def relax_untimed(reach: Record, state: Record) -> None:
    """`relax` with no gap held back, for the `holes`, `sequences` and `places` alone."""
    rule = stack_array(1, _MOVE_RULE)[0]
    _start(reach, rule, state, 0)
    opened = reach.holes
    while opened:
        opened = _move_all(reach, rule, state)
        reach.holes |= opened
    reach.sequences = 0
    _settle(reach, state, 0)


@inline
def _start(reach: Record, rule: Record, state: Record, held: int) -> None:
    """Put each card in its place, and work out where it may go."""
    for card in range(MAX_CODES):
        reach.places[card] = rule.origin[card] = rule.after[card] = rule.anyway[card] = 0
    for place in range(ROWS * state.width):
        reach.places[state.board[place]] = rule.origin[state.board[place]] = 1 << place
    reach.places[GAP] = 0
    reach.holes = state.gaps
    for suit in range(SUITS):
        two = signed(rules.two_of(state, suit))
        for card in range(two, two + state.ranks - 1):
            if card > two or state.ace_column:
                rule.after[card] = ~state.left_column & ~(held & reach.places[card - 1] << 1)
            elif rules.may_start_a_row(state, card):
                rule.anyway[card] = state.left_column


@inline
def _move_all(reach: Record, rule: Record, state: Record) -> int:
    """One round. Returns where the cards lie that reached a new place in it.

    Neither loop has a branch, so each handles several cards at once.
    """
    new = stack_array(MAX_CODES, np.int64)
    cards = np.uint64(SUITS * state.ranks)  # Unsigned: no test for an index below 0.
    holes = reach.holes
    for before in range(cards):
        card = before + np.uint64(1)
        targets = reach.places[before] << 1 & rule.after[card] | rule.anyway[card]
        new[before] = targets & holes & ~reach.places[card]
    origins = 0
    for before in range(cards):
        card = before + np.uint64(1)
        reach.places[card] |= new[before]
        origins |= rule.origin[card] * (new[before] != 0)
    return origins


@inline
def _settle(reach: Record, state: Record, now: int) -> None:
    """Follow each suit from the left column for as long as its cards may lie side by side."""
    sequences = 0
    for suit in range(SUITS):
        two = signed(rules.two_of(state, suit))
        homes = state.left_column
        for card in range(two - state.ace_column, two + state.ranks - 1):
            homes &= reach.places[card]
            if homes == 0:
                break
            reach.settles[card] = min(reach.settles[card], now)
            sequences |= homes
            homes <<= 1
    _stamp(reach.joins, sequences & ~reach.sequences, now)
    reach.sequences = sequences


@inline
def _stamp(rounds: Record, places: int, now: int) -> None:
    while places:
        rounds[lowest_bit(places)] = now
        places &= places - 1
