"""The solver as a judge: which deals can be won, and which move lost a game that could be.

This is not regret. The solver sees every card, and that move may have been the best guess.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.evaluation import intervals
from speedgaps_agents.evaluation.records import Record
from speedgaps_agents.loading.games import offer_for
from speedgaps_agents.oracle import Oracle, has_oracle
from speedgaps_agents.solver.solver import Solver
from speedgaps_agents.task import Task
from speedgaps_agents.workers import Workers
from speedgaps_env._core import snapshot
from speedgaps_env._core.state import WON
from speedgaps_env._jit import Records
from speedgaps_env.errors import InputError
from speedgaps_env.gamelog import GameLog, Replay

UNDECIDED = -1
NO_STEP = 0
EXAMPLES = 6
_DEALS_IN_A_TASK = 200


class LosingMove(NamedTuple):
    """The move after which a deal could no longer be won, and the position before it."""

    deal: int
    step: int
    position: str
    played: str


class Hindsight(Record, frozen=True, kw_only=True):
    """A solver's account of one agent's games, with all cards seen.

    Attributes:
        winnable: `(games,)`: 1 if the deal can be won, 0 if not, and -1 if that is undecided.
        losing_steps: `(games,)`: the step of the plain id, from 1, after which a winnable deal no
            longer was. It is 0 where there was none, and -1 where the solver could not tell.
        examples: The first six losing moves.
        won_of_winnable: The win rate on the winnable deals, or None if there are none.
        won_of_winnable_ci95: The 95% interval of that win rate.
        left_winnable: The lost games that ended while the cards still allowed a win.
    """

    winnable: np.ndarray
    losing_steps: np.ndarray
    examples: list[LosingMove]
    won_of_winnable: float | None
    won_of_winnable_ci95: intervals.Interval | None
    left_winnable: int

    def __post_init__(self) -> None:
        self.require_numbers("winnable", UNDECIDED, 1)
        self.require_numbers("losing_steps", UNDECIDED, 2**31)

    @property
    def winnable_share(self) -> float:
        """The share of all deals that are known to be winnable."""
        return float(np.mean(self.winnable == 1))

    @property
    def undecided_deals(self) -> int:
        """The deals on which the solver's budget ran out."""
        return int(np.sum(self.winnable == UNDECIDED))

    @property
    def lost_by_a_move(self) -> int:
        """The games of winnable deals in which a move left no way to win."""
        return int(np.sum(self.losing_steps > NO_STEP))

    @property
    def undecided_losses(self) -> int:
        """The lost games of winnable deals whose losing move the solver could not tell."""
        return int(np.sum(self.losing_steps == UNDECIDED))


class Losses(NamedTuple):
    """The solver's account of some games, which adds up over batches."""

    winnable: NDArray[np.int8]
    losing_steps: NDArray[np.int32]
    examples: list[LosingMove]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([part.winnable for part in parts]),
            np.concatenate([part.losing_steps for part in parts]),
            [move for part in parts for move in part.examples][:EXAMPLES],
        )

    def hindsight(self, games: NDArray[np.void]) -> Hindsight:
        """The figures of an agent whose `games` these are."""
        is_winnable = self.winnable == 1
        winnable_games = games[is_winnable]
        left_winnable = is_winnable & ~games["won"] & (self.losing_steps == NO_STEP)
        return Hindsight(
            winnable=self.winnable,
            losing_steps=self.losing_steps,
            examples=self.examples,
            won_of_winnable=float(winnable_games["won"].mean()) if is_winnable.any() else None,
            won_of_winnable_ci95=intervals.win_rate(winnable_games) if is_winnable.any() else None,
            left_winnable=int(left_winnable.sum()),
        )


def losses_of(
    log: GameLog, replay: Replay, solver: Solver, verdicts: Mapping[int, bool | None]
) -> Losses:
    """Find the losing move of each lost game whose deal is winnable by `verdicts`."""
    known = [verdicts[deal] for deal in log.outcomes["deal"].tolist()]
    winnable = np.array([UNDECIDED if verdict is None else verdict for verdict in known], np.int8)
    losing_steps = np.zeros(len(known), np.int32)
    examples: list[LosingMove] = []
    ends = np.cumsum(log.lengths)
    for game in np.flatnonzero((winnable == 1) & (log.outcomes["result"] != WON)):
        start = ends[game] - log.lengths[game]
        states = np.concatenate([replay.before[start : ends[game]], replay.last[game : game + 1]])
        step = losing_steps[game] = _losing_step(solver, states)
        if step > NO_STEP and len(examples) < EXAMPLES:
            before = states[step - 1]
            played = log.game.format_action(before, int(log.actions[start + step - 1]))
            position = log.game.write_position(before)
            examples.append(LosingMove(int(before["deal"]), step, position, played))
    return Losses(winnable, losing_steps, examples)


def _losing_step(solver: Solver, states: Records) -> int:
    """By bisection, since no move makes a lost game winnable. The first state is winnable."""
    last_winnable = 0
    first_lost = len(states)
    while first_lost - last_winnable > 1:
        middle = (last_winnable + first_lost) // 2
        winnable = solver.solve(snapshot.take(solver.game, states[middle : middle + 1])).winnable
        if winnable is None:
            return UNDECIDED
        if winnable:
            last_winnable = middle
        else:
            first_lost = middle
    return first_lost if first_lost < len(states) else NO_STEP


def winnable_deals(
    task: Task, deals: Sequence[int], budget: int, workers: Workers
) -> Iterator[bool | None]:
    """For each deal in turn, whether it can be won with all cards seen. None is undecided."""
    if offer_for(task.game).solver:
        decide = partial(_by_solver, task, budget)
    elif has_oracle(task.game) and task.game.rules["shuffles"] == 0:
        decide = partial(_by_oracle, task)
    else:
        raise InputError(
            f"nothing decides whether a deal of {task} can be won. That takes a game with a "
            "solver, or one with an oracle and --shuffles 0"
        )
    starts = range(0, len(deals), _DEALS_IN_A_TASK)
    batches = (deals[start : start + _DEALS_IN_A_TASK] for start in starts)
    return (verdict for batch in workers.map(decide, batches) for verdict in batch)


def _by_solver(task: Task, budget: int, deals: Sequence[int]) -> list[bool | None]:
    make_solver = offer_for(task.game).solver
    assert make_solver is not None
    solver = make_solver(task.game, budget)
    env = task.make(observation="cards")
    verdicts = []
    for deal in deals:
        env.reset(options={"deal": deal})
        verdicts.append(solver.solve(env.get_state()).winnable)
    return verdicts


def _by_oracle(task: Task, deals: Sequence[int]) -> list[bool | None]:
    """With no shuffle to come, every chance is 0 or 1."""
    oracle = Oracle.for_game(task.game)
    env = task.make(observation="cards")
    verdicts: list[bool | None] = []
    for deal in deals:
        values = oracle.action_values(env.reset(options={"deal": deal})[0])
        is_known = 1 in values or not np.isnan(values).any()
        verdicts.append(1 in values if is_known else None)
    return verdicts
