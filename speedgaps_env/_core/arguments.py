"""The envs' constructors. Their arguments are dataclass fields, so that each is written once and
`help()` and editors still show them all, with their types."""

import copy
import dataclasses
import functools
import inspect
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, TypeVar, dataclass_transform

import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from numpy.typing import NDArray

from speedgaps_env._core.state import FIRST_TRAINING_DEAL, checked_deals
from speedgaps_env.game import Game

Class = TypeVar("Class", bound=type)


@dataclass_transform(eq_default=False, kw_only_default=True, field_specifiers=(dataclasses.field,))
def env_arguments(cls: Class) -> Class:
    """Give a class the `__init__` that takes its fields, and those of its bases, by keyword."""
    built: Any = dataclasses.dataclass(eq=False, repr=False, kw_only=True)(cls)
    assign, known = built.__init__, inspect.signature(built.__init__).parameters

    @functools.wraps(assign)
    def checked(self: Any, *args: Any, **arguments: Any) -> None:
        if unknown := {name: value for name, value in arguments.items() if name not in known}:
            self.game_class.from_rules(unknown)  # It refuses them, and lists the rule arguments.
        assign(self, *args, **arguments)

    built.__init__ = checked
    return cls


@env_arguments
class SharedArguments:
    """What every env takes besides its game's rule arguments.

    Args:
        observation: `"onehot"` or `"cards"`. A features id has only `"features"`.
        reward: `"win"`, or `"progress"` to add the change in the share of cards placed.
        on_illegal: `"ignore"`, `"lose"` or `"raise"`.
        first_deal: The lowest deal number that a plain `reset` draws.
        num_deals: How many deals it draws from; by default all from `first_deal` up.
        deals: The deal numbers that it draws from, in place of those two.
        render_mode: `"ansi"`, `"rgb_array"`, `"human"` or None.
    """

    game_class: ClassVar[type[Game]]
    has_slots: ClassVar[bool] = False  # Whether this is the env of a features id.

    observation: Literal["onehot", "cards", "features"] = "onehot"
    reward: Literal["win", "progress"] = "win"
    on_illegal: Literal["ignore", "lose", "raise"] = "ignore"
    first_deal: int = FIRST_TRAINING_DEAL
    num_deals: int | None = None
    deals: Sequence[int] | NDArray[np.integer] | None = None
    render_mode: str | None = None

    @property
    def encoding(self) -> str:
        """What the observations are: `"onehot"`, `"cards"` or `"features"`."""
        return self.observation

    @property
    def spec(self) -> EnvSpec | None:
        return vars(self).get("spec")

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        """Gymnasium records the arguments as given, and JSON holds neither ranges nor arrays."""
        if spec is not None and spec.kwargs.get("deals") is not None:
            deals = checked_deals(spec.kwargs["deals"]).tolist()
            spec = copy.copy(spec)
            spec.kwargs = spec.kwargs | {"deals": deals}
        vars(self)["spec"] = spec
        self._description["env"] = None if spec is None else spec.id

    def _described_actions(self, game: Game, count: int) -> spaces.Discrete:
        """One board's action space, whose attribute `speedgaps` says which env it belongs to.

        Stable-Baselines3 saves the space with a model, so the model knows its game. The attribute
        is a plain dict, so that the model also loads where this package is not installed.
        """
        self._description: dict[str, Any]
        self._description = {"env": None, "rules": game.rules, "every_action_legal": False}
        space: Any = spaces.Discrete(count)
        space.speedgaps = self._description
        return space
