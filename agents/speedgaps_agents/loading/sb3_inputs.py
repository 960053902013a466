"""What a Stable-Baselines3 model was trained to read, worked out from its spaces.

A model does not keep the wrappers that it was trained under. It does keep the last observation
that it was given, and that shows whether any of them changed the numbers.
"""

import pickle
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from speedgaps_agents.agent import Masks
from speedgaps_agents.loading.sb3_models import USE_WRAP, Model
from speedgaps_env import ids
from speedgaps_env._core.features import ONE
from speedgaps_env.errors import InputError, require
from speedgaps_env.game import ENCODINGS, Game


@dataclass(frozen=True)
class Inputs:
    """One of our observations, perhaps in another dtype or in a dict beside its mask."""

    encoding: str
    ours: spaces.Box
    theirs: Any
    keys: tuple[str, str] | None = None
    """In a dict, those of the board and of the mask."""

    @classmethod
    def find(cls, policy: Any, game: Game) -> Self | None:
        """The inputs of `game` that fit a policy's spaces, if there are any."""
        theirs = policy.observation_space
        actions = getattr(policy.action_space, "n", None)
        layouts: list[Any] = [None]
        if isinstance(theirs, spaces.Dict) and len(theirs) == 2:
            orders = tuple(theirs), tuple(theirs)[::-1]
            layouts = [keys for keys in orders if theirs[keys[1]].shape == (actions,)]
        for encoding in (*ENCODINGS, "features"):
            ours, num_actions = _spaces(game, encoding)
            for keys in layouts:
                box = theirs[keys[0]] if keys else theirs
                same_shape = isinstance(box, spaces.Box) and box.shape == ours.shape
                if same_shape and actions == num_actions:
                    return cls(encoding, ours, theirs, keys)
        return None

    @classmethod
    def of(cls, model: Model, game: Game) -> Self:
        if inputs := cls.find(model.policy, game):
            return inputs
        theirs = _shown(model.policy.observation_space)
        advice = f"It was trained on {model.task}." if model.task else "Is it for another id?"
        raise InputError(
            f"{model.name} cannot play {game}: it reads {theirs} and its actions are "
            f"{model.policy.action_space}. {advice} {USE_WRAP}"
        )

    @property
    def box(self) -> Any:
        return self.theirs[self.keys[0]] if self.keys else self.theirs

    @property
    def same_bounds(self) -> bool:
        return bool((self.box.low == self.ours.low).all() & (self.box.high == self.ours.high).all())

    def board_in(self, seen: Any) -> Any:
        return seen[self.keys[0]] if self.keys else seen

    def convert(self, observations: NDArray[Any], masks: Masks) -> Any:
        board = observations.astype(self.box.dtype)
        if not self.keys:
            return board
        return {self.keys[0]: board, self.keys[1]: masks.astype(self.theirs[self.keys[1]].dtype)}

    def are_unchanged(self, seen: Any) -> bool:
        """Whether a batch that the model was given can have come straight from an env."""
        board = self.board_in(seen)
        if self.keys and not np.isin(seen[self.keys[1]], (0, 1)).all():
            return False
        if (board < self.ours.low).any() or (board > self.ours.high).any():
            return False
        return bool((board == self.rounded(board)).all())

    def rounded(self, board: NDArray[Any]) -> NDArray[Any]:
        """The nearest numbers that an env can give: whole ones, or sixteenths for features."""
        parts = ONE if self.encoding == "features" else 1
        return np.round(board * parts) / parts


def normalizer_of(model: Model, inputs: Inputs) -> Any:
    """The `VecNormalize` that the model's observations need, or None if they need none."""
    if model.last_seen is None:
        is_raw = inputs.same_bounds
    else:
        is_raw = inputs.are_unchanged(model.last_seen)
    found = model.normalizer
    if found is None and model.path and not (is_raw and model.last_seen is not None):
        found = _saved_normalizer(model.path, model.last_seen, inputs)
    if found and found.observation_space != inputs.theirs:
        raise InputError(f"the VecNormalize of {model.name} is for other observations. {USE_WRAP}")

    if found and found.norm_obs:
        before_it = found.old_obs
        if not len(before_it) or inputs.are_unchanged(before_it):
            _refuse_truncation(model, found)
            return found
    elif is_raw:
        return None
    problem = (
        f"{model.name} was trained on observations that a wrapper had changed, or on other rules"
    )
    if found:
        raise InputError(f"{problem}. {USE_WRAP}")
    remedy = "load the model with that env"
    if model.path:
        remedy = f"save them as {model.path.parent / 'vecnormalize.pkl'}"
    raise InputError(
        f"{problem}. If VecNormalize did that, its statistics are needed: {remedy}. {USE_WRAP}"
    )


