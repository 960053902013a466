"""The back end of a Ray cluster. It joins one that runs, and never starts one."""

import functools
import logging
import re
import signal
import socket
from collections.abc import Callable, Collection
from typing import Any

from speedgaps_agents.workers.backend import ATTEMPTS, GRACE_SECONDS, gave_up
from speedgaps_env import __version__
from speedgaps_env.errors import InputError, brief, require

CONNECT_SECONDS = 10

_HOST_AND_PORT = re.compile(r"(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+)):(\d{1,5})", re.ASCII)


def check_address(address: Any) -> None:
    if address != "auto":
        _host_and_port(address)


class Cluster:
    def __init__(self, address: str) -> None:
        self._ray = ray = require("ray", "ray")
        if not ray.is_initialized():  # A program that has called `ray.init` keeps its cluster.
            _connect(ray, address)
        self._task = ray.remote(num_cpus=1, max_retries=ATTEMPTS - 1)(_task(__version__))
        self._share = functools.lru_cache(maxsize=1)(ray.put)  # A node fetches a function once.

    def size(self) -> int:
        return max(1, int(self._ray.cluster_resources().get("CPU", 0)))

    def submit(self, function: bytes, piece: bytes) -> Any:
        return self._task.remote(self._share(function), piece)

    def first_done(self, jobs: Collection[Any]) -> Any:
        (job,), _ = self._ray.wait(list(jobs))
        return job

    def wait(self, job: Any) -> bytes:
        errors = self._ray.exceptions
        try:
            reply = self._ray.get(job)
        except (errors.WorkerCrashedError, errors.NodeDiedError, errors.OutOfMemoryError) as error:
            raise gave_up(str(error).strip().partition("\n")[0]) from error
        except errors.RayError as error:
            raise ChildProcessError(f"Ray could not run a piece of work: {error}") from error
        if isinstance(reply, str):
            raise InputError(reply)
        return reply

    def cancel(self, jobs: Collection[Any]) -> None:
        if jobs and self._ray.is_initialized():
            for job in jobs:
                self._ray.cancel(job)
            self._ray.wait(list(jobs), num_returns=len(jobs), timeout=GRACE_SECONDS)


def _task(version: str) -> Callable[[bytes, bytes], bytes | str]:
    """A closure travels by value, so even a node without this package can say what is wrong."""

    def run_piece(function: bytes, piece: bytes) -> bytes | str:
        try:
            from speedgaps_agents.workers.backend import run
            from speedgaps_env import __version__ as found
        except ImportError as error:
            found = f"none ({error})"
        if found != version:
            node = socket.gethostname()
            return f"every Ray node needs speedgaps {version}, but {node} has {found}"
        # Ray cancels through this handler, and a node that a script started with `&` has none.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        return run(function, piece)

    return run_piece


def _connect(ray: Any, address: str) -> None:
    try:
        if address != "auto":  # Ray itself would retry a mistyped address for minutes.
            socket.create_connection(_host_and_port(address), CONNECT_SECONDS).close()
        ray.init(address, logging_level=logging.ERROR)
    except (OSError, RuntimeError, UnicodeError) as error:
        raise InputError(f"cannot join the Ray cluster at {address}: {error}") from error


def _host_and_port(address: Any) -> tuple[str, int]:
    match = _HOST_AND_PORT.fullmatch(address) if isinstance(address, str) else None
    if match is None or int(match[3]) > 65535:
        raise InputError(f"a Ray address is HOST:PORT or 'auto', not {brief(address)}")
    return match[1] or match[2], int(match[3])
