"""The classes of blocked boards, and the boards that a shuffle makes of a class.

A shuffle keeps the four sequences and forgets the rest, and neither rows nor suits differ in any
way. So all that counts of a blocked board is the multiset of its sequences' lengths: its class.
"""

import functools
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import NDArray

from speedgaps_env._jit import Record, Records, inline, kernel
from speedgaps_env.cards import ACE, card_of
from speedgaps_env.gaps import rules
from speedgaps_env.gaps.env import Gaps


@functools.cache
def class_lengths(ranks: int) -> NDArray[np.int64]:
    """`(classes, 4)`: each class's lengths, aces included, longest first. The win comes last."""
    best_first = list(combinations_with_replacement(range(ranks, 0, -1), rules.ROWS))
    lengths = np.array(best_first[::-1])
    lengths.flags.writeable = False
    return lengths


@inline
def class_of(state: Record) -> int:
    """A board's row in `class_lengths`, by the combinatorial number system."""
    a, b = _in_order(rules.sequence_length(state, 0), rules.sequence_length(state, 1))
    c, d = _in_order(rules.sequence_length(state, 2), rules.sequence_length(state, 3))
    a, c = _in_order(a, c)
    b, d = _in_order(b, d)
    b, c = _in_order(b, c)
    return (
        (a - 1)
        + (b - 1) * b // 2
        + (c - 1) * c * (c + 1) // 6
        + (d - 1) * d * (d + 1) * (d + 2) // 24
    )


@inline
def _in_order(a: int, b: int) -> tuple[int, int]:
    return min(a, b), max(a, b)


@functools.cache
def examples(game: Gaps) -> Records:
    """`(classes,)`: a board of each class, with no shuffle left. Copy before changing one.

    Each row is a whole suit, broken by a gap after its sequence.
    """
    observations = []
    for lengths in class_lengths(game.ranks):
        cards = []
        for suit, length in enumerate(lengths):
            row = [card_of(suit, rank, game.ranks) for rank in range(ACE, game.ranks + 1)]
            cards += [*row[:length], rules.GAP, *row[length:]]
        observations.append([*cards, 0])
    return game.to_states(observations)


def shuffled(game: Gaps, classes: NDArray[np.int64], deals: NDArray[np.int64]) -> Records:
    """A board of each of `classes`, just shuffled by its deal number, with no shuffle left.

    The won class, which is never shuffled, stands for a fresh deal.
    """
    states = examples(game)[classes]
    states["deal"] = deals
    _scatter(states)
    return states


@kernel
def _scatter(states: Records) -> None:
    for i in range(len(states)):
        state: Record = states[i]
        state.shuffles = 1
        if state.placed == state.to_place:
            rules.deal(state)
        else:
            rules.shuffle(state)
        state.shuffles = 0
