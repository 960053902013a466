"""A game named as users name it: by env id and rule arguments."""

import difflib
import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self, cast

import gymnasium

from speedgaps_env import ids
from speedgaps_env.env import SolitaireEnv
from speedgaps_env.errors import InputError, one_of
from speedgaps_env.game import Game
from speedgaps_env.vector import SolitaireVectorEnv


@dataclass(frozen=True)
class Task:
    """An env id, and the rule arguments that replace the id's own.

    `Task("BlueMoon-v0", {"shuffles": 3}).game` is the `Game` that they describe.
    """

    env: str = ids.DEFAULT_ID
    rules: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if isinstance(self.env, str):  # Gymnasium's way to name the module that registers an id.
            object.__setattr__(self, "env", self.env.removeprefix("speedgaps_env:"))
        one_of("the env id", self.env, ids.all_ids())
        self.game  # noqa: B018 - Checks the rule arguments.

    def __str__(self) -> str:
        rules = ", ".join(f"{name}={value!r}" for name, value in self.rules.items())
        return f"{self.env} ({rules})" if rules else self.env

    @classmethod
    def of(cls, env: str, rules: dict[str, Any]) -> Self:
        """From all of a game's rule arguments, keeping those that differ from the id's."""
        own = cls(env).game.rules
        changed = {name: value for name, value in rules.items() if (name, value) not in own.items()}
        return cls(env, changed)

    @classmethod
    def of_game(cls, game: Game) -> Self:
        """The plain id whose rules differ least from a game's, with those that differ."""
        family = [env for env in ids.registered if type(cls(env).game) is type(game)]
        return min((cls.of(env, game.rules) for env in family), key=lambda task: len(task.rules))

    @cached_property
    def game(self) -> Game:
        spec = gymnasium.spec(ids.plain_id(self.env))
        env_class: Any = gymnasium.envs.registration.load_env_creator(str(spec.entry_point))
        return env_class.game_class.from_rules(spec.kwargs | self.rules)

    @property
    def on_features(self) -> bool:
        """Whether the id is a features id."""
        return self.env in ids.FEATURE_IDS

    def make(self, **arguments: Any) -> SolitaireEnv:
        """The single env, unwrapped."""
        return cast(SolitaireEnv, self.make_wrapped(**arguments).unwrapped)

    def make_wrapped(self, **arguments: Any) -> gymnasium.Env[Any, Any]:
        """The single env with its step limit. `observation` chooses the plain or features id."""
        return gymnasium.make(**self._arguments(**arguments))

    def make_vec(self, num_envs: int, **arguments: Any) -> SolitaireVectorEnv:
        envs = gymnasium.make_vec(num_envs=num_envs, **self._arguments(**arguments))
        return cast(SolitaireVectorEnv, envs)

    def _arguments(self, observation: str | None = None, **others: Any) -> dict[str, Any]:
        if observation == "features" or (observation is None and self.on_features):
            features = self.with_features()
            return {"id": features.env, **features.rules, **others}
        shown = {"observation": observation} if observation else {}
        return {"id": ids.plain_id(self.env), **self.rules, **shown, **others}

    def with_features(self) -> "Task":
        """The same game under a features id. A game without one borrows that of a relative."""
        for env in self.env, *ids.ENV_IDS:
            if ids.plain_id(env) in ids.ENV_IDS and type(Task(env).game) is type(self.game):
                return Task.of(ids.features_id(env), self.game.rules)
        raise InputError(f"{self} has no features")


_GROUPS = {"ladder": ids.LADDER_IDS, "all": ids.ENV_IDS, "all-features": ids.FEATURE_IDS}


def task_of(env: Any, rules: dict[str, Any]) -> Task:
    """The task of an id or of a `Task`, with `rules` in place of its own."""
    if isinstance(env, Task):
        return Task(env.env, env.rules | rules)
    if hasattr(env, "unwrapped"):
        raise InputError(
            "env takes an id, such as env.spec.id, and not an env. Give its rule arguments as "
            "keywords. An agent asks for an encoding and for wrappers by observation and wrap(env)"
        )
    return Task(env, rules)


def tasks_of(envs: Any, rules: dict[str, Any]) -> list[Task]:
    """The tasks of one env or of a list. `ladder`, `all` and `all-features` stand for lists."""
    tasks: dict[str, Task] = {}
    for given in envs if isinstance(envs, list | tuple) else [envs]:
        is_group = isinstance(given, str) and given in _GROUPS
        for env in _GROUPS[given] if is_group else [given]:
            task = task_of(env, rules)
            if tasks.setdefault(task.env, task) != task:
                raise InputError(f"{task.env} is named twice, with different rules")
    if not tasks:
        raise InputError("env must name one id or more")
    return list(tasks.values())


def check_keywords(
    function: Callable[..., Any], keywords: Iterable[str], others: Iterable[str] = ()
) -> None:
    """Refuse a keyword of a function's `**rules` that is no rule argument of any game.

    Args:
        others: Further keywords that the function takes, as candidates for what was meant.
    """
    rules = {name for env in ids.registered for name in Task(env).game.rules}
    parameters = inspect.signature(function).parameters.values()
    named = [one.name for one in parameters if one.kind is not one.VAR_KEYWORD]
    for keyword in set(keywords) - rules:
        known = [*named, *others, *sorted(rules)]
        close = difflib.get_close_matches(keyword, known, n=1)
        advice = f"Did you mean {close[0]}?" if close else f"It takes {', '.join(known)}"
        raise InputError(f"{function.__name__} has no argument {keyword!r}. {advice}")


def as_flags(arguments: dict[str, Any]) -> list[str]:
    """Arguments as the words that give them on a command line."""
    words: list[str] = []
    for name, value in arguments.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        else:
            words += f"--{flag}", "unlimited" if value is None else str(value)
    return words
