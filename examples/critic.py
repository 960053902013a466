"""How wrong is a critic, and what does GAE's lambda trade? Needs the `train` and `report` extras.

This trains the one-file PPO on four ranks, and asks `policy_values` for the true values of the
learnt policy. Against those it measures the critic's error, and the bias and the variance of GAE.
"""

import tempfile
from pathlib import Path

import cleanrl_ppo
import gymnasium
import numpy as np
import torch
import tyro
from matplotlib.figure import Figure

from speedgaps_agents import policy_values
from speedgaps_env import Simulator

ENV_ID = "SpeedGaps4-v0"
LAMBDAS = np.linspace(0, 1, 11)


class Learner:
    """The trained actor, which draws its actions as it did in training, and its critic."""

    def __init__(self, agent: cleanrl_ppo.Agent) -> None:
        self.agent = agent

    @torch.no_grad()
    def look(self, observations: np.ndarray, masks: np.ndarray) -> tuple[np.ndarray, ...]:
        """A drawn action, the chance of each action, and the critic's value, for each board."""
        tensors = torch.as_tensor(observations), torch.as_tensor(masks, dtype=torch.bool)
        policy, values = self.agent.policy_and_values(*tensors)
        return policy.sample().numpy(), policy.probs.numpy(), values.numpy()

    def __call__(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return self.look(observations, masks)[0]


def visited_boards(learner: Learner, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The observations and masks of boards that the learner meets, from all stages of a game."""
    envs = gymnasium.make_vec(ENV_ID, count, autoreset_mode="SameStep")
    observations, info = envs.reset(seed=1)
    for _ in range(100):
        observations, *_, info = envs.step(learner(observations, info["action_mask"]))
    return observations, info["action_mask"]


def lambda_returns(learner: Learner, observations: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """`(lambdas, boards)`: GAE plus the critic's value, in a game that starts with each action."""
    simulator = Simulator.for_env(gymnasium.make(ENV_ID))
    states = simulator.from_observations(observations, seed=2)
    rewards = []
    next_values = []
    ended = np.zeros(len(states), bool)
    while not ended.all():
        states, reward, ended = simulator.step(states, actions)
        actions, _, values = learner.look(simulator.observe(states), simulator.masks(states))
        rewards.append(reward)
        next_values.append(np.where(ended, 0, values))

    lambdas = LAMBDAS[:, None]
    returns = np.zeros((len(LAMBDAS), len(states)))
    for reward, next_value in zip(reversed(rewards), reversed(next_values), strict=True):
        returns = reward + (1 - lambdas) * next_value + lambdas * returns
    return returns


def main(
    steps: int = 500_000, boards: int = 500, rollouts: int = 256, out: Path = Path("critic.png")
) -> None:
    with tempfile.TemporaryDirectory() as log:
        settings = cleanrl_ppo.Args(env_id=ENV_ID, total_timesteps=steps)
        learner = Learner(cleanrl_ppo.train(settings, Path(log)))

    # The critic, against the true value of its own policy.
    observations, masks = visited_boards(learner, boards)
    actions, chances, guesses = learner.look(observations, masks)
    action_values, errors = policy_values(learner, ENV_ID, observations, rollouts)
    true_values = np.nansum(chances * action_values, axis=1)
    critic_error = np.sqrt(np.mean((guesses - true_values) ** 2))
    spread = true_values.std()
    print(f"The critic is off by {critic_error:.3f}, and the best constant by {spread:.3f}.")

    # GAE, against the true value of the action that was drawn. The critic's value of the first
    # board is only a baseline, so it is left out of both.
    taken = np.arange(boards), actions
    returns = lambda_returns(learner, observations.repeat(rollouts, 0), actions.repeat(rollouts))
    returns = returns.reshape(len(LAMBDAS), boards, rollouts)
    variances = returns.var(axis=2, ddof=1)
    squared_offsets = (returns.mean(axis=2) - action_values[taken]) ** 2
    sampling_noise = variances / rollouts + errors[taken] ** 2
    squared_bias = np.maximum((squared_offsets - sampling_noise).mean(axis=1), 0)
    variance = variances.mean(axis=1)
    best = LAMBDAS[np.argmin(squared_bias + variance)]
    print(f"GAE has its least mean squared error at lambda {best:.1f}.")

    figure = Figure((9, 3.6), layout="constrained")
    critic, gae = figure.subplots(1, 2)
    critic.axline((0, 0), slope=1, color="grey", lw=1)
    critic.scatter(true_values, guesses, s=8, alpha=0.5)
    critic.set(title=f"The critic is off by {critic_error:.3f}", ylabel="the critic's value")
    critic.set(xlabel="true value of its own policy")
    gae.plot(LAMBDAS, squared_bias, label="squared bias")
    gae.plot(LAMBDAS, variance, label="variance")
    gae.plot(LAMBDAS, squared_bias + variance, "k--", label="mean squared error")
    gae.set(title="The error of GAE", xlabel="λ")
    gae.legend()
    figure.savefig(out, dpi=150)


if __name__ == "__main__":
    tyro.cli(main)
