"""The envs of the features ids: the same games, seen from the moves at hand."""

from typing import Any, Literal

from speedgaps_env._core.features import Features
from speedgaps_env.env import SolitaireEnv
from speedgaps_env.errors import InputError
from speedgaps_env.vector import SolitaireVectorEnv

__all__ = ["Features", "FeaturesEnv", "FeaturesVectorEnv"]


class FeaturesEnv(SolitaireEnv):
    """One board of a features id. An action is a slot, which holds a move and shows its features.

    The env itself plays the moves that leave no choice. `info["moves"]` has each slot's move.
    """

    has_slots = True

    def __init__(self, *, observation: Literal["features"] = "features", **arguments: Any) -> None:
        super().__init__(observation=observation, **arguments)

    def format_action(self, action: int) -> str:
        """The name of the move that a slot plays on this board."""
        return self.game.format_action(self.state, self._moves()[self._checked(action)])

    def parse_action(self, text: str) -> int:
        """The first slot that plays the move that `text` names."""
        move = super().parse_action(text)
        moves = self._moves()
        if move not in moves:
            names = dict.fromkeys(self.game.format_action(self.state, held) for held in moves)
            raise InputError(
                f"no slot holds {self.game.format_action(self.state, move)}; "
                f"the slots hold {', '.join(names)}"
            )
        return moves.index(move)

    def _moves(self) -> list[int]:
        self._require_reset()
        _, _, moves = self.game.features.observe_unchecked(self._boards.states)
        return moves[0].tolist()


class FeaturesVectorEnv(SolitaireVectorEnv):
    """Many boards of a features id, each as in `FeaturesEnv`."""

    has_slots = True

    def __init__(
        self, num_envs: int = 1, *, observation: Literal["features"] = "features", **arguments: Any
    ) -> None:
        super().__init__(num_envs, observation=observation, **arguments)
