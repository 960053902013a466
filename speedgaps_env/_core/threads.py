"""Threads that share a kernel's boards, and a lock, both safe across a fork.

Numba's `parallel=True` kills or hangs a child process that is forked after it ran. These are plain
threads, and a forked or unpickled copy starts its own.
"""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any


class Threads:
    def __init__(self, count: int, boards: int) -> None:
        count = min(count, boards)
        self._shares = list(pairwise(boards * i // count for i in range(count + 1)))
        self._pool: ThreadPoolExecutor | None = None
        self._process = 0

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_pool": None}

    def sum(self, function: Callable[..., int], args: tuple[Any, ...]) -> int:
        """The sum of `function(*args, start, stop)` over all shares. This thread takes one."""
        own, *others = self._shares
        if not others:
            return function(*args, *own)
        if self._pool is None or self._process != os.getpid():
            self._pool = ThreadPoolExecutor(len(others))
            self._process = os.getpid()
        futures = [self._pool.submit(function, *args, *share) for share in others]
        return function(*args, *own) + sum(future.result() for future in futures)

    def close(self) -> None:
        self._pool = None  # Its threads end when it is collected.


class ForkSafeLock:
    """A lock for each process: in a forked child, the thread that held the parent's is gone."""

    def __init__(self) -> None:
        self._locks: dict[int, threading.Lock] = {}

    def __enter__(self) -> None:
        self._locks.setdefault(os.getpid(), threading.Lock()).acquire()

    def __exit__(self, *error: object) -> None:
        self._locks[os.getpid()].release()
