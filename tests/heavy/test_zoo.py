"""The shipped hyperparameters, in the real RL Baselines3 Zoo."""

import sys

import pytest

from speedgaps_agents import evaluate
from speedgaps_env.recording import read_log
from tests.heavy.support import run

ENV = "SpeedGapsFeatures-v0"


def test_the_zoo_trains_a_model_that_evaluate_finds_better_than_greedy(tmp_path):
    flags = f"--algo ppo --env {ENV} --gym-packages speedgaps_env --conf-file speedgaps_agents.zoo"
    flags += " --n-timesteps 40000 --seed 0 --device cpu"
    run(sys.executable, "-m", "rl_zoo3.train", *flags.split(), cwd=tmp_path)
    model = tmp_path / f"logs/ppo/{ENV}_1/{ENV}.zip"
    greedy, trained = evaluate(["greedy", model], games=1000, suite="validation").agents
    assert trained.verdict.estimate_ci95[0] > greedy.verdict.estimate_ci95[1]


@pytest.mark.parametrize("vec_env", ["dummy", "subproc"])
def test_a_log_has_the_zoos_training_steps_and_none_of_its_evaluation(tmp_path, vec_env):
    flags = f"--algo ppo --env {ENV} --gym-packages speedgaps_env --conf-file speedgaps_agents.zoo"
    flags += f" --n-timesteps 512 --eval-freq 128 --vec-env {vec_env} --device cpu"
    flags += " --hyperparams n_envs:2 batch_size:64"
    wrapper = "env_wrapper:[{'speedgaps_env.wrappers.RecordGames':{'folder':'games'}}]"
    printed = run(sys.executable, "-m", "rl_zoo3.train", *flags.split(), wrapper, cwd=tmp_path)
    assert printed.count("Eval num_timesteps") == 4
    log = read_log(tmp_path / "games")
    assert log.steps == len(log.times) == 512
    log.games.replay()
