"""The relational network: messages between related cards, whose features know the game's rules.

A batch of boards is one graph, with a node for each card or place that still matters. Node 0 stands
for every neighbour that is not there, and its features are zeros. The arrays are padded with more
such nodes, so that the matrix libraries meet few different shapes.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from speedgaps_agents.agent import Masks
from speedgaps_agents.networks.architecture import Architecture, Boards, Output, Shapes
from speedgaps_agents.networks.backend import Array, Backend, Indices, Lookup
from speedgaps_env._jit import Floats32, Records, inline
from speedgaps_env.errors import InputError

ABSENT = 0
PARTS = 4
"""A node reads one part of each neighbour's numbers. Which part depends on their relation."""


class GraphArrays(NamedTuple):
    """What an encoder fills in. Its first node is number 1."""

    features: Floats32
    """`(nodes, features)`."""
    neighbours: Indices
    """`(nodes, relations)`: the node that each relation leads to, or ABSENT."""
    board: Indices
    """`(nodes,)`: the board that each node belongs to."""
    ends: Indices
    """`(choices, 2)`: the node that each choice takes, and the node that it goes to."""


class GraphEncoder(ABC):
    """How the boards of one variant of a game become a graph."""

    features: int
    relations: int
    max_nodes: int
    """The most nodes that one board can have."""

    @abstractmethod
    def narrow(self, states: Records, masks: Masks) -> None:
        """Clear the legal moves that the network need not consider."""

    @abstractmethod
    def describe(self, states: Records, choices: Masks, out: GraphArrays) -> int:
        """Fill in `out`, and return the number of the first node that is left unused."""


class Graph(NamedTuple):
    features: Floats32
    """`(nodes, features)`."""
    neighbours: Lookup
    """For each node and relation, the part of a node that it reads."""
    board: Lookup
    """For each node, its board. The absent nodes have an extra board, the last."""
    share: Floats32
    """`(boards + 1, 1)`: one over the number of a board's nodes."""
    ends: Lookup
    """For each choice, the two nodes at its ends."""


@dataclass(frozen=True)
class Relational(Architecture):
    """Residual layers of messages over the graph that `encoder` makes of the boards."""

    encoder: GraphEncoder

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % PARTS:
            raise InputError(f"width must be a multiple of {PARTS}, not {self.width}")

    def shapes(self) -> Shapes:
        width = self.width
        shapes = {"embed": (width, self.encoder.features)}
        for layer in range(self.layers):
            shapes[f"near{layer}"] = width, self.encoder.relations * width // PARTS
            for name in "own", "board", "update":
                shapes[f"{name}{layer}"] = width, width
        shapes["move"] = 2 * width, 2 * width
        shapes["logit"] = shapes["cost"] = 1, 2 * width
        shapes["judge"] = width, width
        shapes["value"] = 1, width
        return shapes

    def from_states(self, states: Records) -> Boards:
        boards = super().from_states(states)
        self.encoder.narrow(boards.inputs, boards.choices)
        return boards

    def forward(self, xp: Backend, weights: Mapping[str, Array], boards: Boards) -> Output:
        graph = self.graph(boards)
        share = xp.array(graph.share)
        nodes = xp.linear(xp.array(graph.features), weights["embed"])
        for layer in range(self.layers):
            means = xp.total(nodes, graph.board) * share
            messages = xp.gather(xp.linear(means, weights[f"board{layer}"]), graph.board)
            messages = xp.linear(nodes, weights[f"own{layer}"], onto=messages)
            parts = nodes.reshape(PARTS * len(nodes), -1)
            near = weights[f"near{layer}"]
            messages = xp.gathered_linear(parts, graph.neighbours, near, onto=messages)
            nodes = xp.linear(xp.relu(messages), weights[f"update{layer}"], onto=nodes)

        ends = xp.gather(nodes, graph.ends).reshape(-1, 2 * self.width)
        moves = xp.relu(xp.linear(ends, weights["move"]))
        choices = np.count_nonzero(boards.choices)  # The other moves are padding.
        logits = xp.linear(moves, weights["logit"])[:choices, 0]
        costs = xp.linear(moves, weights["cost"])[:choices, 0]
        means = (xp.total(nodes, graph.board) * share)[:-1]
        values = xp.linear(xp.relu(xp.linear(means, weights["judge"])), weights["value"])
        return Output(xp.spread(logits, boards.choices), values, costs)

    def graph(self, boards: Boards) -> Graph:
        encoder = self.encoder
        extra_board = len(boards)
        room = _padded(1 + len(boards) * encoder.max_nodes)
        out = GraphArrays(
            features=np.zeros((room, encoder.features), np.float32),
            neighbours=np.full((room, encoder.relations), ABSENT, np.int32),
            board=np.full(room, extra_board, np.int32),
            ends=np.full((_padded(int(np.count_nonzero(boards.choices))), 2), ABSENT, np.int32),
        )
        nodes = _padded(encoder.describe(boards.inputs, boards.choices, out))
        part_by_relation = np.arange(encoder.relations, dtype=np.int32) % PARTS
        parts = PARTS * out.neighbours[:nodes] + part_by_relation
        sizes = np.bincount(out.board[:nodes], minlength=extra_board + 1)
        return Graph(
            features=out.features[:nodes],
            neighbours=Lookup(parts.ravel(), PARTS * nodes),
            board=Lookup(out.board[:nodes], extra_board + 1),
            share=(1 / np.maximum(sizes, 1)).astype(np.float32)[:, None],
            ends=Lookup(out.ends.ravel(), nodes),
        )


@inline
def write(values: tuple[float, ...], features: Floats32) -> None:
    for i in range(len(values)):
        features[i] = values[i]


def _padded(count: int) -> int:
    """`count`, rounded up by a sixteenth at most."""
    step = 1 << max(count.bit_length() - 5, 0)
    return math.ceil(count / step) * step
