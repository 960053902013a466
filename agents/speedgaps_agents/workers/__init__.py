"""One map function for all work that falls into independent pieces."""

import itertools
import numbers
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from speedgaps_agents.workers.backend import Backend, pack, unpack
from speedgaps_agents.workers.cluster import Cluster, check_address
from speedgaps_agents.workers.processes import Processes
from speedgaps_env.errors import InputError, brief, whole_number

__all__ = ["Workers"]

MAX_WORKERS = 256
PIECES_PER_WORKER = 4
"""How far the map reads ahead, so that one slow piece does not leave the other workers idle."""

Argument = TypeVar("Argument")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Workers:
    """Where pieces run: in `count` processes on this machine, or on the Ray cluster at `ray`.

    With the defaults they run in this process. Other processes start with the first piece that
    needs them, serve every later `map`, and end with this object or with this process.
    """

    count: int = 1
    ray: str | None = None
    # By process id, because a forked copy of this object must start workers of its own.
    _backends: dict[int, Backend] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def __post_init__(self) -> None:
        whole_number("workers", self.count, 1, MAX_WORKERS)
        if self.ray is not None:
            check_address(self.ray)
            if self.count != 1:
                raise InputError("give a number of workers or a Ray address, not both")

    @classmethod
    def of(cls, value: "Workers | int | None") -> "Workers":
        """What a `workers` argument means: a `Workers`, a number of processes, or None for one."""
        if isinstance(value, Workers):
            return value
        if value is None:
            return cls()
        if isinstance(value, numbers.Integral):
            return cls(value)  # type: ignore[arg-type]
        raise InputError(
            f"workers must be a number of processes, Workers(ray=ADDRESS) or None, "
            f"not {brief(value)}"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Workers, (self.count, self.ray)

    def map(
        self, function: Callable[[Argument], Result], pieces: Iterable[Argument]
    ) -> Iterator[Result]:
        """`function(piece)` for each piece, lazily and in order. All three must pickle.

        An error in a piece is raised here, in that piece's turn. A piece whose worker dies is
        redone, so it must be safe to run twice; the third death raises `ChildProcessError`.
        Leaving the iterator early, by an error or Ctrl-C too, stops the pieces in flight.
        """
        if self.count == 1 and self.ray is None:
            return map(function, pieces)
        return self._map(function, pieces)

    def map_unordered(
        self, function: Callable[[Argument], Result], tasks: Iterable[Argument]
    ) -> Iterator[tuple[int, Result]]:
        """As `map`, but yields `(index of the task, result)` as soon as each task finishes."""
        if self.count == 1 and self.ray is None:
            yield from enumerate(map(function, tasks))
            return
        backend, packed = self._backend(), pack(function)
        limit = PIECES_PER_WORKER * backend.size()
        waiting = enumerate(tasks)
        jobs: dict[Any, int] = {}
        try:
            while True:
                for index, task in itertools.islice(waiting, limit - len(jobs)):
                    jobs[backend.submit(packed, pack(task))] = index
                if not jobs:
                    return
                job = backend.first_done(jobs)
                yield jobs.pop(job), unpack(backend.wait(job))
        finally:
            backend.cancel(jobs)

    def _map(
        self, function: Callable[[Argument], Any], pieces: Iterable[Argument]
    ) -> Iterator[Any]:
        backend, packed = self._backend(), pack(function)
        limit = PIECES_PER_WORKER * backend.size()
        jobs: deque[Any] = deque()

        def oldest() -> Any:
            reply = backend.wait(jobs[0])  # Still listed, so that Ctrl-C stops this one too.
            jobs.popleft()
            return unpack(reply)

        try:
            for piece in pieces:
                jobs.append(backend.submit(packed, pack(piece)))
                if len(jobs) == limit:
                    yield oldest()
            while jobs:
                yield oldest()
        finally:
            backend.cancel(jobs)

    def _backend(self) -> Backend:
        if os.getpid() not in self._backends:
            backend = Processes(self.count) if self.ray is None else Cluster(self.ray)
            self._backends[os.getpid()] = backend
        return self._backends[os.getpid()]
