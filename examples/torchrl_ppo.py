"""Masked PPO in TorchRL, on a features id's native vector env. Needs the `torchrl` extra.

Expect its win rate to rise from random play's 77.5% to nearly 90% within a minute. A plain id works
the same way, but on the raw observation an MLP stays near random play.
"""

import gymnasium
import torch
import tyro
from tensordict.nn import TensorDictModule
from torchrl.collectors import Collector
from torchrl.envs import GymWrapper
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from speedgaps_env.wrappers import VectorMaskInObservation


def main(env_id: str = "SpeedGapsFeatures-v0", steps: int = 204_800) -> None:
    torch.manual_seed(0)
    envs = gymnasium.make_vec(env_id, 64, autoreset_mode="disabled", on_illegal="raise")
    boards = VectorMaskInObservation(envs, dtype="float32")
    env = GymWrapper(boards, categorical_action_encoding=True)
    env.set_seed(0)

    inputs = envs.single_observation_space.shape[0]
    actions = int(envs.single_action_space.n)
    actor = ProbabilisticActor(
        TensorDictModule(MLP(inputs, actions, num_cells=[64, 64]), ["observation"], ["logits"]),
        in_keys={"logits": "logits", "mask": "action_mask"},
        distribution_class=MaskedCategorical,
        return_log_prob=True,
    )
    critic = ValueOperator(MLP(inputs, 1, num_cells=[64, 64]))
    advantage = GAE(gamma=1.0, lmbda=0.8, value_network=critic)
    loss = ClipPPOLoss(actor, critic, normalize_advantage=True)
    optimiser = torch.optim.Adam(loss.parameters(), lr=1e-3)

    collector = Collector(
        env, actor, frames_per_batch=4096, total_frames=steps, auto_register_policy_transforms=False
    )
    for batch in collector:
        with torch.no_grad():
            advantage(batch)
        for _ in range(3):
            for rows in torch.randperm(batch.numel()).split(512):
                terms = loss(batch.reshape(-1)[rows])
                optimiser.zero_grad()
                (terms["loss_objective"] + terms["loss_critic"] + terms["loss_entropy"]).backward()
                optimiser.step()
        results = batch["next", "reward"][batch["next", "done"]]
        print(f"won {results.mean():.1%} of {len(results)} games")


if __name__ == "__main__":
    tyro.cli(main)
