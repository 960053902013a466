"""A single env that speaks in prompts and listens to replies."""

import string
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from gymnasium.utils import RecordConstructorArgs

from speedgaps_env._language.prompts import View
from speedgaps_env._language.replies import read_reply
from speedgaps_env.env import SolitaireEnv
from speedgaps_env.errors import (
    IllegalActionError,
    InputError,
    brief,
    true_or_false,
    whole_number,
)

Info = dict[str, Any]
_MAX_PROMPT, _MAX_RETRIES = 4096, 100


class _AnyText(spaces.Text):
    """Its length and its characters bound only what `sample` draws."""

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)


class TextGame(gymnasium.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Makes the observation a prompt, and the action a language model's reply to it.

    Moves that leave no choice are played for the model. A reply that names no legal move changes
    nothing, and the next prompt says why. The info gains `move`, the name of the move that the
    reply played; `reason`, why it played none; and `unreadable`, whether it named none at all.

    Args:
        legal_moves: Whether the prompt lists them.
        retries: The further tries at one move. When they are used up, the game is lost.
    """

    def __init__(
        self, env: gymnasium.Env[Any, Any], legal_moves: bool = True, retries: int = 2
    ) -> None:
        solitaire = getattr(env, "unwrapped", env)
        if not isinstance(solitaire, SolitaireEnv) or solitaire.has_slots:
            raise InputError(f"TextGame takes a single env of a plain id, not {brief(solitaire)}")
        if not isinstance(env.action_space, spaces.Discrete):
            raise InputError(f"the env must have Discrete actions, not {env.action_space}")
        self.legal_moves = true_or_false("legal_moves", legal_moves)
        self.retries = whole_number("retries", retries, 0, _MAX_RETRIES)
        RecordConstructorArgs.__init__(self, legal_moves=self.legal_moves, retries=self.retries)
        gymnasium.Wrapper.__init__(self, env)
        self.observation_space = spaces.Text(_MAX_PROMPT, charset=string.printable)
        self.action_space = _AnyText(80, min_length=0, charset=string.printable)
        self._solitaire = solitaire
        self._info: Info = {}
        self._unpaid, self._failures = 0.0, 0
        self._terminated = self._truncated = False

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[str, Info]:
        _, self._info = self.env.reset(seed=seed, options=options)
        self._unpaid, self._failures = 0.0, 0
        self._terminated = self._truncated = False
        # Only a step can end an episode, so a last move is left to the model, choice or not.
        while (action := self._forced()) is not None and not self._would_end(action):
            self._play(action)
        self._truncated = False
        return self._prompt(), self._described()

    def step(self, action: str) -> tuple[str, float, bool, bool, Info]:
        if not isinstance(action, str):
            raise InputError(f"TextGame's action is a reply, as text, not {brief(action)}")
        if not self._info:
            raise ResetNeeded("there is no game yet: call reset() first")
        move, reward, error = "", 0.0, None
        if not self._is_over:
            try:
                move, number = self._read(action)
            except InputError as found:
                error, self._failures = found, self._failures + 1
                self._terminated = self._failures > self.retries
            else:
                self._play(number)
                while (forced := self._forced()) is not None:
                    self._play(forced)
                reward, self._unpaid, self._failures = self._unpaid, 0.0, 0
        info = self._described(move, error)
        return self._prompt(error), reward, self._terminated, self._truncated, info

    @property
    def _is_over(self) -> bool:
        return self._terminated or self._truncated

    def _view(self) -> View:
        game = self._solitaire.game
        return View(game, game.observe_unchecked(np.array([self._solitaire.state]))[0])

    def _read(self, reply: str) -> tuple[str, int]:
        view = self._view()
        action = view.game.parse_action(view.state, read_reply(reply, view.moves))
        if action not in view.moves.values():
            raise IllegalActionError(view.game.why_illegal(view.state, action))
        return view.game.format_action(view.state, action), action

    def _play(self, action: int) -> None:
        _, reward, self._terminated, self._truncated, self._info = self.env.step(action)
        self._unpaid += float(reward)

    def _forced(self) -> int | None:
        mask = self._solitaire.action_masks()
        return int(mask.argmax()) if mask.sum() == 1 and not self._is_over else None

    def _would_end(self, action: int) -> bool:
        engine, state = self._solitaire.game.engine, self._solitaire.state.copy()
        if not engine.is_over(state):
            engine.play(state, action)
        return bool(engine.is_over(state))

    def _prompt(self, error: InputError | None = None) -> str:
        view = self._view()
        feedback = f"Your last reply was not played: {error}. " if error else ""
        if self._is_over:
            result = "won" if self._info["is_success"] else "lost"
            ending = f"The game is {result if self._terminated else 'cut off'}."
            return f"{view.game.describe_board(view.state)}\n\n{feedback}{ending}"
        if error:
            feedback += f"Tries left before you lose: {self.retries + 1 - self._failures}."
        return view.prompt(self.legal_moves, feedback)

    def _described(self, move: str = "", error: InputError | None = None) -> Info:
        return self._info | {
            "action_mask": self._info["action_mask"].copy(),
            "illegal": error is not None,
            "unreadable": error is not None and not isinstance(error, IllegalActionError),
            "move": move,
            "reason": str(error or ""),
        }
