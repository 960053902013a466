"""Networks and models that release 0.1.0 wrote, and its agents' results."""

import csv
from pathlib import Path

import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO

from speedgaps_agents.training import RelationalPolicy, SB3VecEnv
from speedgaps_agents.training.muon import Muon
from tests.stored import support
from tests.stored.support import ROLLOUT, RUNS, STEPS, TASKS, V1

OUTCOMES = support.read_json(V1 / "outcomes.json")
FREE_TO_IMPROVE = "search", "pretrained"
FREE_TO_CHANGE = {"format", "versions", "seconds", "estimate_ci95", "optimal_share", "gap_closed"}


def assert_same_logits(found, key):
    np.testing.assert_allclose(found, support.arrays("logits")[key], rtol=1e-5, atol=1e-5)


def assert_holds(found, recorded, where):
    """`found` has all that was `recorded`. Its objects may have more keys."""
    if isinstance(recorded, dict):
        for key in recorded.keys() - FREE_TO_CHANGE:
            assert key in found, f"{where} has lost {key!r}"
            assert_holds(found[key], recorded[key], f"{where}[{key!r}]")
    elif isinstance(recorded, list):
        for i, pair in enumerate(zip(found, recorded, strict=True)):
            assert_holds(*pair, f"{where}[{i}]")
    else:
        assert found == pytest.approx(recorded), where


def read_rows(path):
    rows = csv.DictReader(path.read_text(encoding="utf-8").splitlines())
    return [{k: v if k == "agent" else float(v) for k, v in row.items()} for row in rows]


@pytest.mark.parametrize("name", TASKS)
def test_a_network_reads_the_same_features(name):
    """These weights are dense, so a change to any feature or relation moves the logits."""
    assert_same_logits(support.logits(support.dense_network(name), name), name)


@pytest.mark.parametrize("run", RUNS)
def test_a_run_folder_gives_the_same_logits(run):
    assert_same_logits(support.logits(V1 / run, RUNS[run]), run)


@pytest.mark.parametrize("match", [m for m in OUTCOMES if not m.startswith(FREE_TO_IMPROVE)])
def test_an_agent_ends_each_deal_as_it_did(match, monkeypatch):
    monkeypatch.chdir(V1)
    assert support.outcomes(*match.split(" on ")) == OUTCOMES[match]


@pytest.mark.parametrize("run", [run for run in RUNS if run != "sweep/seed-3"])
def test_a_run_resumes_from_its_weights_and_its_momentum(copy, run):
    change, recorded = support.resume(run), support.arrays("resumed")[run]

    assert np.linalg.norm(change - recorded) < 0.1 * np.linalg.norm(recorded)
    curve, old_curve = read_rows(copy / run / "curve.csv"), read_rows(V1 / run / "curve.csv")
    assert_holds(curve[:-1], old_curve, "curve.csv")
    assert curve[-1]["steps"] == STEPS + ROLLOUT
    old_config = support.read_json(V1 / run / "config.json")
    old_config["settings"]["steps"] += ROLLOUT
    del old_config["command"]
    unread = {"ppo": ["teacher"], "distill": ["gae_lambda", "entropy", "reward"]}
    for name in unread[old_config["algo"]]:
        del old_config["settings"][name]
    assert_holds(support.read_json(copy / run / "config.json"), old_config, "config.json")


def test_a_new_run_starts_from_a_stored_one(copy):
    support.speedgaps(
        "train --init-from ppo --out new --learning-rate 0 --steps 4 --num-envs 2 --rollout 2 "
        "--validations 1 --validation-games 1"
    )
    assert_same_logits(support.logits("new", "SpeedGaps-v0"), "ppo")


def test_an_evaluation_writes_the_same_files(copy):
    for name in "results.json", "results.csv":
        Path(name).unlink()

    support.speedgaps(support.EVALUATE)

    recorded = support.read_json(V1 / "results.json")
    del recorded["sweeps"][0]["ci95"]
    assert_holds(support.read_json(copy / "results.json"), recorded, "results.json")
    assert_holds(read_rows(copy / "results.csv"), read_rows(V1 / "results.csv"), "results.csv")


@pytest.mark.parametrize(
    ("algorithm", "name", "tolerance"),
    [
        (MaskablePPO, "relational.zip", 3e-3),
        (PPO, "stock.zip", 1e-5),
    ],  # The first may use bfloat16.
)
def test_a_model_gives_the_same_probabilities(algorithm, name, tolerance):
    found = support.probabilities(algorithm.load(V1 / name, device="cpu"))
    np.testing.assert_allclose(found, support.arrays("probabilities")[name], atol=tolerance)


def test_a_relational_model_plays_in_evaluate_as_it_predicts():
    model = MaskablePPO.load(V1 / "relational.zip", device="cpu")

    def predict(observations, masks):
        return model.predict(observations, deterministic=True, action_masks=masks)[0]

    predict.observation = "cards"
    played = support.outcomes(str(V1 / "relational.zip"), "SpeedGaps-v0", games=3)
    assert played == support.outcomes(predict, "SpeedGaps-v0", games=3)


def test_a_relational_model_goes_on_learning_with_muon():
    envs = TASKS["SpeedGaps-v0"].make_vec(
        4, observation="cards", reward="progress", autoreset_mode="SameStep"
    )
    model = MaskablePPO.load(V1 / "relational.zip", SB3VecEnv(envs), device="cpu")
    assert isinstance(model.policy, RelationalPolicy)
    assert isinstance(model.policy.optimizer, Muon)
    assert model.policy.optimizer.state
    before = model.policy.parameters_to_vector()

    model.learn(ROLLOUT, reset_num_timesteps=False)

    assert model.num_timesteps == STEPS + ROLLOUT
    assert 0 < np.abs(model.policy.parameters_to_vector() - before).max() < 1
