"""The reference network: messages between neighbours on the raw observation.

It is told which places and which cards adjoin, and where an action takes a card from and to. It is
told nothing that follows from the rules: not which gaps are live, nor which moves are legal.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.networks.architecture import Architecture, Boards, Output, Shapes
from speedgaps_agents.networks.backend import Array, Backend


class Nodes(NamedTuple):
    """A batch of boards, as arrays of whole numbers."""

    symbols: list[Array]
    """What is written on each node. Each array broadcasts to `(batch, nodes)`."""
    neighbours: list[Array]
    """For each relation, the node that it leads to. Each array broadcasts to `(batch, nodes)`."""
    sources: Array
    """`(batch, num_actions)`: the node that an action takes a card from."""
    targets: Array
    """`(batch, num_actions)`: the node that an action takes the card to."""


class Layout(ABC):
    """How the `"cards"` observation of one variant of a game becomes nodes."""

    nodes: int
    relations: int
    sizes: list[int]
    """How many values each symbol can take."""
    tables: Mapping[str, NDArray[np.int64]]
    """The constants that `read` needs."""

    @abstractmethod
    def read(self, xp: Backend, tables: Mapping[str, Array], numbers: Array) -> Nodes:
        """The nodes of `(batch, numbers)` observations. `tables` lie on the same device."""


@dataclass(frozen=True)
class Reference(Architecture):
    """Residual layers of messages between the nodes that `layout` reads off the observation."""

    layout: Layout

    def shapes(self) -> Shapes:
        width = self.width
        shapes = {"embed": (width, sum(self.layout.sizes))}
        for layer in range(self.layers):
            shapes[f"near{layer}"] = width, self.layout.relations * width
            for name in "own", "board", "update":
                shapes[f"{name}{layer}"] = width, width
        shapes["logit"] = shapes["judge"] = width, width
        shapes["value"] = 1, width
        return shapes

    def forward(self, xp: Backend, weights: Mapping[str, Array], boards: Boards) -> Output:
        numbers = xp.indices(self.game.observe_unchecked(boards.inputs))
        tables = {name: xp.indices(table) for name, table in self.layout.tables.items()}
        logits, values = self.unmasked(xp, weights, tables, numbers)
        chosen = logits[boards.choices]
        costs = -chosen  # With no head for costs, every weight serves the policy.
        return Output(xp.spread(chosen, boards.choices), values, costs)

    def unmasked(
        self, xp: Backend, weights: Mapping[str, Array], tables: Mapping[str, Array], numbers: Array
    ) -> tuple[Array, Array]:
        """`(batch, numbers) int64` to `(batch, num_actions)` logits and `(batch, 1)` values."""
        read = self.layout.read(xp, tables, numbers)
        batch, count = numbers.shape[0], self.layout.nodes
        by_board = batch, count, self.width

        def stacked(arrays: list[Array]) -> Array:
            """`(batch, nodes, len(arrays))`."""
            whole = [xp.namespace.broadcast_to(array, (batch, count)) for array in arrays]
            return xp.namespace.stack(whole, -1)

        sizes = self.layout.sizes
        ones = stacked([symbol + sum(sizes[:i]) for i, symbol in enumerate(read.symbols)])
        nodes = xp.linear(xp.multi_hot(ones.reshape(-1, len(sizes)), sum(sizes)), weights["embed"])

        first_nodes = count * xp.namespace.arange(batch, device=numbers.device)
        neighbours = (stacked(read.neighbours) + first_nodes[:, None, None]).reshape(-1)
        for layer in range(self.layers):
            near = xp.take(nodes, neighbours).reshape(-1, self.layout.relations * self.width)
            messages = xp.linear(nodes, weights[f"own{layer}"])
            messages = xp.linear(near, weights[f"near{layer}"], onto=messages)
            from_board = xp.linear(nodes.reshape(by_board).mean(1), weights[f"board{layer}"])
            messages = (messages.reshape(by_board) + from_board[:, None]).reshape(nodes.shape)
            nodes = xp.linear(xp.relu(messages), weights[f"update{layer}"], onto=nodes)

        nodes = nodes.reshape(by_board)
        values = xp.linear(xp.relu(xp.linear(nodes.mean(1), weights["judge"])), weights["value"])
        # An action's logit is a bilinear form of the nodes at its two ends.
        pairs = xp.linear(nodes, weights["logit"] / self.width**0.5) @ nodes.mT
        logits = xp.pick(pairs.reshape(batch, count**2), count * read.sources + read.targets)
        return logits, values
