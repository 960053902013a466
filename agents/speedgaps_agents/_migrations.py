"""From each old stored format to today's. Nothing else in the package knows an old format.

Each function takes what a file of any format holds, and returns what today's format would hold.
Call one inside `documents.checking(path)`, so that a complaint about a value names the file.

| File | Format | What it lacks |
|---|---|---|
| `config.json` | 1 | `num_deals`, and what format 2 lacks |
| | 2 | `counts_forced_moves`. It also lists the settings that its algorithm does not read. |
| `weights.json` | 1, 2 | `total_steps`, and steps that include PPO's forced moves |
| The oracle's table | 1 | `biases` |
| `checkpoint.safetensors` | 1 | A checksum, and each board's pending reward |
| | 2 | Nothing. It also holds the states of random generators, which no run needs now. |
"""

import re
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from speedgaps_env import ids

Document = dict[str, Any]
Tensors = dict[str, NDArray[Any]]


# Run folders

_UNREAD_SETTINGS = {"ppo": ["teacher"], "distill": ["gae_lambda", "entropy", "reward"]}


class _OldRunConfig(msgspec.Struct):
    env: str
    algo: str
    settings: Document


def run_config(stored: Document) -> Document:
    """A run's `config.json`."""
    if stored["format"] >= 3:
        return stored
    old = msgspec.convert(stored, _OldRunConfig)
    settings = {"num_deals": None} | old.settings
    for name in _UNREAD_SETTINGS.get(old.algo, []):
        settings.pop(name, None)
    counts_forced_moves = _counted_forced_moves(old.env, old.algo)
    return stored | {"settings": settings, "counts_forced_moves": counts_forced_moves}


def _counted_forced_moves(env: str, algo: str) -> bool:
    """Up to format 2, PPO on a plain id left its forced moves out of its steps."""
    return algo != "ppo" or env in ids.FEATURE_IDS


# The oracle's tables


def oracle_table(stored: Document) -> Document:
    """A table of the oracle. Biases that are None are measured when the table is first used."""
    return stored if stored["format"] >= 2 else stored | {"biases": None}


# Weights


class _OldStage(msgspec.Struct):
    command: str
    steps: int


class _OldWeights(msgspec.Struct):
    history: list[_OldStage]


def weights(stored: Document) -> Document:
    """The `.json` file beside a network's `.safetensors` file."""
    if stored["format"] >= 3:
        return stored
    msgspec.convert(stored, _OldWeights)
    return stored | {"history": [_stage(stage) for stage in stored["history"]]}


def _stage(stage: Document) -> Document:
    """One training in a network's history. Only its command tells what it counted, and how far."""
    command, steps = stage["command"], stage["steps"]
    trained = re.search(r"--env (\S+) .*?--algo (\S+)", command)
    if trained is None or not _counted_forced_moves(env=trained[1], algo=trained[2]):
        return stage | {"steps": None, "total_steps": None, "turns": steps}
    # The end of the training was not stored. It is known if these weights are its last.
    planned = re.findall(r"--steps (\d+)", command)
    is_last = bool(planned) and steps >= int(planned[-1])
    return stage | {"total_steps": steps if is_last else None}


# Checkpoints


def checkpoint(version: int, tensors: Tensors) -> Tensors:
    """The tensors of a run's `checkpoint.safetensors`."""
    if version >= 2:
        return tensors
    boards = len(tensors.get("deals", []))
    return tensors | {"seats/unpaid": np.zeros(boards, np.int32)}


def checkpoint_has_checksum(version: int) -> bool:
    return version >= 2
