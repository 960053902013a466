"""Lost games in hindsight: whether the cards allowed a win, and which move ended that.

This is no regret. The solver sees every card, and that move may have been the best guess.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.evaluation import intervals
from speedgaps_agents.evaluation.intervals import Interval
from speedgaps_agents.loading.games import offer_for
from speedgaps_agents.solver.solver import BUDGET, Solver
from speedgaps_agents.task import Task
from speedgaps_env.env import SolitaireEnv

UNDECIDED, NO_STEP = -1, 0
EXAMPLES = 6


class LosingMove(NamedTuple):
    deal: int
    step: int
    position: str
    """Before the move."""
    played: str


@dataclass(frozen=True)
class Hindsight:
    """A solver's account of one agent's games."""

    games: NDArray[np.void] = field(repr=False)
    winnable: NDArray[np.int8] = field(repr=False)
    """`(games,)`: 1 if the deal can be won with all cards seen, 0 if not, or -1 for undecided."""
    losing_steps: NDArray[np.int32] = field(repr=False)
    """`(games,)`: the step of the plain id, from 1, after which a winnable deal no longer was.
    It is 0 where there was none, and -1 where the solver could not tell."""
    examples: list[LosingMove]
    """The first few losing moves."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([part.games for part in parts]),
            np.concatenate([part.winnable for part in parts]),
            np.concatenate([part.losing_steps for part in parts]),
            [move for part in parts for move in part.examples][:EXAMPLES],
        )

    @property
    def winnable_share(self) -> float:
        """Of all deals, those known to be winnable."""
        return float(np.mean(self.winnable == 1))

    @property
    def undecided_deals(self) -> int:
        return int(np.sum(self.winnable == UNDECIDED))

    @property
    def won_of_winnable(self) -> float | None:
        """The win rate on the deals known to be winnable, if there are any."""
        won = self.games["won"][self.winnable == 1]
        return float(won.mean()) if len(won) else None

    @property
    def won_of_winnable_ci95(self) -> Interval | None:
        if self.won_of_winnable is None:
            return None
        size = intervals.effective_size(self.games["deal"][self.winnable == 1])
        return intervals.wilson(self.won_of_winnable * size, size)

    @property
    def lost_by_a_move(self) -> int:
        return int(np.sum(self.losing_steps > NO_STEP))

    @property
    def left_winnable(self) -> int:
        """The lost games that ended while the cards still allowed a win."""
        return int(
            np.sum((self.winnable == 1) & ~self.games["won"] & (self.losing_steps == NO_STEP))
        )

    @property
    def undecided_losses(self) -> int:
        """The lost games of winnable deals whose losing move the solver could not tell."""
        return int(np.sum(self.losing_steps == UNDECIDED))


def look_back(
    task: Task,
    games: NDArray[np.void],
    verdicts: Sequence[bool | None],
    moves: NDArray[np.integer],
    on_features: bool,
) -> Hindsight:
    """`verdicts` are the deals', and `moves[step, game]` the actions, as the plain id's."""
    make_solver, env = offer_for(task.game).solver, task.make(observation="cards")
    assert make_solver is not None
    solver = make_solver(task.game, BUDGET)
    winnable = np.array([UNDECIDED if known is None else known for known in verdicts], np.int8)
    steps, examples = np.zeros(len(games), np.int32), list[LosingMove]()
    for game in np.flatnonzero((winnable == 1) & ~games["won"]):
        deal, chosen = int(games["deal"][game]), moves[: games["steps"][game], game].tolist()
        snapshots, actions = _replay(env, deal, chosen, on_features)
        step = steps[game] = _losing_step(solver, snapshots)
        if step > NO_STEP and len(examples) < EXAMPLES:
            env.set_state(snapshots[step - 1])
            played = task.game.format_action(env.state, actions[step - 1])
            examples.append(LosingMove(deal, step, env.position(), played))
    return Hindsight(games, winnable, steps, examples)


def _replay(
    env: SolitaireEnv, deal: int, chosen: list[int], on_features: bool
) -> tuple[list[bytes], list[int]]:
    """A game's snapshots, and the actions between them: those that left no choice too."""
    env.reset(options={"deal": deal})
    snapshots, actions, choices = [env.get_state()], [], iter(chosen)
    while not env.game.engine.is_over(env.state):
        action = _forced(env) if on_features else None
        if action is None and (action := next(choices, None)) is None:
            break
        env.step(action)
        snapshots.append(env.get_state())
        actions.append(action)
    return snapshots, actions


def _forced(env: SolitaireEnv) -> int | None:
    _, masks, moves = env.game.features.observe(np.array([env.state]))
    return int(moves[0, 0]) if masks.sum() == 1 else None


def _losing_step(solver: Solver, snapshots: list[bytes]) -> int:
    """By bisection, since no move makes a lost game winnable. The first snapshot is winnable."""
    won, lost = 0, len(snapshots)
    while lost - won > 1:
        middle = (won + lost) // 2
        winnable = solver.solve(snapshots[middle]).winnable
        if winnable is None:
            return UNDECIDED
        won, lost = (middle, lost) if winnable else (won, middle)
    return lost if lost < len(snapshots) else NO_STEP
