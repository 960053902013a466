"""A Gaps board as a graph. Its nodes are the places that are not in a sequence."""

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.networks.gaps import node_features
from speedgaps_agents.networks.gaps.node_features import CARD, PLACE, PROSPECTS, STAKES
from speedgaps_agents.networks.gaps.relations import (
    NOWHERE,
    RELATIONS,
    TABLE,
    find_targets,
    neighbours_of,
)
from speedgaps_agents.networks.gaps.relaxation import REACH, relax
from speedgaps_agents.networks.relational import ABSENT, GraphArrays, GraphEncoder
from speedgaps_agents.oracle.pruning import narrow
from speedgaps_env._jit import Record, Records, inline, kernel, signed, stack_array, stack_bytes
from speedgaps_env.cards import NO_CARD
from speedgaps_env.gaps import encoding, rules
from speedgaps_env.gaps.env import Gaps
from speedgaps_env.gaps.rules import GAP, GAPS, ROWS, SUITS


class GapsGraph(GraphEncoder):
    """The graph of the relational network, which considers every legal move."""

    features = node_features.AFTERSTATE
    relations = RELATIONS
    looks_ahead = False

    def __init__(self, game: Gaps) -> None:
        self.max_nodes = ROWS * game.width

    def narrow(self, states: Records, masks: NDArray[np.bool_]) -> None:
        if self.looks_ahead:
            narrow(states, masks)

    def describe(self, states: Records, choices: NDArray[np.bool_], out: GraphArrays) -> int:
        return _describe(states, choices, out, np.empty(GAPS + 1, REACH), self.looks_ahead)


class LookaheadGraph(GapsGraph):
    """The graph of the lookahead network: a stubborn set of moves, each with its afterstate."""

    features = node_features.END
    looks_ahead = True


@kernel
def _describe(
    states: Records,
    choices: NDArray[np.bool_],
    out: GraphArrays,
    reaches: Records,
    looks_ahead: bool,
) -> int:
    """`reaches` is room for `_relax_each_gap`."""
    features, neighbours, board, ends = out
    target = stack_bytes(TABLE)
    home = stack_bytes(SUITS)
    node_at = stack_array(TABLE, np.int64)
    gap_nodes = stack_array(GAPS, np.int64)
    nodes = 1
    moves = 0
    for i in range(len(states)):
        state: Record = states[i]
        find_targets(state, target, home)
        _relax_each_gap(state, reaches)

        in_sequence = rules.sequences(state)
        node_at[NOWHERE] = ABSENT
        for place in range(ROWS * state.width):
            node_at[place] = ABSENT if in_sequence >> place & 1 else nodes
            nodes += node_at[place] != ABSENT

        for place in range(ROWS * state.width):
            node = node_at[place]
            if node == ABSENT:
                continue
            board[node] = i
            node_features.describe_place(state, place, target, features[node, PLACE:])
            node_features.describe_prospects(state, place, reaches, features[node, PROSPECTS:])
            if state.board[place] != GAP:
                node_features.describe_card(state, place, target, home, features[node, CARD:])
            for relation, other in enumerate(neighbours_of(state, place, target)):
                neighbours[node, relation] = node_at[other]

        for gap in range(GAPS):
            place = signed(state.gap_places[gap])
            gap_nodes[gap] = node_at[place]
            if state.gap_takes[gap] != NO_CARD:
                stakes = features[node_at[place], STAKES:]
                node_features.describe_stakes(state, place, reaches[GAPS], reaches[gap], stakes)
        if looks_ahead:
            node_features.describe_afterstates(state, reaches[GAPS], features, gap_nodes)

        for action in range(choices.shape[1]):
            if choices[i, action] and action != encoding.shuffle_action(state):
                card, gap = encoding.card_and_gap(state, action)
                ends[moves, 0] = node_at[state.place_of[card]]
                ends[moves, 1] = gap_nodes[gap]
            moves += choices[i, action]
    return nodes


@inline
def _relax_each_gap(state: Record, reaches: Records) -> None:
    """Fill `reaches[gap]` with that gap held back, and `reaches[GAPS]` with no gap held back."""
    relax(reaches[GAPS], state, 0)
    for gap in range(GAPS):
        if state.gap_takes[gap] == NO_CARD:
            reaches[gap] = reaches[GAPS]
        else:
            relax(reaches[gap], state, 1 << state.gap_places[gap])
