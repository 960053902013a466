"""The reference network: messages between neighbours on the raw observation.

It is told which places and which cards adjoin, and where an action takes a card from and to. It is
told nothing that follows from the rules: not which gaps are live, nor which moves are legal.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.networks.backend import Backend
from speedgaps_env.errors import InputError
from speedgaps_env.game import Game


class Nodes(NamedTuple):
    """A batch of boards, as arrays of whole numbers that NumPy or torch holds."""

    symbols: list[Any]  # What is written on each node. Each broadcasts to (batch, nodes).
    neighbours: list[Any]  # For each relation, the node that it leads to. Shaped as the symbols.
    sources: Any  # (batch, num_actions): the node that an action takes from.
    targets: Any  # (batch, num_actions): the node that it goes to.


class Layout(NamedTuple):
    """How one variant's `"cards"` observation becomes nodes."""

    nodes: int
    sizes: list[int]
    """How many values each symbol can take."""
    relations: int
    tables: Mapping[str, NDArray[np.int64]]
    """The constants that `read` needs. It gets them on the device of the observations."""
    read: Callable[[Backend, Mapping[str, Any], Any], Nodes]


def layout_of(game: Game) -> Layout:
    from speedgaps_agents.loading.games import offer_for

    make = offer_for(game).layout
    if make is None:
        raise InputError(f"there is no reference network for {game}; use the policy 'mlp'")
    return make(game)


def shapes(layout: Layout, width: int, layers: int) -> dict[str, tuple[int, int]]:
    square = width, width
    found = {"embed": (width, sum(layout.sizes))}
    for layer in range(layers):
        found[f"near{layer}"] = width, layout.relations * width
        found[f"own{layer}"] = found[f"board{layer}"] = found[f"update{layer}"] = square
    return found | {"logit": square, "judge": square, "value": (1, width)}


def forward(
    xp: Backend,
    weights: Mapping[str, Any],
    layout: Layout,
    tables: Mapping[str, Any],
    numbers: Any,
) -> tuple[Any, Any]:
    """From `(batch, numbers) int64` to `(batch, num_actions)` logits and `(batch, 1)` values."""
    read, embed = layout.read(xp, tables, numbers), weights["embed"]
    (width, inputs), batch, count = embed.shape, len(numbers), layout.nodes

    def up_to(stop: int) -> Any:
        return xp.namespace.arange(stop, device=numbers.device)

    def stacked(arrays: list[Any]) -> Any:
        return xp.namespace.stack(
            [xp.namespace.broadcast_to(a, (batch, count)) for a in arrays], -1
        )

    starts = np.cumsum([0, *layout.sizes[:-1]]).tolist()
    symbols = stacked([symbol + start for symbol, start in zip(read.symbols, starts, strict=True)])
    ones = xp.namespace.zeros((batch * count, inputs), dtype=embed.dtype, device=embed.device)
    ones[up_to(batch * count)[:, None], symbols.reshape(-1, len(starts))] = 1
    nodes = xp.linear(ones, embed)

    neighbours = (stacked(read.neighbours) + count * up_to(batch)[:, None, None]).reshape(-1)
    for layer in range(sum(name.startswith("update") for name in weights)):
        near, own, board, update = (
            weights[f"{name}{layer}"] for name in ("near", "own", "board", "update")
        )
        messages = xp.take(nodes, neighbours).reshape(-1, near.shape[1])
        heard = xp.linear(messages, near, xp.linear(nodes, own)).reshape(batch, count, width)
        heard = heard + xp.linear(nodes.reshape(heard.shape).mean(1), board)[:, None]
        nodes = xp.linear(xp.relu(heard).reshape(nodes.shape), update, nodes)

    nodes = nodes.reshape(batch, count, width)
    values = xp.linear(xp.relu(xp.linear(nodes.mean(1), weights["judge"])), weights["value"])
    # An action's logit is a bilinear form of the nodes at its two ends.
    pairs = xp.linear(nodes, weights["logit"] / width**0.5) @ nodes.mT
    return xp.pick(pairs.reshape(batch, count**2), count * read.sources + read.targets), values
