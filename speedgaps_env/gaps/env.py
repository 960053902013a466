"""The Gaps family as a `Game`, and its envs."""

from dataclasses import dataclass

import numpy as np
from gymnasium import Env
from gymnasium.vector import VectorEnv
from numpy.typing import NDArray

from speedgaps_env._core.engine import Engine
from speedgaps_env._core.features import Features, FeaturesEngine
from speedgaps_env._jit import Bytes, Record, Records, inline
from speedgaps_env.cards import ACE
from speedgaps_env.env import SolitaireEnv
from speedgaps_env.errors import one_of, whole_number
from speedgaps_env.features import FeaturesEnv, FeaturesVectorEnv
from speedgaps_env.game import Game
from speedgaps_env.gaps import encoding, notation, picture, prompt, rules
from speedgaps_env.gaps.features import BOARD, MAX_MOVES, SLOT, describe, list_moves, slot_count
from speedgaps_env.vector import SolitaireVectorEnv

__all__ = ["Gaps", "GapsEnv", "GapsFeaturesEnv", "GapsFeaturesVectorEnv", "GapsVectorEnv"]

REDEAL_GAPS = "random", "after_sequence"


@inline
def _changes_nothing(state: Record) -> None:
    pass


@dataclass(frozen=True)
class Gaps(Game):
    """A game of the Gaps family. The defaults are Speed Gaps.

    Args:
        ranks: The ranks in a suit, 3 to 13.
        aces: `"column"` puts them in the left column. With `"discarded"` any two starts a row.
        shuffles: The shuffles in a game, 0 to 9.
        redeal_gaps: Where a shuffle puts the gaps: `"random"` or `"after_sequence"`.
    """

    ranks: int = 6
    aces: str = "column"
    shuffles: int = 3
    redeal_gaps: str = "random"

    engine = Engine(
        "gaps",
        deal=rules.deal,
        is_legal=encoding.is_legal,
        play=encoding.play,
        noop=_changes_nothing,
        outcome=rules.outcome,
        last_action=encoding.shuffle_action,
        mark_legal=encoding.mark_legal,
        observe=encoding.observe,
        restore=encoding.restore,
        redraw_unseen=_changes_nothing,  # Coming shuffles follow from the deal number.
    )
    features_engine = FeaturesEngine(
        engine,
        max_moves=MAX_MOVES,
        slot_dtype=SLOT,
        board_dtype=BOARD,
        list_moves=list_moves,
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
        self._settle("ranks", whole_number("ranks", self.ranks, rules.MIN_RANKS, rules.MAX_RANKS))
        self._settle("shuffles", whole_number("shuffles", self.shuffles, 0, rules.MAX_SHUFFLES))
        one_of("aces", self.aces, ("column", "discarded"))
        one_of("redeal_gaps", self.redeal_gaps, REDEAL_GAPS)

    @property
    def ace_column(self) -> bool:
        """Whether the aces stand in the left column."""
        return self.aces == "column"

    @property
    def width(self) -> int:
        """The places in a row: room for one suit and one gap."""
        return self.ranks + 1 if self.ace_column else self.ranks

    @property
    def num_actions(self) -> int:
        return encoding.num_actions(self.ranks)

    @property
    def observation_sizes(self) -> list[int]:
        return encoding.observation_sizes(self.ranks, self.width, self.shuffles)

    @property
    def features(self) -> Features:
        return Features(self.features_engine, slot_count(self.ace_column), self._checked)

    def new_states(self, count: int) -> Records:
        after_sequence = self.redeal_gaps == "after_sequence"
        return rules.new_states(count, self.ranks, self.ace_column, self.shuffles, after_sequence)

    def are_positions(self, cards: Bytes) -> NDArray[np.bool_]:
        boards = cards[:, :-1]
        deck = np.arange(1, rules.SUITS * self.ranks + 1)
        if not self.ace_column:
            deck = deck[deck % self.ranks != ACE]
        whole = (np.sort(boards, kind="stable") == [rules.GAP] * rules.GAPS + [*deck]).all(axis=1)
        if self.ace_column:
            whole &= (boards[:, :: self.width] % self.ranks == ACE).all(axis=1)
        return whole


# skrl knows an env only by its direct bases, so each class names Gymnasium's again.
class GapsEnv(SolitaireEnv, Env):
    """One board. `Gaps` explains the rule arguments, and `SolitaireEnv` the others."""

    game_class = Gaps


class GapsVectorEnv(SolitaireVectorEnv, VectorEnv):
    """Many boards, with the arguments of `GapsEnv` and of `SolitaireVectorEnv`."""

    game_class = Gaps


class GapsFeaturesEnv(FeaturesEnv, GapsEnv, Env):
    """`GapsEnv`, seen from the moves at hand."""


class GapsFeaturesVectorEnv(FeaturesVectorEnv, GapsVectorEnv, VectorEnv):
    """`GapsVectorEnv`, seen from the moves at hand."""
