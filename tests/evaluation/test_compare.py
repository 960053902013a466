import math
from pathlib import Path

import numpy as np
import pytest

from speedgaps_agents import Evaluation, Task, cli, compare, evaluate, make_agent
from speedgaps_agents.evaluation import report, tables
from speedgaps_agents.evaluation.report import comparison_figure, learning_curves_figure
from speedgaps_agents.loading import BUILT_IN
from speedgaps_env import ENV_IDS, FEATURE_IDS, LADDER_IDS, InputError
from tests.evaluation.support import dice, record

IDS = ["SpeedGaps-v0", "Gaps-v0"]
STORED = Path(__file__).parents[1] / "stored"
SWEEP = STORED / "v1/sweep"


def run(seed, env=IDS, name="mine", **options):
    agents = {"greedy": "greedy", name: dice(seed)}
    return evaluate(agents, env, **{"games": 50, "regret": False} | options)


def counts(comparison):
    """By method, its runs on each id."""
    return {name: [len(c.runs) for c in on.values()] for name, on in comparison.methods.items()}


@pytest.fixture(scope="module")
def runs():
    return [run(seed) for seed in range(3)]


@pytest.fixture
def files(runs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, found in enumerate(runs):
        found.save(f"{seed}.json")
    return ["0.json", "1.json", "2.json"]


@pytest.fixture(scope="module")
def learners(tmp_path_factory):
    """Two methods of three runs on two rungs. The second plays as `search` does."""
    folder = tmp_path_factory.mktemp("logs")
    found = {"dice": [], "clever": []}
    for env in LADDER_IDS[1:3]:
        for seed in range(3):
            for name, policy in (
                ("dice", dice(seed)),
                ("clever", make_agent("search", Task(env).game)),
            ):
                log = record(folder / f"{name}{env}{seed}", env, policy=policy, seed=seed)
                found[name].append(evaluate(policy, log=log, track="raw", games=300))
    return compare(found)


def test_a_group_is_the_runs_of_one_method_and_a_repeated_run_counts_once(files):
    comparison = compare({"mine": [*files, files[0]]})
    assert counts(comparison) == {"greedy": [1, 1], "mine": [3, 3]}
    [sweep] = evaluate({"mine": [*map(dice, range(3))]}, games=50).sweeps
    cell = comparison.methods["mine"]["SpeedGaps-v0"]
    assert (cell.mean, cell.interval) == (sweep.mean, sweep.ci95)


def test_agents_that_only_share_a_name_are_not_pooled(files):
    assert counts(compare(*files, files[0])) == {
        "greedy": [1, 1],
        **{f"mine ({file})": [1, 1] for file in files},
    }


def test_two_functions_of_one_name_on_two_ids_are_two_methods():
    def policy(observations, masks):
        return masks.argmax(axis=1)

    both = evaluate(policy, IDS[0], games=2), evaluate(dice(0), IDS[1], games=2)
    assert counts(compare(both)) == {"policy (result 1)": [1], "policy (result 2)": [1]}


def test_namesakes_are_not_joined_across_ids_where_nothing_tells_them_apart():
    results = [
        evaluate(dice(s), env, games=20)
        for s, env in zip([0, 1, 1, 0], sorted(IDS * 2), strict=True)
    ]
    assert list(counts(compare(results)).values()) == [[1]] * 4


def test_a_built_in_agent_that_is_all_that_a_stopped_evaluation_finished_joins_no_group():
    stopped = Evaluation(evaluate("greedy", games=50).agents, partial=True)
    assert counts(compare({"mine": [run(0, IDS[0]), stopped]})) == {"greedy": [1], "mine": [1]}


def test_a_sweep_whose_runs_trained_for_different_times_is_refused(tmp_path):
    logs = [record(tmp_path / str(steps), steps=steps) for steps in (200, 2000)]
    with pytest.raises(InputError, match="trained for 200 to 2,000 steps"):
        compare(evaluate({"mine": [dice(0), dice(1)]}, log=logs, games=5))


def test_a_folder_and_a_pattern_stand_for_their_files(files):
    assert counts(compare({"a": ".", "b": "[01].json"})) == {
        "greedy": [1, 1],
        "a": [3, 3],
        "b": [2, 2],
    }


def test_a_users_namesake_is_not_pooled_with_the_reference():
    mine = evaluate({"search": dice(0)}, games=20)
    *_, learner = compare(mine, reference=True).methods
    methods = compare(mine, {learner: evaluate(dice(1), games=20)}, reference=True).methods
    games = {name: [r.num_games for r in on[IDS[0]].runs] for name, on in methods.items()}
    assert games["search (result 1)"] == games[learner] == [20]
    assert games["search"] == [10_000] and set(games[f"{learner} (reference)"]) == {10_000}


def test_another_seed_and_fewer_games_can_join_the_reference():
    mine = evaluate(["random", "greedy"], games=200, seed=1)
    methods = compare(mine, reference=True).methods
    assert methods["random"][IDS[0]].runs == [mine["random"]]
    assert methods["random (reference)"][IDS[0]].runs[0].num_games == 10_000


def test_one_network_counts_once_under_any_name_and_path():
    copies = [evaluate({name: SWEEP / "seed-3"}, games=5) for name in "ab"]
    assert counts(compare({"ppo": copies})) == {"ppo": [1]}
    assert counts(compare({"ppo": [*copies, evaluate(SWEEP, games=5)]})) == {"ppo": [2]}


def test_runs_that_differ_in_more_than_their_seeds_are_refused_as_a_group():
    both = [evaluate(SWEEP / "seed-3", games=5, sample=sample) for sample in (False, True)]
    assert [name.removeprefix(str(SWEEP)) for name in compare(both).methods] == [
        "/seed-3",
        "/seed-3 (sampled)",
    ]
    with pytest.raises(InputError, match=r"not runs of one method.*sampled"):
        compare({"ppo": both})


def test_a_difference_is_that_of_the_overall_scores_on_each_id_and_overall(learners):
    for metric in "final", "learning":
        clever, random = (learners.overall(name, metric)[0] for name in ("clever", "dice"))
        lead, (low, high) = learners.difference("clever", "dice", metric)
        assert 0 < low < lead == pytest.approx(clever - random) and lead < high
        by_id = [learners.difference("clever", "dice", metric, env)[0] for env in learners.columns]
        assert np.mean(by_id) == pytest.approx(lead)
        assert f"{-lead:+.3f} ({-high:+.3f} to {-low:+.3f})" in str(learners)


def test_regret_and_pairing_narrow_a_difference():
    agents = {"a": "oracle", "b": "search"}
    judged, counted = (evaluate(agents, games=1500, regret=regret) for regret in (True, False))
    widths = [np.ptp(compare(one).difference("a", "b", "chance")[1]) for one in (judged, counted)]
    assert widths[0] < widths[1] / 2 < np.ptp(counted["a"].ci95) / 2


def test_the_overall_interval_is_narrower_than_those_of_its_ids(learners):
    by_id = [np.ptp(learners.mean("dice", [env])[1]) for env in learners.columns]
    assert np.ptp(learners.overall("dice")[1]) < 0.85 * np.mean(by_id)


def test_one_training_gives_no_bounds_on_a_learning_score(tmp_path):
    comparison = compare({"a": evaluate(log=record(tmp_path))})
    assert comparison.overall("a", "learning")[1] == (-math.inf, math.inf)


def test_a_difference_that_cannot_be_given_is_refused_with_the_cause(files):
    comparison = compare("0.json", run(1, IDS[0], name="other"))
    with pytest.raises(InputError, match="as env: SpeedGaps-v0"):
        comparison.difference("mine", "other")
    with pytest.raises(InputError, match="need a log"):
        comparison.difference("mine", "greedy", metric="learning")
    with pytest.raises(InputError, match="no method 'mien' here, only 'greedy', 'mine'"):
        comparison.overall("mien")


def test_the_figures_have_a_panel_for_each_id_with_bands_and_a_point_for_each_rung(learners):
    panels = report.learning_scores_figure(learners).axes
    assert [(axes.get_title(), len(axes.collections)) for axes in panels] == [
        (env, 2) for env in LADDER_IDS[1:3]
    ]
    [axes] = report.ladder_figure(learners).axes
    scores = [learners.mean("dice", [env])[0] for env in learners.columns]
    assert axes.lines[0].get_ydata().tolist() == scores


def test_the_lines_and_not_the_bands_set_the_range_of_a_figure(learners):
    two_runs = compare({"dice": [cell.runs[:2] for cell in learners["dice"].values()]})
    for figure in report.learning_scores_figure(two_runs), report.ladder_figure(two_runs):
        scores = np.concatenate([line.get_ydata() for axes in figure.axes for line in axes.lines])
        assert figure.axes[0].get_ylim() == pytest.approx((scores.min() - 0.1, 1.05))


def test_beside_learners_the_ladder_has_only_greedy_of_the_built_in_agents():
    def drawn(comparison):
        [legend] = report.ladder_figure(comparison).legends
        return [text.get_text().split(":")[0] for text in legend.get_texts()]

    shipped = compare(run(0, LADDER_IDS[0]), reference=True)
    assert drawn(shipped.only("oracle", "greedy", "mine")) == ["mine", "greedy"]
    assert drawn(shipped.only("oracle", "greedy")) == ["oracle", "greedy"]


def test_only_keeps_some_methods_and_ids_with_their_figures(files, capsys):
    whole = compare({"mine": files})
    part = whole.only("mine", envs=IDS[1:])
    assert counts(part) == {"mine": [3]}
    assert part.overall("mine") == whole.mean("mine", IDS[1:])
    with pytest.raises(InputError, match="no method 'mien'"):
        whole.only("mien")
    with pytest.raises(InputError, match="must be one of 'SpeedGaps-v0', 'Gaps-v0'"):
        whole.only(envs="BlueMoon-v0")
    cli.main(["compare", "mine=0.json", "--reference", "--only", "mine", "search"])
    printed = capsys.readouterr().out
    assert "mine minus" in printed
    assert "greedy" not in printed


def test_only_keeps_the_differences_when_it_drops_the_first_method(files, capsys):
    named = ["a=0.json", "b=1.json", "c=2.json", "--only", "b", "c"]
    cli.main(["compare", *named])
    assert "b minus" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="--only leaves out 'a'"):
        cli.main(["compare", *named, "--against", "a"])


