"""PPO with action masks in one file, in CleanRL's style. Needs the `train` extra.

It learns from the observation, the mask and the reward alone. It records the games that it plays,
scores itself on the test deals, and saves the result for `speedgaps compare`.
The defaults are the baseline "PPO, MLP". This is the baseline "PPO, ReferenceNetwork":

    python examples/cleanrl_ppo.py --network reference --width 24 --layers 3 --num-envs 512 \\
        --learning-rate 0.006 --ent-coef 0.05
"""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import gymnasium
import numpy as np
import torch
import tyro
from torch import Tensor, nn
from torch.distributions import Categorical
from tqdm import trange

from speedgaps_agents import evaluate
from speedgaps_agents.training import ReferenceNetwork
from speedgaps_env import FEATURE_IDS
from speedgaps_env.wrappers import VectorRecordGames

ILLEGAL_LOGIT = -1e8  # Finite, so that the entropy has a gradient.


@dataclass(frozen=True)
class Args:
    """Train PPO on one id with one seed, and score it."""

    name: str = "ppo"
    """The method's name. The games go to logs/NAME/ENV_ID-SEED, and the result beside them."""
    env_id: str = "SpeedGaps4-v0"
    """A plain id, or a features id."""
    seed: int = 0
    """For the deals, the initial weights and the actions."""
    device: str = "cpu"
    """Where torch computes."""
    suite: Literal["test", "validation"] = "test"
    """The deals to score on. Tune on the validation deals."""
    games: int = 10_000
    """How many of those deals to play."""

    network: Literal["mlp", "reference"] = "mlp"
    """An MLP or, on a plain id, ReferenceNetwork, which knows which places and cards adjoin."""
    width: int = 64
    """The units in a layer of the MLP, or in a node of ReferenceNetwork."""
    layers: int = 2
    """The hidden layers."""

    reward: Literal["win", "progress"] = "win"
    """The env's reward."""
    total_timesteps: int = 1_000_000
    """The actions to take, on all boards together."""
    num_envs: int = 1024
    """The boards that are played at once."""
    num_steps: int = 8
    """The steps on each board in a rollout."""
    minibatch_size: int = 1024
    """The steps in one gradient."""
    update_epochs: int = 1
    """The passes over each rollout."""
    learning_rate: float = 0.01
    """Adam's step size at the start. It falls linearly to 0."""
    gamma: float = 1.0
    """The discount. At 1 a win is worth the same whenever it comes."""
    gae_lambda: float = 0.5
    """The lambda of generalised advantage estimation."""
    clip_coef: float = 0.2
    """How far an action's probability ratio may go from 1 before it is clipped."""
    ent_coef: float = 0.1
    """The weight of the entropy bonus."""
    vf_coef: float = 0.5
    """The weight of the value loss."""
    max_grad_norm: float = 0.5
    """A longer gradient is scaled down to this norm."""


class MLP(nn.Module):
    """A batch of observations to `(batch, num_actions)` logits and `(batch,)` values."""

    def __init__(self, inputs: int, num_actions: int, width: int, layers: int) -> None:
        super().__init__()
        self.body = nn.Sequential(nn.Linear(inputs, width), nn.ReLU())
        for _ in range(layers - 1):
            self.body.extend([nn.Linear(width, width), nn.ReLU()])
        self.actor = nn.Linear(width, num_actions)
        self.critic = nn.Linear(width, 1)
        nn.init.zeros_(self.actor.weight)  # The first policy is random play.
        nn.init.zeros_(self.actor.bias)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.body(observations.float())
        return self.actor(hidden), self.critic(hidden)[:, 0]


