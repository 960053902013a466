"""A path that starts with ~ is in the home folder, wherever it is given."""

import pytest

from speedgaps_agents import Task, cli, evaluate, train
from speedgaps_agents.evaluation import report
from speedgaps_agents.loading import load_network


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in "home", "work":
        (tmp_path / name).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("USERPROFILE", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path / "work")
    yield tmp_path / "home"
    assert not (tmp_path / "work" / "~").exists()


def test_a_run_is_written_and_read_there(home):
    train(out="~/run", steps=20, num_envs=1, rollout=4, validations=1, validation_games=2)
    assert (home / "run" / "config.json").exists()
    assert evaluate("~/run", games=2, regret=False).games == 2
    assert load_network("~/run", Task().game).history
    assert report.learning_curves_figure({"mine": ["~/run"]}).axes[0].lines


def test_a_commands_outputs_go_there(home):
    cli.main(["evaluate", "--agents", "greedy", "--games", "2", "--csv=~/a.csv", "--json=~/a.json"])
    assert {"a.csv", "a.json"} <= {file.name for file in home.iterdir()}


def test_a_name_that_is_no_users_stays_a_name(home):
    evaluate("greedy", games=2).save("~nobody-at-all.json")
    assert (home.parent / "work" / "~nobody-at-all.json").exists()