def test_a_method_that_is_open_on_only_some_ids_is_marked(learners):
    raw = learners["dice"]["SpeedGaps4-v0"].runs
    comparison = compare({"mine": [raw, evaluate(dice(0), games=20)]})
    assert "the open track on only some of its ids" in str(comparison)


def test_tables_show_win_rates_if_an_id_has_no_scale(learners):
    other_rules = evaluate("greedy", "SpeedGaps3-v0", games=20, shuffles=1)
    comparison = compare({"mine": learners["dice"]["SpeedGaps4-v0"].runs}, other_rules)
    assert str(comparison).startswith("Win rate")


def test_a_file_without_games_bounds_only_the_leads_over_its_first_agent():
    old = Evaluation.load(STORED / "v1/results.json")
    assert old.difference("oracle")[1] == old["oracle"].lead_ci95
    assert old.difference("greedy", "oracle")[1] == (-1, 1)


def test_a_planner_of_ours_does_not_meet_the_raw_track_under_any_name(learners):
    [run, *_] = learners["clever"]["SpeedGaps4-v0"].runs
    assert "a built-in agent that knows the game" in run.departures


def test_an_end_of_an_interval_that_rounds_to_zero_keeps_its_sign():
    assert tables.with_interval((0.014, (-0.0003, 0.028)), "+.3f") == "+0.014 (-0.000 to +0.028)"
    assert tables.percent(0.014, (-0.0003, 0.028), "+") == "+1.4% (-0.0 to +2.8)"


