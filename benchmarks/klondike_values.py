"""Compare Klondike values that self-play wrote with the shipped ones, on the validation suite.

python benchmarks/klondike_values.py Klondike3-v0 runs/values/Klondike3-v0.safetensors
"""

import math
from pathlib import Path

import tyro

from speedgaps_agents import Task, evaluate
from speedgaps_agents.search.klondike.players import KlondikeSearch


def main(env: str, files: list[Path], /, games: int = 30_000, outcomes: int = 0) -> None:
    """Print each file's win rate, and its lead over the shipped values on the same deals.

    Args:
        env: A Klondike id.
        files: Values, or checkpoints.
        games: How many validation deals to play.
        outcomes: How far to search. `pretrained` has 0.
    """
    game = Task(env).game
    agents = {"shipped": KlondikeSearch(game, outcomes)}
    agents |= {str(file): KlondikeSearch(game, outcomes, file) for file in files}
    evaluation = evaluate(agents, env, games=games, suite="validation", regret=False)
    for name in agents:
        won = evaluation[name].games["won"].astype(int)
        lead = won - evaluation["shipped"].games["won"]
        error = 1.96 * lead.std() / math.sqrt(games)
        print(f"{name}: {won.mean():.2%}, lead {100 * lead.mean():+.2f} ± {100 * error:.2f} points")


if __name__ == "__main__":
    tyro.cli(main)
