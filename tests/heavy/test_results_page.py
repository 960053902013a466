"""`make results` writes the results page from the shipped results and from others' submissions."""

import shutil

import gymnasium
import pytest

from benchmarks import results
from speedgaps_agents import evaluate
from speedgaps_env.errors import InputError
from speedgaps_env.wrappers import RecordGames
from tests.pages import ROOT

LAMBDA_1 = ROOT / "benchmarks/lambdas/lambda-1"


@pytest.fixture
def submissions(tmp_path, monkeypatch):
    monkeypatch.setattr(results, "DOCS", tmp_path / "docs")  # For the figures.
    return tmp_path / "submissions"


def submit(submissions, name):
    folder = submissions / name
    folder.mkdir(parents=True)
    (folder / "README.md").write_text("What it is, and its command.")
    return folder


def rows_of(page, name):
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in page.splitlines()]
    return [row for row in rows if name in row[:2]]


def first_legal(observations, masks):
    return masks.argmax(axis=1)


def test_the_page_is_what_the_saved_results_give(submissions):
    assert results.page() == (ROOT / "docs/results.md").read_text("utf-8")


def test_each_submission_gets_rows_in_the_tables_of_the_ids_that_it_played(submissions):
    shutil.copytree(LAMBDA_1, submit(submissions, "one size"), dirs_exist_ok=True)
    whole = results.REFERENCE / "pqn"
    shutil.copytree(whole, submit(submissions, "whole_ladder"), dirs_exist_ok=True)
    evaluate(first_legal, "Gaps-v0", games=100).save(submit(submissions, "few games") / "a.json.gz")
    page = results.page(submissions)

    final, learning = rows_of(page, "one size")
    assert final[1:] == ["raw", "1.0 M", "", "0.20", "", "", "", ""]
    assert learning[4] == "0.05"
    assert rows_of(page, r"whole\_ladder")[0][1:] == rows_of(page, "PQN")[1][1:]
    score, win_rate = rows_of(page, "few games")
    assert score[1] == "open †"
    assert win_rate[:3] == ["`Gaps-v0`", "few games", "100"]
    assert "fewer than 2,000 games (few games)" in page.replace("\n", " ")
    assert "[one size](<../benchmarks/submissions/one size>)" in page


def test_a_raw_run_on_a_challenge_stands_among_the_seven_games(submissions, tmp_path):
    env = RecordGames(gymnasium.make("Gaps-v0"), tmp_path / "log")
    env.step(env.reset(seed=0)[1]["action_mask"].argmax())
    env.close()
    evaluation = evaluate(first_legal, log=tmp_path / "log", track="raw", games=100)
    evaluation.save(submit(submissions, "mine") / "run.json.gz")
    score, _ = rows_of(results.page(submissions), "mine")
    assert score[1] == "raw †"


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("PQN", {}, "has the name of a shipped method"),
        ("mine", {"suite": "validation"}, "different suites"),
        ("mine", {"shuffles": 1}, "different rules"),
    ],
)
def test_a_submission_that_cannot_join_is_refused(submissions, name, arguments, cause):
    evaluate(first_legal, games=10, **arguments).save(submit(submissions, name) / "run.json.gz")
    with pytest.raises(InputError, match=cause):
        results.page(submissions)


def test_a_submission_without_its_readme_is_refused(submissions):
    shutil.copytree(LAMBDA_1, submissions / "mine")
    with pytest.raises(InputError, match=r"mine has no README\.md"):
        results.page(submissions)
