"""Training one run or several, here or on workers, each in a folder that is locked."""

import contextlib
import signal
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import filelock
from tqdm import tqdm

from speedgaps_agents import runs
from speedgaps_agents._io.curves import CURVE
from speedgaps_agents._io.signals import handled
from speedgaps_agents._io.terminal import STDERR
from speedgaps_agents.training.loop import despite_an_open_curve, train_run
from speedgaps_agents.workers import Workers
from speedgaps_env._core.files import write_atomically
from speedgaps_env.errors import InputError

Files = dict[str, bytes]
_PROBE_SECONDS = 0.5  # Another member may be trying the same lock.


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other trainings out of `folder`. The lock ends with this process, however that ends.

    A sweep's lock covers its members. It and a member's own training each take their lock and then
    try the other's, so at least one of them gives way.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with _lock(folder, 0):
        others = [member for member in folder.glob(runs.MEMBER) if member.is_dir()]
        if folder.resolve().match(runs.MEMBER):
            others.append(folder.resolve().parent)
        for other in others:
            if (other / runs.LOCK).exists():
                with _lock(other, _PROBE_SECONDS):
                    pass
        yield


def _lock(folder: Path, seconds: float) -> contextlib.AbstractContextManager[Any]:
    try:
        return filelock.FileLock(folder / runs.LOCK).acquire(seconds)
    except filelock.Timeout:
        raise InputError(f"another process is training in {folder}") from None


def train_all(folders: list[Path], workers: Workers, device: str, progress: bool) -> int | None:
    """Train the runs in `folders`. Returns the number of the signal that stopped them, if any."""
    if workers.ray is None and (workers.count == 1 or len(folders) == 1):
        return _first_signal(train_run(folder, device, progress) for folder in folders)

    def interrupt(number: int, frame: Any) -> None:
        raise KeyboardInterrupt(number)

    try:
        with handled(interrupt):
            return _train_on(workers, folders, device, progress)
    except KeyboardInterrupt as stop:  # The map has waited for its runs to save.
        return stop.args[0] if stop.args else signal.SIGINT


def _first_signal(endings: Iterable[int | None]) -> int | None:
    return next(filter(None, endings), None)


def _train_on(workers: Workers, folders: list[Path], device: str, progress: bool) -> int | None:
    counted = partial(tqdm, total=len(folders), unit=" runs", file=STDERR, disable=not progress)
    if workers.ray is None:
        here = partial(train_run, device=device, show_progress=False)
        finished = workers.map_unordered(here, [folder.resolve() for folder in folders])
        return _first_signal(ending for _, ending in counted(finished))

    # A cluster shares no disk with us, so each folder travels there, and back as soon as it ends.
    elsewhere = partial(_train_elsewhere, device=device)
    endings = []
    for index, (ending, files) in counted(workers.map_unordered(elsewhere, map(_pack, folders))):
        _unpack(files, folders[index])
        endings.append(ending)
    return _first_signal(endings)


def _train_elsewhere(files: Files, device: str) -> tuple[int | None, Files]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _unpack(files, folder)
        ending = train_run(folder, device, show_progress=False)
        return ending, _pack(folder)


def _pack(folder: Path) -> Files:
    paths = sorted(path for path in folder.rglob("*") if path.is_file() and path.name != runs.LOCK)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def _unpack(files: Files, folder: Path) -> None:
    for name, content in files.items():
        with despite_an_open_curve(folder) if name == CURVE else contextlib.nullcontext():
            write_atomically(folder / name, content)
