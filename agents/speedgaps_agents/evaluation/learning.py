"""The learning curve of a training run, from its game log.

A curve of finished games is biased at both ends, because the games that end first are not typical.
So each window of steps is read as demographers read a year, by a life table. The *age* of a step
is its place in its game. For each age, the window's steps give the mean gain and the share of games
that end there. A game's expected total is the sum of those gains, each weighted by the chance of
lasting that long. Unfinished games count for the steps that they have.

The gain is 1 for a winning step. Where the oracle judges it is minus the step's regret, which
measures the same chance with far less noise.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.evaluation.protocol import Scale
from speedgaps_agents.evaluation.records import Record
from speedgaps_agents.evaluation.regret import costs_of
from speedgaps_agents.oracle import Oracle
from speedgaps_env._core.state import FIRST_VALIDATION_DEAL, PLAYING, WON
from speedgaps_env._jit import Floats, Numbers
from speedgaps_env.gamelog import GameLog
from speedgaps_env.recording import TrainingLog

WINDOWS = 20


class Learning(Record, frozen=True, kw_only=True):
    """How a learner played while it learned.

    Attributes:
        steps: The actions that it gave to its boards.
        games: The games that it finished.
        score: The learning score: the mean of `curve`'s scores. None if there is no curve.
        curve: `(20, 2)`: the steps at the end of each window, and the score within the window.
        regret: Its cumulative regret: the wins that its moves threw away in those games. A learner
            that wastes steps finishes fewer, so rank methods by `score`, which is this regret for
            each game. None unless the oracle judged.
        regret_curve: `(20, 2)`: the steps, and the cumulative regret up to there.
        why_no_score: The reason, if there is no score.
        saw_test_deals: Whether it trained on a deal of the test suite.
        run_id: The random name that its log has given the run.
    """

    steps: int
    games: int
    curve: np.ndarray | None
    regret_curve: np.ndarray | None
    why_no_score: str
    saw_test_deals: bool
    run_id: str

    def __post_init__(self) -> None:
        for field in "curve", "regret_curve":
            self.require_numbers(field, -np.inf, np.inf)
            if np.shape(getattr(self, field)) not in ((), (WINDOWS, 2)):
                raise ValueError(f"{field} must have {WINDOWS} rows of two numbers")

    def __repr__(self) -> str:
        return f"Learning(steps={self.steps}, score={self.score}, regret={self.regret})"

    @property
    def score(self) -> float | None:
        return None if self.curve is None else float(self.curve[:, 1].mean())

    @property
    def regret(self) -> float | None:
        return None if self.regret_curve is None else float(self.regret_curve[-1, 1])


class _Steps(NamedTuple):
    """An array with an element for each step of a log's games."""

    times: Numbers
    ages: Numbers
    gains: Floats
    ends_game: NDArray[np.bool_]


def learning_of(log: TrainingLog, oracle: Oracle | None, scale: Scale | None) -> Learning:
    """Judge the games of a training run: by regret if there is an oracle, and else by wins."""
    steps = _steps_of(log, oracle)
    edges = np.linspace(0, log.steps, WINDOWS + 1).round().astype(np.int64)
    games = int(steps.ends_game.sum())

    regret_curve = None
    if oracle is not None:
        windows = np.searchsorted(edges, steps.times, "right") - 1
        regrets = -np.bincount(windows, steps.gains, WINDOWS)
        regret_curve = np.column_stack([edges[1:], regrets.cumsum() + 0.0])

    curve = None
    why_no_score = ""
    if scale is None:
        why_no_score = "its rules are no id's"
    elif log.on_chosen_deals or log.from_positions:
        why_no_score = "it learned on chosen deals, which may be easier than others"
    elif log.steps < WINDOWS or not _saw_games_end(steps):
        why_no_score = "too few of its games were played to their end"
    else:
        chances = _expected_totals(steps, edges) + (oracle.optimum if oracle else 0)
        curve = np.column_stack([edges[1:], scale.normalize(chances)])
    return Learning(
        steps=log.steps,
        games=games,
        curve=curve,
        regret_curve=regret_curve,
        why_no_score=why_no_score,
        saw_test_deals=log.lowest_deal < FIRST_VALIDATION_DEAL,
        run_id=log.run_id,
    )


def _steps_of(log: TrainingLog, oracle: Oracle | None) -> _Steps:
    outcomes = log.games.outcomes
    counts = outcomes["steps"].astype(np.int64)
    last_steps = np.cumsum(counts) - 1
    ages = np.arange(counts.sum()) - np.repeat(last_steps + 1 - counts, counts)
    ends_game = np.zeros(len(ages), bool)
    ends_game[last_steps] = (outcomes["result"] != PLAYING) | outcomes["cut_off"]
    gains = [_gains(part, oracle) for part in log.games.parts()]
    return _Steps(log.times, ages, np.concatenate([np.empty(0), *gains]), ends_game)


def _gains(log: GameLog, oracle: Oracle | None) -> Floats:
    replay = log.replay()  # Without an oracle too, since it checks the log.
    last_steps = np.cumsum(log.outcomes["steps"]) - 1
    if oracle is None:
        gains = np.zeros(last_steps[-1] + 1)
        gains[last_steps] = log.outcomes["result"] == WON
        return gains
    costs = costs_of(log, replay, oracle)
    gains = -costs.of_actions[log.is_step]  # The other moves left no choice, and cost nothing.
    gains[last_steps] -= costs.of_endings
    return gains


def _saw_games_end(steps: _Steps) -> bool:
    """Whether games that outlast all those of the log are rare enough to leave out."""
    games = steps.ends_game.sum()
    if games == 0:
        return False
    end_rates = np.bincount(steps.ages, steps.ends_game) / np.bincount(steps.ages)
    outlasting = np.prod(1 - end_rates)
    return bool(outlasting <= max(0.01, min(3 / games, 0.25)))


def _expected_totals(steps: _Steps, edges: Numbers) -> Floats:
    """For each window, the total gain of a game that is played as in that window."""
    total_steps = edges[-1]
    keys = steps.ages * total_steps + steps.times
    order = np.argsort(keys)
    ages = np.arange(steps.ages.max() + 1)[:, None]
    # In the sorted steps, those of one age and window are a run, from `first` to `last`.
    bounds = np.searchsorted(keys[order], ages * total_steps + edges)
    first, last = bounds[:, :-1], bounds[:, 1:]

    # Boards that start together reach an age together, so a window may lack that age. It then
    # borrows the steps of the age that are nearest in time, up to half of an even share.
    lowest, highest = bounds[:, :1], bounds[:, -1:]
    wanted = np.ceil((highest - lowest) / (2 * WINDOWS)).astype(np.int64)
    counts = np.maximum(last - first, wanted)
    first = np.clip((first + last - counts) // 2, lowest, highest - counts)

    def means(values: NDArray[np.generic]) -> Floats:
        sums = np.concatenate([[0], np.cumsum(values[order])])
        return (sums[first + counts] - sums[first]) / counts

    lasting = np.cumprod(1 - means(steps.ends_game), axis=0)
    reaching = np.vstack([np.ones(WINDOWS), lasting[:-1]])
    return (reaching * means(steps.gains)).sum(axis=0)
