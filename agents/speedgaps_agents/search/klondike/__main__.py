"""Make the shipped values again: `python -m speedgaps_agents.search.klondike`."""

from pathlib import Path

import numpy as np
import safetensors.numpy
import tyro

from speedgaps_agents._io.documents import write_document
from speedgaps_agents.search.klondike import selfplay
from speedgaps_env import ids
from speedgaps_env._core.files import write_atomically
from speedgaps_env._jit.compiler import run_time
from speedgaps_env.errors import one_of
from speedgaps_env.klondike.env import Klondike


def main(env: str, games: int, out: Path = Path("runs/values")) -> None:
    """Learn the values of one id by self-play, and write them into the folder `out`."""
    one_of("env", env, ids.KLONDIKE)
    started = run_time()
    weights = selfplay.learn(Klondike.from_rules(ids.KLONDIKE[env]), games)
    matrices = {"weights": weights.astype(np.float16)}
    write_atomically(out / f"{env}.safetensors", safetensors.numpy.save(matrices))
    command = f"python -m {__package__} --env {env} --games {games}"
    history = {"command": command, "seconds": round(run_time() - started, 1)}
    write_document(out / f"{env}.json", 1, history)


if __name__ == "__main__":
    tyro.cli(main)
