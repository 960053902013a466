"""A game in progress with its history, whichever way it is shown."""

import random
from functools import cached_property
from typing import NamedTuple

import numpy as np

from speedgaps_agents.agent import Player
from speedgaps_agents.loading import built_in, load_player
from speedgaps_agents.oracle import Oracle, has_oracle
from speedgaps_agents.task import Task
from speedgaps_env._drawing.picture import Picture
from speedgaps_env._jit import Bytes
from speedgaps_env.errors import InputError

_SHORT_DEALS = 1_000_000  # Numbers that a person can remember and pass on.


class _Turn(NamedTuple):
    snapshot: bytes
    observation: Bytes


class Session:
    """One player's games. The agent and the hints see what the player sees, and no more."""

    def __init__(
        self,
        task: Task,
        deal: int | None = None,
        position: str | bytes | None = None,
        player: Player | None = None,
    ) -> None:
        if player is not None:
            player.require_arrays("playing")
        self.task = task
        self.player = player
        self.env = task.make(observation="cards", on_illegal="raise")
        self.has_chances = has_oracle(task.game)
        self.has_hints = self.has_chances or "search" in built_in(task.game)
        self.start(deal, position)

    def start(self, deal: int | None = None, position: str | bytes | None = None) -> None:
        number = random.randrange(_SHORT_DEALS) if deal is None else deal
        observation, _ = self.env.reset(options={"deal": number, "position": position})
        self.deal = number
        self._turns = [_Turn(self.env.get_state(), observation)]
        self._reset_agent()

    def play(self, action: int) -> None:
        if self.over:
            raise InputError("the game is over")
        observation, *_ = self.env.step(action)
        self._turns.append(_Turn(self.env.get_state(), observation))

    def undo(self) -> None:
        """Take a move back. The deal stays the same, so doing it again shows nothing new."""
        if not self.moves_made:
            raise InputError("there is no move to undo")
        self._turns.pop()
        self.env.set_state(self._turns[-1].snapshot)
        self._reset_agent()

    def agents_choice(self) -> int:
        assert self.player is not None
        return self._choice_of(self.player)

    def require_hints(self) -> None:
        if not self.has_hints:
            raise InputError(f"there are no hints in {self.task}, which has no oracle or search")

    def suggestion(self) -> int:
        """The move of the agent `search`, which is the hint where there is no oracle."""
        return self._choice_of(self._search)

    def chances(self) -> dict[int, float]:
        """Each legal action's chance of winning with perfect play; NaN where it is unknown."""
        values = self._oracle.action_values(self._turns[-1].observation)
        return {action: float(values[action]) for action in self.actions}

    def picture(self) -> Picture:
        return self.task.game.render_picture(self.env.state)

    def pictures(self) -> list[Picture]:
        """The game so far, from its first position to this one."""
        pictures = []
        for turn in self._turns:
            self.env.set_state(turn.snapshot)
            pictures.append(self.picture())
        return pictures

    @property
    def actions(self) -> list[int]:
        """The legal actions. A finished game has none."""
        return [] if self.over else np.flatnonzero(self.env.action_masks()).tolist()

    @property
    def moves_made(self) -> int:
        return len(self._turns) - 1

    @property
    def over(self) -> bool:
        return bool(self.task.game.engine.is_over(self.env.state))

    @property
    def verdict(self) -> str:
        """How a finished game went."""
        state = self.env.state
        moves = "1 move" if self.moves_made == 1 else f"{self.moves_made} moves"
        if state.placed == state.to_place:
            return f"Won in {moves}."
        return f"Lost after {moves}, with {state.placed} of {state.to_place} cards placed."

    def _reset_agent(self) -> None:
        """One with a memory cannot take a move back, so it starts afresh from here."""
        if self.player:
            self.player.start(0, np.array([self.deal]))

    def _choice_of(self, player: Player) -> int:
        states = self.task.game.to_states(self._turns[-1].observation[None])
        return int(player.moves(states, np.array([0]))[0])

    @cached_property
    def _search(self) -> Player:
        return load_player("search", "search", self.task.game)

    @cached_property
    def _oracle(self) -> Oracle:
        return Oracle.for_game(self.task.game)
