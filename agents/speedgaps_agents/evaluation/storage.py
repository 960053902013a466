"""Evaluations as JSON files: every game for us, and the table's figures for other programs."""

import json
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np

from speedgaps_agents import _migrations
from speedgaps_agents._io.documents import checking, parse_document
from speedgaps_agents.evaluation import records
from speedgaps_agents.evaluation.protocol import CHOSEN, FIRST_DEAL
from speedgaps_agents.evaluation.results import AgentResult, lead_of
from speedgaps_agents.evaluation.sweeps import listed_sweeps
from speedgaps_agents.task import Task
from speedgaps_env._core.files import is_gzip, write_atomically
from speedgaps_env._core.state import checked_deals
from speedgaps_env.errors import InputError

FORMAT = 3

MAX_BYTES = 2**31
_ANY_FILE_MAY_EXPAND_TO = 2**25
_MAX_EXPANSION = 100
"""Real results shrink by a factor of 30 at most."""
_MAX_PARTS = 2_000_000
"""The lists, objects and quotation marks of a file. Each costs far more memory than a number."""

_SHARED_FIELDS = "task", "suite", "protocol", "num_games"
"""What all agents of an evaluation have in common. A file holds it once."""
_VERDICT_FIGURES = "regret", "estimate", "estimate_ci95", "optimal_share", "unknown_decisions"
_HINDSIGHT_FIGURES = (
    "winnable_share",
    "undecided_deals",
    "won_of_winnable",
    "won_of_winnable_ci95",
    "lost_by_a_move",
    "left_winnable",
    "undecided_losses",
)

Document = dict[str, Any]


class Contents(NamedTuple):
    """What a file holds of one evaluation."""

    agents: list[AgentResult]
    seed: int
    versions: dict[str, str]
    partial: bool


# Saving


def save(found: Contents | list[Contents], path: Path) -> None:
    """Write one evaluation, or those of several ids."""
    if isinstance(found, Contents):
        document = _document(found)
    else:
        document = {"format": FORMAT, "evaluations": [_document(one) for one in found]}
    write_atomically(path, _laid_out(document) + "\n")


def _document(contents: Contents) -> Document:
    first = contents.agents[0]
    is_chosen = first.suite == CHOSEN and first.games is not None
    return {
        "format": FORMAT,
        "env": first.task.env,
        "rules": first.task.game.rules,
        "suite": first.suite,
        "games": first.num_games,
        "deals": first.games["deal"].tolist() if is_chosen else None,  # type: ignore[index]
        "seed": contents.seed,
        "protocol": first.protocol,
        "partial": contents.partial,
        "scale": first.scale,
        "versions": contents.versions,
        "optimum": first.verdict.optimum if first.verdict else None,
        "agents": [_figures(agent, first) | _fields(agent) for agent in contents.agents],
        "sweeps": [
            {"name": sweep.name, "runs": [run.name for run in sweep.runs]}
            | _attributes(sweep, ["mean", "ci95", "normalized_score"])
            for sweep in listed_sweeps(contents.agents)
        ],
    }


def _figures(agent: AgentResult, first: AgentResult) -> Document:
    """What follows from the fields. It is there for other programs, and is never read back."""
    figures = _attributes(agent, ["name", "meets_protocol", "normalized_score"])
    if agent.num_games:
        figures |= _attributes(agent, ["wins", "win_rate", "ci95"])
        figures["difference"], figures["difference_ci95"] = lead_of(agent, first)
    if agent.verdict:
        figures |= _attributes(agent.verdict, _VERDICT_FIGURES)
    if agent.hindsight:
        figures |= _attributes(agent.hindsight, _HINDSIGHT_FIGURES)
    return figures


def _fields(agent: AgentResult) -> Document:
    fields = records.to_json(agent)
    for name in _SHARED_FIELDS:
        del fields[name]
    if agent.games is not None:
        del fields["by_deal"]["deal"]
    if agent.replies:
        fields["replies"]["unreadable_share"] = agent.replies.unreadable_share
    if agent.learning:
        fields["learning"] |= _attributes(agent.learning, ["score", "regret"])
    return fields


def _attributes(owner: object, names: Sequence[str]) -> Document:
    return {name: getattr(owner, name) for name in names}


def _laid_out(value: Any, indent: str = "") -> str:
    """JSON with a line for each key, so that a column of 10,000 deals is one line."""
    if isinstance(value, dict):
        inner = indent + "  "
        lines = [f"{inner}{json.dumps(key)}: {_laid_out(value[key], inner)}" for key in value]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[" + ", ".join(_laid_out(item, indent) for item in value) + "]"
    return json.dumps(value, separators=(",", ":"))


# Loading


class _Header(msgspec.Struct):
    env: str
    rules: Document
    suite: Literal["test", "validation", "chosen"]
    games: int
    deals: list[int] | None
    seed: int
    protocol: int
    partial: bool
    versions: dict[str, str]
    agents: Annotated[list[Document], msgspec.Meta(min_length=1)]


def load(path: Path) -> Contents | list[Contents]:
    """The inverse of `save`, for a file of any format."""
    document = parse_document(_read(path), Document, range(1, FORMAT + 1), path)
    with checking(path):
        if "evaluations" not in document:
            return _contents(document)
        several = msgspec.convert(document["evaluations"], list[Document])
        return [_contents(one) for one in several]


def _read(path: Path) -> bytes:
    """A file's text. What is too large to be a result is refused before it takes time or memory."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than 2 GiB, the limit for results")
        text = path.read_bytes()
        if is_gzip(path):
            text = _expanded(path, text)
    except (OSError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    if text.count(b"[") + text.count(b"{") + text.count(b'"') > _MAX_PARTS:
        raise InputError(
            f"{path} has more than {_MAX_PARTS:,} lists, objects and texts, the limit for results"
        )
    return text


def _expanded(path: Path, packed: bytes) -> bytes:
    limit = min(max(_ANY_FILE_MAY_EXPAND_TO, _MAX_EXPANSION * len(packed)), MAX_BYTES)
    expander = zlib.decompressobj(16 + zlib.MAX_WBITS)  # 16 asks for gzip's header.
    text = expander.decompress(packed, limit + 1)
    if len(text) > limit:
        raise InputError(
            f"{path} expands to more than {limit:,} bytes, the limit for results of its size"
        )
    if not expander.eof:
        raise InputError(f"cannot read {path}: it is cut short")
    return text


def _contents(document: Document) -> Contents:
    header = msgspec.convert(_migrations.evaluation(document), _Header)
    task = Task.of(header.env, header.rules)
    shared = dict(
        zip(_SHARED_FIELDS, (task, header.suite, header.protocol, header.games), strict=True)
    )
    agents = [
        records.from_json(_with_deals(agent, header) | shared, AgentResult)
        for agent in header.agents
    ]
    if len({(agent.verdict is None, agent.hindsight is None) for agent in agents}) > 1:
        raise ValueError("the oracle or the solver judged only some of its agents")
    return Contents(agents, header.seed, header.versions, header.partial)


def _with_deals(agent: Document, header: _Header) -> Document:
    by_deal = msgspec.convert(agent.get("by_deal"), dict[str, list[Any]] | None)
    if by_deal is None:
        return agent
    if header.suite == CHOSEN:
        deals = checked_deals(header.deals)
    else:
        deals = FIRST_DEAL[header.suite] + np.arange(len(by_deal.get("won", [])))
    return agent | {"by_deal": by_deal | {"deal": deals}}
