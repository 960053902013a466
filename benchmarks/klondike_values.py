"""Choose among Klondike values, or depths of search, on the validation suite.

python benchmarks/klondike_values.py Klondike3-v0 --files runs/values/Klondike3-v0.safetensors
python benchmarks/klondike_values.py Klondike3-v0 --outcomes 250 500 --games 4000
"""

import itertools
import math
from pathlib import Path

import tyro

from speedgaps_agents import Task, evaluate
from speedgaps_agents.search.klondike.players import KlondikeSearch
from speedgaps_env._jit.compiler import run_time


def main(
    env: str, /, files: tuple[Path, ...] = (), outcomes: tuple[int, ...] = (0,), games: int = 30_000
) -> None:
    """Print the win rate of each player, and its lead over the first one on the same deals.

    Args:
        env: A Klondike id.
        files: Values or checkpoints that self-play wrote. The shipped values come before them.
        outcomes: How far each of those searches. `pretrained` has 0.
        games: How many validation deals to play.
    """
    first = None
    for file, most in itertools.product([None, *files], outcomes):
        agent = KlondikeSearch(Task(env).game, most, file)
        started = run_time()
        evaluation = evaluate({"player": agent}, env, games=games, suite="validation", regret=False)
        milliseconds = 1000 * (run_time() - started) / games
        won = evaluation["player"].games["won"].astype(int)
        first = won if first is None else first
        lead = 100 * (won - first)
        error = 1.96 * lead.std() / math.sqrt(games)
        print(
            f"{file or 'shipped'}, {most} outcomes: {won.mean():.2%}, "
            f"lead {lead.mean():+.2f} ± {error:.2f} points, {milliseconds:.1f} ms a game",
            flush=True,
        )


if __name__ == "__main__":
    tyro.cli(main)
