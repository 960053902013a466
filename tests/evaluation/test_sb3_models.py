"""A Stable-Baselines3 model, live or saved, plays as it does in a plain loop, or is refused."""

import importlib
import sys

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.wrappers import DtypeObservation, NormalizeObservation
from sb3_contrib import ARS, MaskablePPO, RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.callbacks import BaseCallback, CheckpointCallback
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecFrameStack, VecNormalize

from speedgaps_agents import Task, evaluate, make_agent
from speedgaps_agents.agent import board_seeds
from speedgaps_agents.loading.sampling import GumbelSampler
from speedgaps_env import InputError
from speedgaps_env.wrappers import EveryActionLegal, MaskInObservation
from tests.evaluation.support import by_hand, outcomes

GAMES = 6
SHORT = {"n_steps": 16, "batch_size": 16, "n_epochs": 1}
SETTINGS = {
    PPO: SHORT,
    MaskablePPO: SHORT,
    RecurrentPPO: SHORT | {"policy_kwargs": {"lstm_hidden_size": 8}},
    DQN: {"buffer_size": 100},
    ARS: {"n_delta": 1, "zero_policy": False},
}


def plain():
    return EveryActionLegal(gymnasium.make("SpeedGaps-v0", observation="cards"))


def floats():
    return DtypeObservation(plain(), np.float32)


def features():
    return gymnasium.make("SpeedGapsFeatures-v0")


def trained(algorithm, make, around=lambda envs: envs, **learning):
    is_dict = isinstance(make().observation_space, gymnasium.spaces.Dict)
    policy = "MultiInputPolicy" if is_dict else "MlpPolicy"
    policy = "MlpLstmPolicy" if algorithm is RecurrentPPO else policy
    model = algorithm(policy, around(DummyVecEnv([make])), seed=0, **SETTINGS[algorithm])
    model.learn(32, **learning)
    with torch.no_grad():  # So that the inputs and the memory decide, as they do after training.
        for weights in model.policy.parameters():
            weights.normal_(0, 0.3)
    return model


def expected(model, make):
    def new_player(deal):
        memory = None

        def play(observation, info):
            nonlocal memory
            if normalizer := model.get_vec_normalize_env():
                observation = normalizer.normalize_obs(observation)
            masks = {"action_masks": info["action_mask"]} if type(model) is MaskablePPO else {}
            action, memory = model.predict(observation, memory, deterministic=True, **masks)
            return action

        return play

    return by_hand(make(), new_player, GAMES)


def played(agent, **options):
    options = {"games": GAMES, "suite": "validation", "batch_size": 4, "regret": False} | options
    return evaluate(agent, **options).agents[0]


@pytest.mark.parametrize(
    ("algorithm", "make"),
    [
        (PPO, plain),
        (PPO, features),
        (DQN, features),
        (ARS, features),
        (RecurrentPPO, plain),
        (PPO, floats),
        (PPO, lambda: MaskInObservation(plain())),
        (MaskablePPO, lambda: MaskInObservation(plain().env, "z", "a", "float32", "float32")),
    ],
)
@pytest.mark.parametrize("normalized", [False, True])
def test_a_model_plays_as_it_was_trained(algorithm, make, normalized, tmp_path):
    model = trained(algorithm, make, VecNormalize if normalized else lambda envs: envs)
    model.save(tmp_path / "model.v1")  # With a dot in the name, SB3 adds no .zip.
    if normalized:
        with pytest.raises(InputError, match=r"VecNormalize.*vecnormalize\.pkl"):
            played(tmp_path / "model.v1")
        model.get_env().save(tmp_path / "vecnormalize.pkl")
    boxes = getattr(model.observation_space, "spaces", {"": model.observation_space}).values()
    if normalized and algorithm not in (DQN, ARS) and any(box.dtype == np.int8 for box in boxes):
        for agent in model, tmp_path / "model.v1":
            with pytest.raises(InputError, match=r"truncated numbers.*DtypeObservation"):
                played(agent)
        return
    wanted = expected(model, make)
    assert outcomes(played(model)) == outcomes(played(tmp_path / "model.v1")) == wanted


@pytest.mark.parametrize("name", ["SpeedGapsFeatures-v0.zip", "best_model.zip"])
def test_statistics_are_found_where_the_zoo_puts_them(name, tmp_path):
    model = trained(PPO, features, VecNormalize)
    model.save(tmp_path / name)
    (tmp_path / "SpeedGapsFeatures-v0").mkdir()
    model.get_env().save(tmp_path / "SpeedGapsFeatures-v0/vecnormalize.pkl")
    assert outcomes(played(tmp_path / name)) == expected(model, features)


