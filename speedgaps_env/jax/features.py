"""The slots and the features of `gaps.features` again, for all slots at once."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from speedgaps_env._core.features import ONE
from speedgaps_env._core.state import PLAYING
from speedgaps_env.cards import ACE, NO_CARD, TWO
from speedgaps_env.gaps.env import Gaps
from speedgaps_env.gaps.rules import GAP, GAPS, ROWS, SUITS
from speedgaps_env.jax import control_flow, rules
from speedgaps_env.jax.deals import Shuffles
from speedgaps_env.jax.rules import Position

Turn = tuple[Position, Array]
"""A position, and the action to play in it."""

_LAST = 2**16  # In the order of the slots, the place of what is no move.


@rules.traced_once
def list_moves(game: Gaps, position: Position) -> tuple[Array, Array]:
    """The plain action that each slot plays, and the number of moves: 0 on a blocked board."""
    if game.ace_column:
        gaps = np.arange(GAPS, dtype=np.int32)
        cards = position.gap_takes
    else:  # A gap in the left column takes a two of any suit, so each gap tries all four suits.
        gaps, suits = np.divmod(np.arange(GAPS * SUITS, dtype=np.int32), SUITS)
        ranks = jnp.where(position.gap_takes == NO_CARD, TWO, _rank(game, position.gap_takes))
        cards = suits * game.ranks + ranks[gaps]
    is_move = (cards != NO_CARD) & rules.takes(game, position, cards, gaps)
    count = is_move.sum(dtype=jnp.int32)
    actions = GAPS * rules.index_of(game, cards) + gaps

    # A move's slot is the number of moves that come before it, which is quicker than a sort.
    slots = np.arange(len(gaps), dtype=np.int32)
    order = jnp.where(is_move, _rank(game, cards) * len(slots) + slots, _LAST)
    slot_of_move = (order < order[:, None]).sum(axis=1)
    repeated = slots % jnp.maximum(count, 1)
    moves = ((slot_of_move == repeated[:, None]) * actions).sum(axis=1, dtype=jnp.int32)
    return jnp.where(count > 0, moves, rules.shuffle_action(game)), count


def play_slot(
    game: Gaps, position: Position, slot: Array, plays: Array, shuffles: Shuffles
) -> Position:
    """If `plays`, play a slot and then every move that leaves no choice."""

    def play_one(carry: Turn, shuffles: Shuffles) -> tuple[Array, Turn]:
        position, action = carry
        position = rules.play(game, position, action, jnp.array(True), shuffles)
        moves, _ = list_moves(game, position)
        return is_forced(game, position), (position, moves[0])

    moves, _ = list_moves(game, position)
    position, _ = control_flow.repeat(plays, play_one, (position, moves[slot]), shuffles)
    return position


def is_forced(game: Gaps, position: Position) -> Array:
    """Whether the game goes on, and has only one legal action."""
    _, count = list_moves(game, position)
    return (count <= 1) & (rules.outcome(game, position) == PLAYING)


@rules.traced_once
def observe(game: Gaps, position: Position, is_over: Array) -> Array:
    """The observation of a features id."""
    moves, count = list_moves(game, position)
    count = jnp.where(is_over, 0, count)
    cards = rules.card_of(game, moves // GAPS)
    places = position.gap_places[moves % GAPS]
    is_there = position.board == np.arange(1, SUITS * game.ranks + 1)[:, None]
    place_of = (is_there * np.arange(len(position.board))).max(axis=1)
    placed = rules.placed(game, position)
    to_place = rules.to_place(game)

    prospects = jax.vmap(partial(_prospect, game, position, place_of))(cards, places)
    reach, sequence, holes = prospects.T
    best_reach, best_sequence, best_holes = jnp.where(count > 0, prospects.max(axis=0), 0)
    best_sequence = jnp.maximum(best_sequence, placed)

    origins = place_of[cards - 1]
    ranks = _rank(game, cards)
    # What lies left of the gap that the move opens. It may be the card itself.
    left = jnp.where(places == origins - 1, cards, position.board[jnp.maximum(origins - 1, 0)])
    live = (origins % game.width == 0) | (rules.successor(game, left) != NO_CARD)
    rows, columns = jnp.divmod(places, game.width)
    home_columns = ranks - TWO + game.ace_column
    of_slots = {
        "reach": _share(4 + reach - best_reach, 4),
        "most_reach": _sign(reach == best_reach),
        "sequence": _share(2 + sequence - best_sequence, 2),
        "most_sequence": _sign(sequence == best_sequence),
        "holes": _share(2 + holes - best_holes, 2),
        "extends": _flag(columns == position.lengths[rows]),
        "opens_live": _flag(live),
        "opens_dead": _flag(~live & (left != GAP)),
        "rank": _share(ranks, game.ranks),
        "offset": _share(columns - home_columns, 4),
    }
    of_board = {
        "shuffles": _share(position.shuffles, 4),
        "last_chance": _flag(position.shuffles == 0),
        "placed": _share(placed, to_place),
        "filled": _share(count, 4),
        "best_reach": _share(best_reach, 4 * to_place),
        "best_sequence": _share(best_sequence, to_place),
        "may_win": _flag(best_sequence == to_place),
    }
    for row, length in enumerate(position.lengths, 1):
        of_board[f"row_{row}"] = _share(length, game.width)

    slot_features = jnp.stack([of_slots[name] for name in game.features.slot_facts], axis=1)
    slot_features = jnp.where(count > 0, slot_features, 0)  # A shuffle has no features.
    board_features = jnp.stack([of_board[name] for name in game.features.board_facts])
    return jnp.append(slot_features, board_features).astype(jnp.float32) / ONE


def _prospect(game: Gaps, position: Position, place_of: Array, card: Array, place: Array) -> Array:
    """The reach, the sequence and the holes of the delete relaxation after a move.

    A set of places is the bits of one `uint32`, or of two with two rows each. Sets are the columns
    of `(words, cards)` arrays.
    """
    words = 1 if ROWS * game.width <= 32 else 2

    def sets(places: Array | np.ndarray) -> Array:
        word, bit = jnp.divmod(jnp.uint32(places), ROWS * game.width // words)
        return (word == np.arange(words, dtype=np.uint32)[:, None]).astype(jnp.uint32) << bit

    cards = np.arange(1, SUITS * game.ranks + 1)
    is_ace = cards % game.ranks == ACE
    is_two = cards % game.ranks == TWO
    left_column = _union(sets(np.arange(ROWS) * game.width))
    gaps = jnp.where(position.gap_places == place, place_of[card - 1], position.gap_places)
    first_holes = _union(sets(gaps))
    lies = sets(jnp.where(cards == card, place, place_of))
    may_start = is_two & (lies & left_column == 0).all(axis=0)

    def spread(_: int, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        places, holes = carry
        beside_predecessor = jnp.roll(places, 1, axis=1) << 1
        open_to_it = beside_predecessor & holes & ~left_column
        if not game.ace_column:
            open_to_it = jnp.where(is_two, may_start * (holes & left_column), open_to_it)
        places |= open_to_it * ~is_ace
        has_moved = (places != lies).any(axis=0)
        return places, first_holes | _union(lies * has_moved)

    places, holes = lax.fori_loop(0, game.ranks + 2, spread, (lies, first_holes))

    by_suit = places.reshape(words, SUITS, game.ranks)
    homes = by_suit[..., 0] << 1 if game.ace_column else left_column
    sequence = 0
    for rank in range(1, game.ranks):
        homes &= by_suit[..., rank]
        sequence += (homes != 0).any(axis=0)
        homes <<= 1
    return jnp.stack([_count(places) - len(cards), jnp.sum(sequence), _count(holes)])


def _union(disjoint: Array) -> Array:
    return disjoint.sum(axis=1, keepdims=True, dtype=jnp.uint32)


def _count(sets: Array) -> Array:
    return lax.population_count(sets).sum(dtype=jnp.int32)


def _rank(game: Gaps, card: Array) -> Array:
    return (card - 1) % game.ranks + 1


def _flag(holds: Array) -> Array:
    return jnp.where(holds, ONE, 0)


def _sign(holds: Array) -> Array:
    return jnp.where(holds, ONE, -ONE)


def _share(part: Array, whole: int) -> Array:
    return jnp.clip(ONE * part // whole, -ONE, ONE)
