"""A Gaps board as a graph. Its nodes are the places that are not in a sequence."""

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.networks.gaps.lookahead import AFTERSTATE_FEATURES, describe_afterstates
from speedgaps_agents.networks.gaps.node_features import (
    CARD,
    FEATURES,
    PLACE,
    PROSPECTS,
    STAKES,
    describe_card,
    describe_place,
    describe_prospects,
    describe_stakes,
)
from speedgaps_agents.networks.gaps.relations import (
    NOWHERE,
    RELATIONS,
    TABLE,
    find_targets,
    neighbours_of,
)
from speedgaps_agents.networks.gaps.relaxation import REACH, relax
from speedgaps_agents.networks.graph import ABSENT, Features, GraphEncoder, Indices
from speedgaps_agents.oracle.pruning import narrow
from speedgaps_env._core.batch import Records
from speedgaps_env._jit import Record, kernel, signed, stack_array, stack_bytes
from speedgaps_env.cards import NO_CARD
from speedgaps_env.gaps import encoding, rules
from speedgaps_env.gaps.rules import GAP, GAPS, MAX_PLACES, ROWS, SUITS


@kernel
def _describe(
    looks_ahead: bool,
    reaches: Records,
    states: Records,
    masks: NDArray[np.bool_],
    features: Features,
    neighbours: Indices,
    board: Indices,
    ends: Indices,
) -> int:
    """`reaches` is room for a `REACH` with each gap held back, and for one with none."""
    target, home, number = stack_bytes(TABLE), stack_bytes(SUITS), stack_bytes(TABLE)
    nodes, moves, gap_nodes = 1, 0, stack_array(GAPS, np.int64)
    for i in range(len(states)):
        state: Record = states[i]
        find_targets(state, target, home)
        for gap in range(GAPS):
            relax(reaches[gap], state, 1 << state.gap_places[gap])
        relax(reaches[GAPS], state, 0)
        first, kept = nodes, rules.sequences(state)
        number[NOWHERE] = -1
        for place in range(ROWS * state.width):
            number[place] = -1 if kept >> place & 1 else nodes - first
            nodes += number[place] >= 0
        for place in range(ROWS * state.width):
            if number[place] >= 0:
                node = first + number[place]
                board[node] = i
                describe_place(state, place, target, features[node, PLACE:])
                describe_prospects(state, place, reaches, features[node, PROSPECTS:])
                if state.board[place] != GAP:
                    describe_card(state, place, target, home, features[node, CARD:])
                for relation, other in enumerate(neighbours_of(state, place, target)):
                    neighbours[node, relation] = (
                        ABSENT if number[other] < 0 else first + number[other]
                    )
        for gap in range(GAPS):
            place = signed(state.gap_places[gap])
            gap_nodes[gap] = first + number[place]
            if state.gap_takes[gap] != NO_CARD:
                out = features[gap_nodes[gap], STAKES:]
                describe_stakes(state, place, reaches[GAPS], reaches[gap], out)
        if looks_ahead:
            describe_afterstates(state, reaches[GAPS], features, gap_nodes)
        for action in range(masks.shape[1]):
            if masks[i, action] and action != encoding.shuffle_action(state):
                card, gap = encoding.card_and_gap(state, action)
                ends[moves, 0] = first + number[state.place_of[card]]
                ends[moves, 1] = gap_nodes[gap]
            moves += masks[i, action]
    return nodes


RELATIONAL = GraphEncoder(
    features=FEATURES,
    relations=RELATIONS,
    max_nodes=MAX_PLACES,
    narrow=None,
    describe=lambda *arrays: _describe(False, np.empty(GAPS + 1, REACH), *arrays),
)
LOOKAHEAD = RELATIONAL._replace(
    features=FEATURES + AFTERSTATE_FEATURES,
    narrow=narrow,
    describe=lambda *arrays: _describe(True, np.empty(GAPS + 1, REACH), *arrays),
)
