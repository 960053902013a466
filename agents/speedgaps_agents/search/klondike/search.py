"""Expectimax with iterative deepening, over the afterstates that stay close to the best."""

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.search.klondike import afterstates
from speedgaps_agents.search.klondike import tree as trees
from speedgaps_agents.search.klondike.afterstates import key_of, mix
from speedgaps_agents.search.klondike.tree import MAX_DEPTH, NARROW, SPARE, Tree
from speedgaps_agents.solver import position as positions
from speedgaps_env._core.batch import Records
from speedgaps_env._jit import Record, count_bits, inline, kernel, lowest_bit, stack_array
from speedgaps_env.klondike.rules import STOCK_SIZE

Memo = NDArray[np.int64]
"""Values met before, each below the high bits of its key. One word is written at once, so threads
can share it. A plan takes many steps, and each step is planned afresh."""
MEMO_SIZE = 2**20
_ONE = 2**24 - 1

_CONTENDERS, _MARGIN = 6, 0.4  # The margin is in logits. Both halve at each further depth.
_NEGLIGIBLE = 0.001


@kernel
def deepen(tree: Tree, memo: Memo, stock: int, count: int, most_outcomes: int) -> None:
    """Bring the best of the root's `count` afterstates to the front.

    It stops at the depth where more than `most_outcomes` sequences of cards could turn up.
    """
    choices, most, margin = tree.afterstates[0], _CONTENDERS, _MARGIN
    unseen, outcomes = count_bits(positions.face_down(tree.met[0, 0])), 1
    for depth in range(1, min(MAX_DEPTH, unseen) + 1):
        count = _contenders(choices[:count], most, margin)
        outcomes *= unseen + 1 - depth
        if outcomes > most_outcomes or _start_alike(choices[:count]):
            return
        for i in range(count):
            choices[i]["value"] = _remembered(tree, memo, stock, i, depth)
        trees.sort(choices[:count])
        most, margin = max(most // 2, 2), margin / 2


@inline
def _contenders(choices: Records, most: int, margin: float) -> int:
    """How many of the sorted `choices` deserve a deeper look."""
    count = min(len(choices), most)
    while count > 1:
        best = choices[0]["value"]
        if best - choices[count - 1]["value"] < margin * best * (1 - best) - _NEGLIGIBLE:
            break
        count -= 1
    return count


@inline
def _start_alike(choices: Records) -> bool:
    alike = True
    for i in range(len(choices)):
        alike &= choices[i]["first"] == choices[0]["first"]
    return alike


@kernel
def _expected(tree: Tree, stock: int, choice: int, depth: int) -> float:
    """The value of one of the root's afterstates, following the network `depth` cards further.

    It keeps its own stack, because a recursive kernel crashes once it is loaded from the cache.
    """
    to_show, stocks = stack_array(MAX_DEPTH, np.int64), stack_array(MAX_DEPTH, np.int64)
    face_down, chance = stack_array(MAX_DEPTH, np.int64), stack_array(MAX_DEPTH, np.float64)
    level, total = 0, 0.0
    face_down[0], stocks[0] = trees.enter(tree, 0, tree.afterstates[0, choice]), stock
    to_show[0] = positions.face_down(tree.met[0, SPARE])
    chance[0] = 1 / count_bits(to_show[0])
    while level >= 0:
        card = to_show[level] & -to_show[level]
        if not card:
            level -= 1
            continue
        to_show[level] ^= card
        tree.met[level + 1, 0] = tree.met[level, SPARE]
        root = tree.met[level + 1, 0]
        stock = afterstates.show(tree.solver.layout[0], root, stocks[level], face_down[level], card)
        unseen = positions.face_down(root)
        if level + 1 == depth or not unseen:
            total += chance[level] * trees.best_value(tree, level + 1, stock)
        elif trees.list_choices(tree, level + 1, stock, NARROW):
            level += 1
            face_down[level] = trees.enter(tree, level, tree.afterstates[level, 0])
            to_show[level], stocks[level] = unseen, stock
            chance[level] = chance[level - 1] / count_bits(unseen)
    return min(total, 1.0)


@inline
def _remembered(tree: Tree, memo: Memo, stock: int, choice: int, depth: int) -> float:
    face_down = trees.enter(tree, 0, tree.afterstates[0, choice])
    key = _key(tree.solver.layout[0], tree.met[0, SPARE], (stock << 3 | face_down) << 3 | depth)
    entry = memo[key & MEMO_SIZE - 1]
    if (entry ^ key) & ~_ONE:
        entry = key & ~_ONE | int(_ONE * _expected(tree, stock, choice, depth))
        memo[key & MEMO_SIZE - 1] = entry
    return (entry & _ONE) / _ONE


@inline
def _key(layout: Record, position: Record, question: int) -> int:
    """A hash of all that a value depends on. Unlike `key_of`, it tells one deal from another."""
    key = mix(key_of(layout, position), 2 * question + layout.foundation_return)
    key = mix(mix(key, position.face_up), position.talon)
    for i in range(STOCK_SIZE):
        if layout.order[i] & position.talon:
            key = mix(key, layout.order[i])
    heads = position.dealt
    while heads:
        key = mix(key, layout.depth[lowest_bit(heads)])
        heads &= heads - 1
    return key
