"""The tree: choices among afterstates, and under each the cards that may turn up."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.search.klondike import afterstates, network
from speedgaps_agents.search.klondike.afterstates import (
    AFTERSTATE,
    MAX_AFTERSTATES,
    MAX_POSITIONS,
    NODE,
    SLOTS,
    list_afterstates,
)
from speedgaps_agents.search.klondike.network import Matrix
from speedgaps_agents.search.klondike.patterns import MAX_PATTERNS, list_patterns
from speedgaps_agents.solver import position as positions
from speedgaps_agents.solver.search import Workspace, new_workspace, search_loaded
from speedgaps_env._core.batch import Records
from speedgaps_env._core.state import WON
from speedgaps_env._jit import Record, inline, kernel, stack_array

MAX_DEPTH = 4
SPARE = MAX_POSITIONS
NARROW, WIDE = 24, 200
"""Breadths for `list_afterstates`: in self-play and deep in the tree, and at its root."""
_ENDGAME_STATES = 2000


class Tree(NamedTuple):
    """All the memory of a search. Level 0 is the root's, and each turn of a card adds one."""

    weights: Matrix
    solver: Workspace  # Its layout serves all levels.
    met: Records  # `(levels, MAX_POSITIONS + 1)`: a level's root first, and last its SPARE.
    afterstates: Records  # `(levels, MAX_AFTERSTATES)`
    nodes: Records
    slots: NDArray[np.int16]


def new_tree(weights: Matrix) -> Tree:
    return Tree(
        weights,
        new_workspace(_ENDGAME_STATES),
        np.zeros((MAX_DEPTH + 1, MAX_POSITIONS + 1), positions.POSITION),
        np.zeros((MAX_DEPTH + 1, MAX_AFTERSTATES), AFTERSTATE),
        np.zeros(MAX_POSITIONS, NODE),
        np.zeros(SLOTS, np.int16),
    )


@kernel
def list_choices(tree: Tree, level: int, stock: int, breadth: int) -> int:
    """Fill in the afterstates of a level's root, the network's best first, and count them."""
    layout, met, choices = tree.solver.layout[0], tree.met[level], tree.afterstates[level]
    count = list_afterstates(layout, stock, breadth, met, tree.nodes, tree.slots, choices)
    for i in range(count):
        choices[i]["value"] = rate(tree, met[SPARE], stock, enter(tree, level, choices[i]))
    sort(choices[:count])
    return count


@kernel
def best_value(tree: Tree, level: int, stock: int) -> float:
    """The chance of a win from a level's root, with no look beyond the next afterstate."""
    if positions.face_down(tree.met[level, 0]) == 0:
        return 1.0 * wins_endgame(tree, tree.met[level, 0])
    count = list_choices(tree, level, stock, NARROW)
    return tree.afterstates[level, 0]["value"] if count else 0.0


@kernel
def rate(tree: Tree, position: Record, stock: int, face_down: int) -> float:
    """The network's value of an afterstate."""
    patterns = stack_array(MAX_PATTERNS, np.uint16)
    count = list_patterns(tree.solver.layout[0], position, stock, face_down, patterns)
    return network.predict(tree.weights, patterns[:count])


@inline
def enter(tree: Tree, level: int, afterstate: Record) -> int:
    """Put an afterstate's position in the level's SPARE. Returns what `make_turn` does."""
    met = tree.met[level]
    met[SPARE] = met[afterstate.origin]
    return afterstates.make_turn(tree.solver.layout[0], met[SPARE], afterstate.last)


@kernel
def sort(choices: Records) -> None:
    for i in range(1, len(choices)):
        while i and choices[i - 1]["value"] < choices[i]["value"]:
            one: Record = choices[i - 1]
            other: Record = choices[i]
            one.origin, other.origin = other.origin, one.origin
            one.first, other.first = other.first, one.first
            one.last, other.last = other.last, one.last
            one.value, other.value = other.value, one.value
            i -= 1


@kernel
def wins_endgame(tree: Tree, position: Record) -> bool:
    """Whether the solver wins a position with no unseen card. It takes none from a foundation."""
    layout: Record = tree.solver.layout[0]
    tree.solver.path[0] = position
    foundation_return, layout.foundation_return = layout.foundation_return, False
    verdict = search_loaded(tree.solver, _ENDGAME_STATES)
    layout.foundation_return = foundation_return
    return verdict == WON
