"""`train` is the command as a function."""

import signal

import numpy as np
import pytest
import torch

from speedgaps_agents import TrainingInterrupted, cli, evaluate, train
from speedgaps_agents.training.config import RunConfig
from speedgaps_agents.training.ppo import PPO
from speedgaps_env import InputError

TINY = {"steps": 256, "ranks": 4, "num_envs": 16, "rollout": 8, "width": 8, "validation_games": 9}


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_it_makes_the_weights_that_the_command_makes_and_prints_nothing(tmp_path, capsys):
    run = train(seed=3, **TINY)
    assert capsys.readouterr() == ("", "")
    flags = [word for n, v in TINY.items() for word in (f"--{n.replace('_', '-')}", str(v))]
    cli.main(["train", "--seed", "3", "--out", "command", *flags])
    name = "weights.safetensors"
    assert (run / name).read_bytes() == (tmp_path / "command" / name).read_bytes()
    assert evaluate(run, games=10, regret=False, ranks=4).agents[0].curve[-1].steps >= 256


def test_it_leaves_the_callers_threads_and_generators_alone():
    def state():
        numpy = np.random.get_state()[1].tolist()  # noqa: NPY002
        return torch.get_num_threads(), torch.get_rng_state().tolist(), numpy

    before = state()
    train(**TINY)
    assert state() == before


def test_ctrl_c_saves_and_then_stops_the_calling_script_too(monkeypatch):
    learn = PPO.learn
    monkeypatch.setattr(PPO, "learn", lambda it: signal.raise_signal(signal.SIGINT) or learn(it))
    with pytest.raises(TrainingInterrupted) as stop:
        train(**TINY)
    monkeypatch.setattr(PPO, "learn", learn)
    assert train(resume=True) == stop.value.folder


@pytest.mark.parametrize("resume", [False, True])
@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ({"learning_rte": 0.1}, "train has no argument 'learning_rte'. Did you mean learning_rate"),
        ({"worker": 2}, "train has no argument 'worker'. Did you mean workers"),
        ({"lr": 0.1}, "train has no argument 'lr'.*learning_rate.*ranks"),
        ({"draw": 3}, "Gaps has no argument 'draw'"),
        ({"teacher": "greedy"}, "teacher is a hyperparameter of distill.*--algo distill"),
        ({"progress": "no"}, "progress must be True or False"),
    ],
)
def test_an_option_that_would_be_dropped_is_refused(resume, option, cause):
    if resume:
        train(**TINY)
    with pytest.raises(InputError, match=cause):
        train(resume=resume, **option)


def test_none_means_the_default_and_numpys_numbers_are_numbers():
    given = TINY | {"steps": np.int64(9), "seed": np.int64(1), "learning_rate": np.float32(0.5)}
    config = RunConfig.load(train(layers=None, teacher=None, workers=1, **given))
    assert (config.seed, config.settings.learning_rate, config.settings.layers) == (1, 0.5, 2)


@pytest.mark.parametrize(
    ("method", "cause"),
    [("wrap = lambda env: env", "wrap"), ("reset = lambda seeds: None", "no memory")],
)
def test_a_teacher_that_cannot_be_asked_about_single_boards_is_refused(
    tmp_path, monkeypatch, method, cause
):
    module = f"teacher_with_{method.split()[0]}"
    source = "def act(observations, masks):\n    return masks.argmax(axis=1)\n"
    (tmp_path / f"{module}.py").write_text(f"{source}act.observation = 'cards'\nact.{method}\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match=cause):
        train(algo="distill", teacher=f"{module}:act", **TINY)
