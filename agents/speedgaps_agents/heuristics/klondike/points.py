"""What a Klondike move is worth, by rule of thumb.

To lift a card is to put it on its foundation, and to lay it is to bring it into the columns. Its
guests are the two cards that build on it, and its hosts the two that it builds on. The other card
of its rank and colour is a rival as long as that still needs one of those hosts.
"""

import numpy as np

from speedgaps_agents.heuristics.klondike import moves
from speedgaps_env._jit import Record, inline, kernel
from speedgaps_env.cards import KING, NO_CARD, SUITS, TWO
from speedgaps_env.klondike import piles, rules
from speedgaps_env.klondike.piles import child_count, has_rival, heads_run, in_talon, is_buried
from speedgaps_env.klondike.rules import COLUMNS, FOUNDATION, RANK, WANTED, WASTE

# The three numbers are for browsing by ones, browsing by threes, and a talon that cannot be
# browsed, where a draw scores 0. An evolution strategy tuned them on training deals. Its program
# was never committed, so no command here makes these numbers again.
_TABLE = {
    # What moves are for.
    "uncover": (100, 100, 100),
    "per_face_down": (39, 49, 30),
    "waste_top": (0, 0, 142),  # Playing it before the next draw buries it.
    "king_waits": (-75, -35, -13),  # Added to what a king could do in an empty column.
    # The toll on such a gain for each card that has to move first.
    "bridge": (-13, 5, -9),
    "bridge_rival": (-62, -92, 15),
    "lift_first": (-32, -8, 12),
    # Moving a whole run.
    "run": (-8, 65, 33),
    "run_empties_column": (-40, -76, -27),
    "run_rival": (-3, -41, -14),
    "run_per_rank": (-3, -5, -3),
    # Laying a card.
    "lay_from_talon": (-27, -18, 124),
    "lay_from_foundation": (-63, 36, -37),
    "lay_rival": (-53, -28, -25),
    "lay_per_rank": (0, 5, 8),
    "lay_per_buried_guest": (-28, -77, 5),
    "lay_per_talon_guest": (-18, 0, 45),
    # Lifting a card. That is safe once both its guests are up.
    "safe_from_column": (150, 159, 121),
    "safe_from_talon": (274, 86, 175),
    "unsafe_from_column": (41, -36, 62),
    "unsafe_from_talon": (24, -3, 68),
    "unsafe_per_lead": (-13, -12, -6),  # For each card that its guests' suits lag behind.
    "split": (-64, -13, 8),  # Moving part of a run off it first.
    # Taking any card from the talon.
    "talon_per_place": (0, -3, 0),
}
POINTS = np.array(
    [*zip(*_TABLE.values(), strict=True)], (np.record, [(name, "f8") for name in _TABLE])
)
"""`POINTS[manner(state)]`: the points that apply."""


@inline
def manner(state: Record) -> int:
    return int(state.draw == 3) if moves.can_browse(state) else 2


@kernel
def rate_lift(state: Record, points: Record, space: float, card: int) -> float:
    """The points for lifting `card`, where an empty column is worth `space`."""
    total, from_talon = _worth_of_lifting(state, points, space, card), in_talon(state, card)
    if from_talon:
        total += points.talon_per_place * piles.place_in_talon(state, card)
    lead = piles.lead(state, card)
    if lead == 0:
        return total + (points.safe_from_talon if from_talon else points.safe_from_column)
    total += points.unsafe_from_talon if from_talon else points.unsafe_from_column
    return total + points.unsafe_per_lead * lead


@kernel
def rate_build(state: Record, points: Record, space: float, card: int) -> float:
    """The points for moving `card` to a column: a whole run, or a card to lay."""
    rank, rival = RANK[card], has_rival(state, card)
    if heads_run(state, card):
        total = _worth_of_leaving(state, points, space, card)
        total += points.run if piles.uncovers(state, card) else points.run_empties_column
        return total + points.run_rival * rival + points.run_per_rank * rank
    total = worth_as_host(state, points, space, card)
    total += points.lay_rival * rival + points.lay_per_rank * rank
    for i in range(child_count(card)):
        total += points.lay_per_buried_guest * is_buried(state, WANTED[card, i])
        total += points.lay_per_talon_guest * in_talon(state, WANTED[card, i])
    if state.pile_of[card] >= FOUNDATION:
        return total + points.lay_from_foundation
    total += points.lay_from_talon
    return total + points.talon_per_place * piles.place_in_talon(state, card)


@kernel
def worth_of_space(state: Record, points: Record) -> float:
    """What an empty column is worth to the king that has the best use for it."""
    best = 0.0
    for i in range(len(SUITS)):
        king = WANTED[NO_CARD, i]
        worth = _worth_of_leaving(state, points, 0.0, king)
        if in_talon(state, king):
            worth += worth_as_host(state, points, 0.0, king)
        best = max(best, worth + points.king_waits)
    return best


@kernel
def worth_as_host(state: Record, points: Record, space: float, card: int) -> float:
    """The best gain from a move onto `card`, directly or over a bridge of talon cards."""
    best = toll = 0.0
    while RANK[card] > TWO:
        bridge = NO_CARD
        for i in range(2):
            guest = WANTED[card, i]
            gain = _worth_of_leaving(state, points, space, guest)
            if gain > 0:
                best = max(best, gain + toll)
            if in_talon(state, guest):
                bridge = guest
        if bridge == NO_CARD:
            break
        toll += points.bridge + points.bridge_rival * has_rival(state, bridge)
        card = bridge
    return best


@inline
def _worth_of_lifting(state: Record, points: Record, space: float, first: int) -> float:
    """The best gain from lifting `first`, and then the cards of its suit that can follow."""
    best = toll = 0.0
    for card in range(first, first + KING + 1 - np.int64(RANK[first])):
        if card != first and not (in_talon(state, card) or piles.tops_column(state, card)):
            break
        gain, pile = _worth_of_leaving(state, points, space, card), state.pile_of[card]
        if pile < COLUMNS and not heads_run(state, card):
            under = state.piles[pile, state.depth_of[card] - 1]
            gain = worth_as_host(state, points, space, under)
            if rules.fits_foundation(state, under):
                gain = max(gain, _worth_of_leaving(state, points, space, under))
            gain += points.lift_first
        best = max(best, gain + toll)
        toll += points.lift_first
    return best


@inline
def _worth_of_leaving(state: Record, points: Record, space: float, card: int) -> float:
    """The immediate gain if `card` moves."""
    if piles.uncovers(state, card):
        return points.uncover + points.per_face_down * state.depth_of[card]
    if heads_run(state, card):
        return space * (RANK[card] != KING)
    return points.waste_top * (card == rules.top(state, WASTE))
