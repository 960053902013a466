"""Drawing a policy's actions, with randomness that belongs to the board and not to the batch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.agent import BatchAgent, Masks
from speedgaps_agents.networks.agent import NetworkAgent
from speedgaps_env._core import rng
from speedgaps_env._jit import Numbers, kernel


class GumbelSampler:
    """Draws from logits, with a random stream for each board."""

    def __init__(self, seeds: Numbers) -> None:
        self._seeds = seeds
        self._drawn = np.zeros(len(seeds), np.int64)

    def __call__(self, logits: NDArray[Any], boards: Numbers) -> Numbers:
        """An action for each of `boards`, by the softmax of its row of `logits`."""
        uniform = np.empty(logits.shape)
        _fill(self._seeds[boards], self._drawn[boards], uniform)
        self._drawn[boards] += logits.shape[1]
        return np.argmax(logits - np.log(-np.log(uniform)), axis=1)


class SampledNetwork(BatchAgent):
    """A network of ours that draws its actions."""

    def __init__(self, network: NetworkAgent) -> None:
        self._network = network
        self.observation = network.observation

    def reset(self, seeds: Numbers) -> None:
        self._sample = GumbelSampler(seeds)

    def act(self, observations: Any, masks: Masks, boards: Numbers) -> Numbers:
        logits = self._network.action_logits(observations[boards], masks[boards])
        return self._sample(logits, boards)


@kernel
def _fill(seeds: Numbers, drawn: Numbers, uniform: NDArray[np.float64]) -> None:
    for row in range(len(seeds)):
        key = rng.stream(seeds[row], rng.CHOICE)
        for i in range(uniform.shape[1]):
            uniform[row, i] = ((rng.draw(key, drawn[row] + i) >> np.uint64(12)) + 0.5) / 2.0**52
