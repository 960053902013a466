"""The slots of a Gaps board, and the features of the slots and the board.

The slots hold all the legal moves, by rank and then by gap. A slot with the shuffle has only zeros.

A move's *prospect* is what it would leave possible before the next shuffle, if nothing were ever
used up: the delete relaxation of classical planning. A place that opens stays open, and a card lies
in every place that it has reached. In a round, each card goes to all the open places right of its
predecessor's. No move excludes another, so `ranks + 2` rounds take the place of a search.

After the colon stands the feature's value, where n is the number that the line describes. "0/1" is
1 for true and 0 for false, and "±1" is 1 for true and -1 for false.

The features of a slot, of which the first five describe its prospect:

    reach           The pairs of a card and a new place that it comes to: 1 for the best slot, less
                    1/4 for each pair fewer
    most_reach      No slot has more: ±1
    sequence        The cards that could then lie in sequence: 1 for the best slot, less 1/2 for
                    each card fewer
    most_sequence   No slot has more: ±1
    holes           The places that are or become open: 1 for the best slot, less 1/2 for each place
                    fewer
    extends         The move lengthens a row's sequence: 0/1
    opens_live      The gap that it leaves follows a card with a successor, or is in the left
                    column: 0/1
    opens_dead      That gap follows a suit's highest card: 0/1
    rank            The rank that moves: rank / ranks
    offset          How many columns right of its final one the card lands: n / 4

The features of the board:

    shuffles        The shuffles left: n / 4
    last_chance     None is left: 0/1
    placed          The cards in sequence: n / cards to place
    filled          The card moves at hand: n / 4
    best_reach      The best slot's reach: n / (4 * cards to place)
    best_sequence   The best slot's sequence: n / cards to place
    may_win         That is every card: 0/1
    row_1 to row_4  The length of each row's sequence: n / places in a row
"""

import numpy as np
from numpy.typing import NDArray

from speedgaps_env._core.features import features_dtype, flag, share, sign
from speedgaps_env._jit import (
    Record,
    Records,
    count_bits,
    inline,
    lanes,
    lowest_bit,
    record_dtype,
    signed,
    stack_array,
)
from speedgaps_env._jit.lanes import LANES, broadcast
from speedgaps_env.cards import NO_CARD
from speedgaps_env.gaps import encoding, rules
from speedgaps_env.gaps.rules import GAP, GAPS, MAX_CODES, MAX_RANKS, MIN_RANKS, SUCCESSOR, SUITS

SLOT = features_dtype(
    *("reach", "most_reach", "sequence", "most_sequence", "holes"),
    *("extends", "opens_live", "opens_dead", "rank", "offset"),
)
BOARD = features_dtype(
    *("shuffles", "last_chance", "placed", "filled", "best_reach", "best_sequence", "may_win"),
    *("row_1", "row_2", "row_3", "row_4"),
)
PROSPECT = record_dtype(
    ("card", "i8"),  # The move: this card...
    ("place", "i8"),  # ...into the gap at this place.
    ("reach", "i8"),  # The pairs of a card and a new place that it may come to after that.
    ("sequence", "i8"),  # The cards that may then lie in sequence, aces aside.
    ("holes", "i8"),  # The places that are or may become empty.
)

MAX_MOVES = GAPS * SUITS  # Four gaps in the left column, and any two for each.

RANK = np.zeros((MAX_RANKS + 1, 64), np.uint8)
"""`RANK[ranks, card]`, and 0 for a gap."""
for _ranks in range(MIN_RANKS, MAX_RANKS + 1):
    RANK[_ranks, 1 : SUITS * _ranks + 1] = np.tile(range(1, _ranks + 1), SUITS)

_LAST = 1 << 62  # Keeps a set of bits from running empty.


def slot_count(ace_column: bool) -> int:
    """The slots that hold every legal move of a variant."""
    return GAPS if ace_column else MAX_MOVES


@inline
def list_moves(state: Record, moves: NDArray[np.int64]) -> int:
    """Write the actions that fill the slots, and return how many."""
    if state.blocked:
        moves[0] = encoding.shuffle_action(state)
        return 1
    count = 0
    if state.gaps & state.left_column:
        for gap in range(GAPS):
            for suit in range(SUITS):
                two = rules.two_of(state, suit)
                moves[count] = encoding.action_of(state, two, gap)
                count += rules.takes(state, gap, two)

    # A set of (rank, gap) gives up its bits in order, which sorts without a branch to mispredict.
    live = 0
    for gap in range(GAPS):
        live |= 1 << GAPS * RANK[state.ranks, state.gap_takes[gap]] + gap
    live &= -1 << GAPS  # Dead gaps have rank 0.
    total = count + count_bits(live)
    for slot in range(count, min(count + GAPS, MAX_MOVES)):
        gap = lowest_bit(live | _LAST) % GAPS
        live &= live - 1
        moves[slot] = encoding.action_of(state, state.gap_takes[gap], gap)
    return total


