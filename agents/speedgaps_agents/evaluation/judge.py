"""From a batch of played games to what the oracle or the solver finds in their log."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.evaluation.hindsight import Losses, losses_of
from speedgaps_agents.evaluation.play import Played
from speedgaps_agents.evaluation.records import GAME
from speedgaps_agents.evaluation.regret import Regrets, regrets_of
from speedgaps_agents.language.transcripts import ReplyStats
from speedgaps_agents.oracle import Oracle
from speedgaps_agents.solver.solver import Solver
from speedgaps_env._core.state import WON


class Findings(NamedTuple):
    """All that is known of some games. Each list has an item for each part of their logs."""

    games: NDArray[np.void]
    seconds: float
    remapped: int
    regrets: list[Regrets]
    losses: list[Losses]
    replies: list[ReplyStats]

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        return cls(
            games=np.concatenate([batch.games for batch in batches]),
            seconds=sum(batch.seconds for batch in batches),
            remapped=sum(batch.remapped for batch in batches),
            regrets=[part for batch in batches for part in batch.regrets],
            losses=[part for batch in batches for part in batch.losses],
            replies=[part for batch in batches for part in batch.replies],
        )


@dataclass(frozen=True)
class Judge:
    """Reads game logs. With neither an oracle nor a solver, it only counts."""

    oracle: Oracle | None = None
    solver: Solver | None = None
    winnable: Mapping[int, bool | None] = field(default_factory=dict)
    """The solver's verdict on each deal."""

    def findings_of(self, played: Played) -> Findings:
        illegal_actions = []
        regrets = []
        losses = []
        for log in played.log.parts():
            replay = log.replay()
            illegal_actions.append(
                np.bincount(log.game_of_action, replay.illegal, len(log.outcomes))
            )
            if self.oracle:
                regrets.append(regrets_of(log, replay, self.oracle))
            if self.solver:
                losses.append(losses_of(log, replay, self.solver, self.winnable))

        outcomes = played.log.outcomes
        games = np.zeros(len(outcomes), GAME)
        for name in "deal", "steps", "placed":
            games[name] = outcomes[name]
        games["won"] = outcomes["result"] == WON
        games["illegal_actions"] = np.concatenate(illegal_actions)
        return Findings(games, played.seconds, played.remapped, regrets, losses, replies=[])
