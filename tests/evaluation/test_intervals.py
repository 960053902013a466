"""Each 95% interval holds at least 93% of the time. `benchmarks/coverage.py` has more trials."""

import numpy as np
import pytest
from scipy import stats

from benchmarks import coverage
from speedgaps_agents import evaluate
from speedgaps_agents.evaluation import intervals
from speedgaps_agents.evaluation.records import GAME
from speedgaps_agents.evaluation.sweeps import Sweep


@pytest.fixture(scope="module")
def pools():
    return evaluate(["random", "search"], games=3000, suite="validation")


@pytest.mark.parametrize("games", [1, 5, 20, 100, 500])
@pytest.mark.parametrize("agent", ["random", "search"])
def test_the_estimates_interval_holds_for_weak_agents_and_where_regret_is_rare(pools, agent, games):
    assert coverage.estimate_coverage(pools[agent], games, trials=1000) >= 0.93


@pytest.mark.parametrize("runs", [2, 3, 5, 10])
@pytest.mark.parametrize("method", coverage.METHODS)
def test_the_interval_over_runs_holds(method, runs):
    assert coverage.runs_coverage(method, runs, games=200, trials=500) >= 0.93


def test_the_win_rates_interval_holds():
    assert min(map(coverage.win_rate_coverage, [5, 20, 100, 1000])) >= 0.93


@pytest.mark.parametrize(
    ("metric", "judged"), [("final", False), ("final", True), ("learning", False)]
)
@pytest.mark.parametrize(
    ("names", "ids"), [(("unsteady, 84%",), 3), (coverage.PAIRS["two steady"], 1)]
)
def test_overall_scores_and_differences_are_covered_and_not_by_far(names, ids, metric, judged):
    assert 0.91 <= coverage.score_coverage(names, 5, ids, metric, judged, 2000, 200) <= 0.995


def test_runs_that_agree_still_have_the_luck_of_their_deals(pools):
    assert Sweep("", [pools["random"]] * 5).ci95 == pytest.approx(pools["random"].ci95, abs=1e-4)


def test_one_run_says_nothing_about_the_next(pools):
    assert Sweep("", [pools["random"]]).ci95 == (0, 1)


@pytest.mark.parametrize("games", [2, 10, 30])
def test_with_few_games_the_estimates_interval_is_wide_but_no_wider_than_the_win_rates(games):
    for agent in evaluate(["random", "oracle"], games=games).agents:
        (low, high), estimate = agent.verdict.estimate_ci95, agent.verdict.estimate
        assert 0 <= low <= estimate <= high <= 1
        assert 0.1 < high - low <= np.ptp([*agent.ci95, estimate])


def test_after_one_loss_the_lower_end_of_the_regret_is_poissons():
    games = np.zeros(1000, GAME)
    games["deal"], games["won"] = range(1000), np.arange(1000) % 2
    _, high = intervals.estimate(games, np.eye(1000)[0], optimum=0.5, optimum_error=0)
    assert 0.5 - high == pytest.approx(-np.log(0.975) / 1000, rel=0.01)


@pytest.mark.parametrize(("wins", "games"), [(0, 10), (7, 10), (10, 10), (7771, 10_000)])
def test_the_wilson_interval_is_scipys(wins, games):
    wanted = stats.binomtest(wins, games).proportion_ci(method="wilson")
    assert intervals.wilson(wins, games) == pytest.approx((wanted.low, wanted.high))


def test_the_paired_interval_covers_the_true_lead_95_times_in_100():
    generator, covered = np.random.default_rng(0), []
    games = np.zeros((2, 300), GAME)
    games["deal"] = range(300)
    for ease, skill in generator.random((1000, 2, 300)):
        games["won"] = ease + 0.2 * skill < 0.85, ease < 0.7
        low, high = intervals.paired(*games)
        covered.append(low < 0.05 < high)
    assert 0.93 < np.mean(covered) < 0.97
