"""Improving on `greedy` by rollouts on determinizations of the unseen cards.

Each move that the greedy player would consider is made, and that player finishes the game with
those cards hidden from it. All moves meet the same deals. One that trails the greedy move by a
standard error drops out early, and one replaces it only with a lead of more than that.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.heuristics.klondike import moves
from speedgaps_agents.heuristics.klondike.greedy import list_moves
from speedgaps_agents.heuristics.klondike.moves import MAX_MOVES, MOVE
from speedgaps_agents.heuristics.klondike.points import POINTS
from speedgaps_env._core import rng
from speedgaps_env._core.batch import Records
from speedgaps_env._jit import Record, inline, kernel
from speedgaps_env.klondike import encoding, piles, rules
from speedgaps_env.klondike.env import Klondike
from speedgaps_env.klondike.rules import CARDS, COLUMNS, NO_LIMIT, WASTE

_TALLY: np.dtype[Any] = np.dtype(
    (np.record, [("samples", "f8"), ("gain", "f8"), ("squares", "f8"), ("out", "?")])
)
"""How a move has fared against the greedy one: the sums of its gains and of their squares."""

_ROUNDS = 8  # After each round of samples, the moves that trail drop out.
_LAST_PASS_FACTOR = 8  # There wins are rare and rollouts short.
_NEAR_MISS = 0.3  # The most that a lost game scores. Where wins are rare, it is most of the signal.


def choose(game: Klondike, states: Records, seed: int, samples: int) -> NDArray[np.int64]:
    """An action for each state, from at most `samples` deals of its unseen cards."""
    actions = game.masks(states).argmax(axis=1)  # Stands where no move is of any use.
    found: Records = np.empty((2, MAX_MOVES), MOVE)
    tallies: Records = np.empty(MAX_MOVES, _TALLY)
    worlds = game.new_states(2)
    _choose_all(states, np.uint64(seed), samples, POINTS, worlds, found, tallies, actions)
    return actions


@kernel
def _choose_all(
    states: Records,
    seed: np.uint64,
    samples: int,
    table: Records,
    worlds: Records,
    found: Records,
    tallies: Records,
    out: NDArray[np.int64],
) -> None:
    for i in range(len(states)):
        count = list_moves(states[i], table, found[0])
        options, best = found[0, :count], 0
        if count > 1 and not _in_transit(states[i], options):
            # Keyed on the cards seen alone, the samples and so the plan stay until one turns up.
            key = rng.keyed_on(seed, states[i]["seen"])
            worlds[0] = states[i]
            best = _race(worlds, key, samples, table, options, found[1], tallies)
        if count:
            out[i] = moves.first_action(states[i], options[best])


@inline
def _in_transit(state: Record, options: Records) -> bool:
    """Whether this is a draw on the way to a card, past one that cannot be played.

    Most steps are, and a search at each of them would only repeat the last one.
    """
    for i in range(len(options)):
        if state.height[WASTE] and options[i]["card"] == rules.top(state, WASTE):
            return False
    return state.idle > 0 and moves.first_action(state, options[0]) == encoding.DRAW


@kernel
def _race(
    worlds: Records,
    key: np.uint64,
    samples: int,
    table: Records,
    options: Records,
    spare: Records,
    tallies: Records,
) -> int:
    """The index of the best of `options` in `worlds[0]`. Option 0 is the greedy move."""
    if worlds[0]["passes"] == 1:
        samples *= _LAST_PASS_FACTOR
    rivals, round_length = len(options) - 1, max(samples // _ROUNDS, _ROUNDS)
    for i in range(len(options)):
        tally: Record = tallies[i]
        tally.samples = tally.gain = tally.squares = 0.0
        tally.out = False
    for sample in range(samples if _anything_unseen(worlds[0]) else 1):
        rules.deal_unseen(worlds[0], rng.draw(key, sample))
        baseline = _play_out(worlds, table, options[0], spare)
        for i in range(1, len(options)):
            tally = tallies[i]
            if not tally.out:
                gain = _play_out(worlds, table, options[i], spare) - baseline
                tally.samples += 1
                tally.gain += gain
                tally.squares += gain**2
                if (sample + 1) % round_length == 0 and _mean_gain(tally, +1) <= 0:
                    tally.out = True
                    rivals -= 1
        if rivals == 0:
            break
    best, lead = 0, 1 / samples  # One lucky win must not be enough.
    for i in range(1, len(options)):
        if _mean_gain(tallies[i], -1) > lead:
            best, lead = i, _mean_gain(tallies[i], -1)
    return best


@inline
def _mean_gain(tally: Record, errors: float) -> float:
    """The mean gain plus so many of its standard errors."""
    spread = max(0.0, tally.squares - tally.gain**2 / tally.samples)
    return (tally.gain + errors * np.sqrt(spread)) / tally.samples


@kernel
def _play_out(worlds: Records, table: Records, move: Record, spare: Records) -> float:
    """The score of `move` and greedy play after it, in a copy of `worlds[0]`. A win is 1."""
    worlds[1] = worlds[0]
    state: Record = worlds[1]
    moves.play(state, move)
    while not _as_good_as_won(state) and list_moves(state, table, spare):
        moves.play(state, spare[0])
    if _as_good_as_won(state):
        return 1.0
    return _NEAR_MISS * (1 - (_face_down(state) + piles.talon_size(state)) / CARDS)


@inline
def _as_good_as_won(state: Record) -> bool:
    """With all cards face up and the whole talon in reach, the lowest card can always go up."""
    free_choice = state.draw == 1 and state.passes == NO_LIMIT and moves.can_browse(state)
    return state.placed == CARDS or (free_choice and _face_down(state) == 0)


@inline
def _face_down(state: Record) -> int:
    count = 0
    for column in range(COLUMNS):
        count += state.face_down[column]
    return count


@inline
def _anything_unseen(state: Record) -> bool:
    seen = 0
    for card in range(1, CARDS + 1):
        seen += state.seen[card]
    return seen < CARDS
