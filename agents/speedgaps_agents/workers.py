"""One map function for all work that falls into independent tasks.

There are two back ends: loky's processes on this machine, and a Ray cluster. Both carry bytes, so
that results and errors arrive alike from each.
"""

import contextlib
import functools
import itertools
import logging
import multiprocessing
import multiprocessing.util
import numbers
import os
import pickle
import re
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle
import loky

from speedgaps_agents._io.signals import handled
from speedgaps_env import __version__
from speedgaps_env.errors import InputError, brief, require, whole_number

__all__ = ["Workers"]

MAX_WORKERS = 256
TASKS_PER_WORKER = 4
"""How far a map reads ahead, so that one slow task does not leave the other workers idle."""
ATTEMPTS = 3
GRACE_SECONDS = 30
"""How long an interrupted task, such as a training run, has to save its work."""

Argument = TypeVar("Argument")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Workers:
    """Where tasks run: in `count` processes on this machine, or on the Ray cluster at `ray`.

    With the defaults they run in this process. Other processes start with the first task that
    needs them, serve every later `map`, and end with this object or with this process, even if
    that is killed. Ray gives one worker for each CPU of the cluster. What a local worker prints
    goes to standard error.
    """

    count: int = 1
    ray: str | None = None
    # By process id, because a forked copy of this object must start workers of its own.
    _backends: "dict[int, _Processes | _Cluster]" = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def __post_init__(self) -> None:
        whole_number("workers", self.count, 1, MAX_WORKERS)
        if self.ray not in (None, "auto"):
            _host_and_port(self.ray)
        if self.ray is not None and self.count != 1:
            raise InputError("give a number of workers or a Ray address, not both")

    @classmethod
    def of(cls, value: "Workers | int | None") -> "Workers":
        """What a `workers` argument means: a `Workers`, a number of processes, or None for one."""
        if isinstance(value, Workers):
            return value
        if value is None:
            return cls()
        if isinstance(value, numbers.Integral):
            return cls(value)
        raise InputError(
            "workers must be a number of processes, Workers(ray=ADDRESS) or None, "
            f"not {brief(value)}"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Workers, (self.count, self.ray)

    def map(
        self, function: Callable[[Argument], Result], tasks: Iterable[Argument]
    ) -> Generator[Result, None, None]:
        """Yield `function(task)` for each task, lazily and in order. All three must pickle.

        What your script defines travels with the task, but a module that it imports must be
        installed where the workers run.

        An error in a task is raised here, in that task's turn, with the worker's traceback as its
        cause. A task whose worker dies is redone, so it must be safe to run twice; the third death
        raises `ChildProcessError`.

        Leaving the iterator early, by an error or Ctrl-C too, stops the tasks that are running:
        with SIGTERM on this machine, and `KeyboardInterrupt` on Ray. They have 30 seconds to save.
        """
        with contextlib.closing(self._results(function, tasks, in_order=True)) as results:
            for _, result in results:
                yield result

    def map_unordered(
        self, function: Callable[[Argument], Result], tasks: Iterable[Argument]
    ) -> Generator[tuple[int, Result], None, None]:
        """As `map`, but yield `(index of the task, result)` as soon as each task finishes."""
        return self._results(function, tasks, in_order=False)

    def _results(
        self, function: Callable[[Any], Any], tasks: Iterable[Any], in_order: bool
    ) -> Generator[tuple[int, Any], None, None]:
        if self.count == 1 and self.ray is None:
            yield from enumerate(map(function, tasks))
            return
        backend = self._backend()
        packed_function = cloudpickle.dumps(function)
        most_running, most_ahead = backend.limits()
        waiting = enumerate(tasks)
        running: dict[Any, int] = {}  # The index of each job's task.
        replies: dict[int, bytes] = {}
        delivered = 0
        try:
            while True:
                room = min(most_running, most_ahead - len(replies)) - len(running)
                for index, task in itertools.islice(waiting, room):
                    running[backend.submit(packed_function, cloudpickle.dumps(task))] = index
                due = delivered if in_order else min(replies, default=-1)
                if due in replies:
                    delivered += 1
                    yield due, _result_in(replies.pop(due))
                elif running:
                    job, reply = backend.next_reply(running)
                    replies[running.pop(job)] = reply
                else:
                    return
        finally:
            backend.stop(running)

    def _backend(self) -> "_Processes | _Cluster":
        if os.getpid() not in self._backends:
            backend = _Processes(self.count) if self.ray is None else _Cluster(self.ray)
            self._backends[os.getpid()] = backend
        return self._backends[os.getpid()]


# Replies. Each is a pickled result, error and traceback.


class WorkerTraceback(Exception):
    """Where in the worker an error arose. It is that error's `__cause__`."""


def _reply_to(function: bytes, task: bytes) -> bytes:
    """Run one task, in a worker."""
    try:
        result = _load_function(function)(_load(task))
        return cloudpickle.dumps((result, None, None))
    except Exception as error:
        where = WorkerTraceback(f"\n{traceback.format_exc()}")
        return cloudpickle.dumps((None, _portable(error), where))


def _reply_of_the_dead(last_death: str) -> bytes:
    error = ChildProcessError(
        f"a worker died {ATTEMPTS} times on one task, perhaps for lack of memory; "
        f"the last time: {last_death}"
    )
    return pickle.dumps((None, error, None))


def _result_in(reply: bytes) -> Any:
    result, error, where = pickle.loads(reply)
    if error is not None:
        raise error from where
    return result


def _load(packed: bytes) -> Any:
    try:
        return pickle.loads(packed)
    except ModuleNotFoundError as error:
        raise InputError(
            f"a worker on {socket.gethostname()} cannot import {error.name}; "
            "install it wherever workers run"
        ) from error


_load_function = functools.lru_cache(maxsize=1)(_load)  # Once for all the tasks of a map.


def _portable(error: Exception) -> Exception:
    try:
        return pickle.loads(cloudpickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")


# Processes on this machine.

# After SIGTERM, loky's helper process removes our semaphores, and would call them leaked.
_NO_LEAK_WARNING = "ignore:resource_tracker"


class _Process:
    """A loky executor with one process. In a shared one, a death would end every worker's task."""

    def __init__(self) -> None:
        their_end, self._lifeline = multiprocessing.Pipe(duplex=False)
        environment = {
            "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", "1"),  # One core, as on Ray.
            "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",  # The oracle's growing memory is no leak.
        }
        with _starting_a_worker():
            self._executor = loky.ProcessPoolExecutor(
                1, initializer=_set_up_worker, initargs=(their_end,), env=environment
            )
            self._executor.submit(int)  # The first task starts the process.

    def submit(self, function: bytes, task: bytes) -> loky.Future:
        future = self._executor.submit(_reply_here, Path.cwd(), list(sys.path), function, task)
        threading.Thread(target=self._interrupt_at_exit, args=(future,), daemon=True).start()
        return future

    def interrupt(self) -> None:
        """Have the process send itself SIGTERM, and end as soon as its task has."""
        self._lifeline.send(None)

    def kill(self) -> None:
        self._executor.shutdown(kill_workers=True)

    def _interrupt_at_exit(self, future: loky.Future) -> None:
        """When Python exits, loky refuses new tasks, and waits for the old ones before `atexit`."""
        try:
            while loky.wait([future], timeout=1).not_done:
                self._executor.submit(int).cancel()
        except RuntimeError:
            self.interrupt()


@dataclass(eq=False)
class _Job:
    function: bytes
    task: bytes
    process: _Process
    future: loky.Future
    deaths: int = 0


class _Processes:
    def __init__(self, count: int) -> None:
        self._count = count
        self._idle: list[_Process] = []
        # Unlike `weakref.finalize`, this also runs at the end of a `multiprocessing.Process`.
        multiprocessing.util.Finalize(self, _kill_all, (self._idle,), exitpriority=20)

    def limits(self) -> tuple[int, int]:
        """The most jobs to submit at once, and the most tasks to read ahead."""
        return self._count, TASKS_PER_WORKER * self._count

    def submit(self, function: bytes, task: bytes) -> _Job:
        return _Job(function, task, *self._start(function, task))

    def next_reply(self, jobs: Collection[_Job]) -> tuple[_Job, bytes]:
        while True:
            loky.wait([job.future for job in jobs], return_when=loky.FIRST_COMPLETED)
            job = next(job for job in jobs if job.future.done())
            death = job.future.exception()
            if death is None:
                self._idle.append(job.process)
                return job, job.future.result()
            job.process.kill()
            job.deaths += 1
            if job.deaths == ATTEMPTS:
                how = re.search(r"\{(.+)\}", str(death))  # Where loky lists exit codes.
                return job, _reply_of_the_dead(how[1] if how else repr(death))
            job.process, job.future = self._start(job.function, job.task)

    def stop(self, jobs: Collection[_Job]) -> None:
        try:
            for job in jobs:
                job.process.interrupt()
            loky.wait([job.future for job in jobs], GRACE_SECONDS)
        finally:  # A second Ctrl-C cuts the grace short.
            _kill_all([job.process for job in jobs])

    def _start(self, function: bytes, task: bytes) -> tuple[_Process, loky.Future]:
        while True:
            process = self._idle.pop() if self._idle else _Process()
            with contextlib.suppress(loky.BrokenProcessPool):  # It died while it was idle.
                return process, process.submit(function, task)


def _kill_all(processes: list[_Process]) -> None:
    for process in processes:
        process.kill()


@contextlib.contextmanager
def _starting_a_worker() -> Iterator[None]:
    this_process = multiprocessing.current_process()
    was_daemon = this_process.daemon
    this_process.daemon = False  # A daemon may have no children, lest they outlive it. Ours do not.
    sys.warnoptions.append(_NO_LEAK_WARNING)
    try:
        with handled(signal.SIG_IGN, [signal.SIGINT]):  # The worker inherits this.
            yield
    finally:
        this_process.daemon = was_daemon
        sys.warnoptions.remove(_NO_LEAK_WARNING)


_BUSY = threading.Lock()  # Held by a worker while it runs a task.


def _set_up_worker(lifeline: Connection) -> None:
    if sys.platform != "win32":
        os.setsid()  # Ctrl-C reaches the parent alone, which then stops its jobs.
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    threading.Thread(target=_end_when_told, args=(lifeline,), daemon=True).start()


def _end_when_told(lifeline: Connection) -> None:
    with contextlib.suppress(EOFError):  # The parent has died, and we must not outlive it.
        lifeline.recv()
    os.kill(os.getpid(), signal.SIGTERM)
    _BUSY.acquire(timeout=GRACE_SECONDS)
    os._exit(1)


def _reply_here(folder: Path, import_path: list[str], function: bytes, task: bytes) -> bytes:
    with _BUSY:
        os.chdir(folder)
        sys.path[:] = import_path
        return _reply_to(function, task)


# A Ray cluster.

_CONNECT_SECONDS = 10
_HOST_AND_PORT = re.compile(r"(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+)):(\d{1,5})", re.ASCII)


class _Cluster:
    """Joins a cluster that runs, and never starts one."""

    def __init__(self, address: str) -> None:
        ray = require("ray", "ray")
        if not ray.is_initialized():  # A program that has called `ray.init` keeps its cluster.
            _connect(ray, address)
        self._ray = ray
        self._remote = ray.remote(num_cpus=1, max_retries=ATTEMPTS - 1)(_on_a_node(__version__))
        self._share = functools.lru_cache(maxsize=1)(ray.put)  # A node fetches a function once.

    def limits(self) -> tuple[int, int]:
        """The most jobs to submit at once, and the most tasks to read ahead."""
        cpus = max(1, int(self._ray.cluster_resources().get("CPU", 0)))
        return TASKS_PER_WORKER * cpus, TASKS_PER_WORKER * cpus

    def submit(self, function: bytes, task: bytes) -> Any:
        return self._remote.remote(self._share(function), task)

    def next_reply(self, jobs: Collection[Any]) -> tuple[Any, bytes]:
        errors = self._ray.exceptions
        (job,), _ = self._ray.wait(list(jobs))
        try:
            reply = self._ray.get(job)
        except (errors.WorkerCrashedError, errors.NodeDiedError, errors.OutOfMemoryError) as error:
            reply = _reply_of_the_dead(str(error).strip().partition("\n")[0])
        except errors.RayError as error:
            raise ChildProcessError(f"Ray could not run a task: {error}") from error
        if isinstance(reply, str):
            raise InputError(reply)
        return job, reply

    def stop(self, jobs: Collection[Any]) -> None:
        if jobs and self._ray.is_initialized():
            for job in jobs:
                self._ray.cancel(job)
            self._ray.wait(list(jobs), num_returns=len(jobs), timeout=GRACE_SECONDS)


def _on_a_node(version: str) -> Callable[[bytes, bytes], bytes | str]:
    """A closure travels by value, so even a node without this package can say what is wrong."""

    def reply_or_complaint(function: bytes, task: bytes) -> bytes | str:
        try:
            from speedgaps_agents.workers import _reply_to
            from speedgaps_env import __version__ as found
        except ImportError as error:
            found = f"none ({error})"
        if found != version:
            node = socket.gethostname()
            return f"every Ray node needs speedgaps {version}, but {node} has {found}"
        # Ray cancels through this handler, and a node that a script started with `&` has none.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        return _reply_to(function, task)

    return reply_or_complaint


def _connect(ray: Any, address: str) -> None:
    try:
        if address != "auto":  # Ray itself would retry a mistyped address for minutes.
            socket.create_connection(_host_and_port(address), _CONNECT_SECONDS).close()
        ray.init(address, logging_level=logging.ERROR)
    except (OSError, RuntimeError, UnicodeError) as error:
        raise InputError(f"cannot join the Ray cluster at {address}: {error}") from error


def _host_and_port(address: Any) -> tuple[str, int]:
    match = _HOST_AND_PORT.fullmatch(address) if isinstance(address, str) else None
    if match is None or int(match[3]) > 65535:
        raise InputError(f"a Ray address is HOST:PORT or 'auto', not {brief(address)}")
    return match[1] or match[2], int(match[3])
