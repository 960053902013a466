import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

from speedgaps_agents.cli import main
from speedgaps_agents.cli.evaluate import Arguments

MINE = """
def first(observations, masks):
    assert observations.shape[1] == 704 and masks.dtype == bool
    return masks.argmax(axis=1)

def broken(observations, masks):
    return 1 / 0
"""


@pytest.fixture
def evaluate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("my_agents.py").write_text(MINE)
    return lambda *flags: main(
        ["evaluate", *flags, *([] if "--games" in flags else ["--games=30"])]
    )


def test_with_no_run_the_shipped_agents_stand_beside_baselines_and_oracle(tmp_path):
    program = "import runpy, sys; runpy.run_path(sys.argv.pop(1), run_name='__main__')"
    program += "; assert 'torch' not in sys.modules"
    command = [
        sys.executable,
        "-c",
        program,
        Path(__file__).parents[2] / "evaluate.py",
        "--games",
        "20",
    ]
    rows = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()[3:8]
    assert [row.split()[0] for row in rows] == [
        "random",
        "greedy",
        "pretrained-ppo",
        "pretrained",
        "oracle",
    ]


def test_the_json_and_the_csv_hold_the_same_games(evaluate):
    evaluate("--agents", "greedy", "my_agents:first", "--json", "new/a.json", "--csv", "a.csv")
    saved = json.loads(Path("new/a.json").read_text())
    rows = list(csv.DictReader(Path("a.csv").read_text().splitlines()))
    assert (saved["format"], saved["env"], saved["games"]) == (3, "SpeedGaps-v0", 30)
    assert "speedgaps" in saved["versions"]
    assert [agent["name"] for agent in saved["agents"]] == ["greedy", "my_agents:first"]
    for agent in saved["agents"]:
        own = [row for row in rows if row["agent"] == agent["name"]]
        assert [int(row["deal"]) for row in own] == list(range(30))
        assert agent["wins"] == sum(int(row["won"]) for row in own) == round(30 * agent["win_rate"])
        assert agent["regret"] == pytest.approx(sum(float(row["regret"]) for row in own) / 30)
        assert agent["ci95"][0] < agent["win_rate"] < agent["ci95"][1]
        assert agent["estimate_ci95"][0] < agent["estimate"] < agent["estimate_ci95"][1]


def test_rule_arguments_come_from_the_command_line(evaluate):
    flags = "--env KlondikeOnePass-v0 --passes unlimited --no-foundation-return --agents random"
    evaluate(*flags.split(), "--json", "a.json")
    saved = json.loads(Path("a.json").read_text())
    assert (saved["rules"]["passes"], saved["rules"]["foundation_return"]) == (None, False)
    assert saved["agents"][0]["wins"] > 0
    assert "regret" not in saved["agents"][0]


def test_a_name_that_looks_like_a_formula_stays_text_in_the_csv(evaluate):
    Path("=1+1.py").write_text(MINE)
    evaluate("--agents", "=1+1.py:first", "--csv", "a.csv")
    assert Path("a.csv").read_text().splitlines()[1].startswith("'=1+1.py:first,0,")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--agents gredy", "no agent 'gredy'.*greedy"),
        ("--agents .", "not a run folder"),
        ("--agents nowhere:f", "No module named 'nowhere'"),
        ("--agents my_agents:last", "no function 'last'"),
        ("--agents my_agents:broken", r"ZeroDivisionError.*my_agents.py, line 7"),
        ("--agents junk.zip", "no Stable-Baselines3 model"),
        ("--games 0", "games must be"),
        ("--games 1000000000000", "from 1 to 10,000,000"),
        ("--env Gaps-v0 --agents oracle", "BlueMoon-v0"),
        ("--json .", "cannot write"),
        ("--json my_agents.py/a.json", "cannot write"),
        ("--json a --csv a", "same path"),
        ("--plots a.bmp", r"\.png or \.svg"),
        ("--games 3 --games 4", "--games is given twice"),
    ],
)
def test_a_mistake_ends_in_a_message_that_names_it(evaluate, flags, cause):
    Path("junk.zip").write_text("junk")
    with pytest.raises(SystemExit, match=cause):
        evaluate(*flags.split())


def test_two_files_of_one_name_are_two_agents(evaluate):
    Path("other").mkdir()
    Path("other/my_agents.py").write_text(MINE.replace("masks.argmax(axis=1)", "'nonsense'"))
    with pytest.raises(SystemExit, match=r"agent other/my_agents\.py:first must return"):
        evaluate("--agents", "my_agents.py:first", "other/my_agents.py:first")


def test_json_sent_to_standard_output_follows_the_table(evaluate, capfd):
    evaluate("--agents", "random", "--json", "/dev/stdout")
    table, _, rest = capfd.readouterr().out.partition("{")
    assert "win rate" in table
    assert json.loads("{" + rest)["games"] == 30


def test_several_ids_share_one_json_and_have_a_csv_each(evaluate, capsys):
    Path("Gaps-v0.py").write_text("def f(observations, masks): return masks.argmax(axis=1)")
    Path("Klondike-v0.py").write_text("def f(observations, masks): return masks.argmin(axis=1)")
    evaluate(
        *["--env", "Gaps-v0", "speedgaps_env:Klondike-v0", "--agents", "{env}.py:f"],
        "--json",
        "a.json",
        "--csv",
        "a.csv",
    )
    gaps, klondike = json.loads(Path("a.json").read_text())["evaluations"]
    assert gaps["agents"][0]["illegal_actions"] == 0 < klondike["agents"][0]["illegal_actions"]
    assert sorted(map(str, Path().glob("*.csv"))) == ["a-Gaps-v0.csv", "a-Klondike-v0.csv"]
    assert capsys.readouterr().out.count("30 test deals") == 2


def test_the_files_are_written_even_if_the_table_cannot_be(evaluate, monkeypatch):
    def full(*args, **options):
        raise OSError("no space left")

    monkeypatch.setattr("builtins.print", full)
    with pytest.raises(SystemExit, match="no space left"):
        evaluate("--agents", "random", "--json", "a.json")
    assert json.loads(Path("a.json").read_text())["games"] == 30


@pytest.mark.parametrize(
    ("given", "cores", "count"),
    [
        ({}, 2, 2),
        ({}, 64, 4),
        ({"workers": 1}, 2, 1),
        ({"games": 100}, 2, 1),
        ({"agents": ("my_agents:first",)}, 2, 1),
        ({"ray": "auto"}, 2, 1),
    ],
)
def test_only_the_default_agents_take_more_cores_unasked(given, cores, count, monkeypatch):
    monkeypatch.setattr("speedgaps_agents.cli.evaluate.CORES", cores)
    assert Arguments(**given).pool.count == count
