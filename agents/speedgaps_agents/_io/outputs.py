"""The files that a command writes."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from speedgaps_env._core.files import check_writable
from speedgaps_env.errors import InputError


def check_outputs(paths: Iterable[Path | None], inputs: Sequence[Path] = ()) -> None:
    """Refuse before the work what would fail after it, or would replace what it read."""
    taken = set[Path]()
    for path in filter(None, paths):
        check_writable(path)
        if path.exists() and any(given.exists() and path.samefile(given) for given in inputs):
            raise InputError(f"{path} is an input, and would be lost: name another file to write")
        target = path.resolve()
        if any(target.is_relative_to(other) or other.is_relative_to(target) for other in taken):
            raise InputError(f"two outputs have the same path, or one lies in the other: {path}")
        taken.add(target)


@contextlib.contextmanager
def saving(*writers: Callable[[], None]) -> Iterator[None]:
    """Call all `writers` at the end, whatever becomes of printing or of any one of them."""
    with contextlib.ExitStack() as stack:
        for write in reversed(writers):
            stack.callback(write)
        yield
