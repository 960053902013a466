"""The examples and the baselines, run as a user runs them.

The examples make their envs with `on_illegal="raise"`, so an illegal move would fail them.
RLlib's is run in isolated/, and JAX's in jax/.
"""

import re
import runpy
import sys

import pytest
import torch
from torch.overrides import TorchFunctionMode

from speedgaps_agents import Evaluation
from tests.heavy.support import ROOT, run

EXAMPLES = ROOT / "examples"
BASELINES = ROOT / "benchmarks/baselines.py"
RUNS = [
    ("torchrl_ppo.py --env-id SpeedGaps-v0 --steps 8192", r"(won [\d.]+% of \d+ games\n){2}"),
    ("tree_search.py --games 2 --simulations 20", r"won [\d.]+% of 2 games"),
    ("tree_search.py --env-id KlondikeOnePass-v0 --games 1 --simulations 5", r"% of 1 games"),
    ("critic.py --steps 20000 --boards 20 --rollouts 8", r"off by 0\.\d+.*\n.* at lambda [01]\.\d"),
]
LEARNERS = ["cleanrl_ppo.py", "pqn.py"]
TINY = {"total_timesteps": 256, "num_envs": 16}


@pytest.mark.parametrize(("command", "printed"), RUNS, ids=[command for command, _ in RUNS])
def test_an_example_runs(command, printed, tmp_path):
    script, *arguments = command.split()
    assert re.search(printed, run(sys.executable, EXAMPLES / script, *arguments, cwd=tmp_path))


# The one-file learners


@pytest.mark.parametrize("script", LEARNERS)
def test_a_learner_beats_random_play_and_saves_its_result(script, tmp_path):
    flags = "--name mine --env-id SpeedGaps3-v0 --total-timesteps 300000 --suite validation"
    run(sys.executable, EXAMPLES / script, *flags.split(), cwd=tmp_path)
    result = Evaluation.load(tmp_path / "logs/mine/SpeedGaps3-v0-0.json")["mine"]
    assert result.track == "raw"
    assert 300_000 <= result.learning.steps < 310_000
    assert result.normalized_score > 0.25
    assert 0 < result.learning.score < result.normalized_score


@pytest.mark.parametrize("script", LEARNERS)
@pytest.mark.parametrize(
    ("env_id", "track"), [("SpeedGapsFeatures-v0", "features"), ("KlondikeOnePass-v0", "raw")]
)
def test_a_learner_enters_the_track_of_its_id(script, env_id, track, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path(EXAMPLES / script)
    names["main"](names["Args"](name="mine", env_id=env_id, games=20, **TINY))
    result = Evaluation.load(f"logs/mine/{env_id}-0.json")["mine"]
    assert (result.task.env, result.track, result.learning.steps) == (env_id, track, 256)
    assert result.illegal_actions == 0


class NotingDtypes(TorchFunctionMode):
    """Collects the dtype of each tensor that torch returns."""

    def __init__(self):
        super().__init__()
        self.dtypes = set()

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor):
            self.dtypes.add(result.dtype)
        return result


VARIANTS = [("cleanrl_ppo.py", {}), ("cleanrl_ppo.py", {"network": "reference"}), ("pqn.py", {})]


def trained(script, log, **settings):
    names = runpy.run_path(EXAMPLES / script)
    return names["train"](names["Args"](**TINY, **settings), log)


@pytest.mark.parametrize(("script", "settings"), VARIANTS)
def test_a_learner_makes_no_float64_tensor_which_apples_gpus_lack(script, settings, tmp_path):
    with NotingDtypes() as noted:
        trained(script, tmp_path, **settings)
    assert torch.float32 in noted.dtypes
    assert torch.float64 not in noted.dtypes


@pytest.mark.parametrize(("script", "settings"), VARIANTS)
def test_the_seed_decides_what_a_learner_learns(script, settings, tmp_path):
    def weights(seed, folder):
        agent = trained(script, tmp_path / folder, seed=seed, **settings)
        return torch.nn.utils.parameters_to_vector(agent.parameters())

    first = weights(0, "first")
    assert torch.equal(first, weights(0, "again"))
    assert not torch.equal(first, weights(1, "other"))


# The baselines


@pytest.fixture
def baselines():
    return runpy.run_path(BASELINES)


TRIAL = {"steps": 1, "suite": "validation", "games": 20}


def test_the_baselines_save_a_result_for_each_method(baselines, tmp_path):
    flags = "--env-ids SpeedGaps4-v0 SpeedGapsFeatures-v0 --seeds 1 --steps 1 --games 20"
    flags += " --suite validation"
    printed = run(sys.executable, BASELINES, "run", tmp_path, *flags.split(), cwd=tmp_path)
    for key, method in baselines["METHODS"].items():
        [path] = (tmp_path / key).iterdir()
        result = Evaluation.load(path)[method.name]
        assert (result.track, result.learning is not None) == (method.track, method.learns)
        assert method.name in printed


def test_the_baselines_make_only_the_runs_that_have_no_result(baselines, tmp_path):
    def run_ids(seeds):
        baselines["run"](tmp_path, ("pqn",), ("SpeedGaps3-v0",), seeds, **TRIAL)
        paths = sorted(tmp_path.glob("pqn/*"))
        return [Evaluation.load(path)["PQN"].learning.run_id for path in paths]

    [first] = run_ids(1)
    kept, second = run_ids(2)
    assert kept == first != second


@pytest.mark.parametrize("other", [{"steps": 1_000_000}, {"suite": "test"}, {"games": 21}])
def test_a_trial_does_not_pass_for_a_baseline(baselines, other, tmp_path):
    baselines["run"](tmp_path, ("pqn",), ("SpeedGaps3-v0",), 1, **TRIAL)
    with pytest.raises(SystemExit, match=r"SpeedGaps3-v0-0\.json\.gz was made with other"):
        baselines["run"](tmp_path, ("pqn",), ("SpeedGaps3-v0",), 1, **TRIAL | other)
