import dataclasses
from pathlib import Path

import numpy as np
import pytest

from speedgaps_agents import Evaluation, cli, compare, evaluate
from speedgaps_agents.evaluation.report import comparison_figure, learning_curves_figure
from speedgaps_agents.heuristics.random import RandomAgent
from speedgaps_env import ENV_IDS, InputError

IDS = ["SpeedGaps-v0", "Gaps-v0"]
SWEEP = Path(__file__).parents[1] / "stored/v1/sweep"


def run(seed, env=IDS, name="mine", **options):
    agents = {"greedy": "greedy", name: lambda *given: RandomAgent(None, seed)(*given)}
    return evaluate(agents, env, **{"games": 50, "regret": False} | options)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in range(3):
        run(seed).save(f"{seed}.json")
    return ["0.json", "1.json", "2.json"]


def test_agents_of_one_name_are_runs_and_a_repeated_run_counts_once(files):
    methods = compare(*files, files[0]).methods
    assert {name: [len(cell.runs) for cell in on.values()] for name, on in methods.items()} == {
        "greedy": [1, 1],
        "mine": [3, 3],
    }
    [sweep] = evaluate({"mine": [*map(RandomAgent, range(3))]}, games=50).sweeps
    cell = methods["mine"]["SpeedGaps-v0"]
    assert (cell.mean, cell.interval) == (sweep.mean, sweep.ci95)


def test_the_overall_score_is_the_mean_over_the_ids_and_rliable_gets_each_runs(files):
    comparison = compare(files)
    wanted = [[Evaluation.load(f)[env]["mine"].normalized_score for env in IDS] for f in files]
    score, (low, high) = comparison.overall("mine")
    assert comparison.scores()["mine"].tolist() == wanted
    assert low < score == pytest.approx(np.mean(wanted)) and score < high


def test_only_all_seven_ids_make_the_overall_score(files):
    comparison = compare(files, run(0, "Klondike-v0", name="other"))
    assert comparison.overall("mine") is None and [*comparison.scores()] == ["greedy"]
    assert "mean score on 3 ids" in str(comparison)
    assert "overall score" in str(compare(run(0, ENV_IDS, games=2)))


def test_a_name_joins_runs_that_were_named_apart():
    methods = compare({"ppo": [run(0, name="a.zip"), run(1, name="b.zip")]}).methods
    assert [(name, len(on["Gaps-v0"].runs)) for name, on in methods.items()] == [
        ("greedy", 1),
        ("ppo", 2),
    ]


def test_seeds_that_play_alike_all_count_unless_they_also_share_a_name():
    alike = [run(0, "Gaps-v0", name=f"seed{seed}.zip") for seed in (0, 1, 1)]
    with pytest.warns(UserWarning, match="seed1.zip plays the same games"):
        assert len(compare({"ppo": alike}).methods["ppo"]["Gaps-v0"].runs) == 2


def test_the_longer_copy_of_a_run_stays_and_a_changed_built_in_agent_is_not_averaged():
    short, long = (evaluate("greedy", games=games, regret=False) for games in (5, 30))
    changed = evaluate({"greedy": RandomAgent(None)}, games=30, regret=False)
    rows = compare(short, long, changed).methods.values()
    assert [on["SpeedGaps-v0"].mean for on in rows] == [
        e["greedy"].win_rate for e in (long, changed)
    ]


def test_one_name_in_two_tracks_is_two_methods():
    both = [evaluate("random", env, games=9) for env in ("Klondike-v0", "KlondikeFeatures-v0")]
    comparison = compare(both)
    assert ([*comparison.methods], [*comparison.columns]) == (
        ["random", "random (features)"],
        ["Klondike-v0"],
    )


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (
            {"shuffles": 1},
            "rules on SpeedGaps-v0: 0.json has shuffles=3, and x.json has shuffles=1",
        ),
        ({"suite": "validation"}, "suites: 0.json has test, and x.json has validation"),
        ({"games": 40}, "suites: the runs of mine on SpeedGaps-v0 played 40 and 50 games"),
        ({"protocol": 2}, "protocol versions: 0.json has 1, and x.json has 2"),
    ],
)
def test_what_cannot_be_mixed_is_named(files, other, cause):
    version = other.pop("protocol", 1)
    dataclasses.replace(run(7, "SpeedGaps-v0", **other), protocol=version).save("x.json")
    with pytest.raises(SystemExit, match=cause):
        cli.main(["compare", "0.json", "x.json"])


