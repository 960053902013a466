import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from speedgaps_agents import Task, evaluate, runs
from speedgaps_agents.cli import main
from speedgaps_agents.training import loop
from speedgaps_agents.training.config import Settings
from speedgaps_env import ENV_IDS


def weights(folder):
    return Path(folder, runs.WEIGHTS).read_bytes()


def test_a_run_folder_holds_configuration_versions_curve_weights_and_logs(train, capsys):
    train("--steps 512 --out run")
    config = json.loads(Path("run/config.json").read_text())
    assert (config["format"], config["env"], config["algo"]) == (2, "SpeedGaps-v0", "ppo")
    assert {"speedgaps", "torch", "sb3-contrib"} <= set(config["versions"])
    assert [point.steps for point in runs.read_curve(Path("run"))] == [256, 512]
    assert len(EventAccumulator("run/tensorboard").Reload().Scalars("validation/win_rate")) == 2
    assert "validation" in capsys.readouterr().err


@pytest.mark.parametrize("algo", ["ppo", "distill"])
def test_the_same_seed_gives_the_same_weights_and_another_seed_does_not(train, algo):
    for out, seed in ("a", 0), ("b", 0), ("c", 1):
        train(f"--algo {algo} --steps 256 --seed {seed} --out {out}")
    assert weights("a") == weights("b") != weights("c")


def test_the_recorded_command_trains_the_same_weights(train):
    train("--env Klondike-v0 --no-foundation-return --passes 2 --steps 256 --seed 3 --out a")
    command = runs.load_weights(Path("a")).history[-1]["command"]
    main(["train", *shlex.split(command)[2:], "--out", "b"])
    assert weights("a") == weights("b")
    assert "oracle" not in command


@pytest.mark.parametrize(
    "flags",
    [f"--env {env}" for env in ENV_IDS]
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
def test_a_short_training_beats_greedy(tmp_path, algo):
    flags = f"--algo {algo} --steps 50000 --width 16 --layers 2 --num-envs 128 --rollout 16"
    flags += " --batch-size 256 --validations 1 --validation-games 10"
    main(["train", *flags.split(), "--out", str(tmp_path)])
    greedy, trained = evaluate(["greedy", tmp_path], games=1000, suite="validation").agents
    assert trained.verdict.estimate_ci95[0] > greedy.verdict.estimate_ci95[1]


def test_the_weights_kept_are_the_best_on_the_validation_suite(train):
    train("--steps 1024 --validations 8 --learning-rate 0.3 --out run")
    rates = [point.win_rate for point in runs.read_curve(Path("run"))]
    assert len(set(rates)) > 1
    assert runs.load_weights(Path("run")).history[-1]["validation_win_rate"] == max(rates)


def test_training_meets_no_deal_of_a_suite_and_seeds_share_no_deal(train, monkeypatch):
    deals = {0: set(), 1: set()}
    advance = loop._Run.advance

    def watched(run):
        deals[run.config.seed] |= set(run.learner.envs.states["deal"].tolist())
        advance(run)

    monkeypatch.setattr(loop._Run, "advance", watched)
    train("--steps 512 --seeds 2")
    assert min(deals[0] | deals[1]) >= 2**32
    assert not deals[0] & deals[1]


def test_num_deals_trains_on_the_first_training_deals_and_no_others(train, monkeypatch):
    deals, advance = set(), loop._Run.advance

    def watched(run):
        advance(run)
        deals.update(run.learner.envs.states["deal"].tolist())

    monkeypatch.setattr(loop._Run, "advance", watched)
    train("--steps 256 --num-deals 3 --out run")
    train("--resume --steps 512 --out run")
    assert deals == {2**32, 2**32 + 1, 2**32 + 2}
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
    main(
        ["evaluate", "--agents", "sweep", "--games", "50", "--scores", "s.npz", "--json", "s.json"]
    )
    saved = json.loads(Path("s.json").read_text())
    with np.load("s.npz") as scores:
        assert scores["sweep"].tolist() == [[agent["win_rate"]] for agent in saved["agents"]]
        assert saved["sweeps"][0]["mean"] == pytest.approx(scores["sweep"].mean())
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
        ("--resume", "no run under runs/"),
    ],
)
def test_a_bad_argument_is_named_and_leaves_no_folder(train, flags, cause):
    with pytest.raises(SystemExit, match=cause):
        train(flags)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("env", ENV_IDS)
@pytest.mark.parametrize("algo", ["ppo", "distill"])
def test_the_command_line_outranks_the_tuned_defaults(env, algo):
    assert Settings.tuned(Task(env), algo, {}).steps > 7
    assert Settings.tuned(Task(env), algo, {"steps": 7}).steps == 7


def test_a_resumed_sweep_gives_new_seeds_the_settings_of_its_runs(train):
    train("--ranks 4 --steps 128 --seeds 2 --out sweep")
    main(["train", "--resume", "--seeds", "3", "--out", "sweep"])
    train("--ranks 4 --steps 128 --seed 2 --out single")
    assert weights("sweep/seed-2") == weights("single")
    with pytest.raises(SystemExit, match="single run"):
        train("--resume --seeds 2 --out single")


def test_a_setting_that_the_algorithm_does_not_read_is_pointed_out(train, capsys):
    train("--steps 128 --teacher greedy")
    assert "teacher has no effect with ppo" in capsys.readouterr().err
