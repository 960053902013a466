"""The rules of `gaps.rules` and the numbers of `gaps.encoding` again, as operations on arrays."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from speedgaps_env._core.rng import LAYOUT
from speedgaps_env._core.state import LOST, PLAYING, WON
from speedgaps_env.cards import ACE, NO_CARD, TWO
from speedgaps_env.gaps.env import Gaps
from speedgaps_env.gaps.rules import GAP, GAPS, ROWS, SUITS
from speedgaps_env.jax import control_flow, rng
from speedgaps_env.jax.deals import Shuffles

traced_once = partial(jax.jit, static_argnums=0)


class Position(NamedTuple):
    """What the player sees. XLA compiles `int32` far sooner than `int8`, and runs it as fast."""

    shuffles: Array  # Those left.
    board: Array  # (places,)
    # What follows from the board, each (4,).
    gap_places: Array  # In reading order.
    gap_takes: Array  # The successor of the card left of each gap, or NO_CARD.
    lengths: Array  # Of each row's sequence, its ace included.


def to_place(game: Gaps) -> int:
    return SUITS * (game.ranks - 1)


def shuffle_action(game: Gaps) -> int:
    return GAPS * to_place(game)


def card_of(game: Gaps, index: Array) -> Array:
    """A card by its index among those that are not aces."""
    return index + index // (game.ranks - 1) + TWO


def index_of(game: Gaps, card: Array) -> Array:
    """The inverse of `card_of`."""
    return card - TWO - (card - 1) // game.ranks


def successor(game: Gaps, card: Array) -> Array:
    return jnp.where(card % game.ranks == 0, NO_CARD, card + 1)


def placed(game: Gaps, position: Position) -> Array:
    return position.lengths.sum(dtype=jnp.int32) - ROWS * game.ace_column


def is_blocked(game: Gaps, position: Position) -> Array:
    return ((position.gap_takes == NO_CARD) & (position.gap_places % game.width > 0)).all()


def outcome(game: Gaps, position: Position) -> Array:
    lost = is_blocked(game, position) & (position.shuffles == 0)
    won = placed(game, position) == to_place(game)
    return jnp.where(won, WON, jnp.where(lost, LOST, PLAYING)).astype(jnp.int32)


def takes(game: Gaps, position: Position, card: Array, gap: Array) -> Array:
    """Whether gap number `gap` takes `card`, which is no ace."""
    follows = position.gap_takes[gap] == card
    if game.ace_column:
        return follows
    starts_a_row = (position.board[:: game.width] == card[..., None]).any(axis=-1)
    is_free_two = (card % game.ranks == TWO) & ~starts_a_row
    return follows | is_free_two & (position.gap_places[gap] % game.width == 0)


def legal(game: Gaps, position: Position) -> Array:
    """The `(num_actions,)` mask of a game that is not over."""
    cards = card_of(game, jnp.arange(to_place(game)))
    moves = takes(game, position, cards[:, None], jnp.arange(GAPS))
    return jnp.append(moves, is_blocked(game, position))


@traced_once
def survey(game: Gaps, shuffles: Array, board: Array) -> Position:
    """Work out all that follows from a board."""
    rows = board.reshape(ROWS, -1)
    columns = np.arange(game.width)
    gaps = _gap_places(((rows == GAP) << columns).sum(axis=1), game.width)
    wanted = jnp.where(gaps % game.width > 0, successor(game, board[gaps - 1]), NO_CARD)
    is_lowest = rows[:, 0] % game.ranks == (ACE if game.ace_column else TWO)
    first_break = jnp.where(rows == rows[:, :1] + columns, game.width, columns).min(axis=1)
    lengths = jnp.where(is_lowest, first_break, 0)
    return Position(*map(jnp.int32, (shuffles, board, gaps, wanted, lengths)))


def _gap_places(rows: Array, width: int) -> Array:
    """The places of the four bits that are set in the `(4,)` rows' bitboards."""
    counts = lax.population_count(rows)
    in_rows_above = _running_sums(counts) - counts
    earlier = np.arange(GAPS)[:, None] - in_rows_above  # For each gap, were it in each row.
    for dropped in range(GAPS - 1):
        rows = jnp.where(earlier > dropped, rows & rows - 1, rows)
    places = np.arange(ROWS) * width + lax.population_count(~rows & rows - 1)
    is_its_row = (earlier >= 0) & (earlier < counts)
    return (places * is_its_row).sum(axis=1)