class Agent(nn.Module):
    """The actor and the critic. Calling it plays, as `evaluate` needs."""

    def __init__(self, envs: Any, args: Args) -> None:
        super().__init__()
        self.device = args.device
        if args.network == "mlp":
            inputs = envs.single_observation_space.shape[0]
            self.network: nn.Module = MLP(
                inputs, int(envs.single_action_space.n), args.width, args.layers
            )
        else:
            self.network = ReferenceNetwork(envs.unwrapped.game, args.width, args.layers)
        self.to(self.device)

    def tensor(self, array: np.ndarray, dtype: torch.dtype | None = None) -> Tensor:
        return torch.as_tensor(array, dtype=dtype, device=self.device)

    def policy_and_values(self, observations: Tensor, masks: Tensor) -> tuple[Categorical, Tensor]:
        logits, values = self.network(observations)
        legal_logits = torch.where(masks, logits, ILLEGAL_LOGIT)
        return Categorical(logits=legal_logits, validate_args=False), values

    @torch.no_grad()
    def forward(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """The likeliest legal action on each board."""
        policy, _ = self.policy_and_values(
            self.tensor(observations), self.tensor(masks, torch.bool)
        )
        return policy.mode.cpu().numpy()


def train(args: Args, log: Path) -> Agent:
    """Learn, and record every game in the folder `log`."""
    torch.manual_seed(args.seed)
    envs: Any = gymnasium.make_vec(
        args.env_id,
        args.num_envs,
        reward=args.reward,
        on_illegal="raise",
        autoreset_mode="SameStep",
    )
    envs = VectorRecordGames(envs, log)
    next_observations, info = envs.reset(seed=args.seed)
    agent = Agent(envs, args)
    optimizer = torch.optim.Adam(agent.parameters(), args.learning_rate, fused=True)

    def storage(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.zeros(args.num_steps, args.num_envs, *shape, dtype=dtype, device=args.device)

    observation_dtype = agent.tensor(next_observations).dtype
    observations = storage(*envs.single_observation_space.shape, dtype=observation_dtype)
    masks = storage(envs.single_action_space.n, dtype=torch.bool)
    actions = storage(dtype=torch.int64)
    logprobs = storage()
    values = storage()
    rewards = storage()
    dones = storage()
    advantages = storage()

    batch_size = args.num_steps * args.num_envs
    iterations = math.ceil(args.total_timesteps / batch_size)
    for iteration in trange(iterations, unit=" steps", unit_scale=batch_size, disable=None):
        optimizer.param_groups[0]["lr"] = args.learning_rate * (1 - iteration / iterations)

        # Play a rollout. A board whose game ends shows its next game at once.
        for t in range(args.num_steps):
            observations[t] = agent.tensor(next_observations)
            masks[t] = agent.tensor(info["action_mask"])
            with torch.no_grad():
                policy, values[t] = agent.policy_and_values(observations[t], masks[t])
            actions[t] = policy.sample()
            logprobs[t] = policy.log_prob(actions[t])
            moves = actions[t].cpu().numpy()
            next_observations, reward, terminated, truncated, info = envs.step(moves)
            rewards[t] = agent.tensor(reward, torch.float32)
            dones[t] = agent.tensor(terminated | truncated)

        # Estimate the advantages, from the last step back.
        with torch.no_grad():
            _, next_value = agent.network(agent.tensor(next_observations))
        next_advantage = torch.zeros_like(next_value)
        for t in reversed(range(args.num_steps)):
            discount = args.gamma * (1 - dones[t])
            td_error = rewards[t] + discount * next_value - values[t]
            advantages[t] = td_error + discount * args.gae_lambda * next_advantage
            next_value = values[t]
            next_advantage = advantages[t]
        returns = values + advantages
        normalized = (advantages - advantages.mean()) / (advantages.std() + 1e-8)

        # Update on shuffled minibatches.
        rollout = observations, masks, actions, logprobs, normalized, returns
        for _ in range(args.update_epochs):
            for rows in torch.randperm(batch_size, device=args.device).split(args.minibatch_size):
                minibatch = [column.flatten(0, 1).index_select(0, rows) for column in rollout]
                observation, mask, action, old_logprob, advantage, target = minibatch
                policy, value = agent.policy_and_values(observation, mask)

                ratio = (policy.log_prob(action) - old_logprob).exp()
                clipped = ratio.clamp(1 - args.clip_coef, 1 + args.clip_coef)
                policy_loss = -torch.min(advantage * ratio, advantage * clipped).mean()
                value_loss = (value - target).square().mean()
                entropy = policy.entropy().mean()
                loss = policy_loss + args.vf_coef * value_loss - args.ent_coef * entropy

                optimizer.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(agent.parameters(), args.max_grad_norm)
                optimizer.step()

    envs.close()
    return agent


def main(args: Args) -> None:
    log = Path("logs", args.name, f"{args.env_id}-{args.seed}")
    if log.exists():
        raise SystemExit(f"{log} holds an earlier run: delete it, or give another --name")
    agent = train(args, log)
    evaluation = evaluate(
        {args.name: agent},
        log=log,
        track="features" if args.env_id in FEATURE_IDS else "raw",
        suite=args.suite,
        games=args.games,
    )
    print(evaluation)
    evaluation.save(f"{log}.json")


if __name__ == "__main__":
    main(tyro.cli(Args))
