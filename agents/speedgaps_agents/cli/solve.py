"""`speedgaps solve`: the best answer that a game has, from its oracle, solver or search."""

import sys
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import tyro
from numpy.typing import NDArray
from tabulate import tabulate

from speedgaps_agents.agent import Agent
from speedgaps_agents.cli import positions
from speedgaps_agents.cli.options import GameOptions, WorkerOptions
from speedgaps_agents.evaluation.hindsight import winnable_deals
from speedgaps_agents.loading import make_agent
from speedgaps_agents.loading.games import offer_for
from speedgaps_agents.oracle import Oracle, has_oracle
from speedgaps_agents.oracle.depth_first import MEMORY
from speedgaps_agents.solver.solver import BUDGET, MAX_BUDGET, Solution
from speedgaps_agents.task import Task
from speedgaps_env._core.state import LAST_DEAL
from speedgaps_env._jit import Bytes
from speedgaps_env.env import SolitaireEnv
from speedgaps_env.errors import InputError, whole_number

_MIB = 2**20
_NAMED_UNDECIDED = 20


@dataclass(kw_only=True)
class Arguments(WorkerOptions, GameOptions):
    """Print the best line, with each move's chance of winning or the solver's verdict."""

    file: Annotated[str | None, tyro.conf.Positional, tyro.conf.arg(metavar="FILE")] = None
    """A file of position text. Without it and without --deal, standard input is read."""
    deal: int | None = None
    """Solve the start of this deal number."""
    winnable: Annotated[tuple[int, int] | None, tyro.conf.arg(metavar="FIRST LAST")] = None
    """List the deals from FIRST to LAST that can be won, one a line, as --deals reads them."""
    memory: int = MEMORY // _MIB
    """The oracle's limit in MiB. Past it, a move's chance is unknown."""
    budget: int = BUDGET
    """The solver's limit in states, of 24 bytes each. Past it, a position is undecided."""


def run(arguments: Arguments) -> None:
    task = arguments.task
    memory = whole_number("--memory", arguments.memory, 1, 2**16) * _MIB
    budget = whole_number("--budget", arguments.budget, 1, MAX_BUDGET)
    if memory != MEMORY and not has_oracle(task.game):
        raise InputError(f"--memory is the oracle's limit, and {task} has no oracle")
    if budget != BUDGET and not offer_for(task.game).solver:
        raise InputError(f"--budget is the solver's limit, and {task} has no solver")
    if arguments.winnable is not None:
        deals = _deals(arguments, *arguments.winnable)
        _list_winnable(deals, winnable_deals(task, deals, budget, arguments.pool))
        return

    game = task.game
    env = task.make(observation="cards")
    observation, _ = env.reset(options=_start(arguments, task))
    print(game.render_text(env.state))
    if game.engine.is_over(env.state):
        print(f"The game is {'won' if _is_won(env) else 'lost'}.")
    elif solver := offer_for(game).solver:
        print(_verdict(env, solver(game, budget).solve(env.get_state())))
    elif has_oracle(game):
        _print_chances(env, observation, Oracle.for_game(game, arguments.pool, memory=memory))
    else:
        print(f"{task} has no oracle, so the chances are unknown and a better line may exist.\n")
        print(_searched_line(env, observation, make_agent("search", game)))


def _start(arguments: Arguments, task: Task) -> dict[str, Any]:
    """The options of the `reset`."""
    if arguments.deal is not None:
        if arguments.file is not None:
            raise InputError("give a position file or --deal, not both")
        return {"deal": arguments.deal}
    file = "-" if arguments.file is None else arguments.file
    if file == "-" and (sys.stdin is None or (arguments.file is None and sys.stdin.isatty())):
        raise InputError("give a position file, a position on standard input, or --deal N")
    position = positions.read(file)
    positions.check(task, position)
    return {"position": position}


