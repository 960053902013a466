"""PPO with action masks and no discount. Its update is that of sb3-contrib's MaskablePPO."""

from typing import NamedTuple, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import mse_loss

from speedgaps_agents.networks.architecture import Boards
from speedgaps_agents.training.config import PPOSettings, RunConfig
from speedgaps_agents.training.learner import Learner

CLIP_RANGE = 0.2
VALUE_WEIGHT = 0.5
MAX_GRADIENT_NORM = 0.5
_LONGEST_FORCED_RUN = 12  # Beyond it, all boards would wait for a few.


class Rollout(NamedTuple):
    """The learner's turns. Each tensor is `(turns, num_envs)`, and `boards` are in that order."""

    boards: Boards
    actions: Tensor
    log_probabilities: Tensor
    values: Tensor
    """One more row than the others have: the values of the boards that the rollout ends on."""
    rewards: Tensor
    ended: Tensor


class PPO(Learner):
    """A turn is one action of the policy, and then the forced moves that follow it."""

    def __init__(self, config: RunConfig, device: str) -> None:
        self._settings = cast(PPOSettings, config.settings)
        super().__init__(config, device, self._settings.reward)

    def _learn(self, learning_rate: float, generator: torch.Generator) -> dict[str, float]:
        return self.fit(self._play_rollout(generator), learning_rate, generator)

    def _play_rollout(self, generator: torch.Generator) -> Rollout:
        actor = self._actor()
        boards = self._boards()
        seen, turns = [], []
        for _ in range(self._settings.rollout):
            logits, values = actor(boards)
            log_policy = logits.log_softmax(dim=1)
            actions = torch.multinomial(log_policy.exp(), 1, generator=generator)
            log_probabilities = log_policy.gather(1, actions)
            seen.append(boards)
            boards, rewards, ended = self._play_turn(actions[:, 0].numpy())
            turns.append((actions[:, 0], log_probabilities[:, 0], values, rewards, ended))

        actions, log_probabilities, values, rewards, ended = map(
            torch.stack, zip(*turns, strict=True)
        )
        _, last_values = actor(boards)
        values = torch.vstack([values, last_values])
        return Rollout(Boards.joined(seen), actions, log_probabilities, values, rewards, ended)

    def _play_turn(self, actions: NDArray[np.int64]) -> tuple[Boards, Tensor, Tensor]:
        """Returns the boards after the turn, its rewards, and which games it ended."""
        rewards, ended = self._step(actions)
        boards = self._boards()
        for _ in range(_LONGEST_FORCED_RUN):
            forced = ~boards.has_choice & ~ended
            if not forced.any():
                break
            earned, just_ended = self._step(boards.choices.argmax(axis=1), forced)
            rewards += earned
            ended |= just_ended
            boards = self._boards()
        return boards, torch.from_numpy(rewards).float(), torch.from_numpy(ended)

    def fit(
        self, rollout: Rollout, learning_rate: float, generator: torch.Generator
    ) -> dict[str, float]:
        """Learn from a rollout. Returns the mean of each figure over the batches."""
        advantages = _advantages(rollout, self._settings.gae_lambda)
        returns = advantages + rollout.values[:-1]
        columns = rollout.actions, rollout.log_probabilities, advantages, returns
        figures = []
        for _ in range(self._settings.epochs):
            order = torch.randperm(len(rollout.boards), generator=generator)
            for rows in order.split(self._settings.batch_size):
                batch = (column.flatten()[rows].to(self.device) for column in columns)
                loss, parts = self._loss(rollout.boards[rows.numpy()], *batch)
                self._descend(loss, learning_rate, MAX_GRADIENT_NORM)
                figures.append(parts)
        return {name: float(np.mean([parts[name] for parts in figures])) for name in figures[0]}

    def _loss(
        self,
        boards: Boards,
        actions: Tensor,
        old_log_probabilities: Tensor,
        advantages: Tensor,
        returns: Tensor,
    ) -> tuple[Tensor, dict[str, float]]:
        logits, values, _ = self.network(boards)
        log_policy = logits.log_softmax(dim=1)
        log_ratio = log_policy.gather(1, actions[:, None])[:, 0] - old_log_probabilities
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - CLIP_RANGE, 1 + CLIP_RANGE)
        advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)

        policy_loss = -torch.minimum(advantages * ratio, advantages * clipped).mean()
        value_loss = mse_loss(values[:, 0], returns)
        entropy = -(log_policy.exp() * log_policy).sum(dim=1).mean()
        loss = policy_loss + VALUE_WEIGHT * value_loss - self._settings.entropy * entropy
        return loss, {
            "train/policy_loss": policy_loss.item(),
            "train/value_loss": value_loss.item(),
            "train/entropy": entropy.item(),
            "train/approx_kl": (ratio - 1 - log_ratio).mean().item(),
        }


def _advantages(rollout: Rollout, gae_lambda: float) -> Tensor:
    """Generalised advantage estimates, `(turns, num_envs)`."""
    goes_on = ~rollout.ended
    advantages = rollout.rewards + goes_on * rollout.values[1:] - rollout.values[:-1]
    for turn in reversed(range(len(advantages) - 1)):
        advantages[turn] += gae_lambda * goes_on[turn] * advantages[turn + 1]
    return advantages