def test_different_lists_of_deals_are_not_mixed():
    with pytest.raises(InputError, match="different lists"):
        compare(*(evaluate("greedy", deals=[1, last]) for last in (2, 3)))


def test_names_stay_text():
    comparison = compare(run(0, name="[a]_b|c & <i>$5%--\\x\n"))
    assert r"| \[a\]\_b\|c \& \<i\>\$5%--\\x" + "\ufffd |" in comparison.markdown()
    latex = r"{[}a]\_b\textbar{}c \& \textless{}i\textgreater{}\$5\%-{}-\textbackslash{}x"
    assert latex in comparison.latex()
    rows = [line for line in comparison.latex().splitlines() if line.endswith(r"\\")]
    assert [row.count(" & ") for row in rows] == [3, 3, 3]


def test_the_plot_has_each_cells_interval(files):
    comparison = compare(files)
    first, _, overall = comparison_figure(comparison).axes
    assert comparison.methods["mine"][IDS[0]].interval in [
        tuple(x.get_xdata()) for x in first.lines
    ]
    assert comparison.overall("mine")[1] in [tuple(line.get_xdata()) for line in overall.lines]


@pytest.mark.parametrize(
    ("kind", "start"), [("pdf", b"%PDF"), ("svg", b"<?xm"), ("png", b"\x89PNG")]
)
def test_the_command_writes_tables_a_plot_and_scores(files, capsys, kind, start):
    outputs = f"--markdown t.md --latex t.tex --scores s.npz --plot p.{kind} --cells score"
    cli.main(["compare", *(f"a=b={file}" for file in files), *outputs.split()])
    score = f"{compare(files).overall('mine')[0]:z.3f}"
    for text in capsys.readouterr().out, Path("t.md").read_text("utf-8"), Path("t.tex").read_text():
        assert "a=b" in text and score in text
    assert np.load("s.npz")["a=b"].shape == (3, 2)
    assert Path(f"p.{kind}").read_bytes()[:4] == start


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("", "nothing to compare"),
        ("missing.json", "cannot read missing.json"),
        ("0.json --markdown 0.json", "is an input"),
        ("0.json --plot a.gif", r"\.pdf, \.png or \.svg"),
        ("0.json --curves-plot a.png", "draws one id"),
        ("0.json --curves a.csv", "needs --curves-plot"),
    ],
)
def test_a_mistake_ends_in_a_message_that_names_it(files, flags, cause):
    with pytest.raises(SystemExit, match=cause):
        cli.main(["compare", *flags.split()])


def test_users_curves_are_drawn_beside_ours(files):
    Path("mine.csv").write_text("steps,win_rate\n10,0.5\n20,0.7\n")
    evaluate({"ours": SWEEP}, games=2).save("ours.json")
    cli.main(["compare", "ours.json", "--curves", "theirs=mine.csv", "--curves-plot", "c.svg"])
    assert all(name in Path("c.svg").read_text("utf-8") for name in ("ours (2 runs)", "theirs"))
    [axes] = learning_curves_figure({"a": ["mine.csv", [(10, 0.7), (20, 0.9)]]}).axes
    assert np.allclose(axes.lines[-1].get_xydata(), [(10, 0.6), (20, 0.8)])
    with pytest.raises(InputError, match="from 0 to 1"):
        learning_curves_figure({"a": [[(10, 70)]]})


def test_the_reference_stands_beside_a_users_result_on_its_ids():
    comparison = compare(run(0, "BlueMoonFeatures-v0"), reference=True)
    assert [*comparison.columns] == ["BlueMoon-v0"]
    assert {"mine", "greedy", "oracle", "pretrained"} < comparison.methods.keys()
    for track in "raw", "features":
        assert len(comparison.methods[f"PPO, {track}"]["BlueMoon-v0"].runs) == 5


def test_the_shipped_results_are_those_of_todays_baselines():
    shipped = compare(reference=True)
    assert tuple(shipped.columns) == ENV_IDS
    for env in ENV_IDS:
        for agent in evaluate(["random", "greedy"], env, games=20, regret=False).agents:
            assert (shipped.methods[agent.name][env].runs[0].games[:20] == agent.games).all()
