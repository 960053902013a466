"""A single env whose observations are prompts, and whose actions are a language model's replies."""

import hashlib
import string
from collections.abc import Iterator, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector.utils import read_from_shared_memory

from speedgaps_env._core.base_env import ForwardsSettings
from speedgaps_env._core.inputs import Info
from speedgaps_env._jit import Bytes
from speedgaps_env._language.replies import HOW_TO_ANSWER, read_reply
from speedgaps_env.env import SolitaireEnv
from speedgaps_env.errors import (
    IllegalActionError,
    InputError,
    brief,
    true_or_false,
    whole_number,
)
from speedgaps_env.game import Game

Step = tuple[str, float, bool, bool, Info]

_MAX_PROMPT = 4096
_MAX_RETRIES = 100
_TASK = (
    "You are playing a solitaire card game. Moves that leave no choice are played for you. "
    "Choose the one move that gives the best chance of winning."
)


def digest(cards: Bytes, *salt: int) -> int:
    """A number that looks random, and that an observation fixes on every platform."""
    return int.from_bytes(hashlib.blake2s(cards.tobytes() + repr(salt).encode()).digest())


class View:
    """A board in words. It is made from a `"cards"` observation, so nothing hidden gets in."""

    def __init__(self, game: Game, cards: Bytes) -> None:
        states = game.to_states(cards[None])
        self.game = game
        self.state = states[0]
        actions = np.flatnonzero(game.masks_unchecked(states)[0]).tolist()
        # In the order of their numbers, the last move is the best more often than the first.
        actions.sort(key=lambda action: digest(cards, action))
        self.moves = {game.format_action(self.state, action): action for action in actions}
        """The legal actions, by name."""

    def prompt(self, legal_moves: bool, feedback: str = "") -> str:
        rules = "\n".join(f"- {rule}" for rule in self.game.describe_rules(self.state))
        paragraphs = [_TASK, f"Rules:\n{rules}", self.game.describe_board(self.state)]
        if legal_moves or len(self.moves) == 1:
            paragraphs.append(f"Legal moves: {', '.join(self.moves)}")
        if feedback:
            paragraphs.append(feedback)
        paragraphs.append(f"You may think first. {HOW_TO_ANSWER}.")
        return "\n\n".join(paragraphs)


