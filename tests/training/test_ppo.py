"""Our PPO against sb3-contrib's."""

import numpy as np
import torch
from sb3_contrib import MaskablePPO

from speedgaps_agents import Task
from speedgaps_agents.training import RelationalPolicy, SB3VecEnv
from speedgaps_agents.training.config import RunConfig, tuned_settings
from speedgaps_agents.training.ppo import PPO, Rollout

TURNS, BOARDS = 24, 8


def test_from_the_same_rollout_it_learns_what_maskable_ppo_learns(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)  # No bfloat16.
    task = Task("SpeedGaps4-v0")
    shared = {"batch_size": TURNS * BOARDS, "learning_rate": 0.5, "gae_lambda": 0.7}
    shape = {"width": 8, "layers": 1}
    envs = task.make_vec(BOARDS, observation="cards", reward="progress", autoreset_mode="SameStep")
    model = MaskablePPO(
        RelationalPolicy,
        SB3VecEnv(envs),
        n_steps=TURNS,
        n_epochs=4,
        gamma=1.0,
        ent_coef=0.05,
        seed=0,
        policy_kwargs={"game": task.game} | shape,
        **shared,
    )
    given = {"policy": "relational", "epochs": 4, "entropy": 0.05} | shared | shape
    ours = PPO(RunConfig(task, "ppo", 0, tuned_settings(task.env, "ppo", given)), "cpu")
    before = model.policy.network.export()
    ours.network.load_matrices(before)
    rollouts = []

    def copy_rollout(variables, _):
        """SB3 calls it after each step, and adds that step to its buffer afterwards."""
        rollouts.append({name: torch.tensor(variables[name]) for name in ("rewards", "dones")})
        rollouts[-1] |= {name: variables[name] for name in ("values", "log_probs", "obs_tensor")}
        rollouts[-1] |= {name: torch.tensor(variables[name]) for name in ("actions", "new_obs")}
        return True

    model.learn(TURNS * BOARDS, callback=copy_rollout)

    turns = {name: torch.stack([turn[name] for turn in rollouts]) for name in rollouts[0]}
    seen = torch.cat([turns["obs_tensor"], turns["new_obs"][-1:]]).flatten(0, 1)
    boards = ours.architecture.from_states(task.game.to_states(seen.numpy()))
    with torch.no_grad():
        values = ours.network(boards).values.reshape(TURNS + 1, BOARDS)
    rollout = Rollout(
        boards[:-BOARDS],
        turns["actions"],
        turns["log_probs"],
        values,
        turns["rewards"].float(),
        turns["dones"],
    )
    ours.fit(rollout, shared["learning_rate"], torch.Generator())

    assert turns["dones"].any()
    assert model.logger.name_to_value["train/clip_fraction"] > 0
    wanted = model.policy.network.export()
    for name, matrix in ours.network.export().items():
        change = np.linalg.norm(wanted[name] - before[name])
        assert np.linalg.norm(matrix - wanted[name]) <= 0.01 * change, name
