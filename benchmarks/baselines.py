"""Train and score the baselines: ordinary learners on the ladder and on the features ids.

Each method has one row of hyperparameters for all its ids, chosen on the validation deals.

    python benchmarks/baselines.py run FOLDER     # every run, and then the tables
    python benchmarks/baselines.py speed          # each ladder learner's steps a second
"""

import runpy
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import gymnasium
import numpy as np
import torch
import tyro
from msgspec.structs import replace
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common.utils import LinearSchedule
from tabulate import tabulate

from speedgaps_agents import Evaluation, compare, evaluate, zoo
from speedgaps_agents.evaluation import protocol
from speedgaps_agents.training import SB3VecEnv
from speedgaps_env import FEATURE_IDS, LADDER_IDS, ids
from speedgaps_env.recording import read_log
from speedgaps_env.wrappers import VectorRecordGames

EXAMPLES = Path(__file__).parents[1] / "examples"
LONGEST_ROLLOUT = 8192
"""A learner finishes the rollout in which it reaches its steps."""


class Run(NamedTuple):
    """What differs between the runs of a method."""

    env_id: str
    seed: int
    steps: int
    log: Path


# The learners. Each trains one run, and returns the agent.


def example(script: str, run: Run, **settings: Any) -> Any:
    """A one-file learner of examples/, with its defaults but for `settings`."""
    names = runpy.run_path(str(EXAMPLES / script))
    args = names["Args"](env_id=run.env_id, seed=run.seed, total_timesteps=run.steps, **settings)
    return names["train"](args, run.log)


def mlp_ppo(run: Run, **settings: Any) -> Any:
    return example("cleanrl_ppo.py", run, **settings)


def reference_ppo(run: Run) -> Any:
    return example(
        "cleanrl_ppo.py",
        run,
        network="reference",
        width=24,
        layers=3,
        num_envs=512,
        learning_rate=0.006,
        ent_coef=0.05,
    )


def pqn(run: Run) -> Any:
    return example("pqn.py", run)


def stable_baselines(
    run: Run, algorithm: Any, reward: str, n_envs: int, learning_rate: float, **settings: Any
) -> Any:
    """Stable-Baselines3 with its 64×64 MLP. The learning rate falls linearly to 0."""
    envs = gymnasium.make_vec(run.env_id, n_envs, reward=reward, autoreset_mode="SameStep")
    model = algorithm(
        "MlpPolicy",
        SB3VecEnv(VectorRecordGames(envs, run.log)),
        learning_rate=LinearSchedule(learning_rate, 0, 1),
        seed=run.seed,
        device="cpu",
        **settings,
    )
    model.learn(run.steps)
    envs.close()
    return model


def maskable_ppo(run: Run) -> Any:
    return stable_baselines(
        run,
        MaskablePPO,
        reward="win",
        n_envs=256,
        n_steps=16,
        batch_size=1024,
        n_epochs=3,
        learning_rate=0.004,
        gamma=1.0,
        gae_lambda=0.5,
        ent_coef=0.03,
    )


def features_ppo(run: Run) -> Any:
    """The recipe for RL Baselines3 Zoo."""
    recipe: dict[str, Any] = dict(zoo.hyperparams[run.env_id])
    del recipe["policy"], recipe["n_timesteps"]
    recipe |= recipe.pop("env_kwargs")
    recipe["learning_rate"] = float(recipe["learning_rate"].removeprefix("lin_"))
    return stable_baselines(run, PPO, **recipe)


def one_fact(run: Run) -> Any:
    """A rule that learns nothing: the first slot that has the most reach, or the best dig."""
    features = gymnasium.make(run.env_id).get_wrapper_attr("game").features
    fact = "most_reach" if ids.plain_id(run.env_id) in ids.GAPS else "best_dig"
    starts_of_slots = len(features.slot_facts) * np.arange(features.slots)
    columns = starts_of_slots + features.slot_facts.index(fact)
    return lambda observations, masks: observations[:, columns].argmax(axis=1)


@dataclass(frozen=True)
class Method:
    name: str
    train: Callable[[Run], Any]
    env_ids: tuple[str, ...] = LADDER_IDS
    track: protocol.Track = "raw"
    learns: bool = True
    """A method that learns nothing has one run, and no log."""


LADDER = {
    "ppo-reference": Method("PPO, ReferenceNetwork", reference_ppo),
    "maskable-ppo": Method("MaskablePPO", maskable_ppo),
    "ppo-mlp": Method("PPO, MLP", mlp_ppo),
    "pqn": Method("PQN", pqn),
}
FEATURES = {
    "ppo-features": Method("PPO, features", features_ppo, FEATURE_IDS, "features"),
    "one-fact": Method("One fact", one_fact, FEATURE_IDS, "open", learns=False),
}
LAMBDAS = {
    f"lambda-{value}": Method(
        f"PPO, MLP, λ {value}", partial(mlp_ppo, gae_lambda=value), ("SpeedGaps4-v0",)
    )
    for value in (0.9, 1)  # Its default is 0.5.
}
METHODS = LADDER | FEATURES | LAMBDAS

