"""One id's part of an evaluation: play each agent on its deals, and then judge the game logs."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from speedgaps_agents.agent import Numbers, Player
from speedgaps_agents.evaluation import intervals, protocol
from speedgaps_agents.evaluation.hindsight import Losses, losses_of, winnable_deals
from speedgaps_agents.evaluation.learning import learning_of
from speedgaps_agents.evaluation.play import Played, play
from speedgaps_agents.evaluation.protocol import CHOSEN, Track
from speedgaps_agents.evaluation.records import GAME
from speedgaps_agents.evaluation.regret import Regrets, known_values, regrets_of
from speedgaps_agents.evaluation.results import AgentResult
from speedgaps_agents.language.conversation import converse
from speedgaps_agents.language.transcripts import ReplyStats, Transcripts
from speedgaps_agents.loading.games import offer_for
from speedgaps_agents.oracle import Oracle, is_cheap
from speedgaps_agents.solver.solver import BUDGET, Solver
from speedgaps_agents.task import Task
from speedgaps_agents.workers import Workers
from speedgaps_env._core.state import FIRST_TRAINING_DEAL, WON
from speedgaps_env.recording import TrainingLog


class Entrant(NamedTuple):
    """One row of an evaluation: a player, the log of its training, or both."""

    name: str
    player: Player | None
    log: TrainingLog | None = None
    track: Track = "open"

    @property
    def reads_text(self) -> bool:
        return self.player is not None and self.player.observation == "text"


@dataclass(frozen=True)
class Contest:
    """The deals of one id, and how they are played and judged.

    Attributes:
        is_judged: Whether the game's oracle judges each move, or its solver each lost game.
    """

    task: Task
    suite: Any
    deals: Numbers
    is_judged: bool
    seed: int
    batch_size: int
    workers: Workers
    progress: bool

    def try_out(self, entrant: Entrant) -> None:
        """Raise now what would be raised later, by playing one training deal."""
        self._oracle  # noqa: B018 - A game may have none.
        if entrant.player is None or entrant.reads_text:  # Replies cost money.
            return
        # A user's agent must also pickle, to reach the workers.
        workers = Workers() if entrant.player.built_in else self.workers
        trial = partial(play, entrant.player, self.task, seed=self.seed)
        list(workers.map(trial, [np.array([FIRST_TRAINING_DEAL])]))

    def result_of(self, entrant: Entrant, transcripts: Transcripts | None) -> AgentResult:
        fields: dict[str, Any] = {"uses_features": self.task.on_features}
        if entrant.player is not None:
            fields |= _declared(entrant.player) | self._measured(entrant.player, transcripts)
        if entrant.log is not None:
            # On whichever deals the agent plays now, it learned on the id's own scale.
            oracle = self._oracle if is_cheap(self.task.game) else None
            learning = learning_of(entrant.log, oracle, protocol.scale_of(self.task))
            fields |= {"learning": learning, "training_steps": learning.steps, "built_in": False}
        return AgentResult(
            name=entrant.name, task=self.task, suite=self.suite, track=entrant.track, **fields
        )

    def _measured(self, player: Player, transcripts: Transcripts | None) -> dict[str, Any]:
        """Play and judge all deals, and give the fields of the result."""
        parts: list[_Judged] = []
        with self._bar(player.name, len(self.deals), " games") as bar:
            for batch in self._play_and_judge(player, transcripts):
                parts.append(batch)
                bar.update(len(batch.games))

        games = np.concatenate([part.games for part in parts])
        fields: dict[str, Any] = {
            "games": games,
            "num_games": len(games),
            "wins": int(games["won"].sum()),
            "illegal_actions": int(games["illegal_actions"].sum()),
            "seconds": sum(part.seconds for part in parts),
            "remapped_actions": sum(part.remapped for part in parts),
        }
        if regrets := [some for part in parts for some in part.regrets]:
            fields["verdict"] = Regrets.joined(regrets).verdict(games, *self._optimum)
        if losses := [some for part in parts for some in part.losses]:
            fields["hindsight"] = Losses.joined(losses).hindsight(games)
        if replies := [part.replies for part in parts if part.replies]:
            fields["replies"] = ReplyStats.joined(replies)
        return fields

    def _play_and_judge(
        self, player: Player, transcripts: Transcripts | None
    ) -> Iterator["_Judged"]:
        if player.observation != "text":
            jobs = ((deals, self._judges_for(deals)) for deals in self._batches())
            yield from self.workers.map(partial(_job, player, self.task, self.seed), jobs)
            return
        # In this process, because a worker that dies would have its replies paid for again.
        assert transcripts is not None
        for talk in converse(player, self.task, self._batches(), self.seed, transcripts):
            judges = self._judges_for(talk.log.outcomes["deal"])
            judged = _judge(Played(talk.log, talk.seconds), judges)
            judged.games["illegal_actions"] = talk.refused
            yield judged._replace(replies=talk.replies)

    def _batches(self) -> Iterator[Numbers]:
        size = min(self.batch_size, math.ceil(len(self.deals) / self.workers.count))
        for start in range(0, len(self.deals), size):
            yield self.deals[start : start + size]

    def _judges_for(self, deals: Numbers) -> "_Judges":
        if self._solver is None:
            return _Judges(self._oracle, None, {})
        return _Judges(None, self._solver, {deal: self._winnable[deal] for deal in deals.tolist()})

    @cached_property
    def _solver(self) -> Solver | None:
        make_solver = offer_for(self.task.game).solver
        return make_solver(self.task.game, BUDGET) if self.is_judged and make_solver else None

    @cached_property
    def _oracle(self) -> Oracle | None:
        if not self.is_judged or self._solver:
            return None
        return Oracle.for_game(self.task.game, self.workers)

    @cached_property
    def _winnable(self) -> dict[int, bool | None]:
        deals = np.unique(self.deals).tolist()
        verdicts = winnable_deals(self.task, deals, BUDGET, self.workers)
        return dict(zip(deals, self._bar("solver", len(deals), " deals", verdicts), strict=True))

    @cached_property
    def _optimum(self) -> tuple[float, float]:
        """Perfect play's chance of winning, and its standard error.

        Chosen deals may be easier or harder than a fresh one, so they have an optimum of their own.
        """
        oracle = self._oracle
        assert oracle is not None
        if self.suite != CHOSEN:
            return oracle.optimum, oracle.optimum_error
        best_values = []
        for deals in self._batches():
            envs = self.task.make_vec(len(deals), observation="cards")
            envs.reset(options={"deal": deals})
            best_values.append(known_values(oracle, envs.states).max(axis=1))
        optima = np.concatenate(best_values)
        size = intervals.effective_size(self.deals)
        error = math.sqrt(optima.var() / (size - 1)) if size > 1 else 1.0
        return float(optima.mean()), math.hypot(error, oracle.optimum_error)

    def _bar(self, name: str, total: int, unit: str, items: Iterable[Any] | None = None) -> Any:
        only_on_a_terminal = None
        disable = only_on_a_terminal if self.progress else True
        return tqdm(items, name, total, leave=False, unit=unit, disable=disable)


def _declared(player: Player) -> dict[str, Any]:
    """The fields of a result that are known before a game is played."""
    return {
        "training_steps": player.training_steps,
        "curve": player.curve,
        "sampled": player.samples,
        "uses_features": player.uses_features,
        "built_in": player.built_in,
        "source": player.source,
        "run_id": player.run_id,
        "sweep": player.sweep,
    }


class _Judges(NamedTuple):
    oracle: Oracle | None
    solver: Solver | None
    winnable: Mapping[int, bool | None]


class _Judged(NamedTuple):
    """One batch of games."""

    games: NDArray[np.void]
    seconds: float
    remapped: int
    regrets: list[Regrets]
    losses: list[Losses]
    replies: ReplyStats | None = None


def _job(player: Player, task: Task, seed: int, batch: tuple[Numbers, _Judges]) -> _Judged:
    """What a worker does with a batch of deals."""
    deals, judges = batch
    return _judge(play(player, task, deals, seed), judges)


def _judge(played: Played, judges: _Judges) -> _Judged:
    illegal_actions = []
    regrets = []
    losses = []
    for log in played.log.parts():
        replay = log.replay()
        illegal_actions.append(np.bincount(log.game_of_action, replay.illegal, len(log.outcomes)))
        if judges.oracle:
            regrets.append(regrets_of(log, replay, judges.oracle))
        if judges.solver:
            losses.append(losses_of(log, replay, judges.solver, judges.winnable))

    outcomes = played.log.outcomes
    games = np.zeros(len(outcomes), GAME)
    for field in "deal", "steps", "placed":
        games[field] = outcomes[field]
    games["won"] = outcomes["result"] == WON
    games["illegal_actions"] = np.concatenate(illegal_actions)
    return _Judged(games, played.seconds, played.remapped, regrets, losses)
