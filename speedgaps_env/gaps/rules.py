"""The rules of the Gaps family.

Places count in reading order. A set of places, or of cards, is the bits of one int64.

    AC 2C 3C -- 5S 6S --      The first gap takes 4C. The second, right of a six, is dead.
    ^^^^^^^^                  The row's sequence, which a shuffle keeps.
"""

import numpy as np
from numpy.typing import NDArray

from speedgaps_env._core import rng
from speedgaps_env._core.state import LOST, PLAYING, WON, state_dtype
from speedgaps_env._jit import Record, count_bits, inline, kernel, lowest_bit, signed, stack_bytes
from speedgaps_env.cards import KING, NO_CARD, TWO

ROWS = SUITS = GAPS = 4
MIN_RANKS = 3
MAX_RANKS = KING
MAX_SHUFFLES = 9
MAX_PLACES = ROWS * (MAX_RANKS + 1)
MAX_CODES = SUITS * MAX_RANKS + 1  # The cards, and the gap.
GAP = NO_CARD

STATE = state_dtype(
    # The variant.
    ("ranks", "u1"),
    ("width", "u1"),
    ("ace_column", "?"),
    ("gaps_after_sequence", "?"),
    ("full_shuffles", "u1"),
    ("left_column", "<i8"),
    # The position.
    ("shuffles", "u1"),
    ("board", "u1", MAX_PLACES + 1),  # The spare place spares the last one a special case.
    # What follows from the position, kept up to date because every step needs it.
    ("place_of", "u1", MAX_CODES),
    ("gaps", "<i8"),
    ("links", "<i8"),  # The places whose card fits there.
    ("gap_places", "u1", GAPS),  # In reading order.
    ("gap_takes", "u1", GAPS),  # The `wanted` card of each.
    ("blocked", "?"),
)

SUCCESSOR = np.zeros((MAX_RANKS + 1, 64), np.uint8)
"""`SUCCESSOR[ranks, card]`: the next card of the suit. A gap and a top card have none."""
for _ranks in range(MIN_RANKS, MAX_RANKS + 1):
    for _card in range(1, SUITS * _ranks):
        SUCCESSOR[_ranks, _card] = _card + 1 if _card % _ranks else NO_CARD


def new_states(
    count: int, ranks: int, ace_column: bool, shuffles: int, gaps_after_sequence: bool
) -> NDArray[np.record]:
    """`count` empty boards of one variant."""
    states = np.zeros(count, STATE)
    width = ranks + 1 if ace_column else ranks
    states["ranks"] = ranks
    states["width"] = width
    states["ace_column"] = ace_column
    states["gaps_after_sequence"] = gaps_after_sequence
    states["full_shuffles"] = shuffles
    states["left_column"] = sum(1 << row * width for row in range(ROWS))
    states["to_place"] = SUITS * (ranks - 1)
    return states


@inline
def in_left_column(state: Record, place: int) -> bool:
    return state.left_column >> place & 1 == 1


@inline
def wanted(state: Record, place: int) -> int:
    """The successor of the card left of `place`, or NO_CARD. Rows never wrap."""
    successor = SUCCESSOR[state.ranks, state.board[np.uint8(place - (place > 0))]]
    return successor * (not in_left_column(state, place))


@inline
def two_of(state: Record, suit: int) -> int:
    return suit * state.ranks + TWO


@inline
def may_start_a_row(state: Record, card: int) -> bool:
    """Whether a gap in the left column takes `card`: any two that is not in that column yet."""
    return (card - TWO) % state.ranks == 0 and not in_left_column(state, state.place_of[card])


@inline
def takes(state: Record, gap: int, card: int) -> bool:
    """Whether gap number `gap` takes `card`."""
    if in_left_column(state, state.gap_places[gap]):
        return may_start_a_row(state, card)
    return state.gap_takes[gap] == card


@inline
def cards_taken(state: Record, gap: int) -> int:
    """The set of cards that gap number `gap` takes: one card, or in the left column some twos."""
    if state.gap_takes[gap] != NO_CARD:
        return 1 << state.gap_takes[gap]
    cards = 0
    if in_left_column(state, state.gap_places[gap]):
        for suit in range(SUITS):
            two = two_of(state, suit)
            cards |= may_start_a_row(state, two) << two
    return cards


@inline
def sequences(state: Record) -> int:
    """The places of the four unbroken sequences that start in the left column.

    Adding 1 to a row's links carries through exactly its leading ones. No carry reaches the next
    row, because a row is one place longer than a whole suit.
    """
    return state.links & ~(state.links + state.left_column)


@inline
def extends_a_sequence(state: Record, place: int) -> bool:
    """Whether a legal move to `place` starts or lengthens a sequence."""
    return (sequences(state) << 1 | state.left_column) >> place & 1 == 1


@inline
def sequence_length(state: Record, row: int) -> int:
    """The number of cards in a row's sequence, its ace included."""
    return lowest_bit(~(state.links >> row * state.width))


@inline
def outcome(state: Record) -> int:
    if state.placed == state.to_place:
        return WON
    return LOST if state.blocked & (state.shuffles == 0) else PLAYING


