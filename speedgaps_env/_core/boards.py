"""The arrays that an env's kernels work on, and what is done about an illegal action."""

import traceback
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from speedgaps_env._core.batch import Deals
from speedgaps_env._core.engine import AUTORESET, SETTINGS
from speedgaps_env._jit import Record, Records
from speedgaps_env.errors import IllegalActionError
from speedgaps_env.game import Game

SEEDS = 2**64
"""A board's seed is taken modulo this."""


class Boards:
    """`count` boards of one game. The other arguments are an env's, already checked."""

    def __init__(
        self, game: Game, count: int, observation: str, reward: str, on_illegal: str
    ) -> None:
        self.game = game
        self.states = game.new_states(count)
        self.autoresets: NDArray[Any] = np.zeros(count, AUTORESET)
        self.deals: Deals = np.empty(0, np.int64)
        self.settings: NDArray[Any] = np.zeros(1, SETTINGS)
        settings: Record = self.settings[0]
        settings.numbers = len(game.observation_sizes)
        settings.one_hot_starts[: settings.numbers] = game.one_hot_starts
        settings.one_hot = observation == "onehot"
        settings.reward_progress = reward == "progress"
        settings.illegal_loses = on_illegal == "lose"
        self._must_warn = on_illegal == "ignore"

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for name in "states", "autoresets", "settings", "deals":  # Ray unpickles arrays read-only.
            setattr(self, name, state[name].copy())

    @property
    def arrays(self) -> tuple[Records, Records, Records, Deals]:
        """The first arguments of the kernels that may begin a game."""
        return self.states, self.autoresets, self.settings, self.deals

    @property
    def read_only(self) -> Records:
        """The live states, for code outside the env."""
        view = self.states.view()
        view.flags.writeable = False
        return view

    def seed(self, which: Any, seeds: Any) -> None:
        """Restart the streams of deals of the boards at index `which`."""
        self.autoresets["seed"][which] = seeds
        self.autoresets["deals_drawn"][which] = 0

    def draw_from_range(self, first_deal: int, count: int) -> None:
        self.settings["first_deal"] = first_deal
        self.settings["num_deals"] = count
        self.deals = np.empty(0, np.int64)

    def draw_from_list(self, deals: Deals) -> None:
        self.draw_from_range(0, len(deals))  # The kernels take the number drawn as an index.
        self.deals = deals

    def first_illegal(self, actions: NDArray[np.int64]) -> int:
        """The first board whose plain action is illegal and will be played, or -1."""
        return self.game.engine.first_illegal(self.states, self.autoresets, actions)

    def illegal_action_error(self, board: int, action: int, where: str = "") -> IllegalActionError:
        state = self.states[board]
        if self.game.engine.is_over(state):
            last = int(self.game.masks_unchecked(self.states[board : board + 1]).argmax())
            reason = f"the game is over, and only {self.game.format_action(state, last)} is left"
        else:
            reason = self.game.why_illegal(state, action)
        return IllegalActionError(f"action {action}{where} is illegal: {reason}")

    def warn_of_illegal_action(self) -> None:
        if self._must_warn and not _under_env_checker():
            self._must_warn = False
            warnings.warn(
                "An illegal action was ignored. Choose among the actions that "
                "info['action_mask'] or action_masks() allows. This is said only once.",
                stacklevel=3,
            )


def _under_env_checker() -> bool:
    """Gymnasium's and SB3's `check_env` know nothing of masks, and their caller cannot help it."""
    return any(frame.f_code.co_name == "check_env" for frame, _ in traceback.walk_stack(None))
