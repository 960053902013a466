"""What the algorithms share: the boards, the network, its optimiser and the count of steps."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from speedgaps_agents.networks.agent import NumPyNetwork
from speedgaps_agents.networks.architecture import Boards
from speedgaps_agents.training.config import RunConfig
from speedgaps_agents.training.module import Network, check_finite
from speedgaps_agents.training.muon import muon_step

Actor = Callable[[Boards], tuple[Tensor, Tensor]]
"""Boards to `(batch, num_actions)` logits and `(batch,)` values, on the CPU."""

# The uses of a run's seed.
_DEALS, _WEIGHTS, _ROLLOUT = range(3)


class Learner(ABC):
    """An algorithm in mid-training.

    Between two calls of `learn`, all that changes is in `envs`, `network`, `momenta` and `steps`,
    so a checkpoint of these holds the learner whole.
    """

    def __init__(self, config: RunConfig, device: str, reward: str = "win") -> None:
        self.config = config
        self.device = torch.device(device)
        self.steps = 0
        self.architecture = config.architecture()
        generator = torch.Generator().manual_seed(self._seed(_WEIGHTS))
        self.network = Network(self.architecture, generator).to(self.device)
        self.momenta = [torch.zeros_like(matrix) for matrix in self.network.matrices]
        self.envs = config.task.make_vec(
            config.settings.num_envs,
            observation=self.architecture.observation,
            reward=reward,
            num_deals=config.settings.num_deals,
            autoreset_mode="SameStep",
        )
        self.envs.reset(seed=self._seed(_DEALS))

    def learn(self) -> dict[str, float]:
        """Play one rollout and learn from it. Returns figures for TensorBoard."""
        settings = self.config.settings
        learning_rate = settings.learning_rate * (1 - self.steps / settings.steps)
        generator = torch.Generator().manual_seed(self._seed(_ROLLOUT))
        figures = self._learn(learning_rate, generator)
        for matrix in self.network.matrices:
            check_finite(matrix)
        return figures | {"train/learning_rate": learning_rate}

    @abstractmethod
    def _learn(self, learning_rate: float, generator: torch.Generator) -> dict[str, float]:
        """`learn`, with all randomness drawn from `generator`."""

    def _boards(self) -> Boards:
        return self.architecture.from_states(self.envs.states)

    def _step(
        self, actions: NDArray[Any], forced: NDArray[np.bool_] | None = None
    ) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Move on every board, or only where the move is `forced`. Returns rewards and endings."""
        _, rewards, terminated, truncated, _ = self.envs.step(actions, only=forced)
        if forced is None:
            self.steps += self.envs.num_envs
        elif self.config.counts_forced_moves:
            self.steps += int(forced.sum())
        return rewards, terminated | truncated

    def _actor(self) -> Actor:
        """The network as it is now, for playing. On the CPU, NumPy's pass is the quicker."""
        in_numpy = NumPyNetwork(self.architecture, self.network.export())

        @torch.no_grad()
        def actor(boards: Boards) -> tuple[Tensor, Tensor]:
            if self.device.type == "cpu":
                logits, values = map(torch.from_numpy, in_numpy(boards))
            else:
                logits, values, _ = self.network(boards)
            check_finite(logits)
            return logits.cpu(), values.flatten().cpu()

        return actor

    def _descend(self, loss: Tensor, learning_rate: float, max_gradient_norm: float) -> None:
        self.network.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), max_gradient_norm)
        muon_step(self.network.matrices, self.momenta, learning_rate)

    def _seed(self, use: int) -> int:
        """A seed that the run's seed and its steps so far decide. So no generator needs saving."""
        sequence = np.random.SeedSequence(self.config.seed, spawn_key=(use, self.steps))
        return int(sequence.generate_state(1, np.uint64)[0])
