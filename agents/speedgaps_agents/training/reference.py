"""The reference network, for users' own training loops."""

import numpy as np
import torch
from torch import Tensor, nn

from speedgaps_agents.networks import reference
from speedgaps_agents.networks.architecture import Architecture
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
        for name, matrix in initial_matrices(
            Architecture("reference", width, layers), game
        ).items():
            self.register_parameter(name, nn.Parameter(matrix))
        self._names = [name for name, _ in self.named_parameters()]
        sizes = game.observation_sizes
        tables = dict(reference.layout_of(game).tables)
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
        backend = Torch(weights["embed"].device, weights["embed"].dtype)
        layout, tables = reference.layout_of(self.game), dict(self.named_buffers())
        numbers = self._numbers(observations, tables)
        logits, values = reference.forward(backend, weights, layout, tables, numbers)
        return logits, values[:, 0]

    def _numbers(self, observations: Tensor, tables: dict[str, Tensor]) -> Tensor:
        """The `"cards"` encoding. Only the shape is checked: a GPU would have to stop for more."""
        cards, one_hot = len(self.game.observation_sizes), len(tables["digit"])
        if observations.shape[1:] not in ((cards,), (one_hot,)):
            raise InputError(
                f"observations of {self.game} are rows of {cards} ('cards') or {one_hot} "
                f"('onehot') numbers, not of shape {tuple(observations.shape)}"
            )
        given = observations.long()
        if given.shape[1] == cards:
            return given
        numbers = given.new_zeros(len(given), cards)
        return numbers.index_add(1, tables["number"], given * tables["digit"])
