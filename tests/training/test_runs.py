import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from speedgaps_agents import Task, evaluate, runs
from speedgaps_agents._io.curves import read_curve
from speedgaps_agents.cli import main
from speedgaps_agents.training.config import SETTINGS, RunConfig, tuned_settings
from speedgaps_env import ENV_IDS, FEATURE_IDS, LADDER_IDS
from speedgaps_env.vector import SolitaireVectorEnv


def weights(folder):
    return Path(folder, runs.WEIGHTS).read_bytes()


@pytest.fixture
def stepped(monkeypatch):
    """The deal of each board that is given an action in training, one for each action."""
    deals, step = [], SolitaireVectorEnv.step

    def watched(envs, actions, only=None):
        if envs.autoreset_mode.value == "SameStep":  # Validation does not reset by itself.
            moving = envs.states if only is None else envs.states[only]
            deals.extend(moving["deal"].tolist())
        return step(envs, actions, only=only)

    monkeypatch.setattr(SolitaireVectorEnv, "step", watched)
    return deals


def test_a_run_folder_holds_configuration_versions_curve_weights_and_logs(train, capsys):
    train("--steps 2048 --out run")
    config = json.loads(Path("run/config.json").read_text())
    assert (config["format"], config["env"], config["algo"]) == (3, "SpeedGaps-v0", "ppo")
    assert {"speedgaps", "torch", "sb3-contrib"} <= set(config["versions"])
    halfway, end = read_curve(Path("run"))
    assert 1024 <= halfway.steps < 2048 <= end.steps
    assert len(EventAccumulator("run/tensorboard").Reload().Scalars("validation/win_rate")) == 2
    assert "validation" in capsys.readouterr().err


@pytest.mark.parametrize(
    "flags", ["--algo ppo", "--algo distill", "--env Klondike-v0", "--env SpeedGapsFeatures-v0"]
)
def test_a_step_is_one_action_given_to_one_board(train, stepped, flags):
    train(f"{flags} --steps 1000 --out run")
    assert read_curve(Path("run"))[-1].steps == len(stepped)
    assert runs.training_steps(runs.load_weights(Path("run"))) == len(stepped)
    assert 1000 <= len(stepped) < 2000


def test_the_steps_behind_weights_include_those_of_the_weights_that_they_started_from(
    train, stepped
):
    train("--steps 1000 --out first")
    train("--steps 1000 --init-from first --out second")
    assert runs.training_steps(runs.load_weights(Path("second"))) == len(stepped)


@pytest.mark.parametrize("algo", ["ppo", "distill"])
def test_the_same_seed_gives_the_same_weights_and_another_seed_does_not(train, algo):
    for out, seed in ("a", 0), ("b", 0), ("c", 1):
        train(f"--algo {algo} --steps 256 --seed {seed} --out {out}")
    assert weights("a") == weights("b") != weights("c")


def test_the_recorded_command_trains_the_same_weights(train):
    train("--env Klondike-v0 --no-foundation-return --passes 2 --steps 256 --seed 3 --out a")
    command = runs.load_weights(Path("a")).history[-1]["command"]
    main(["train", *shlex.split(command.replace("--out a", "--out b"))[2:]])
    assert weights("a") == weights("b")
    assert "oracle" not in command


@pytest.mark.parametrize(
    "flags",
    [f"--env {env}" for env in ("SpeedGaps3-v0", "BlueMoon-v0", "Gaps-v0", "KlondikeOnePass-v0")]
    + [
        "--policy mlp",
        "--policy reference --algo distill",
        "--policy reference --env Klondike-v0",
        "--ranks 3 --aces discarded",
        "--env Klondike-v0 --algo distill --teacher greedy",
        "--env Klondike3-v0 --algo distill",
    ],
)
def test_what_was_trained_plays_legally(train, flags):
    train(f"{flags} --steps 128 --out run")
    task = runs.load_weights(Path("run")).task
    assert (
        evaluate("run", task.env, games=10, regret=False, **task.rules)["run"].illegal_actions == 0
    )


@pytest.mark.parametrize("algo", ["ppo", "distill"])
def test_a_short_training_on_the_ladder_beats_greedy(tmp_path, algo):
    flags = f"--env SpeedGaps5-v0 --algo {algo} --steps 50000 --width 16 --layers 2 --num-envs 128"
    flags += " --rollout 16 --batch-size 256 --validations 1 --validation-games 10"
    main(["train", *flags.split(), "--out", str(tmp_path)])
    evaluation = evaluate(["greedy", tmp_path], "SpeedGaps5-v0", games=1000, suite="validation")
    greedy, trained = evaluation.agents
    assert trained.verdict.estimate_ci95[0] > greedy.verdict.estimate_ci95[1]


