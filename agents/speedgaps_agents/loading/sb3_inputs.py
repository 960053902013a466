"""What a Stable-Baselines3 model was trained to read, worked out from its spaces.

A model does not keep the wrappers that it was trained under. It does keep the last observation
that it was given, and that shows whether any of them changed the numbers.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from speedgaps_agents.agent import Masks
from speedgaps_env._core.features import ONE
from speedgaps_env.errors import InputError
from speedgaps_env.game import ENCODINGS, Game

USE_WRAP = "To play it through its wrappers, evaluate an agent that has wrap(env)"


@dataclass(frozen=True)
class Inputs:
    """One of our observations, perhaps in another dtype or in a dict beside its mask."""

    encoding: str
    ours: spaces.Box
    theirs: Any
    keys: tuple[str, str] | None = None
    """In a dict, those of the board and of the mask."""

    @classmethod
    def of(cls, policy: Any, game: Game, name: str) -> Self:
        theirs, actions = policy.observation_space, getattr(policy.action_space, "n", None)
        layouts: list[Any] = [None]
        if isinstance(theirs, spaces.Dict) and len(theirs) == 2:
            orders = tuple(theirs), tuple(theirs)[::-1]
            layouts = [keys for keys in orders if theirs[keys[1]].shape == (actions,)]
        for encoding in (*ENCODINGS, "features"):
            ours, num_actions = _spaces(game, encoding)
            for keys in layouts:
                box = theirs[keys[0]] if keys else theirs
                if isinstance(box, spaces.Box) and (box.shape, actions) == (
                    ours.shape,
                    num_actions,
                ):
                    return cls(encoding, ours, theirs, keys)
        raise InputError(
            f"{name} cannot play {game}: it reads {_shown(theirs)} and its actions are "
            f"{policy.action_space}. Was it trained on another id? {USE_WRAP}"
        )

    @property
    def box(self) -> Any:
        return self.theirs[self.keys[0]] if self.keys else self.theirs

    @property
    def same_bounds(self) -> bool:
        return bool((self.box.low == self.ours.low).all() & (self.box.high == self.ours.high).all())

    def convert(self, observations: NDArray[Any], masks: Masks) -> Any:
        board = observations.astype(self.box.dtype)
        if not self.keys:
            return board
        return {self.keys[0]: board, self.keys[1]: masks.astype(self.theirs[self.keys[1]].dtype)}

    def are_unchanged(self, seen: Any) -> bool:
        """Whether a batch that the model was given can have come straight from an env."""
        board = seen[self.keys[0]] if self.keys else seen
        if self.keys and not np.isin(seen[self.keys[1]], (0, 1)).all():
            return False
        if (board < self.ours.low).any() or (board > self.ours.high).any():
            return False
        whole = board * ONE if self.encoding == "features" else board
        return bool((whole == np.round(whole)).all())


def _spaces(game: Game, encoding: str) -> tuple[spaces.Box, int]:
    if encoding == "features":
        return game.features.observation_space, game.features.slots
    return game.observation_space(encoding), game.num_actions


def _shown(space: Any) -> str:
    if isinstance(space, spaces.Dict):
        return f"a dict of {', '.join(f'{key} {part.shape}' for key, part in space.items())}"
    return f"observations of shape {space.shape}"
