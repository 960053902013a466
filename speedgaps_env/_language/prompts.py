"""What a language model is told. It is written from an observation, so nothing hidden gets in."""

import hashlib

import numpy as np

from speedgaps_env._core.batch import Bytes
from speedgaps_env.game import Game

_TASK = (
    "Moves that leave no choice are played for you. Choose the one move that gives the best "
    "chance of winning."
)
# A real move here would be the answer of a model that only repeats its prompt.
_HOW_TO_ANSWER = "You may think first. End your reply with your move, as <answer>MOVE</answer>."


def digest(cards: Bytes, *salt: int) -> int:
    """A number that looks random, and that an observation fixes on every platform."""
    return int.from_bytes(hashlib.blake2s(cards.tobytes() + repr(salt).encode()).digest())


class View:
    """A board as its player knows it, from a `"cards"` observation."""

    def __init__(self, game: Game, cards: Bytes) -> None:
        states = game.to_states(cards[None])
        self.game, self.state = game, states[0]
        actions = np.flatnonzero(game.masks_unchecked(states)[0]).tolist()
        # In the order of their numbers, the last move is the best more often than the first.
        actions.sort(key=lambda action: digest(cards, action))
        self.moves = {game.format_action(self.state, action): action for action in actions}
        """The legal actions, by name."""

    def prompt(self, legal_moves: bool, feedback: str = "") -> str:
        rules = "\n".join(f"- {rule}" for rule in self.game.describe_rules(self.state))
        listed = f"Legal moves: {', '.join(self.moves)}"
        parts = [
            f"You are playing a solitaire card game. {_TASK}",
            f"Rules:\n{rules}",
            self.game.describe_board(self.state),
            listed if legal_moves or len(self.moves) == 1 else "",
            feedback,
            _HOW_TO_ANSWER,
        ]
        return "\n\n".join(filter(None, parts))
