"""The result of one agent, and of several runs of a method. Rates are from 0 to 1."""

import math
from functools import cached_property
from typing import Annotated, Literal

import msgspec
import numpy as np

from speedgaps_agents._io.curves import CurvePoint
from speedgaps_agents.evaluation import intervals, protocol
from speedgaps_agents.evaluation.hindsight import Hindsight
from speedgaps_agents.evaluation.intervals import Estimate, Interval
from speedgaps_agents.evaluation.learning import Learning
from speedgaps_agents.evaluation.protocol import CHOSEN, Scale, Track
from speedgaps_agents.evaluation.records import GAME, Record
from speedgaps_agents.evaluation.regret import Verdict
from speedgaps_agents.language.transcripts import ReplyStats
from speedgaps_agents.loading import BUILT_IN
from speedgaps_agents.task import Task
from speedgaps_env import ids

Count = Annotated[int, msgspec.Meta(ge=0)]


class AgentResult(Record, frozen=True, kw_only=True):
    """How one agent did on one id. Intervals are at 95%.

    Attributes:
        name: The agent's name.
        task: The id, and the rule arguments that replaced its own.
        suite: `"test"`, `"validation"` or `"chosen"`.
        protocol: The version of the protocol that it was evaluated under.
        track: `"raw"`, `"features"` or `"open"`.
        training_steps: The steps that it learned from, by its log or its run folder. Else None.
        num_games: The games that it played. It is 0 for a log that came without an agent.
        wins: The games that it won.
        illegal_actions: The actions that the rules forbade.
        games: For each deal: `deal`, `won`, `steps`, `placed` and `illegal_actions`. None if no
            game was played, or if its file did not keep them.
        seconds: The processor time that the agent took, without compiling.
        verdict: Its regret, and the estimate from that. None unless the oracle judged.
        hindsight: The moves that lost its games. None unless the solver judged.
        learning: Its learning score and curve. None without a log.
        curve: The validation win rates of a run folder, as points of steps, seconds and win rate.
        replies: How many replies could be read. None unless the agent reads text.
        sampled: Whether its actions were drawn from its policy.
        uses_features: Whether it chose among the slots of the features id.
        remapped_actions: The illegal actions of a model that was trained under
            `EveryActionLegal`, which were played as the next legal one.
        built_in: Whether it is a shipped agent under its own name.
        source: Its kind: a built-in name, `"planner"`, `"network"`, or a hash of its code.
        run_id: A hash of a network's weights, which tells its run from all others.
        sweep: The name of the method, if it was listed as one of several runs.
        lead_ci95: The interval of its lead over the first agent, from a file that kept no games.
    """

    name: str
    task: Task
    suite: Literal["test", "validation", "chosen"]
    protocol: int = protocol.VERSION
    track: Track = "open"
    training_steps: Count | None = None
    num_games: Count = 0
    wins: Count = 0
    illegal_actions: Count = 0
    games: np.ndarray | None = msgspec.field(default=None, name="by_deal")
    seconds: float = 0.0
    verdict: Verdict | None = msgspec.field(default=None, name="judged")
    hindsight: Hindsight | None = None
    learning: Learning | None = None
    curve: list[CurvePoint] = msgspec.field(default_factory=list)
    replies: ReplyStats | None = None
    sampled: bool = False
    uses_features: bool = False
    remapped_actions: Count = 0
    built_in: bool = False
    source: str = ""
    run_id: str | None = None
    sweep: str | None = None
    lead_ci95: Interval | None = None

    def __post_init__(self) -> None:
        arrays = [self.games, self.verdict.regrets if self.verdict else None]
        if self.hindsight:
            arrays += [self.hindsight.winnable, self.hindsight.losing_steps]
        adds_up = all(array is None or array.shape == (self.num_games,) for array in arrays)
        if self.games is not None:
            adds_up &= self.games.dtype == GAME and self.games["won"].sum() == self.wins
        if not adds_up or self.wins > self.num_games:
            raise ValueError(f"the deals of {self.name} do not add up to its games and its wins")

    def __repr__(self) -> str:
        return f"<AgentResult of {self.name!r}: {self.wins:,} wins in {self.num_games:,} games>"

    @property
    def win_rate(self) -> float:
        """The share of its games that it won. NaN if it played none."""
        return self.wins / self.num_games if self.num_games else math.nan

    @cached_property
    def ci95(self) -> Interval:
        """The interval of `win_rate`."""
        if self.games is None:
            return intervals.wilson(self.wins, self.num_games)
        return intervals.win_rate(self.games)

    @property
    def scale(self) -> Scale | None:
        """The floor and the ceiling of its score. None on chosen deals and under no id's rules."""
        return None if self.suite == CHOSEN else protocol.scale_of(self.task)

    @property
    def normalized_score(self) -> float | None:
        """The final score: its place between random play, 0, and the ceiling, 1.

        It comes from `verdict.estimate` where the oracle judged, and else from the win rate.
        """
        return self.scale.normalize(chance_of(self)) if self.scale and self.num_games else None

    @property
    def departures(self) -> list[str]:
        """The ways in which this run and its evaluation depart from the benchmark's protocol."""
        too_long = (self.training_steps or 0) > protocol.MOST_STEPS
        is_off_track = self.track == "open" and not (self.task.env in ids.ENV_IDS or self.built_in)
        has_log = self.learning is not None
        knows_the_game = self.source in (*BUILT_IN, "planner") and self.source != "random"
        too_few = 0 < self.num_games < protocol.FEWEST_GAMES
        checks = {
            f"made under protocol {self.protocol}": self.protocol != protocol.VERSION,
            "other rules than the id's": self.task.game != Task(self.task.env).game,
            f"{self.suite} deals": self.suite != "test",
            "no trained agent was played": self.num_games == 0,
            f"fewer than {protocol.FEWEST_GAMES:,} games": too_few,
            f"more than {protocol.STEPS:,} steps": too_long and self.track != "open",
            "the open track, which is the default, lacks this id": is_off_track and has_log,
            "no log, which the track of this id needs": is_off_track and not has_log,
            "a built-in agent that knows the game": self.track != "open" and knows_the_game,
            "trained on test deals": self.learning is not None and self.learning.saw_test_deals,
        }
        return [departure for departure, applies in checks.items() if applies]

    @property
    def meets_protocol(self) -> bool:
        """Whether it has no `departures`."""
        return not self.departures


def lead_of(agent: AgentResult, other: AgentResult) -> Estimate:
    """One win rate less another of the same evaluation, with an interval that is paired by deal."""
    lead = agent.win_rate - other.win_rate
    if agent.games is None or other.games is None:
        return lead, agent.lead_ci95 or (-1.0, 1.0)
    return lead, intervals.paired(agent.games, other.games)


def chance_of(result: AgentResult) -> float:
    """The best measure at hand of an agent's chance of winning."""
    return result.verdict.estimate if result.verdict else result.win_rate