@inline
def describe(state: Record, moves: NDArray[np.int64], slots: Records, board: Record) -> None:
    count = 0 if state.blocked else len(moves)  # A shuffle has no features.
    after = stack_array(MAX_MOVES, PROSPECT)
    reach = holes = 0  # With `sequence`, the best of any slot.
    sequence = signed(state.placed)
    for first in range(0, count, LANES):
        for slot in range(first, first + LANES):  # Spare lanes repeat the last move.
            card, gap = encoding.card_and_gap(state, moves[min(slot, count - 1)])
            after[slot].card = card
            after[slot].place = state.gap_places[gap]
        _work_out_prospects(state, after[first:])
        for found in after[first : first + LANES]:
            reach = max(reach, found.reach)
            holes = max(holes, found.holes)
            sequence = max(sequence, found.sequence)

    for slot in range(count):
        move: Record = after[slot]
        features: Record = slots[slot]
        features.reach = share(4 + move.reach - reach, 4)
        features.most_reach = sign(move.reach == reach)
        features.sequence = share(2 + move.sequence - sequence, 2)
        features.most_sequence = sign(move.sequence == sequence)
        features.holes = share(2 + move.holes - holes, 2)
        _describe_move(state, move.card, move.place, features)

    board.shuffles = share(state.shuffles, 4)
    board.last_chance = flag(state.shuffles == 0)
    board.placed = share(state.placed, state.to_place)
    board.filled = share(count, 4)
    board.best_reach = share(reach, 4 * state.to_place)
    board.best_sequence = share(sequence, state.to_place)
    board.may_win = flag(sequence == state.to_place)
    board.row_1 = _row(state, 0)
    board.row_2 = _row(state, 1)
    board.row_3 = _row(state, 2)
    board.row_4 = _row(state, 3)


@inline
def _describe_move(state: Record, card: int, place: int, features: Record) -> None:
    origin = signed(state.place_of[card])
    rank = signed(RANK[state.ranks, card])
    # What lies left of the gap that the move opens. It may be the card itself.
    left = card if place == origin - 1 else signed(state.board[max(origin - 1, 0)])
    live = rules.in_left_column(state, origin) | (SUCCESSOR[state.ranks, left] != NO_CARD)
    features.extends = flag(rules.extends_a_sequence(state, place))
    features.opens_live = flag(live)
    features.opens_dead = flag((not live) & (left != GAP))
    features.rank = share(rank, state.ranks)
    home_column = rank - 2 + state.ace_column
    features.offset = share(np.uint8(place) % state.width - home_column, 4)


@inline
def _row(state: Record, row: int) -> int:
    return share(rules.sequence_length(state, row), state.width)


@inline
def _work_out_prospects(state: Record, four: Records) -> None:
    """Fill in the `PROSPECT`s of four moves at once, one in each lane."""
    none, one = broadcast(0), broadcast(1)
    left_column = broadcast(state.left_column)
    cards = lanes.of(four[0].card, four[1].card, four[2].card, four[3].card)
    targets = one << lanes.of(four[0].place, four[1].place, four[2].place, four[3].place)

    # By card: where it lies after the move, and all the places that it has reached since.
    lies = lanes.stack(MAX_CODES)
    places = lanes.stack(MAX_CODES)
    holes = broadcast(state.gaps) & ~targets
    for card in range(np.uint64(1), np.uint64(SUITS * state.ranks + 1)):
        stays = cards != broadcast(card)
        before = broadcast(1 << state.place_of[card])
        lies[card] = places[card] = before & stays | targets & ~stays
        holes |= before & ~stays

    for _ in range(signed(state.ranks) + 2):
        starts = holes & left_column
        follows = holes & ~left_column
        for suit in range(SUITS):
            two = np.uint64(rules.two_of(state, suit))
            if state.ace_column:
                open_to_it = lies[two - np.uint64(1)] << one & follows
            else:
                open_to_it = starts & ~(lies[two] & left_column != none)
            for card in range(two, two + state.ranks - np.uint64(1)):
                so_far = places[card]
                places[card] = so_far | open_to_it
                holes |= lies[card] & (so_far | open_to_it != lies[card])
                open_to_it = so_far << one & follows

    reach = sequence = none
    for suit in range(SUITS):
        two = np.uint64(rules.two_of(state, suit))
        homes = left_column
        if state.ace_column:
            homes = lies[two - np.uint64(1)] << one
        for card in range(two, two + state.ranks - np.uint64(1)):
            reach += lanes.count_bits(places[card]) - one
            homes &= places[card]
            sequence += one & (homes != none)
            homes <<= one
    holes = lanes.count_bits(holes)
    for lane in range(LANES):
        move: Record = four[lane]
        move.reach = reach[lane]
        move.sequence = sequence[lane]
        move.holes = holes[lane]
