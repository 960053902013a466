"""The solver as users call it: a snapshot in, a verdict and a line out."""

from collections import deque
from dataclasses import dataclass
from typing import Any, Self

import gymnasium
import numpy as np

from speedgaps_agents.solver.depth_first import UNDECIDED, new_workspace, search
from speedgaps_agents.solver.line import MAX_ACTIONS, play_line
from speedgaps_env._core import snapshot
from speedgaps_env._core.base_env import base_env_of
from speedgaps_env._core.state import LOST, PLAYING, WON
from speedgaps_env._core.threads import ForkSafeLock
from speedgaps_env._jit import Records
from speedgaps_env.errors import InputError, brief, whole_number
from speedgaps_env.game import Game
from speedgaps_env.klondike import encoding
from speedgaps_env.klondike.env import Klondike
from speedgaps_env.klondike.rules import CARDS, NO_LIMIT

BUDGET = 5_000_000
MAX_BUDGET = 100_000_000

_FIRST_TRY = 10_000  # Enough for most positions, in a table that fits the processor's cache.
_MOST_OPENINGS = 2_000  # The positions that a line in a hurry may start from.


@dataclass(frozen=True)
class Solution:
    """What the solver found, with every card seen.

    Args:
        winnable: Whether the cards allow a win, whatever the game's `patience`. It is None if the
            budget ran out first.
        actions: The plain id's actions that win from the position, not by the shortest way. The
            list is empty if the episode is over, or if no win was found that `patience` allows.
        states: How much of the budget the answer took.
    """

    winnable: bool | None
    actions: list[int]
    states: int


class Solver:
    """Says whether a Klondike position can be won with all cards seen, and how.

    Args:
        game: The rules, which are an env's `unwrapped.game`.
        budget: The most states that one `solve` visits. Each takes 24 bytes of memory.
    """

    def __init__(self, game: Klondike, budget: int = BUDGET) -> None:
        if not isinstance(game, Klondike):
            named = game if isinstance(game, Game) else brief(game)
            raise InputError(f"the Solver is for Klondike, not for {named}")
        self.game = game
        self.budget = whole_number("budget", budget, 1, MAX_BUDGET)
        self._work = new_workspace(self.budget)
        self._actions = np.empty(MAX_ACTIONS, np.uint8)
        self._states = 0
        self._lock = ForkSafeLock()  # The kernels run without the GIL.

    @classmethod
    def for_env(cls, env: gymnasium.Env[Any, Any], budget: int = BUDGET) -> Self:
        """The solver for the rules of a Klondike env, whose `step` takes a solution's actions.

        An env that numbers its actions otherwise is refused, such as that of a features id.
        """
        game: Any = base_env_of(env).game
        solver = cls(game, budget)
        actions = getattr(env, "single_action_space", env.action_space)
        if actions != gymnasium.spaces.Discrete(game.num_actions):
            raise InputError(
                f"a solution is made of the plain id's {game.num_actions} actions, which this env "
                "does not take. Solve on the plain id without wrappers that change its actions, "
                "or use Solver(env.unwrapped.game) for verdicts alone"
            )
        return solver

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.game, self.budget)

    def solve(self, state: bytes) -> Solution:
        """Solve a snapshot from `get_state()`. The same snapshot always gets the same answer."""
        root = self.game.new_states(1)
        snapshot.restore(self.game, root, state)
        with self._lock:
            self._states = 0
            verdict = self._decide(root)
            actions = []
            if verdict == WON and root[0]["result"] == PLAYING and root[0]["placed"] < CARDS:
                actions = self._line(root) or self._line_in_a_hurry(root)
            winnable = None if verdict == UNDECIDED else verdict == WON
            return Solution(winnable, actions, self._states)

    def _decide(self, root: Records) -> int:
        verdict = self._search(root, _FIRST_TRY)
        if verdict != UNDECIDED:
            return verdict
        if self.game.draw != 1 or self.game.passes is not None:
            # Most long searches end in a loss that is quick to prove with every card in reach,
            # and a loss there is a loss under any rules.
            easier = root.copy()
            easier["draw"] = 1
            easier["passes"] = NO_LIMIT
            if self._search(easier, self.budget // 5) == LOST:
                return LOST
        return self._search(root, self.budget)

    def _search(self, root: Records, budget: int) -> int:
        verdict = search(root[0], self._work, min(budget, self.budget - self._states))
        self._states += int(self._work.tally[0]["states"])
        return verdict

    def _line(self, root: Records) -> list[int]:
        """The win just found, if patience lasts to its end."""
        state = root.copy()[0]
        count = play_line(state, self._work, self._actions)
        return self._actions[:count].tolist() if state["placed"] == CARDS else []

    def _line_in_a_hurry(self, root: Records) -> list[int]:
        """A win that starts with one of the quickest ways to make progress, breadth first."""
        if root[0]["idle"] >= self.game.patience:
            return []
        queue: deque[tuple[Records, list[int]]] = deque([(root, [])])
        met: set[bytes] = set()
        while queue and len(met) < _MOST_OPENINGS:
            before, opening = queue.popleft()
            for action in np.flatnonzero(self.game.masks_unchecked(before)[0]).tolist():
                after = before.copy()
                encoding.play(after[0], action)
                cards = after["pile_of"].tobytes() + after["depth_of"].tobytes()
                if cards in met:
                    continue
                met.add(cards)
                if 0 < after[0]["idle"] < self.game.patience:
                    queue.append((after, [*opening, action]))
                elif after[0]["idle"] == 0 and self._decide(after) == WON:
                    rest = self._line(after)
                    if rest or after[0]["placed"] == CARDS:
                        return [*opening, action, *rest]
        return []
