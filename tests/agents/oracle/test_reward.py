"""Each move earns its value less the best move's, so the objective stays and the luck goes."""

import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode

from speedgaps_agents.oracle import (
    ActionValues,
    Oracle,
    RegretReward,
    VectorActionValues,
    VectorRegretReward,
)
from speedgaps_env import ActionSampler, InputError
from speedgaps_env.gaps.env import Gaps
from speedgaps_env.wrappers import EveryActionLegal, MaskInObservation, VectorMaskInObservation
from tests.agents.oracle.support import ORDER_MATTERS
from tests.env.support import plays_illegally

ID, FEATURES = "SpeedGaps-v0", "SpeedGapsFeatures-v0"
both_ids = pytest.mark.parametrize("env_id", [ID, FEATURES])


def at_the_fork(env):
    """Returns the move that loses and the one that wins."""
    env.reset(options={"position": f"{ORDER_MATTERS}shuffles: 0"})
    return env.unwrapped.parse_action("4C"), env.unwrapped.parse_action("5C")


def sloppy(envs, rng, mistakes):
    """Random legal actions, and some of any kind."""
    legal = ActionSampler(int(rng.integers(2**32)))(envs.action_masks())
    anything = rng.integers(envs.single_action_space.n, size=envs.num_envs)
    return np.where(rng.random(envs.num_envs) < mistakes, anything, legal)


@both_ids
def test_the_move_that_throws_a_win_away_pays_for_it_and_the_loss_is_free(env_id):
    env = RegretReward(ActionValues(gymnasium.make(env_id, reward="progress")))
    for choice, expected in enumerate([-1, 0]):
        steps = [env.step(at_the_fork(env)[choice])]
        while not steps[-1][2]:
            steps.append(env.step(steps[-1][4]["action_values"].argmax()))
        assert [step[1] for step in steps] == [expected] + [0] * (len(steps) - 1)
        assert steps[-1][4]["is_success"] == choice
        assert env.step(0)[1] == 0


@plays_illegally
@pytest.mark.parametrize(
    ("arguments", "rewards"),
    [({}, [0, 0, 0]), ({"on_illegal": "lose"}, [-1, 0, 0]), ({"max_episode_steps": 2}, [0, -1, 0])],
)
def test_an_illegal_action_is_free_until_it_ends_the_game(arguments, rewards):
    env = RegretReward(gymnasium.make(ID, **arguments))
    for _ in range(2):
        at_the_fork(env)
        assert [env.step(80)[1] for _ in range(3)] == rewards


@plays_illegally
@pytest.mark.parametrize(
    ("env_id", "arguments", "mistakes"),
    [
        (ID, {}, 0),
        (ID, {"on_illegal": "lose"}, 0.01),
        (ID, {"max_episode_steps": 45}, 0.2),
        (FEATURES, {"max_episode_steps": 30}, 0.5),
    ],
)
def test_the_expected_return_is_the_chance_of_winning_less_the_optimum(env_id, arguments, mistakes):
    games, rng = 3000, np.random.default_rng(0)
    inner = gymnasium.make_vec(env_id, games, autoreset_mode="Disabled", **arguments)
    envs, returns = VectorRegretReward(inner), np.zeros(games)
    envs.reset(seed=0)
    playing = np.ones(games, bool)
    while playing.any():
        _, rewards, terminated, truncated, info = envs.step(
            sloppy(envs, rng, mistakes), only=playing
        )
        returns, playing = returns + rewards, ~(terminated | truncated)
    luck = info["is_success"] - envs.oracle.optimum - returns
    assert abs(luck.mean()) < 3 * luck.std() / games**0.5 < 0.03
    assert returns.mean() < -0.1


@both_ids
@plays_illegally
@pytest.mark.parametrize("on_illegal", ["ignore", "lose"])
def test_with_no_shuffle_the_return_is_exactly_the_result_less_the_deals_value(env_id, on_illegal):
    arguments = {"shuffles": 0, "on_illegal": on_illegal, "max_episode_steps": 25}
    inner = gymnasium.make_vec(env_id, 300, autoreset_mode="Disabled", **arguments)
    envs, rng = VectorRegretReward(VectorActionValues(inner)), np.random.default_rng(0)
    value, returns = envs.reset(seed=[*range(300)])[1]["action_values"].max(axis=1), np.zeros(300)
    for _ in range(25):
        _, rewards, _, _, info = envs.step(sloppy(envs, rng, 0.03))
        returns += rewards
    assert (returns == info["is_success"] - value).all()
    assert 0 < info["is_success"].sum() < value.sum()
    assert not envs.step(sloppy(envs, rng, 0))[1].any()