@inline
def slide(state: Record, card: int, place: int) -> int:
    """Put `card` into the gap at `place`, and return where it lay. Sliding it back undoes this.

    This is all of a move that `wanted` and `may_start_a_row` need; `move` does the rest.
    """
    origin = state.place_of[card]
    state.board[origin] = GAP
    state.board[place] = card
    state.place_of[card] = place
    state.gaps ^= 1 << origin | 1 << place
    return origin


@inline
def move(state: Record, card: int, place: int) -> None:
    """Play a legal move."""
    origin = slide(state, card, place)
    state.last_card = card
    state.last_origin = origin
    lost = 2 << origin & ~state.left_column  # What lay right of the card now follows a gap.
    state.links = state.links & ~lost | 1 << place | _link(state, place + 1)
    _survey(state)


@kernel
def deal(state: Record) -> None:
    """Lay out deal number `state.deal`."""
    kept = 0
    if state.ace_column:
        kept = state.left_column
        for row in range(ROWS):
            ace = row * state.ranks + 1
            state.board[row * state.width] = ace
            state.place_of[ace] = row * state.width
    state.shuffles = state.full_shuffles
    scatter(state, kept, 0, rng.stream(state.deal, rng.LAYOUT))


@kernel
def shuffle(state: Record) -> None:
    """Use up a shuffle. The result depends on the deal number and the sequences alone."""
    redeal(state, rng.stream(state.deal, state.shuffles))
    state.shuffles -= 1


@inline
def redeal(state: Record, key: np.uint64) -> None:
    """Keep the sequences and scatter the rest by the stream `key`."""
    after_sequences = (state.links + state.left_column) & ~state.links
    scatter(state, sequences(state), after_sequences * state.gaps_after_sequence, key)


@kernel
def scatter(state: Record, kept: int, gaps: int, key: np.uint64) -> None:
    """Deal the cards that are not on `kept` places over the places that are not in `gaps`."""
    width = signed(state.width)
    ranks = signed(state.ranks)
    twos = 0
    for suit in range(SUITS):
        twos |= 1 << two_of(state, suit)
    # The cards to deal: each suit from its two up, less the sequences that are kept.
    loose = twos * ((1 << ranks - 1) - 1)
    followers = loose if state.ace_column else loose & ~twos  # The cards that have a predecessor.
    for start in range(0, ROWS * width, width):
        length = lowest_bit(~(kept >> start))
        sequence = ((1 << length) - 1) << state.board[start]
        loose &= ~sequence

    empty = ((1 << ROWS * width) - 1) & ~kept
    free = stack_bytes(MAX_PLACES)  # A list of the places that a card may be dealt to.
    free_count = 0
    places = empty & ~gaps
    while places:
        free[np.uint8(free_count)] = lowest_bit(places)
        places &= places - 1
        free_count += 1

    links = 0  # The places where a card lands right of its predecessor.
    while loose:
        card = np.uint8(lowest_bit(loose))
        loose &= loose - 1
        beside_predecessor = state.place_of[np.uint8(card - 1)] + 1  # Which was dealt before it.
        place = rng.take(free, free_count, key)
        free_count -= 1
        state.board[place] = card
        state.place_of[card] = place
        empty ^= 1 << place
        links |= ((place == beside_predecessor) & followers >> card) << place
    places = empty
    for _ in range(GAPS):
        state.board[np.uint8(lowest_bit(places))] = GAP
        places &= places - 1
    state.gaps = empty
    state.last_card = NO_CARD
    state.links = kept | links & ~state.left_column | _row_starts(state)
    _survey(state)


@kernel
def recompute(state: Record) -> None:
    """Work out all that follows from a `board` that was written from outside."""
    for place in range(ROWS * state.width):
        state.place_of[state.board[place]] = place
    recount(state)


@kernel
def recount(state: Record) -> None:
    """Find the gaps and the sequences afresh."""
    gaps = links = 0
    for place in range(ROWS * state.width):
        gaps |= (state.board[place] == GAP) << place
        links |= _link(state, place)
    state.gaps = gaps
    state.links = links | _row_starts(state)
    _survey(state)


@inline
def _row_starts(state: Record) -> int:
    """The places of the left column that hold an ace, or a two where the aces are discarded."""
    lowest_cards = 0
    for suit in range(SUITS):
        lowest_cards |= 1 << state.place_of[two_of(state, suit) - state.ace_column]
    return lowest_cards & state.left_column


@inline
def _link(state: Record, place: int) -> int:
    """The set of `place` alone if its card follows its left neighbour, else the empty set."""
    card = state.board[place]
    return ((card == wanted(state, place)) & (card != GAP)) << place


@inline
def _survey(state: Record) -> None:
    """Note what each gap takes, whether any takes anything, and the cards in sequence."""
    gaps = state.gaps
    live = gaps & state.left_column  # While a row lacks its two, some two is free to move.
    for gap in range(GAPS):
        place = lowest_bit(gaps)
        gaps &= gaps - 1
        card = wanted(state, place)
        state.gap_places[gap] = place
        state.gap_takes[gap] = card
        live |= card
    state.blocked = live == 0
    state.placed = count_bits(sequences(state)) - ROWS * state.ace_column
