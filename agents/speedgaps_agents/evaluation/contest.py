"""One id's part of an evaluation: play each agent on its deals, and then judge the game logs."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from msgspec.structs import replace
from tqdm import tqdm

from speedgaps_agents.agent import Player
from speedgaps_agents.evaluation import intervals, protocol
from speedgaps_agents.evaluation.entrants import Entrant
from speedgaps_agents.evaluation.hindsight import Losses, winnable_deals
from speedgaps_agents.evaluation.judge import Findings, Judge
from speedgaps_agents.evaluation.learning import learning_of
from speedgaps_agents.evaluation.play import Played, play
from speedgaps_agents.evaluation.protocol import CHOSEN
from speedgaps_agents.evaluation.regret import Regrets, known_values
from speedgaps_agents.evaluation.results import AgentResult
from speedgaps_agents.language.conversation import converse
from speedgaps_agents.language.transcripts import ReplyStats, Transcripts
from speedgaps_agents.loading.games import offer_for
from speedgaps_agents.oracle import Oracle, is_cheap
from speedgaps_agents.solver.solver import BUDGET
from speedgaps_agents.task import Task
from speedgaps_agents.workers import Workers
from speedgaps_env._core.state import FIRST_TRAINING_DEAL
from speedgaps_env._jit import Numbers
from speedgaps_env.errors import InputError


@dataclass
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

    def __post_init__(self) -> None:
        make_solver = offer_for(self.task.game).solver
        if self.is_judged and make_solver:
            self._judge = Judge(solver=make_solver(self.task.game, BUDGET))
        elif self.is_judged:
            self._judge = Judge(oracle=Oracle.for_game(self.task.game, self.workers))
        else:
            self._judge = Judge()

    def try_out(self, entrant: Entrant) -> None:
        """Raise now what would be raised later, by playing one training deal."""
        if entrant.player is None or entrant.reads_text:  # Replies cost money.
            return
        # A user's agent must also pickle, to reach the workers.
        workers = Workers() if entrant.player.built_in else self.workers
        trial = partial(play, entrant.player, self.task, seed=self.seed)
        try:
            list(workers.map(trial, [np.array([FIRST_TRAINING_DEAL])]))
        except InputError as error:  # The likeliest cause is that it was made for other inputs.
            given = f"It was given the {entrant.player.observation} observation of {self.task}"
            raise InputError(f"{error}. {given}") from error.__cause__

    def result_of(self, entrant: Entrant, transcripts: Transcripts | None) -> AgentResult:
        """Play and judge all deals, and judge the log of the entrant's training."""
        result = AgentResult(
            name=entrant.name,
            task=self.task,
            suite=self.suite,
            track=entrant.track,
            uses_features=self.task.on_features,
        )
        if entrant.player is not None:
            batches = []
            with self._bar(entrant.name, len(self.deals), " games") as bar:
                for batch in self._findings(entrant.player, transcripts):
                    batches.append(batch)
                    bar.update(len(batch.games))
            result = self._with_games(result, entrant.player, Findings.joined(batches))
        if entrant.log is not None:
            # On whichever deals the agent plays now, it learned on the id's own scale.
            oracle = self._judge.oracle if is_cheap(self.task.game) else None
            learning = learning_of(entrant.log, oracle, protocol.scale_of(self.task))
            steps = max(learning.steps, entrant.player.least_steps if entrant.player else 0)
            # Whatever plays, a result with a log stands for the user's own run.
            result = replace(result, learning=learning, training_steps=steps, built_in=False)
        return result

    def _findings(self, player: Player, transcripts: Transcripts | None) -> Iterator[Findings]:
        """Play and judge one batch of deals after the other."""
        if player.observation != "text":
            jobs = ((deals, self._judge_for(deals)) for deals in self._batches())
            yield from self.workers.map(
                partial(_play_and_judge, player, self.task, self.seed), jobs
            )
            return
        # In this process, because a worker that dies would have its replies paid for again.
        assert transcripts is not None
        for talk in converse(player, self.task, self._batches(), self.seed, transcripts):
            judge = self._judge_for(talk.log.outcomes["deal"])
            findings = judge.findings_of(Played(talk.log, talk.seconds))
            findings.games["illegal_actions"] = talk.refused
            yield findings._replace(replies=[talk.replies])

    def _with_games(self, result: AgentResult, player: Player, found: Findings) -> AgentResult:
        games = found.games
        verdict = (
            Regrets.joined(found.regrets).verdict(games, *self._optimum) if found.regrets else None
        )
        return replace(
            result,
            games=games,
            num_games=len(games),
            wins=int(games["won"].sum()),
            illegal_actions=int(games["illegal_actions"].sum()),
            seconds=found.seconds,
            remapped_actions=found.remapped,
            verdict=verdict,
            hindsight=Losses.joined(found.losses).hindsight(games) if found.losses else None,
            replies=ReplyStats.joined(found.replies) if found.replies else None,
            training_steps=player.training_steps,
            curve=player.curve,
            sampled=player.samples,
            uses_features=player.uses_features,
            built_in=player.built_in,
            source=player.source,
            run_id=player.run_id,
            sweep=player.sweep,
        )

    def _batches(self) -> Iterator[Numbers]:
        size = min(self.batch_size, math.ceil(len(self.deals) / self.workers.count))
        for start in range(0, len(self.deals), size):
            yield self.deals[start : start + size]

    def _judge_for(self, deals: Numbers) -> Judge:
        """A solver takes its verdicts on these deals along."""
        if self._judge.solver is None:
            return self._judge
        winnable = {deal: self._winnable[deal] for deal in deals.tolist()}
        return Judge(solver=self._judge.solver, winnable=winnable)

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
        oracle = self._judge.oracle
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


def _play_and_judge(player: Player, task: Task, seed: int, job: tuple[Numbers, Judge]) -> Findings:
    """What a worker does with a batch of deals."""
    deals, judge = job
    return judge.findings_of(play(player, task, deals, seed))
