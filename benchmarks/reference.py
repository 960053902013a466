"""Measure the reference results that ship with the package, for `compare --reference`.

Only what has no file is measured, so an interrupted call goes on where it stopped. Delete a file
to measure it afresh, as after a change to its agent. Naming env ids measures only those.
"""

import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from stock import Run

from speedgaps_agents import Evaluation, Task, evaluate, runs, train
from speedgaps_agents.evaluation.comparison import REFERENCE
from speedgaps_agents.loading import built_in
from speedgaps_agents.oracle import is_cheap
from speedgaps_env import ENV_IDS, ids

BUDGET, SEEDS, GAMES = 1_000_000, 5, 10_000
TRAINED_HERE = "PPO, lookahead network"
"""The default run of `train.py`."""


class Stock(NamedTuple):
    """A learner of `stock.py` on one track of one id."""

    learner: str
    track: str
    env: str
    runs: int = 1
    steps: int = BUDGET

    @property
    def name(self) -> str:
        short = f", {self.steps / 1e6:g} M steps" * (self.steps < BUDGET)
        return f"{self.learner}, {self.track}{short}"

    def measure(self) -> Evaluation:
        """It samples its actions if its first run does better so on the validation suite."""
        is_raw = self.track == "raw"
        env, reward = (self.env, "progress") if is_raw else (ids.features_id(self.env), "win")
        zips = [Run(self.learner, env, self.steps, seed, reward).model for seed in range(self.runs)]
        play = partial(evaluate, env=self.env, regret=False, batch_size=2000)
        likeliest, sampled = (
            play(zips[0], games=2000, suite="validation", sample=sample).agents[0].wins
            for sample in (False, True)
        )
        return play({self.name: zips if zips[1:] else zips[0]}, sample=sampled > likeliest)


STOCK = [
    stock
    for track in ("raw", "features")
    for stock in (
        *(
            Stock("PPO", track, env, SEEDS)
            for env in ("SpeedGaps-v0", "BlueMoon-v0", "Klondike-v0")
        ),
        Stock("MaskablePPO", track, "SpeedGaps-v0"),
        Stock("A2C", track, "SpeedGaps-v0"),
        Stock("DQN", track, "SpeedGaps-v0", steps=200_000),
    )
]


def games_for(env: str, agent: str) -> int:
    """Fewer where an agent is slow."""
    if env in ids.KLONDIKE:
        return 3000 if agent == "search" else GAMES
    return GAMES if agent in ("random", "greedy") else 2000


def default_runs() -> Evaluation:
    folder = train(out=runs.RUNS / "reference", seeds=SEEDS, resume=True)
    return evaluate({TRAINED_HERE: runs.sweep_members(folder)}, regret=False)


def measurements(env: str) -> Iterator[tuple[str, Callable[[], Evaluation]]]:
    game = Task(env).game
    if is_cheap(game):
        yield "built-in", partial(evaluate, built_in(game), env)
    else:
        for agent in built_in(game):
            yield agent, partial(evaluate, agent, env, games=games_for(env, agent), regret=False)
    yield from ((stock.name, stock.measure) for stock in STOCK if stock.env == env)
    if env == ids.DEFAULT_ID:
        yield TRAINED_HERE, default_runs


if __name__ == "__main__":
    for env in sys.argv[1:] or ENV_IDS:
        for name, measure in measurements(env):
            path = REFERENCE / env / (re.sub(r"[^a-z0-9]+", "-", name.lower()) + ".json.gz")
            if not path.exists():
                print(f"{name} on {env}", file=sys.stderr)
                measure().save(path)
