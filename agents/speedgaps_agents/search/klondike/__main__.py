"""The command that makes the shipped values: `python -m speedgaps_agents.search.klondike`."""

import sys
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import tyro
from numpy.typing import NDArray

from speedgaps_agents._io.documents import encode_document, parse_document, write_document
from speedgaps_agents._io.signals import stop_requests
from speedgaps_agents.networks.tensor_files import TensorFile
from speedgaps_agents.search.klondike import network, selfplay
from speedgaps_agents.search.klondike.network import Network
from speedgaps_env import ids
from speedgaps_env._core.files import write_atomically
from speedgaps_env._jit.compiler import run_time
from speedgaps_env.errors import InputError, one_of, whole_number
from speedgaps_env.klondike.env import Klondike

FORMAT = 2  # Of a history, and so of the values beside it.

_RATE = 0.05  # At its peak. It then falls in a straight line, to 0 at the last game.
_WARM_UP = 0.01  # The share of the games over which the rate rises.
_BATCH = 1000  # The games that share a learning rate. Between batches the run can stop.
_CHECKPOINT_EVERY = 100 * _BATCH


@dataclass
class Stage:
    """One run of self-play, which has played `games` so far, in `seconds` of processor time."""

    command: str
    games: int = 0
    seconds: float = 0.0


@dataclass
class History:
    """All the runs behind a network, the first one first."""

    stages: list[Stage]


def main(env: str, games: int, out: Path = Path("runs/values")) -> None:
    """Learn the values of one Klondike id by self-play, on one core.

    A run that is stopped goes on from its checkpoint when the same command is given again, and ends
    with the same values as if it had never stopped.

    Args:
        env: The id.
        games: How many games to play.
        out: The folder for ENV.safetensors, ENV.json and ENV.checkpoint. To ship the values, copy
            the first two into this package's `values` folder.
    """
    one_of("env", env, ids.KLONDIKE)
    game = Klondike.from_rules(ids.KLONDIKE[env])
    whole_number("games", games, 1, 10**12)
    command = f"python -m {__package__} --env {env} --games {games}"

    checkpoint = out / f"{env}.checkpoint"
    if checkpoint.exists():
        values, squares, history = _resume(checkpoint, command)
    else:
        values = network.new_network()
        squares = network.new_squares()
        history = History([Stage(command)])
        _save_checkpoint(checkpoint, values, squares, history)

    stage = history.stages[-1]
    with stop_requests() as stops:
        while stage.games < games and not stops:
            before = stage.games
            goal = min(games, (before // _CHECKPOINT_EVERY + 1) * _CHECKPOINT_EVERY)
            wins = 0.0
            while stage.games < goal and not stops:
                wins += _learn_batch(game, values, squares, stage, games)
            _save_checkpoint(checkpoint, values, squares, history)
            share = wins / max(stage.games - before, 1)
            print(f"{stage.games:,} games, {stage.seconds:.0f} s: won {share:.2%}", flush=True)
    if stage.games < games:
        sys.exit("Stopped. The same command goes on from here.")
    network.save(values, out / f"{env}.safetensors")
    write_document(out / f"{env}.json", FORMAT, asdict(history))


def _learn_batch(
    game: Klondike, values: Network, squares: NDArray[np.float64], stage: Stage, games: int
) -> float:
    """Play the next batch of a stage of `games`, on new deals, and return the wins."""
    count = min(_BATCH, games - stage.games)
    done = (stage.games + count / 2) / games
    rate = _RATE * min(done / _WARM_UP, 1 - done)
    started = run_time()
    wins = selfplay.learn(game, values, squares, range(stage.games, stage.games + count), rate)
    stage.games += count
    stage.seconds = round(stage.seconds + run_time() - started, 3)
    return wins


def _save_checkpoint(
    path: Path, values: Network, squares: NDArray[np.float64], history: History
) -> None:
    text = encode_document(FORMAT, asdict(history)).decode()
    write_atomically(path, TensorFile({**values._asdict(), "squares": squares}, text).encode())


def _resume(path: Path, command: str) -> tuple[Network, NDArray[np.float64], History]:
    values = network.load(path)
    file = TensorFile.read(path)
    history = parse_document(file.text, History, [FORMAT], path)
    if history.stages[-1].command != command:
        raise InputError(
            f"{path} belongs to another run: {history.stages[-1].command}. "
            "Give that command, or another --out"
        )
    return values, file.tensors["squares"].copy(), history


if __name__ == "__main__":
    try:
        tyro.cli(main)
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
