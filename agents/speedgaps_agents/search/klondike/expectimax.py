"""The choice among afterstates: by the network alone, or by expectimax over the unseen cards.

At depth 0 an afterstate is worth what the network says. At depth d it is worth the mean, over every
card that it could reveal, of the best afterstate after that at depth d - 1. Only *contenders* are
taken deeper: the few afterstates that are close to the best. The root is deepened one reveal at a
time, with fewer contenders each time, until they agree on the first move or the budget is spent.

Once no card is unseen, the solver gives the value.
"""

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
    key_of,
    list_afterstates,
    mix,
)
from speedgaps_agents.search.klondike.network import Network
from speedgaps_agents.search.klondike.patterns import MAX_PATTERNS, list_patterns
from speedgaps_agents.solver import position as positions
from speedgaps_agents.solver.bitboard import lowest_card
from speedgaps_agents.solver.depth_first import Workspace, new_workspace, search_loaded
from speedgaps_env._core.state import WON
from speedgaps_env._jit import (
    Record,
    Records,
    count_bits,
    inline,
    kernel,
    lowest_bit,
    record_dtype,
    stack_array,
)
from speedgaps_env.klondike.rules import NO_LIMIT, STOCK_SIZE

MAX_DEPTH = 4
ENTERED = MAX_POSITIONS
"""Where a level of `Tree.met` holds the afterstate that `enter` was last called for."""

# Breadths for `list_afterstates`.
NARROW = 80  # In self-play, and below the root.
WIDE = 200  # At the root. More than this wins no more games.

NO_MOVE = 0
_ENDGAME_STATES = 2000
# How many afterstates contend, and how far below the best they may be, in logits.
AT_ROOT = 6, 0.4  # Both halve at each further depth.
INNER = 2, 0.15
_NEGLIGIBLE = 0.001

Memo = NDArray[np.int64]
"""By level, what was found in positions met before: the move at level 0, and the value below it.
An entry holds that under the high bits of its key. It is one word, so threads can share a memo."""
_MEMO_SIZE = 2**19
_ONE = 2**24 - 1  # A value of 1, and the bits of an entry that are not its key.
_NOT_FOUND = -1

_FRAME = record_dtype(
    ("key", "i8"),  # The level's root, as the memo knows it.
    ("stock", "i8"),
    ("contenders", "i8"),
    ("choice", "i8"),  # The contender being valued.
    ("face_down", "i8"),  # What `enter` gave for it.
    ("to_reveal", "i8"),  # The cards that it has yet to be tried with.
    ("total", "f8"),  # The sum of the values after the others.
)


class Tree(NamedTuple):
    """All the memory of a search. Level 0 is the root's, and each reveal adds one."""

    network: Network
    pass_cost: float  # For `_discount`.
    solver: Workspace  # Its layout serves all levels.
    met: Records  # `(levels, MAX_POSITIONS + 1)`: a level's root first, and ENTERED last.
    afterstates: Records  # `(levels, MAX_AFTERSTATES)`
    frames: Records  # `(levels,)`
    nodes: Records  # This and `slots` are scratch for `list_afterstates`.
    slots: NDArray[np.int16]


def new_tree(values: Network, pass_cost: float = 0.0) -> Tree:
    levels = MAX_DEPTH + 1
    return Tree(
        values,
        pass_cost,
        new_workspace(_ENDGAME_STATES),
        np.zeros((levels, MAX_POSITIONS + 1), positions.POSITION),
        np.zeros((levels, MAX_AFTERSTATES), AFTERSTATE),
        np.zeros(levels, _FRAME),
        np.zeros(MAX_POSITIONS, NODE),
        np.zeros(SLOTS, np.int16),
    )


def new_memo() -> Memo:
    """An empty memo. It serves one network under one set of rules."""
    return np.zeros((MAX_DEPTH + 1, _MEMO_SIZE), np.int64)


@kernel
def list_choices(tree: Tree, level: int, stock: int, breadth: int) -> int:
    """Fill in the afterstates of a level's root, the network's best first, and count them."""
    met = tree.met[level]
    choices = tree.afterstates[level]
    layout = tree.solver.layout[0]
    count = list_afterstates(layout, stock, breadth, met, tree.nodes, tree.slots, choices)
    for i in range(count):
        face_down = enter(tree, level, choices[i])
        choices[i]["value"] = rate(tree, met[ENTERED], stock, face_down)
    _sort(choices[:count])
    return count


