"""Playing each agent once on each deal of a suite."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import starmap
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from speedgaps_agents.agent import MAX_SEED, Numbers
from speedgaps_agents.evaluation import intervals, protocol
from speedgaps_agents.evaluation.conversation import converse
from speedgaps_agents.evaluation.hindsight import Hindsight
from speedgaps_agents.evaluation.players import Entries, Player, load_players, task_of_models
from speedgaps_agents.evaluation.reply_stats import ReplyStats
from speedgaps_agents.evaluation.results import (
    CHOSEN,
    FIRST_DEAL,
    AgentResult,
    Evaluation,
    Evaluations,
    File,
    Sweep,
    Verdict,
)
from speedgaps_agents.evaluation.rollout import Match, play
from speedgaps_agents.evaluation.transcripts import Transcripts, keeping
from speedgaps_agents.evaluation.winnable import verdicts
from speedgaps_agents.heuristics.random import RandomAgent
from speedgaps_agents.loading.games import offer_for
from speedgaps_agents.oracle import Oracle, is_cheap
from speedgaps_agents.oracle.regret import RegretStats
from speedgaps_agents.solver.solver import BUDGET
from speedgaps_agents.task import Task
from speedgaps_agents.workers import Workers
from speedgaps_env._core.state import checked_deals
from speedgaps_env.errors import InputError, one_of, true_or_false, whole_number
from speedgaps_env.ids import DEFAULT_ID

Suite = Literal["test", "validation"]

GAMES, MAX_GAMES, MAX_BATCH = 10_000, 10_000_000, 65_536


class _Unnamed(str):
    """The default id. It gives way to the id that a live model was trained on."""


_UNNAMED = _Unnamed(DEFAULT_ID)


def evaluate(
    agents: Entries = (),
    env: str | Sequence[str] = _UNNAMED,
    *,
    games: int = GAMES,
    suite: Suite = "test",
    deals: ArrayLike | None = None,
    sample: bool = False,
    regret: bool | None = None,
    seed: int = 0,
    batch_size: int = 1000,
    workers: Workers | None = None,
    progress: bool = False,
    transcripts: File | None = None,
    **rules: Any,
) -> Evaluation | Any:
    """Play each agent once on each of a suite's first `games` deals.

    Args:
        agents: Names as `make_agent` takes them, folders of several runs, agents, functions of
            `(observations, masks)` or live Stable-Baselines3 models. A mapping gives them names,
            and a list in it is the runs of one method. By default the baselines, the shipped
            agents, the latest run and, where it is cheap, the oracle.
        env: An env id, or a list of them. `rules` are rule arguments that replace its own.
        deals: Play exactly these, in order, in place of a suite.
        sample: Whether networks draw their actions, in place of taking the likeliest.
        regret: Whether the oracle judges each move. By default it does where that is cheap. In a
            game with a solver, True has the lost games looked at in hindsight.
        seed: For the agents that need chance.
        batch_size: The most boards that an agent gets at once. No result depends on it.
        workers: Where to play. No result depends on it.
        progress: Whether to show a progress bar on a terminal.
        transcripts: A file that gets each prompt and reply of the agents that read text. Replies
            that it already has are not asked for again.

    Returns:
        An `Evaluation`; for a list of ids, `Evaluations`, a dict with one for each.
    """
    numbers, workers = _deals(games, suite, deals), workers or Workers()
    seed, sample = whole_number("seed", seed, 0, MAX_SEED), true_or_false("sample", sample)
    size = whole_number("batch_size", batch_size, 1, MAX_BATCH)
    size, name = min(size, -(-len(numbers) // workers.count)), suite if deals is None else CHOSEN
    contests = []
    for task in _tasks(agents, env, rules):  # Everything is loaded before anything is played.
        judged = is_cheap(task.game) if regret is None else regret
        solved = bool(judged and offer_for(task.game).solver)
        oracle = Oracle.for_game(task.game, workers) if judged and not solved else None
        contest = _Contest(task, name, numbers, oracle, solved, seed, size, workers, progress)
        contests.append((contest, load_players(agents, task, seed, sample)))
    reads_text = any(p.agent.observation == "text" for _, players in contests for p in players)
    with keeping(transcripts, reads_text) as kept:
        found = Evaluations({c.task.env: c.run(players, kept) for c, players in contests})
    return found if isinstance(env, list | tuple) else next(iter(found.values()))


def _tasks(agents: Entries, env: Any, rules: dict[str, Any]) -> list[Task]:
    if env is _UNNAMED and (trained := task_of_models(agents)):
        return [Task(trained.env, trained.rules | rules)]
    tasks = [Task(one, rules) for one in (env if isinstance(env, list | tuple) else [env])]
    if not tasks or len({task.env for task in tasks}) < len(tasks):
        raise InputError(f"env must name one id or more, each once, not {env}")
    return tasks


def _deals(games: int, suite: Suite, deals: ArrayLike | None) -> Numbers:
    one_of("suite", suite, FIRST_DEAL)
    games = whole_number("games", games, 1, MAX_GAMES)
    if deals is None:
        return FIRST_DEAL[suite] + np.arange(games)
    chosen = checked_deals(deals)
    if suite != "test" or games not in (GAMES, len(chosen)):
        raise InputError("chosen deals take the place of a suite: leave out games and suite")
    whole_number("the number of deals", len(chosen), 1, MAX_GAMES)
    return chosen


@dataclass(frozen=True)
class _Contest:
    """The deals of one id, and how they are played."""

    task: Task
    suite: str
    deals: Numbers
    oracle: Oracle | None
    in_hindsight: bool
    seed: int
    batch_size: int
    workers: Workers
    progress: bool

    def run(self, players: list[Player], transcripts: Transcripts | None) -> Evaluation:
        results = [
            self._result(player, self.oracle, self.in_hindsight, transcripts) for player in players
        ]
        chance, random, sweeps = RandomAgent(self.task.game, self.seed), None, defaultdict(list)
        for player, found in zip(players, results, strict=True):
            if player.agent == chance:
                random = found
            if player.sweep is not None:
                sweeps[player.sweep].append(found)
        judge = self.oracle if is_cheap(self.task.game) else None
        random = random or self._result(Player("random", chance), judge, False)
        on_validation = self._random_on_validation(players)
        swept = [*starmap(Sweep, sweeps.items())]
        return Evaluation(self.task, self.suite, self.seed, results, swept, random, on_validation)

    def _result(
        self,
        player: Player,
        oracle: Oracle | None,
        in_hindsight: bool,
        transcripts: Transcripts | None = None,
    ) -> AgentResult:
        agent, parts, hidden = player.agent, [], None if self.progress else True
        known = self._winnable if in_hindsight else {}
        matches = (
            Match(self.task, agent, some, oracle, self.seed, [known[d] for d in some if known])
            for some in self._batches()
        )
        if transcripts and agent.observation == "text":
            played = converse(player.name, matches, transcripts)
        else:
            played = self.workers.map(play, matches)
        total = len(self.deals)
        with tqdm(desc=player.name, total=total, unit=" games", leave=False, disable=hidden) as bar:
            for part in played:
                parts.append(part)
                bar.update(len(part.games))
        games, verdict = np.concatenate([part.games for part in parts]), None
        if oracle:
            stats = RegretStats.joined([part.stats for part in parts if part.stats])
            verdict = Verdict(stats, *self._optimum, games)
        replies = [part.replies for part in parts if part.replies]
        looks_back = [part.hindsight for part in parts if part.hindsight]
        return AgentResult(
            player.name,
            games,
            sum(part.seconds for part in parts),
            verdict,
            player.curve,
            remapped_actions=sum(part.remapped for part in parts),
            sampled=getattr(agent, "sampled", False),
            uses_features=agent.observation == "features" or getattr(agent, "among_slots", False),
            scale=None if self.suite == CHOSEN else protocol.scale_of(self.task),
            replies=ReplyStats.joined(replies) if replies else None,
            hindsight=Hindsight.joined(looks_back) if looks_back else None,
        )

    def _batches(self) -> Iterator[Numbers]:
        for start in range(0, len(self.deals), self.batch_size):
            yield self.deals[start : start + self.batch_size]

    @cached_property
    def _winnable(self) -> dict[int, bool | None]:
        deals, hidden = np.unique(self.deals).tolist(), None if self.progress else True
        solved = verdicts(self.task, deals, BUDGET, self.workers)
        bar = tqdm(solved, "solver", len(deals), leave=False, unit=" deals", disable=hidden)
        return dict(zip(deals, bar, strict=True))

    @cached_property
    def _optimum(self) -> tuple[float, float]:
        """And its standard error. Chosen deals may be easier or harder than a fresh one."""
        assert self.oracle is not None
        if self.suite != CHOSEN:
            return self.oracle.optimum, self.oracle.optimum_error
        best = []
        for deals in self._batches():
            envs = self.task.make_vec(len(deals), observation="cards")
            values = self.oracle.action_values(envs.reset(options={"deal": deals})[0])
            best.append(np.nan_to_num(values, nan=self.oracle.optimum, neginf=0).max(axis=1))
        starts, size = np.concatenate(best), intervals.effective_size(self.deals)
        luck = math.sqrt(starts.var() / (size - 1)) if size > 1 else 1.0
        return float(starts.mean()), math.hypot(luck, self.oracle.optimum_error)

    def _random_on_validation(self, players: list[Player]) -> float | None:
        if not (games := max(player.curve_games for player in players)):
            return None
        played = play(
            Match(
                self.task, RandomAgent(self.task.game, self.seed), _deals(games, "validation", None)
            )
        )
        return float(played.games["won"].mean())