def test_learning_scores_over_different_steps_are_not_subtracted(learners, tmp_path):
    assert "differ in length" not in str(learners)
    lengths = {"short": 2000, "long": 4000, "nearly as short": 2100}
    logs = {name: record(tmp_path / name, steps=steps) for name, steps in lengths.items()}
    comparison = compare({name: evaluate(log=log) for name, log in logs.items()})

    with pytest.raises(InputError, match=r"short learned for 2,0\d\d steps and long for 4,0"):
        comparison.difference("short", "long", metric="learning")
    assert comparison.difference("short", "nearly as short", metric="learning")
    differences = str(comparison).split("Difference in learning score")[1]
    assert "\nnearly as short " in differences
    assert "\nlong " not in differences
    assert "differ in length" in differences


def test_methods_that_share_only_some_runs_have_no_difference(learners):
    env = "SpeedGaps4-v0"
    dice, clever = learners["dice"][env].runs, learners["clever"][env].runs
    comparison = compare({"both": dice + clever, "clever": clever, "again": clever})

    with pytest.raises(InputError, match="both and clever share some of their runs"):
        comparison.difference("both", "clever")
    assert "Difference" not in str(comparison)
    assert "both and clever share some of their runs." in str(comparison)
    assert comparison.difference("clever", "again")[0] == 0


def test_protocol_1_joins_on_the_new_scale_and_is_marked():
    old = Evaluation.load(STORED / "v2/results.json")
    comparison = compare(old, evaluate(dice(0), games=20, suite="validation"))
    score = (old["greedy"].verdict.estimate - 0.7773) / (0.9336 - 0.7773)
    assert comparison.overall("greedy")[0] == pytest.approx(score)
    assert "made under protocol 1 (greedy" in str(comparison)


def test_other_rules_and_the_suite_stand_in_every_table_and_plot():
    found = evaluate(["random", "greedy"], games=20, suite="validation", shuffles=2)
    comparison = compare(found)
    texts = [str(found), str(comparison), comparison.markdown(), comparison.latex()]
    for figure in comparison_figure(comparison), report.regret_figure(found):
        texts.append(f"{figure.axes[0].get_title()} {figure.get_supxlabel()}")
    for text in texts:
        shown = "\n".join(line for line in text.splitlines() if not line.startswith("%"))
        assert "shuffles=2" in shown and "20 validation deals" in shown


