"""The reference network, for users' own training loops."""

from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from speedgaps_agents.loading.networks import make_architecture
from speedgaps_agents.networks.reference import Reference
from speedgaps_agents.training.module import Torch, initial_matrices
from speedgaps_env.errors import InputError, brief
from speedgaps_env.game import Game


class ReferenceNetwork(nn.Module):
    """Messages between neighbouring places and cards, on the raw observation.

    Its `state_dict` is the `weights.safetensors` of `train.py --policy reference`.

    Args:
        game: An env's `unwrapped.game`.
        width: The numbers that each place or card holds.
        layers: The rounds of messages.
    """

    def __init__(self, game: Game, width: int = 32, layers: int = 6) -> None:
        super().__init__()
        if not isinstance(game, Game):
            raise InputError(f"game must be an env's unwrapped.game, not {brief(game)}")
        self.game = game
        self._set_architecture(width, layers)
        matrices = initial_matrices(self._architecture)
        self._names = list(matrices)
        for name, matrix in matrices.items():
            self.register_parameter(name, nn.Parameter(matrix))

        sizes = game.observation_sizes
        tables = dict(self._architecture.layout.tables)
        # For each entry of a one-hot observation: the number that it belongs to, and its value.
        tables["number"] = np.arange(len(sizes)).repeat(sizes)
        tables["digit"] = np.concatenate([np.arange(size) for size in sizes])
        for name, table in tables.items():
            self.register_buffer(name, torch.tensor(table, dtype=torch.int64), persistent=False)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """A batch in either encoding and of any dtype to logits and values.

        They are `(batch, num_actions)` and `(batch,)`. The logits are not masked.
        """
        weights = {name: getattr(self, name) for name in self._names}
        tables = dict(self.named_buffers())
        backend = Torch(weights["embed"].device, weights["embed"].dtype)
        numbers = self._as_cards(observations, tables)
        logits, values = self._architecture.unmasked(backend, weights, tables, numbers)
        return logits, values[:, 0]

    def __getstate__(self) -> dict[str, Any]:
        """A pickle leaves the architecture out, and so names none of our private classes."""
        return {name: value for name, value in vars(self).items() if name != "_architecture"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        layers = sum(name.startswith("update") for name in self._names)
        self._set_architecture(len(self.get_parameter("embed")), layers)

    def _set_architecture(self, width: int, layers: int) -> None:
        architecture = make_architecture(self.game, "reference", width, layers)
        self._architecture = cast(Reference, architecture)
        self._cards_size = len(self.game.observation_sizes)

    def _as_cards(self, observations: Tensor, tables: dict[str, Tensor]) -> Tensor:
        """The `"cards"` encoding. Only the shape is checked: a GPU would have to stop for more."""
        one_hot_size = len(tables["digit"])
        if observations.shape[1:] == (self._cards_size,):
            return observations.long()
        if observations.shape[1:] == (one_hot_size,):
            digits = observations.long() * tables["digit"]
            numbers = digits.new_zeros(digits.shape[0], self._cards_size)
            return numbers.index_add(1, tables["number"], digits)
        raise InputError(
            f"observations of {self.game} are rows of {self._cards_size} ('cards') or "
            f"{one_hot_size} ('onehot') numbers, not of shape {tuple(observations.shape)}"
        )
