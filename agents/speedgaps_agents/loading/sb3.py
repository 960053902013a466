"""A Stable-Baselines3 model as an agent: with its statistics, its memory and its masks."""

import inspect
from typing import Any

import numpy as np

from speedgaps_agents.agent import Masks, Numbers, StatefulAgent
from speedgaps_agents.loading.sampling import GumbelSampler
from speedgaps_agents.loading.sb3_inputs import Inputs
from speedgaps_agents.loading.sb3_models import Model, normalizer_of
from speedgaps_env.errors import InputError, require
from speedgaps_env.game import Game
from speedgaps_env.wrappers import next_legal


class SB3Agent(StatefulAgent):
    """With `sample`, a policy that has a distribution draws from it. DQN's and ARS's have none."""

    def __init__(self, model: Model, game: Game, sample: bool = False) -> None:
        self.model, self._policy = model, model.policy
        self._inputs = Inputs.of(model.policy, game, model.name)
        self._normalizer = normalizer_of(model, self._inputs)
        self._maskable = "action_masks" in inspect.signature(model.policy.predict).parameters
        self.has_memory = hasattr(model.policy, "lstm_hidden_state_shape")
        self._memory: Any = None
        self.observation = self._inputs.encoding
        self.sampled = sample and hasattr(model.policy, "get_distribution")

    def reset(self, seeds: Numbers) -> None:
        self._sample = GumbelSampler(seeds)
        if self.has_memory:
            layers, _, width = self._policy.lstm_hidden_state_shape
            self._memory = np.zeros((2, layers, len(seeds), width), np.float32)

    def act(self, observations: Any, masks: Masks, boards: Numbers) -> Numbers:
        if self.has_memory and (self._memory is None or self._memory.shape[2] != len(masks)):
            raise InputError(
                f"{self.model.name} has a memory: call its reset(seeds) when games start, "
                "with a seed for each board, and then give it all those boards at every step"
            )
        masks = masks[boards]
        inputs = self._inputs.convert(observations[boards], masks)
        if self._normalizer is not None:
            inputs = self._normalizer.normalize_obs(inputs)
        actions = (self._draw if self.sampled else self._likeliest)(inputs, masks, boards)
        if self.observation == "features":  # Every slot is legal.
            return actions
        # A model that knows no masks can only have learned under `EveryActionLegal`.
        for row in np.flatnonzero(~masks[np.arange(len(masks)), actions]):
            actions[row] = next_legal(actions[row], masks[row])
            self.remapped += 1
        return actions

    def _likeliest(self, inputs: Any, masks: Masks, boards: Numbers) -> Numbers:
        given: dict[str, Any] = {"action_masks": masks} if self._maskable else {}
        if self.has_memory:
            given["state"] = tuple(self._memory[:, :, boards])
        actions, memory = self._policy.predict(inputs, deterministic=True, **given)
        if self.has_memory:
            self._memory[:, :, boards] = memory
        return actions

    def _draw(self, inputs: Any, masks: Masks, boards: Numbers) -> Numbers:
        torch, policy = require("torch", "train"), self._policy
        policy.set_training_mode(False)
        with torch.no_grad():
            tensors, _ = policy.obs_to_tensor(inputs)
            if self.has_memory:
                memory = torch.tensor(self._memory[:, :, boards], device=policy.device)
                starts = torch.zeros(len(boards), device=policy.device)
                found, memory = policy.get_distribution(tensors, tuple(memory), starts)
                self._memory[:, :, boards] = torch.stack(memory).cpu().numpy()
            else:
                found = policy.get_distribution(tensors, *[masks] * self._maskable)
            return self._sample(found.distribution.logits.cpu().numpy(), boards)
