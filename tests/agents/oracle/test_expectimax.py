"""Three ranks against a brute-force expectimax, which knows nothing of classes or pruning."""

from functools import cache
from itertools import permutations

import numpy as np
import pytest

from speedgaps_agents.oracle.building import build_table
from speedgaps_agents.oracle.classes import class_lengths
from speedgaps_agents.workers import Workers
from speedgaps_env.gaps.env import Gaps
from tests.agents.oracle.support import oracle_of, positions, table_of

ACES, WIDTH, SHUFFLES = (1, 4, 7, 10), 4, 2
WON = (3, 3, 3, 3)
# Random gaps give eight loose cards 20 million layouts, so there we stop at four.
VARIANTS = pytest.mark.parametrize(("gaps", "most_loose"), [("after_sequence", 8), ("random", 4)])


def moves(board):
    """(action, next board) for each move. A board is the bytes of its card codes."""
    for gap, place in enumerate(place for place, card in enumerate(board) if card == 0):
        if board[place - 1] % 3:
            card, after = board[place - 1] + 1, bytearray(board)
            after[board.index(card)], after[place] = 0, card
            yield 4 * (card - card // 3 - 1 - (card % 3 == 2)) + gap, bytes(after)


def lengths(board):
    rows = [board[start : start + WIDTH] for start in range(0, len(board), WIDTH)]
    return tuple(1 if two != ace + 1 else 2 + (three == ace + 2) for ace, two, three, _ in rows)


@cache
def ends(board):
    """The sequence lengths, row by row, of every blocked board within reach."""
    reached = [ends(after) for _, after in moves(board)]
    return frozenset().union(*reached) if reached else frozenset([lengths(board)])


def redeals(kept, gaps):
    board, free = bytearray(4 * WIDTH), []
    for row, (ace, length) in enumerate(zip(ACES, kept, strict=True)):
        board[row * WIDTH : row * WIDTH + length] = range(ace, ace + length)
        free += range(row * WIDTH + length + (gaps == "after_sequence"), (row + 1) * WIDTH)
    loose = [card for card in range(1, 13) if card not in board]
    for places in permutations(free, len(loose)):
        redealt = board.copy()
        for card, place in zip(loose, places, strict=True):
            redealt[place] = card
        yield bytes(redealt)


@cache
def blocked_value(kept, shuffles, gaps):
    if kept == WON or shuffles == 0:
        return float(kept == WON)
    return np.mean([value(board, shuffles - 1, gaps) for board in redeals(kept, gaps)])


def value(board, shuffles, gaps):
    return max(blocked_value(kept, shuffles, gaps) for kept in ends(board))


def exact_means(gaps, most_loose):
    """A table's means, with NaN where they are out of reach."""
    means = np.full((SHUFFLES + 1, len(class_lengths(3))), np.nan)
    for column, kept in enumerate(map(tuple, class_lengths(3).tolist())):
        if 0 < 12 - sum(kept) <= most_loose:
            means[:-1, column] = [blocked_value(kept, left + 1, gaps) for left in range(SHUFFLES)]
    return means


@VARIANTS
def test_with_an_exact_table_every_value_is_exact(gaps, most_loose):
    game = Gaps(3, "column", SHUFFLES, gaps)
    oracle = oracle_of(table_of(game, np.nan_to_num(exact_means(gaps, most_loose))))
    observations = np.concatenate([positions(game, 300, steps)[0] for steps in (0, 3, 7)])
    observations[:, -1] = np.arange(len(observations)) % (SHUFFLES + 1)
    between = 0
    for observation in observations:
        board, shuffles = observation[:-1].tobytes(), int(observation[-1])
        if 12 - sum(lengths(board)) <= most_loose:
            expected = np.full(game.num_actions, -np.inf)
            for action, after in list(moves(board)) or [(-1, board)]:
                expected[action] = value(after, shuffles, gaps)
            np.testing.assert_allclose(oracle.action_values(observation), expected, atol=1e-12)
            between += ((expected > 0) & (expected < 1)).any()
    assert between > 30


@VARIANTS
@pytest.mark.usefixtures("cache")
def test_a_sampled_table_is_as_close_to_the_exact_one_as_its_errors_say(gaps, most_loose):
    table = build_table(Gaps(3, "column", SHUFFLES, gaps), 0.001, Workers())
    exact = exact_means(gaps, most_loose)
    uncertain = (exact > 0) & (exact < 1)
    deviations = (table.means - exact)[uncertain] / table.errors[uncertain]
    assert np.abs(deviations).max() < 4
    assert 0.4 < np.sqrt(np.mean(deviations**2)) < 1.6
    assert (table.means[exact == 1] == 1).all()
