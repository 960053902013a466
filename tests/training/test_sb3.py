import gymnasium
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN

from speedgaps_agents import evaluate
from speedgaps_agents.training import RelationalPolicy, SB3VecEnv
from speedgaps_env import InputError
from speedgaps_env.wrappers import EveryActionLegal


def native(count=4, **arguments):
    return gymnasium.make_vec("SpeedGaps-v0", count, autoreset_mode="SameStep", **arguments)


def test_a_users_script_trains_the_relational_policy_and_its_zip_is_evaluated(tmp_path):
    envs = native()
    model = MaskablePPO(
        RelationalPolicy,
        SB3VecEnv(envs),
        n_steps=16,
        n_epochs=1,
        seed=0,
        policy_kwargs={"game": envs.game},
    )
    before = model.policy.network.export()
    model.learn(128).save(tmp_path / "model.zip")
    after = model.policy.network.export()
    assert [name for name in before if (before[name] == after[name]).all()] == ["cost"]
    assert evaluate(tmp_path / "model.zip", games=20).agents[0].illegal_actions == 0
    with pytest.raises(InputError, match="cannot play"):
        evaluate(tmp_path / "model.zip", "BlueMoon-v0", games=1)


def test_the_relational_policy_plays_in_float32_on_a_processor_that_has_bfloat16(monkeypatch):
    envs = native(64, observation="cards")
    model = MaskablePPO(RelationalPolicy, SB3VecEnv(envs), policy_kwargs={"game": envs.game})
    observations, _ = envs.reset(seed=0)

    def values(has_bfloat16):
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": has_bfloat16})
        return model.policy.predict_values(torch.tensor(observations))

    model.policy.set_training_mode(True)
    assert not values(has_bfloat16=True).equal(values(has_bfloat16=False))
    model.predict(observations)  # It leaves the policy in the mode that it plays in.
    assert values(has_bfloat16=True).equal(values(has_bfloat16=False))


def test_a_model_that_knows_no_masks_plays_as_under_every_action_legal(tmp_path):
    env = EveryActionLegal(gymnasium.make("SpeedGaps-v0", observation="cards"))
    model = DQN("MlpPolicy", env, buffer_size=10, seed=0)
    model.save(tmp_path / "model.zip")
    (observation, _), steps, ended = env.reset(options={"deal": 0}), 0, False
    while not ended:
        observation, _, ended, _, info = env.step(model.predict(observation, deterministic=True)[0])
        steps += 1
    (game,) = evaluate(tmp_path / "model.zip", games=1).agents[0].games
    assert (game["steps"], game["placed"], game["illegal_actions"]) == (steps, info["placed"], 0)


def test_what_the_adapter_and_the_policy_need_is_named():
    with pytest.raises(InputError, match="SameStep"):
        SB3VecEnv(gymnasium.make_vec("SpeedGaps-v0", 2))
    with pytest.raises(InputError, match="game"):
        MaskablePPO(RelationalPolicy, SB3VecEnv(native()))
