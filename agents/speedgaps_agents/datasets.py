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
from speedgaps_agents.agent import Agent, Numbers, begin, moves_on
from speedgaps_agents.evaluation.protocol import scale_of
from speedgaps_agents.loading import load_agent
from speedgaps_agents.oracle import Oracle, VectorActionValues
from speedgaps_agents.task import Task
from speedgaps_env import __version__
from speedgaps_env._core.files import check_writable, scratch_beside
from speedgaps_env._core.state import FIRST_TRAINING_DEAL, LAST_DEAL
from speedgaps_env.errors import InputError, brief, require, whole_number
from speedgaps_env.ids import plain_id

__all__ = ["record"]

FORMAT = 1
MAX_GAMES = 10**7
_BATCH = 128  # The games that are in memory at once.
_HDF5 = "main_data.hdf5"
_OVERHEAD = 8192  # More than the bytes that HDF5 keeps about one array.


def record(
    dataset_id: str,
    task: Task,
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
        name: The agent's name, for the dataset's description.
        observation: The encoding to store, whichever the agent reads. A features id has its own.
        action_values: Whether to add the oracle's to each step's info.
        seed: For an agent that has `reset(seeds)`.
    """
    for module in "h5py", "PIL":  # Minari's storage needs them, but names no extra of ours.
        require(module, "minari")
    minari = require("minari", "minari")
    games = whole_number("games", games, 1, MAX_GAMES)
    first_deal = whole_number("first_deal", first_deal, 0, LAST_DEAL + 1 - games)
    agent, on_features = load_agent(name, agent, task, seed), task.encoding == "features"
    if on_features and observation == "cards":
        raise InputError(f"{task.env} shows its features, and has no 'cards' observation to store")
    if getattr(agent, "has_memory", False) and on_features != (agent.observation == "features"):
        raise InputError(f"{name} has a memory, so record it on the kind of id that it reads")
    # With this reward a return is a win, which is what the reference scores count.
    arguments = {"observation": "features" if on_features else observation, "reward": "win"}
    spec, scale = task.make_wrapped(**arguments).spec, scale_of(task)
    folder, namespace = _place_of(dataset_id)
    oracle = Oracle.for_game(task.game) if action_values else None

    deals = range(first_deal, first_deal + games)
    # Minari's listings pass over a hidden folder.
    with stop_on_sigterm(), scratch_beside(folder) as drafts, _progress(games) as bar:
        (draft := drafts / "draft").mkdir()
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
            begin(agent, seed, np.array(some := deals[start : start + _BATCH]))
            episodes = [*_play(task, agent, some, arguments, oracle)]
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


def _play(
    task: Task, agent: Agent, deals: range, arguments: dict[str, Any], oracle: Oracle | None
) -> Iterator[dict[str, Any]]:
    """The fields of Minari's `EpisodeBuffer`, for each deal."""
    envs = task.make_vec(len(deals), **arguments, autoreset_mode="disabled")
    stored: Any = envs if oracle is None else VectorActionValues(envs, oracle)
    observations, info = stored.reset(options={"deal": np.array(deals)})
    boards, moves = [{"observations": observations} | info], []
    lengths, playing = np.zeros(len(deals), int), np.ones(len(deals), bool)
    while len(moving := np.flatnonzero(playing)):
        actions = info["action_mask"].argmax(axis=1)  # A finished board offers one action.
        actions[moving] = moves_on(agent, task.game, envs.states, moving)
        if "moves" in info:
            actions[moving] = _slots(task, info["moves"][moving], actions[moving])
        observations, rewards, terminated, truncated, info = stored.step(actions)
        boards.append({"observations": observations} | info)
        moves.append(
            {
                "actions": actions,
                "rewards": rewards,
                "terminations": terminated,
                "truncations": truncated,
            }
        )
        lengths += playing
        playing &= ~(terminated | truncated)

    for i, deal in enumerate(deals):
        infos = _column(boards[: lengths[i] + 1], i)
        episode = {"observations": infos.pop("observations"), **_column(moves[: lengths[i]], i)}
        yield episode | {"infos": infos, "options": {"deal": deal}}


def _slots(task: Task, offered: Numbers, moves: Numbers) -> Numbers:
    """The first slot of each board that plays its move."""
    holds = offered == moves[:, None]
    if not holds.any(axis=1).all():
        raise InputError(
            f"the agent chose a move that no slot of {task.env} holds. Record it on "
            f"{plain_id(task.env)}, or record random or an agent that reads the features"
        )
    return holds.argmax(axis=1)


def _column(steps: list[dict[str, Any]], board: int) -> dict[str, Any]:
    """One board's history, without the keys that tell which boards of a vector have a value."""
    keys = [key for key in steps[0] if not key.startswith("_")]
    return {key: np.array([step[key][board] for step in steps]) for key in keys}
