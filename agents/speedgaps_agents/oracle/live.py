"""The oracle's values of the boards that an env has in play, by that env's own actions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.oracle.oracle import Oracle, game_of
from speedgaps_env._core.batch import Records
from speedgaps_env.env import SolitaireEnv
from speedgaps_env.errors import InputError
from speedgaps_env.vector import SolitaireVectorEnv


class LiveValues:
    """It reads the boards themselves: a features observation, or a wrapper's, shows too little."""

    def __init__(self, env: Any, oracle: Oracle | None) -> None:
        if oracle is not None and oracle.game != game_of(env):
            raise InputError(f"this is the oracle of {oracle.game}, not of {game_of(env)}")
        self.oracle, self._env = oracle or Oracle.for_env(env), env.unwrapped
        ours = isinstance(self._env, SolitaireEnv | SolitaireVectorEnv)
        self.by_slot = self._env.has_slots if ours else self._env.get_attr("has_slots")[0]

    def states(self) -> Records:
        """A `(boards,)` copy of the games as they stand."""
        if isinstance(self._env, SolitaireVectorEnv):
            return self._env.states.copy()
        is_single = isinstance(self._env, SolitaireEnv)
        return np.array([self._env.state] if is_single else self._env.get_attr("state"))

    def of(self, states: Records) -> NDArray[np.float64]:
        """As `Oracle.action_values`. On a features id a slot has the value of its move."""
        game = self.oracle.game
        values = self.oracle.values_of_states(states)
        if self.by_slot:
            return np.take_along_axis(values, game.features.observe(states)[2], axis=1)
        return values