class TextGame(ForwardsSettings, gymnasium.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Makes the observation a prompt, and the action a language model's reply to it.

    A reply must end with its move, in `<answer>` tags or a LaTeX box, or be nothing but the move.
    One that gives no legal move changes nothing, and the next prompt says why. Moves that leave no
    choice are played for the model.

    The info gains `move`, the name of the move that the reply played; `reason`, why it played none;
    and `unreadable`, whether it named none at all.

    Args:
        legal_moves: Whether the prompt lists the legal moves.
        retries: The further tries at one move. When they are used up, the game is lost. Directly
            around `RegretReward`, that costs all the chance of winning that was left.
    """

    def __init__(
        self, env: gymnasium.Env[Any, Any], legal_moves: bool = True, retries: int = 2
    ) -> None:
        solitaire = getattr(env, "unwrapped", env)
        if not isinstance(solitaire, SolitaireEnv) or solitaire.has_slots:
            raise InputError(f"TextGame takes a single env of a plain id, not {brief(solitaire)}")
        if not isinstance(env.action_space, spaces.Discrete):
            raise InputError(f"the env must have Discrete actions, not {env.action_space}")
        # Giving up is no step, so a wrapper in between would neither see it nor scale its cost.
        if env.has_wrapper_attr("forfeit") and not hasattr(env, "forfeit"):
            raise InputError(
                "TextGame must be directly around RegretReward, to charge for a game that is given "
                f"up. Move {type(env).__name__} inside RegretReward, or outside TextGame if it "
                "changes or records rewards"
            )
        self.legal_moves = true_or_false("legal_moves", legal_moves)
        self.retries = whole_number("retries", retries, 0, _MAX_RETRIES)
        RecordConstructorArgs.__init__(self, legal_moves=self.legal_moves, retries=self.retries)
        gymnasium.Wrapper.__init__(self, env)
        self.observation_space = _Prompts(_MAX_PROMPT, charset=string.printable)
        self.action_space = _Replies(80, min_length=0, charset=string.printable)
        self._solitaire = solitaire
        self._info: Info = {}
        self._pending_reward = 0.0
        self._failures = 0
        self._terminated = self._truncated = False

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[str, Info]:
        _, self._info = self.env.reset(seed=seed, options=options)
        self._pending_reward = 0.0
        self._failures = 0
        self._terminated = self._truncated = False
        # Only a step can end an episode, so a last move is left to the model, choice or not.
        while (action := self._forced_action()) is not None and not self._would_end(action):
            self._play(action)
        self._truncated = False
        prompt, _, _, _, info = self._outcome()
        return prompt, info

    def step(self, action: str) -> Step:
        if not isinstance(action, str):
            raise InputError(f"TextGame's action is a reply, as text, not {brief(action)}")
        self._require_game()
        if self._is_over:
            return self._outcome()
        try:
            move, chosen = self._read(action)
        except InputError as error:
            return self.reject(str(error), unreadable=not isinstance(error, IllegalActionError))
        self._play(chosen)
        while (forced := self._forced_action()) is not None:
            self._play(forced)
        reward = self._pending_reward
        self._pending_reward = 0.0
        self._failures = 0
        return self._outcome(reward, move=move)

    def reject(self, reason: str, unreadable: bool = True) -> Step:
        """In place of `step`: use up a try and play nothing, as for a reply that was cut off.

        The next prompt gives the model `reason`. The info reports it, and `unreadable`.
        """
        self._require_game()
        if self._is_over:
            return self._outcome()
        self._failures += 1
        self._terminated = self._failures > self.retries
        reward = 0.0
        if self._terminated:
            self._solitaire._note_giving_up()
            if hasattr(self.env, "forfeit"):
                reward = self._pending_reward + self.env.forfeit()
        return self._outcome(reward, reason=reason, unreadable=unreadable)

    @property
    def _is_over(self) -> bool:
        return self._terminated or self._truncated

    def _require_game(self) -> None:
        if not self._info:
            raise ResetNeeded("there is no game yet: call reset() first")

    def _view(self) -> View:
        game = self._solitaire.game
        return View(game, game.observe_unchecked(np.array([self._solitaire.state]))[0])

    def _read(self, reply: str) -> tuple[str, int]:
        """The name and the number of the legal action that `reply` gives."""
        view = self._view()
        action = view.game.parse_action(view.state, read_reply(reply, view.moves))
        if action not in view.moves.values():
            raise IllegalActionError(view.game.why_illegal(view.state, action))
        return view.game.format_action(view.state, action), action

    def _play(self, action: int) -> None:
        _, reward, self._terminated, self._truncated, self._info = self.env.step(action)
        self._pending_reward += float(reward)

    def _forced_action(self) -> int | None:
        mask = self._solitaire.action_masks()
        if self._is_over or mask.sum() != 1:
            return None
        return int(mask.argmax())

    def _would_end(self, action: int) -> bool:
        engine = self._solitaire.game.engine
        state = self._solitaire.state.copy()
        if not engine.is_over(state):
            engine.play(state, action)
        return bool(engine.is_over(state))

    def _outcome(
        self, reward: float = 0.0, move: str = "", reason: str = "", unreadable: bool = False
    ) -> Step:
        info = self._info | {
            "action_mask": self._info["action_mask"].copy(),
            "illegal": bool(reason),
            "unreadable": unreadable,
            "move": move,
            "reason": reason,
        }
        return self._prompt(reason), reward, self._terminated, self._truncated, info

    def _prompt(self, reason: str) -> str:
        view = self._view()
        feedback = f"Your last reply was not played: {reason}. " if reason else ""
        if self._is_over:
            result = "won" if self._info["is_success"] else "lost"
            ending = f"The game is {result if self._terminated else 'cut off'}."
            return f"{view.game.describe_board(view.state)}\n\n{feedback}{ending}"
        if reason:
            feedback += f"Tries left before you lose: {self.retries + 1 - self._failures}."
        return view.prompt(self.legal_moves, feedback)


class _Replies(spaces.Text):
    """Any text. The length and the characters bound only what `sample` draws."""

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)


class _Prompts(spaces.Text):
    """Text that an `AsyncVectorEnv` can pass through shared memory."""


@read_from_shared_memory.register(_Prompts)
class _SharedPrompts(Sequence[str]):
    """A live view of the prompts in shared memory.

    `AsyncVectorEnv` reads that memory once, before any reset, and then returns deep copies of what
    it read. For a plain `Text` space, that is a tuple of strings which never change.
    """

    def __init__(self, space: _Prompts, shared_memory: Any, n: int = 1) -> None:
        self._space = space
        self._memory = shared_memory
        self._count = n

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[str]:
        read_text = read_from_shared_memory.dispatch(spaces.Text)
        return iter(read_text(self._space, self._memory, self._count))

    def __getitem__(self, index: Any) -> Any:
        return tuple(self)[index]

    def __deepcopy__(self, memo: Any) -> tuple[str, ...]:
        return tuple(self)
