"""An evaluation as a JSON file: the table's figures for other programs, and every deal for us.

Loading works the figures out again from the deals.
"""

import gzip
import json
import zlib
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct

from speedgaps_agents._io.documents import checking, parse_document
from speedgaps_agents.evaluation import format1
from speedgaps_agents.evaluation.hindsight import UNDECIDED, Hindsight, LosingMove
from speedgaps_agents.evaluation.protocol import Scale
from speedgaps_agents.evaluation.reply_stats import ReplyStats
from speedgaps_agents.evaluation.results import (
    CHOSEN,
    FIRST_DEAL,
    AgentResult,
    Evaluation,
    Evaluations,
    Verdict,
)
from speedgaps_agents.evaluation.rollout import GAME
from speedgaps_agents.oracle.regret import Mistake, RegretStats
from speedgaps_agents.runs import CurvePoint
from speedgaps_agents.task import Task
from speedgaps_env._core.files import is_gzip, write_atomically
from speedgaps_env._core.state import checked_deals
from speedgaps_env.errors import InputError, one_of

FORMAT = 2
MAX_BYTES = 2**31
_Count = Annotated[int, Meta(ge=0, lt=2**31)]
_Rate = Annotated[float, Meta(ge=0, le=1)]


class _Judged(Struct):
    regret: list[Annotated[float, Meta(ge=0, le=100)]]
    by_shuffles: list[float]
    decisions: int
    optimal: int
    unknown: int
    costliest: list[Mistake]
    optimum: _Rate
    optimum_error: float


class _Hindsight(Struct):
    winnable: list[Annotated[int, Meta(ge=UNDECIDED, le=1)]]
    losing_steps: list[Annotated[int, Meta(ge=UNDECIDED, lt=2**31)]]
    examples: list[LosingMove]


class _Deals(Struct):
    """A column for each field of `GAME` but the deal's number."""

    won: list[Annotated[int, Meta(ge=0, le=1)]]
    steps: list[_Count]
    placed: list[Annotated[int, Meta(ge=0, le=127)]]
    illegal_actions: list[_Count]


class _Agent(Struct):
    name: str
    wins: int
    seconds: float
    remapped_actions: int
    sampled: bool
    uses_features: bool
    curve: list[CurvePoint]
    by_deal: _Deals
    judged: _Judged | None
    replies: ReplyStats | None = None
    hindsight: _Hindsight | None = None


class _Evaluation(Struct):
    env: str
    rules: dict[str, Any]
    suite: str
    games: Annotated[int, Meta(ge=1)]
    deals: list[int] | None
    seed: int
    protocol: int
    scale: Scale | None
    versions: dict[str, str]
    agents: Annotated[list[_Agent], Meta(min_length=1)]
    sweeps: list[format1.Runs]
    random: _Agent | str
    random_on_validation: float | None


def save(found: Evaluation | Evaluations, path: Path) -> None:
    if isinstance(found, Evaluation):
        content = _content(found)
    else:
        content = {"format": FORMAT, "evaluations": [*map(_content, found.values())]}
    text = (_laid_out(content) + "\n").encode()
    write_atomically(path, text)


