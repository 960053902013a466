"""The game log: for each game its deal, its actions on the plain id, and its outcome.

Playing gives a log, and all that judges play is a function of one.
"""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from speedgaps_env._core.engine import AUTORESET, SETTINGS, Engine
from speedgaps_env._core.features import FeaturesEngine
from speedgaps_env._core.state import PLAYING
from speedgaps_env._jit import (
    Flags,
    Numbers,
    Record,
    Records,
    kernel,
    named_for,
    record_dtype,
    signed,
    stack_array,
)
from speedgaps_env.errors import InputError
from speedgaps_env.game import Game

OUTCOME = record_dtype(
    ("deal", "i8"),
    ("steps", "i4"),  # The actions that the agent gave.
    ("result", "u1"),  # PLAYING if the rules had not ended the game when play stopped.
    ("placed", "u1"),
    ("cut_off", "?"),  # It is PLAYING and counts as lost: truncated, or given up.
)
_ACTIONS_IN_A_PART = 2**15

Actions = NDArray[np.int16]


class Replay(NamedTuple):
    """The boards of a log's games."""

    before: Records
    """`(actions,)`: the state that each action was played on."""
    illegal: Flags
    """`(actions,)`: whether the rules forbade the action."""
    last: Records
    """`(games,)`: the state in which each game stopped."""


@dataclass(frozen=True)
class GameLog:
    """Games of one variant, each played from the start of its deal."""

    game: Game
    outcomes: Records
    """`(games,)` of `OUTCOME`."""
    lengths: Numbers
    """`(games,)`: how many of `actions` each game has."""
    actions: Actions
    """The plain id's actions, one game after the other."""
    is_step: Flags
    """For each action, whether the agent gave it. A features id plays the others by itself."""
    illegal_loses: bool = False
    """Whether the env had `on_illegal="lose"`."""

    @classmethod
    def of_actions(
        cls, game: Game, outcomes: Records, actions: Any, illegal_loses: bool = False
    ) -> Self:
        """From the steps on a plain id, one game after the other."""
        given = _checked_steps(outcomes, actions, game.num_actions)
        lengths = outcomes["steps"].astype(np.int64)
        return cls(game, outcomes, lengths, given, np.ones(len(given), bool), illegal_loses)

    @classmethod
    def of_slots(cls, game: Game, outcomes: Records, slots: Any) -> Self:
        """From the steps on a features id, one game after the other. Each game has one or more."""
        given = _checked_steps(outcomes, slots, game.features.slots)
        expand = _expand_slots(game.engine, game.features.engine)
        lengths = np.empty(len(outcomes), np.int64)
        room = 8 * len(given)
        while True:
            actions, is_step = np.empty(room, np.int16), np.empty(room, bool)
            count = expand(_new_board(game), outcomes, given, lengths, actions, is_step)
            if count <= room:
                return cls(game, outcomes, lengths, actions[:count], is_step[:count])
            room = count

    @classmethod
    def of_boards(
        cls, game: Game, states: Records, steps: Any, actions: Any, are_slots: bool = False
    ) -> Self:
        """From boards on which play has stopped. A game that the rules had not ended is cut off.

        Args:
            steps: `(games,)`: how many of `actions` each game has.
        """
        outcomes: Any = np.zeros(len(states), OUTCOME)
        for field in "deal", "result", "placed":
            outcomes[field] = states[field]
        outcomes["steps"] = steps
        outcomes["cut_off"] = states["result"] == PLAYING
        return (cls.of_slots if are_slots else cls.of_actions)(game, outcomes, actions)

    @property
    def game_of_action(self) -> Numbers:
        """For each action, the index of its game."""
        return np.repeat(np.arange(len(self.outcomes)), self.lengths)

    def parts(self) -> Iterator[Self]:
        """The log as runs of whole games, each short enough to replay in a few MB."""
        ends = np.cumsum(self.lengths)
        first_game = first_action = 0
        while first_game < len(ends):
            fitting = int(np.searchsorted(ends, first_action + _ACTIONS_IN_A_PART, "right"))
            games = slice(first_game, max(fitting, first_game + 1))
            actions = slice(first_action, int(ends[games.stop - 1]))
            yield replace(
                self,
                outcomes=self.outcomes[games],
                lengths=self.lengths[games],
                actions=self.actions[actions],
                is_step=self.is_step[actions],
            )
            first_game, first_action = games.stop, actions.stop

    def replay(self) -> Replay:
        """Play the games again. One that ends otherwise than the log says is an error."""
        board = _new_board(self.game)
        board.settings["illegal_loses"] = self.illegal_loses
        replay = Replay(
            np.empty(len(self.actions), board.states.dtype),
            np.empty(len(self.actions), bool),
            np.empty(len(self.outcomes), board.states.dtype),
        )
        _replay_games(self.game.engine)(board, self.outcomes, self.lengths, self.actions, replay)
        differs = replay.last["result"] != self.outcomes["result"]
        differs |= replay.last["placed"] != self.outcomes["placed"]
        if differs.any():
            deal = self.outcomes["deal"][differs.argmax()]
            raise InputError(
                f"the actions of deal {deal} do not lead to the logged outcome in {self.game}"
            )
        return replay


