"""The figures of docs/oracle.md. Times are processor time, with the kernels already compiled.

python benchmarks/oracle.py winnable | pruning | games
"""

import time

import numpy as np
import tyro

from speedgaps_agents import make_agent
from speedgaps_agents.evaluation.rollout import Match, play
from speedgaps_agents.oracle.classes import class_lengths
from speedgaps_agents.oracle.depth_first import Numbers, Search
from speedgaps_agents.oracle.transpositions import UNKNOWN
from speedgaps_agents.oracle.value_table import Z95
from speedgaps_agents.task import Task
from speedgaps_agents.workers import Workers

BLAKE_AND_GENT = 0.24902
BATCH = 1000


def winnable(deals: int = 20_000, workers: int = 1) -> None:
    """The share of 13-rank deals that can be won without a redeal, against the published one."""
    results = list(Workers(workers).map(_solve, _batches(deals)))
    classes, visited, seconds = zip(*results, strict=True)
    reached = np.concatenate(classes)
    won = reached == len(class_lengths(13)) - 1
    print(f"winnable: {_share(won)}; unknown: {np.count_nonzero(reached == UNKNOWN)}")
    print(f"Blake and Gent: {BLAKE_AND_GENT:.3%}")
    print(f"a deal: {sum(visited) / deals:,.0f} boards, {1000 * sum(seconds) / deals:.1f} ms")


def pruning(deals: int = 500, ranks: int = 13) -> None:
    """The search against itself with every move tried, on the same deals."""
    answers = []
    for name, prune in ("pruned", True), ("plain", False):
        classes, visited, seconds = _solve(range(deals), ranks, prune)
        print(f"{name:6} {visited / deals:9,.0f} boards {1000 * seconds / deals:8.3f} ms a deal")
        answers.append(classes)
    print(f"different answers: {np.count_nonzero(answers[0] != answers[1])} of {deals:,}")


def games(games: int = 10_000, env: str = "SpeedGaps-v0", agent: str = "oracle") -> None:
    """An agent's win rate on the test deals, and the time that the games take, env included."""
    task = Task(env)
    play(Match(task, make_agent(agent, task.game), range(1)))
    started = time.process_time()
    player = make_agent(agent, task.game)
    won = np.concatenate([play(Match(task, player, part)).games["won"] for part in _batches(games)])
    seconds = time.process_time() - started
    print(f"won: {_share(won)}, in {seconds:.2f} s ({1000 * seconds / games:.3g} ms a game)")


def _batches(count: int) -> list[range]:
    return [range(count)[start : start + BATCH] for start in range(0, count, BATCH)]


def _solve(deals: range, ranks: int = 13, prune: bool = True) -> tuple[Numbers, int, float]:
    """Each deal's class with the most cards placed; the boards visited; the seconds taken."""
    envs = Task(rules={"ranks": ranks, "shuffles": 0}).make_vec(len(deals), observation="cards")
    envs.reset(options={"deal": np.array(deals)})
    values = np.zeros((1, len(class_lengths(ranks))))
    Search(ranks, values).best_classes(envs.states[:1])
    search, started = Search(ranks, values, prune=prune), time.process_time()
    return search.best_classes(envs.states), search.visited, time.process_time() - started


def _share(flags: np.ndarray) -> str:
    return f"{flags.mean():.2%} ± {Z95 * flags.std() / len(flags) ** 0.5:.2%} of {len(flags):,}"


if __name__ == "__main__":
    tyro.extras.subcommand_cli_from_dict({"winnable": winnable, "pruning": pruning, "games": games})
