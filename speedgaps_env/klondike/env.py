"""Klondike as a `Game`, and its envs."""

from dataclasses import dataclass

import numpy as np
from gymnasium import Env
from gymnasium.vector import VectorEnv
from numpy.typing import NDArray

from speedgaps_env._core.engine import Engine
from speedgaps_env._core.features import Features, FeaturesEngine
from speedgaps_env._jit import Bytes, Records
from speedgaps_env.env import SolitaireEnv
from speedgaps_env.errors import InputError, brief, true_or_false, whole_number
from speedgaps_env.features import FeaturesEnv, FeaturesVectorEnv
from speedgaps_env.game import Game
from speedgaps_env.klondike import encoding, notation, picture, prompt, rules, slots
from speedgaps_env.klondike.features import BOARD, SLOT, describe
from speedgaps_env.vector import SolitaireVectorEnv

__all__ = [
    "Klondike",
    "KlondikeEnv",
    "KlondikeFeaturesEnv",
    "KlondikeFeaturesVectorEnv",
    "KlondikeVectorEnv",
]


@dataclass(frozen=True)
class Klondike(Game):
    """A game of Klondike.

    Args:
        draw: The cards that one draw turns, 1 or 3.
        passes: The trips through the stock, 1 to 127, or None for no limit.
        patience: The game is lost after this many steps without progress, 1 to 127.
        foundation_return: Whether the top card of a foundation may come back to a column.
        thoughtful: Whether the player sees the face-down cards.
    """

    draw: int = 1
    passes: int | None = None
    patience: int = 100
    foundation_return: bool = True
    thoughtful: bool = False

    engine = Engine(
        "klondike",
        deal=rules.deal,
        is_legal=encoding.is_legal,
        play=encoding.play,
        noop=rules.idle,
        outcome=rules.outcome,
        last_action=encoding.draw_action,
        mark_legal=encoding.mark_legal,
        observe=encoding.observe,
        restore=encoding.restore,
        redraw_unseen=rules.redraw_unseen,
    )
    features_engine = FeaturesEngine(
        engine,
        max_moves=slots.MAX_MOVES,
        slot_dtype=SLOT,
        board_dtype=BOARD,
        list_moves=slots.list_moves,
        describe=describe,
    )
    read_position = staticmethod(notation.read_position)
    write_position = staticmethod(notation.write_position)
    format_action = staticmethod(notation.format_action)
    parse_action = staticmethod(notation.parse_action)
    why_illegal = staticmethod(notation.why_illegal)
    legend = notation.LEGEND
    render_text = staticmethod(notation.render_text)
    render_picture = staticmethod(picture.render_picture)
    locate_action = staticmethod(picture.locate_action)
    describe_rules = staticmethod(prompt.describe_rules)
    describe_board = staticmethod(prompt.describe_board)
    _first_unsound = staticmethod(encoding.first_unsound)

    def __post_init__(self) -> None:
        is_whole = isinstance(self.draw, int | np.integer) and not isinstance(self.draw, bool)
        if not is_whole or self.draw not in (1, 3):
            raise InputError(f"draw must be 1 or 3, not {brief(self.draw)}")
        self._settle("draw", int(self.draw))
        if self.passes is not None:
            self._settle("passes", whole_number("passes", self.passes, 1, rules.MAX_PASSES))
        self._settle("patience", whole_number("patience", self.patience, 1, rules.MAX_PATIENCE))
        for name in "foundation_return", "thoughtful":
            self._settle(name, true_or_false(name, getattr(self, name)))

    @property
    def num_actions(self) -> int:
        return encoding.NUM_ACTIONS

    @property
    def observation_sizes(self) -> list[int]:
        return encoding.observation_sizes(self.passes or rules.NO_LIMIT, self.patience)

    @property
    def features(self) -> Features:
        return Features(self.features_engine, slots.SLOTS, self._checked)

    def new_states(self, count: int) -> Records:
        passes = self.passes or rules.NO_LIMIT
        return rules.new_states(
            count, self.draw, passes, self.patience, self.foundation_return, self.thoughtful
        )

    def are_positions(self, cards: Bytes) -> NDArray[np.bool_]:
        states = self.new_states(len(cards))
        sound = np.empty(len(cards), np.bool_)
        self.engine.restore_all(states, cards)
        encoding.mark_positions(states, sound)
        return sound & (self.observe_unchecked(states) == cards).all(axis=1)


# skrl knows an env only by its direct bases, so each class names Gymnasium's again.
class KlondikeEnv(SolitaireEnv, Env):
    """One board. `Klondike` explains the rule arguments, and `SolitaireEnv` the others."""

    game_class = Klondike


class KlondikeVectorEnv(SolitaireVectorEnv, VectorEnv):
    """Many boards, with the arguments of `KlondikeEnv` and of `SolitaireVectorEnv`."""

    game_class = Klondike


class KlondikeFeaturesEnv(FeaturesEnv, KlondikeEnv, Env):
    """`KlondikeEnv`, seen from the moves at hand."""


class KlondikeFeaturesVectorEnv(FeaturesVectorEnv, KlondikeVectorEnv, VectorEnv):
    """`KlondikeVectorEnv`, seen from the moves at hand."""