@kernel
def best_value(tree: Tree, level: int, stock: int) -> float:
    """The chance of a win from a level's root, at depth 0."""
    if positions.face_down(tree.met[level, 0]) == 0:
        return 1.0 if solves(tree, tree.met[level, 0]) else 0.0
    count = list_choices(tree, level, stock, NARROW)
    return tree.afterstates[level, 0]["value"] if count else 0.0


@kernel
def rate(tree: Tree, position: Record, stock: int, face_down: int) -> float:
    """The network's value of an afterstate."""
    patterns = stack_array(MAX_PATTERNS, np.uint16)
    count = list_patterns(tree.solver.layout[0], position, stock, face_down, patterns)
    return network.predict(tree.network, patterns[:count]) * _discount(tree, position)


@inline
def _discount(tree: Tree, position: Record) -> float:
    """What remains of a value that was learnt with no limit on passes, where there is one.

    Each face-down card is taken to need `pass_cost` passes. Without this, a player spends a pass
    for the least gain.
    """
    if position.passes == NO_LIMIT:
        return 1.0
    drawn = count_bits(positions.waste(tree.solver.layout[0], position))
    left = position.passes - drawn / (count_bits(position.talon) + 1)
    return left / (left + tree.pass_cost * count_bits(positions.face_down(position)))


@inline
def enter(tree: Tree, level: int, afterstate: Record) -> int:
    """Put an afterstate's position in the level's ENTERED. Returns what `play_last` does."""
    met = tree.met[level]
    met[ENTERED] = met[afterstate.origin]
    return afterstates.play_last(tree.solver.layout[0], met[ENTERED], afterstate.last)


@kernel
def solves(tree: Tree, position: Record) -> bool:
    """Whether the solver wins a position that has no unseen card.

    It takes no card back from a foundation, so following its first moves cannot lead in circles.
    """
    layout: Record = tree.solver.layout[0]
    tree.solver.path[0] = position
    foundation_return = layout.foundation_return
    layout.foundation_return = False
    verdict = search_loaded(tree.solver, _ENDGAME_STATES)
    layout.foundation_return = foundation_return
    return verdict == WON


@kernel
def best_move(tree: Tree, memo: Memo, stock: int, most_outcomes: int) -> int:
    """The first move towards the root's best afterstate, or NO_MOVE if it has none.

    A move may take many draws, and each of them asks again, so the memo keeps the answer.
    """
    key = _memo_key(tree.solver.layout[0], tree.met[0, 0], stock, most_outcomes)
    found = _look_up(memo[0], key)
    if found != _NOT_FOUND:
        return _unpack(found)
    count = list_choices(tree, 0, stock, WIDE)
    deepen(tree, memo, stock, count, most_outcomes)
    move = tree.afterstates[0, 0]["first"] if count else NO_MOVE
    _store(memo[0], key, _pack(move))
    return move


