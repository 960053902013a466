"""What an evaluation found. Rates are from 0 to 1, and intervals are at 95%."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents._io.documents import versions
from speedgaps_agents.evaluation import intervals, protocol, table
from speedgaps_agents.evaluation.hindsight import Hindsight
from speedgaps_agents.evaluation.intervals import Interval
from speedgaps_agents.evaluation.protocol import Scale
from speedgaps_agents.evaluation.reply_stats import ReplyStats
from speedgaps_agents.oracle.regret import RegretStats
from speedgaps_agents.runs import CurvePoint
from speedgaps_agents.task import Task
from speedgaps_env._core.state import FIRST_TEST_DEAL, FIRST_VALIDATION_DEAL

FIRST_DEAL = {"test": FIRST_TEST_DEAL, "validation": FIRST_VALIDATION_DEAL}
CHOSEN = "chosen"
"""The suite of an evaluation on a list of deals."""
File = str | os.PathLike[str]


@dataclass(frozen=True)
class Verdict:
    """How far an agent is from perfect play."""

    stats: RegretStats = field(repr=False)
    optimum: float
    optimum_error: float
    games: NDArray[np.void] = field(repr=False)

    @property
    def judgement(self) -> RegretStats:
        """`stats`, by its name in release 0.1."""
        return self.stats

    @property
    def regrets(self) -> NDArray[np.float64]:
        """`(games,)`: the sum over each game's moves of the best value minus the chosen one."""
        return self.stats.regret

    @property
    def regret(self) -> float:
        return float(self.regrets.mean())

    @property
    def regret_by_shuffles(self) -> NDArray[np.float64]:
        """`regret`, split by the shuffles that were left."""
        return self.stats.by_shuffles / len(self.regrets)

    @property
    def optimal_share(self) -> float:
        """Of the choices among moves of different value, the share that took a best one."""
        decisions = self.stats.decisions
        return self.stats.optimal / decisions if decisions else 1.0

    @property
    def unknown_decisions(self) -> int:
        return self.stats.unknown

    @property
    def estimate(self) -> float:
        """The chance of winning a fresh deal: the optimum less the regret."""
        return max(self.optimum - self.regret, 0.0)

    @cached_property
    def estimate_ci95(self) -> Interval:
        if (size := intervals.effective_size(self.games["deal"])) < 2:
            return 0.0, 1.0
        losses = intervals.rare_losses(self.regret, float(self.regrets.var(ddof=1)), size)
        won = _wilson(self.games)
        return intervals.estimate(self.optimum, self.optimum_error, self.regret, losses, won)


@dataclass(frozen=True)
class AgentResult:
    """How one agent did."""

    name: str
    games: NDArray[np.void]
    """For each deal: `deal`, `won`, `steps`, `placed` and `illegal_actions`."""
    seconds: float
    """The processor time that the agent took, without compiling."""
    verdict: Verdict | None = None
    """None unless an oracle judged."""
    curve: list[CurvePoint] = field(default_factory=list)
    """Empty unless the agent is a run folder."""
    remapped_actions: int = 0
    """The illegal actions of a model without masks, which were played as the next legal one."""
    sampled: bool = False
    """Whether its actions were drawn from its policy."""
    uses_features: bool = False
    scale: Scale | None = None
    """None on chosen deals, and under rules that no id has."""
    replies: ReplyStats | None = None
    """None unless the agent reads text."""
    hindsight: Hindsight | None = None
    """None unless a solver looked at its games."""

    def __repr__(self) -> str:
        return f"<{self.name}: wins {table.percent(self.win_rate, self.ci95)}>"

    @property
    def num_games(self) -> int:
        return len(self.games)

    @property
    def wins(self) -> int:
        return int(self.games["won"].sum())

    @property
    def win_rate(self) -> float:
        return self.wins / self.num_games

    @cached_property
    def ci95(self) -> Interval:
        return _wilson(self.games)

    @property
    def illegal_actions(self) -> int:
        return int(self.games["illegal_actions"].sum())

    @property
    def score(self) -> float:
        """The most precise figure at hand for its chance of winning."""
        return self.verdict.estimate if self.verdict else self.win_rate

    @property
    def normalized_score(self) -> float | None:
        """The benchmark's score: the win rate's place from random play, 0, to the ceiling, 1."""
        return self.scale.normalize(self.win_rate) if self.scale else None

    def outcomes(self) -> NDArray[np.void] | None:
        """`games`, or None if it comes from a file that did not keep them."""
        return self.games