def test_models_in_one_folder_do_not_take_each_others_statistics(tmp_path):
    other = trained(PPO, floats, VecNormalize)
    other.learn(16).save(tmp_path / "other")
    (model := trained(PPO, floats, VecNormalize)).save(tmp_path / "model")
    model.get_env().save(tmp_path / "vecnormalize.pkl")
    assert outcomes(played(tmp_path / "model")) == expected(model, floats)
    with pytest.raises(InputError, match=r"another model .*other/vecnormalize\.pkl"):
        played(tmp_path / "other")


def test_a_live_model_under_a_wrapper_that_reorders_numbers_is_refused():
    def make():
        env = EveryActionLegal(gymnasium.make("SpeedGaps-v0"))
        return gymnasium.wrappers.TransformObservation(env, np.flip, env.observation_space)

    with pytest.raises(InputError, match="trained under TransformObservation"):
        played(trained(PPO, make, lambda envs: envs))


def test_a_checkpoint_takes_its_own_statistics(tmp_path):
    callback = CheckpointCallback(16, tmp_path, save_vecnormalize=True)
    trained(PPO, floats, VecNormalize, callback=callback).get_env().save(
        tmp_path / "vecnormalize.pkl"
    )
    envs = VecNormalize.load(tmp_path / "rl_model_vecnormalize_16_steps.pkl", DummyVecEnv([floats]))
    model = PPO.load(tmp_path / "rl_model_16_steps", envs)
    assert outcomes(played(tmp_path / "rl_model_16_steps")) == expected(model, floats)


@pytest.mark.parametrize("make", [floats, features])
def test_a_model_on_raw_observations_needs_no_statistics_and_takes_none(make, tmp_path):
    model = trained(PPO, make, lambda envs: VecNormalize(envs, norm_obs=False))
    model.save(tmp_path / "model.zip")
    assert outcomes(played(tmp_path / "model.zip")) == expected(model, make)
    trained(PPO, make, VecNormalize).get_env().save(tmp_path / "vecnormalize.pkl")
    assert outcomes(played(tmp_path / "model.zip")) == expected(model, make)


class Backwards(gymnasium.ActionWrapper):
    def action(self, action):
        return 80 - action


@pytest.mark.parametrize(
    ("make", "around"),
    [
        (plain, lambda envs: VecFrameStack(envs, 2)),
        (lambda: NormalizeObservation(plain()), lambda envs: envs),
        (lambda: NormalizeObservation(features()), VecNormalize),
        (lambda: Backwards(plain()), lambda envs: envs),
    ],
)
def test_a_model_under_other_wrappers_is_refused(make, around):
    with pytest.raises(InputError, match=r"wrap\(env\)"):
        played(trained(PPO, make, around))


def test_a_model_loaded_without_its_statistics_is_refused(tmp_path):
    trained(DQN, features, lambda envs: VecNormalize(envs, clip_obs=1)).save(tmp_path / "model")
    with pytest.raises(InputError, match="VecNormalize"):
        played(DQN.load(tmp_path / "model"))
    (tmp_path / "vecnormalize.pkl").write_text("junk")
    with pytest.raises(InputError, match=r"vecnormalize\.pkl is damaged"):
        played(tmp_path / "model")


def test_a_live_model_plays_its_own_id_and_rules_unless_another_is_named():
    model = trained(PPO, lambda: gymnasium.make("BlueMoonFeatures-v0", ranks=5))
    assert evaluate(model, games=2, regret=False).task == Task("BlueMoonFeatures-v0", {"ranks": 5})
    assert evaluate(model, "SpeedGaps-v0", games=2).task == Task("SpeedGaps-v0")


def test_a_zip_plays_the_id_of_its_training_and_one_that_does_not_say_must_be_told(tmp_path):
    model = trained(PPO, lambda: gymnasium.make("Klondike3Features-v0"))
    model.save(tmp_path / "model.zip")
    assert played(tmp_path / "model.zip").task == Task("Klondike3Features-v0")
    del model.action_space.speedgaps
    model.save(tmp_path / "unknown.zip")
    with pytest.raises(InputError, match=r"fits .*Klondike3Features-v0: name the id"):
        played(tmp_path / "unknown.zip")


