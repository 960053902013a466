"""Where tables come from: the package, the user's cache folder, or a build."""

from dataclasses import replace
from itertools import product
from pathlib import Path

from speedgaps_agents._io.terminal import tell
from speedgaps_agents.oracle import journal
from speedgaps_agents.oracle.building import build_table
from speedgaps_agents.oracle.table import Table
from speedgaps_agents.workers import Workers
from speedgaps_env import ids
from speedgaps_env._core.files import cache_folder, write_atomically
from speedgaps_env.errors import InputError
from speedgaps_env.game import Game
from speedgaps_env.gaps.env import REDEAL_GAPS, Gaps
from speedgaps_env.gaps.rules import MAX_SHUFFLES

SHIPPED = Path(__file__).parent / "tables"
_QUICK_TO_BUILD, _QUICK_TO_JUDGE = 6, 8  # Ranks.


def has_oracle(game: Game) -> bool:
    """Whether `game` is of the Gaps family and has an ace column."""
    return isinstance(game, Gaps) and game.ace_column


def with_oracle(game: object) -> Gaps:
    """`game`, if it has an oracle."""
    if isinstance(game, Gaps) and has_oracle(game):
        return game
    names = [name for name, rules in ids.GAPS.items() if has_oracle(Gaps(**rules))]
    raise InputError(
        f"{game} has no oracle. These have one: {', '.join(names)}, "
        "and any other Gaps game with aces='column'"
    )


def is_cheap(game: Game) -> bool:
    """Whether the oracle is ready, and has judged 10,000 games, within seconds."""
    if not isinstance(game, Gaps) or not has_oracle(game) or game.ranks > _QUICK_TO_JUDGE:
        return False
    return game.ranks <= _QUICK_TO_BUILD or find_table(game) is not None


def default_precision(game: Gaps) -> float:
    """The precision of a table that is built on first use."""
    return 0.0025 if game.ranks <= _QUICK_TO_JUDGE else 0.005


def cache_path(game: Gaps) -> Path:
    return cache_folder() / "tables" / _file_name(game)


def find_table(game: Gaps) -> Table | None:
    """The most precise table at hand. Rows of one with more shuffles serve too."""
    found, folders = [], (SHIPPED, cache_path(game).parent)
    # With no shuffle, it makes no difference where one would put the gaps.
    redeals = [game.redeal_gaps] if game.shuffles else REDEAL_GAPS
    for folder, redeal, shuffles in product(
        folders, redeals, range(game.shuffles, MAX_SHUFFLES + 1)
    ):
        larger = replace(game, shuffles=shuffles, redeal_gaps=redeal)
        if (whole := read_table(folder / _file_name(larger))) and whole.game == larger:
            table = replace(whole.up_to(game.shuffles), game=game)
            if table.margin <= default_precision(game) or folder == SHIPPED or larger == game:
                found.append(table)
    return min(found, key=lambda table: table.margin, default=None)


def read_table(path: Path) -> Table | None:
    """A damaged table is as good as none: it is built again."""
    try:
        return Table.from_json(path.read_bytes()) if path.is_file() else None
    except (OSError, InputError):
        return None


def table_for(game: Gaps, workers: Workers) -> Table:
    """Find the game's table, or else build it and keep it in the cache."""
    table = find_table(game)
    if table is None:
        table = build_table(game, default_precision(game), workers)
        try:
            save_table(table, cache_path(game))
        except OSError as error:
            tell(f"The oracle's table could not be kept for next time: {error}")
    return table


def save_table(table: Table, path: Path) -> None:
    """Write a table that was just built, unless a more precise one has got there meanwhile.

    Only then are the batches that it came from let go.
    """
    there = read_table(path)
    if not there or there.game != table.game or there.margin > table.margin:
        write_atomically(path, table.to_json())
    journal.discard(table.game, table.precision)


def _file_name(game: Gaps) -> str:
    return f"ranks{game.ranks}-{game.redeal_gaps}-shuffles{game.shuffles}.json"
