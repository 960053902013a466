"""A user's own agent or function, whose failures become errors that name it."""

import contextlib
import importlib
import inspect
import runpy
import sys
import traceback
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from speedgaps_agents.agent import Masks, Numbers, StatefulAgent
from speedgaps_env.errors import InputError, as_array, as_scalar, brief, one_of
from speedgaps_env.game import ENCODINGS


class UserAgent(StatefulAgent):
    """`function` reads the observation `usual`, unless it has the attribute `observation`."""

    def __init__(self, name: str, function: Any, usual: str) -> None:
        self.name, self.function = name, function
        self.observation = getattr(function, "observation", usual)
        known = *ENCODINGS, "features", "text"
        one_of(f"the observation of agent {name}", self.observation, known)
        self.has_memory, self.wraps = self._has("reset", "seeds"), self._has("wrap", "env")
        if self.wraps and self.observation == "text":
            raise InputError(f"agent {name} reads text, so it cannot have wrap(env)")
        self.num_actions: int | None = None
        """How many actions it chooses among, if its wrappers make that differ from its masks."""

    def reset(self, seeds: Numbers) -> None:
        if self.has_memory:
            with self.blamed():
                self.function.reset(seeds)

    def act(self, observations: Any, masks: Masks, boards: Numbers) -> Numbers:
        shown = np.arange(len(masks)) if self.has_memory else boards
        with self.blamed():
            answer = self.function(_rows(observations, shown), masks[shown])
            listed = isinstance(answer, list | tuple)
            actions = as_array("actions", [*map(as_scalar, answer)] if listed else answer)
        limit = self.num_actions or masks.shape[1]
        if actions.shape == shown.shape and actions.dtype.kind in "iu":
            actions = actions[boards] if self.has_memory else actions
            if ((actions >= 0) & (actions < limit)).all():
                return actions.astype(np.int64)
        raise InputError(
            f"agent {self.name} must return {len(shown)} whole numbers from 0 to "
            f"{limit - 1}, one for each board, not {brief(answer)}"
        )

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        """Run the user's code."""
        try:
            yield
        except (Exception, SystemExit) as error:
            raise InputError(f"agent {self.name} raised {_described(error)}") from error

    def _has(self, method: str, argument: str) -> bool:
        if not callable(found := getattr(self.function, method, None)):
            return False
        try:
            inspect.signature(found).bind(argument)
        except TypeError:
            problem = f"{method} of agent {self.name} is never called: it cannot take `{argument}`"
            warnings.warn(problem, stacklevel=2)
            return False
        return True


def _rows(batch: Any, rows: Numbers) -> Any:
    """A copy of some rows of an array, or of each in the dict or tuple that a wrapper made."""
    if isinstance(batch, dict):
        return {key: _rows(part, rows) for key, part in batch.items()}
    if isinstance(batch, tuple) and not isinstance(batch[0], str):
        return tuple(_rows(part, rows) for part in batch)
    return np.asarray(batch)[rows]


def import_function(name: str) -> Any:
    """`module:function`, with the current folder on the path, or `path/to/file.py:function`."""
    module_name, _, attribute = name.rpartition(":")
    is_file = module_name.endswith(".py")
    folder = Path(module_name).resolve().parent if is_file else Path.cwd()
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        # A file is run, not imported, so that two files of one name stay two agents.
        names = (
            runpy.run_path(module_name) if is_file else vars(importlib.import_module(module_name))
        )
    except (Exception, SystemExit) as error:
        raise InputError(f"agent {name}: importing it raised {_described(error)}") from error
    function = names.get(attribute)
    if function is None:
        raise InputError(f"agent {name}: module {module_name} has no function {attribute!r}")
    return function


def _described(error: BaseException) -> str:
    """An exception and the place that raised it, on one line."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    places = [f" ({f.filename}, line {f.lineno})" for f in frames if "<frozen" not in f.filename]
    return f"{type(error).__name__}: {error}{''.join(places[-1:])}"
