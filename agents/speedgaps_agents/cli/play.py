"""`speedgaps play`: play a game, or watch an agent."""

import contextlib
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from speedgaps_agents._io.outputs import check_outputs, saving
from speedgaps_agents.cli import positions
from speedgaps_agents.cli.options import GameOptions
from speedgaps_agents.loading.lineup import input_files, load_one
from speedgaps_agents.play import terminal
from speedgaps_agents.play.session import Session
from speedgaps_env.errors import InputError, MissingExtraError

_SLOWEST, _FASTEST = 0.1, 50


@dataclass(kw_only=True)
class Arguments(GameOptions):
    """Play a game in a window or in the terminal, or watch an agent."""

    deal: int | None = None
    """The deal's number; by default a random one. With a position, it decides the shuffles."""
    position: str | None = None
    """A file with the position to start from, or - for standard input."""
    board: str | None = None
    """The position itself, with a / between its lines."""
    hint: bool = False
    """Show each move's chance of winning or, in a game without an oracle, the search's move."""
    text: bool = False
    """Play in the terminal even if there is a display."""
    agent: str | None = None
    """Watch an agent: any name that `speedgaps evaluate` takes."""
    speed: float = 2
    """The moves a second of an agent or a GIF."""
    gif: Path | None = None
    """Record the game in this file. An agent's game is then not shown."""


def run(arguments: Arguments) -> None:
    if not _SLOWEST <= arguments.speed <= _FASTEST:
        raise InputError(f"--speed must be from {_SLOWEST} to {_FASTEST}, not {arguments.speed}")
    if arguments.agent is None:
        player, task = None, arguments.task
    else:
        player, task = load_one(arguments.agent, arguments.env, arguments.rules)
    position = _position(arguments)
    if position is not None:
        positions.check(task, position)
    session = Session(task, arguments.deal, position, player)
    if arguments.hint:
        session.require_hints()
    if arguments.gif is None:
        _show(session, arguments)
        return

    from speedgaps_agents.play.gif import write_gif

    gif = arguments.gif
    inputs = [Path(arguments.position)] if arguments.position else []
    check_outputs([gif], inputs + input_files(arguments.agent or (), [task]))
    with saving(lambda: write_gif(session.pictures(), gif, arguments.speed)):
        if player is None:
            _show(session, arguments)
        while player and not session.over:
            session.play(session.agents_choice())
    verdict = f" {session.verdict}" if session.over else ""
    print(f"Wrote deal {session.deal} to {arguments.gif}.{verdict}")


def _position(arguments: Arguments) -> str | bytes | None:
    if arguments.position is None:
        return None if arguments.board is None else arguments.board.replace("/", "\n")
    if arguments.board is not None:
        raise InputError("give either --position or --board, not both")
    return positions.read(arguments.position)


def _show(session: Session, arguments: Arguments) -> None:
    if not arguments.text and _can_open_a_window():
        from speedgaps_agents.play import window

        window.play(session, arguments.speed, arguments.hint)
    elif session.player:
        terminal.watch(session, arguments.speed, arguments.hint)
    else:
        if arguments.position == "-" and sys.stdout.isatty():
            _listen_to_the_keyboard()
        terminal.play(session, arguments.hint)


def _can_open_a_window() -> bool:
    try:
        from speedgaps_env._drawing.window import has_display
    except MissingExtraError as error:
        print(f"Playing in the terminal. For a window: {error}", file=sys.stderr)
        return False
    return has_display()


def _listen_to_the_keyboard() -> None:
    """The position has used up standard input."""
    with contextlib.suppress(OSError):
        sys.stdin = Path("CON" if os.name == "nt" else "/dev/tty").open()  # noqa: SIM115
