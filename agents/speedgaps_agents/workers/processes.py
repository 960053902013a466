"""The back end of processes on this machine.

The standard thread pool hands out the pieces, and a thread gives its piece to an idle interpreter.
In a process pool one death would fail the pieces of all workers, and no piece could be stopped.
"""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Collection
from concurrent import futures
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, BinaryIO

from speedgaps_agents.workers.backend import ATTEMPTS, GRACE_SECONDS, gave_up, run

_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_Process = subprocess.Popen[bytes]


class _Job:
    def __init__(self) -> None:
        self._lock, self._stopped = threading.Lock(), False
        self.process: _Process | None = None
        self.future: futures.Future[bytes] = futures.Future()

    def stop(self) -> None:
        with self._lock:
            if self.process and not self._stopped:
                self.process.terminate()
            self._stopped = True

    def do(self, idle: SimpleQueue[_Process], *request: Any) -> bytes:
        for _ in range(ATTEMPTS):
            with self._lock:
                if self._stopped:
                    raise futures.CancelledError
                self.process = process = _take(idle)
            reply = _ask(process, request)
            with self._lock:
                self.process = None
                if reply is not None and not self._stopped:
                    idle.put(process)
                    return reply
            code = _end(process)
        raise gave_up(f"killed by signal {-code}" if code < 0 else f"exit code {code}")


class Processes:
    def __init__(self, count: int) -> None:
        self._count, self._threads = count, futures.ThreadPoolExecutor(count)
        self._idle: SimpleQueue[_Process] = SimpleQueue()
        self._jobs: weakref.WeakSet[_Job] = weakref.WeakSet()
        close = weakref.finalize(self, _close, os.getpid(), self._jobs, self._idle)
        # `atexit` comes too late: by then the thread pool has waited for every piece to finish.
        threading._register_atexit(close)  # type: ignore[attr-defined]

    def size(self) -> int:
        return self._count

    def submit(self, function: bytes, piece: bytes) -> _Job:
        job, request = _Job(), (Path.cwd(), list(sys.path), function, piece)
        self._jobs.add(job)  # Before it can start, in case Ctrl-C comes in between.
        job.future = self._threads.submit(job.do, self._idle, *request)
        return job

    def first_done(self, jobs: Collection[_Job]) -> _Job:
        futures.wait([job.future for job in jobs], return_when=futures.FIRST_COMPLETED)
        return next(job for job in jobs if job.future.done())

    def wait(self, job: _Job) -> bytes:
        return job.future.result()

    @staticmethod
    def cancel(jobs: Collection[_Job]) -> None:
        running = [job for job in jobs if not job.future.cancel()]
        try:
            for job in jobs:
                job.stop()
            futures.wait([job.future for job in running], GRACE_SECONDS)
        finally:  # A second Ctrl-C cuts the grace short.
            for process in filter(None, [job.process for job in running]):
                process.kill()


def _close(owner: int, jobs: Collection[_Job], idle: SimpleQueue[_Process]) -> None:
    if os.getpid() == owner:  # The processes are not a forked copy's to end.
        Processes.cancel(list(jobs))
        while not idle.empty():
            _end(idle.get())


def _take(idle: SimpleQueue[_Process]) -> _Process:
    with contextlib.suppress(Empty):
        return idle.get_nowait()
    return subprocess.Popen(
        [sys.executable, "-c", _START, *map(str, sys.path)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={"OMP_NUM_THREADS": "1", **os.environ},  # A worker has one core, as on Ray.
        start_new_session=True,  # Ctrl-C reaches the parent alone, which then stops its jobs.
    )


def _ask(process: Any, request: Any) -> bytes | None:
    """The reply, or None if the process has died."""
    with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
        pickle.dump(request, process.stdin)
        process.stdin.flush()
        return pickle.load(process.stdout)
    return None


def _end(process: _Process) -> int:
    with contextlib.suppress(OSError), process:  # Closes the pipes, and waits.
        process.kill()
    return process.wait()


def serve() -> None:
    """A worker's main function. What a piece prints goes to standard error."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    inbox: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    with contextlib.suppress(KeyboardInterrupt, BrokenPipeError):
        while True:
            folder, sys.path[:], function, piece = inbox.get()
            os.chdir(folder)
            pickle.dump(run(function, piece), replies)
            replies.flush()
    os._exit(1)  # A clean exit would try to flush the broken pipe.


def _listen(requests: BinaryIO, inbox: SimpleQueue[Any]) -> None:
    """Pass requests on. Their end means that the parent has died, and we must not outlive it."""
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            inbox.put(pickle.load(requests))
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    os._exit(1)
