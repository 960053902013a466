"""Measure the built-in agents and the default training, for `compare --reference`.

Only what has no file is measured, so an interrupted call goes on where it stopped. Delete a file
to measure it afresh, as after a change to its agent. Naming agents measures only those.
"""

import sys
from tempfile import TemporaryDirectory

from speedgaps_agents import Task, evaluate, train
from speedgaps_agents.evaluation import protocol
from speedgaps_agents.evaluation.comparing import REFERENCE
from speedgaps_agents.loading import BUILT_IN, built_in
from speedgaps_env import ids

DEFAULT_TRAINING = "train.py"
FULL_DECKS = "BlueMoon-v0", "Gaps-v0"


def measure_built_in(agent: str) -> None:
    # Only `random` plays otherwise on a features id.
    for env in ids.all_ids() if agent == "random" else ids.registered:
        path = REFERENCE / agent / f"{env}-0.json.gz"
        if agent in built_in(Task(env).game) and not path.exists():
            print(f"{agent} on {env}", file=sys.stderr)
            is_slow = env in FULL_DECKS and agent not in ("random", "greedy")
            games = protocol.FEWEST_GAMES if is_slow else protocol.GAMES
            evaluate(agent, env, games=games).save(path)


def measure_default_training() -> None:
    for seed in range(protocol.RUNS):
        path = REFERENCE / "train" / f"{ids.DEFAULT_ID}-{seed}.json.gz"
        if not path.exists():
            with TemporaryDirectory() as folder:
                evaluate({DEFAULT_TRAINING: train(out=f"{folder}/run", seed=seed)}).save(path)


if __name__ == "__main__":
    for name in sys.argv[1:] or [*BUILT_IN, DEFAULT_TRAINING]:
        if name == DEFAULT_TRAINING:
            measure_default_training()
        else:
            measure_built_in(name)