def _refuse_truncation(model: Model, normalizer: Any) -> None:
    """A rollout buffer stores the normalised numbers in the dtype of the observation space."""
    space = normalizer.observation_space
    is_dict = isinstance(space, spaces.Dict)
    boxes = [space[key] for key in normalizer.norm_obs_keys] if is_dict else [space]
    for box in boxes:
        if model.on_policy and box.dtype.kind != "f":
            raise InputError(
                f"{model.name} was trained under VecNormalize on {box.dtype} observations, so it "
                "was updated on truncated numbers and not on those that it acted on. Train it "
                "with gymnasium.wrappers.DtypeObservation(env, np.float32) inside VecNormalize"
            )


def _saved_normalizer(path: Path, last_seen: Any, inputs: Inputs) -> Any:
    """The statistics that lie where `CheckpointCallback`, our manual or the Zoo puts them."""
    shared = path.with_name("vecnormalize.pkl")
    files = [path.parent / path.stem / shared.name, shared]
    files += [path.parent / env / shared.name for env in ids.all_ids()]
    if checkpoint := re.fullmatch(r"(.*)_(\d+_steps)", path.stem):
        files.insert(0, path.with_name(f"{checkpoint[1]}_vecnormalize_{checkpoint[2]}.pkl"))
    file = next(filter(Path.is_file, files), None)
    if file is None:
        return None
    try:
        found = pickle.loads(file.read_bytes())
    except Exception as error:
        raise InputError(f"{file} is damaged: {error!r}") from error
    if not isinstance(found, require("stable_baselines3.common.vec_env", "train").VecNormalize):
        raise InputError(f"{file} holds a {type(found).__name__}, not a VecNormalize")
    if file == shared and _has_siblings(path) and not _produced(found, last_seen, inputs):
        raise InputError(
            f"{file} may hold the statistics of another model in that folder. Save those of "
            f"{path.name} as {path.parent / path.stem / file.name}"
        )
    return found


def _has_siblings(path: Path) -> bool:
    """Whether other models lie beside it. A checkpoint has statistics of its own."""
    others = [file for file in path.parent.glob("*.zip") if not file.stem.endswith("_steps")]
    return any(file != path for file in others)


def _produced(normalizer: Any, last_seen: Any, inputs: Inputs) -> bool:
    """Whether these statistics made the model's last observations, as when saved together.

    A callback saves in the middle of a step, when the statistics have seen one batch more than the
    model has. So they are also tried with that batch taken out.
    """
    if last_seen is None or not normalizer.norm_obs or not len(normalizer.old_obs):
        return False
    if normalizer.observation_space != inputs.theirs:
        return False
    moments = normalizer.obs_rms.get(inputs.keys[0]) if inputs.keys else normalizer.obs_rms
    if moments is None:
        return False
    batch = inputs.board_in(normalizer.old_obs).astype(float)
    count = moments.count - len(batch)
    earlier_mean = (moments.mean * moments.count - batch.sum(axis=0)) / count
    squares = (moments.var + moments.mean**2) * moments.count - (batch**2).sum(axis=0)
    earlier_variance = np.maximum(squares / count - earlier_mean**2, 0)

    seen = inputs.board_in(last_seen)
    unclipped = np.abs(seen) < normalizer.clip_obs
    for mean, variance in (moments.mean, moments.var), (earlier_mean, earlier_variance):
        raw = seen * np.sqrt(variance + normalizer.epsilon) + mean
        if np.allclose(raw[unclipped], inputs.rounded(raw)[unclipped], rtol=0, atol=2e-5):
            return True
    return False


def _spaces(game: Game, encoding: str) -> tuple[spaces.Box, int]:
    if encoding == "features":
        return game.features.observation_space, game.features.slots
    return game.observation_space(encoding), game.num_actions


def _shown(space: Any) -> str:
    if isinstance(space, spaces.Dict):
        return f"a dict of {', '.join(f'{key} {part.shape}' for key, part in space.items())}"
    return f"observations of shape {space.shape}"
