"""What a back end is. It carries bytes, so that results and errors arrive alike from each."""

import functools
import pickle
import socket
import traceback
from collections.abc import Collection
from typing import Any, Protocol

import cloudpickle

from speedgaps_env.errors import InputError

ATTEMPTS = 3
GRACE_SECONDS = 30
"""How long an interrupted piece, such as a training run, has to save its work."""


class Backend(Protocol):
    def size(self) -> int:
        """How many pieces can run at once."""

    def submit(self, function: bytes, piece: bytes) -> Any:
        """Have a worker call `run(function, piece)`. Returns a job for the methods below."""

    def first_done(self, jobs: Collection[Any]) -> Any:
        """Wait for any of the jobs to finish, and return it."""

    def wait(self, job: Any) -> bytes:
        """What `run` returned."""

    def cancel(self, jobs: Collection[Any]) -> None:
        """Drop the jobs that wait, and interrupt those that run."""


class WorkerTraceback(Exception):
    """Where in the worker an error arose. It is that error's `__cause__`."""


def pack(value: Any) -> bytes:
    """Pickle. What a script or a notebook defines goes by value, as no worker could import it."""
    return cloudpickle.dumps(value)


def run(function: bytes, piece: bytes) -> bytes:
    """In a worker: the reply to one piece."""
    try:
        return pack((_load_function(function)(_load(piece)), None))
    except Exception as error:
        return pack((_portable(error), traceback.format_exc()))


def unpack(reply: bytes) -> Any:
    """The result in a reply, or its error raised."""
    outcome, where = pickle.loads(reply)
    if where is not None:
        raise outcome from WorkerTraceback(f"\n{where}")
    return outcome


def gave_up(last_death: str) -> ChildProcessError:
    return ChildProcessError(
        f"a worker died {ATTEMPTS} times on one piece of work, perhaps for lack of memory; "
        f"the last time: {last_death}"
    )


def _load(packed: bytes) -> Any:
    try:
        return pickle.loads(packed)
    except ModuleNotFoundError as error:
        raise InputError(
            f"a worker on {socket.gethostname()} cannot import {error.name}; "
            "install it wherever workers run"
        ) from error


_load_function = functools.lru_cache(maxsize=1)(_load)  # Once for all the pieces of a map.


def _portable(error: Exception) -> Exception:
    try:
        return pickle.loads(pack(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")
