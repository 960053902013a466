"""An evaluation never loses finished work."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from speedgaps_agents import Evaluation, cli, compare, evaluate
from speedgaps_env import InputError

AGENTS = """
import os, signal

def late(observations, masks):
    if len(masks) > 1:
        raise RuntimeError("out of luck")
    return masks.argmax(axis=1)

def terminated(observations, masks):
    if len(masks) > 1:
        os.kill(os.getpid(), signal.SIGTERM)
    return masks.argmax(axis=1)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("agents.py").write_text(AGENTS)


def test_an_agent_that_fails_on_the_last_id_fails_before_any_work():
    batches = []

    def only_gaps(observations, masks):
        batches.append(len(masks))
        assert masks.shape[1] == 81
        return masks.argmax(axis=1)

    with pytest.raises(
        InputError, match=r"agent only_gaps raised .* onehot observation of Klondike"
    ):
        evaluate(only_gaps, ["SpeedGaps-v0", "Klondike-v0"], games=50)
    assert set(batches) == {1}
    assert not Path("runs").exists()


def test_after_ctrl_c_the_finished_agents_and_ids_are_saved_and_marked():
    def impatient(observations, masks):
        if masks.shape == (5, 49):
            raise KeyboardInterrupt
        return masks.argmax(axis=1)

    with pytest.raises(KeyboardInterrupt) as stop:
        evaluate(["greedy", impatient], ["SpeedGaps-v0", "SpeedGaps4-v0", "Gaps-v0"], games=5)
    [file] = Path("runs").iterdir()
    for found in stop.value.partial, Evaluation.load(file):
        assert found.partial and "PARTIAL" in str(found) and "PARTIAL" in str(compare(found))
        assert {env: len(evaluation) for env, evaluation in found.items()} == {
            "SpeedGaps-v0": 2,
            "SpeedGaps4-v0": 1,
        }


def test_the_command_prints_and_saves_what_was_finished_and_replaces_no_file(capsys):
    Path("a.json").write_text("earlier")
    flags = "--agents greedy agents.py:late --games 5 --json a.json --csv a.csv"
    with pytest.raises(SystemExit, match="out of luck"):
        cli.main(["evaluate", *flags.split()])
    assert "PARTIAL" in capsys.readouterr().out
    assert Path("a.json").read_text() == "earlier"
    assert [agent.name for agent in Evaluation.load("a.partial.json")] == ["greedy"]
    assert [file.name for file in Path().glob("*.csv")] == ["a.partial.csv"]


@pytest.mark.skipif(sys.platform == "win32", reason="SIGTERM cannot be caught there")
def test_sigterm_saves_too_and_still_ends_the_process():
    flags = "--agents random agents.py:terminated --games 5 --no-regret --json a.json"
    command = [sys.executable, "-m", "speedgaps_agents", "evaluate", *flags.split()]
    assert subprocess.run(command, capture_output=True).returncode == -signal.SIGTERM
    assert Evaluation.load("a.json").partial
