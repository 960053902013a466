"""Klondike's `greedy`: it rates each move by a table of points, and tries none out.

A move is a card and its target, the draws on the way to the card included. A card's *children* are
the two that build on it, and its *parents* the two that it builds on. Its twin, the other card of
its rank and colour, is a *rival* as long as the twin still needs one of those parents. To *lay* a
card is to bring it into the tableau, from the talon or from a foundation.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.agent import BuiltInAgent, Masks
from speedgaps_env._core.state import PLAYING
from speedgaps_env._jit import Numbers, Record, Records, inline, kernel, record_dtype, signed
from speedgaps_env.cards import ACE, KING, NO_CARD, SUITS, TWO
from speedgaps_env.klondike import encoding, piles, rules
from speedgaps_env.klondike.env import Klondike
from speedgaps_env.klondike.piles import child_count, has_rival, heads_run, in_talon, is_buried
from speedgaps_env.klondike.rules import COLUMNS, FOUNDATION, NO_LIMIT, RANK, STOCK, WANTED, WASTE

# The three numbers are for browsing by ones, browsing by threes, and a talon that cannot be
# browsed, where a draw scores 0. An evolution strategy tuned them on training deals. Its program
# was never committed, so no command here makes these numbers again.
_TABLE = {
    # What moves are for.
    "reveal": (100, 100, 100),
    "per_face_down": (39, 49, 30),
    "waste_top": (0, 0, 142),  # Playing it before the next draw buries it.
    "king_waits": (-75, -35, -13),  # Added to what a king could do in an empty column.
    # The toll on such a gain for each card that has to move first.
    "bridge": (-13, 5, -9),
    "bridge_rival": (-62, -92, 15),
    "foundation_first": (-32, -8, 12),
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
    "lay_per_buried_child": (-28, -77, 5),
    "lay_per_talon_child": (-18, 0, 45),
    # A foundation move. It is safe once both children of the card are on their foundations.
    "safe_from_column": (150, 159, 121),
    "safe_from_talon": (274, 86, 175),
    "unsafe_from_column": (41, -36, 62),
    "unsafe_from_talon": (24, -3, 68),
    "unsafe_per_lead": (-13, -12, -6),  # For each card that its children's suits lag behind.
    "split": (-64, -13, 8),  # Moving part of a run off it first.
    # Taking any card from the talon.
    "talon_per_place": (0, -3, 0),
}
_POINTS = np.array(
    [*zip(*_TABLE.values(), strict=True)], (np.record, [(name, "f8") for name in _TABLE])
)
_BY_ONES, _BY_THREES, _EAGERLY = range(3)
_FEW_PASSES = 5  # With no more than these, eager play wins more often than browsing.
_NEVER = -np.inf
_LAST_RESORT = -1e6

_MOVE = record_dtype(("card", "i8"), ("target", "i8"), ("points", "f8"))
"""A move and its rating. A single draw has NO_CARD."""


@dataclass(frozen=True)
class KlondikeGreedy(BuiltInAgent):
    """Plays the move that scores most in a table of points.

    Where passes are plentiful it *browses*: it first looks through the whole stock, and from then
    on treats every card that drawing can reach as at hand. It prefers to leave such a card until it
    helps to reveal another, because a card laid early takes a place that a hidden one may need.
    With few passes or little patience it plays from the top of the waste, and eagerly.

    It cannot loop, because it makes only two moves that can be undone. It splits a run only to
    free a card for its foundation, and never onto another such card. It takes a card back from a
    foundation only as the parent of another, and does not return it while it is needed as one.
    """

    game: Klondike

    def choose(self, observations: NDArray[np.int8], masks: Masks) -> Numbers:
        return greedy_actions(self.game, self.game.to_states_unchecked(observations))


def greedy_actions(game: Klondike, states: Records) -> Numbers:
    """`greedy`'s action in each state. Where no move is of any use, it is the first legal one."""
    actions = game.masks(states).argmax(axis=1)
    _choose_all(states, _POINTS, np.zeros(1, _MOVE), actions)
    return actions


