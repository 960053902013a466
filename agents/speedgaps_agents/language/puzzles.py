"""Single decisions that matter, with the oracle's value of every move, and what a reply earns."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from speedgaps_agents.agent import MAX_SEED
from speedgaps_agents.heuristics.random import RandomAgent
from speedgaps_agents.oracle import Oracle
from speedgaps_agents.oracle.value_table import Z95
from speedgaps_agents.task import Task
from speedgaps_env._core.state import FIRST_TEST_DEAL, FIRST_TRAINING_DEAL, FIRST_VALIDATION_DEAL
from speedgaps_env._jit import Bytes
from speedgaps_env._language.replies import UnreadableError, read_reply
from speedgaps_env._language.text_game import View, digest
from speedgaps_env.errors import InputError, brief, one_of, true_or_false, whole_number
from speedgaps_env.ids import DEFAULT_ID, plain_id

Suite = Literal["training", "validation", "test"]
Puzzle = dict[str, Any]

FORMAT = 1
MAX_PUZZLES = 1_000_000
MIN_STAKE = 0.05
NO_MOVE = -1.0
"""The reward of a reply that gives no legal move."""

_FIRST_DEAL = {
    "training": FIRST_TRAINING_DEAL,
    "validation": FIRST_VALIDATION_DEAL,
    "test": FIRST_TEST_DEAL,
}
_DIGITS = 6
_BATCH = 256
_MOST_BARREN_DEALS = 5000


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

    In each, the best moves beat every other by more than the error of the oracle's values.

    Args:
        env: An id that has an oracle. `rules` are rule arguments that replace its own.
        suite: The deals that the puzzles come from. No board is in two suites.
        min_stake: Every move that is not a best one loses at least this chance of winning.
        max_stake: The best of the wrong moves loses at most this chance of winning.
        legal_moves: Whether the prompts list the legal moves.
        seed: The seed of the random play that leads to the boards.
    """
    count = whole_number("count", count, 1, MAX_PUZZLES)
    one_of("suite", suite, _FIRST_DEAL)
    are_numbers = isinstance(min_stake, int | float) and isinstance(max_stake, int | float)
    if not are_numbers or not 0 <= min_stake <= max_stake <= 1:
        raise InputError(
            "the stakes are chances, with 0 <= min_stake <= max_stake <= 1, "
            f"not {brief(min_stake)} and {brief(max_stake)}"
        )
    task = Task(env, rules)
    puzzles = _Puzzles(
        task=task,
        suite=suite,
        min_stake=min_stake,
        max_stake=max_stake,
        legal_moves=true_or_false("legal_moves", legal_moves),
        seed=whole_number("seed", seed, 0, MAX_SEED),
        oracle=Oracle.for_game(task.game),
    )
    return itertools.islice(puzzles, count)


