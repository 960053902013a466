"""Which deals can be won."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

import numpy as np

from speedgaps_agents.loading.games import offer_for
from speedgaps_agents.oracle import Oracle, has_oracle
from speedgaps_agents.task import Task
from speedgaps_agents.workers import Workers
from speedgaps_env.errors import InputError

_BATCH = 200


def verdicts(
    task: Task, deals: Sequence[int], budget: int, workers: Workers
) -> Iterator[bool | None]:
    """For each deal in turn, whether it can be won with all cards seen. None is undecided."""
    if offer_for(task.game).solver:
        decide = partial(_by_solver, task, budget)
    elif has_oracle(task.game) and task.game.rules["shuffles"] == 0:
        decide = partial(_by_oracle, task)
    else:
        raise InputError(
            f"nothing decides whether a deal of {task} can be won. That takes a game with a "
            "solver, or one with an oracle and --shuffles 0"
        )
    batches = (deals[start : start + _BATCH] for start in range(0, len(deals), _BATCH))
    return chain.from_iterable(workers.map(decide, batches))


def _by_solver(task: Task, budget: int, deals: Sequence[int]) -> list[bool | None]:
    make_solver, env, found = offer_for(task.game).solver, task.make(observation="cards"), []
    assert make_solver is not None
    solver = make_solver(task.game, budget)
    for deal in deals:
        env.reset(options={"deal": deal})
        found.append(solver.solve(env.get_state()).winnable)
    return found


def _by_oracle(task: Task, deals: Sequence[int]) -> list[bool | None]:
    """With no shuffle to come, every chance is 0 or 1."""
    oracle, env = Oracle.for_game(task.game), task.make(observation="cards")
    values = (oracle.action_values(env.reset(options={"deal": deal})[0]) for deal in deals)
    return [True if 1 in row else None if np.isnan(row).any() else False for row in values]
