import gzip
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from speedgaps_agents import Evaluation, Oracle, Task, evaluate
from speedgaps_agents.evaluation import protocol
from speedgaps_agents.evaluation.records import to_json
from speedgaps_env import ENV_IDS, FEATURE_IDS, LADDER_IDS, InputError

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(scope="module")
def evaluation():
    agents = {"greedy": "greedy", "ppo": STORED / "v1/sweep", "zip": STORED / "v1/stock.zip"}
    return evaluate(agents, "SpeedGaps-v0", games=20, sample=True, seed=4)


def assert_same(one, other):
    assert (one.task, one.seed, one.versions) == (other.task, other.seed, other.versions)
    assert str(one) == str(other)
    for ours, theirs in zip(one, other, strict=True):
        np.testing.assert_equal(to_json(ours), to_json(theirs))


@pytest.mark.parametrize("name", ["results.json", "results.json.gz"])
def test_a_result_is_kept_whole(evaluation, tmp_path, name):
    evaluation.save(tmp_path / name)
    assert_same(Evaluation.load(str(tmp_path / name)), evaluation)


def test_several_ids_are_one_file(tmp_path):
    found = evaluate("random", ["speedgaps_env:Gaps-v0", "KlondikeFeatures-v0"], deals=[9, 2**40])
    found.save(tmp_path / "both.json")
    loaded = Evaluation.load(tmp_path / "both.json")
    assert [*loaded] == ["Gaps-v0", "KlondikeFeatures-v0"]
    for env in found:
        assert_same(loaded[env], found[env])
    assert_same(pickle.loads(pickle.dumps(found))["Gaps-v0"], found["Gaps-v0"])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format": 3', '"format": 4', "newer speedgaps"),
        ('"games": 20', '"games": 21', "do not add up"),
        ('"won": [1', '"won": [0', "do not add up"),
        ('"steps": [', '"steps": ["x",', "do not add up"),
        ('"suite": "test"', '"suite": "best"', "Invalid enum value"),
        ('"ranks": 6', '"ranks": 60', "ranks must be"),
        ("{", "", "not JSON"),
    ],
)
def test_a_damaged_file_is_refused_with_its_name(evaluation, tmp_path, old, new, cause):
    evaluation.save(path := tmp_path / "a.json")
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=cause) as refusal:
        Evaluation.load(path)
    assert "a.json" in str(refusal.value)


def test_printing_gives_the_table(evaluation):
    assert str(evaluation) == repr(evaluation)
    assert str(evaluation).startswith("SpeedGaps-v0: 20 test deals") and len(str(evaluation)) < 2000


@pytest.mark.skipif(sys.platform != "linux", reason="caps the memory as Linux does")
def test_a_small_file_takes_little_memory_and_a_bomb_is_refused_by_its_name(evaluation, tmp_path):
    evaluation.save(tmp_path / "small.json.gz")
    start = b'{"format": 3, "agents": ['
    (tmp_path / "zeros.json.gz").write_bytes(gzip.compress(start + b"0," * 10**8, 1))
    (tmp_path / "lists.json").write_bytes(start + b"[]," * 10**7)
    program = """if True:
        import resource, pytest
        from speedgaps_agents import Evaluation
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + 2**28,) * 2)
        assert Evaluation.load("small.json.gz").games == 20
        for name in "zeros.json.gz", "lists.json":
            pytest.raises(ValueError, Evaluation.load, name).match(name + ".* the limit")
    """
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


def test_an_evaluation_reads_as_a_list_and_as_a_mapping_of_its_agents(evaluation):
    assert "greedy" in evaluation and "gredy" not in evaluation
    assert [*evaluation] == evaluation.agents and len(evaluation) == 4
    assert evaluation.difference("zip") == evaluation.difference(evaluation[-1])
    with pytest.raises(InputError, match="of another evaluation"):
        evaluation.difference(evaluate("random", games=2)[0])
    with pytest.raises(KeyError, match="no agent 'gredy' here, only 'greedy'"):
        evaluation["gredy"]


@pytest.mark.parametrize("env", LADDER_IDS[:3] + ENV_IDS + FEATURE_IDS)
def test_every_id_has_a_score(env):
    floor, ceiling = protocol.scale_of(Task(env))
    greedy = evaluate("greedy", env, games=20, regret=False)["greedy"]
    assert 0 <= floor < ceiling <= 1
    assert greedy.normalized_score == (greedy.win_rate - floor) / (ceiling - floor)


@pytest.mark.parametrize("env", [*LADDER_IDS, "BlueMoon-v0"])
def test_the_frozen_scale_runs_from_random_play_to_the_optimum(env):
    floor, ceiling = protocol.scale_of(Task(env))
    random = evaluate("random", env, games=4000, suite="validation", regret=False, seed=1)["random"]
    assert random.win_rate == pytest.approx(floor, abs=0.02)
    assert Oracle.for_game(Task(env).game).optimum == pytest.approx(ceiling, abs=1e-4)


def test_other_rules_and_chosen_deals_have_no_score():
    assert evaluate("greedy", games=2, shuffles=1)["greedy"].normalized_score is None
    assert evaluate("greedy", deals=[1, 2])["greedy"].normalized_score is None
