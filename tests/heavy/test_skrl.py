"""skrl's `wrap_env` and its trainer, in the real package."""

import gymnasium
import pytest
import torch
from skrl.agents.torch.ppo import PPO
from skrl.envs.wrappers.torch import wrap_env
from skrl.memories.torch import RandomMemory
from skrl.trainers.torch import SequentialTrainer
from skrl.utils.model_instantiators.torch import categorical_model, deterministic_model

from speedgaps_env.recording import RecordGames, VectorRecordGames, read_log
from tests.env.support import all_ids, plays_illegally


@all_ids
@plays_illegally
@pytest.mark.parametrize("make", [gymnasium.make, lambda env_id: gymnasium.make_vec(env_id, 3)])
def test_wrap_env_knows_every_env(env_id, make):
    env = wrap_env(make(env_id))
    observations, _ = env.reset()
    after, *_ = env.step(torch.zeros(env.num_envs, 1, dtype=torch.int64))
    assert observations.shape == after.shape == (env.num_envs, *env.observation_space.shape)


@pytest.mark.parametrize("boards", [1, 4])
def test_its_ppo_trains_with_a_log(tmp_path, boards):
    env_id = "KlondikeFeatures-v0"
    if boards == 1:
        env = wrap_env(RecordGames(gymnasium.make(env_id), tmp_path))
    else:
        env = wrap_env(VectorRecordGames(gymnasium.make_vec(env_id, boards), tmp_path))
    spaces = {"observation_space": env.observation_space, "action_space": env.action_space}
    network = [{"name": "net", "input": "OBSERVATIONS", "layers": [16], "activations": "relu"}]
    agent = PPO(
        models={
            "policy": categorical_model(**spaces, network=network, output="ACTIONS"),
            "value": deterministic_model(**spaces, network=network, output="ONE"),
        },
        memory=RandomMemory(memory_size=16, num_envs=boards),
        cfg={"rollouts": 16, "experiment": {"write_interval": 0, "checkpoint_interval": 0}},
        **spaces,
    )
    settings = {"timesteps": 64, "close_environment_at_exit": False}
    SequentialTrainer(env=env, agents=agent, cfg=settings).train()
    assert read_log(tmp_path).steps == 64 * boards
