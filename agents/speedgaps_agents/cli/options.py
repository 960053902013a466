"""The options that several commands share. A flag that is not given is None."""

import importlib
import inspect
import re
import typing
from dataclasses import dataclass, field, fields, make_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import tyro
from tyro.conf import FlagCreatePairsOff

from speedgaps_agents.loading.games import GAMES
from speedgaps_agents.task import Task
from speedgaps_agents.workers import Workers
from speedgaps_env import ids
from speedgaps_env.errors import InputError
from speedgaps_env.game import Game

ENV_HELP = (
    f"{', '.join(ids.registered)}, or a features id such as {ids.FEATURE_IDS[0]}. "
    f"By default an agent's own id, or else {ids.DEFAULT_ID}. "
    "The rule arguments below replace those of the id."
)
Switch = Annotated[bool, FlagCreatePairsOff, tyro.conf.arg(help_behavior_hint="")]
"""One flag of a pair `--NAME` and `--no-NAME`. Its help hides the default, which would mislead."""
_RULES = [rule.name for game in GAMES for rule in fields(game)]


def _flags_of(game: type[Game]) -> list[Any]:
    """A dataclass field for each rule argument, with the type and the help that the game gives."""
    described = dict(re.findall(r"^ {4}(\w+): (.*)$", inspect.getdoc(game) or "", re.MULTILINE))
    flags: list[tuple[str, Any, bool | None]] = []
    for name, kind in typing.get_type_hints(game).items():
        if name not in _RULES:
            continue
        text = described.get(name, "").replace("`", "").replace("None", "unlimited")
        explained = tyro.conf.arg(help=f"{game.__name__}: {text}")
        if kind is bool:
            opposite = tyro.conf.arg(help="The opposite.")
            flags.append((name, Annotated[Switch, explained], False))
            flags.append((f"no_{name}", Annotated[Switch, opposite], False))
        elif type(None) in typing.get_args(kind):
            flags.append((name, Annotated[kind | Literal["unlimited"], explained], None))
        else:
            flags.append((name, Annotated[kind | None, explained], None))
    return [(name, kind, field(default=default)) for name, kind, default in flags]


@dataclass(kw_only=True)
class _EnvOption:
    env: Annotated[str | None, tyro.conf.arg(help=ENV_HELP)] = None


_RuleOptions: Any = make_dataclass(
    "_RuleOptions",
    [flag for game in GAMES for flag in _flags_of(game)],
    bases=(_EnvOption,),
    kw_only=True,
)


@dataclass(kw_only=True)
class GameOptions(_RuleOptions):
    @property
    def task(self) -> Task:
        return Task(self.env or ids.DEFAULT_ID, self.rules)

    @property
    def rules(self) -> dict[str, Any]:
        """The rule arguments that were given."""
        given = {}
        for name in _RULES:
            value = getattr(self, name)
            if isinstance(value, bool):
                value = switch(self, name)
            if value is not None:
                given[name] = None if value == "unlimited" else value
        return given


def load_report(*plots: Path | None) -> Any:
    """The report package, which takes a while to import, if it can save these plots."""
    report = importlib.import_module("speedgaps_agents.evaluation.report")
    for path in filter(None, plots):
        report.style.kind_of(path)
    return report


def switch(arguments: Any, name: str) -> bool | None:
    """True for `--NAME`, False for `--no-NAME`, and None where neither is given."""
    on = getattr(arguments, name)
    off = getattr(arguments, f"no_{name}")
    if on and off:
        flag = name.replace("_", "-")
        raise InputError(f"give --{flag} or --no-{flag}, not both")
    return on if on or off else None


@dataclass(kw_only=True)
class WorkerOptions:
    workers: int | None = None
    """The processes that share the work on this machine; by default 1. Results do not depend on
    it."""
    ray: str | None = None
    """The address of a Ray cluster to run on instead."""

    @property
    def pool(self) -> Workers:
        return Workers(1 if self.workers is None else self.workers, self.ray)
