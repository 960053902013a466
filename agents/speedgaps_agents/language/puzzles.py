"""Single decisions that matter, each with the oracle's value of every move."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count as count_from
from itertools import islice
from typing import Any, Literal

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from speedgaps_agents.agent import MAX_SEED
from speedgaps_agents.heuristics.random import RandomAgent
from speedgaps_agents.oracle import Oracle
from speedgaps_agents.task import Task
from speedgaps_env._core.batch import Bytes
from speedgaps_env._core.state import FIRST_TEST_DEAL, FIRST_TRAINING_DEAL, FIRST_VALIDATION_DEAL
from speedgaps_env._language.text_game import View, digest
from speedgaps_env.errors import InputError, brief, one_of, true_or_false, whole_number
from speedgaps_env.ids import DEFAULT_ID, plain_id

Suite = Literal["training", "validation", "test"]
Puzzle = dict[str, Any]
Values = NDArray[np.float64]

FORMAT, MAX_PUZZLES, MIN_STAKE = 1, 1_000_000, 0.05
_FIRST_DEAL = {
    "training": FIRST_TRAINING_DEAL,
    "validation": FIRST_VALIDATION_DEAL,
    "test": FIRST_TEST_DEAL,
}
_DIGITS, _BATCH, _MOST_BARREN_DEALS = 6, 256, 5000


def make_puzzles(
    count: int,
    env: str = DEFAULT_ID,
    *,
    suite: Suite = "training",
    min_stake: float = MIN_STAKE,
    max_stake: float = 1.0,
    legal_moves: bool = True,
    seed: int = 0,
    **rules: Any,
) -> Iterator[Puzzle]:
    """The rows that `speedgaps puzzles` writes. A smaller `count` gives the first of them.

    Args:
        env: An id that has an oracle. `rules` are rule arguments that replace its own.
        suite: The deals that they come from. No board is in two suites.
        min_stake: Every move that is not a best one loses at least this chance of winning.
        max_stake: Some such move loses at most this.
        legal_moves: Whether the prompts list them.
        seed: For the random play that leads to the boards.
    """
    count = whole_number("count", count, 1, MAX_PUZZLES)
    one_of("suite", suite, _FIRST_DEAL)
    stakes = min_stake, max_stake
    if not all(isinstance(s, int | float) for s in stakes) or not 0 <= min_stake <= max_stake <= 1:
        raise InputError(
            "the stakes are chances, with 0 <= min_stake <= max_stake <= 1, "
            f"not {brief(min_stake)} and {brief(max_stake)}"
        )
    task, seed = Task(env, rules), whole_number("seed", seed, 0, MAX_SEED)
    listed = true_or_false("legal_moves", legal_moves)
    return islice(_Puzzles(task, Oracle.for_game(task.game), suite, stakes, listed, seed), count)


@dataclass(frozen=True)
class _Puzzles:
    """From each deal in turn: one of the boards in a random game of it that make a puzzle."""

    task: Task
    oracle: Oracle
    suite: str
    stakes: tuple[float, float]
    legal_moves: bool
    seed: int

    def __iter__(self) -> Iterator[Puzzle]:
        seen, barren = set[bytes](), 0
        for deal, boards in self._games():
            barren += 1
            boards.sort(key=lambda board: digest(board, self.seed, deal))
            for board, values, stake in self._decisions(boards):
                if board.tobytes() not in seen:
                    seen.add(board.tobytes())
                    barren = 0
                    yield self._puzzle(deal, board, values, stake)
                    break
            if barren == _MOST_BARREN_DEALS:
                raise InputError(
                    f"after {len(seen):,} puzzles, {barren:,} deals in a row gave no new one with "
                    f"a stake from {self.stakes[0]} to {self.stakes[1]}: "
                    "widen the stakes, add ranks or ask for fewer"
                )

    def _games(self) -> Iterator[tuple[int, list[Bytes]]]:
        """Each deal, with the boards of its game that offer a choice and belong to the suite."""
        player, share = RandomAgent(self.task.game, self.seed), [*_FIRST_DEAL].index(self.suite)
        envs = self.task.make_vec(
            _BATCH, observation="cards", autoreset_mode=AutoresetMode.DISABLED
        )
        for first in count_from(_FIRST_DEAL[self.suite], _BATCH):
            boards, info = envs.reset(options={"deal": first + np.arange(_BATCH)})
            found: list[list[Bytes]] = [[] for _ in range(_BATCH)]
            playing = np.ones(_BATCH, bool)
            while playing.any():
                masks = info["action_mask"].view(bool)
                for game in np.flatnonzero(masks.sum(axis=1) > 1):
                    # Different deals reach the same boards late in a game.
                    if digest(boards[game]) % len(_FIRST_DEAL) == share:
                        found[game].append(boards[game])
                boards, _, terminated, _, info = envs.step(player(boards, masks), only=playing)
                playing &= ~terminated
            yield from enumerate(found, first)

    def _decisions(self, boards: list[Bytes]) -> Iterator[tuple[Bytes, Values, float]]:
        """The boards that make a puzzle, with their action values and their stakes."""
        if not boards:
            return
        valued = self.oracle.action_values(boards).round(_DIGITS)
        for board, values in zip(boards, valued, strict=True):
            legal = values[values != -np.inf]
            worse = legal[legal < legal.max()]  # It is empty if any value is unknown.
            if 2 * len(worse) >= len(legal):  # Or a guess would be right more often than not.
                stake = round(float(legal.max() - worse.max()), _DIGITS)
                if self.stakes[0] <= stake <= self.stakes[1]:
                    yield board, values, stake

    def _puzzle(self, deal: int, board: Bytes, values: Values, stake: float) -> Puzzle:
        view = View(self.task.game, board)
        return {
            "format": FORMAT,
            "prompt": view.prompt(self.legal_moves),
            "values": {move: float(values[action]) for move, action in view.moves.items()},
            "stake": stake,
            "env": plain_id(self.task.env),
            "rules": self.task.game.rules,
            "deal": deal,
            "position": view.game.write_position(view.state),
        }
