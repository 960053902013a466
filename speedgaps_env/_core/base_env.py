"""What the single and the vector env share: their arguments, and what may be assigned later."""

import copy
import dataclasses
import inspect
from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.error import ResetNeeded
from gymnasium.vector import VectorWrapper
from numpy.typing import NDArray

from speedgaps_env._core.batch import Deals, EnvKernels
from speedgaps_env._core.boards import Boards
from speedgaps_env._core.recorder import Recorder
from speedgaps_env._core.state import FIRST_TRAINING_DEAL, LAST_DEAL, checked_deals
from speedgaps_env._drawing.renderer import Renderer
from speedgaps_env.errors import InputError, brief, one_of, whole_number
from speedgaps_env.game import REWARDS, Game

RENDER_MODES = ["ansi", "rgb_array", "human"]

GivenDeals = Sequence[int] | NDArray[np.integer] | None


class BaseEnv:
    """Boards of one game. `deals` and `render_mode` may be assigned, and other settings may not."""

    game_class: ClassVar[type[Game]]
    has_slots: ClassVar[bool] = False
    """Whether this is the env of a features id."""
    __signature__: ClassVar[inspect.Signature]

    _boards: Boards
    _num_boards = 1
    _fixed: frozenset[str] = frozenset()
    """The settings that cannot be assigned."""

    def __init__(
        self,
        *,
        observation: Literal["onehot", "cards", "features"] = "onehot",
        reward: Literal["win", "progress"] = "win",
        on_illegal: Literal["ignore", "lose", "raise"] = "ignore",
        first_deal: int = FIRST_TRAINING_DEAL,
        num_deals: int | None = None,
        deals: GivenDeals = None,
        render_mode: str | None = None,
        **rules: Any,
    ) -> None:
        self.game = self._game_of(rules)
        self._board_space, self._num_actions = self._spaces_of(observation)
        self._observation_size = self._board_space.shape[0]
        self._observation_dtype = self._board_space.dtype
        one_of("reward", reward, REWARDS)
        one_of("on_illegal", on_illegal, ("ignore", "lose", "raise"))
        self.observation = observation
        self.reward = reward
        self.on_illegal = on_illegal
        self._refuses_illegal = on_illegal == "raise" and not self.has_slots
        self.render_mode = render_mode

        self._boards = Boards(self.game, self._num_boards, observation, reward, on_illegal)
        self._renderer = Renderer(self.game)
        self._recorder: Recorder | None = None
        self._started = False
        self._step_kernel: Any = None
        self._reset_kernel: Any = None
        self._description: dict[str, Any]
        self._description = {"env": None, "rules": self.game.rules, "every_action_legal": False}

        self.first_deal = whole_number("first_deal", first_deal, 0, LAST_DEAL)
        if num_deals is not None:
            num_deals = whole_number("num_deals", num_deals, 1, LAST_DEAL + 1 - self.first_deal)
        self.num_deals = num_deals
        if deals is not None and (first_deal != FIRST_TRAINING_DEAL or num_deals is not None):
            raise InputError("deals takes the place of first_deal and num_deals: give it alone")
        self.deals = deals

        for name, value in self.game.rules.items():
            setattr(self, name, value)
        shared = "observation", "reward", "on_illegal", "first_deal", "num_deals"
        self._fixed = frozenset([*shared, *self.game.rules, "game", "max_episode_steps"])

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if hasattr(cls, "game_class"):
            cls.__signature__ = _whole_signature(cls)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._fixed:
            super().__setattr__(name, value)
            return
        current: Any = getattr(self, name, None)
        if not np.array_equal(value, current):
            raise InputError(
                f"{name} is fixed when the env is made: make another env to change it. "
                "Only deals and render_mode can be assigned"
            )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_step_kernel": None, "_reset_kernel": None}

    @property
    def deals(self) -> Deals | None:
        """The deal numbers that new games are drawn from, as a read-only array, or None.

        Assign a list, range or array to choose the deals to come. The games in play go on. None
        goes back to drawing from `first_deal` up.
        """
        if len(self._boards.deals) == 0:
            return None
        view = self._boards.deals.view()
        view.flags.writeable = False
        return view

    @deals.setter
    def deals(self, deals: GivenDeals) -> None:
        if deals is None:
            count = self.num_deals or LAST_DEAL + 1 - self.first_deal
            self._boards.draw_from_range(self.first_deal, count)
        else:
            self._boards.draw_from_list(checked_deals(deals))
            self._note_chosen_deals()

    @property
    def render_mode(self) -> str | None:
        """`"ansi"`, `"rgb_array"`, `"human"` or None."""
        return self._render_mode

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        one_of("render_mode", mode, (None, *RENDER_MODES))
        self._render_mode = mode

    @property
    def spec(self) -> EnvSpec | None:
        """How the env was made, if Gymnasium made it."""
        return vars(self).get("spec")

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        # Gymnasium records the arguments as given, and JSON holds neither ranges nor arrays.
        if spec is not None and spec.kwargs.get("deals") is not None:
            deals = checked_deals(spec.kwargs["deals"]).tolist()
            spec = copy.copy(spec)
            spec.kwargs = spec.kwargs | {"deals": deals}
        vars(self)["spec"] = spec
        self._description["env"] = None if spec is None else spec.id

    def _game_of(self, rules: dict[str, Any]) -> Game:
        known = self.__signature__.parameters
        for name in rules:
            if name not in known:
                raise InputError(
                    f"{type(self).__name__} has no argument {name!r}; it takes {', '.join(known)}"
                )
        return self.game_class.from_rules(rules)

    def _spaces_of(self, observation: str) -> tuple[spaces.Box, int]:
        """One board's observation space, and its number of actions."""
        if not self.has_slots:
            return self.game.observation_space(observation), self.game.num_actions
        if not isinstance(observation, str) or observation != "features":
            raise InputError(
                f"observation must be 'features' on a features id, not {brief(observation)}; "
                "the plain id has 'onehot' and 'cards'"
            )
        return self.game.features.observation_space, self.game.features.slots

    def _described_actions(self) -> spaces.Discrete:
        """One board's action space, whose attribute `speedgaps` says which env it belongs to.

        Stable-Baselines3 saves the space with a model, so the model knows its game. The attribute
        is a plain dict, so that the model also loads where this package is not installed.
        """
        space: Any = spaces.Discrete(self._num_actions)
        space.speedgaps = self._description
        return space

    @property
    def _engine(self) -> EnvKernels:
        return self.game.features.engine if self.has_slots else self.game.engine

    def _require_reset(self) -> None:
        if not self._started:
            raise ResetNeeded("there is no game yet: call reset() first, on every board")

    def _masks(self) -> NDArray[np.bool_]:
        self._require_reset()
        if self.has_slots:
            return self.game.features.observe_unchecked(self._boards.states)[1]
        return self.game.masks_unchecked(self._boards.states)

    def _record_with(self, recorder: Recorder) -> None:
        """A log holds whole games, so the next call must be `reset`."""
        self._recorder = recorder
        self._started = False
        self._step_kernel = None
        if self.deals is not None or self.num_deals is not None:
            self._note_chosen_deals()

    def _note_chosen_deals(self) -> None:
        if self._recorder is not None:
            self._recorder.on_chosen_deals = True

    def _close(self) -> None:
        self._renderer.close()
        if self._recorder is not None:
            self._recorder.close()
            self._recorder = None