@dataclass(frozen=True)
class _Puzzles:
    """From each deal in turn: one of the boards in a random game of it that make a puzzle."""

    task: Task
    suite: str
    min_stake: float
    max_stake: float
    legal_moves: bool
    seed: int
    oracle: Oracle

    def __iter__(self) -> Iterator[Puzzle]:
        seen = set[bytes]()
        barren_deals = 0
        for deal, boards in self._games():
            barren_deals += 1
            unseen = [board for board in boards if board.tobytes() not in seen]
            unseen.sort(key=lambda board: digest(board, self.seed, deal))
            for board, values in zip(unseen, self._values(unseen), strict=True):
                if puzzle := self._puzzle(deal, board, values):
                    seen.add(board.tobytes())
                    barren_deals = 0
                    yield puzzle
                    break
            if barren_deals == _MOST_BARREN_DEALS:
                raise InputError(
                    f"after {len(seen):,} puzzles, {barren_deals:,} deals in a row gave no new one "
                    f"with a stake from {self.min_stake} to {self.max_stake} that is beyond the "
                    "oracle's error: widen the stakes, add ranks or ask for fewer"
                )

    def _games(self) -> Iterator[tuple[int, list[Bytes]]]:
        """Each deal, with the boards of its game that offer a choice and belong to the suite."""
        player = RandomAgent(self.task.game, self.seed)
        envs = self.task.make_vec(
            _BATCH, observation="cards", autoreset_mode=AutoresetMode.DISABLED
        )
        for first in itertools.count(_FIRST_DEAL[self.suite], _BATCH):
            boards, info = envs.reset(options={"deal": first + np.arange(_BATCH)})
            found: list[list[Bytes]] = [[] for _ in range(_BATCH)]
            playing = np.ones(_BATCH, bool)
            while playing.any():
                masks = info["action_mask"].view(bool)
                for game in np.flatnonzero(masks.sum(axis=1) > 1):
                    if _suite_of(boards[game]) == self.suite:
                        found[game].append(boards[game])
                boards, _, terminated, _, info = envs.step(player(boards, masks), only=playing)
                playing &= ~terminated
            yield from enumerate(found, first)

    def _values(self, boards: list[Bytes]) -> list[NDArray[np.float64]]:
        return list(self.oracle.action_values(boards).round(_DIGITS)) if boards else []

    def _puzzle(self, deal: int, board: Bytes, values: NDArray[np.float64]) -> Puzzle | None:
        """The puzzle that a board with these action values makes, if it makes one."""
        legal = values != -np.inf
        best = values == values.max()
        wrong = legal & (values < values.max())  # There is none if any value is unknown.
        if 2 * wrong.sum() < legal.sum():  # A guess would be right more often than not.
            return None
        stake = round(float(values.max() - values[wrong].max()), _DIGITS)
        if not self.min_stake <= stake <= self.max_stake:
            return None
        # The 95% interval of each best move must lie above that of each wrong move.
        margins = Z95 * self.oracle.action_errors(board)
        if (values - margins)[best].min() <= (values + margins)[wrong].max():
            return None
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


def _suite_of(board: Bytes) -> str:
    """Different deals reach the same boards late in a game, so a board has a suite of its own."""
    suites = list(_FIRST_DEAL)
    return suites[digest(board) % len(suites)]


def reward(
    completions: Sequence[str | Sequence[Mapping[str, Any]]],
    values: Sequence[Mapping[str, float | None]],
    **rest: Any,
) -> list[float]:
    """For each reply: 1 for a best move, 0 for a worst, between them by value, and -1 for none.

    A reply must end with its move, in `<answer>` tags or a LaTeX box, or be nothing but the move.
    TRL's `GRPOTrainer` takes this function as its `reward_funcs`.

    Args:
        completions: Replies, or chats that end in one.
        values: For each reply, its puzzle's chance of winning by move. None marks a move that is
            not legal, since Arrow gives each row the keys of all.
        rest: The puzzles' other columns, and whatever else a trainer passes. They are ignored.
    """
    for name, given in ("completions", completions), ("values", values):
        if isinstance(given, str | Mapping) or not hasattr(given, "__len__"):
            raise InputError(f"{name} must be a list, with one for each reply, not {brief(given)}")
    if len(completions) != len(values):
        raise InputError(f"there are {len(completions)} completions, but {len(values)} values")
    return [
        _reward(_text(completion), _legal_values(by_move))
        for completion, by_move in zip(completions, values, strict=True)
    ]


def _reward(reply: str, values: dict[str, float]) -> float:
    try:
        value = values[read_reply(reply, values)]
    except (UnreadableError, KeyError):
        return NO_MOVE
    best = max(values.values())
    worst = min(values.values())
    return 1.0 if value == best else (value - worst) / (best - worst)


def _text(completion: Any) -> str:
    """Of a chat, what the assistant said last. Reasoning that has its own field stays there."""
    match completion:
        case str():
            return completion
        case []:
            return ""
        case [*earlier, {"role": role}] if role != "assistant":
            return _text(earlier)
        case [*_, Mapping() as message]:
            return _text(message)
        case {"content": [*parts]}:
            return "".join(part.get("text") or "" for part in parts)
        case {"content": str(content)}:
            return content
        case {"role": _} | {"content": None}:
            return ""
    raise InputError(f"a completion is text or a list of chat messages, not {brief(completion)}")


def _legal_values(values: Any) -> dict[str, float]:
    given = values.items() if isinstance(values, Mapping) else ()
    legal = {move: value for move, value in given if value is not None}
    if not legal or not all(isinstance(v, Real) and math.isfinite(v) for v in legal.values()):
        raise InputError(f"a puzzle's values map its moves to numbers, unlike {brief(values)}")
    return {move: float(value) for move, value in legal.items()}
