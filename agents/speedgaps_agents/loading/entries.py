"""What users list as an agent, and the one place where such an entry is told apart."""

import enum
import os
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

from speedgaps_agents.agent import BuiltInAgent
from speedgaps_agents.loading import sb3_models
from speedgaps_agents.loading.sb3 import SB3Agent
from speedgaps_agents.loading.user import UserAgent, import_function
from speedgaps_agents.networks import pretrained
from speedgaps_agents.networks.agent import NetworkAgent
from speedgaps_env import ids
from speedgaps_env.errors import InputError, brief

BUILT_IN = ("random", "greedy", "search", *pretrained.NAMES, "oracle")
"""The names of the shipped agents."""

Entry = Any
"""A name, a path, an agent, a function or a live Stable-Baselines3 model."""


class Kind(enum.Enum):
    BUILT_IN = "a name in BUILT_IN"
    WEIGHTS = "the path of a run folder or of a .safetensors file"
    NETWORK = "a NetworkAgent"
    PLANNER = "another agent of ours that was made for a game"
    SB3 = "a Stable-Baselines3 model: live, loaded, or the path of its zip"
    CODE = "a user's function or object"
    IMPORT = "module:function, or file.py:function"


class Parsed(NamedTuple):
    kind: Kind
    value: Any

    def imported(self) -> "Parsed":
        """What `module:function` names. Any other entry stays as it is."""
        return parse(import_function(self.value)) if self.kind is Kind.IMPORT else self

    @property
    def files(self) -> list[Path]:
        """The files that loading may read. No output of a command may replace one."""
        if self.kind is Kind.IMPORT:
            module = self.value.rpartition(":")[0]
            return [Path(module), Path(*module.split(".")).with_suffix(".py")]
        if self.kind is Kind.WEIGHTS and self.value.is_dir():
            own = "config.json", "curve.csv", "*.safetensors", "weights.json", "initial.json"
            return [file for pattern in own for file in self.value.glob(pattern)]
        if self.kind is Kind.WEIGHTS:
            return [self.value, self.value.with_suffix(".json")]
        return [self.value] if isinstance(self.value, Path) else []


def parse(entry: Entry) -> Parsed:
    """Tell what an entry is, without loading it."""
    if isinstance(entry, Parsed):
        return entry
    if isinstance(entry, str | os.PathLike):
        return _parse_name(os.fspath(entry))
    if sb3_models.is_live(entry):
        return Parsed(Kind.SB3, entry)
    if isinstance(entry, SB3Agent):
        return Parsed(Kind.SB3, entry.model)
    if isinstance(entry, UserAgent):
        return Parsed(Kind.CODE, entry.function)
    # A user's subclass with a `__call__` of its own is the user's code.
    if isinstance(entry, BuiltInAgent) and type(entry).__call__ is BuiltInAgent.__call__:
        return Parsed(Kind.NETWORK if isinstance(entry, NetworkAgent) else Kind.PLANNER, entry)
    if isinstance(entry, type):
        raise InputError(f"{entry.__name__} is a class: give an instance, {entry.__name__}()")
    if not callable(entry):
        raise InputError(
            "an agent is a name, a path, a function or a Stable-Baselines3 model, "
            f"not {brief(entry)}"
        )
    return Parsed(Kind.CODE, entry)


def _parse_name(name: str) -> Parsed:
    if name in BUILT_IN:
        return Parsed(Kind.BUILT_IN, name)
    name = os.path.expanduser(name)  # noqa: PTH111 - It may be no path.
    path = Path(name)
    # These two never raise, as those of `Path` do for a name that is too long.
    is_dir, is_file = os.path.isdir, os.path.isfile
    if path.suffix == ".safetensors" or is_dir(name):
        return Parsed(Kind.WEIGHTS, path)
    if is_file(name) and (path.suffix == ".zip" or zipfile.is_zipfile(path)):
        return Parsed(Kind.SB3, path)
    if is_file(f"{name}.zip"):  # Stable-Baselines3 adds the suffix when it saves and when it loads.
        return Parsed(Kind.SB3, Path(f"{name}.zip"))
    if ":" in name and name.rpartition(":")[2].isidentifier():
        return Parsed(Kind.IMPORT, name)
    if path.suffix == ".zip":
        raise InputError(f"there is no file {name}. Name each model by itself, with no pattern")
    if name in ids.all_ids():
        raise InputError(f"{name} is an env id and no agent: give it as env")
    raise InputError(
        f"there is no agent {brief(name)}: it is not built in ({', '.join(BUILT_IN)}), and is "
        "no run folder, .safetensors or .zip file, module:function or file.py:function"
    )
