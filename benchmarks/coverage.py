"""How often the 95% intervals hold: `python benchmarks/coverage.py`. Everything is seeded.

The estimate's interval is tried on samples of real games, whose whole is taken as the truth. The
others are tried on simulated methods. Their seeds differ, and they share their deals, also from one
id to the next.
"""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator, default_rng

from speedgaps_agents import Task, evaluate
from speedgaps_agents.evaluation import AgentResult, Comparison, intervals, protocol
from speedgaps_agents.evaluation.learning import WINDOWS, Learning
from speedgaps_agents.evaluation.records import GAME
from speedgaps_agents.evaluation.regret import Verdict
from speedgaps_agents.evaluation.sweeps import Sweep
from speedgaps_env import LADDER_IDS

TRIALS = 2000
POOL = 20_000
TASKS = [Task(env) for env in LADDER_IDS]
LARGEST_REGRET = 0.4


class Method(NamedTuple):
    """The logit of its chance to play a game well: the mean, and its spread by seed and by deal."""

    mean: float
    by_seed: float
    by_deal: float


METHODS = {
    "steady, 88%": Method(3.2, 0.03, 2.0),
    "unsteady, 84%": Method(2.5, 0.5, 1.5),
    "unsteady, 23%": Method(-1.7, 0.7, 1.0),
    "seeds all alike, 3%": Method(-5.0, 0.0, 2.0),
}
PAIRS = {
    "two steady": ("steady, 88%", "seeds all alike, 3%"),
    "steady and unsteady": ("steady, 88%", "unsteady, 84%"),
    "two unsteady": ("unsteady, 84%", "unsteady, 23%"),
}


def estimate_coverage(pool: AgentResult, games: int, trials: int = TRIALS) -> float:
    verdict = pool.verdict
    generator = default_rng(0)
    held = 0
    for _ in range(trials):
        drawn = generator.integers(pool.num_games, size=games)
        sample = pool.games[drawn]
        sample["deal"] = range(games)  # They stand for different deals.
        regrets = verdict.regrets[drawn]
        low, high = intervals.estimate(sample, regrets, verdict.optimum, verdict.optimum_error)
        held += low <= verdict.estimate <= high
    return held / trials


def win_rate_coverage(games: int, trials: int = TRIALS) -> float:
    """Each trial has a rate of its own, from 0 to 1."""
    generator = default_rng(0)
    rates = generator.random(trials)
    found = [intervals.wilson(wins, games) for wins in generator.binomial(games, rates)]
    low, high = np.transpose(found)
    return float(np.mean((low <= rates) & (rates <= high)))


# Simulated methods


@functools.cache
def chance_of(name: str) -> float:
    method = METHODS[name]
    spread = np.hypot(method.by_seed, method.by_deal)
    logits = default_rng(0).normal(method.mean, spread, 10**7)
    return float(np.mean(1 / (1 + np.exp(-logits))))


def truth_of(name: str, task: Task, metric: str, judged: bool) -> float:
    if metric == "learning":
        return METHODS[name].mean
    scale = protocol.scale_of(task)
    if judged:
        return scale.normalize(scale.ceiling - (1 - chance_of(name)) * LARGEST_REGRET / 2)
    return scale.normalize(chance_of(name))


def simulated(
    name: str, task: Task, runs: int, ease: np.ndarray, judged: bool, generator: Generator
) -> Sweep:
    """Runs on deals of a standard normal `ease`. A game played well is won, or has no regret."""
    method = METHODS[name]
    results = []
    for skill in generator.normal(method.mean, method.by_seed, runs):
        games = np.zeros(len(ease), GAME)
        games["deal"] = range(len(ease))
        games["won"] = generator.logistic(size=len(ease)) < skill + method.by_deal * ease
        regrets = ~games["won"] * generator.uniform(0, LARGEST_REGRET, len(ease))
        curve = np.full((WINDOWS, 2), skill + generator.normal(0, 0.03))
        result = AgentResult(
            name=name,
            task=task,
            suite="test",
            num_games=len(games),
            wins=int(games["won"].sum()),
            games=games,
            verdict=_verdict(regrets, protocol.scale_of(task).ceiling) if judged else None,
            learning=_learning(curve, run_id=generator.bytes(8).hex()),
        )
        results.append(result)
    return Sweep(name, results)