def base_env_of(env: Any) -> BaseEnv:
    """The env of ours under any wrappers. Of a vector of single envs, that is the first."""
    core = getattr(env, "unwrapped", env)
    if not isinstance(core, BaseEnv) and hasattr(core, "get_attr"):
        core = core.get_attr("unwrapped")[0]
    if not isinstance(core, BaseEnv):
        raise InputError(f"expected an env of speedgaps, not {brief(core)}")
    return core


def _whole_signature(env_class: type[BaseEnv]) -> inspect.Signature:
    """All that a constructor takes, for `help()`: `**arguments` and `**rules` are spelt out."""
    keyword_only = inspect.Parameter.KEYWORD_ONLY
    found: dict[str, inspect.Parameter] = {}
    for base in env_class.__mro__:
        if issubclass(base, BaseEnv) and "__init__" in vars(base):
            is_outermost = not found
            _, *parameters = inspect.signature(base.__init__).parameters.values()
            for one in parameters:
                if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
                    kind = one.kind if is_outermost else keyword_only
                    found.setdefault(one.name, one.replace(kind=kind))
    for rule in dataclasses.fields(env_class.game_class):
        one = inspect.Parameter(rule.name, keyword_only, default=rule.default, annotation=rule.type)
        found.setdefault(rule.name, one)
    return inspect.Signature(list(found.values()))


class ForwardsSettings:
    """For our wrappers: an assigned setting reaches the env, which takes it or refuses it.

    A Gymnasium wrapper would keep the value as an attribute of its own, to no effect.
    """

    @property
    def _base_env(self) -> Any:
        return getattr(vars(self).get("env"), "unwrapped", None)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in getattr(self._base_env, "_fixed", ()):
            setattr(self._base_env, name, value)
        super().__setattr__(name, value)

    @property
    def deals(self) -> Deals | None:
        """The wrapped env's `deals`. Assign a list, range or array to choose the deals to come."""
        return self._base_env.deals

    @deals.setter
    def deals(self, deals: GivenDeals) -> None:
        env = self._base_env
        if isinstance(env, BaseEnv):
            env.deals = deals
        else:  # Gymnasium's vectors of single envs.
            env.set_attr("deals", [deals] * env.num_envs)


class ForwardingVectorWrapper(ForwardsSettings, VectorWrapper):
    """Our vector wrappers keep the env's `game`, `action_masks` and `step(only=...)` in reach."""

    def step(self, actions: Any, **only: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        return self.env.step(actions, **only)

    def action_masks(self) -> NDArray[np.bool_]:
        """The legal actions, as `(num_envs, num_actions) bool`."""
        env: Any = self.env
        while not hasattr(env, "action_masks"):
            if env is env.unwrapped:  # Gymnasium's vectors of single envs.
                return np.array(env.call("action_masks"))
            env = env.env
        return env.action_masks()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "env":
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self.env, name)
