"""The learning score from a log, and the tracks that a log is checked against."""

import numpy as np
import pytest

from speedgaps_agents import Evaluation, Oracle, Task, cli, compare, evaluate, make_agent
from speedgaps_agents.evaluation import protocol, report
from speedgaps_env import InputError
from speedgaps_env.recording import read_log
from tests.evaluation.support import dice, record

FOUR = Task("SpeedGaps4-v0")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def learning(log, **options):
    return evaluate(log=log, **options).agents[0].learning


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("boards", [64, 2048])
def test_random_play_has_a_flat_curve_at_0_however_many_boards_start_together(boards, mode):
    found = learning(record("log", steps=200 * 2048, boards=boards, autoreset_mode=mode))
    assert found.steps == 200 * 2048 == found.curve[-1, 0]
    assert abs(found.score) < 0.04
    assert np.abs(found.curve[:, 1]).max() < 0.2


def test_without_an_oracle_wins_give_the_same_flat_curve():
    log = record("log", "SpeedGapsFeatures-v0", steps=100 * 2048, boards=2048, ranks=4, shuffles=1)
    found = learning(log, regret=False)
    assert (found.regret, found.regret_curve) == (None, None)
    assert abs(found.score) < 0.08
    assert np.abs(found.curve[:, 1]).max() < 0.5


def test_the_oracle_has_a_flat_curve_at_1_and_no_regret():
    found = learning(record("log", policy=make_agent("oracle", FOUR.game)))
    assert found.curve[:, 1] == pytest.approx([1] * 20, abs=1e-3)
    assert found.regret == 0


def test_the_curve_rises_where_the_learner_starts_to_play_well():
    calls = iter(range(10**6))
    oracle = make_agent("oracle", FOUR.game)

    def policy(observations, masks):
        return (dice(0) if next(calls) < 500 else oracle)(observations, masks)

    found = learning(record("log", steps=100_000, boards=100, policy=policy))
    assert abs(found.curve[:10, 1].mean()) < 0.15
    assert found.curve[10:, 1] == pytest.approx([1] * 10, abs=1e-3)
    assert found.score == found.curve[:, 1].mean()


def test_the_cumulative_regret_is_the_sum_over_the_learners_moves():
    oracle = Oracle.for_game(FOUR.game)
    regrets = []

    def policy(observations, masks):
        actions = dice(0)(observations, masks)
        values = oracle.action_values(observations)
        regrets.append(values.max(axis=1) - values[np.arange(len(actions)), actions])
        return actions

    found = learning(record("log", policy=policy, autoreset_mode="SameStep"))
    assert found.regret == pytest.approx(np.sum(regrets)) and found.regret > 0
    assert found.regret_curve[9] == pytest.approx([2000, np.sum(regrets[:100])])


def test_the_log_gives_the_id_and_goes_to_the_users_agent_with_the_track():
    found = evaluate(["greedy", dice(0)], log=record("log"), track="raw", games=2000)
    greedy, mine = found
    assert found.task == FOUR
    assert (greedy.track, greedy.learning) == ("open", None)
    assert (mine.track, mine.training_steps, mine.meets_protocol) == ("raw", 4000, True)
    assert "These results meet protocol 2" in str(found)

    found.save("mine.json")
    loaded = Evaluation.load("mine.json")
    assert str(loaded) == str(found)
    assert loaded["policy"].learning.curve.tolist() == mine.learning.curve.tolist()


def test_the_runs_of_a_sweep_take_their_logs_in_order_and_a_path_may_name_the_id():
    for env in "SpeedGaps3-v0", "SpeedGaps4-v0":
        record(f"{env}-0", env, steps=2000)
        record(f"{env}-1", env, steps=2200, seed=1)
    ids = ["SpeedGaps3-v0", "SpeedGaps4-v0"]
    found = evaluate({"mine": [dice(0), dice(1)]}, ids, log=["{env}-0", "{env}-1"], games=5)
    assert [[run.learning.steps for run in found[env]] for env in ids] == [[2000, 2200]] * 2


