"""A beam search for every Gaps game, classic Gaps included. It needs no table."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.agent import BuiltInAgent, Masks
from speedgaps_agents.oracle.pruning import gaps_to_try, narrow
from speedgaps_agents.oracle.transpositions import key_after, key_of
from speedgaps_env._core import rng
from speedgaps_env._jit import (
    Numbers,
    Record,
    Records,
    clear,
    inline,
    kernel,
    lowest_bit,
    record_dtype,
)
from speedgaps_env.errors import InputError, whole_number
from speedgaps_env.gaps import encoding, rules
from speedgaps_env.gaps.env import Gaps

__all__ = ["GapsSearch"]

# A board's priority is its cards in sequence, then one of this many tie-breaks. Also counting live
# gaps, or runs elsewhere in a row, won no more games.
_TIE_BREAKS = 4
_FIRST_WIDTH = 8
_WIDENING = 16
_NODE = record_dtype(("key", "i8"), ("first_action", "i4"), ("priority", "i4"))
_PROGRESS = record_dtype(
    ("nodes_left", "i8"),
    ("value", "f8"),  # Of the best blocked board so far.
    ("action", "i8"),  # The first move towards that board.
    ("count", "i8"),  # The boards at the next depth so far.
)
_WIN = np.inf


class _Beam(NamedTuple):
    states: Records  # `(2, room)`: the boards at one depth and the next, in turn.
    nodes: Records  # What goes with each of them.
    seen: NDArray[np.int64]  # Keys at the next depth. A lost key only costs a duplicate.
    histogram: NDArray[np.int64]  # Of the priorities at the next depth.
    progress: Records


@dataclass(frozen=True)
class GapsSearch(BuiltInAgent):
    """Heads for a win, or else for the blocked board that is best to shuffle, of those it finds.

    For each choice it runs ever wider beam searches over the stubborn moves (see `oracle.pruning`),
    and ranks boards by their cards in sequence. It keeps nothing from one move to the next.

    Args:
        game: The rules.
        seed: Decides among boards that look equally good.
        nodes: The most boards that it looks at for one move.
    """

    game: Gaps
    seed: int = 0
    nodes: int = 100_000

    def __post_init__(self) -> None:
        if not isinstance(self.game, Gaps):
            raise InputError(f"GapsSearch plays the Gaps family, not {self.game}")
        whole_number("seed", self.seed, 0)
        whole_number("nodes", self.nodes, 1, 10**7)

    def choose(self, observations: NDArray[np.int8], masks: Masks) -> Numbers:
        states = self.game.to_states_unchecked(observations)
        choices = self.game.masks_unchecked(states)
        narrow(states, choices)
        forced = np.count_nonzero(masks, axis=1) == 1
        choices[forced] = masks[forced]
        actions = np.argmax(choices, axis=1)
        room = self.nodes // 16 + rules.GAPS * rules.SUITS
        beam = _Beam(
            np.empty((2, room), rules.STATE),
            np.empty((2, room), _NODE),
            np.empty(8 * room, np.int64),
            np.empty(_TIE_BREAKS * rules.MAX_PLACES, np.int64),
            np.empty(1, _PROGRESS),
        )
        seed = np.uint64(int(self.seed) % 2**64)
        for i in np.flatnonzero(np.count_nonzero(choices, axis=1) > 1):
            actions[i] = _choose(states[i], beam, seed, int(self.nodes), actions[i])
        return actions


@kernel
def _choose(root: Record, beam: _Beam, seed: np.uint64, nodes: int, fallback: int) -> int:
    """Search with ever wider beams, so that an easy win costs little."""
    progress: Record = beam.progress[0]
    progress.nodes_left = nodes
    progress.action = fallback
    progress.value = -np.inf
    width = min(_FIRST_WIDTH, 1 + nodes // 1000)
    widest = beam.states.shape[1] // rules.GAPS
    while True:
        before = progress.nodes_left
        complete = _beam_search(root, beam, rng.stream(seed, rng.CHOICE), width)
        affordable = width * progress.nodes_left // (before - progress.nodes_left)
        wider = min(_WIDENING * width, affordable, widest)
        if complete or progress.value == _WIN or wider <= width:
            return progress.action
        width = wider


@kernel
def _beam_search(root: Record, beam: _Beam, tie_key: np.uint64, width: int) -> bool:
    """Follow the `width` most promising boards of each depth. Returns whether that was all."""
    progress: Record = beam.progress[0]
    beam.states[0, 0] = root
    node: Record = beam.nodes[0, 0]
    node.key = key_of(root)
    node.first_action = -1
    node.priority = 0
    side = 0  # The half of the beam's arrays that holds this depth.
    count = 1
    least, ties = 0, 1  # As `_threshold` gives them.
    complete = True
    while count and progress.value < _WIN:
        seen = beam.seen[: 8 * rules.GAPS * min(count, width)]
        clear(seen)
        clear(beam.histogram)
        progress.count = 0
        for i in range(count):
            priority = beam.nodes[side, i].priority
            if priority == least:
                ties -= 1
            if priority > least or (priority == least and ties >= 0):
                _expand(beam, side, i, seen, tie_key)
        side = 1 - side
        count = progress.count
        least, ties = _threshold(beam.histogram, width)
        complete &= count <= width
    return complete


@inline
def _expand(beam: _Beam, side: int, i: int, seen: NDArray[np.int64], tie_key: np.uint64) -> None:
    state: Record = beam.states[side, i]
    to_try = gaps_to_try(state)
    for gap in range(rules.GAPS):
        if not to_try >> state.gap_places[gap] & 1:
            continue
        cards = rules.cards_taken(state, gap)
        while cards:
            _add_child(beam, side, i, lowest_bit(cards), gap, seen, tie_key)
            cards &= cards - 1


@inline
def _add_child(
    beam: _Beam, side: int, i: int, card: int, gap: int, seen: NDArray[np.int64], tie_key: np.uint64
) -> None:
    progress: Record = beam.progress[0]
    parent: Record = beam.states[side, i]
    key = key_after(parent, beam.nodes[side, i].key, card, parent.gap_places[gap])
    slot = (key & 0xFFFFFFFF) * len(seen) >> 32  # The low bits, scaled to the length.
    if seen[slot] == key or progress.nodes_left == 0 or progress.count == beam.states.shape[1]:
        return
    seen[slot] = key
    progress.nodes_left -= 1

    beam.states[1 - side, progress.count] = parent
    state: Record = beam.states[1 - side, progress.count]
    rules.move(state, card, parent.gap_places[gap])
    action = beam.nodes[side, i].first_action
    if action < 0:
        action = encoding.action_of(parent, card, gap)
    if not state.blocked:
        node: Record = beam.nodes[1 - side, progress.count]
        node.key = key
        node.first_action = action
        node.priority = _TIE_BREAKS * state.placed + rng.below(tie_key, key, _TIE_BREAKS)
        beam.histogram[node.priority] += 1
        progress.count += 1
    elif _leaf_value(state) > progress.value:
        progress.value = _leaf_value(state)
        progress.action = action


@inline
def _leaf_value(state: Record) -> float:
    """How good a blocked board is, to compare with others of its game.

    Where a shuffle puts a gap after each sequence, even sequences beat long ones, because the gap
    of a finished row is dead. The formula is a fit to the log-odds in Blue Moon's table.
    """
    if state.placed == state.to_place:
        return _WIN
    if not state.gaps_after_sequence or state.shuffles == 0:
        return float(state.placed)
    loose = squares = 0
    for row in range(rules.ROWS):
        missing = state.width - 1 - rules.sequence_length(state, row)
        loose += missing
        squares += missing * missing
    return squares * (0.007 - 0.53 / loose)


@inline
def _threshold(histogram: NDArray[np.int64], width: int) -> tuple[int, int]:
    """The least priority among the `width` best boards, and how many of them have just that."""
    least = len(histogram) - 1
    while least > 0 and histogram[least] < width:
        width -= histogram[least]
        least -= 1
    return least, width
