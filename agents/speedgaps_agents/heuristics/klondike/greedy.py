"""A rule-of-thumb player for Klondike."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.agent import BuiltInAgent, Masks, Numbers
from speedgaps_agents.heuristics.klondike import moves
from speedgaps_agents.heuristics.klondike import points as rating
from speedgaps_agents.heuristics.klondike.moves import MAX_MOVES, MOVE
from speedgaps_env._core.batch import Records
from speedgaps_env._core.state import PLAYING
from speedgaps_env._jit import Record, inline, kernel
from speedgaps_env.cards import ACE, KING, NO_CARD, SUITS
from speedgaps_env.klondike import piles, rules
from speedgaps_env.klondike.env import Klondike
from speedgaps_env.klondike.rules import COLUMNS, FOUNDATION, RANK, STOCK, WANTED, WASTE

_NEVER, _LAST_RESORT = -np.inf, -1e6


@dataclass(frozen=True)
class KlondikeGreedy(BuiltInAgent):
    """Plays the move that scores most in a table of points, and tries none out.

    Where passes are plentiful it first looks through the whole stock. From then on it treats
    every card that drawing can reach as at hand, and prefers to leave it there until it helps to
    turn up a face-down card: a card laid early takes a place that a hidden one may need. With few
    passes or little patience it plays from the top of the waste, and eagerly.

    It cannot loop, because it makes only two moves that can be undone. It splits a run only to
    free a card for its foundation, and never onto another such card. It takes a card back from a
    foundation only if another wants it as a host, and does not put it up again while that lasts.
    """

    game: Klondike

    def choose(self, observations: NDArray[np.int8], masks: Masks) -> Numbers:
        return greedy_actions(self.game, self.game.to_states_unchecked(observations))


def greedy_actions(game: Klondike, states: Records) -> NDArray[np.int64]:
    actions = game.masks(states).argmax(axis=1)  # Stands where no move is of any use.
    _choose_all(states, rating.POINTS, np.empty(MAX_MOVES, MOVE), actions)
    return actions


@kernel
def list_moves(state: Record, table: Records, found: Records) -> int:
    """Write the moves that are of any use into `found`, the best first, and count them."""
    if rules.outcome(state) != PLAYING:
        return 0
    stock_unseen = state.height[STOCK] > 0 and not state.seen[rules.top(state, STOCK)]
    browsing, trip = moves.can_browse(state), piles.round_trip(state)
    if browsing and stock_unseen and _steps_to_spare(state) > trip:
        return _insert(found, 0, NO_CARD, WASTE, 0.0)

    points = table[rating.manner(state)]
    space, count = rating.worth_of_space(state, points), 0
    for suit in range(len(SUITS)):
        height = int(np.int64(state.height[FOUNDATION + suit]))
        if height < KING:
            card = suit * KING + height + 1
            worth = _consider_lift(state, points, space, card)
            count = _insert(found, count, card, FOUNDATION + suit, worth)
    met_space = False
    for column in range(COLUMNS):
        host = rules.top(state, column)
        if host == NO_CARD and met_space:
            continue
        met_space |= host == NO_CARD
        for i in range(len(SUITS) if host == NO_CARD else 2):
            worth = _consider_build(state, points, space, WANTED[host, i], host)
            count = _insert(found, count, WANTED[host, i], column, worth)
    if (stock_unseen or not browsing) and rules.can_turn(state) and _steps_to_spare(state) > 0:
        in_vain = state.idle >= min(trip, state.patience // 2)
        count = _insert(found, count, NO_CARD, WASTE, _LAST_RESORT if in_vain else 0.0)
    return count


@inline
def _consider_lift(state: Record, points: Record, space: float, card: int) -> float:
    if piles.in_talon(state, card):
        allowed = _within_reach(state, card)
    elif not piles.tops_column(state, card):
        allowed = False
    else:
        progress = state.placed == state.record or piles.uncovers(state, card)
        allowed = progress or (_steps_to_spare(state) > 0 and _may_go(state, points, space, card))
    return rating.rate_lift(state, points, space, card) if allowed else _NEVER


@inline
def _consider_build(state: Record, points: Record, space: float, card: int, host: int) -> float:
    if RANK[card] <= ACE:
        allowed = False
    elif piles.in_talon(state, card):
        allowed = _within_reach(state, card)
    elif piles.uncovers(state, card):
        allowed = True
    elif not rules.is_free(state, card) or _steps_to_spare(state) == 0:
        allowed = False
    elif state.pile_of[card] >= FOUNDATION:
        allowed = rating.worth_as_host(state, points, space, card) > 0
    elif piles.heads_run(state, card):
        allowed = host != NO_CARD
    else:
        under = state.piles[state.pile_of[card], state.depth_of[card] - 1]
        frees = rules.fits_foundation(state, under) and not rules.fits_foundation(state, host)
        if frees and _may_go(state, points, space, under):
            return rating.rate_lift(state, points, space, under) + points.split
        allowed = False
    return rating.rate_build(state, points, space, card) if allowed else _NEVER


@inline
def _may_go(state: Record, points: Record, space: float, card: int) -> bool:
    """False for a card that may have just come back from its foundation, and is still needed."""
    return state.placed == state.record or rating.worth_as_host(state, points, space, card) == 0


@inline
def _within_reach(state: Record, card: int) -> bool:
    return piles.draws_to_reach(state, card) <= _steps_to_spare(state) * moves.can_browse(state)


@inline
def _steps_to_spare(state: Record) -> int:
    """The steps that may go by before one has to make progress."""
    return int(np.int64(state.patience) - np.int64(state.idle) - 1)


@inline
def _insert(found: Records, count: int, card: int, target: int, points: float) -> int:
    if points == _NEVER:
        return count
    place = count
    while place and found[place - 1]["points"] < points:
        found[place] = found[place - 1]
        place -= 1
    move: Record = found[place]
    move.card, move.target, move.points = card, target, points
    return count + 1


@kernel
def _choose_all(states: Records, table: Records, found: Records, out: NDArray[np.int64]) -> None:
    for i in range(len(states)):
        if list_moves(states[i], table, found):
            out[i] = moves.first_action(states[i], found[0])
