"""DAgger: learning a teacher's action values on the states that the learner itself reaches."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from stable_baselines3.common.logger import Logger
from torch.nn.functional import binary_cross_entropy_with_logits

from speedgaps_agents.loading import make_agent
from speedgaps_agents.loading.games import offer_for
from speedgaps_agents.networks.architecture import RULED_OUT
from speedgaps_agents.oracle import Oracle
from speedgaps_agents.oracle.regret import NOISE
from speedgaps_agents.training.config import RunConfig
from speedgaps_agents.training.learner import Learner
from speedgaps_agents.training.module import Network
from speedgaps_agents.training.muon import Muon
from speedgaps_env import ActionSampler
from speedgaps_env._core.batch import Records
from speedgaps_env.errors import InputError
from speedgaps_env.game import Game
from speedgaps_env.vector import SolitaireVectorEnv

Teacher = Callable[[NDArray[np.int8], NDArray[np.bool_]], NDArray[np.float64]]
"""From `"cards"` observations and masks to the value of each action."""


def make_teacher(name: str, game: Game) -> Teacher:
    """The values of the oracle or of a game's teacher; for an agent, 1 for its choice."""
    if name == "oracle":
        oracle = Oracle.for_game(game)
        return lambda observations, _: oracle.action_values(observations)
    if name in offer_for(game).teachers:
        return partial(offer_for(game).teachers[name], game)
    agent = make_agent(name, game)
    if agent.observation != "cards":
        raise InputError(f"a teacher has to read the 'cards' observation, and {name} does not")
    return lambda observations, masks: np.eye(game.num_actions)[agent(observations, masks)]


class Distill(Learner):
    def __init__(
        self, config: RunConfig, envs: SolitaireVectorEnv, logger: Logger, device: str
    ) -> None:
        super().__init__(config, envs, logger, device)
        self.network = Network(config.architecture, envs.game).to(device)
        self.optimizer = Muon(self.network.parameters(), self.learning_rate)
        self._teacher = make_teacher(self.settings.teacher, envs.game)

    def learn(self) -> None:
        settings = self.settings
        sampler = ActionSampler(int(torch.randint(2**62, ())))
        lessons = [self._step(sampler) for _ in range(settings.rollout)]
        boards, costs = (np.concatenate(part) for part in zip(*lessons, strict=True))
        if len(costs):
            self._fit(boards, torch.from_numpy(costs).to(self.device))
        self.steps += settings.num_envs * settings.rollout
        self.logger.dump(self.steps)

    def _step(self, sampler: ActionSampler) -> tuple[Records, NDArray[np.float32]]:
        """Move on every board. Returns those with something at stake, and each action's cost."""
        game, architecture = self.envs.game, self.network.architecture
        boards = architecture.from_states(game, self.envs.states)
        choices = architecture.choices(game, boards)
        rows = np.flatnonzero(choices.sum(axis=1) > 1)
        states = self.envs.states[rows]
        values = self._teacher(game.observe(states), game.masks(states))
        if self.envs.has_slots:
            values = np.take_along_axis(values, game.features.observe(states)[2], axis=1)
        best = values.max(axis=1, keepdims=True, where=choices[rows], initial=0)
        costs = np.where(choices[rows], best - values, 0).astype(np.float32)
        matters = costs.max(axis=1) > NOISE  # False where the oracle does not know.

        # Where the choice makes no difference, chance is as good as the network and much quicker.
        actions, at_stake = sampler(choices), boards[rows[matters]]
        actions[rows[matters]] = self.network.act(at_stake)
        self.envs.step(actions)
        return at_stake, costs[matters]

    def _fit(self, boards: Records, costs: torch.Tensor) -> None:
        stakes, draws = costs.max(dim=1).values, self.settings.epochs * len(costs)
        for group in self.optimizer.param_groups:
            group["lr"] = self.learning_rate
        drawn = torch.multinomial(stakes.cpu(), draws, replacement=True)
        for batch in drawn.tensor_split(max(draws // self.settings.batch_size, 1)):
            shares = costs[batch] / stakes[batch, None]  # 0 for a best move, 1 for a worst.
            logits, _, guesses = self.network.outputs(boards[batch.numpy()])
            log_policy = logits.log_softmax(dim=1)
            regret = (log_policy.exp() * shares).sum(dim=1).mean()
            # Regret has no gradient where the network is sure and wrong; this term does.
            surprise = -(log_policy - 20 * shares).logsumexp(dim=1).mean()
            # Guessing what every choice costs teaches far more than picking the best one does.
            error = binary_cross_entropy_with_logits(guesses, shares[logits != RULED_OUT])
            self.optimizer.zero_grad()
            (regret + 0.2 * surprise + error).backward()
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
            self.optimizer.step()
            self.logger.record_mean("train/share_of_stake_lost", regret.item())
