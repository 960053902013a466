import numpy as np
import pytest

from speedgaps_agents import Oracle, evaluate
from speedgaps_agents.task import Task
from speedgaps_env import InputError


def first_legal(observations, masks):
    return masks.argmax(axis=1)


@pytest.fixture(scope="module")
def baselines():
    return evaluate(["random", "greedy", "oracle"], games=4000, suite="validation")


@pytest.mark.parametrize("env", ["SpeedGaps-v0", "Klondike-v0"])
def test_a_deals_result_does_not_depend_on_the_batch_size(env):
    agents = ["random", "greedy", "pretrained-ppo"]
    whole, parts = (evaluate(agents, env, games=15, batch_size=size) for size in (15, 4))
    for one, other in zip(whole.agents, parts.agents, strict=True):
        assert (one.games == other.games).all()
        if one.verdict:
            assert (one.verdict.regrets == other.verdict.regrets).all()
            assert one.verdict.costliest == other.verdict.costliest


@pytest.mark.parametrize(("suite", "first"), [("test", 0), ("validation", 2**31)])
def test_each_result_is_that_of_the_deal_played_alone(suite, first):
    (result,) = evaluate(first_legal, games=8, suite=suite).agents
    env, oracle = Task().make(), Oracle.for_game(Task().game)
    for number, game in enumerate(result.games):
        (observation, info), steps, regret, ended = (
            env.reset(options={"deal": first + number}),
            0,
            0,
            False,
        )
        while not ended:
            action, values = info["action_mask"].argmax(), oracle.action_values(observation)
            regret += values.max() - values[action]
            observation, _, ended, _, info = env.step(action)
            steps += 1
        assert game.item() == (first + number, info["is_success"], steps, info["placed"], 0)
        assert result.verdict.regrets[number] == pytest.approx(regret)


@pytest.mark.parametrize("name", ["random", "greedy", "oracle"])
def test_the_estimate_agrees_with_the_played_win_rate_and_is_tighter(baselines, name):
    (low, high), (estimate_low, estimate_high) = (
        baselines[name].ci95,
        baselines[name].verdict.estimate_ci95,
    )
    assert low < estimate_high and estimate_low < high
    assert 0 < estimate_high - estimate_low < high - low


def test_the_oracle_has_no_regret_and_scores_1(baselines):
    oracle = baselines["oracle"]
    assert (oracle.verdict.regret, oracle.verdict.optimal_share) == (0, 1)
    assert oracle.normalized_score == pytest.approx(1, abs=1e-3)


def test_greedy_leads_random_play(baselines):
    lead, (low, high) = baselines.difference(baselines["greedy"])
    assert 0 < low < lead < high < 0.06


def test_the_costliest_mistakes_can_be_looked_up(baselines):
    env, oracle = Task().make(), Oracle.for_game(Task().game)
    mistakes = baselines["greedy"].verdict.costliest
    assert [m.cost for m in mistakes] == sorted((m.cost for m in mistakes), reverse=True) != []
    for mistake in mistakes:
        values = oracle.action_values(env.reset(options={"position": mistake.position})[0])
        assert values[env.parse_action(mistake.played)] == mistake.played_value
        assert values[env.parse_action(mistake.best)] == mistake.best_value == values.max()


def test_an_agent_stuck_on_an_illegal_action_loses_and_forfeits_its_chances():
    (stuck,) = evaluate(lambda _, masks: masks.argmin(axis=1), games=30).agents
    assert (stuck.wins, stuck.illegal_actions) == (0, 30 * 1000)
    assert stuck.verdict.regret > 0.8
    assert stuck.verdict.optimal_share == 0


def test_regret_is_on_where_it_is_cheap_and_refused_where_there_is_no_oracle():
    assert evaluate("random", "BlueMoon-v0", games=2).optimum is None
    assert evaluate("random", games=2, regret=False).optimum is None
    with pytest.raises(InputError, match="SpeedGaps-v0"):
        evaluate("random", "Gaps-v0", regret=True)


@pytest.mark.parametrize(
    "answer",
    [
        None,
        "3H",
        0,
        [0],
        [0.5, 1],
        [np.nan, 1],
        [True, False],
        [0, 81],
        [-1, 0],
        [[0], [1]],
        [[0], 1],
    ],
)
def test_nonsense_from_an_agent_is_refused_with_its_name(answer):
    with pytest.raises(InputError, match="agent mine "):
        evaluate({"mine": lambda *_: answer}, games=2)


def test_an_agent_cannot_change_the_masks_that_judge_it():
    def vandal(observations, masks):
        actions = masks.argmax(axis=1)
        observations[:], masks[:] = 0, False
        return actions

    honest, other = evaluate([first_legal, vandal], games=20).agents
    assert honest.verdict.regret == other.verdict.regret > 0