@kernel
def _choose_all(states: Records, table: Records, scratch: Records, out: Numbers) -> None:
    best: Record = scratch[0]
    for i in range(len(states)):
        best.points = _NEVER
        if rules.outcome(states[i]) == PLAYING:
            _find_best(states[i], table, best)
        if best.points != _NEVER:
            out[i] = _first_action(states[i], best)


@inline
def _first_action(state: Record, move: Record) -> int:
    source = state.pile_of[move.card]
    if source == STOCK or (source == WASTE and move.card != rules.top(state, WASTE)):
        return encoding.DRAW
    return encoding.ACTION[source, min(move.target, FOUNDATION)]


@kernel
def _find_best(state: Record, table: Records, best: Record) -> None:
    """Offer every move that is of any use."""
    stock_unseen = piles.stock_is_unseen(state)
    browsing = _can_browse(state)
    trip = piles.round_trip(state)
    if browsing and stock_unseen and _steps_to_spare(state) > trip:
        _offer(best, NO_CARD, WASTE, 0.0)
        return

    points = table[_EAGERLY]
    if browsing:
        points = table[_BY_THREES if state.draw == 3 else _BY_ONES]
    space = _worth_of_space(state, points)
    for suit in range(len(SUITS)):
        height = signed(state.height[FOUNDATION + suit])
        if height < KING:
            card = suit * KING + height + 1
            worth = _consider_foundation_move(state, points, space, card)
            _offer(best, card, FOUNDATION + suit, worth)
    for column in range(COLUMNS):
        parent = rules.top(state, column)
        for i in range(len(SUITS) if parent == NO_CARD else 2):
            card = signed(WANTED[parent, i])
            _offer(best, card, column, _consider_tableau_move(state, points, space, card, parent))
    if (stock_unseen or not browsing) and rules.can_turn(state) and _steps_to_spare(state) > 0:
        in_vain = state.idle >= min(trip, state.patience // 2)
        _offer(best, NO_CARD, WASTE, _LAST_RESORT if in_vain else 0.0)


@inline
def _offer(best: Record, card: int, target: int, points: float) -> None:
    if points > best.points:
        best.card = card
        best.target = target
        best.points = points


@inline
def _can_browse(state: Record) -> bool:
    """Whether passes and patience are so plentiful that a trip round the talon is no loss."""
    enough_passes = (state.passes == NO_LIMIT) | (state.passes > _FEW_PASSES)
    return enough_passes & (state.patience > 2 * piles.round_trip(state))


@inline
def _steps_to_spare(state: Record) -> int:
    """The steps that may go by before one has to make progress."""
    return signed(state.patience) - signed(state.idle) - 1


# Which moves are of any use.


@inline
def _consider_foundation_move(state: Record, points: Record, space: float, card: int) -> float:
    if in_talon(state, card):
        allowed = _within_reach(state, card)
    elif not piles.tops_column(state, card):
        allowed = False
    elif state.placed == state.record or piles.uncovers(state, card):  # That is progress.
        allowed = True
    else:
        allowed = _steps_to_spare(state) > 0 and _may_go(state, points, space, card)
    return _rate_foundation_move(state, points, space, card) if allowed else _NEVER


@inline
def _consider_tableau_move(
    state: Record, points: Record, space: float, card: int, parent: int
) -> float:
    if RANK[card] <= ACE:
        allowed = False
    elif in_talon(state, card):
        allowed = _within_reach(state, card)
    elif piles.uncovers(state, card):
        allowed = True
    elif not rules.is_free(state, card) or _steps_to_spare(state) == 0:
        allowed = False
    elif state.pile_of[card] >= FOUNDATION:
        allowed = _worth_as_parent(state, points, space, card) > 0
    elif heads_run(state, card):
        allowed = parent != NO_CARD
    else:
        under = piles.card_under(state, card)
        frees = rules.fits_foundation(state, under) and not rules.fits_foundation(state, parent)
        if frees and _may_go(state, points, space, under):
            return _rate_foundation_move(state, points, space, under) + points.split
        allowed = False
    return _rate_tableau_move(state, points, space, card) if allowed else _NEVER


@inline
def _may_go(state: Record, points: Record, space: float, card: int) -> bool:
    """False for a card that may have just come back from its foundation, and is still needed."""
    return state.placed == state.record or _worth_as_parent(state, points, space, card) == 0


@inline
def _within_reach(state: Record, card: int) -> bool:
    most_draws = _steps_to_spare(state) if _can_browse(state) else 0
    return piles.draws_to_reach(state, card) <= most_draws


# What moves are worth. Throughout, `space` is the worth of an empty column.


@kernel
def _rate_foundation_move(state: Record, points: Record, space: float, card: int) -> float:
    total = _worth_of_placing(state, points, space, card)
    from_talon = in_talon(state, card)
    if from_talon:
        total += points.talon_per_place * piles.place_in_talon(state, card)
    lead = piles.lead(state, card)
    if lead == 0:
        return total + (points.safe_from_talon if from_talon else points.safe_from_column)
    total += points.unsafe_from_talon if from_talon else points.unsafe_from_column
    return total + points.unsafe_per_lead * lead


@kernel
def _rate_tableau_move(state: Record, points: Record, space: float, card: int) -> float:
    """The points for moving a whole run, or for laying a card."""
    rank = RANK[card]
    rival = has_rival(state, card)
    if heads_run(state, card):
        total = _worth_of_leaving(state, points, space, card)
        total += points.run if piles.uncovers(state, card) else points.run_empties_column
        return total + points.run_rival * rival + points.run_per_rank * rank
    total = _worth_as_parent(state, points, space, card)
    total += points.lay_rival * rival + points.lay_per_rank * rank
    for i in range(child_count(card)):
        total += points.lay_per_buried_child * is_buried(state, WANTED[card, i])
        total += points.lay_per_talon_child * in_talon(state, WANTED[card, i])
    if state.pile_of[card] >= FOUNDATION:
        return total + points.lay_from_foundation
    total += points.lay_from_talon
    return total + points.talon_per_place * piles.place_in_talon(state, card)


@kernel
def _worth_of_space(state: Record, points: Record) -> float:
    """What an empty column is worth to the king that has the best use for it."""
    best = 0.0
    for i in range(len(SUITS)):
        king = signed(WANTED[NO_CARD, i])
        worth = _worth_of_leaving(state, points, 0.0, king)
        if in_talon(state, king):
            worth += _worth_as_parent(state, points, 0.0, king)
        best = max(best, worth + points.king_waits)
    return best


@kernel
def _worth_as_parent(state: Record, points: Record, space: float, card: int) -> float:
    """The best gain from a move onto `card`, directly or over a bridge of talon cards."""
    best = toll = 0.0
    while RANK[card] > TWO:
        bridge = NO_CARD
        for i in range(2):
            child = signed(WANTED[card, i])
            gain = _worth_of_leaving(state, points, space, child)
            if gain > 0:
                best = max(best, gain + toll)
            if in_talon(state, child):
                bridge = child
        if bridge == NO_CARD:
            break
        toll += points.bridge + points.bridge_rival * has_rival(state, bridge)
        card = bridge
    return best


@inline
def _worth_of_placing(state: Record, points: Record, space: float, first: int) -> float:
    """The best gain from the foundation move of `first`, or of a card that can follow it there."""
    best = toll = 0.0
    king = first + KING - signed(RANK[first])
    for card in range(first, king + 1):
        if card != first and not (in_talon(state, card) or piles.tops_column(state, card)):
            break
        gain = _worth_of_leaving(state, points, space, card)
        if state.pile_of[card] < COLUMNS and not heads_run(state, card):
            under = piles.card_under(state, card)
            gain = _worth_as_parent(state, points, space, under)
            if rules.fits_foundation(state, under):
                gain = max(gain, _worth_of_leaving(state, points, space, under))
            gain += points.foundation_first
        best = max(best, gain + toll)
        toll += points.foundation_first
    return best


@inline
def _worth_of_leaving(state: Record, points: Record, space: float, card: int) -> float:
    """The immediate gain if `card` moves."""
    if piles.uncovers(state, card):
        return points.reveal + points.per_face_down * state.depth_of[card]
    if heads_run(state, card):
        return 0.0 if RANK[card] == KING else space
    return points.waste_top if card == rules.top(state, WASTE) else 0.0
