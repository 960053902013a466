"""What a long job tells the person at the terminal: progress, notes and commands to paste."""

import contextlib
import re
import shlex
import sys
from typing import Any


class _Stderr:
    """Standard error, but that a closed pipe or a full disk does not end the job."""

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr, name)

    def write(self, text: str) -> None:
        with contextlib.suppress(OSError, ValueError):
            print(text, end="", file=sys.stderr, flush=True)

    def flush(self) -> None:
        """`write` has done it."""


STDERR = _Stderr()


def tell(message: str) -> None:
    STDERR.write(f"{message}\n")


def command_line(*words: Any) -> str:
    """The words, quoted for this system's shell."""
    if sys.platform != "win32":
        return shlex.join(map(str, words))
    # cmd.exe knows no single quotes, and `subprocess.list2cmdline` leaves & and ( bare.
    return " ".join(w if re.fullmatch(r"[\w.:/\\-]+", w) else f'"{w}"' for w in map(str, words))