@both_ids
@plays_illegally
@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_vector_twin_equals_single_envs_and_changes_only_the_reward(env_id, mode):
    arguments = {"max_episode_steps": 20, "on_illegal": "lose", "shuffles": 1}

    def sync(*own):
        return gymnasium.make_vec(env_id, 4, "sync", {"autoreset_mode": mode}, own, **arguments)

    plain, inner = (gymnasium.make_vec(env_id, 4, autoreset_mode=mode, **arguments) for _ in "ab")
    twins = VectorRegretReward(inner), VectorRegretReward(sync()), sync(RegretReward)
    rng, total = np.random.default_rng(0), 0
    for envs in plain, *twins:
        envs.reset(seed=[0, 1, 2, 3])
    for _ in range(120):
        assert (twins[1].action_masks() == plain.action_masks()).all()
        actions = sloppy(plain, rng, 0.02)
        expected, ours, *others = (envs.step(actions) for envs in (plain, *twins))
        assert data_equivalence((ours[0], *ours[2:]), (expected[0], *expected[2:]), exact=True)
        assert all((ours[1] == other[1]).all() for other in others)
        total += ours[1].sum()
        chosen = (rng.random(4) < 0.02) | (ours[2] | ours[3]) & (mode == AutoresetMode.DISABLED)
        chosen |= ours[3] & (rng.random(4) < 0.5)
        for envs in (plain, *twins) if chosen.any() else ():
            envs.reset(options={"reset_mask": chosen})
    assert total < -3


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_board_that_waits_earns_nothing_and_loses_nothing(mode):
    def make():
        envs = gymnasium.make_vec(ID, 8, autoreset_mode=mode, max_episode_steps=15)
        envs.reset(seed=0)
        return VectorRegretReward(envs)

    steady, halting, rng = make(), make(), np.random.default_rng(0)
    for _ in range(50):
        actions, first = sloppy(steady, rng, 0), rng.random(8) < 0.5
        early, late = (halting.step(actions, only=only)[1] for only in (first, ~first))
        assert not early[~first].any()
        assert (early + late == steady.step(actions)[1]).all()


def test_a_step_of_unknown_value_is_an_error():
    env = RegretReward(gymnasium.make(ID), Oracle.for_game(Gaps(), memory=64))
    action = env.reset(options={"deal": 7})[1]["action_mask"].argmax()
    with pytest.raises(InputError, match="too large for the oracle's memory of 64 bytes"):
        env.step(action)


@pytest.mark.parametrize(
    "other", [MaskInObservation, EveryActionLegal, lambda e: wrappers.FrameStackObservation(e, 2)]
)
def test_it_pays_the_same_under_and_over_other_wrappers(other):
    for env in RegretReward(other(gymnasium.make(ID))), other(RegretReward(gymnasium.make(ID))):
        losing, winning = at_the_fork(env)
        snapshot = env.unwrapped.get_state()
        assert env.step(losing - (other is EveryActionLegal))[1] == -1
        env.unwrapped.set_state(snapshot)
        assert env.step(winning)[1] == 0


def test_the_vector_twin_reads_the_boards_under_an_observation_wrapper():
    envs = VectorRegretReward(VectorMaskInObservation(gymnasium.make_vec(ID, 2)))
    envs.reset(options={"position": f"{ORDER_MATTERS}shuffles: 0"})
    assert envs.step(at_the_fork(gymnasium.make(ID)))[1].tolist() == [-1, 0]


def test_what_it_cannot_judge_is_refused():
    reversed_actions = wrappers.TransformAction(gymnasium.make(ID), lambda a: 80 - a, None)
    for build, cause in [
        (lambda: RegretReward(reversed_actions), r"changes the actions.*\(TransformAction\)"),
        (lambda: RegretReward(gymnasium.make("Klondike-v0")), "oracle"),
        (lambda: RegretReward(gymnasium.make("CartPole-v1")), "expected an env of speedgaps"),
        (lambda: RegretReward(gymnasium.make(ID, shuffles=1), Oracle.for_game(Gaps())), "not of"),
        (lambda: RegretReward(gymnasium.make_vec(ID)), "use VectorRegretReward"),
        (lambda: VectorRegretReward(gymnasium.make(ID)), "use RegretReward"),
    ]:
        with pytest.raises(InputError, match=cause):
            build()
    hidden = VectorRegretReward(gymnasium.make_vec(ID, 1, "sync", wrappers=[EveryActionLegal]))
    with pytest.raises(InputError, match="changes the actions"):
        hidden.step(hidden.reset(seed=0)[1]["action_mask"].argmin(axis=1))


def test_a_bad_action_is_the_envs_to_refuse():
    env, envs = RegretReward(gymnasium.make(ID)), VectorRegretReward(gymnasium.make_vec(ID))
    for one in env, envs:
        with pytest.raises(gymnasium.error.ResetNeeded):
            one.step(0)
        one.reset(seed=0)
        for action in 81, -1, 0.5, None:
            with pytest.raises(InputError, match="action"):
                one.step(action if one is env else [action])


@both_ids
@pytest.mark.filterwarnings("ignore:.*(illegal action|different from the unwrapped)")
def test_it_passes_the_checker_and_survives_json_and_pickle(env_id):
    env = RegretReward(gymnasium.make(env_id), Oracle.for_game(Gaps()))
    check_env(env, skip_render_check=True)
    for twin in (
        gymnasium.make(EnvSpec.from_json(env.spec.to_json())),
        pickle.loads(pickle.dumps(env)),
    ):
        assert twin.step(at_the_fork(twin)[0])[1] == -1
