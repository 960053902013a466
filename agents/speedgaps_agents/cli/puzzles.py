"""`speedgaps puzzles`: write single decisions for language models."""

import json
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm
from tyro.conf import FlagCreatePairsOff

from speedgaps_agents._io.outputs import check_outputs
from speedgaps_agents._io.terminal import tell
from speedgaps_agents.cli.options import GameOptions
from speedgaps_agents.language.puzzles import MIN_STAKE, Suite, make_puzzles
from speedgaps_env._core.files import write_atomically


@dataclass(kw_only=True)
class Arguments(GameOptions):
    """Write single decisions for language models, each with a prompt and every move's value."""

    out: Path
    """The JSON Lines file to write. A name that ends in .gz is compressed."""
    count: int = 1000
    """The puzzles to write. Each comes from another deal."""
    suite: Suite = "training"
    """The deals that the puzzles come from. No board is in two suites."""
    min_stake: float = MIN_STAKE
    """Every move that is not a best one loses at least this chance of winning."""
    max_stake: float = 1.0
    """The best of the wrong moves loses at most this chance of winning."""
    no_legal_moves: FlagCreatePairsOff[bool] = False
    """Leave the legal moves out of the prompts."""
    seed: int = 0
    """The seed of the random play that leads to the boards."""


def run(arguments: Arguments) -> None:
    check_outputs([arguments.out])
    puzzles = make_puzzles(
        arguments.count,
        arguments.task.env,
        suite=arguments.suite,
        min_stake=arguments.min_stake,
        max_stake=arguments.max_stake,
        legal_moves=not arguments.no_legal_moves,
        seed=arguments.seed,
        **arguments.rules,
    )
    with tqdm(puzzles, total=arguments.count, unit=" puzzles", leave=False, disable=None) as bar:
        write_atomically(arguments.out, (json.dumps(puzzle).encode() + b"\n" for puzzle in bar))
    tell(f"Wrote {arguments.count:,} {arguments.suite} puzzles to {arguments.out}")