def play(
    game: Gaps, position: Position, action: Array, plays: Array, shuffles: Shuffles
) -> Position:
    """If `plays`, play a legal action."""
    left, board, gap_places, _, lengths = position
    is_shuffle = action == shuffle_action(game)
    card = card_of(game, action // GAPS)
    place = gap_places[action % GAPS]
    without_card = jnp.where(board == card, GAP, board)
    moved = jnp.where(np.arange(len(board)) == place, card, without_card)
    board = jnp.where(plays & ~is_shuffle, moved, board)
    shuffles_now = plays & is_shuffle
    board = control_flow.when(shuffles_now, partial(_shuffle, game), board, shuffles, left, lengths)
    return survey(game, left - shuffles_now, board)


def deal(game: Gaps, number: Array) -> Position:
    """Lay out a deal, given as its two words."""
    board = np.zeros((ROWS, game.width), np.int32)
    kept = np.zeros(ROWS, int)
    if game.ace_column:
        board[:, 0] = np.arange(SUITS) * game.ranks + ACE
        kept[:] = 1
    dealt = _scatter(game, False, board.ravel(), kept, rng.stream(tuple(number), LAYOUT))
    return survey(game, jnp.int32(game.shuffles), dealt)


def _shuffle(game: Gaps, board: Array, shuffles: Shuffles, left: Array, lengths: Array) -> Array:
    leave_gaps = game.redeal_gaps == "after_sequence"
    return _scatter(game, leave_gaps, board, lengths, rng.stream(tuple(shuffles()), left))


@partial(jax.jit, static_argnums=(0, 1))
def _scatter(game: Gaps, leave_gaps: bool, board: Array, kept: Array, key: rng.Wide) -> Array:
    """Keep the first `kept` cards of each row, and deal the others over the free places.

    Fisher-Yates takes a place out of a list for each card, and fills the hole with the list's last.
    Here each place holds its own index in that list until it gets a card, and from then on `~card`.
    """
    rows = board.reshape(ROWS, -1)
    columns = np.arange(game.width)
    first_free = kept + leave_gaps
    free_so_far = _running_sums(game.width - first_free)
    indices = free_so_far[:, None] - (game.width - columns)
    settled = jnp.where(columns < kept[:, None], rows, GAP)
    places = jnp.where(columns >= first_free[:, None], indices, ~settled).ravel()

    # The card that each turn deals: those that are not kept, in order, and then gaps.
    is_of_suit = (rows[:, 0] - 1) // game.ranks == np.arange(SUITS)[:, None]
    in_place = (is_of_suit * (kept - game.ace_column)).sum(axis=1)
    loose = game.ranks - 1 - in_place
    loose_so_far = _running_sums(loose)
    turns = np.arange(to_place(game))
    skipped = ((turns[:, None] >= loose_so_far - loose) * (in_place + 1)).sum(axis=1)
    cards = jnp.where(turns < loose_so_far[-1], turns + 1 + skipped, GAP)
    left = jnp.maximum(free_so_far[-1] - turns, 1)

    def take(places: Array, turn: tuple[Array, ...]) -> tuple[Array, None]:
        card, chosen, last = turn
        refilled = jnp.where(places == last, chosen, places)
        return jnp.where(places == chosen, ~card, refilled), None

    by_turn = tuple(map(jnp.int32, (cards, rng.below(key, left, left), left - 1)))
    places, by_turn = control_flow.vary_alike((jnp.int32(places), by_turn))
    places, _ = lax.scan(take, places, by_turn, unroll=SUITS)
    return jnp.maximum(~places, GAP)


def _running_sums(four: Array) -> Array:
    return (np.tri(len(four), dtype=np.int32) * four).sum(axis=1)


def observe(game: Gaps, position: Position, one_hot: bool) -> Array:
    """The observation of a plain id."""
    numbers = jnp.append(position.board, position.shuffles)
    if not one_hot:
        return numbers.astype(jnp.int8)
    zeros = jnp.zeros(sum(game.observation_sizes), jnp.int8)
    return zeros.at[game.one_hot_starts + numbers].set(1)  # A fifth of the time of comparing.


def restore(game: Gaps, observation: Array) -> Position:
    """The inverse of `observe`."""
    sizes = game.observation_sizes
    if len(observation) > len(sizes):
        board, shuffles = jnp.split(observation, [len(observation) - sizes[-1]])
        observation = jnp.append(board.reshape(-1, sizes[0]).argmax(axis=1), shuffles.argmax())
    return survey(game, observation[-1], jnp.int32(observation[:-1]))
