"""The value of every move, and the agent that plays by it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from speedgaps_agents.agent import BuiltInAgent, Masks, Numbers
from speedgaps_agents.oracle.classes import class_lengths
from speedgaps_agents.oracle.search import MEMORY, Search
from speedgaps_agents.oracle.store import find_table, table_for, with_oracle
from speedgaps_agents.oracle.table import DEAL, Table, blocked_values
from speedgaps_agents.oracle.transpositions import UNKNOWN
from speedgaps_agents.workers import Workers
from speedgaps_env._core.batch import Records
from speedgaps_env.errors import InputError, as_array, whole_number
from speedgaps_env.game import Game
from speedgaps_env.gaps.env import Gaps

_HERE = Workers()


class Oracle:
    """The chance of winning after each action, under best play that cannot foresee a shuffle.

    Args:
        table: The values of blocked boards. `for_env` and `for_game` find or build it.
        memory: The most bytes that the search may take.
    """

    def __init__(self, table: Table, memory: int = MEMORY) -> None:
        self._start(table.game, memory, _HERE, table)

    def _start(self, game: Gaps, memory: int, workers: Workers, table: Table | None) -> None:
        self.game, self.memory = game, whole_number("memory", memory, 2**6, 2**36)
        self._workers, self._table = workers, table
        self._search: tuple[Table | None, NDArray[np.float64], Search] | None = None

    @classmethod
    def for_game(
        cls, game: Game, workers: Workers | int | None = None, *, memory: int = MEMORY
    ) -> Self:
        """The oracle of a game. If a question needs a table that is missing, `workers` build it."""
        oracle, gaps = cls.__new__(cls), with_oracle(game)
        oracle._start(gaps, memory, Workers.of(workers), find_table(gaps))
        return oracle

    @classmethod
    def for_env(cls, env: Any, *, memory: int = MEMORY) -> Self:
        """The oracle of a single or a vector env, wrapped or not."""
        return cls.for_game(game_of(env), memory=memory)

    @property
    def table(self) -> Table:
        """The values of blocked boards. A board with no shuffle left needs none of them."""
        if self._table is None:
            self._table = table_for(self.game, self._workers)
        return self._table

    @property
    def optimum(self) -> float:
        """The chance that best play wins a fresh deal."""
        return float(self.table.means[-1, DEAL])

    @property
    def optimum_error(self) -> float:
        """The standard error of `optimum`."""
        return float(self.table.errors[-1, DEAL])

    def action_values(self, observations: ArrayLike) -> NDArray[np.float64]:
        """`(num_actions,)` for one observation in either encoding, or `(batch, num_actions)`.

        An illegal action has -inf, and one whose search is past the memory limit has NaN.
        """
        try:
            given = np.asarray(observations)
        except ValueError:
            raise InputError("the observations of a batch must be of one length") from None
        if given.ndim == 1:
            return self.action_values(given[None])[0]
        return self.values_of_states(self.game.to_states(given))

    def action_errors(self, observations: ArrayLike) -> NDArray[np.float64]:
        """The standard error of each of `action_values`, in the same shape.

        It is 0 for an illegal action, a certain win and a certain loss, and NaN for an unknown.
        """
        given = as_array("observations", observations)
        if given.ndim == 1:
            return self.action_errors(given[None])[0]
        states = self.game.to_states(given)
        errors = np.zeros((len(states), self.game.num_actions))
        _, search = self._search_by(self.table)
        boards, actions, classes = search.best_classes_by_action(states)
        blocked = blocked_values(self.table.errors)
        blocked[:, -1] = 0
        found = blocked[states["shuffles"][boards], classes]
        errors[boards, actions] = np.where(classes == UNKNOWN, np.nan, found)
        return errors

    def require_known(self, values: NDArray[np.float64]) -> None:
        """Raise `InputError` if any of `values` is unknown: no regret can be stated then."""
        if np.isnan(values).any():
            raise InputError(
                f"a board of {self.game} is too large for the oracle's memory of "
                f"{self.memory:,} bytes, so its regret is unknown. "
                "Use an Oracle.for_env(env, memory=...) with more, or do without regret"
            )

    def values_of_states(self, states: Records) -> NDArray[np.float64]:
        """`action_values` for an env's own `(batch,)` states, which need no check.

        It reads only what an observation shows: the cards and the shuffles left.
        """
        blocked, search = self._search_by(self.table if states["shuffles"].any() else self._table)
        boards, actions, classes = search.best_classes_by_action(states)
        found = blocked[states["shuffles"][boards], classes]
        values = np.full((len(states), self.game.num_actions), -np.inf)
        values[boards, actions] = np.where(classes == UNKNOWN, np.nan, found)
        return values

    def _search_by(self, table: Table | None) -> tuple[NDArray[np.float64], Search]:
        if (made := self._search) is None or made[0] is not table:
            no_means = np.zeros((1, len(class_lengths(self.game.ranks))))
            blocked = blocked_values(table.means if table else no_means)
            made = self._search = table, blocked, Search(self.game.ranks, blocked, self.memory)
        return made[1:]

    def __getstate__(self) -> dict[str, Any]:
        """Without the boards that it remembers, and with the table, lest each copy build one."""
        table = self.table if self.game.shuffles else self._table
        return vars(self) | {"_table": table, "_search": None, "_workers": _HERE}


@dataclass(frozen=True)
class OracleAgent(BuiltInAgent):
    """Plays the first of the best actions. One of unknown value beats only a certain loss."""

    oracle: Oracle

    @property
    def game(self) -> Gaps:  # type: ignore[override]
        return self.oracle.game

    def choose(self, observations: NDArray[np.int8], masks: Masks) -> Numbers:
        actions = np.argmax(masks, axis=1)
        has_choice = np.count_nonzero(masks, axis=1) > 1
        values = self.oracle.action_values(observations[has_choice])
        values[np.isnan(values)] = np.finfo(float).tiny
        actions[has_choice] = np.where(masks[has_choice], values, -np.inf).argmax(axis=1)
        return actions


def game_of(env: Any) -> Any:
    """An env's game. For what is none of our envs: the thing itself, to be named in the error."""
    env = getattr(env, "unwrapped", env)
    if hasattr(env, "game") or not hasattr(env, "get_attr"):
        return getattr(env, "game", env)
    try:
        return env.get_attr("game")[0]  # Gymnasium's and SB3's vectors of single envs.
    except AttributeError:
        return env
