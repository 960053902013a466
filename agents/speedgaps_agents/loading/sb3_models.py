"""Stable-Baselines3 models, live or saved. Loading one unpickles it, which can run code."""

import copy
import pickle
import re
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from speedgaps_agents.loading.sb3_inputs import USE_WRAP, Inputs
from speedgaps_agents.task import Task
from speedgaps_env import ids
from speedgaps_env.errors import InputError, require
from speedgaps_env.wrappers import EveryActionLegal

_IDS = *ids.ENV_IDS, *ids.FEATURE_IDS


class Model(NamedTuple):
    name: str
    policy: Any
    last_seen: Any
    """The last observations of its training, as the policy got them. None if it never learned."""
    normalizer: Any = None
    """The `VecNormalize` of a live model."""
    path: Path | None = None


def is_live(value: Any) -> bool:
    """Whether `value` is a model. If nobody has imported Stable-Baselines3, nothing is."""
    base = sys.modules.get("stable_baselines3.common.base_class")
    return base is not None and isinstance(value, base.BaseAlgorithm)


def from_live(name: str, model: Any) -> Model:
    for env in _layers(model.get_env()):
        is_own_rule = isinstance(env, gymnasium.ActionWrapper) and type(env) is not EveryActionLegal
        if is_own_rule or _changes_numbers(env):
            raise InputError(f"{name} was trained under {type(env).__name__}. {USE_WRAP}")
    normalizer = copy.deepcopy(model.get_vec_normalize_env())  # A copy has no env.
    return Model(name, model.policy, model._last_obs, normalizer)


def task_of(model: Any) -> Task | None:
    """The id and the rules of a live model's env, if it has one of ours."""
    try:
        spec, game = (model.get_env().get_attr(name, 0)[0] for name in ("spec", "game"))
        return Task.of(spec.id, game.rules)
    except (AttributeError, InputError):
        return None


def find_zip(path: Path) -> Path | None:
    """SB3 adds `.zip` to a name with no dot, both when it saves and when it loads."""
    if path.is_file() and (path.suffix == ".zip" or zipfile.is_zipfile(path)):
        return path
    return longer if (longer := Path(f"{path}.zip")).is_file() else None


def from_zip(path: Path) -> Model:
    saving = require("stable_baselines3.common.save_util", "train")
    try:
        with path.open("rb") as file:
            data, parameters, _ = saving.load_from_zip_file(file, device="cpu")
        policy_class, arguments = data["policy_class"], data["policy_kwargs"]
        given = [data["observation_space"], data["action_space"]]
        if "n_delta" not in data:  # ARS takes no gradients, so its policy has no learning rate.
            given.append(lambda _: 0.0)
        with require("torch", "train").random.fork_rng(devices=[]):
            policy = policy_class(*given, **arguments)
        policy.load_state_dict(parameters["policy"])
    except Exception as error:
        raise InputError(f"{path} is no Stable-Baselines3 model: {error!r}") from error
    return Model(str(path), policy, data.get("_last_obs"), path=path)


def normalizer_of(model: Model, inputs: Inputs) -> Any:
    """The `VecNormalize` that the model's observations need, or None if they need none."""
    if model.normalizer is not None:
        found = model.normalizer
    elif model.last_seen is not None and inputs.are_unchanged(model.last_seen):
        return None
    else:
        found = model.path and _saved_normalizer(model.path, model.last_seen)
    if found and found.observation_space != inputs.theirs:
        raise InputError(f"the VecNormalize of {model.name} is for other observations. {USE_WRAP}")
    if found and found.norm_obs:
        raw = found.old_obs  # Only VecNormalize may have changed them.
        if not len(raw) or inputs.are_unchanged(raw):
            return found
    elif inputs.same_bounds if model.last_seen is None else inputs.are_unchanged(model.last_seen):
        return None
    where = (
        f"save them as {model.path.parent / 'vecnormalize.pkl'}"
        if model.path
        else "load the model with that env"
    )
    advice = "" if found else f"If VecNormalize did that, its statistics are needed: {where}. "
    raise InputError(
        f"{model.name} was trained on observations that a wrapper had changed, or on other rules. "
        f"{advice}{USE_WRAP}"
    )


def _saved_normalizer(path: Path, last_seen: Any) -> Any:
    checkpoint = re.sub(r"_(\d+_steps)$", r"_vecnormalize_\1", path.stem)  # CheckpointCallback's.
    places = f"{checkpoint}.pkl", f"{path.stem}/vecnormalize.pkl", "vecnormalize.pkl"
    files = [path.parent / place for place in places]
    files += [path.parent / env_id / "vecnormalize.pkl" for env_id in _IDS]  # The Zoo's.
    vec_env = require("stable_baselines3.common.vec_env", "train")
    for file in filter(Path.is_file, files[checkpoint == path.stem :]):
        try:
            found = pickle.loads(file.read_bytes())
        except Exception as error:
            raise InputError(f"{file} is damaged: {error!r}") from error
        if not isinstance(found, vec_env.VecNormalize):
            raise InputError(f"{file} holds a {type(found).__name__}, not a VecNormalize")
        is_shared = file == path.with_name("vecnormalize.pkl") and _has_siblings(path)
        if is_shared and not _gave(found, last_seen):
            raise InputError(
                f"{file} may hold the statistics of another model in that folder. Save those of "
                f"{path.name} as {path.parent / path.stem / file.name}"
            )
        return found
    return None


def _has_siblings(path: Path) -> bool:
    """Whether other models lie beside it. A checkpoint has statistics of its own."""
    others = [file for file in path.parent.glob("*.zip") if not file.stem.endswith("_steps")]
    return any(file != path for file in others)


def _gave(normalizer: Any, last_seen: Any) -> bool:
    """Whether the normalizer's last observation is the model's, as when they are saved together."""
    if last_seen is None or not len(normalizer.old_obs):
        return False
    pair = normalizer.normalize_obs(normalizer.old_obs), last_seen
    ours, theirs = ([*one.values()] if isinstance(one, dict) else [one] for one in pair)
    return len(ours) == len(theirs) and all(map(np.array_equal, ours, theirs))


def _changes_numbers(env: Any) -> bool:
    """Whether it is a wrapper that does more to an array than give it another dtype."""
    if not isinstance(env, gymnasium.ObservationWrapper):
        return False
    twin = copy.deepcopy(env)  # It may keep statistics.
    given = twin.env.observation_space.sample()
    shown = twin.observation(copy.deepcopy(given))
    are_arrays = isinstance(given, np.ndarray) and isinstance(shown, np.ndarray)
    return are_arrays and not np.array_equal(given.ravel(), shown.ravel())


def _layers(vec_env: Any) -> Iterator[Any]:
    """The wrappers of the first env, where that is in this process."""
    env = vars(vec_env.unwrapped).get("envs") if vec_env else None
    env = env[0] if isinstance(env, list) else None
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env
