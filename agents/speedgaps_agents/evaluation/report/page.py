"""The report: one HTML file that loads nothing and runs nothing."""

import base64
import os
from collections import defaultdict
from importlib import resources
from itertools import count

from speedgaps_agents.evaluation import tables
from speedgaps_agents.evaluation.evaluations import Evaluation
from speedgaps_agents.evaluation.hindsight import LosingMove
from speedgaps_agents.evaluation.regret import Mistake
from speedgaps_agents.evaluation.report import style
from speedgaps_agents.evaluation.report.plots import Plot, plots_of
from speedgaps_agents.task import Task, as_flags
from speedgaps_env._core.files import write_atomically
from speedgaps_env._drawing import table
from speedgaps_env._drawing.picture import Picture
from speedgaps_env.errors import as_path, require

_jinja2 = require("jinja2", "report")
_PLAYED = table.CORAL
_BEST = table.SKY


def write_report(evaluation: Evaluation, path: str | os.PathLike[str]) -> None:
    """Write an evaluation's table, plots and costliest decisions as one HTML page."""
    plots = plots_of(evaluation)
    templates = _jinja2.Environment(
        autoescape=True, undefined=_jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters |= {"printable": tables.printable, "chance": table.percent, "as_url": _as_url}
    source = resources.files(__package__).joinpath("page.html.jinja").read_text(encoding="utf-8")
    page = templates.from_string(source).render(
        evaluation=evaluation,
        table=tables.of_evaluation(evaluation.agents, evaluation.partial),
        plots=plots,
        picture_of=picture_of,
        command_for=command_for,
        played_colour=_PLAYED,
        best_colour=_BEST,
        shapes=defaultdict(count().__next__),  # Numbers each drawing, so that it is stored once.
    )
    write_atomically(as_path("path", path), page)


def _as_url(plot: Plot) -> str:
    """As an image, a plot keeps its style sheet and its ids to itself."""
    svg = style.encode(plot.figure(), "svg")
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"


def picture_of(task: Task, move: Mistake | LosingMove) -> Picture:
    """The board, dimmed but for the moves. Those of a mistake show their chances of winning."""
    game = task.game
    state = game.new_states(1)[0]
    game.read_position(state, move.position)
    picture = game.render_picture(state)
    undimmed = list(picture.items)
    picture.add(table.veil(picture))

    shown: list[tuple[str, float | None, str]] = [(move.played, None, _PLAYED)]
    if isinstance(move, Mistake):
        shown = [(move.played, move.played_value, _PLAYED), (move.best, move.best_value, _BEST)]
    arrows = []
    tags = []
    for name, value, colour in shown:
        ends = game.locate_action(state, game.parse_action(state, name))
        assert ends is not None, "a shuffle is never a choice"
        origin, target = ends
        picture.add(*(item for item in undimmed if item.box in ends), table.ring(origin, colour))
        if origin != target:
            arrows.append(table.arrow(origin, target, colour))
        if value is not None:
            tags += table.tag(origin, table.percent(value), colour)
    picture.add(*arrows, *tags)
    return picture


def command_for(task: Task, move: Mistake | LosingMove) -> str:
    """What opens a move's position. POSIX shells, cmd and PowerShell all read it alike."""
    rules = {name: task.game.rules[name] for name in task.rules}
    options = as_flags({"env": task.env, **rules, "deal": move.deal, "hint": True})
    board = " / ".join(move.position.splitlines())
    return f'speedgaps play {" ".join(options)} --board "{board}"'
