"""How the places of a Gaps board bear on each other. A relation leads to a place or to NOWHERE."""

from speedgaps_env._jit import Bytes, Record, inline, signed
from speedgaps_env.cards import NO_CARD
from speedgaps_env.gaps import rules
from speedgaps_env.gaps.rules import GAP, MAX_PLACES, ROWS, SUITS

NOWHERE = MAX_PLACES
TABLE = MAX_PLACES + 1
"""The length of a table by place."""
RELATIONS = 8


@inline
def neighbours_of(state: Record, place: int, target: Bytes) -> tuple[int, ...]:
    left = _left_of(state, place)
    predecessor = _predecessor_of(state, place)
    return (
        left,
        right_of(state, place),
        predecessor,
        successor_of(state, place),
        signed(target[place]),
        filler_of(state, place),
        # The last two again, as they would be once the neighbour that decides them has moved.
        successor_of(state, successor_of(state, _left_of(state, left))),
        right_of(state, signed(target[predecessor])),
    )


@inline
def find_targets(state: Record, target: Bytes, home: Bytes) -> None:
    """Note where the card at each place could move to, and the row of each suit, or -1."""
    for place in range(TABLE):
        target[place] = NOWHERE
    for suit in range(SUITS):
        home[suit] = -1
    for place in range(ROWS * state.width):
        target[filler_of(state, place)] = place
        if rules.in_left_column(state, place):
            if state.links >> place & 1:
                home[(state.board[place] - 1) // state.ranks] = place // state.width
            elif state.board[place] == GAP:
                for suit in range(SUITS):
                    if rules.may_start_a_row(state, rules.two_of(state, suit)):
                        target[state.place_of[rules.two_of(state, suit)]] = place
    target[NOWHERE] = NOWHERE


@inline
def filler_of(state: Record, place: int) -> int:
    """Where the card lies that would fill `place`."""
    card = rules.wanted(state, place)
    return NOWHERE if card == NO_CARD else signed(state.place_of[card])


@inline
def _left_of(state: Record, place: int) -> int:
    return NOWHERE if place == NOWHERE or rules.in_left_column(state, place) else place - 1


@inline
def right_of(state: Record, place: int) -> int:
    return NOWHERE if place == NOWHERE or (place + 1) % state.width == 0 else place + 1


@inline
def successor_of(state: Record, place: int) -> int:
    """Where the card lies that follows the one at `place` in its suit."""
    card = NO_CARD if place == NOWHERE else rules.SUCCESSOR[state.ranks, state.board[place]]
    return NOWHERE if card == NO_CARD else signed(state.place_of[card])


@inline
def _predecessor_of(state: Record, place: int) -> int:
    card = signed(state.board[place])
    has_one = card != GAP and ((card - 1) % state.ranks > 1 or state.ace_column)
    return signed(state.place_of[card - 1]) if has_one else NOWHERE
