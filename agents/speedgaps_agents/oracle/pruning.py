"""Which moves a search may put off, because they commute with those that it tries.

Only neighbours in a suit get in each other's way: moving 4H takes away the gap of 5H, and so the
order of the two counts. If neither 3H nor 5H can move until 4H has, then every line plays 4H
sooner or later and could as well play it first. In general: call a set of moves stubborn if,
without them, no neighbour of their cards can move. Trying these alone still reaches every blocked
board (Valmari's stubborn sets), and so gives every board that is visited its exact value.

What can move without them is overestimated by ignoring time. A hole is a place that is empty or
may become so. It stays one, and every card that may ever lie left of it counts.
"""

import numpy as np
from numpy.typing import NDArray

from speedgaps_env._jit import Record, Records, count_bits, inline, kernel, lowest_bit
from speedgaps_env.cards import NO_CARD
from speedgaps_env.gaps import encoding, rules

# By the number of ranks: the set of cards that have a successor.
_FOLLOWED = ((rules.SUCCESSOR != NO_CARD) << np.arange(64)).sum(axis=1)


@kernel
def narrow(states: Records, masks: NDArray[np.bool_]) -> None:
    """Clear the moves that can wait, in the `(batch, num_actions)` masks."""
    for i in range(len(states)):
        state: Record = states[i]
        kept = gaps_to_try(state)
        for gap in range(rules.GAPS):
            if state.gap_takes[gap] != NO_CARD and not kept >> state.gap_places[gap] & 1:
                masks[i, encoding.action_of(state, state.gap_takes[gap], gap)] = False


@kernel
def gaps_to_try(state: Record) -> int:
    """The places of gaps among whose moves is a best one, in any Gaps game.

    A two may go to any row that lacks one, so until all have theirs, no move is put off.
    """
    if state.left_column & ~state.links:
        return live_gaps(state) | (state.gaps & state.left_column)
    return stubborn_gaps(state, live_gaps(state))


@inline
def live_gaps(state: Record) -> int:
    """The places of the gaps that take a card."""
    live = 0
    gaps = state.gaps
    for _ in range(rules.GAPS):
        place = lowest_bit(gaps)
        gaps &= gaps - 1
        live |= (rules.wanted(state, place) != NO_CARD) << place
    return live


@inline
def live_gaps_after(state: Record, live: int, card: int, origin: int, place: int) -> int:
    """`live_gaps`, from those before `card` slid from `origin` to `place`. Aces have a column."""
    followed = _FOLLOWED[state.ranks]
    live &= ~(1 << place | 1 << (origin + 1))
    live |= (followed >> state.board[np.uint8(origin - 1)] & 1) << origin
    live |= ((followed >> card & 1) << (place + 1)) & state.gaps
    return live


@inline
def stubborn_gaps(state: Record, live: int) -> int:
    """A stubborn part of the `live` gaps: drop one after another, while some are left."""
    kept = untried = live
    holes = state.gaps & ~live
    movers = 0  # The cards that may move without a kept gap.
    needed = 0  # The cards of the gaps that cannot be dropped.
    while untried and count_bits(kept) > 1:
        gap = 1 << lowest_bit(untried)
        rest, more_holes, more_movers = _drop(state, gap, kept, holes, movers, needed)
        if rest:
            kept, holes, movers = rest, more_holes, more_movers
        else:
            needed |= _cards_for(state, gap)
        untried &= kept & ~gap
    return kept


@inline
def _drop(
    state: Record, gap: int, kept: int, holes: int, movers: int, needed: int
) -> tuple[int, int, int]:
    """Let `gap` play, and with it every kept gap whose card's neighbour may then move.

    Returns the gaps still kept, the holes, and the cards that may move. If a `needed` card is
    disturbed, an earlier call has shown that no gap will be left.
    """
    kept &= ~gap
    opening = gap  # The holes whose effects are still to be followed.
    cards = _cards_for(state, kept)
    while opening and kept:
        hole = lowest_bit(opening)
        opening &= opening - 1
        holes |= 1 << hole
        new = _arrivals(state, holes, hole) & ~movers
        movers |= new
        disturbed = (new << 1 | new >> 1) & cards
        if disturbed & needed:
            return 0, holes, movers
        if disturbed:
            dropped = _places(state, disturbed >> 1) << 1  # A card's gap follows its predecessor.
            cards &= ~disturbed
            kept &= ~dropped
            opening |= dropped
        opening |= _places(state, new)
    return kept, holes, movers


@inline
def _arrivals(state: Record, holes: int, hole: int) -> int:
    """The cards that may move into the run of adjacent holes that `hole` is in."""
    place = hole
    while holes >> (place - 1) & 1:
        place -= 1
    arrivals = 0
    may_lie_left = 1 << state.board[np.uint8(place - 1)]
    while holes >> place & 1:
        may_come = (may_lie_left & _FOLLOWED[state.ranks]) << 1
        arrivals |= may_come
        may_lie_left = may_come | 1 << state.board[np.uint8(place)]
        place += 1
    return arrivals


@inline
def _cards_for(state: Record, gaps: int) -> int:
    """The cards that some live gaps take."""
    cards = 0
    while gaps:
        cards |= 2 << state.board[np.uint8(lowest_bit(gaps) - 1)]  # The left neighbour's successor.
        gaps &= gaps - 1
    return cards


@inline
def _places(state: Record, cards: int) -> int:
    places = 0
    while cards:
        places |= 1 << state.place_of[lowest_bit(cards)]
        cards &= cards - 1
    return places
