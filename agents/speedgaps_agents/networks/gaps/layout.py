"""A Gaps observation as the reference network reads it.

There is a node for each place, and a last one that stands for every neighbour that is not there.
A place adjoins those to its left and right, and a card those before and after it in its suit.
"""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from speedgaps_agents.networks.backend import Backend
from speedgaps_agents.networks.reference import Layout, Nodes
from speedgaps_env.cards import ACE
from speedgaps_env.gaps.env import Gaps
from speedgaps_env.gaps.rules import GAP, GAPS, ROWS, SUITS


@functools.cache
def layout(game: Gaps) -> Layout:
    ranks, width, nowhere = game.ranks, game.width, ROWS * game.width
    places, cards = np.arange(nowhere), np.arange(1, SUITS * ranks + 1)
    column, (suit, rank) = places % width, np.divmod(cards - 1, ranks) + np.array([[1], [ACE]])
    # Sorted by what they hold, the nodes are the gaps, the cards in play, and the last node.
    position = GAPS - 1 + np.cumsum((rank > ACE) | game.ace_column)
    lowest = ACE if game.ace_column else ACE + 1
    moved = position[rank > ACE]

    def by_code(values: Any, gap: int, last: int) -> Any:
        return np.r_[gap, values, last]

    tables = {
        "column": np.r_[column, width],
        "left": np.r_[np.where(column > 0, places - 1, nowhere), nowhere],
        "right": np.r_[np.where(column < width - 1, places + 1, nowhere), nowhere],
        "rank": by_code(rank, GAP, ranks + 1),
        "suit": by_code(suit, GAP, GAP),
        "before": by_code(np.where(rank > lowest, position - 1, nowhere), nowhere, nowhere),
        "after": by_code(np.where(rank < ranks, position + 1, nowhere), nowhere, nowhere),
        "source": np.r_[moved.repeat(GAPS), nowhere],
        "target": np.r_[np.tile(np.arange(GAPS), len(moved)), nowhere],
    }

    def read(xp: Backend, tables: Mapping[str, Any], numbers: Any) -> Nodes:
        column, shuffles = tables["column"], numbers[:, -1:]
        codes = xp.namespace.where(column < width, numbers, len(cards) + 1)
        rank, order = tables["rank"][codes], codes.argsort(stable=True)
        in_suit = [xp.pick(order, tables[side][codes]) for side in ("before", "after")]
        return Nodes(
            symbols=[rank, tables["suit"][codes], column, rank * (width + 1) + column, shuffles],
            neighbours=[tables["left"], tables["right"], *in_suit],
            sources=order[:, tables["source"]],
            targets=order[:, tables["target"]],
        )

    sizes = [ranks + 2, SUITS + 1, width + 1, (ranks + 2) * (width + 1), game.shuffles + 1]
    return Layout(nowhere + 1, sizes, 4, tables, read)