def _deals(arguments: Arguments, first: int, last: int) -> range:
    if arguments.file is not None or arguments.deal is not None:
        raise InputError("--winnable names its own deals: leave out the position file and --deal")
    whole_number("the first deal of --winnable", first, 0, LAST_DEAL)
    return range(first, whole_number("the last deal of --winnable", last, first, LAST_DEAL) + 1)


def _list_winnable(deals: range, found: Iterable[bool | None]) -> None:
    """The numbers alone go to standard output, so that it can be saved as it is."""
    count = 0
    undecided = []
    for deal, winnable in zip(deals, found, strict=True):
        if winnable:
            print(deal)
            count += 1
        elif winnable is None:
            undecided.append(str(deal))
    print(f"{count:,} of {len(deals):,} deals can be won.", file=sys.stderr)
    if undecided:
        named = " ".join(undecided[:_NAMED_UNDECIDED])
        if len(undecided) > _NAMED_UNDECIDED:
            named += " ..."
        print(f"{len(undecided):,} more are undecided, and left out: {named}", file=sys.stderr)


def _verdict(env: SolitaireEnv, solution: Solution) -> str:
    if solution.winnable is None:
        return f"Undecided after {solution.states:,} states. A larger --budget may settle it."
    if not solution.winnable:
        return "This game cannot be won, even with all cards seen."
    moves = []
    for action in solution.actions:
        moves.append(env.format_action(action))
        if env.step(action)[2]:
            break
    if not _is_won(env):
        return "The cards allow a win, but patience runs out on the line found. See --patience."
    line = textwrap.fill(f"Winning line: {' '.join(moves)}", 80)
    return f"This game can be won, with all cards seen.\n\n{line}"


def _print_chances(env: SolitaireEnv, observation: Bytes, oracle: Oracle) -> None:
    values = oracle.action_values(observation)
    rows = [(env.format_action(action), _chance(values[action])) for action in _best_first(values)]
    headings = "move", "chance of winning"
    print(tabulate(rows, headings, "plain", disable_numparse=True, colalign=("left", "right")))
    if np.isnan(values).any():
        print("\nThe search ran out of room. A larger --memory may settle what is unknown.")
    print("\n" + _best_line(env, oracle, values))


def _best_first(values: NDArray[np.float64]) -> list[int]:
    """The legal actions, with those of unknown value last."""
    return [int(action) for action in np.argsort(-values, stable=True) if values[action] != -np.inf]


def _chance(value: float) -> str:
    return "unknown" if np.isnan(value) else f"{value:.1%}"


def _best_line(env: SolitaireEnv, oracle: Oracle, values: NDArray[np.float64]) -> str:
    """Play the best known moves on `env` until no card can move, and describe them."""
    title = "Best known line" if np.isnan(values).any() and np.nanmax(values) < 1 else "Best line"
    moves = []
    while not env.state.blocked:
        action = _best_first(values)[0]
        if np.isnan(values[action]):
            return "No line is known."
        moves.append(env.format_action(action))
        values = oracle.action_values(env.step(action)[0])
    return _line_to_the_shuffle(env, title, moves)


def _searched_line(env: SolitaireEnv, observation: Bytes, search: Agent) -> str:
    """Let the search play on `env` until no card can move, and describe its moves."""
    moves = []
    while not env.state.blocked:
        action = int(search(observation[None], env.action_masks()[None])[0])
        moves.append(env.format_action(action))
        observation = env.step(action)[0]
    return _line_to_the_shuffle(env, "Best line found", moves)


def _line_to_the_shuffle(env: SolitaireEnv, title: str, moves: list[str]) -> str:
    if _is_won(env):
        ending = "and the game is won"
    else:
        ending = "then shuffle" if env.state.shuffles else "and the game is lost"
    if not moves:
        return f"{title}: shuffle."
    line = textwrap.fill(f"{title}: {' '.join(moves)}, {ending}.", 80)
    return f"{line}\n\n{env.game.render_text(env.state).rstrip()}"


def _is_won(env: SolitaireEnv) -> bool:
    return bool(env.state.placed == env.state.to_place)