@dataclass(frozen=True)
class Sweep:
    """Runs that differ only in their seeds."""

    name: str
    runs: list[AgentResult]

    @property
    def scores(self) -> NDArray[np.float64]:
        """The win rates as `(runs, tasks)`, the shape that rliable reads. There is one task."""
        return np.array([[run.win_rate] for run in self.runs])

    @property
    def mean(self) -> float:
        return float(self.scores.mean())

    @cached_property
    def ci95(self) -> Interval:
        """For the method's win rate with a new seed on new deals. One run says nothing of that."""
        known = [games for run in self.runs if (games := run.outcomes()) is not None]
        size, mean_square = float(self.runs[0].num_games), self.mean  # As if all runs agreed.
        if len(known) == len(self.runs):
            size = intervals.effective_size(known[0]["deal"])
            mean_square = float(np.mean(np.mean([games["won"] for games in known], axis=0) ** 2))
        return intervals.over_runs(self.scores[:, 0], size, mean_square)

    @property
    def normalized_score(self) -> float | None:
        scale = self.runs[0].scale
        return scale.normalize(self.mean) if scale else None


@dataclass(frozen=True)
class Evaluation:
    """Some agents' results on the same deals. `evaluation[name]` is one; `print` shows all."""

    task: Task
    suite: str
    seed: int
    agents: list[AgentResult]
    sweeps: list[Sweep]
    """Their runs are among `agents` too."""
    random: AgentResult
    """Random play on the same deals, whether or not it is among `agents`."""
    random_on_validation: float | None = None
    """Its win rate on the deals of the agents' learning curves, if they have any."""
    protocol: int = protocol.VERSION
    versions: dict[str, str] = field(default_factory=versions)

    def __getitem__(self, name: str) -> AgentResult:
        return {agent.name: agent for agent in self.agents}[name]

    def __repr__(self) -> str:
        return table.as_table(self)

    @property
    def games(self) -> int:
        return self.agents[0].num_games

    @property
    def optimum(self) -> float | None:
        """The win rate of perfect play, where an oracle judged."""
        verdict = self.agents[0].verdict
        return verdict.optimum if verdict else None

    def difference(self, agent: AgentResult) -> tuple[float, Interval]:
        """An agent's lead over the first one, deal by deal."""
        first = self.agents[0]
        weight = intervals.effective_size(first.games["deal"]) / self.games
        lead = agent.win_rate - first.win_rate
        return lead, intervals.paired(agent.games["won"], first.games["won"], weight)

    def gap_closed(self, agent: AgentResult) -> float | None:
        """How far it is on the way from random play, 0, to perfect play, 1."""
        if self.optimum is None or self.optimum <= self.random.score:
            return None
        return (agent.score - self.random.score) / (self.optimum - self.random.score)

    def save(self, path: File) -> None:
        """Write all of this, deal by deal, as JSON. A name that ends in `.gz` is compressed."""
        from speedgaps_agents.evaluation import storage

        storage.save(self, Path(path))

    @staticmethod
    def load(path: File) -> "Evaluation | Any":
        """The `Evaluation` that `save` or `--json` wrote, or the `Evaluations` of several ids."""
        from speedgaps_agents.evaluation import storage

        return storage.load(Path(path))


class Evaluations(dict[str, Evaluation]):
    """The same agents on several ids: an `Evaluation` for each."""

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, self.values()))

    def save(self, path: File) -> None:
        """Write them all as one file."""
        from speedgaps_agents.evaluation import storage

        storage.save(self, Path(path))


def _wilson(games: NDArray[np.void]) -> Interval:
    size = intervals.effective_size(games["deal"])
    return intervals.wilson(min(int(games["won"].sum()) * size / len(games), size), size)
