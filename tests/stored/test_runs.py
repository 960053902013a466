"""Run folders and models that release 0.2.0 wrote."""

import shutil

import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO

from speedgaps_agents import runs, train
from speedgaps_agents._io.curves import read_curve
from speedgaps_agents.networks.tensor_files import TensorFile
from speedgaps_agents.training.checkpoint import CHECKPOINT
from tests.stored import support
from tests.stored.support import ROLLOUT, STEPS, V2, V2_RUNS

FOLDER = V2 / "runs"


def recorded(path, key):
    with np.load(path) as arrays:
        return arrays[key]


@pytest.mark.parametrize("run", V2_RUNS)
def test_a_run_folder_gives_the_same_logits(run):
    logits = support.logits(FOLDER / run, V2_RUNS[run][0])
    np.testing.assert_allclose(logits, recorded(FOLDER / "logits.npz", run), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("run", V2_RUNS)
def test_a_checkpoint_is_restored_whole_and_the_run_goes_on(run, tmp_path):
    copy = shutil.copytree(FOLDER / run, tmp_path / run)
    train(resume=True, out=copy)  # It has ended, so this saves what it has restored.
    stored, saved = (TensorFile.read(folder / CHECKPOINT) for folder in (FOLDER / run, copy))
    for name, tensor in stored.tensors.items():
        if not name.startswith("random/"):  # A run's seed and steps now decide its generators.
            np.testing.assert_equal(saved.tensors[name], tensor)

    train(resume=True, out=copy, steps=STEPS + ROLLOUT)
    *earlier, last = read_curve(copy)
    assert (earlier, last.steps) == (read_curve(FOLDER / run), STEPS + ROLLOUT)
    counts_all_steps = run in ("distill", "features", "features-klondike")
    wanted = STEPS + ROLLOUT if counts_all_steps else None
    assert runs.training_steps(runs.load_weights(copy)) == wanted


@pytest.mark.parametrize(
    ("algorithm", "name"), [(MaskablePPO, "relational.zip"), (PPO, "stock.zip")]
)
def test_a_model_gives_the_same_probabilities(algorithm, name):
    found = support.probabilities(algorithm.load(V2 / name, device="cpu"))
    np.testing.assert_allclose(found, recorded(V2 / "probabilities.npz", name), atol=1e-5)


@pytest.mark.parametrize(
    ("run", "steps"),
    [("distill", STEPS), ("features-klondike", STEPS), ("lookahead", None), ("init-from", None)],
)
def test_an_old_runs_steps_are_unknown_where_ppo_left_out_its_forced_moves(run, steps):
    assert runs.training_steps(runs.load_weights(FOLDER / run)) == steps
