"""The facts of `gaps.features`, for all slots at once."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from speedgaps_env._core.features import ONE
from speedgaps_env.gaps.env import Gaps
from speedgaps_env.gaps.rules import GAP, GAPS, SUITS
from speedgaps_env.jax import prospects, rules, slots
from speedgaps_env.jax.rules import Position


@rules.traced_once
def observe(game: Gaps, position: Position, is_over: Array) -> Array:
    moves, count = slots.list_moves(game, position)
    count *= ~is_over
    cards = rules.card_of(game, moves // GAPS)
    places = position.gap_places[moves % GAPS]
    is_there = position.board == np.arange(1, SUITS * game.ranks + 1)[:, None]
    place_of = (is_there * np.arange(len(position.board))).max(axis=1)

    found = jax.vmap(partial(prospects.work_out, game, position, place_of))(cards, places)
    placed, to_place = rules.placed(game, position), rules.to_place(game)
    (reach, sequence, holes), best = found.T, found.max(axis=0) * (count > 0)
    best_reach, best_sequence, best_holes = best[0], jnp.maximum(best[1], placed), best[2]

    origins, ranks = place_of[cards - 1], (cards - 1) % game.ranks + 1
    # What lies left of the gap that the move opens. It may be the card itself.
    left = jnp.where(places == origins - 1, cards, position.board[jnp.maximum(origins - 1, 0)])
    live = (origins % game.width == 0) | (rules.successor(game, left) > 0)
    rows, columns = jnp.divmod(places, game.width)
    of_slots = {
        "reach": _share(4 + reach - best_reach, 4),
        "most_reach": _sign(reach == best_reach),
        "sequence": _share(2 + sequence - best_sequence, 2),
        "most_sequence": _sign(sequence == best_sequence),
        "holes": _share(2 + holes - best_holes, 2),
        "extends": ONE * (columns == position.lengths[rows]),
        "opens_live": ONE * live,
        "opens_dead": ONE * (~live & (left != GAP)),
        "rank": _share(ranks, game.ranks),
        "offset": _share(columns - (ranks - 2 + game.ace_column), 4),
    }
    of_board = {
        "shuffles": _share(position.shuffles, 4),
        "last_chance": ONE * (position.shuffles == 0),
        "placed": _share(placed, to_place),
        "filled": _share(count, 4),
        "best_reach": _share(best_reach, 4 * to_place),
        "best_sequence": _share(best_sequence, to_place),
        "may_win": ONE * (best_sequence == to_place),
    } | {f"row_{row}": _share(length, game.width) for row, length in enumerate(position.lengths, 1)}
    names = game.features
    slot_facts = jnp.stack([of_slots[name] for name in names.slot_facts], axis=1) * (count > 0)
    board_facts = jnp.stack([of_board[name] for name in names.board_facts])
    return jnp.append(slot_facts, board_facts).astype(jnp.float32) / ONE


def _sign(holds: Array) -> Array:
    return jnp.where(holds, ONE, -ONE)


def _share(part: Array, whole: int) -> Array:
    return jnp.clip(ONE * part // whole, -ONE, ONE)
