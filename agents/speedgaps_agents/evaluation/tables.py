"""Results as tables: for the terminal, in Markdown and in LaTeX. Users' names stay text.

Whatever makes a figure differ from the standard one is worded here, for all tables and plots.
"""

import math
import re
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from tabulate import tabulate

from speedgaps_agents.evaluation import protocol
from speedgaps_agents.evaluation.intervals import Estimate, Interval
from speedgaps_agents.evaluation.results import AgentResult, lead_of
from speedgaps_agents.evaluation.sweeps import Sweep, listed_sweeps

OUTSIDE = "†"
"""The mark of a result that does not meet the protocol."""
PARTIAL = "PARTIAL: the evaluation was stopped, so agents or ids are missing."
_NOTE_WIDTH = 100
_LATEX = {letter: f"\\{letter}" for letter in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "×": r"$\times$",
    OUTSIDE: r"\dag{}",
    # After the \\ that ends a row, these would be read as its arguments.
    "[": "{[}",
    "*": "{*}",
}


class _Shown(NamedTuple):
    title: str
    format: str


METRICS = {
    "final": _Shown("final score", ".3f"),
    "learning": _Shown("learning score", ".3f"),
    "chance": _Shown("chance of winning", ".2%"),
}


class Table(NamedTuple):
    title: str
    rows: list[dict[str, str]]
    """Each has the same keys, which are the column headings."""
    notes: Sequence[str] = ()

    def text(self) -> str:
        notes = "\n".join(map(printable, self.notes))
        return _paragraphs(printable(self.title), self._grid("plain", str), notes)

    def markdown(self) -> str:
        notes = " ".join(escape_markdown(printable(note)) for note in self.notes)
        title = escape_markdown(printable(self.title))
        return _paragraphs(title, self._grid("pipe", escape_markdown), notes) + "\n"

    def latex(self) -> str:
        """A `tabular` that needs no package. Its title and its notes are rows of it."""

        def wide(lines: Iterable[str], size: str) -> list[str]:
            wrapped = (part for line in lines for part in textwrap.wrap(line, _NOTE_WIDTH))
            span = rf"\multicolumn{{{len(self.rows[0])}}}{{l}}"
            return [rf"{span}{{{size} {_latex(printable(part))}}} \\" for part in wrapped]

        begin, *body, end = self._grid("latex_raw", _latex).splitlines()
        title = wide([self.title], r"\bfseries")
        return "\n".join([begin, *title, *body, *wide(self.notes, r"\footnotesize"), end, ""])

    def _grid(self, style: str, escape: Callable[[str], str]) -> str:
        headings = [escape(printable(heading)) for heading in self.rows[0]]
        cells = [[escape(printable(cell)) for cell in row.values()] for row in self.rows]
        alignment = ["left"] + ["right"] * (len(headings) - 1)
        return tabulate(cells, headings, style, disable_numparse=True, colalign=alignment)


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$@]|:(?=\S)|(?<=www)\.)", r"\\\1", text)