def test_the_weights_kept_are_the_best_on_the_validation_suite(train):
    train("--steps 4096 --validations 8 --learning-rate 0.3 --out run")
    rates = [point.win_rate for point in read_curve(Path("run"))]
    assert len(set(rates)) > 1
    assert runs.load_weights(Path("run")).history[-1]["validation_win_rate"] == max(rates)


def test_training_meets_no_deal_of_a_suite_and_seeds_share_no_deal(train, stepped):
    train("--steps 2048 --seed 0")
    first = set(stepped)
    stepped.clear()
    train("--steps 2048 --seed 1")
    assert min(first.union(stepped)) >= 2**32
    assert first.isdisjoint(stepped)


def test_num_deals_trains_on_the_first_training_deals_and_no_others(train, stepped):
    train("--steps 256 --num-deals 3 --out run")
    train("--resume --steps 2048 --out run")
    assert set(stepped) == {2**32, 2**32 + 1, 2**32 + 2}
    assert "--num-deals 3" in runs.load_weights(Path("run")).history[-1]["command"]


def test_a_network_starts_on_another_size_from_the_given_weights(train):
    train("--steps 128 --out small")
    train("--env BlueMoon-v0 --init-from small --learning-rate 0 --steps 128 --out large")
    assert weights("large") == weights("small")
    assert len(runs.load_weights(Path("large")).history) == 2


def test_a_sweep_gives_a_mean_an_interval_and_a_runs_by_tasks_array(train, capsys):
    train("--steps 128 --seeds 3 --seed 5 --out sweep")
    train("--steps 128 --seed 6 --out single")
    assert weights("sweep/seed-6") == weights("single")
    main(["evaluate", "--agents", "sweep", "--games", "50", "--json", "s.json"])
    main(["compare", "s.json", "--scores", "s.npz"])
    saved = json.loads(Path("s.json").read_text())
    with np.load("s.npz") as scores:
        assert scores["sweep"].tolist() == [[run["normalized_score"]] for run in saved["agents"]]
    low, high = saved["sweeps"][0]["ci95"]
    assert low <= saved["sweeps"][0]["mean"] <= high
    assert "the mean of 3 runs" in capsys.readouterr().out


def test_evaluation_finds_the_latest_run_of_its_game(train):
    train("--steps 128 --out runs/old")
    train("--steps 128 --out runs/new")
    train("--steps 128 --ranks 4 --out runs/other")
    names = [agent.name for agent in evaluate(games=5).agents]
    assert names == ["random", "greedy", "pretrained-ppo", "pretrained", "runs/new", "oracle"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--steps 0", "steps must be"),
        ("--width 30", "multiple of 4"),
        ("--num-deals 0", "num_deals must be"),
        ("--seed -1", "seed must be"),
        ("--learning-rate nan", "learning_rate must be"),
        ("--env Nope-v0", "env id must be"),
        ("--ranks 99", "ranks must be"),
        ("--draw 3", "Gaps has no argument 'draw'"),
        ("--device abacus", "device 'abacus'"),
        ("--algo distill --env Gaps-v0 --teacher oracle", "has no oracle"),
        ("--init-from nowhere", "nowhere is missing"),
        ("--init-from pretrained", "cannot change"),
        ("--teacher greedy", "teacher is a hyperparameter of distill"),
        ("--algo distill --entropy 0", "entropy is a hyperparameter of ppo"),
        ("--algo distill --gae-lambda 1", "gae_lambda is a hyperparameter of ppo"),
        ("--algo distill --reward win", "reward is a hyperparameter of ppo"),
        ("--env ladder", "a run learns one id"),
        ("--resume", "no run under runs/"),
    ],
)
def test_a_bad_argument_is_named_and_leaves_no_folder(train, flags, cause):
    with pytest.raises(SystemExit, match=cause):
        train(flags)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("algo", SETTINGS)
def test_every_id_has_defaults_for_each_of_its_networks(algo):
    for env in {*LADDER_IDS, *ENV_IDS, *FEATURE_IDS}:
        policies = ["mlp"]
        if env not in FEATURE_IDS:
            policies += "reference", "relational"
        if env not in FEATURE_IDS and not env.startswith("Klondike"):
            policies.append("lookahead")
        for policy in policies:
            settings = tuned_settings(env, algo, {"policy": policy})
            assert RunConfig(Task(env), algo, 0, settings).architecture().width == settings.width
            assert (settings.width >= 64) == (policy == "mlp")
        assert tuned_settings(env, algo, {}) == settings
        assert tuned_settings(env, algo, {"steps": 7}).steps == 7


def test_a_resumed_sweep_gives_new_seeds_the_settings_of_its_runs(train):
    train("--ranks 4 --steps 128 --seeds 2 --out sweep")
    main(["train", "--resume", "--seeds", "3", "--out", "sweep"])
    train("--ranks 4 --steps 128 --seed 2 --out single")
    assert weights("sweep/seed-2") == weights("single")
    with pytest.raises(SystemExit, match="single run"):
        train("--resume --seeds 2 --out single")
