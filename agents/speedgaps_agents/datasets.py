"""An agent's games as a Minari dataset, for offline RL."""

import io
from collections.abc import Iterator
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from speedgaps_agents._io.signals import stop_on_sigterm
from speedgaps_agents._io.terminal import STDERR
from speedgaps_agents.agent import Agent
from speedgaps_agents.evaluation.play import play
from speedgaps_agents.evaluation.protocol import scale_of
from speedgaps_agents.loading import load_player
from speedgaps_agents.oracle import Oracle, VectorActionValues
from speedgaps_agents.task import Task, task_of
from speedgaps_env import __version__
from speedgaps_env._core.files import check_writable, scratch_beside
from speedgaps_env._core.state import FIRST_TRAINING_DEAL, LAST_DEAL
from speedgaps_env._jit import Numbers
from speedgaps_env.errors import InputError, brief, require, whole_number
from speedgaps_env.gamelog import GameLog
from speedgaps_env.ids import plain_id

__all__ = ["record"]

FORMAT = 1
MAX_GAMES = 10**7
_BATCH = 128  # The games that are in memory at once.
_HDF5 = "main_data.hdf5"
_OVERHEAD = 8192  # More than the bytes that HDF5 keeps about one array.


def record(
    dataset_id: str,
    task: Task | str,
    agent: Agent,
    games: int,
    *,
    name: str,
    first_deal: int = FIRST_TRAINING_DEAL,
    observation: str = "onehot",
    action_values: bool = False,
    seed: int = 0,
) -> Any:
    """Play consecutive deals and return the new `MinariDataset`. It appears whole or not at all.

    Args:
        dataset_id: Minari's name for it, such as `speedgaps/greedy-v0`.
        task: The id to play, or a `Task` with other rules.
        agent: What `evaluate` takes as one agent, unless it has `wrap` or reads text.
        games: How many episodes to record.
        first_deal: Deals count up from this one. The default is the first training deal.
        name: The agent's name, for the dataset's description.
        observation: The encoding to store, whichever the agent reads. A features id has its own.
        action_values: Whether to add the oracle's to each step's info.
        seed: For an agent that has `reset(seeds)`.
    """
    for module in "h5py", "PIL":  # Minari's storage needs them, but names no extra of ours.
        require(module, "minari")
    minari = require("minari", "minari")
    task = task_of(task, {})
    games = whole_number("games", games, 1, MAX_GAMES)
    first_deal = whole_number("first_deal", first_deal, 0, LAST_DEAL + 1 - games)
    player = load_player(name, agent, task.game, on_features=task.on_features, seed=seed)
    player.require_arrays("recording")
    if task.on_features and observation == "cards":
        raise InputError(f"{task.env} shows its features, and has no 'cards' observation to store")
    # With this reward a return is a win, which is what the reference scores count.
    arguments = {"observation": "features" if task.on_features else observation, "reward": "win"}
    spec = task.make_wrapped(**arguments).spec
    scale = scale_of(task)
    folder, namespace = _place_of(dataset_id)
    oracle = Oracle.for_game(task.game) if action_values else None

    deals = range(first_deal, first_deal + games)
    # Minari's listings pass over a hidden folder.
    with stop_on_sigterm(), scratch_beside(folder) as drafts, _progress(games) as bar:
        draft = drafts / "draft"
        draft.mkdir()
        storage = minari.dataset.minari_storage.MinariStorage.new(draft / "data", env_spec=spec)
        storage.update_metadata(
            {
                "dataset_id": dataset_id,
                "minari_version": minari.__version__,
                "algorithm_name": name,
                "description": f"{name} on {task}, deals {deals[0]} to {deals[-1]}.",
                "speedgaps": {"format": FORMAT, "version": __version__},
            }
            | ({"ref_min_score": scale.floor, "ref_max_score": scale.ceiling} if scale else {})
        )
        for start in range(0, games, _BATCH):
            log = play(player, task, np.array(deals[start : start + _BATCH]), seed).log
            episodes = list(_episodes(task, log, arguments, oracle))
            _append(storage, episodes, dataset_id)
            bar.update(len(episodes))
        if namespace and namespace not in minari.namespace.list_local_namespaces():
            minari.namespace.create_namespace(namespace)
        draft.rename(folder)
    return minari.load_dataset(dataset_id)


