"""sb3-contrib's MaskablePPO over the native vector env."""

import numpy as np
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger

from speedgaps_agents.training.adapter import LeanVecEnv
from speedgaps_agents.training.config import RunConfig
from speedgaps_agents.training.learner import Learner
from speedgaps_agents.training.policy import POLICIES
from speedgaps_env.vector import SolitaireVectorEnv


class PPO(Learner):
    def __init__(
        self, config: RunConfig, envs: SolitaireVectorEnv, logger: Logger, device: str
    ) -> None:
        super().__init__(config, envs, logger, device)
        settings, architecture = config.settings, config.architecture
        adapter = LeanVecEnv(envs, skip_forced=not envs.has_slots)  # A features id does it itself.
        adapter.choices = lambda: architecture.choices(envs.game, envs.states)
        self._model = MaskablePPO(
            POLICIES[architecture.policy, architecture.observation],
            adapter,
            learning_rate=lambda _: self.learning_rate,
            n_steps=settings.rollout,
            batch_size=settings.batch_size,
            n_epochs=settings.epochs,
            gamma=1.0,
            gae_lambda=settings.gae_lambda,
            ent_coef=settings.entropy,
            policy_kwargs={"game": envs.game, "width": settings.width, "layers": settings.layers},
            device=device,
        )
        self._model.set_logger(logger)
        self.network = self._model.policy.network  # type: ignore[assignment]
        self.optimizer = self._model.policy.optimizer

    def learn(self) -> None:
        model, envs = self._model, self.envs
        # Go on from where the boards stand, be it after the last rollout or a checkpoint.
        model.num_timesteps = self.steps
        model._last_obs = self.network.architecture.observe(envs.game, envs.states)[0]
        model._last_episode_starts = np.zeros(envs.num_envs, bool)
        model.learn(envs.num_envs * self.settings.rollout, reset_num_timesteps=False)
        self.steps = model.num_timesteps
