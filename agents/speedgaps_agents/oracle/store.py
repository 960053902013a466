"""Which games have an oracle, and where its table comes from: the package, the cache or a build."""

from dataclasses import replace
from itertools import product
from pathlib import Path

from speedgaps_agents._io.terminal import tell
from speedgaps_agents.oracle.building import Journal, build_table, with_biases
from speedgaps_agents.oracle.value_table import Table
from speedgaps_agents.workers import Workers
from speedgaps_env import ids
from speedgaps_env._core.files import cache_folder, write_atomically
from speedgaps_env.errors import InputError
from speedgaps_env.game import Game
from speedgaps_env.gaps.env import REDEAL_GAPS, Gaps
from speedgaps_env.gaps.rules import MAX_SHUFFLES

SHIPPED = Path(__file__).parent / "tables"
_RANKS_QUICK_TO_BUILD = 6
_RANKS_QUICK_TO_JUDGE = 8


def has_oracle(game: Game) -> bool:
    """Whether `game` is of the Gaps family and has an ace column."""
    return isinstance(game, Gaps) and game.ace_column


def with_oracle(game: object) -> Gaps:
    """`game`, if it has an oracle. Any other raises `InputError`."""
    if isinstance(game, Gaps) and has_oracle(game):
        return game
    names = [name for name, rules in ids.GAPS.items() if has_oracle(Gaps(**rules))]
    raise InputError(
        f"{game} has no oracle. These have one: {', '.join(names)}, "
        "and any other Gaps game with aces='column'"
    )


def is_cheap(game: Game) -> bool:
    """Whether the oracle of `game` is ready, and has judged 10,000 games, within seconds."""
    if not isinstance(game, Gaps) or not has_oracle(game) or game.ranks > _RANKS_QUICK_TO_JUDGE:
        return False
    return game.ranks <= _RANKS_QUICK_TO_BUILD or find_table(game) is not None


def default_precision(game: Gaps) -> float:
    """The precision of a table that is built on first use."""
    return 0.0025 if game.ranks <= _RANKS_QUICK_TO_JUDGE else 0.005


def cache_path(game: Gaps) -> Path:
    """Where a table that was built for `game` is kept."""
    return cache_folder() / "tables" / _file_name(game)


def find_table(game: Gaps) -> Table | None:
    """The most precise table at hand. The first rows of a table with more shuffles serve too."""
    folders = SHIPPED, cache_path(game).parent
    # With no shuffle, it makes no difference where one would put the gaps.
    redeals = [game.redeal_gaps] if game.shuffles else REDEAL_GAPS
    shuffle_counts = range(game.shuffles, MAX_SHUFFLES + 1)
    found = []
    for folder, redeal, shuffles in product(folders, redeals, shuffle_counts):
        larger = replace(game, shuffles=shuffles, redeal_gaps=redeal)
        whole = read_table(folder / _file_name(larger))
        if whole is None or whole.game != larger:
            continue
        table = replace(whole.up_to(game.shuffles), game=game)
        is_precise = table.sampling_margin <= default_precision(game)
        if is_precise or folder == SHIPPED or larger == game:
            found.append(table)
    return min(found, key=lambda table: table.sampling_margin, default=None)


def read_table(path: Path) -> Table | None:
    """The table in a file. A damaged table is as good as none: it is built again."""
    try:
        return Table.from_json(path.read_bytes()) if path.is_file() else None
    except (OSError, InputError):
        return None


def table_for(game: Gaps, workers: Workers) -> Table:
    """Find the game's table. What is missing of it is worked out, and kept in the cache."""
    table = find_table(game)
    if table is None:
        table = build_table(game, default_precision(game), workers)
    elif table.biases is None:
        table = with_biases(table, workers)
    else:
        return table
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
    if not there or there.game != table.game or there.sampling_margin >= table.sampling_margin:
        write_atomically(path, table.to_json())
    Journal(table.game).discard(table.precision)


def _file_name(game: Gaps) -> str:
    return f"ranks{game.ranks}-{game.redeal_gaps}-shuffles{game.shuffles}.json"
