"""A user's own function or object as an agent. Its failures become errors that name it."""

import contextlib
import functools
import hashlib
import importlib
import inspect
import runpy
import sys
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np

from speedgaps_agents.agent import BatchAgent, Masks, Player
from speedgaps_agents.loading import sb3_models
from speedgaps_env._jit import Numbers
from speedgaps_env.errors import InputError, as_array, as_scalar, brief, one_of, true_or_false
from speedgaps_env.game import ENCODINGS, Game


def player(name: str, function: Any, game: Game, usual_observation: str) -> Player:
    """Read what the agent asks for: `observation`, `reset`, `wrap` and `legal_moves`."""
    owner = getattr(function, "__self__", function)
    if sb3_models.is_live(owner) or hasattr(owner, "obs_to_tensor"):
        raise InputError(f"agent {name} is a part of a Stable-Baselines3 model: give the model")
    observation = _asked_for(function, "observation", usual_observation)
    one_of(f"the observation of agent {name}", observation, (*ENCODINGS, "features", "text"))
    legal_moves = _asked_for(function, "legal_moves", True) if observation == "text" else True
    reset = _method(name, function, "reset", "seeds")
    wrap = _method(name, function, "wrap", "env")
    if wrap is not None and observation == "text":
        raise InputError(f"agent {name} reads text, so it cannot have wrap(env)")
    has_memory = reset is not None
    return Player(
        name=name,
        agent=UserAgent(name, function, observation, has_memory),
        game=game,
        source=_fingerprint(function),
        uses_features=observation == "features",
        has_memory=has_memory,
        wrap=wrap,
        legal_moves=true_or_false(f"legal_moves of agent {name}", legal_moves),
    )


@dataclass(frozen=True)
class UserAgent(BatchAgent):
    name: str
    function: Any
    observation: str
    has_memory: bool
    num_actions: int | None = None
    """How many actions it chooses among, if its wrappers make that differ from its masks."""

    def reset(self, seeds: Numbers) -> None:
        if self.has_memory:
            with error_context(self.name):
                _asked_for(self.function, "reset", None)(seeds)

    def act(self, observations: Any, masks: Masks, boards: Numbers) -> Numbers:
        shown = np.arange(len(masks)) if self.has_memory else boards
        with error_context(self.name):
            answer = self.function(_rows(observations, shown), masks[shown])
            is_list = isinstance(answer, list | tuple)
            actions = as_array("actions", [*map(as_scalar, answer)] if is_list else answer)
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
def error_context(name: str) -> Iterator[None]:
    """Run a user's code. What it raises becomes an error that names the agent and the line."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise InputError(f"agent {name} raised {_described(error)}") from error


def import_function(name: str) -> Any:
    """`module:function`, with the current folder on the path, or `path/to/file.py:function`."""
    module_name, _, attribute = name.rpartition(":")
    is_file = module_name.endswith(".py")
    folder = Path(module_name).resolve().parent if is_file else Path.cwd()
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        # A file is run, not imported, so that two files of one name stay two agents.
        if is_file:
            names = runpy.run_path(module_name)
        else:
            names = vars(importlib.import_module(module_name))
    except (Exception, SystemExit) as error:
        raise InputError(f"agent {name}: importing it raised {_described(error)}") from error
    if names.get(attribute) is None:
        raise InputError(f"agent {name}: module {module_name} has no function {attribute!r}")
    return names[attribute]


def _asked_for(function: Any, attribute: str, default: Any) -> Any:
    """An agent's attribute. A method has those of its object, and a `partial` those it wraps."""
    if hasattr(function, attribute):
        return getattr(function, attribute)
    if isinstance(function, functools.partial):
        return _asked_for(function.func, attribute, default)
    return getattr(function.__self__, attribute, default) if inspect.ismethod(function) else default


def _method(name: str, function: Any, method: str, argument: str) -> Any:
    """The agent's method of that name, or None. One that cannot take its argument is refused."""
    found = _asked_for(function, method, None)
    if not callable(found):
        return None
    signature = inspect.signature(found)
    is_an_envs_reset = (
        "seed" in signature.parameters and signature.parameters["seed"].default is None
    )
    with contextlib.suppress(TypeError):
        if signature.bind(argument) and not is_an_envs_reset:
            return found
    raise InputError(
        f"the {method} of agent {name} must take one argument, {argument}: write "
        f"`def {method}(self, {argument})`, or give that method another name"
    )


def _rows(batch: Any, rows: Numbers) -> Any:
    """A copy of some rows of an array, or of each array in the dict or tuple of a wrapper."""
    if isinstance(batch, dict):
        return {key: _rows(part, rows) for key, part in batch.items()}
    if isinstance(batch, tuple) and not isinstance(batch[0], str):
        return tuple(_rows(part, rows) for part in batch)
    return np.asarray(batch)[rows]


def _fingerprint(function: Any) -> str:
    """A hash of the code of a function, or of an object's `__call__`."""
    owner = function if inspect.isroutine(function) else type(function)
    code = getattr(function, "__code__", None) or getattr(owner.__call__, "__code__", None)
    parts: list[Any] = [getattr(owner, "__qualname__", "")]
    if code is not None:
        constants = [value for value in code.co_consts if not isinstance(value, CodeType)]
        # A set's own `repr` has another order in each process.
        constants = [sorted(map(repr, c)) if isinstance(c, frozenset) else c for c in constants]
        parts += [code.co_code, code.co_names, constants]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _described(error: BaseException) -> str:
    """An exception and the place that raised it, on one line."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    places = [f" ({f.filename}, line {f.lineno})" for f in frames if "<frozen" not in f.filename]
    return f"{type(error).__name__}: {error}{''.join(places[-1:])}"
