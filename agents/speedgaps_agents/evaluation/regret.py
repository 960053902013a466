"""The oracle as a judge of a game log: what each choice cost."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.evaluation import intervals
from speedgaps_agents.evaluation.records import Record
from speedgaps_agents.oracle import Oracle
from speedgaps_env._jit import Floats, Numbers
from speedgaps_env.gamelog import GameLog, Replay

COSTLIEST = 6
"""How many mistakes a verdict keeps."""
NOISE = 1e-9
"""Values closer than this are equal."""


class Mistake(NamedTuple):
    """A move that was not a best one, with the chance of winning after each of the two."""

    deal: int
    position: str
    played: str
    best: str
    played_value: float
    best_value: float

    @property
    def cost(self) -> float:
        return self.best_value - self.played_value


class Verdict(Record, frozen=True, kw_only=True):
    """How far an agent is from perfect play, by the oracle.

    Attributes:
        regret: The chance of winning that its moves throw away in a game, on average.
        estimate: Its chance of winning: `optimum` less `regret`.
        estimate_ci95: The 95% interval of `estimate`.
        optimal_share: Of the choices that mattered, the share that took a best move.
        optimum: The chance that perfect play wins such a deal.
        optimum_error: The standard error of `optimum`.
        regrets: `(games,)`, the regret of each game. None if the file did not keep the games.
        regret_by_shuffles: `regret`, split by the number of shuffles that were left.
        costliest: Its six costliest mistakes.
        unknown_decisions: Choices that the oracle could not judge. `evaluate` leaves none.
    """

    regret: float
    estimate_ci95: intervals.Interval
    optimal_share: float
    optimum: float
    optimum_error: float
    regrets: np.ndarray | None
    regret_by_shuffles: list[float]
    costliest: list[Mistake]
    unknown_decisions: int = 0

    def __post_init__(self) -> None:
        self.require_numbers("regrets", 0, 100)

    @property
    def estimate(self) -> float:
        return max(self.optimum - self.regret, 0.0)


class Regrets(NamedTuple):
    """The oracle's account of some games, which adds up over batches."""

    by_game: Floats
    by_shuffles: Floats
    decisions: int
    """The choices among moves of different value."""
    optimal: int
    costliest: list[Mistake]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        mistakes = [mistake for part in parts for mistake in part.costliest]
        mistakes.sort(key=lambda mistake: (-mistake.cost, mistake.deal, mistake.position))
        return cls(
            np.concatenate([part.by_game for part in parts]),
            np.sum([part.by_shuffles for part in parts], axis=0),
            sum(part.decisions for part in parts),
            sum(part.optimal for part in parts),
            mistakes[:COSTLIEST],
        )

    def verdict(self, games: NDArray[np.void], optimum: float, optimum_error: float) -> Verdict:
        """The figures of an agent whose `games` these are."""
        decisions = self.decisions + int(games["illegal_actions"].sum())  # None is a best move.
        return Verdict(
            regret=float(self.by_game.mean()),
            estimate_ci95=intervals.estimate(games, self.by_game, optimum, optimum_error),
            optimal_share=self.optimal / decisions if decisions else 1.0,
            optimum=optimum,
            optimum_error=optimum_error,
            regrets=self.by_game.round(9),  # What lies beyond is only noise, and fills files.
            regret_by_shuffles=(self.by_shuffles / len(games)).tolist(),
            costliest=self.costliest,
        )


class Costs(NamedTuple):
    """The chance of winning that a log's games threw away."""

    of_actions: Floats
    """`(actions,)`: the best value less the value of the action."""
    of_endings: Floats
    """`(games,)`: the chance that a game still had when it was cut off."""
    choices: Numbers
    """The indices of the legal actions that had an alternative."""
    values: Floats
    """`(choices, 4)`: the values at those choices, by gap."""


def costs_of(log: GameLog, replay: Replay, oracle: Oracle) -> Costs:
    alternatives = np.count_nonzero(log.game.masks_unchecked(replay.before), axis=1) - 1
    choices = np.flatnonzero((alternatives > 0) & ~replay.illegal)
    values = oracle.values_along_games(replay.before[choices])
    oracle.require_known(values)
    of_actions = np.zeros(len(log.actions))
    played_gaps = log.actions[choices] % values.shape[1]
    of_actions[choices] = values.max(axis=1) - values[np.arange(len(choices)), played_gaps]
    if log.illegal_loses:
        of_actions[replay.illegal] = known_values(oracle, replay.before[replay.illegal]).max(axis=1)
    cut_off = log.outcomes["cut_off"]
    of_endings = np.zeros(len(cut_off))
    of_endings[cut_off] = known_values(oracle, replay.last[cut_off]).max(axis=1)
    return Costs(of_actions, of_endings, choices, values)


def regrets_of(log: GameLog, replay: Replay, oracle: Oracle) -> Regrets:
    costs = costs_of(log, replay, oracle)
    by_game = np.bincount(log.game_of_action, costs.of_actions, len(log.outcomes))
    levels = oracle.game.shuffles + 1
    by_shuffles: Any = np.bincount(replay.before["shuffles"], costs.of_actions, levels)
    by_shuffles = by_shuffles + np.bincount(replay.last["shuffles"], costs.of_endings, levels)

    values = costs.values
    choice_costs = costs.of_actions[costs.choices]
    matters = values.max(axis=1) - values.min(axis=1, where=values >= 0, initial=1) > NOISE
    optimal = matters & (choice_costs <= NOISE)
    worst = _costliest(costs.choices, choice_costs, replay)
    by_action = oracle.values_of_states(replay.before[worst])
    mistakes = [_mistake(log, replay, *pair) for pair in zip(worst, by_action, strict=True)]
    return Regrets(
        by_game + costs.of_endings, by_shuffles, int(matters.sum()), int(optimal.sum()), mistakes
    )


def _costliest(choices: Numbers, costs: Floats, replay: Replay) -> Numbers:
    """The choices that may be among an agent's costliest, whichever batch they are in."""
    mistakes = np.flatnonzero(costs > NOISE)
    deals = replay.before["deal"][choices[mistakes]]
    first = np.lexsort((deals, -costs[mistakes]))[:COSTLIEST]
    # Within a deal, ties go by position. That is known only once a mistake is written out.
    is_candidate = np.isin(deals, deals[first]) & np.isin(costs[mistakes], costs[mistakes[first]])
    return choices[mistakes[is_candidate]]


def known_values(oracle: Oracle, states: NDArray[np.record]) -> Floats:
    """The oracle's action values. A board that is too large for it is an error."""
    values = oracle.values_of_states(states)
    oracle.require_known(values)
    return values


def _mistake(log: GameLog, replay: Replay, index: int, values: Floats) -> Mistake:
    state = replay.before[index]
    played = int(log.actions[index])
    best = int(values.argmax())
    return Mistake(
        deal=int(state["deal"]),
        position=log.game.write_position(state),
        played=log.game.format_action(state, played),
        best=log.game.format_action(state, best),
        played_value=float(values[played]),
        best_value=float(values[best]),
    )
