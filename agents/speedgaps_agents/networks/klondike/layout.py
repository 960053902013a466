"""A Klondike observation as the reference network reads it.

There is a node for each card, then one for each pile. A pile's node and its seen cards form a ring,
so that a card adjoins those under and on it, and a pile its two ends. A card also adjoins its kin.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from speedgaps_agents.networks.backend import Backend
from speedgaps_agents.networks.klondike.graph import KIN
from speedgaps_agents.networks.reference import Layout, Nodes
from speedgaps_env.cards import KING, NO_CARD, SUITS
from speedgaps_env.klondike import encoding
from speedgaps_env.klondike.encoding import DEPTH, FACE_DOWN, IN_STOCK, MOVES, PILE
from speedgaps_env.klondike.env import Klondike
from speedgaps_env.klondike.rules import CARDS, FOUNDATION, PILES, RANK, STOCK, STOCK_SIZE, SUIT

_NODES = CARDS + PILES
_CARDS, _PILES = np.arange(CARDS), np.arange(PILES)
_KIN = np.where(KIN[1:] == NO_CARD, _CARDS[:, None], KIN[1:].astype(int) - 1)  # Or else itself.
_TABLES = {
    "is_card": np.r_[np.ones(CARDS, int), np.zeros(PILES, int)],
    "rank": np.r_[RANK[1:], np.zeros(PILES, int)],
    "suit": np.r_[SUIT[1:], np.zeros(PILES, int)],
    "pile": np.r_[np.zeros(CARDS, int), _PILES],
    # Where the observation has each node's numbers. A pile's depth is its count of unseen cards.
    "pile_at": np.r_[PILE + _CARDS, np.zeros(PILES, int)],
    "depth_at": np.r_[DEPTH + _CARDS, FACE_DOWN + _PILES.clip(max=STOCK)],
    "kin": np.r_[_KIN, np.tile(CARDS + _PILES[:, None], _KIN.shape[1])].T,
    "source": CARDS + MOVES[:, 0].astype(int),
    "target": CARDS + MOVES[:, 1].astype(int),
}


def layout(game: Klondike) -> Layout:
    counts = game.observation_sizes[IN_STOCK : encoding.NUMBERS]
    sizes = [KING + 1, len(SUITS), FOUNDATION + 2, STOCK_SIZE + 1, *counts]
    return Layout(_NODES, sizes, 2 + _KIN.shape[1], _TABLES, _read)


def _read(xp: Backend, tables: Mapping[str, Any], numbers: Any) -> Nodes:
    where, is_card = xp.namespace.where, tables["is_card"] == 1
    code = where(is_card, numbers[:, tables["pile_at"]], 1 + tables["pile"].clip(max=FOUNDATION))
    depth = where(tables["pile"] <= STOCK, numbers[:, tables["depth_at"]], 0)
    pile = where(is_card, code - 1 + (code - 1 == FOUNDATION) * tables["suit"], tables["pile"])
    # Two orders of the nodes by pile and depth: with each pile's node first, and with it last.
    # They pair each node with the next in its ring, and an unseen card with itself.
    first, last = (
        (pile * (STOCK_SIZE + 2) + where(is_card, depth, end)).argsort(stable=True)
        for end in (-1, STOCK_SIZE)
    )
    under, on = xp.pick(first, last.argsort()), xp.pick(last, first.argsort())
    counts = [numbers[:, at : at + 1] for at in range(IN_STOCK, encoding.NUMBERS)]
    return Nodes(
        symbols=[tables["rank"], tables["suit"], code, depth, *counts],
        neighbours=[under, on, *tables["kin"]],
        sources=under[:, tables["source"]],  # Under a pile's node lies its top card.
        targets=under[:, tables["target"]],
    )