@kernel
def deepen(tree: Tree, memo: Memo, stock: int, count: int, most_outcomes: int) -> None:
    """Bring the best of the root's `count` afterstates to the front.

    It stops short of the depth at which more than `most_outcomes` sequences of cards could show.
    """
    choices = tree.afterstates[0]
    most, margin = AT_ROOT
    unseen = count_bits(positions.face_down(tree.met[0, 0]))
    outcomes = 1
    for depth in range(1, min(MAX_DEPTH, unseen) + 1):
        count = count_contenders(choices[:count], most, margin)
        outcomes *= unseen + 1 - depth
        if outcomes > most_outcomes or _start_alike(choices[:count]):
            return
        value_contenders(tree, memo, stock, count, depth)
        _sort(choices[:count])
        most = max(most // 2, 2)
        margin /= 2


@kernel
def value_contenders(tree: Tree, memo: Memo, stock: int, count: int, depth: int) -> None:
    """Give the root's first `count` afterstates their values at `depth`.

    It keeps its own stack, because a recursive kernel crashes once it is loaded from the cache.
    """
    level = 0
    _open_level(tree, 0, stock, count)
    while True:
        frame: Record = tree.frames[level]
        if frame.to_reveal:
            if _reveal_next(tree, memo, level, depth):
                level += 1
            continue
        choices = tree.afterstates[level]
        unseen = count_bits(positions.face_down(tree.met[level, 0]))
        choices[frame.choice]["value"] = frame.total / unseen
        if frame.choice + 1 < frame.contenders:
            _open_choice(tree, level, frame.choice + 1)
        elif level == 0:
            return
        else:
            _sort(choices[: frame.contenders])
            value = _remember(memo[level], frame.key, choices[0]["value"])
            level -= 1
            tree.frames[level]["total"] += value


@inline
def _reveal_next(tree: Tree, memo: Memo, level: int, depth: int) -> bool:
    """Try a level's contender with one more card. Returns whether that opened the next level.

    If it did not, the value after the card has been added to the level's total.
    """
    layout = tree.solver.layout[0]
    frame: Record = tree.frames[level]
    card = lowest_card(frame.to_reveal)
    frame.to_reveal ^= card
    tree.met[level + 1, 0] = tree.met[level, ENTERED]
    position = tree.met[level + 1, 0]
    stock = afterstates.reveal(layout, position, frame.stock, frame.face_down, card)

    key = _memo_key(layout, position, stock, depth)
    found = _look_up(memo[level + 1], key)
    if found != _NOT_FOUND:
        frame.total += found / _ONE
        return False
    if level + 1 == depth or not positions.face_down(position):
        frame.total += _remember(memo[level + 1], key, best_value(tree, level + 1, stock))
        return False
    count = list_choices(tree, level + 1, stock, NARROW)
    if count == 0:
        return False
    choices = tree.afterstates[level + 1, :count]
    tree.frames[level + 1]["key"] = key
    _open_level(tree, level + 1, stock, count_contenders(choices, *INNER))
    return True


@inline
def _open_level(tree: Tree, level: int, stock: int, contenders: int) -> None:
    tree.frames[level]["stock"] = stock
    tree.frames[level]["contenders"] = contenders
    _open_choice(tree, level, 0)


@inline
def _open_choice(tree: Tree, level: int, choice: int) -> None:
    frame: Record = tree.frames[level]
    frame.choice = choice
    frame.face_down = enter(tree, level, tree.afterstates[level, choice])
    frame.to_reveal = positions.face_down(tree.met[level, 0])
    frame.total = 0.0


@inline
def count_contenders(choices: Records, most: int, margin: float) -> int:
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


@inline
def _remember(entries: Memo, key: int, value: float) -> float:
    """Store a value, and return it as rounded, so that no choice depends on what was stored."""
    rounded = int(_ONE * value)
    _store(entries, key, rounded)
    return rounded / _ONE


@inline
def _pack(move: int) -> int:
    """A move as a number that fits an entry of the memo."""
    return _ONE if move == NO_MOVE else 2 * lowest_bit(abs(move)) + (move < 0)


@inline
def _unpack(number: int) -> int:
    if number == _ONE:
        return NO_MOVE
    card = 1 << (number // 2)
    return -card if number % 2 else card


@inline
def _store(entries: Memo, key: int, found: int) -> None:
    entries[key % _MEMO_SIZE] = (key & ~_ONE) | found


@inline
def _look_up(entries: Memo, key: int) -> int:
    entry = entries[key % _MEMO_SIZE]
    return entry & _ONE if (entry & ~_ONE) == (key & ~_ONE) else _NOT_FOUND


@inline
def _memo_key(layout: Record, position: Record, stock: int, effort: int) -> int:
    """A hash of all that an answer depends on. Unlike `key_of`, it tells one deal from another."""
    key = key_of(layout, position)
    for number in position.face_up, position.talon, layout.foundation_return, stock, effort:
        key = mix(key, number)
    for place in range(STOCK_SIZE - stock):
        card = afterstates.talon_card(layout, position, place)
        if card:
            key = mix(key, card)
    heads = position.dealt
    while heads:
        key = mix(key, layout.depth[lowest_bit(heads)])
        heads ^= lowest_card(heads)
    return key


@kernel
def _sort(choices: Records) -> None:
    """By value, the highest first. Equals keep their order."""
    for i in range(1, len(choices)):
        while i and choices[i - 1]["value"] < choices[i]["value"]:
            one: Record = choices[i - 1]
            other: Record = choices[i]
            one.origin, other.origin = other.origin, one.origin
            one.first, other.first = other.first, one.first
            one.last, other.last = other.last, one.last
            one.value, other.value = other.value, one.value
            i -= 1
