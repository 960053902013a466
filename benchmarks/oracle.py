"""The figures of docs/oracle.md. Times are processor time, with the kernels already compiled.

python benchmarks/oracle.py winnable | rollouts | shortfall
"""

import time

import numpy as np
import tyro

from speedgaps_agents import Oracle, policy_values
from speedgaps_agents.oracle.classes import class_lengths, shuffled
from speedgaps_agents.oracle.depth_first import Search
from speedgaps_agents.oracle.transpositions import UNKNOWN
from speedgaps_agents.oracle.value_table import DEAL, Z95, of_blocked_boards
from speedgaps_agents.task import Task
from speedgaps_agents.workers import Workers
from speedgaps_env._core.state import FIRST_TRAINING_DEAL, LAST_DEAL
from speedgaps_env._jit import Numbers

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


def rollouts(env: str = "SpeedGaps-v0", boards: int = 30, rollouts: int = 256) -> None:
    """How many times fewer rollouts `policy_values` needs by regret than by counting wins."""
    envs = Task(env).make_vec(boards, observation="cards")
    observations, _ = envs.reset(seed=0)
    for agent in "random", "greedy", "pretrained-ppo", "pretrained":
        # With any discount, however slight, it has to count wins.
        by_wins, by_regret = (
            np.nanmean(policy_values(agent, envs, observations, rollouts, gamma)[1] ** 2)
            for gamma in (1 - 1e-12, 1)
        )
        print(f"{agent}: {by_wins / by_regret:.1f} times fewer")


def shortfall(env: str = "BlueMoon-v0", deals: int = 600, samples: int = 20_000) -> None:
    """How much less than its optimum the oracle wins, on shuffles that its table has not seen.

    At each shuffle of best play, the table's entry is compared with what new samples reach.
    """
    table = Oracle.for_game(Task(env).game).table
    game = table.game
    values = of_blocked_boards(table.means, won=1)
    rng = np.random.default_rng(0)
    classes = np.full(deals, DEAL)
    still_playing, total, variance = 1.0, 0.0, 0.0
    for shuffles in range(game.shuffles, -1, -1):
        states = shuffled(game, classes, rng.integers(FIRST_TRAINING_DEAL, LAST_DEAL, len(classes)))
        reached = Search(game.ranks, values[shuffles][None]).best_classes(states)
        if shuffles < game.shuffles:
            excess = still_playing * (table.means[shuffles, classes] - values[shuffles, reached])
            total += excess.mean()
            variance += excess.var() / len(excess)
        blocked = reached[reached != values.shape[1] - 1]
        still_playing *= len(blocked) / len(reached)
        classes = rng.choice(blocked, samples)
    print(f"the oracle wins {total:.2%} ± {Z95 * variance**0.5:.2%} less than {table.optimum:.2%}")


def _batches(count: int) -> list[range]:
    return [range(count)[start : start + BATCH] for start in range(0, count, BATCH)]


def _solve(deals: range, ranks: int = 13) -> tuple[Numbers, int, float]:
    """Each deal's class with the most cards placed; the boards visited; the seconds taken."""
    envs = Task(rules={"ranks": ranks, "shuffles": 0}).make_vec(len(deals), observation="cards")
    envs.reset(options={"deal": np.array(deals)})
    values = np.zeros((1, len(class_lengths(ranks))))
    Search(ranks, values).best_classes(envs.states[:1])
    search = Search(ranks, values)
    started = time.process_time()
    return search.best_classes(envs.states), search.visited, time.process_time() - started


def _share(flags: np.ndarray) -> str:
    return f"{flags.mean():.2%} ± {Z95 * flags.std() / len(flags) ** 0.5:.2%} of {len(flags):,}"


if __name__ == "__main__":
    commands = winnable, rollouts, shortfall
    tyro.extras.subcommand_cli_from_dict({command.__name__: command for command in commands})