def _place_of(dataset_id: str) -> tuple[Path, str | None]:
    """The folder and the namespace of a dataset that does not exist yet."""
    minari = require("minari", "minari")
    try:
        namespace, _, _ = minari.dataset.minari_dataset.parse_dataset_id(dataset_id)
        if namespace:
            minari.namespace.validate_namespace(namespace)
    except (TypeError, ValueError):
        raise InputError(
            "a dataset id is [NAMESPACE/]NAME-vN, such as speedgaps/greedy-v0, with two letters or "
            f"more in a namespace, not {brief(dataset_id)}"
        ) from None
    folder = minari.storage.get_dataset_path(dataset_id)
    check_writable(folder / "data" / _HDF5)
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"the dataset {dataset_id} exists, in {folder}; choose another version")
    if any((parent / "data" / _HDF5).exists() for parent in folder.parents):
        raise InputError(f"the namespace of {dataset_id} is a dataset; choose another")
    return folder.resolve(), namespace


def _progress(games: int) -> Any:
    return tqdm(total=games, unit=" games", delay=1, leave=False, file=STDERR)


def _append(storage: Any, episodes: list[dict[str, Any]], dataset_id: str) -> None:
    """HDF5 crashes the process if a write fails. So its file first gets more zeros than it will
    need, which it writes over, and cuts off when it closes."""
    path = storage.data_path / _HDF5
    arrays = [part for one in episodes for part in (*one.values(), *one["infos"].values())]
    needed = sum(2 * part.nbytes + _OVERHEAD for part in arrays if isinstance(part, np.ndarray))
    try:
        if not path.stat().st_size:  # Zeros alone are no HDF5 file.
            empty = io.BytesIO()
            require("h5py", "minari").File(empty, "w", track_order=True).close()
            path.write_bytes(empty.getvalue())
        with path.open("ab") as file:
            file.writelines(repeat(bytes(_OVERHEAD), 16 + needed // _OVERHEAD))
    except OSError as error:
        raise OSError(error.errno, f"cannot write {dataset_id}: {error.strerror}") from None
    buffer = require("minari", "minari").data_collector.EpisodeBuffer
    storage.update_episodes(buffer(**episode) for episode in episodes)


def _episodes(
    task: Task, log: GameLog, arguments: dict[str, Any], oracle: Oracle | None
) -> Iterator[dict[str, Any]]:
    """For each game of a log, the fields of Minari's `EpisodeBuffer`."""
    steps = _slots_of(task, log) if task.on_features else _by_game(log.actions, log.lengths)
    deals = log.outcomes["deal"]
    lengths = np.array([len(game) for game in steps])
    envs = task.make_vec(len(deals), **arguments, autoreset_mode="disabled")
    stored: Any = envs if oracle is None else VectorActionValues(envs, oracle)
    observations, info = stored.reset(options={"deal": deals})
    boards = [{"observations": observations} | info]
    moves = []
    for step in range(lengths.max()):
        actions = info["action_mask"].argmax(axis=1)  # A finished board offers one action.
        actions[step < lengths] = [game[step] for game in steps if step < len(game)]
        observations, rewards, terminated, truncated, info = stored.step(actions)
        boards.append({"observations": observations} | info)
        ends = {"terminations": terminated, "truncations": truncated}
        moves.append({"actions": actions, "rewards": rewards} | ends)

    for board, deal in enumerate(deals.tolist()):
        infos = _column(boards[: lengths[board] + 1], board)
        episode = {"observations": infos.pop("observations"), "infos": infos}
        yield episode | _column(moves[: lengths[board]], board) | {"options": {"deal": deal}}


def _by_game(values: Any, lengths: Numbers) -> list[Numbers]:
    return np.split(values, np.cumsum(lengths)[:-1])


def _slots_of(task: Task, log: GameLog) -> list[Numbers]:
    """For each game, the slots that play its moves on the features id."""
    _, filled, moves = task.game.features.observe(log.replay().before)
    holds = moves == log.actions[:, None]
    if not holds.any(axis=1).all():
        raise InputError(
            f"the agent chose a move that no slot of {task.env} holds. Record it on "
            f"{plain_id(task.env)}, or record random or an agent that reads the features"
        )
    slots = _by_game(holds.argmax(axis=1), log.lengths)
    has_choice = _by_game(filled.sum(axis=1) > 1, log.lengths)
    # The env plays the other moves by itself. Even a game without a choice takes one step.
    return [
        game[choices] if choices.any() else game[-1:]
        for game, choices in zip(slots, has_choice, strict=True)
    ]


def _column(steps: list[dict[str, Any]], board: int) -> dict[str, Any]:
    """One board's history, without the keys that tell which boards of a vector have a value."""
    keys = [key for key in steps[0] if not key.startswith("_")]
    return {key: np.array([step[key][board] for step in steps]) for key in keys}
