"""Stable-Baselines3 models, live or saved. Loading one unpickles it, which can run code."""

import copy
import json
import re
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from speedgaps_agents.task import Task
from speedgaps_env import ids
from speedgaps_env.errors import InputError, require
from speedgaps_env.wrappers import EveryActionLegal

USE_WRAP = "To play it through its wrappers, evaluate an agent that has wrap(env)"
_NEEDED = (
    "policy_class",
    "policy_kwargs",
    "observation_space",
    "action_space",
    "_last_obs",
    "seed",
    "num_timesteps",
)
"""What we read of a zip. The rest, such as a schedule, may need packages that are not installed."""


class Model(NamedTuple):
    name: str
    policy: Any
    seed: int | None
    task: Task | None
    """What it was trained on, if that is known."""
    remaps: bool
    """Whether it was trained under `EveryActionLegal`."""
    on_policy: bool
    last_seen: Any
    """The last observations of its training, as the policy got them. None if it never learned."""
    steps: int
    normalizer: Any = None
    """The `VecNormalize` of a live model."""
    path: Path | None = None


def is_live(value: Any) -> bool:
    """Whether `value` is a model. If nobody has imported Stable-Baselines3, nothing is."""
    base = sys.modules.get("stable_baselines3.common.base_class")
    return base is not None and isinstance(value, base.BaseAlgorithm)


def load(name: str, given: Any) -> Model:
    """From the path of a zip, from a live model, or from what this has returned before."""
    if isinstance(given, Model):
        return given
    return _from_zip(given) if isinstance(given, Path) else _from_live(name, given)


def _from_live(name: str, model: Any) -> Model:
    task, remaps = _read_stamp(model.action_space)
    if layers := list(_layers(model.get_env())):
        *wrappers, core = layers
        for wrapper in wrappers:
            if _changes_actions(wrapper) or _changes_numbers(wrapper):
                raise InputError(f"{name} was trained under {type(wrapper).__name__}. {USE_WRAP}")
        task = _read_stamp(core.action_space)[0] or task
        remaps = any(isinstance(wrapper, EveryActionLegal) for wrapper in wrappers)
    normalizer = copy.deepcopy(model.get_vec_normalize_env())  # A copy has no env.
    return Model(
        name=name,
        policy=model.policy,
        seed=model.seed,
        task=task,
        remaps=remaps,
        on_policy=hasattr(model, "gae_lambda"),
        last_seen=model._last_obs,
        steps=model.num_timesteps,
        normalizer=normalizer,
    )


def _from_zip(path: Path) -> Model:
    saving = require("stable_baselines3.common.save_util", "train")
    try:
        with zipfile.ZipFile(path) as archive:
            keys = json.loads(archive.read("data")).keys()
        skipped = dict.fromkeys(keys - set(_NEEDED))
        with path.open("rb") as file:
            data, parameters, _ = saving.load_from_zip_file(file, True, skipped, "cpu")
        arguments = [data["observation_space"], data["action_space"]]
        if "n_delta" not in keys:  # ARS takes no gradients, so its policy has no learning rate.
            arguments.append(lambda _: 0.0)
        with require("torch", "train").random.fork_rng(devices=[]):
            policy = data["policy_class"](*arguments, **data["policy_kwargs"])
        policy.load_state_dict(parameters["policy"])
    except Exception as error:
        raise InputError(f"{path} is no Stable-Baselines3 model: {error!r}") from error
    task, remaps = _read_stamp(data["action_space"])
    return Model(
        name=str(path),
        policy=policy,
        seed=data.get("seed"),
        task=task or _task_in_zoo(path),
        remaps=remaps,
        on_policy="gae_lambda" in keys,
        last_seen=data.get("_last_obs"),
        steps=data.get("num_timesteps", 0),
        path=path,
    )


def _read_stamp(action_space: Any) -> tuple[Task | None, bool]:
    """The task, and whether actions were remapped, as our envs note them on their action space.

    A model whose space has no such note is played as under `EveryActionLegal`, the one way that
    the manual gives to train without masks.
    """
    stamp = getattr(action_space, "speedgaps", None)
    if stamp is None:
        return None, True
    is_ours = stamp["env"] in ids.all_ids()
    task = Task.of(stamp["env"], stamp["rules"]) if is_ours else None
    return task, stamp["every_action_legal"]


def _task_in_zoo(path: Path) -> Task | None:
    """The Zoo keeps a run's arguments in a folder beside the model, which has the id's name."""
    for env in ids.all_ids():
        arguments = path.parent / env / "args.yml"
        if arguments.is_file() and re.search(r"env_kwargs\s+- null", arguments.read_text()):
            return Task(env)
    return None


def _layers(vec_env: Any) -> Iterator[Any]:
    """The first env's wrappers and then the env itself, if they are in this process."""
    envs = vars(vec_env.unwrapped).get("envs") if vec_env else None
    if not isinstance(envs, list):
        return
    env = envs[0]
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env
    yield env


def _changes_actions(wrapper: Any) -> bool:
    return isinstance(wrapper, gymnasium.ActionWrapper) and type(wrapper) is not EveryActionLegal


def _changes_numbers(wrapper: Any) -> bool:
    """Whether it does more to an array than give it another dtype."""
    if not isinstance(wrapper, gymnasium.ObservationWrapper):
        return False
    twin = copy.deepcopy(wrapper)  # It may keep statistics.
    given = twin.env.observation_space.sample()
    shown = twin.observation(copy.deepcopy(given))
    are_arrays = isinstance(given, np.ndarray) and isinstance(shown, np.ndarray)
    return are_arrays and not np.array_equal(given.ravel(), shown.ravel())
