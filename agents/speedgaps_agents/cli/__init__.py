"""The `speedgaps` command. Each subcommand is a module with an `Arguments` dataclass and `run`."""

import contextlib
import importlib
import io
import os
import sys
import typing
from collections.abc import Iterator, Sequence
from pathlib import Path

import tyro

from speedgaps_agents._io.signals import stop_on_sigterm
from speedgaps_env import __version__
from speedgaps_env.errors import InputError, MissingExtraError, as_path

__all__ = ["main"]

COMMANDS = {
    "train": "Train an agent and write a run folder.",
    "evaluate": "Compare agents on a fixed suite of deals.",
    "compare": "Join saved results into one table of methods by ids.",
    "solve": "Print the best line of a position, or list the winnable deals.",
    "play": "Play a game, or watch an agent.",
    "record": "Write an agent's games as a Minari dataset.",
    "puzzles": "Write single decisions for language models, with every move's value.",
    "table": "Build the oracle's table for a game.",
}


def main(argv: Sequence[str] | None = None) -> None:
    """Run the command that `argv`, or else `sys.argv`, names."""
    name, *rest = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if name in COMMANDS:
        run(name, rest, f"speedgaps {name}")
    elif name == "--version":
        print(f"speedgaps {__version__}")
    elif name in ("-h", "--help"):
        listed = "\n".join(f"  {command:10}{what}" for command, what in COMMANDS.items())
        print(f"usage: speedgaps [--version] COMMAND [--help] ...\n\n{listed}")
    else:
        sys.exit(f"error: there is no command {name!r}; choose from {', '.join(COMMANDS)}")


def run(name: str, argv: Sequence[str] | None = None, program: str | None = None) -> None:
    """Run one subcommand. A user's mistake ends in a message, not a traceback."""
    words = sys.argv[1:] if argv is None else argv
    try:
        with stop_on_sigterm(), _standard_output():
            command = importlib.import_module(f"{__name__}.{name}")
            words = _with_each_flag_once(words, command.Arguments)
            arguments = tyro.cli(command.Arguments, args=words, prog=program)
            for field, value in vars(arguments).items():
                if isinstance(value, Path):  # No shell expands the ~ in --out=~/run.
                    setattr(arguments, field, as_path(field, value))
            command.run(arguments)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        sys.exit(1)
    except (InputError, MissingExtraError, OSError) as error:
        sys.exit(f"error: {error}")
    except MemoryError:
        sys.exit("error: out of memory. Ask for fewer games, or for fewer at once")
    except KeyboardInterrupt:
        sys.exit(130)


@contextlib.contextmanager
def _standard_output() -> Iterator[None]:
    """No letter fails to print, and a failure to write is met here and not at Python's exit."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        yield
    finally:
        try:
            print(end="", flush=True)
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise


def _with_each_flag_once(words: Sequence[str], arguments: type) -> list[str]:
    """The parser keeps only the last of a repeated flag. Join lists, and refuse other repeats."""
    kinds = typing.get_type_hints(arguments)
    groups: list[list[str]] = [[]]  # Each flag with the words that follow it.
    for word in words:
        if word.startswith("--"):
            groups.append(word.split("=", 1))
        else:
            groups[-1].append(word)

    kept = groups[:1]
    first_uses: dict[str, list[str]] = {}
    for group in groups[1:]:
        name = group[0].removeprefix("--").replace("-", "_")
        first_use = first_uses.setdefault(name, group)
        if first_use is group or kinds.get(name, bool) is bool:
            kept.append(group)
        elif Ellipsis in typing.get_args(kinds[name]):
            first_use += group[1:]
        elif first_use[1:] != group[1:]:
            raise InputError(f"{group[0]} is given twice, with different values: give it once")
    has_repeats = len(first_uses) < len(groups) - 1
    return [word for group in kept for word in group] if has_repeats else list(words)
