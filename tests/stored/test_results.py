"""Results and datasets that earlier releases wrote open whole."""

import gzip
import json
import shutil

import minari
import numpy as np
import pytest

from speedgaps_agents import Evaluation, compare, evaluate, train
from speedgaps_agents.evaluation import report
from tests.stored.support import ROLLOUT, STEPS, V1

STORED = V1.parent
FILES = [
    "v1/results.json",
    "v2/results.json",
    "v2/hindsight.json",
    "v2/replies.json",
    "v2/chosen.json",
    "v2/several.json.gz",
    "v3/learning.json",
    "v3/run.json",
]
WORKED_OUT_AFRESH = {"gap_closed", "normalized_score", "estimate_ci95", "judged"}


def documents(path):
    text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    document = json.loads(text)
    return document.get("evaluations", [document])


def assert_holds(found, stored):
    if isinstance(stored, dict):
        for key in stored.keys() - WORKED_OUT_AFRESH:
            assert_holds(found[key], stored[key])
    elif isinstance(stored, list):
        for pair in zip(found, stored, strict=True):
            assert_holds(*pair)
    else:
        assert found == pytest.approx(stored)


@pytest.mark.parametrize("name", FILES)
def test_a_result_opens_with_all_that_it_holds_and_can_be_saved_again(name, tmp_path):
    loaded = Evaluation.load(STORED / name)
    loaded.save(tmp_path / "again.json")
    assert str(Evaluation.load(tmp_path / "again.json")) == str(loaded)
    assert ("made under protocol 1" in str(compare(loaded))) == (name < "v3")

    pairs = zip(documents(tmp_path / "again.json"), documents(STORED / name), strict=True)
    for again, stored in pairs:
        assert_holds(again["agents"], stored["agents"])
        for key in "env", "rules", "suite", "games", "seed", "versions", "optimum":
            assert again[key] == stored[key]
        assert [sweep["runs"] for sweep in again["sweeps"]] == [s["runs"] for s in stored["sweeps"]]
        for agent, old in zip(again["agents"], stored["agents"], strict=True):
            if judged := old.get("judged"):
                assert agent["judged"]["regrets"] == judged.get("regrets", judged["regret"])
                assert agent["judged"]["costliest"] == judged["costliest"]
                assert agent["estimate_ci95"] == old["estimate_ci95"]


def test_a_run_folder_of_format_3_plays_as_it_did_and_resumes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(STORED / "v3/run", "run")
    [stored] = Evaluation.load(STORED / "v3/run.json")
    [today] = evaluate("run", games=12)
    assert (today.games == stored.games).all()
    assert (today.curve, today.training_steps) == (stored.curve, stored.training_steps)
    train(resume=True, out="run", steps=STEPS + ROLLOUT)
    assert evaluate("run", games=1)[0].training_steps > stored.training_steps


def test_format_1_gets_wider_intervals_than_it_stated():
    [stored] = documents(V1 / "results.json")
    loaded = Evaluation.load(V1 / "results.json")
    assert (
        loaded["oracle"].verdict.estimate_ci95[0] < stored["agents"][-1]["estimate_ci95"][0] - 0.1
    )
    assert loaded.sweeps[0].ci95[0] < stored["sweeps"][0]["ci95"][0]
    assert loaded["greedy"].games is None


@pytest.mark.parametrize("name", ["v1/results.json", "v2/hindsight.json", "v2/replies.json"])
def test_an_old_result_gives_a_report(name, tmp_path):
    loaded = Evaluation.load(STORED / name)
    report.write_report(loaded, tmp_path / "report.html")
    assert f"{loaded[0].win_rate:.1%}" in (tmp_path / "report.html").read_text("utf-8")


def test_a_dataset_of_a_features_id_replays_in_todays_env(monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(STORED / "v2/minari"))
    dataset = minari.load_dataset("speedgaps/features-v0")
    env = dataset.recover_environment()
    assert len(dataset) == 2
    for episode in dataset:
        first, _ = env.reset(options={"deal": int(episode.infos["deal"][0])})
        later = [env.step(action)[0] for action in episode.actions]
        np.testing.assert_array_equal(episode.observations, [first, *later])
