"""PQN with action masks in one file. Needs the `train` extra.

PQN is Q-learning on many boards at once, with Q(lambda) returns and LayerNorm in place of a replay
buffer and a target network (Gallici et al., "Simplifying Deep Temporal Difference Learning").

It learns from the observation, the mask and the reward alone. It records the games that it plays,
scores itself on the test deals, and saves the result for `speedgaps compare`.
The defaults are the baseline "PQN".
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
from tqdm import trange

from speedgaps_agents import evaluate
from speedgaps_env import FEATURE_IDS, ActionSampler
from speedgaps_env.wrappers import VectorRecordGames


@dataclass(frozen=True)
class Args:
    """Train PQN on one id with one seed, and score it."""

    name: str = "pqn"
    """The method's name. The games go to logs/NAME/ENV_ID-SEED, and the result beside them."""
    env_id: str = "SpeedGaps4-v0"
    """A plain id, or a features id."""
    seed: int = 0
    """For the deals, the initial weights and the exploration."""
    device: str = "cpu"
    """Where torch computes."""
    suite: Literal["test", "validation"] = "test"
    """The deals to score on. Tune on the validation deals."""
    games: int = 10_000
    """How many of those deals to play."""

    width: int = 128
    """The units in a hidden layer."""
    layers: int = 1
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
    learning_rate: float = 0.004
    """Adam's step size at the start. It falls linearly to 0."""
    gamma: float = 1.0
    """The discount. At 1 a win is worth the same whenever it comes."""
    q_lambda: float = 0.5
    """The lambda of the returns. At 0 they are the targets of one-step Q-learning."""
    start_epsilon: float = 1.0
    """The chance of a random legal action, at the start."""
    end_epsilon: float = 0.05
    """The chance of a random legal action, once it has stopped falling."""
    exploration_fraction: float = 0.9
    """The part of the training in which epsilon falls."""
    max_grad_norm: float = 0.5
    """A longer gradient is scaled down to this norm."""


class Agent(nn.Module):
    """The Q-network. Calling it plays, as `evaluate` needs."""

    def __init__(self, envs: Any, args: Args) -> None:
        super().__init__()
        self.device = args.device
        inputs = envs.single_observation_space.shape[0]
        self.body = nn.Sequential()
        for _ in range(args.layers):
            self.body.extend([nn.Linear(inputs, args.width), nn.LayerNorm(args.width), nn.ReLU()])
            inputs = args.width
        self.head = nn.Linear(inputs, int(envs.single_action_space.n))
        nn.init.zeros_(self.head.weight)  # No action starts out better than another.
        nn.init.zeros_(self.head.bias)
        self.to(self.device)

    def tensor(self, array: np.ndarray, dtype: torch.dtype | None = None) -> Tensor:
        return torch.as_tensor(array, dtype=dtype, device=self.device)

    def q_values(self, observations: Tensor) -> Tensor:
        """`(batch, num_actions)`, the illegal actions included."""
        return self.head(self.body(observations.float()))

    @torch.no_grad()
    def best(self, observations: np.ndarray, masks: np.ndarray) -> tuple[Tensor, Tensor]:
        """The highest Q-value of a legal action on each board, and that action."""
        q_values = self.q_values(self.tensor(observations))
        return torch.where(self.tensor(masks, torch.bool), q_values, -torch.inf).max(dim=1)

    def forward(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """The best legal action on each board."""
        _, actions = self.best(observations, masks)
        return actions.cpu().numpy()


def train(args: Args, log: Path) -> Agent:
    """Learn, and record every game in the folder `log`."""
    torch.manual_seed(args.seed)
    rng = np.random.default_rng(args.seed)
    random_legal_actions = ActionSampler(args.seed)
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
    actions = storage(dtype=torch.int64)
    values = storage()
    rewards = storage()
    dones = storage()
    returns = storage()

    batch_size = args.num_steps * args.num_envs
    iterations = math.ceil(args.total_timesteps / batch_size)
    for iteration in trange(iterations, unit=" steps", unit_scale=batch_size, disable=None):
        elapsed = iteration / iterations
        optimizer.param_groups[0]["lr"] = args.learning_rate * (1 - elapsed)
        epsilon = np.interp(
            elapsed, [0, args.exploration_fraction], [args.start_epsilon, args.end_epsilon]
        )

        # Play a rollout, epsilon-greedily. A board whose game ends shows its next game at once.
        for t in range(args.num_steps):
            masks = info["action_mask"]
            values[t], greedy = agent.best(next_observations, masks)
            explores = rng.random(args.num_envs) < epsilon
            moves = np.where(explores, random_legal_actions(masks), greedy.cpu().numpy())
            observations[t] = agent.tensor(next_observations)
            actions[t] = agent.tensor(moves)
            next_observations, reward, terminated, truncated, info = envs.step(moves)
            rewards[t] = agent.tensor(reward, torch.float32)
            dones[t] = agent.tensor(terminated | truncated)

        # Compute the Q(lambda) returns, from the last step back.
        future, _ = agent.best(next_observations, info["action_mask"])
        for t in reversed(range(args.num_steps)):
            returns[t] = rewards[t] + args.gamma * (1 - dones[t]) * future
            future = args.q_lambda * returns[t] + (1 - args.q_lambda) * values[t]

        # Update on shuffled minibatches.
        rollout = observations, actions, returns
        for _ in range(args.update_epochs):
            for rows in torch.randperm(batch_size, device=args.device).split(args.minibatch_size):
                minibatch = [column.flatten(0, 1).index_select(0, rows) for column in rollout]
                observation, action, target = minibatch
                q_value = agent.q_values(observation).gather(1, action[:, None])[:, 0]
                loss = (q_value - target).square().mean()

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
