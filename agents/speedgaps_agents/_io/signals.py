"""Ctrl-C and SIGTERM. Only the main thread gets signals."""

import contextlib
import signal
import threading
from collections.abc import Callable, Collection, Iterator
from typing import Any, NoReturn


@contextlib.contextmanager
def handled(
    handler: Callable[[int, Any], Any] | signal.Handlers,
    numbers: Collection[int] = (signal.SIGINT, signal.SIGTERM),
) -> Iterator[None]:
    on_main_thread = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, handler) for number in numbers if on_main_thread}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


@contextlib.contextmanager
def stop_requests() -> Iterator[list[int]]:
    """The signals that have come, as they come. A second Ctrl-C does not wait."""
    heard: list[int] = []

    def request(number: int, frame: Any) -> None:
        if number == signal.SIGINT and number in heard:
            raise KeyboardInterrupt
        heard.append(number)

    with handled(request):
        yield heard


class _Terminated(KeyboardInterrupt):
    pass


@contextlib.contextmanager
def stop_on_sigterm() -> Iterator[None]:
    """Before SIGTERM ends the process, unwind the stack as Ctrl-C does, to save and to clean up."""

    def unwind(number: int, frame: Any) -> NoReturn:
        raise _Terminated

    is_fatal = signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    try:
        with handled(unwind, [signal.SIGTERM] if is_fatal else []):
            yield
    except _Terminated:
        if is_fatal:
            signal.raise_signal(signal.SIGTERM)
        raise
