"""The solver's figures in the docs. Times are processor time, with the kernels already compiled.

python benchmarks/solver.py speed | shares
"""

import json
import time
from collections import Counter
from pathlib import Path

import numpy as np
import tyro

from speedgaps_agents import Solver, Task
from speedgaps_agents.evaluation.intervals import wilson
from speedgaps_agents.solver.solver import BUDGET
from speedgaps_agents.workers import Workers
from speedgaps_env import ids
from speedgaps_env._core.files import write_atomically
from speedgaps_env.cards import suit_and_rank
from speedgaps_env.env import SolitaireEnv
from speedgaps_env.errors import require
from speedgaps_env.klondike.notation import cards_of
from speedgaps_env.klondike.rules import COLUMNS, STOCK

BLAKE_AND_GENT = {"Klondike-v0": "90.480% ± 0.116%", "Klondike3-v0": "81.945% ± 0.084%"}
BATCH = 1000


def speed(deals: int = 2000, peer_deals: int = 24) -> None:
    """The time of `solve` on the test deals, and on the first of them that of pyksolve too."""
    for env_id in ids.KLONDIKE:
        env = Task(env_id).make(observation="cards")
        solver = Solver.for_env(env)
        for deal in range(deals, deals + 20):
            solver.solve(_dealt(env, deal))
        seconds, decided, states = np.array([_time(solver, env, deal) for deal in range(deals)]).T
        print(
            f"{env_id}: median {1000 * np.median(seconds):.2f} ms, "
            f"mean {1000 * seconds.mean():.1f} ms; "
            f"decided {np.mean(decided * (seconds <= 0.01)):.1%} within 10 ms, "
            f"{decided.mean():.2%} within the budget; median {np.median(states):,.0f} states"
        )
        if peer_deals and env_id in BLAKE_AND_GENT:  # It has no limit on passes.
            theirs, solved = np.array([_time_pyksolve(env, deal) for deal in range(peer_deals)]).T
            ratio = np.median(theirs) / np.median(seconds[:peer_deals])
            print(
                f"  pyksolve on {peer_deals} deals: median {1000 * np.median(theirs):.0f} ms, "
                f"{ratio:,.0f} times ours; won {solved.sum():.0f}",
                flush=True,
            )


def shares(
    deals: int = 20_000,
    envs: tuple[str, ...] = tuple(ids.KLONDIKE),
    journal: Path = Path("runs/shares.json"),
    workers: int = 1,
) -> None:
    """The share of the test deals that can be won. Batches in `journal` are not solved again."""
    done = json.loads(journal.read_text()) if journal.exists() else {}
    parts = [range(deals)[start : start + BATCH] for start in range(0, deals, BATCH)]
    batches = {f"{env_id} {part} {BUDGET}": (env_id, part) for env_id in envs for part in parts}
    missing = [name for name in batches if name not in done]
    counted = Workers(workers).map(_count, map(batches.get, missing))
    for name, counts in zip(missing, counted, strict=True):
        done[name] = counts
        write_atomically(journal, json.dumps(done))

    for env_id in envs:
        names = [name for name, batch in batches.items() if batch[0] == env_id]
        counts = sum((Counter(done[name]) for name in names), Counter())
        # Undecided deals count as lost at the lower end, and as won at the upper.
        low = wilson(counts["won"], deals)[0]
        high = wilson(counts["won"] + counts["undecided"], deals)[1]
        print(f"{env_id}: {counts['won'] / deals:.3%} ({low:.3%} to {high:.3%}), {dict(counts)}")
        if env_id in BLAKE_AND_GENT:
            print(f"  Blake and Gent: {BLAKE_AND_GENT[env_id]}")


def _count(batch: tuple[str, range]) -> Counter[str]:
    """Each win counts only once the env has played it."""
    env = Task(batch[0]).make(observation="cards", on_illegal="raise")
    counts = Counter[str]()
    solver = Solver.for_env(env)
    for deal in batch[1]:
        solution = solver.solve(_dealt(env, deal))
        if sum(env.step(action)[1] for action in solution.actions) != bool(solution.winnable):
            raise AssertionError(f"the line for deal {deal} of {batch[0]} does not win")
        counts[{True: "won", False: "lost", None: "undecided"}[solution.winnable]] += 1
    return counts


def _dealt(env: SolitaireEnv, deal: int) -> bytes:
    env.reset(options={"deal": deal})
    return env.get_state()


def _time(solver: Solver, env: SolitaireEnv, deal: int) -> tuple[float, bool, int]:
    snapshot = _dealt(env, deal)
    started = time.process_time()
    solution = solver.solve(snapshot)
    return time.process_time() - started, solution.winnable is not None, solution.states


def _time_pyksolve(env: SolitaireEnv, deal: int) -> tuple[float, bool]:
    """Its quickest search, `solve_fast`, with its defaults."""
    env.reset(options={"deal": deal})
    columns = [cards_of(env.state, column) for column in range(COLUMNS)]
    deck = [column[row] for row in range(COLUMNS) for column in columns[row:]]
    deck += cards_of(env.state, STOCK)[::-1]
    game = require("pyksolve.solver", "bench").Solitaire()
    game.draw_count = int(env.state.draw)
    game.load_solitaire("".join(f"{rank:02}{suit + 1}" for suit, rank in map(suit_and_rank, deck)))
    game.reset_game()
    started = time.process_time()
    result = game.solve_fast()
    return time.process_time() - started, result.name.startswith("Solved")


if __name__ == "__main__":
    tyro.extras.subcommand_cli_from_dict({"speed": speed, "shares": shares})