def _latex(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", "".join(_LATEX.get(letter, letter) for letter in text))


def printable(name: str) -> str:
    """A folder's name may hold what neither a terminal, XML nor UTF-8 can."""
    return "".join(letter if letter.isprintable() else "\ufffd" for letter in name)


def without_empty_columns(rows: list[dict[str, str]]) -> list[dict[str, str]]:
    used = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    return [{heading: row[heading] for heading in used} for row in rows]


# Figures


def percent(rate: float, interval: Interval, sign: str = "") -> str:
    low, high = (f"{100 * end:{sign}.1f}" for end in interval)
    return f"{rate:{sign}z.1%} ({low} to {high})"


def with_interval(estimate: Estimate, spec: str = ".3f") -> str:
    """A value with its interval, or alone if nothing bounds it.

    An end that rounds to 0 keeps its sign, which tells whether the interval holds 0.
    """
    value, (low, high) = estimate
    if math.isinf(high):
        return f"{value:{spec}}"
    return f"{value:{spec}} ({low:{spec}} to {high:{spec}})"


def steps_of(runs: Sequence[AgentResult]) -> str:
    """The training steps of some runs, as `1.0 M` or a range. Empty where none is known."""
    steps = sorted(run.training_steps for run in runs if run.training_steps is not None)
    ends = [_rounded(count) for count in steps[:1] + steps[-1:]]
    return " to ".join(dict.fromkeys(ends))


def _rounded(steps: int) -> str:
    if steps >= 950_000:
        return f"{steps / 1e6:.1f} M"
    return f"{steps / 1e3:.0f} k" if steps >= 10_000 else f"{steps:,}"


def track_of(runs: Sequence[AgentResult], departures: Sequence[str]) -> str:
    """The track of some runs, marked if they do not meet the protocol."""
    tracks = ", ".join(dict.fromkeys(run.track for run in runs))
    return f"{tracks} {OUTSIDE}" if departures else tracks


# What a reader must know besides the figures


def departures_of(runs: Sequence[AgentResult]) -> list[str]:
    return list(dict.fromkeys(departure for run in runs for departure in run.departures))


def protocol_notes(departures: Mapping[str, Sequence[str]]) -> list[str]:
    """Who meets the protocol, and why the others do not.

    Args:
        departures: By each row's name, the ways in which it departs from the protocol.
    """
    if not any(departures.values()):
        return [f"These results meet protocol {protocol.VERSION}."]
    names = defaultdict(list)
    for name, ways in departures.items():
        for way in ways:
            names[way].append(name)
    reasons = [
        way if len(those) == len(departures) else f"{way} ({' / '.join(those)})"
        for way, those in names.items()
    ]
    notes = [f"{OUTSIDE} Outside the benchmark's protocol: {'; '.join(reasons)}."]
    if not all(departures.values()):
        notes.append(f"The others meet protocol {protocol.VERSION}.")
    return notes


def manners_of(*runs: AgentResult) -> list[str]:
    """How some runs played, where that is not the plain way for their id."""
    checks: dict[str, Callable[[AgentResult], object]] = {
        "sampled": lambda run: run.sampled,
        "features": lambda run: run.uses_features and not run.task.on_features,
        "plain id": lambda run: run.task.on_features and not run.uses_features,
        "text": lambda run: run.replies,
        "no list of legal moves": lambda run: run.replies and not run.replies.legal_moves,
    }
    return [manner for manner, applies in checks.items() if any(map(applies, runs))]


def details_of(runs: Sequence[AgentResult], departures: Sequence[str]) -> str:
    """All that a plot must tell of some runs: `raw track, 1.0 M steps, sampled`."""
    tracks = " and ".join(dict.fromkeys(run.track for run in runs))
    details = [f"{tracks} track {OUTSIDE}" if departures else f"{tracks} track"]
    if steps := steps_of(runs):
        details.append(f"{steps} steps")
    elif any(run.curve for run in runs):  # An old run folder, whose true steps are lost.
        details.append("its curve may not count forced moves")
    return ", ".join([*details, *manners_of(*runs)])


# The table of an evaluation


def heading_of(result: AgentResult) -> str:
    """What an evaluation played."""
    if not result.num_games:
        return f"{result.task}: the games of training"
    return f"{result.task}: {result.num_games:,} {result.suite} deals, 95% intervals"


def of_evaluation(agents: Sequence[AgentResult], partial: bool) -> Table:
    rows = [_row(agent, agents[0]) for agent in agents]
    notes = [_sweep_note(sweep) for sweep in listed_sweeps(agents)]
    notes += [f"{agent.name}: {note}." for agent in agents for note in _agent_notes(agent)]
    notes += _hindsight_notes(agents[0])
    notes += caption_of(agents, partial)
    return Table(heading_of(agents[0]), without_empty_columns(rows), notes)


def caption_of(agents: Sequence[AgentResult], partial: bool) -> list[str]:
    """What stands under every table and plot of an evaluation."""
    notes = protocol_notes({agent.name: agent.departures for agent in agents})
    if any(agent.track != "open" for agent in agents):
        notes.append(f"A method needs {protocol.RUNS} such runs on each id.")
    return [*notes, PARTIAL] if partial else notes


def _row(agent: AgentResult, first: AgentResult) -> dict[str, str]:
    def shown(value: float | None, spec: str) -> str:
        return "" if value is None else format(value, spec)

    has_played = agent.num_games > 0
    learning = agent.learning
    row = {
        "agent": agent.name,
        "track": track_of([agent], agent.departures),
        "steps": steps_of([agent]),
        "plays": ", ".join(manners_of(agent)),
        "win rate": percent(agent.win_rate, agent.ci95) if has_played else "",
        "score": shown(agent.normalized_score, "z.3f"),
        "learning score": shown(learning.score if learning else None, "z.3f"),
        "cumulative regret": "",
    }
    if learning and learning.regret is not None:
        row["cumulative regret"] = f"{learning.regret:,.1f} in {learning.games:,} games"
    if not has_played:
        return row
    row["vs first"] = "" if agent is first else percent(*lead_of(agent, first), "+")
    if verdict := agent.verdict:
        row["estimate"] = percent(verdict.estimate, verdict.estimate_ci95)
        row["regret"] = f"{verdict.regret:.4f}"
        row["optimal"] = f"{verdict.optimal_share:.1%}"
    if hindsight := agent.hindsight:
        rate = hindsight.won_of_winnable
        interval = hindsight.won_of_winnable_ci95
        row["of winnable"] = percent(rate, interval) if rate is not None and interval else ""
        row["lost by a move"] = f"{hindsight.lost_by_a_move:,}"
        row["left winnable"] = f"{hindsight.left_winnable:,}"
    return row | {
        "illegal": f"{agent.illegal_actions:,}",
        "remapped": shown(agent.remapped_actions or None, ","),
        "unreadable": shown(agent.replies.unreadable_share if agent.replies else None, ".1%"),
        "time": f"{agent.seconds:.1f} s",
    }


def _sweep_note(sweep: Sweep) -> str:
    figures = [percent(sweep.mean, sweep.ci95)]
    if final := sweep.estimate("final"):
        figures.append(f"score {with_interval(final)}")
    if learning := sweep.estimate("learning"):
        figures.append(f"learning score {with_interval(learning)}")
    runs = "1 run" if len(sweep.runs) == 1 else f"{len(sweep.runs)} runs"
    return f"{sweep.name}: {', '.join(figures)}, the mean of {runs}."


def _agent_notes(agent: AgentResult) -> list[str]:
    notes = []
    if agent.remapped_actions:
        notes.append(
            f"{agent.remapped_actions:,} illegal actions were remapped to the next legal one, "
            "as under EveryActionLegal"
        )
    if agent.replies:
        notes.append(str(agent.replies))
    if agent.learning and agent.learning.why_no_score:
        notes.append(f"there is no learning score, because {agent.learning.why_no_score}")
    if agent.verdict and agent.verdict.unknown_decisions:
        unknown = agent.verdict.unknown_decisions
        notes.append(f"its regret lacks {unknown:,} choices that were too large for the oracle")
    if agent.hindsight and agent.hindsight.undecided_losses:
        undecided = agent.hindsight.undecided_losses
        notes.append(f"in {undecided:,} lost games the solver found no verdict")
    return notes


def _hindsight_notes(agent: AgentResult) -> list[str]:
    hindsight = agent.hindsight
    if hindsight is None:
        return []
    notes = [f"With all cards seen, {hindsight.winnable_share:.1%} of these deals can be won."]
    if hindsight.undecided_deals:
        notes.append(
            f"{hindsight.undecided_deals:,} more are undecided, and count as not winnable."
        )
    return [*notes, "Hindsight is not regret: a move that lost may have been the best guess."]