def test_a_log_alone_gives_the_learning_figures_and_is_saved_compared_and_drawn(capsys):
    cli.main(["evaluate", "--log", str(record("log")), "--json", "a.json", "--report", "a.html"])
    [result] = Evaluation.load("a.json")
    assert (result.num_games, result.normalized_score) == (0, None)
    assert f"{result.learning.score:z.3f}" in capsys.readouterr().out
    comparison = compare("a.json")
    assert comparison.overall("log", "learning")[0] == result.learning.score
    assert comparison.overall("log") is None
    assert "Learning score" in str(comparison) and "Final score" not in str(comparison)
    assert len(report.learning_scores_figure(comparison).axes) == 1


@pytest.mark.parametrize(
    ("recorded", "options", "cause"),
    [
        ({"deals": [5, 2**40]}, {"track": "raw"}, "deal 5, of the test suite"),
        ({"deals": [2**31]}, {"track": "raw"}, "of the validation suite"),
        ({}, {"track": "features"}, "no id of the features track"),
        ({"env": "SpeedGapsFeatures-v0"}, {"track": "raw"}, "no id of the raw track"),
        ({}, {"env": "SpeedGaps5-v0"}, "is of SpeedGaps4-v0"),
        ({}, {"shuffles": 2}, "is of SpeedGaps4-v0"),
        ({}, {"env": "ladder"}, "none of the logs is of SpeedGaps3-v0"),
        ({}, {"track": "raw", "log": None}, "needs the log"),
        ({}, {"log": ["log", "./log"]}, "are of one run"),
        ({}, {"agents": [dice(0), dice(1)]}, "each run needs its own log"),
        ({}, {"track": "Raw"}, "track must be one of"),
        ({}, {"log": 3}, "log must be a path"),
        ({}, {"log": {"mine": "a"}}, "or a list with one for each run"),
    ],
)
def test_a_log_that_contradicts_the_evaluation_is_refused(recorded, options, cause):
    record("log", steps=100, **recorded)
    with pytest.raises(InputError, match=cause):
        evaluate(**{"agents": dice(0), "log": "log", "games": 2} | options)


def test_a_log_that_cannot_be_a_networks_own_is_refused():
    with pytest.raises(InputError, match=r"was trained on .*ranks=7.*its log is of .*ranks=4"):
        evaluate("pretrained-ppo", log=record("four", steps=100))
    with pytest.raises(InputError, match="its log has only 100"):
        evaluate("pretrained", log=record("six", "SpeedGaps-v0", steps=100), track="raw")


def test_an_agent_that_knows_the_game_does_not_meet_the_raw_track():
    [result] = evaluate("greedy", log=record("log", steps=100), track="raw", games=2000)
    assert result.departures == ["a built-in agent that knows the game"]


def test_an_agent_that_reads_features_is_not_on_the_raw_track():
    agent = dice(0)
    agent.observation = "features"
    with pytest.raises(InputError, match="reads the features"):
        evaluate(agent, log=record("log", steps=100), track="raw")


def test_a_run_on_chosen_deals_has_a_final_score_and_no_learning_score():
    found = evaluate(dice(0), log=record("log", num_deals=10), track="raw", games=20)
    assert found[0].learning.score is None and found[0].normalized_score is not None
    assert "it learned on chosen deals" in str(found)


def test_an_open_run_on_test_deals_is_said_to_be_one():
    found = evaluate(dice(0), log=record("log", "SpeedGaps-v0", deals=[1, 2]), games=2000)
    assert found[0].departures == ["trained on test deals"]
    assert "protocol 2" not in str(found)


def test_a_run_past_the_budget_keeps_its_track_and_is_marked_everywhere(monkeypatch):
    monkeypatch.setattr(protocol, "MOST_STEPS", 3000)
    found = evaluate(dice(0), log=record("log"), track="raw", games=2000)
    assert read_log("log").steps == 4000
    assert (found[0].track, found[0].meets_protocol) == ("raw", False)
    comparison = compare(found)
    figures = report.win_rates_figure(found), report.ladder_figure(comparison)
    captions = [figure.get_supxlabel().replace("\n", " ") for figure in figures]
    for text in str(found), str(comparison), comparison.markdown(), comparison.latex(), *captions:
        assert "raw" in text and "4,000" in text and "more than 1,000,000 steps" in text
        assert "protocol 2" not in text
