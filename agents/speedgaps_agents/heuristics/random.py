"""Uniformly random legal play, for every game."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.agent import BuiltInAgent, Masks, checked_masks
from speedgaps_env._core import rng
from speedgaps_env._jit import Numbers, kernel
from speedgaps_env.game import Game
from speedgaps_env.sampling import as_flags, choose


@dataclass(frozen=True)
class RandomAgent(BuiltInAgent):
    """Draws a legal action. The draw depends on the seed and the observation alone."""

    game: Game
    seed: int = 0
    among_slots: bool = False
    """Draw only among the moves in the slots of the game's features id."""

    def checked(self, observations: NDArray[Any], masks: Any) -> tuple[NDArray[Any], Masks]:
        if self.among_slots:
            return super().checked(observations, masks)
        # Features are sixteenths, which a cast alone would lose. Whole numbers stay as they are.
        whole, fraction = np.divmod(observations, 1)
        return (whole + 64 * fraction).astype(np.int8), checked_masks(masks, len(observations))

    def choose(self, observations: NDArray[np.int8], masks: Masks) -> Numbers:
        if self.among_slots:
            states = self.game.to_states_unchecked(observations)
            _, _, moves = self.game.features.observe_unchecked(states)
            in_slots = np.zeros(masks.shape, bool)
            np.put_along_axis(in_slots, moves, True, axis=1)
            masks = checked_masks(masks & in_slots, len(masks))
        actions = np.empty(len(observations), np.int64)
        _choose_all(self.seed, np.ascontiguousarray(observations), as_flags(masks), actions)
        return actions


@kernel
def _choose_all(
    seed: int, observations: NDArray[np.int8], masks: NDArray[np.int8], out: NDArray[np.int64]
) -> None:
    for i in range(len(masks)):
        out[i] = choose(masks[i], rng.keyed_on(seed, observations[i]), 0)
