"""`SB3VecEnv` against what it stands in for: a `DummyVecEnv` of single envs in `Monitor`."""

import gymnasium
import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize, VecVideoRecorder

from speedgaps_agents.training import SB3VecEnv
from speedgaps_env import ActionSampler, InputError
from speedgaps_env.recording import VectorRecordGames, read_log

IDS = ["SpeedGaps-v0", "Klondike-v0"]
pytestmark = pytest.mark.filterwarnings("ignore:An illegal action")


def native(count=4, env="SpeedGaps-v0", **arguments):
    return gymnasium.make_vec(env, count, autoreset_mode="SameStep", **arguments)


def pair(env="SpeedGaps-v0", **arguments):
    ours = SB3VecEnv(native(4, env, **arguments))
    theirs = DummyVecEnv([lambda: Monitor(gymnasium.make(env, **arguments))] * 4)
    ours.seed(theirs.seed(7))
    return ours, theirs


def assert_same_infos(got, wanted):
    for one, other in zip(got, wanted, strict=True):
        assert {key: type(v) for key, v in one.items()} == {k: type(v) for k, v in other.items()}
        if "episode" in other:
            assert one["episode"].pop("t") > 0 < other["episode"].pop("t")
        np.testing.assert_equal(one, other)


def assert_same_play(ours, theirs, steps):
    """Returns whether each episode that ended was cut off."""
    np.testing.assert_array_equal(ours.reset(), theirs.reset(), strict=True)
    sampler, cut_off = ActionSampler(0), set()
    for step in range(steps):
        assert_same_infos(ours.reset_infos, theirs.reset_infos)
        masks = np.stack(ours.env_method("action_masks"))
        np.testing.assert_array_equal(masks, theirs.env_method("action_masks"))
        actions = sampler(masks | (step % 9 == 8))  # Now and then, any action at all.
        (*got, infos), (*wanted, wanted_infos) = ours.step(actions), theirs.step(actions)
        for one, other in zip(got, wanted, strict=True):
            np.testing.assert_array_equal(one, other, strict=True)
        assert_same_infos(infos, wanted_infos)
        cut_off |= {info["TimeLimit.truncated"] for info in infos if "episode" in info}
    return cut_off


@pytest.mark.parametrize(
    ("env", "arguments"),
    [
        ("SpeedGaps-v0", {"max_episode_steps": 35}),
        ("SpeedGaps-v0", {"max_episode_steps": 15, "on_illegal": "lose"}),
        ("Klondike-v0", {"max_episode_steps": 30, "patience": 12}),
    ],
)
def test_steps_infos_and_reset_infos_are_the_same(env, arguments):
    ours, theirs = pair(env, reward="progress", **arguments)
    assert assert_same_play(ours, theirs, steps=150) == {True, False}


def test_a_models_seed_gives_the_deals_of_the_native_env_and_of_no_other_seed():
    def first_deals(seed):
        envs = PPO("MlpPolicy", SB3VecEnv(native(64)), n_steps=2, seed=seed).env
        envs.reset()
        return [info["deal"] for info in envs.reset_infos]

    assert first_deals(0) == native(64).reset(seed=0)[1]["deal"].tolist()
    assert len({*first_deals(0), *first_deals(1), *first_deals(None)}) == 3 * 64


@pytest.mark.parametrize("env", IDS)
def test_each_board_may_have_its_own_options_or_none(env):
    single = gymnasium.make(env).unwrapped
    single.reset(options={"deal": 5})
    options = [{"deal": 3}, {}, {"position": single.position()}, {"deal": 4}]
    ours, theirs = pair(env, max_episode_steps=5)
    for each in options, options[::-1], {"deal": 9}, None:
        ours.set_options(each), theirs.set_options(each)
        assert_same_play(ours, theirs, steps=7)


@pytest.mark.parametrize(
    ("options", "cause"),
    [([{}], "options for 4 boards"), ({"dael": 1}, "dael"), ([{}, {}, {"deal": -1}, {}], "-1")],
)
def test_bad_options_are_named(options, cause):
    ours = SB3VecEnv(native())
    ours.set_options(options)
    with pytest.raises(InputError, match=cause):
        ours.reset()


@pytest.mark.parametrize("env", IDS)
def test_evaluate_policy_reports_the_true_returns_under_vec_normalize(env):
    ours, theirs = map(VecNormalize, pair(env, reward="progress", max_episode_steps=30))
    model = PPO("MlpPolicy", pair(env)[1], seed=0)
    got, wanted = (
        evaluate_policy(model, envs, 8, return_episode_rewards=True) for envs in (ours, theirs)
    )
    assert got == wanted


