"""The single env under Stable-Baselines3, with no wrapper of ours."""

import pickle

import gymnasium
import pytest

from speedgaps_env.recording import RecordGames, read_log
from tests.env.support import every_id

pytest.importorskip("sb3_contrib")

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv


@every_id
@pytest.mark.parametrize("observation", ["onehot", "cards"])
def test_sb3s_checker_passes_without_a_warning(env_id, observation):
    env = gymnasium.make(env_id, observation=observation)
    env.action_space.seed(0)
    check_env(env)
    with pytest.warns(UserWarning, match="action_mask"):  # The user's own mistake is still told.
        env.step(env.reset(seed=0)[1]["action_mask"].argmin())


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@pytest.mark.parametrize(
    ("env_id", "vec_env_cls", "vec_env_kwargs"),
    [
        ("SpeedGaps-v0", DummyVecEnv, {}),
        ("SpeedGaps-v0", SubprocVecEnv, {"start_method": "fork"}),
        ("Klondike-v0", DummyVecEnv, {}),
    ],
)
def test_maskable_ppo_trains_with_a_log_and_its_zip_knows_the_game(
    tmp_path, env_id, vec_env_cls, vec_env_kwargs
):
    torch.set_num_threads(1)
    strict = {"on_illegal": "raise"}
    envs = make_vec_env(
        env_id,
        2,
        0,
        env_kwargs=strict,
        vec_env_cls=vec_env_cls,
        vec_env_kwargs=vec_env_kwargs,
        wrapper_class=RecordGames,
        wrapper_kwargs={"folder": tmp_path},
    )
    try:
        model = MaskablePPO("MlpPolicy", envs, n_steps=32, n_epochs=1, seed=0, device="cpu")
        assert model.learn(64).num_timesteps == 64
    finally:
        envs.close()
    assert read_log(tmp_path).steps == 64
    env = gymnasium.make(env_id, **strict)
    model.save(tmp_path / "model.zip")
    space = MaskablePPO.load(tmp_path / "model.zip").action_space
    rules = env.unwrapped.game.rules
    assert space.speedgaps == {"env": env_id, "rules": rules, "every_action_legal": False}
    assert b"speedgaps_env" not in pickle.dumps(space)  # It loads without this package.
    observation, info = env.reset(seed=0)
    action, _ = model.predict(observation, action_masks=info["action_mask"])
    assert not env.step(action)[4]["illegal"]


def test_deals_reach_the_envs_of_a_dummy_vec_env_as_the_manual_says():
    envs = make_vec_env("SpeedGaps-v0", 2)
    envs.env_method("set_wrapper_attr", "deals", [7])
    envs.reset()
    assert [info["deal"] for info in envs.reset_infos] == [7, 7]