def load(path: Path) -> Evaluation | Evaluations:
    try:
        with (gzip.open if is_gzip(path) else open)(path, "rb") as file:
            text = file.read(MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', 0) or error}") from None
    if len(text) > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES // 2**30} GiB, the limit for results")
    content = parse_document(text, dict[str, Any], (1, FORMAT), path)
    with checking(path):
        if "evaluations" not in content:
            return _evaluation(content)
        several = msgspec.convert(content["evaluations"], list[dict[str, Any]])
        return Evaluations({found.task.env: found for found in map(_evaluation, several)})


def _content(evaluation: Evaluation) -> dict[str, Any]:
    if isinstance(evaluation, format1.Summary):
        return evaluation.content
    agents, random = evaluation.agents, evaluation.random
    return {
        "format": FORMAT,
        "env": evaluation.task.env,
        "rules": evaluation.task.game.rules,
        "suite": evaluation.suite,
        "games": evaluation.games,
        "deals": random.games["deal"].tolist() if evaluation.suite == CHOSEN else None,
        "seed": evaluation.seed,
        "protocol": evaluation.protocol,
        "scale": random.scale,
        "versions": evaluation.versions,
        "optimum": evaluation.optimum,
        "agents": [_figures(evaluation, agent) | _whole(agent) for agent in agents],
        "sweeps": [
            {"name": sweep.name, "runs": [run.name for run in sweep.runs]}
            | _attributes(sweep, "mean ci95 normalized_score")
            for sweep in evaluation.sweeps
        ],
        "random": random.name if any(agent is random for agent in agents) else _whole(random),
        "random_on_validation": evaluation.random_on_validation,
    }


def _figures(evaluation: Evaluation, agent: AgentResult) -> dict[str, Any]:
    figures = _attributes(agent, "name wins win_rate ci95 normalized_score illegal_actions")
    figures["difference"], figures["difference_ci95"] = evaluation.difference(agent)
    if agent.verdict:
        names = "regret estimate estimate_ci95 optimal_share unknown_decisions"
        figures |= _attributes(agent.verdict, names) | {"gap_closed": evaluation.gap_closed(agent)}
    if agent.hindsight:
        names = "winnable_share undecided_deals won_of_winnable won_of_winnable_ci95"
        names += " lost_by_a_move left_winnable undecided_losses"
        figures |= _attributes(agent.hindsight, names)
    return figures


def _whole(agent: AgentResult) -> dict[str, Any]:
    whole = _attributes(agent, "name wins seconds remapped_actions sampled uses_features curve")
    whole["by_deal"] = {name: agent.games[name].astype(int) for name in _Deals.__struct_fields__}
    verdict = agent.verdict
    whole["judged"] = verdict and vars(verdict.stats) | _attributes(
        verdict, "optimum optimum_error"
    )
    if agent.replies:
        whole["replies"] = vars(agent.replies) | _attributes(agent.replies, "unreadable_share")
    if agent.hindsight:
        whole["hindsight"] = _attributes(agent.hindsight, "winnable losing_steps examples")
    return whole


def _attributes(owner: object, names: str) -> dict[str, Any]:
    return {name: getattr(owner, name) for name in names.split()}


def _laid_out(value: Any, indent: str = "") -> str:
    """JSON with a line for each key, so that a column of 10,000 deals is one line."""
    inner = indent + "  "
    if isinstance(value, dict):
        lines = [f"{inner}{json.dumps(key)}: {_laid_out(v, inner)}" for key, v in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[" + ", ".join(_laid_out(item, indent) for item in value) + "]"
    return json.dumps(value, separators=(",", ":"), default=np.ndarray.tolist)


def _evaluation(content: dict[str, Any]) -> Evaluation:
    if content.get("format") == 1:
        return format1.Summary(content)
    saved = msgspec.convert(content, _Evaluation)
    one_of("suite", saved.suite, (*FIRST_DEAL, CHOSEN))
    agents = [_agent(agent, saved) for agent in saved.agents]
    if len({(agent.verdict is None, agent.hindsight is None) for agent in agents}) > 1:
        raise ValueError("the oracle or the solver judged only some of its agents")
    is_named = isinstance(saved.random, str)
    random = format1.named(agents, saved.random) if is_named else _agent(saved.random, saved)
    return Evaluation(
        Task.of(saved.env, saved.rules),
        saved.suite,
        saved.seed,
        agents,
        format1.sweeps_of(agents, saved.sweeps),
        random,
        saved.random_on_validation,
        saved.protocol,
        saved.versions,
    )


def _agent(saved: Any, evaluation: _Evaluation) -> AgentResult:
    columns, judged, verdict = msgspec.structs.asdict(saved.by_deal), saved.judged, None
    lengths = {*map(len, columns.values()), len(judged.regret) if judged else evaluation.games}
    if back := saved.hindsight:
        lengths |= {len(back.winnable), len(back.losing_steps)}
    if lengths != {evaluation.games} or sum(saved.by_deal.won) != saved.wins:
        raise ValueError(f"the deals of {saved.name} do not add up to its games and its wins")
    games = np.zeros(evaluation.games, GAME)
    for name, column in columns.items():
        games[name] = column
    if evaluation.suite == CHOSEN:
        games["deal"] = checked_deals(evaluation.deals).reshape(evaluation.games)
    else:
        games["deal"] = FIRST_DEAL[evaluation.suite] + np.arange(evaluation.games)
    if judged:
        counts = judged.decisions, judged.optimal, judged.unknown, judged.costliest
        stats = RegretStats(np.array(judged.regret), np.array(judged.by_shuffles), *counts)
        verdict = Verdict(stats, judged.optimum, judged.optimum_error, games)
    how = _attributes(saved, "curve remapped_actions sampled uses_features replies")
    if back:
        winnable, steps = np.array(back.winnable, np.int8), np.array(back.losing_steps, np.int32)
        how["hindsight"] = Hindsight(games, winnable, steps, back.examples)
    return AgentResult(saved.name, games, saved.seconds, verdict, scale=evaluation.scale, **how)