@pytest.mark.filterwarnings("ignore:An illegal action")
def test_a_model_that_was_trained_on_the_bare_env_keeps_its_illegal_actions(tmp_path):
    model = trained(PPO, lambda: plain().env)
    model.save(tmp_path / "model.zip")
    for agent in model, tmp_path / "model.zip":
        result = played(agent, games=2)
        assert (result.wins, result.remapped_actions) == (0, 0) and result.illegal_actions > 1000


def test_a_model_whose_processes_are_closed_still_plays():
    envs = SubprocVecEnv([plain], start_method="fork" if sys.platform == "linux" else None)
    model = PPO("MlpPolicy", envs, seed=0, **SHORT).learn(16)
    envs.close()
    assert outcomes(played(model)) == expected(model, plain)


def test_a_zip_opens_without_the_package_that_its_schedule_came_from(tmp_path, monkeypatch):
    (tmp_path / "schedules.py").write_text("def linear(left): return 1e-3 * left")
    monkeypatch.syspath_prepend(tmp_path)
    schedule = importlib.import_module("schedules").linear
    model = PPO("MlpPolicy", plain(), schedule, seed=0, **SHORT).learn(16)
    model.save(tmp_path / "model.zip")
    monkeypatch.setitem(sys.modules, "schedules", None)
    assert outcomes(played(tmp_path / "model.zip")) == expected(model, plain)


def test_statistics_that_a_callback_saved_with_a_model_are_its_own_beside_other_zips(tmp_path):
    class SaveBoth(BaseCallback):
        def _on_step(self):
            if self.n_calls == 20:
                self.model.save(tmp_path / "best_model.zip")
                self.model.get_env().save(tmp_path / "vecnormalize.pkl")
            return True

    trained(PPO, floats, VecNormalize, callback=SaveBoth()).save(tmp_path / "final.zip")
    envs = VecNormalize.load(tmp_path / "vecnormalize.pkl", DummyVecEnv([floats]))
    best = PPO.load(tmp_path / "best_model.zip", envs)
    assert outcomes(played(tmp_path / "best_model.zip")) == expected(best, floats)
    with pytest.raises(InputError, match="another model"):
        played(tmp_path / "final.zip")


def test_remapped_actions_are_counted_and_shown():
    model, illegal = trained(PPO, plain), []

    def play(observation, info):
        action = model.predict(observation, deterministic=True)[0]
        illegal.append(not info["action_mask"][action])
        return action

    by_hand(plain(), lambda _: play, GAMES)
    evaluation = evaluate(model, games=GAMES, suite="validation", batch_size=4)
    assert evaluation["PPO"].remapped_actions == sum(illegal) > 0
    assert f"{sum(illegal)} illegal actions were remapped" in str(evaluation)


@pytest.mark.parametrize("algorithm", [PPO, MaskablePPO, RecurrentPPO])
def test_sampling_draws_from_the_models_distribution(algorithm):
    model = trained(algorithm, plain)

    def new_player(deal):
        sample, memory = (
            GumbelSampler(board_seeds(0, np.array([deal]))),
            (torch.zeros(1, 1, 8),) * 2,
        )

        @torch.no_grad()
        def play(observation, info):
            nonlocal memory
            board, distribution = torch.tensor(observation[None]), model.policy.get_distribution
            if algorithm is RecurrentPPO:
                found, memory = distribution(board, memory, torch.zeros(1))
            else:
                found = distribution(board, *[info["action_mask"]] * (algorithm is MaskablePPO))
            return sample(found.distribution.logits.numpy(), np.array([0]))[0]

        return play

    result = played(model, sample=True)
    assert outcomes(result) == by_hand(plain(), new_player, GAMES) != expected(model, plain)
    assert result.sampled


def test_a_model_without_a_distribution_cannot_be_sampled():
    with pytest.raises(InputError, match="cannot be sampled"):
        played(trained(DQN, plain), sample=True)


def test_a_recurrent_agent_refuses_to_play_without_its_memory(tmp_path):
    trained(RecurrentPPO, plain).save(tmp_path / "model.zip")
    envs = Task().make_vec(2, observation="cards")
    with pytest.raises(InputError, match=r"reset\(seeds\)"):
        make_agent(str(tmp_path / "model.zip"), envs.game)(envs.reset()[0], envs.action_masks())
