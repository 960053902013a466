"""The solver against a search that tries every action of the env, on random endgames.

python -m tests.agents.solver.unpruned 2000    # endgames for each combination of rules
"""

import bisect
import itertools
import random
import sys
from collections import Counter

import numpy as np

from speedgaps_agents import Solver
from speedgaps_agents.solver import position as positions
from speedgaps_agents.solver.bitboard import DECK
from speedgaps_env._core import rng
from speedgaps_env._core.state import LOST, PLAYING, WON
from speedgaps_env._jit import inline, kernel
from speedgaps_env.cards import RANKS, SUITS
from speedgaps_env.klondike import encoding
from speedgaps_env.klondike.rules import CARDS, COLUMNS, FOUNDATION, STATE
from tests.env.support import make

_HARD, _STEPS = 15, 30  # The least states that its win takes, and the most random moves.
RULES = [
    {"draw": draw, "passes": passes, "foundation_return": foundation_return}
    for draw, passes, foundation_return in itertools.product((1, 3), (None, 1, 2, 3), (True, False))
]


def random_endgame(chance, passes):
    """Position text with some 20 to 40 cards left, on uneven foundations and crowded columns."""
    level = chance.randint(3, 7)
    heights = {suit: min(13, level + chance.randint(-2, 2)) for suit in SUITS}
    cards = [rank + suit for suit in SUITS for rank in RANKS[heights[suit] :]]
    chance.shuffle(cards)
    talon = [cards.pop() for _ in range(min(chance.randint(0, 12), len(cards) - 2))]
    columns = [[] for _ in range(COLUMNS)]
    weights = [chance.random() ** 2 for _ in columns]
    for i, card in enumerate(cards):
        roomy = [
            (len(column) < 7) * weight for column, weight in zip(columns, weights, strict=True)
        ]
        chance.choices(columns, roomy)[0].append(card) if i >= 6 else columns[i].append(card)
    drawn = chance.randint(0, len(talon))
    lines = [f"T{n}: {' '.join(column)} |" for n, column in enumerate(columns, 1)]
    lines += [f"waste: {' '.join(talon[:drawn])}", f"stock: {' '.join(talon[drawn:])}"]
    lines += ["foundations: " + " ".join(RANKS[height - 1] + s for s, height in heights.items())]
    return "\n".join(lines + [f"passes: {chance.randint(1, passes or 1)}"] * bool(passes))


def compare(rules, endgames, limit, seed=0):
    """Check the endgames where a wrong verdict is likeliest: one random move from a win to a loss.

    The win is replayed, and the loss is searched again. Returns how the losses were confirmed.
    """
    env = make("Klondike-v0", observation="cards", on_illegal="raise", **rules)
    solver, chance, counts = Solver.for_env(env, 200_000), random.Random(seed), Counter()
    while counts.total() < endgames:
        env.reset(options={"position": random_endgame(chance, rules["passes"])})
        snapshots, win = [env.get_state()], solver.solve(env.get_state())
        if not win.winnable or win.states < _HARD:
            continue
        while len(snapshots) < _STEPS and not env.game.engine.is_over(env.state):
            env.step(chance.choice(np.flatnonzero(env.action_masks()).tolist()))
            snapshots.append(env.get_state())
        if solver.solve(snapshots[-1]).winnable is False:
            first = bisect.bisect(snapshots, False, key=lambda s: solver.solve(s).winnable is False)
            env.set_state(snapshots[first])
            counts[_confirm_loss(env, limit)] += 1
            env.set_state(snapshots[first - 1])
            for action in solver.solve(snapshots[first - 1]).actions:
                env.step(action)
            assert env.state.placed == CARDS
    return counts


def _confirm_loss(env, limit):
    """Where the env's own states are too many, try every move of the solver's smaller game."""
    room = limit + encoding.NUM_ACTIONS + 2
    states, mask = np.zeros(room, STATE), np.zeros(encoding.NUM_ACTIONS, np.int8)
    states[0] = env.state
    method, verdict = "lost on the env", _search(states, np.zeros(2 * room, np.uint64), mask, limit)
    if verdict == PLAYING:
        layout, stack = np.zeros(1, positions.LAYOUT), np.zeros(10 * room, positions.POSITION)
        positions.load(env.state, layout[0], stack[0])
        seen = np.zeros(20 * room, np.uint64)
        method, verdict = (
            "lost by counting",
            _search_by_counting(layout[0], stack, seen, 10 * limit),
        )
    assert verdict != WON, f"called lost in {env.game}:\n{env.position()}"
    return method if verdict == LOST else "too large"


@kernel
def _search(stack, seen, mask, limit):
    """The outcome of `stack[0]`, or PLAYING past `limit` states. Patience plays no part."""
    size, states = 1, 0
    while size:
        size -= 1
        stack[-1] = stack[size]
        for action in range(len(mask)):
            mask[action] = encoding.is_legal(stack[-1], action)
        for action in range(len(mask) - 1, -1, -1):
            if mask[action]:
                stack[size] = stack[-1]
                encoding.play(stack[size], action)
                if stack[size]["placed"] == CARDS:
                    return WON
                if _is_new(seen, _key(stack[size])):
                    size, states = size + 1, states + 1
        if states >= limit:
            return PLAYING
    return LOST


@kernel
def _search_by_counting(layout, stack, seen, limit):
    size, states = 1, 0
    while size:
        size -= 1
        stack[-1] = stack[size]
        reach = positions.in_reach(layout, stack[-1])
        tableau_moves = positions.movable(layout, stack[-1], reach) & positions.has_room(stack[-1])
        foundation_moves = positions.foundation_moves(stack[-1], reach)
        for cards, to_foundation in (tableau_moves, False), (foundation_moves, True):
            while cards:
                stack[size] = stack[-1]
                position = stack[size]
                positions.play(layout, position, cards & -cards, to_foundation)
                cards &= cards - 1
                if position.placed == DECK:
                    return WON
                key = rng.draw(rng.draw(np.uint64(position.cursor), 0), position.passes)
                key = rng.draw(rng.draw(key, position.placed), position.dealt | position.talon)
                if _is_new(seen, key):
                    size, states = size + 1, states + 1
        if states >= limit:
            return PLAYING
    return LOST


@inline
def _key(state):
    """A hash that the order of the columns does not change."""
    key = np.uint64(state.passes)
    for pile in range(FOUNDATION):
        bits = rng.draw(np.uint64(max(pile, COLUMNS - 1)), state.face_down[pile])
        for depth in range(state.height[pile]):
            bits = rng.draw(bits, state.piles[pile, depth])
        key += bits
    return key


@inline
def _is_new(seen, key):
    slot = np.int64(key % np.uint64(len(seen)))
    while seen[slot] and seen[slot] != key:
        slot = (slot + 1) % len(seen)
    is_new, seen[slot] = seen[slot] != key, key
    return is_new


if __name__ == "__main__":
    total = Counter()
    for rules in RULES:
        counts = compare(rules, int(sys.argv[1]), limit=10_000, seed=1)
        print(rules, dict(counts), flush=True)
        total += counts
    print(dict(total))