if TYPE_CHECKING:
    MethodKey = str
    EnvId = str
    LadderId = str
else:  # The choices that the command line offers.
    MethodKey = Literal[tuple(METHODS)]
    EnvId = Literal[LADDER_IDS + FEATURE_IDS]
    LadderId = Literal[LADDER_IDS]


def run(
    folder: tyro.conf.Positional[Path],
    methods: tuple[MethodKey, ...] = tuple(METHODS),
    env_ids: tuple[EnvId, ...] = LADDER_IDS + FEATURE_IDS,
    seeds: int = protocol.RUNS,
    steps: int = protocol.STEPS,
    suite: protocol.Suite = "test",
    games: int = protocol.GAMES,
) -> None:
    """Make each run that has no result yet, and print the tables.

    Args:
        folder: It gets a result METHOD/ENV_ID-SEED.json.gz for each run.
        methods: Calls with different methods or ids may share a folder at the same time.
        env_ids: Each method runs on those of its own ids that are among these.
        seeds: The runs of a method on an id.
        steps: The steps of a run.
        suite: The deals to score on. Tune on the validation deals.
        games: How many of those deals to play.
    """
    runs = list(_runs(methods, env_ids, seeds))
    if not runs:
        sys.exit(f"none of the methods {', '.join(methods)} runs on {', '.join(env_ids)}")
    for key, env_id, seed in runs:
        method = METHODS[key]
        path = folder / key / f"{env_id}-{seed}.json.gz"
        if path.exists():
            _require_alike(path, steps, suite, games)
            continue
        started = time.process_time()
        with TemporaryDirectory() as temporary:  # So a stopped run leaves nothing behind.
            log = Path(temporary, "log")
            agent = method.train(Run(env_id, seed, steps, log))
            evaluation = evaluate(
                {method.name: agent},
                env_id,
                log=log if method.learns else None,
                track=method.track,
                suite=suite,
                games=games,
            )
        if not method.learns:  # It is a yardstick, as the built-in agents are, and enters no track.
            evaluation = Evaluation([replace(evaluation[method.name], built_in=True)])
        evaluation.save(path)
        score = evaluation[method.name].normalized_score
        seconds = time.process_time() - started
        print(f"{path}: final score {score:.3f}, in {seconds:.0f} s", file=sys.stderr)

    for table in LADDER, FEATURES, LAMBDAS:
        files = {table[key].name: sorted((folder / key).glob("*.json.gz")) for key in table}
        if found := {name: paths for name, paths in files.items() if paths}:
            print(compare(found), end="\n\n")


def _runs(
    keys: tuple[str, ...], env_ids: tuple[str, ...], seeds: int
) -> Iterator[tuple[str, str, int]]:
    """Seed by seed, so that a call which is stopped early has something for every cell."""
    for seed in range(seeds):
        for key in keys:
            method = METHODS[key]
            if method.learns or seed == 0:
                yield from ((key, env_id, seed) for env_id in method.env_ids if env_id in env_ids)


def _require_alike(path: Path, steps: int, suite: str, games: int) -> None:
    """Stop at the result of a trial with other settings, which must not pass for this run's."""
    [result] = Evaluation.load(path)
    trained = result.training_steps or steps
    is_as_long = steps <= trained < steps + LONGEST_ROLLOUT
    if not is_as_long or (result.suite, result.num_games) != (suite, games):
        sys.exit(f"{path} was made with other --steps, --suite or --games: name another folder")


def speed(env_id: LadderId = "SpeedGaps-v0", steps: int = 200_000) -> None:
    """Print the steps that each ladder learner makes in a second of processor time.

    Args:
        env_id: The id to learn.
        steps: The steps of each of three runs. The table has their median.
    """
    rates: dict[str, list[float]] = {method.name: [] for method in LADDER.values()}
    for seed in range(3):
        for method in LADDER.values():
            with TemporaryDirectory() as temporary:
                log = Path(temporary, "log")
                started = time.process_time()
                method.train(Run(env_id, seed, steps, log))
                seconds = time.process_time() - started
                rates[method.name].append(read_log(log).steps / seconds)
    medians = {name: statistics.median(found) for name, found in rates.items()}
    rows = [(name, rate, rate / medians["MaskablePPO"]) for name, rate in medians.items()]
    headers = "Learner", "Steps a second", "Times MaskablePPO's"
    print(tabulate(rows, headers, "pipe", floatfmt=("", ",.0f", ".1f")))


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.distributions.Distribution.set_default_validate_args(False)  # It only costs time.
    tyro.extras.subcommand_cli_from_dict({"run": run, "speed": speed})
