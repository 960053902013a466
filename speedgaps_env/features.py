"""The envs of the features ids: the same games, seen from the moves at hand."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from speedgaps_env._core.arguments import env_arguments
from speedgaps_env._core.features import Features, FeaturesEngine
from speedgaps_env._core.state import PLAYING, WON
from speedgaps_env._jit import specialise
from speedgaps_env.env import Observation, SolitaireEnv
from speedgaps_env.errors import InputError
from speedgaps_env.vector import SolitaireVectorEnv

__all__ = ["Features", "FeaturesEnv", "FeaturesVectorEnv"]

_FLOAT32, _INT8, _INT64 = map(np.dtype, (np.float32, np.int8, np.int64))  # Quicker than the types.


@env_arguments
class FeaturesEnv(SolitaireEnv):
    """One board, whose actions are slots. Moves that leave no choice are played for the agent."""

    has_slots = True
    observation: Literal["features"] = "features"

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if type(action) is not int or not 0 <= action < self._num_actions:
            action = self._checked(action)
        boards, (observation, mask, moves) = self._boards, self._new_arrays()
        args = boards.states, boards.autoresets, boards.settings, action, observation, mask, moves
        if self._step_one is None:
            self._require_game()
            self._step_one = specialise(self.game.features.engine.step_one, *args)
        reward, result, deal, placed, _ = self._step_one(*args)
        if self._recorder is not None:
            self._recorder.note_step(boards.states, action)
        info = self._info(mask, deal, placed, False, result == WON)
        info["moves"] = moves
        if self.render_mode == "human":
            self.render()
        return observation, reward, result != PLAYING, False, info

    def action_masks(self) -> NDArray[np.bool_]:
        """The filled slots, as `(slots,) bool`."""
        self._require_game()
        return self.game.features.observe_unchecked(self._boards.states)[1][0]

    def format_action(self, action: int) -> str:
        """The name of the move that a slot plays on this board."""
        return self.game.format_action(self.state, self._moves()[self._checked(action)])

    def parse_action(self, text: str) -> int:
        """The first slot that plays the move that `text` names."""
        move, moves = super().parse_action(text), self._moves()
        if move not in moves:
            names = dict.fromkeys(self.game.format_action(self.state, held) for held in moves)
            raise InputError(
                f"no slot holds {self.game.format_action(self.state, move)}; "
                f"the slots hold {', '.join(names)}"
            )
        return moves.index(move)

    def _begin(self, deal: int, deal_cards: bool) -> tuple[Observation, dict[str, Any]]:
        boards, (observation, mask, moves) = self._boards, self._new_arrays()
        args = *boards.arrays, deal, deal_cards, observation, mask, moves
        if self._reset_one is None:
            self._reset_one = specialise(self.game.features.engine.reset_one, *args)
        deal, placed = self._reset_one(*args)
        return observation, self._info(mask, deal, placed, False, False) | {"moves": moves}

    def _new_arrays(self) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        size, slots = self._observation_size, self._num_actions
        return np.empty(size, _FLOAT32), np.empty(slots, _INT8), np.empty(slots, _INT64)

    def _moves(self) -> list[int]:
        self._require_game()
        return self.game.features.observe_unchecked(self._boards.states)[2][0].tolist()


@env_arguments
class FeaturesVectorEnv(SolitaireVectorEnv):
    """Many boards, each as in `FeaturesEnv`."""

    has_slots = True
    observation: Literal["features"] = "features"

    def action_masks(self) -> NDArray[np.bool_]:
        """The filled slots, as `(num_envs, slots) bool`."""
        self._require_games()
        return self.game.features.observe_unchecked(self._boards.states)[1]

    @property
    def _engine(self) -> FeaturesEngine:
        return self.game.features.engine