def _verdict(regrets: np.ndarray, optimum: float) -> Verdict:
    unused = {
        "estimate_ci95": (0, 1),
        "optimal_share": 1,
        "regret_by_shuffles": [],
        "costliest": [],
    }
    return Verdict(
        regret=regrets.mean(), regrets=regrets, optimum=optimum, optimum_error=0, **unused
    )


def _learning(curve: np.ndarray, run_id: str) -> Learning:
    unused = {"steps": 0, "games": 0, "regret_curve": None, "why_no_score": ""}
    return Learning(curve=curve, run_id=run_id, saw_test_deals=False, **unused)


def runs_coverage(name: str, runs: int, games: int, trials: int = TRIALS) -> float:
    """For the win rate of a method."""
    generator = default_rng(0)
    held = 0
    for _ in range(trials):
        ease = generator.normal(size=games)
        low, high = simulated(name, TASKS[0], runs, ease, False, generator).ci95
        held += low <= chance_of(name) <= high
    return held / trials


def score_coverage(
    names: tuple[str, ...],
    runs: int,
    ids: int,
    metric: str,
    judged: bool,
    games: int = 200,
    trials: int = TRIALS,
) -> float:
    """For the overall score of one method, or for the difference between two."""
    tasks = {task.env: task for task in TASKS[:ids]}
    truths = [
        np.mean([truth_of(n, task, metric, judged) for task in tasks.values()]) for n in names
    ]
    truth = truths[0] - sum(truths[1:])
    generator = default_rng(0)
    held = 0
    for _ in range(trials):
        shared = generator.normal(size=games)
        methods: dict[str, dict[str, Sweep]] = {name: {} for name in names}
        for env, task in tasks.items():
            ease = 0.6 * shared + 0.8 * generator.normal(size=games)
            for name in names:
                methods[name][env] = simulated(name, task, runs, ease, judged, generator)
        comparison = Comparison(methods, tasks)
        figure = comparison.overall if len(names) == 1 else comparison.difference
        _, (low, high) = figure(*names, metric=metric)
        held += low <= truth <= high
    return held / trials


def rows() -> Iterator[list[str]]:
    sizes = 5, 20, 100, 1000
    yield ["Estimate, by games", *(f"{games:,}" for games in sizes)]
    agents = "random", "greedy", "pretrained-ppo", "pretrained", "search"
    for pool in evaluate(agents, games=POOL, suite="validation"):
        yield [f"`{pool.name}`", *(f"{estimate_coverage(pool, games):.1%}" for games in sizes)]
    yield ["The win rate", *(f"{win_rate_coverage(games):.1%}" for games in sizes)]

    counts = 2, 3, 5, 10
    yield ["Win rate over runs, by runs", *map(str, counts)]
    for name in METHODS:
        for games in 100, 2000:
            found = (f"{runs_coverage(name, runs, games):.1%}" for runs in counts)
            yield [f"{name}, {games:,} games", *found]

    cases = {f"score of {name}": (name,) for name in ("steady, 88%", "unsteady, 84%")}
    cases |= {f"difference of {pair}": names for pair, names in PAIRS.items()}
    measures = {
        "wins": ("final", False),
        "regret": ("final", True),
        "learning": ("learning", False),
    }
    counts = 2, 5
    for ids in 1, 5:
        yield [f"On {ids} of the ids, by runs", *map(str, counts)]
        for case, names in cases.items():
            for measure, (metric, judged) in measures.items():
                found = (f"{score_coverage(names, n, ids, metric, judged):.1%}" for n in counts)
                yield [f"{case}, by {measure}", *found]


if __name__ == "__main__":
    for row in rows():
        print(f"| {' | '.join(row)} |", flush=True)
