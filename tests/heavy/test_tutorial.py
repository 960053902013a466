from pathlib import Path

from tests.pages import TUTORIAL, run


def test_the_tutorial_runs_as_printed_and_tells_its_two_methods_apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run(TUTORIAL)
    assert names["low"] > 0
    assert "These results meet protocol 2" in str(names["comparison"])
    assert {"curves.pdf", "ladder.pdf", "tables.tex"} <= {file.name for file in Path().iterdir()}