def _checked_steps(outcomes: Records, steps: Any, num_actions: int) -> Actions:
    """Kernels check no index, and a log may come from a file."""
    given = np.asarray(steps)
    counts = outcomes["steps"]
    if (counts < 0).any() or counts.sum() != len(given):
        raise InputError("the steps of a log do not add up to those of its games")
    if ((given < 0) | (given >= num_actions)).any():
        raise InputError(f"a log holds an action that is not from 0 to {num_actions - 1}")
    return given.astype(np.int16)


class _Board(NamedTuple):
    """What the engine needs to play one game. Each array has one element, and `deals` has none."""

    states: Records
    autoresets: Records
    settings: Records
    deals: Numbers


def _new_board(game: Game) -> _Board:
    no_deals = np.empty(0, np.int64)
    return _Board(game.new_states(1), np.zeros(1, AUTORESET), np.zeros(1, SETTINGS), no_deals)


@functools.cache
def _replay_games(engine: Engine) -> Callable[..., None]:
    begin, advance = engine.begin, engine.advance

    @kernel
    @named_for(engine.name)
    def replay_games(
        board: _Board, outcomes: Records, lengths: Numbers, actions: Actions, out: Replay
    ) -> None:
        state: Record = board.states[0]
        settings = board.settings[0]
        index = 0
        for game in range(len(outcomes)):
            begin(state, board.autoresets[0], settings, board.deals, outcomes[game].deal, True)
            for _ in range(lengths[game]):
                out.before[index] = state
                out.illegal[index] = advance(state, settings, signed(actions[index]))[1]
                index += 1
            out.last[game] = state

    return replay_games


@functools.cache
def _expand_slots(engine: Engine, features: FeaturesEngine) -> Callable[..., int]:
    begin, is_over, play = engine.begin, engine.is_over, engine.play
    last_action, list_moves, max_moves = engine.last_action, features.list_moves, features.max_moves

    @kernel
    @named_for(engine.name)
    def expand_slots(
        board: _Board,
        outcomes: Records,
        slots: Actions,
        lengths: Numbers,
        actions: Actions,
        is_step: Flags,
    ) -> int:
        """Write as many plain actions as there is room for, and return how many there are."""
        state: Record = board.states[0]
        moves = stack_array(max_moves, np.int64)
        count = step = 0
        for game in range(len(outcomes)):
            deal = outcomes[game].deal
            begin(state, board.autoresets[0], board.settings[0], board.deals, deal, True)
            first, last_step = count, step + outcomes[game].steps
            while True:
                over = is_over(state)
                filled = 0 if over else list_moves(state, moves)
                forced = filled == 1
                if not forced and step == last_step:
                    break
                if over:  # The moves within `reset` ended the game, and a step tells the agent.
                    action = last_action(state)
                else:
                    action = moves[0 if forced else slots[step] % filled]
                    play(state, action)
                if count < len(actions):
                    actions[count] = action
                    is_step[count] = not forced
                count += 1
                step += not forced
            lengths[game] = count - first
        return count

    return expand_slots
