"""A Gaps observation as the reference network reads it.

There is a node for each place, and a last one that stands for every neighbour that is not there.
A place adjoins those to its left and right, and a card those before and after it in its suit.
"""

from collections.abc import Mapping

import numpy as np

from speedgaps_agents.networks.backend import Array, Backend
from speedgaps_agents.networks.reference import Layout, Nodes
from speedgaps_env.cards import ACE
from speedgaps_env.gaps.env import Gaps
from speedgaps_env.gaps.rules import GAP, GAPS, ROWS, SUITS


class GapsLayout(Layout):
    relations = 4

    def __init__(self, game: Gaps) -> None:
        ranks, width = game.ranks, game.width
        nowhere = ROWS * width  # The last node.
        places = np.arange(nowhere)
        column = places % width
        suit = np.repeat(np.arange(1, SUITS + 1), ranks)
        rank = np.tile(np.arange(ACE, ranks + 1), SUITS)
        lowest_rank = ACE if game.ace_column else ACE + 1
        # Sorted by what they hold, the nodes are the gaps, the cards in play, and the last node.
        position = GAPS - 1 + np.cumsum(rank >= lowest_rank)
        before = np.where(rank > lowest_rank, position - 1, nowhere)
        after = np.where(rank < ranks, position + 1, nowhere)
        movable = position[rank > ACE]

        self._width = width
        self._code_of_nowhere = SUITS * ranks + 1
        self.nodes = nowhere + 1
        self.sizes = [ranks + 2, SUITS + 1, width + 1, (ranks + 2) * (width + 1), game.shuffles + 1]
        self.tables = {
            # By node:
            "column": np.r_[column, width],
            "left": np.r_[np.where(column > 0, places - 1, nowhere), nowhere],
            "right": np.r_[np.where(column < width - 1, places + 1, nowhere), nowhere],
            # By code, which is a gap, a card or nowhere:
            "rank": np.r_[GAP, rank, ranks + 1],
            "suit": np.r_[GAP, suit, GAP],
            "before": np.r_[nowhere, before, nowhere],
            "after": np.r_[nowhere, after, nowhere],
            # By action, the last of which is the shuffle:
            "source": np.r_[movable.repeat(GAPS), nowhere],
            "target": np.r_[np.tile(np.arange(GAPS), len(movable)), nowhere],
        }

    def read(self, xp: Backend, tables: Mapping[str, Array], numbers: Array) -> Nodes:
        column = tables["column"]
        shuffles = numbers[:, -1:]
        codes = xp.namespace.where(column < self._width, numbers, self._code_of_nowhere)
        rank = tables["rank"][codes]
        rank_and_column = rank * (self._width + 1) + column
        order = codes.argsort(stable=True)
        before = xp.pick(order, tables["before"][codes])
        after = xp.pick(order, tables["after"][codes])
        return Nodes(
            symbols=[rank, tables["suit"][codes], column, rank_and_column, shuffles],
            neighbours=[tables["left"], tables["right"], before, after],
            sources=order[:, tables["source"]],
            targets=order[:, tables["target"]],
        )
