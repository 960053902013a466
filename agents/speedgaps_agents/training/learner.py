"""What the training loop needs of an algorithm."""

from abc import ABC, abstractmethod

import torch
from stable_baselines3.common.logger import Logger

from speedgaps_agents.training.config import RunConfig
from speedgaps_agents.training.module import Network
from speedgaps_env.vector import SolitaireVectorEnv


class Learner(ABC):
    """Between two calls of `learn`, all its state is in its attributes below and in the random
    generators of torch and NumPy, so that a checkpoint holds it whole."""

    network: Network
    optimizer: torch.optim.Optimizer

    def __init__(
        self, config: RunConfig, envs: SolitaireVectorEnv, logger: Logger, device: str
    ) -> None:
        self.settings, self.envs, self.logger = config.settings, envs, logger
        self.device, self.steps = device, 0

    @property
    def learning_rate(self) -> float:
        """It falls in a straight line to 0."""
        return self.settings.learning_rate * max(1 - self.steps / self.settings.steps, 0)

    @abstractmethod
    def learn(self) -> None:
        """Play one rollout, and learn from it."""