def test_a_model_trains_with_a_log_and_knows_its_game(tmp_path):
    envs = SB3VecEnv(VectorRecordGames(native(shuffles=1), tmp_path))
    model = MaskablePPO("MlpPolicy", envs, n_steps=32, n_epochs=1).learn(128)
    log = read_log(tmp_path)
    assert log.steps == len(log.times) == 128
    assert not log.games.replay().illegal.any()
    assert model.action_space.speedgaps["env"] == "SpeedGaps-v0"
    assert model.action_space.speedgaps["rules"]["shuffles"] == 1


def test_attributes_are_those_of_one_board():
    ours, theirs = pair()
    for name in "observation_space", "action_space", "metadata", "render_mode", "game":
        assert ours.get_attr(name, [0, 2]) == theirs.get_attr(name, [0, 2])
    for wrapper in Monitor, gymnasium.wrappers.TransformReward:
        assert ours.env_is_wrapped(wrapper, 1) == theirs.env_is_wrapped(wrapper, 1)
    assert ours.has_attr("action_masks") and not ours.has_attr("nothing")
    ours.set_attr("note", 1, range(4))
    assert ours.get_attr("note") == [1] * 4
    with pytest.raises(InputError, match="share their attributes"):
        ours.set_attr("note", 2, 0)
    with pytest.raises(InputError, match="reset together"):
        ours.env_method("reset", indices=0)


@pytest.mark.parametrize(
    "assign",
    [
        setattr,
        lambda envs, name, value: VecNormalize(envs).set_attr(name, value),
        lambda envs, name, value: envs.env_method("set_wrapper_attr", name, value),
    ],
)
def test_deals_can_be_assigned_and_a_rule_cannot(assign):
    envs = SB3VecEnv(native(max_episode_steps=1))
    envs.reset()
    assign(envs, "deals", [7])
    envs.step(envs.envs.action_masks().argmax(axis=1))
    assert [info["deal"] for info in envs.reset_infos] == [7] * 4
    with pytest.raises(InputError, match="shuffles is fixed"):
        assign(envs, "shuffles", 0)


@pytest.mark.parametrize(
    ("slip", "wanted"),
    [
        (lambda: SB3VecEnv(gymnasium.make("SpeedGaps-v0")), "takes gymnasium.make_vec"),
        (lambda: SB3VecEnv(gymnasium.make_vec("SpeedGaps-v0")), "mode is AutoresetMode.NEXT_STEP"),
        (lambda: SB3VecEnv(native(), skip_forced="no"), "True or False"),
    ],
)
def test_a_likely_slip_is_told_what_is_wanted(slip, wanted):
    with pytest.raises(InputError, match=wanted):
        slip()


def test_a_video_has_the_same_frames_and_frame_rate(tmp_path):
    ours, theirs = (
        VecVideoRecorder(envs, str(tmp_path), lambda _: False)
        for envs in pair(ranks=3, render_mode="rgb_array")
    )
    ours.reset(), theirs.reset()
    assert ours.frames_per_sec == theirs.frames_per_sec
    np.testing.assert_array_equal(ours.render(), theirs.render())


def test_human_rendering_shows_the_boards_in_a_window(monkeypatch):
    shown = []
    monkeypatch.setattr("speedgaps_env._drawing.window.Window.show", lambda *_: shown.append(1))
    ours = SB3VecEnv(native(render_mode="human"))
    ours.reset()
    assert ours.render() is None
    assert len(shown) == 2
    ours.close()


def test_a_skipped_move_does_not_hide_an_illegal_one_before_it():
    env = SB3VecEnv(native(64), skip_forced=True)
    env.seed(0), env.reset()
    infos = env.step(env.envs.action_masks().argmin(axis=1))[3]
    assert all(info["illegal"] for info in infos)


def test_skipping_forced_moves_takes_fewer_steps_to_the_same_return():
    def first_game(skip_forced):
        env = SB3VecEnv(native(1, reward="progress"), skip_forced)
        env.seed(3), env.reset()
        rewards, done = [], False
        while not done:
            _, (reward,), (done,), (info,) = env.step(env.envs.action_masks().argmax(axis=1))
            rewards.append(reward)
        return len(rewards), sum(rewards), info["episode"]["l"]

    every, decisions = first_game(False), first_game(True)
    assert decisions[0] < every[0] == decisions[2]
    assert decisions[1] == pytest.approx(every[1])
