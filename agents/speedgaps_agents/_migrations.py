"""From each old stored format to today's. Other code sees only that a field may be None.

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
| Results | 1 | The games behind its figures, and what format 2 lacks |
| | 2 | Tracks, learning figures, and what tells one agent from another |
| Transcripts | 1 | `unreadable`, and today's reply rule at the end of each prompt |
"""

import math
import re
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from speedgaps_env import ids
from speedgaps_env._language.replies import HOW_TO_ANSWER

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


# Results

_BUILT_IN = "random", "greedy", "search", "pretrained-ppo", "pretrained", "oracle"


class _OldSweep(msgspec.Struct):
    name: str
    runs: list[str]


class _OldEvaluation(msgspec.Struct):
    games: Annotated[int, msgspec.Meta(ge=1)]
    optimum: float | None
    agents: list[Document]
    sweeps: list[_OldSweep]


class _OldVerdict(msgspec.Struct):
    regret: float
    estimate_ci95: tuple[float, float]
    optimal_share: float
    unknown_decisions: int


class _OldJudged(msgspec.Struct):
    regret: list[Any]
    by_shuffles: list[float]
    costliest: list[Any]
    optimum_error: float


def evaluation(stored: Document) -> Document:
    """The results on one id."""
    version = msgspec.convert(stored.get("format"), int)
    if version >= 3:
        return stored
    old = msgspec.convert(stored, _OldEvaluation)
    agents = [_agent(agent, old, version) for agent in old.agents]
    for sweep in old.sweeps:
        for name in sweep.runs:
            runs = [agent for agent in agents if agent.get("name") == name]
            if not runs:
                raise ValueError(f"it names an agent {name!r} that it does not hold")
            runs[0]["sweep"] = sweep.name
    return {"protocol": 1, "deals": None} | stored | {"partial": False, "agents": agents}


def _agent(stored: Document, of: _OldEvaluation, version: int) -> Document:
    agent = dict(stored)
    if stored.get("name") in _BUILT_IN:
        agent |= {"built_in": True, "source": stored["name"]}
    if version == 1:
        agent["lead_ci95"] = stored.get("difference_ci95")
    if of.optimum is not None:
        agent["judged"] = _verdict(stored, of, version)
    if isinstance(stored.get("hindsight"), dict):  # Its figures stood beside the agent's own.
        agent["hindsight"] = stored | stored["hindsight"]
    return agent


def _verdict(agent: Document, of: _OldEvaluation, version: int) -> Document:
    figures = msgspec.convert(agent, _OldVerdict)
    verdict = msgspec.structs.asdict(figures) | {"optimum": of.optimum}
    if version == 2:
        judged = msgspec.convert(agent.get("judged"), _OldJudged)
        return verdict | {
            "optimum_error": judged.optimum_error,
            "regrets": judged.regret,
            "regret_by_shuffles": [total / of.games for total in judged.by_shuffles],
            "costliest": judged.costliest,
        }
    # That interval was a normal one, and too narrow for losses that are rare and large. It now
    # also allows for as many whole losses as a sample that shows none could hide.
    low, high = figures.estimate_ci95
    unseen_losses = -math.log(0.025) / of.games
    return verdict | {
        "estimate_ci95": (max(low - unseen_losses, 0), min(high, 1)),
        "optimum_error": 0,
        "regrets": None,
        "regret_by_shuffles": [],
        "costliest": [],
    }


# Transcripts

_HOW_TO_ANSWER_1 = "End your reply with your move, as <answer>MOVE</answer>."
_UNREADABLE_1 = re.compile(r"^its? | is no move\. Write | can go to more than one gap")


class _OldTranscriptLine(msgspec.Struct):
    prompt: str
    reason: str


def transcript_line(stored: Document) -> Document:
    """A line of a text agent's transcripts. Its move stands, though another rule read it."""
    if stored["format"] >= 2:
        return stored
    old = msgspec.convert(stored, _OldTranscriptLine)
    prompt = old.prompt.removesuffix(_HOW_TO_ANSWER_1) + f"{HOW_TO_ANSWER}."
    return stored | {"prompt": prompt, "unreadable": bool(_UNREADABLE_1.search(old.reason))}