def test_the_overall_score_is_the_mean_over_the_ids_and_rliable_gets_each_runs(files):
    comparison = compare({"mine": files})
    wanted = [[Evaluation.load(f)[env]["mine"].normalized_score for env in IDS] for f in files]
    score, (low, high) = comparison.overall("mine")
    assert comparison.scores()["mine"].tolist() == wanted
    assert low < score == pytest.approx(np.mean(wanted)) and score < high


def test_only_all_seven_ids_make_the_overall_score(files):
    comparison = compare({"mine": files}, run(0, "Klondike-v0", name="other"))
    assert comparison.overall("mine") is None and [*comparison.scores()] == ["greedy"]
    assert "score, mean on 3 ids" in str(comparison)
    assert "score, overall" in str(compare(run(0, ENV_IDS, games=2)))


def test_a_name_joins_runs_that_were_named_apart():
    methods = compare({"ppo": [run(0, name="a.zip"), run(1, name="b.zip")]}).methods
    assert [(name, len(on["Gaps-v0"].runs)) for name, on in methods.items()] == [
        ("greedy", 1),
        ("ppo", 2),
    ]


def test_seeds_that_play_alike_each_count():
    assert counts(compare({"ppo": [run(0, "Gaps-v0") for _ in range(3)]}))["ppo"] == [3]


def test_the_longer_copy_of_a_run_stays_and_a_changed_built_in_agent_is_not_averaged():
    short, long = (evaluate("greedy", games=games, regret=False) for games in (5, 30))
    changed = evaluate({"greedy": dice(0)}, games=30, regret=False)
    rows = compare(short, long, changed).methods.values()
    assert [on["SpeedGaps-v0"].mean for on in rows] == [
        e["greedy"].win_rate for e in (long, changed)
    ]


def test_a_features_id_is_a_column_of_its_own():
    both = [evaluate("random", env, games=9) for env in ("Klondike-v0", "KlondikeFeatures-v0")]
    assert [*compare(both).columns] == ["Klondike-v0", "KlondikeFeatures-v0"]


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (
            {"shuffles": 1},
            "rules on SpeedGaps-v0: 0.json has shuffles=3, and x.json has shuffles=1",
        ),
        ({"suite": "validation"}, "suites: 0.json has test, and x.json has validation"),
        ({"games": 40}, "suites: the runs of mine on SpeedGaps-v0 played 40 and 50 games"),
    ],
)
def test_what_cannot_be_mixed_is_named(files, other, cause):
    run(7, "SpeedGaps-v0", **other).save("x.json")
    with pytest.raises(SystemExit, match=cause):
        cli.main(["compare", "mine=0.json", "mine=x.json"])


def test_different_lists_of_deals_are_not_mixed():
    with pytest.raises(InputError, match="different lists"):
        compare(*(evaluate("greedy", deals=[1, last]) for last in (2, 3)))


def test_names_stay_text():
    comparison = compare(run(0, name="[a]_b|c & <i>$5%--\\x\n"))
    assert r"| \[a\]\_b\|c \& \<i\>\$5%--\\x" + "\ufffd " in comparison.markdown()
    latex = r"{[}a]\_b\textbar{}c \& \textless{}i\textgreater{}\$5\%-{}-\textbackslash{}x"
    assert latex in comparison.latex()
    rows = [line for line in comparison.latex().splitlines() if " & " in line]
    assert {row.count(" & ") for row in rows} == {4}


def test_the_plot_has_each_cells_interval(files):
    comparison = compare({"mine": files})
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
    cli.main(["compare", "a=b=?.json", *outputs.split()])
    score = f"{compare({'mine': files}).overall('mine')[0]:z.3f}"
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
        ("0.json --curves-plot a.png", "no result has a learning curve"),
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
    assert [*comparison.columns] == ["BlueMoonFeatures-v0"]
    assert {"mine", "greedy", "oracle", "pretrained"} < comparison.methods.keys()


@pytest.fixture(scope="module")
def shipped():
    return compare(reference=True)


def test_every_shipped_result_meets_the_protocol_and_the_ladder_tells_the_learners_apart(shipped):
    assert [name for name in shipped if shipped.departures_of(name, list(shipped.columns))] == []
    assert shipped.overall("PPO, features", "learning")
    for ahead, behind in ("PPO, ReferenceNetwork", "PQN"), ("PQN", "PPO, MLP"):
        assert shipped.difference(ahead, behind)[1][0] > 0


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_shipped_results_are_those_of_todays_built_in_agents(shipped, name):
    for env, cell in shipped[name].items():
        if name == "random" or env not in FEATURE_IDS:
            games = 1 if name in ("search", "oracle") and env not in LADDER_IDS else 5
            [today] = evaluate(name, env, games=games, regret=False)
            assert (cell.runs[0].games[:games] == today.games).all(), env
