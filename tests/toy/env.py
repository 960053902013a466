from dataclasses import dataclass

import numpy as np

from speedgaps_env import Game
from speedgaps_env._core.engine import Engine
from speedgaps_env._drawing import table
from speedgaps_env.env import SolitaireEnv
from speedgaps_env.vector import SolitaireVectorEnv
from tests.toy import rules

MOVES = "left", "right"
KERNELS = "deal is_legal play noop outcome last_action mark_legal observe restore redraw_unseen"


@dataclass(frozen=True)
class LastAce(Game):
    """A row of cards, taken from either end.

    Args:
        cards: The cards in the row.
    """

    cards: int = 4

    engine = Engine("last_ace", **{name: getattr(rules, name) for name in KERNELS.split()})
    num_actions = len(MOVES)

    @property
    def observation_sizes(self):
        return [self.cards + 1] * self.cards

    def new_states(self, count):
        states = np.zeros(count, rules.STATE)
        states["to_place"] = self.cards
        return states

    def read_position(self, state, text):
        rules.restore.py_func(state, [int(word) for word in text.split()])

    def write_position(self, state):
        return " ".join(map(str, state.row[: self.cards]))

    render_text = write_position

    def format_action(self, state, action):
        return MOVES[action]

    def parse_action(self, state, text):
        return MOVES.index(text)

    def why_illegal(self, state, action):
        return "the last card is taken from the left"

    def render_picture(self, state):
        return table.new_table(state, rules.outcome(state), table.MIN_WIDTH, 100)

    def locate_action(self, state, action):
        return None

    def _first_unsound(self, states, new):
        return next(iter(np.flatnonzero(states["to_place"] != new.to_place)), -1)

    def are_positions(self, cards):
        return np.ones(len(cards), bool)


class LastAceEnv(SolitaireEnv):
    game_class = LastAce


class LastAceVectorEnv(SolitaireVectorEnv):
    game_class = LastAce
