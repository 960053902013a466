"""What the single and the vector env share: the boards in play."""

import traceback
import warnings
from collections.abc import Mapping
from dataclasses import fields
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from speedgaps_env._core.arguments import SharedArguments
from speedgaps_env._core.batch import Deals, Records
from speedgaps_env._core.engine import AUTORESET, SETTINGS
from speedgaps_env._core.state import FIRST_TRAINING_DEAL, LAST_DEAL, checked_deals
from speedgaps_env._jit import Record
from speedgaps_env.errors import IllegalActionError, InputError, brief, one_of, whole_number
from speedgaps_env.game import REWARDS

RENDER_MODES = ["ansi", "rgb_array", "human"]
SEEDS = 2**64


class Boards:
    """`count` boards of one game, as an env's arguments describe them."""

    def __init__(self, given: SharedArguments, count: int) -> None:
        rules = {rule.name: getattr(given, rule.name) for rule in fields(given.game_class)}
        self.game = given.game_class.from_rules(rules)
        self.observation_space: Any
        if not given.has_slots:
            self.observation_space = self.game.observation_space(given.observation)
            self.num_actions = self.game.num_actions
        elif isinstance(given.observation, str) and given.observation == "features":
            self.observation_space = self.game.features.observation_space
            self.num_actions = self.game.features.slots
        else:
            raise InputError(
                f"observation must be 'features' on a features id, not {brief(given.observation)}; "
                "the plain id has 'onehot' and 'cards'"
            )
        one_of("reward", given.reward, REWARDS)
        one_of("on_illegal", given.on_illegal, ("ignore", "lose", "raise"))
        one_of("render_mode", given.render_mode, (None, *RENDER_MODES))
        first_deal, available, self.deals = _deals_to_draw(given)
        self.on_illegal = given.on_illegal
        self._warned = False

        self.settings: NDArray[Any] = np.zeros(1, SETTINGS)
        settings: Record = self.settings[0]
        settings.first_deal, settings.num_deals = first_deal, available
        settings.numbers = len(self.game.observation_sizes)
        settings.one_hot_starts[: settings.numbers] = self.game.one_hot_starts
        settings.one_hot = given.observation == "onehot"
        settings.reward_progress = given.reward == "progress"
        settings.illegal_loses = given.on_illegal == "lose"

        self.states = self.game.new_states(count)
        self.autoresets: NDArray[Any] = np.zeros(count, AUTORESET)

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

    def read_position(self, text: Any) -> Records:
        """A `(1,)` state. No board in play is touched, so that bad text loses nothing."""
        states = self.game.new_states(1)
        self.game.read_position(states[0], text)
        return states

    def refuse(self, board: int, action: int, where: str = "") -> NoReturn:
        state = self.states[board]
        if self.game.engine.is_over(state):
            last = int(self.game.masks_unchecked(self.states[board : board + 1]).argmax())
            reason = f"the game is over, and only {self.game.format_action(state, last)} is left"
        else:
            reason = self.game.why_illegal(state, action)
        raise IllegalActionError(f"action {action}{where} is illegal: {reason}")

    def warn_of_illegal_action(self) -> None:
        if self.on_illegal == "ignore" and not self._warned and not _under_env_checker():
            self._warned = True
            warnings.warn(
                "An illegal action was ignored. Choose among the actions that "
                "info['action_mask'] or action_masks() allows. This is said only once.",
                stacklevel=3,
            )


def _deals_to_draw(given: SharedArguments) -> tuple[int, int, Deals]:
    """The start and the length of a range: of deal numbers, or of indices if deals are listed."""
    first_deal = whole_number("first_deal", given.first_deal, 0, LAST_DEAL)
    if given.deals is not None:
        if first_deal != FIRST_TRAINING_DEAL or given.num_deals is not None:
            raise InputError("deals takes the place of first_deal and num_deals: give it alone")
        deals = checked_deals(given.deals)
        return 0, len(deals), deals
    available = LAST_DEAL + 1 - first_deal
    if given.num_deals is not None:
        available = whole_number("num_deals", given.num_deals, 1, available)
    return first_deal, available, np.empty(0, np.int64)


def _under_env_checker() -> bool:
    """Gymnasium's and SB3's `check_env` know nothing of masks, and their caller cannot help it."""
    return any(frame.f_code.co_name == "check_env" for frame, _ in traceback.walk_stack(None))


def checked_options(options: Any, *known: str) -> dict[str, Any]:
    """The options of a `reset` that are not None."""
    if options is None:
        return {}
    if not isinstance(options, Mapping):
        raise InputError(f"options must be a dict, not {brief(options)}")
    for name in options:
        one_of("a reset option", name, known)
    return {name: value for name, value in options.items() if value is not None}
