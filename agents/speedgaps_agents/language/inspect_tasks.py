"""The Inspect tasks `speedgaps/puzzles` and `speedgaps/games`. Both use the test deals.

Inspect finds this module through an entry point, and nothing else imports it.
"""

from collections.abc import Callable
from typing import Any

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.event import ModelEvent
from inspect_ai.log import transcript
from inspect_ai.model import ChatMessageUser, ModelOutput, get_model
from inspect_ai.scorer import (
    Metric,
    SampleScore,
    Score,
    Scorer,
    Target,
    ci_wilson,
    mean,
    metric,
    scorer,
    stderr,
)
from inspect_ai.solver import Generate, Solver, TaskState, solver

from speedgaps_agents.language.puzzles import MAX_PUZZLES, MIN_STAKE, NO_MOVE, make_puzzles, reward
from speedgaps_agents.oracle import Oracle, RegretReward, is_cheap
from speedgaps_agents.task import Task
from speedgaps_env._core.state import FIRST_TEST_DEAL
from speedgaps_env._language.replies import UnreadableError, read_reply
from speedgaps_env.errors import true_or_false, whole_number
from speedgaps_env.ids import DEFAULT_ID
from speedgaps_env.wrappers import TextGame

_CUT_OFF = "it was cut off at the token limit"
_FAULTS = "illegal", "unreadable", "cut_off"
"""Why a reply may play no move. At most one applies."""


def _task(function: Callable[..., inspect_ai.Task]) -> Callable[..., inspect_ai.Task]:
    """Register a task as `speedgaps/NAME`.

    Inspect prefixes a name with the package of the task's module, here `speedgaps_agents`, though
    not in an editable install. A function of no module keeps its name in both.
    """
    function.__module__ = ""
    return inspect_ai.task(name=f"speedgaps/{function.__name__}")(function)


@_task
def puzzles(
    count: int = 200,
    env: str = DEFAULT_ID,
    legal_moves: bool = True,
    min_stake: float = MIN_STAKE,
    max_stake: float = 1.0,
    **rules: Any,
) -> inspect_ai.Task:
    """Single decisions, scored by the oracle's values. The arguments are `make_puzzles`' own."""
    rows = make_puzzles(
        count,
        env,
        suite="test",
        legal_moves=legal_moves,
        min_stake=min_stake,
        max_stake=max_stake,
        **rules,
    )
    samples = []
    for row in rows:
        values = row["values"]
        best = [move for move in values if values[move] == max(values.values())]
        prompt = row.pop("prompt")
        samples.append(Sample(prompt, target=best, id=f"deal {row['deal']}", metadata=row))
    return inspect_ai.Task(samples, scorer=move_value())


@scorer(
    metrics=[
        {"best_move": [mean(), ci_wilson()], "reward": [mean(), stderr()]},
        {fault: [mean()] for fault in _FAULTS},
    ]
)
def move_value() -> Scorer:
    """Whether the reply to a puzzle is a best move, its reward, and why it may be no move."""

    async def score(state: TaskState, target: Target) -> Score:
        values = state.metadata["values"]
        found = {"best_move": 0, "reward": NO_MOVE} | dict.fromkeys(_FAULTS, 0)
        if state.output.empty or _is_cut_off(state.output):
            return Score(value=found | {"cut_off": 1}, explanation=_CUT_OFF)
        try:
            move = read_reply(state.output.completion, values)
        except UnreadableError as error:
            return Score(value=found | {"unreadable": 1}, explanation=str(error))
        found["best_move"] = int(move in target.target)
        found["reward"] = reward([move], [values])[0]
        found["illegal"] = int(move not in values)
        return Score(value=found, answer=move, explanation=f"Chances of winning: {values}")

    return score


@_task
def games(
    games: int = 20,
    env: str = DEFAULT_ID,
    legal_moves: bool = True,
    regret: bool | None = None,
    **rules: Any,
) -> inspect_ai.Task:
    """Whole games of `TextGame`, one on each of the first `games` test deals.

    Args:
        env: An env id. `rules` are rule arguments that replace its own.
        legal_moves: Whether the prompts list the legal moves.
        regret: Whether the oracle judges each move. By default it does where that is cheap.
    """
    count = whole_number("games", games, 1, MAX_PUZZLES)
    legal_moves = true_or_false("legal_moves", legal_moves)
    game = Task(env, rules).game
    judged = is_cheap(game) if regret is None else true_or_false("regret", regret)
    metrics = {"won": [mean(), ci_wilson()], "replies": [mean()]}
    if judged:
        metrics["regret"] = [mean(), stderr()]
    deals = range(FIRST_TEST_DEAL, FIRST_TEST_DEAL + count)
    return inspect_ai.Task(
        [Sample(f"deal {deal}", id=f"deal {deal}", metadata={"deal": deal}) for deal in deals],
        solver=play_game(env, rules, legal_moves, judged),
        scorer=game_outcome(),
        metrics=[metrics, share_of_replies()],
    )


@solver
def play_game(env: str, rules: dict[str, Any], legal_moves: bool, regret: bool) -> Solver:
    """Play a sample's deal to its end. The model gets each prompt alone, with no chat history."""
    task = Task(env, rules)
    oracle = Oracle.for_game(task.game) if regret else None

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        plain = task.make_wrapped(observation="cards")
        judged = RegretReward(plain, oracle) if oracle else None
        game = TextGame(judged or plain, legal_moves)
        prompt, info = game.reset(options={"deal": state.metadata["deal"]})
        counts = dict.fromkeys(["replies", *_FAULTS], 0)
        total_reward = 0.0
        terminated = truncated = False
        state.messages.clear()
        try:
            while not (terminated or truncated):
                state.messages.append(ChatMessageUser(content=prompt))
                state.output = await get_model().generate(prompt)
                cut_off = _is_cut_off(state.output)
                step = game.reject(_CUT_OFF) if cut_off else game.step(state.output.completion)
                prompt, earned, terminated, truncated, info = step
                total_reward += earned
                counts["replies"] += 1
                if cut_off:
                    counts["cut_off"] += 1
                elif info["illegal"]:
                    counts["unreadable" if info["unreadable"] else "illegal"] += 1
                state.messages.append(state.output.message)
        finally:  # A game that one of Inspect's limits stops is scored too, as given up.
            outcome: dict[str, float] = {"won": int(info["is_success"]), **counts}
            if judged:
                outcome["regret"] = abs(total_reward + judged.forfeit())
            state.store.set("outcome", outcome)
        return state

    return solve


@scorer(metrics=[])
def game_outcome() -> Scorer:
    """Whether the game was won, its regret, and its counts of replies."""

    async def score(state: TaskState, target: Target) -> Score:
        return Score(value=state.store.get("outcome"))

    return score


@metric
def share_of_replies() -> Metric:
    """For each fault, its share of the replies of all games."""

    def compute(scores: list[SampleScore]) -> dict[str, float]:
        outcomes: list[Any] = [sample.score.value for sample in scores]
        replies = sum(outcome["replies"] for outcome in outcomes) or 1
        return {fault: sum(outcome[fault] for outcome in outcomes) / replies for fault in _FAULTS}

    return compute


def _is_cut_off(output: ModelOutput) -> bool:
    """Whether the latest reply hit a token limit. It may then end in a draft."""
    if output.stop_reason != "unknown":
        return output.stop_reason in ("max_tokens", "model_length")
    # Inspect's Hugging Face provider gives no reason.
    calls = (event for event in reversed(transcript().events) if isinstance(event, ModelEvent))
    limit = next(calls).config.max_tokens
    return bool(limit and output.usage and output.usage.output_tokens >= limit)
