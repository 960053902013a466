"""A Klondike observation as the reference network reads it.

There is a node for each card, then one for each pile. A pile's node and its seen cards form a ring,
so that a card adjoins those under and on it, and a pile adjoins its two ends. A card also adjoins
its relatives.
"""

from collections.abc import Mapping

import numpy as np

from speedgaps_agents.networks.backend import Array, Backend
from speedgaps_agents.networks.klondike.graph import RELATIVES
from speedgaps_agents.networks.reference import Layout, Nodes
from speedgaps_env.cards import KING, NO_CARD, SUITS
from speedgaps_env.klondike.encoding import DEPTH, FACE_DOWN, IN_STOCK, MOVES, NUMBERS, PILE
from speedgaps_env.klondike.env import Klondike
from speedgaps_env.klondike.rules import CARDS, FOUNDATION, PILES, RANK, STOCK, STOCK_SIZE, SUIT


class KlondikeLayout(Layout):
    nodes = CARDS + PILES
    relations = 2 + RELATIVES.shape[1]

    def __init__(self, game: Klondike) -> None:
        cards, piles = np.arange(CARDS), np.arange(PILES)
        # Where a node has no such relative, the relation leads back to the node itself.
        relatives = np.tile(np.arange(self.nodes)[:, None], RELATIVES.shape[1])
        exists = RELATIVES[1:] != NO_CARD
        relatives[:CARDS][exists] = RELATIVES[1:][exists] - 1

        counts = game.observation_sizes[IN_STOCK:NUMBERS]
        self.sizes = [KING + 1, len(SUITS), FOUNDATION + 2, STOCK_SIZE + 1, *counts]
        self.tables = {
            # By node:
            "is_card": np.r_[np.ones_like(cards), np.zeros_like(piles)],
            "rank": np.r_[RANK[1:], np.zeros_like(piles)],
            "suit": np.r_[SUIT[1:], np.zeros_like(piles)],
            "pile": np.r_[np.zeros_like(cards), piles],
            # Where the observation has its numbers. A pile's depth is its count of unseen cards.
            "pile_at": np.r_[PILE + cards, np.zeros_like(piles)],
            "depth_at": np.r_[DEPTH + cards, FACE_DOWN + piles.clip(max=STOCK)],
            # By relation and node:
            "relatives": relatives.T,
            # By action:
            "source": CARDS + MOVES[:, 0].astype(int),
            "target": CARDS + MOVES[:, 1].astype(int),
        }

    def read(self, xp: Backend, tables: Mapping[str, Array], numbers: Array) -> Nodes:
        where = xp.namespace.where
        is_card = tables["is_card"] == 1
        # A pile's code is its number plus 1. The foundations share one, and an unseen card has 0.
        own_code = 1 + tables["pile"].clip(max=FOUNDATION)
        code = where(is_card, numbers[:, tables["pile_at"]], own_code)
        pile_of_card = where(code - 1 == FOUNDATION, FOUNDATION + tables["suit"], code - 1)
        pile = where(is_card, pile_of_card, tables["pile"])
        depth = where(tables["pile"] <= STOCK, numbers[:, tables["depth_at"]], 0)

        # Two orders of the nodes by pile and depth: with each pile's node first, and with it last.
        # They pair each node with the next in its ring, and an unseen card with itself.
        start = pile * (STOCK_SIZE + 2)
        first = (start + where(is_card, depth, -1)).argsort(stable=True)
        last = (start + where(is_card, depth, STOCK_SIZE)).argsort(stable=True)
        under = xp.pick(first, last.argsort())
        on = xp.pick(last, first.argsort())

        counts = [numbers[:, at : at + 1] for at in range(IN_STOCK, NUMBERS)]
        return Nodes(
            symbols=[tables["rank"], tables["suit"], code, depth, *counts],
            neighbours=[under, on, *tables["relatives"]],
            sources=under[:, tables["source"]],  # Under a pile's node lies its top card.
            targets=under[:, tables["target"]],
        )
