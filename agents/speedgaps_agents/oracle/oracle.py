"""The value of every move, and the agent that plays by it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from speedgaps_agents.agent import BuiltInAgent, Masks
from speedgaps_agents.oracle.classes import class_lengths
from speedgaps_agents.oracle.depth_first import MEMORY, NO_MOVE, Search
from speedgaps_agents.oracle.store import table_for, with_oracle
from speedgaps_agents.oracle.transpositions import UNKNOWN
from speedgaps_agents.oracle.value_table import Table, of_blocked_boards
from speedgaps_agents.workers import Workers
from speedgaps_env._core.base_env import base_env_of
from speedgaps_env._jit import Floats, Numbers, Record, Records, kernel
from speedgaps_env.cards import NO_CARD
from speedgaps_env.errors import InputError, as_array, whole_number
from speedgaps_env.game import Game
from speedgaps_env.gaps import encoding, rules
from speedgaps_env.gaps.env import Gaps

# Along a game, the plain search is quicker up to this many ranks, and needs this many bytes.
_PLAIN_RANKS = 7
_PLAIN_MEMORY = 2**20


class Oracle:
    """The chance of winning after each action, under best play that cannot foresee a shuffle.

    Make one with `for_env` or `for_game`, and keep it for a whole run, because it remembers the
    boards that it has searched. Values depend neither on batching nor on earlier calls.

    Args:
        game: A Gaps game with an ace column.
        workers: They build the table, if it is needed and there is none.
        memory: The most bytes that the search may take.
        table: One to use in place of the most precise table at hand.
    """

    def __init__(
        self,
        game: Game,
        workers: Workers | int | None = None,
        *,
        memory: int = MEMORY,
        table: Table | None = None,
    ) -> None:
        self.game = with_oracle(game)
        self.memory = whole_number("memory", memory, 2**6, 2**36)
        self._workers = Workers.of(workers)
        self._table = table
        self._valuers: dict[bool, _Valuer] = {}  # By whether their search prunes.

    @classmethod
    def for_game(
        cls, game: Game, workers: Workers | int | None = None, *, memory: int = MEMORY
    ) -> Self:
        """The oracle of an env's `unwrapped.game`. If it needs a new table, `workers` build it."""
        return cls(game, workers, memory=memory)

    @classmethod
    def for_env(cls, env: Any, *, memory: int = MEMORY) -> Self:
        """The oracle of a single or a vector env, wrapped or not."""
        return cls(base_env_of(env).game, memory=memory)

    @property
    def table(self) -> Table:
        """The sampled values of blocked boards. It is found, or built, when first needed."""
        if self._table is None:
            self._table = table_for(self.game, self._workers)
            self._valuers.clear()  # They were made without it.
        return self._table

    @property
    def optimum(self) -> float:
        """The chance that best play wins a fresh deal."""
        return self.table.optimum

    @property
    def optimum_error(self) -> float:
        """The standard error of `optimum`, raised so that its 95% interval grows by its bias."""
        return self.table.optimum_error

    def action_values(self, observations: ArrayLike) -> Floats:
        """`(num_actions,)` for one observation in either encoding, or `(batch, num_actions)`.

        An illegal action has -inf, and one whose search is past the memory limit has NaN.
        """
        given = as_array("observations", observations)
        if given.ndim == 1:
            return self.action_values(given[None])[0]
        return self.values_of_states(self.game.to_states(given))

    def action_errors(self, observations: ArrayLike) -> Floats:
        """The standard error of each of `action_values`, in the same shape.

        It is 0 for an illegal action, a certain win and a certain loss, and NaN for an unknown.
        """
        given = as_array("observations", observations)
        if given.ndim == 1:
            return self.action_errors(given[None])[0]
        states = self.game.to_states(given)
        valuer = self._valuer(states, prune=True)
        return self._by_action(states, valuer.by_gap(states, valuer.errors), illegal=0)

    def values_of_states(self, states: Records) -> Floats:
        """`action_values` for an env's own `(batch,)` states, which need no check.

        It reads only what an observation shows: the cards and the shuffles left.
        """
        valuer = self._valuer(states, prune=True)
        return self._by_action(states, valuer.by_gap(states, valuer.values), illegal=-np.inf)

    def values_along_games(self, states: Records) -> Floats:
        """`(batch, 4)`: the same values, for states that come one game after the other.

        A legal action's value is in column `action % 4`, and a column without one has -inf. For
        the states of a game log, this is up to three times as quick as `values_of_states`.
        """
        plain = self.game.ranks <= _PLAIN_RANKS and self.memory >= _PLAIN_MEMORY
        valuer = self._valuer(states, prune=not plain)
        return valuer.by_gap(states, valuer.values)

    def require_known(self, values: Floats) -> None:
        """Raise `InputError` if any of `values` is unknown: no regret can be stated then."""
        if np.isnan(values).any():
            raise InputError(
                f"a board of {self.game} is too large for the oracle's memory of "
                f"{self.memory:,} bytes, so its regret is unknown. "
                "Use an Oracle.for_env(env, memory=...) with more, or do without regret"
            )

    def _valuer(self, states: Records, prune: bool) -> "_Valuer":
        """Boards with no shuffle left need no table, so none is built for them."""
        table = self.table if states["shuffles"].any() else self._table
        if prune not in self._valuers:
            self._valuers[prune] = _Valuer(self.game, table, self.memory, prune)
        return self._valuers[prune]

    def _by_action(self, states: Records, by_gap: Floats, illegal: float) -> Floats:
        by_action = np.full((len(states), self.game.num_actions), illegal, float)
        _spread_over_actions(states, by_gap, by_action)
        return by_action

    def __getstate__(self) -> dict[str, Any]:
        """Without the boards that it remembers, and with the table, lest each copy build one."""
        table = self.table if self.game.shuffles else self._table
        return vars(self) | {"_table": table, "_valuers": {}, "_workers": Workers()}


class _Valuer:
    """A search, and the values and errors of the blocked boards that it ends in."""

    def __init__(self, game: Gaps, table: Table | None, memory: int, prune: bool) -> None:
        zeros = np.zeros((1, len(class_lengths(game.ranks))))
        self.values = of_blocked_boards(table.means if table else zeros, won=1)
        self.errors = of_blocked_boards(table.errors if table else zeros, won=0)
        self._search = Search(game.ranks, self.values, memory, prune)

    def by_gap(self, states: Records, entries: Floats) -> Floats:
        """`(batch, 4)`: the entry of the best blocked board after each gap's move."""
        classes = self._search.best_classes_by_gap(states)
        found = entries[states["shuffles"][:, None], classes]
        found[classes == NO_MOVE] = -np.inf
        found[classes == UNKNOWN] = np.nan
        return found


@kernel
def _spread_over_actions(states: Records, by_gap: Floats, by_action: Floats) -> None:
    for i in range(len(states)):
        state: Record = states[i]
        if state.blocked:
            by_action[i, encoding.shuffle_action(state)] = by_gap[i, 0]
        for gap in range(rules.GAPS):
            if state.gap_takes[gap] != NO_CARD:
                by_action[i, encoding.action_of(state, state.gap_takes[gap], gap)] = by_gap[i, gap]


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
        states = self.game.to_states_unchecked(observations[has_choice])
        values = self.oracle.values_of_states(states)
        values[np.isnan(values)] = np.finfo(float).tiny
        values[~masks[has_choice]] = -np.inf
        actions[has_choice] = values.argmax(axis=1)
        return actions
