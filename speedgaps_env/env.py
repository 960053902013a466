"""The Gymnasium env that every game shares."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from speedgaps_env._core import inputs, rng, snapshot
from speedgaps_env._core.base_env import RENDER_MODES, BaseEnv
from speedgaps_env._core.batch import ANY_DEAL
from speedgaps_env._core.boards import SEEDS
from speedgaps_env._core.inputs import Info
from speedgaps_env._core.state import FIRST_TRAINING_DEAL, PLAYING, TRAINING_DEALS, WON
from speedgaps_env._jit import Record, specialise
from speedgaps_env.errors import InputError, as_scalar, brief, whole_number

__all__ = ["SolitaireEnv"]

Observation = NDArray[Any]

ASSIGNED = -1
"""Gymnasium's `np_random_seed` when no one seed gives the deals."""
_INT8 = np.dtype(np.int8)  # NumPy makes an array sooner from a dtype than from a type.
_INT64 = np.dtype(np.int64)
_THE_BOARD = np.ones(1, np.bool_)


class SolitaireEnv(BaseEnv, gymnasium.Env[Observation, Any]):
    """One board of a solitaire game: the class of every `gymnasium.make(id).unwrapped`.

    It takes the rule arguments of its `game_class`, and those below. Each can be read back as an
    attribute. `deals` and `render_mode` can also be assigned, and assigning another is an error.

    Args:
        observation: `"onehot"` or `"cards"`. A features id has only `"features"`.
        reward: `"win"`, or `"progress"` to add the change in the share of cards placed.
        on_illegal: `"ignore"`, `"lose"` or `"raise"`.
        first_deal: The lowest deal number that a plain `reset` draws.
        num_deals: How many deals it draws from; by default all from `first_deal` up.
        deals: The deal numbers that it draws from, in place of those two.
        render_mode: `"ansi"`, `"rgb_array"`, `"human"` or None.
    """

    metadata: dict[str, Any] = {"render_modes": RENDER_MODES, "render_fps": 4}  # noqa: RUF012

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.metadata = dict(self.metadata)  # Gymnasium 1.2's vector envs write their mode in it.
        self.observation_space = self._board_space
        self.action_space = self._described_actions()
        self._boards.seed(0, self.np_random_seed % SEEDS)

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        """Start a game. The options are `deal`, a number, and `position`, text or its bytes."""
        options = inputs.options(options, "deal", "position")
        deal = inputs.deal(options["deal"]) if "deal" in options else ANY_DEAL
        from_position = "position" in options
        position = inputs.position(self.game, options["position"]) if from_position else None
        boards = self._boards
        if seed is not None:
            seed = inputs.seed(seed)
            super().reset(seed=seed)
            boards.seed(0, seed % SEEDS)
        elif self._np_random_seed == ASSIGNED:
            boards.seed(0, self.np_random.integers(SEEDS, dtype=np.uint64))
        if position is not None:
            boards.states[:] = position

        observation = np.empty(self._observation_size, self._observation_dtype)
        mask = np.zeros(self._num_actions, _INT8)
        moves = np.empty(self._num_actions, _INT64) if self.has_slots else None
        args = *boards.arrays, deal, not from_position, observation, mask, moves
        if self._reset_kernel is None:
            self._reset_kernel = specialise(self._engine.reset_one, *args)
        deal, placed = self._reset_kernel(*args)
        self._started = True

        if self._recorder is not None:
            self._recorder.note_new_games(boards.states, _THE_BOARD, from_position)
        if "deal" in options:
            self._note_chosen_deals()
        if self._render_mode == "human":
            self.render()
        return observation, _info(mask, moves, deal, placed, illegal=False, won=False)

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        """Play one whole number: an `int`, or an array of one element."""
        if type(action) is not int or not 0 <= action < self._num_actions:
            action = self._checked(action)
        boards = self._boards
        observation = np.empty(self._observation_size, self._observation_dtype)
        mask = np.zeros(self._num_actions, _INT8)
        moves = np.empty(self._num_actions, _INT64) if self.has_slots else None
        args = boards.states, boards.autoresets, boards.settings, action, observation, mask, moves
        if self._step_kernel is None:
            self._require_reset()
            self._step_kernel = specialise(self._engine.step_one, *args)
        if self._refuses_illegal and boards.first_illegal(np.array([action])) == 0:
            raise boards.illegal_action_error(0, action)

        reward, result, deal, placed, illegal = self._step_kernel(*args)
        if self._recorder is not None:
            self._recorder.note_step(boards.states, action)
        if illegal:
            boards.warn_of_illegal_action()
        if self._render_mode == "human":
            self.render()
        info = _info(mask, moves, deal, placed, illegal, result == WON)
        return observation, reward, result != PLAYING, False, info

    def action_masks(self) -> NDArray[np.bool_]:
        """The legal actions, or on a features id the filled slots, as `(num_actions,) bool`."""
        return self._masks()[0]

    def position(self) -> str:
        """The board as text that `reset(options={"position": ...})` reads."""
        return self.game.write_position(self.state)

    def format_action(self, action: int) -> str:
        """The name of an action on this board, such as `3H` or `7H>T3`."""
        return self.game.format_action(self.state, self._checked(action))

    def parse_action(self, text: str) -> int:
        """The action that `text` names on this board."""
        if not isinstance(text, str):
            raise InputError(f"a move's name is text, not {brief(text)}")
        return self.game.parse_action(self.state, text)

    def get_state(self) -> bytes:
        """A snapshot of the game, hidden cards and coming shuffles included."""
        self._require_reset()
        pending_cards = self._boards.autoresets["unpaid"].item()
        return snapshot.take(self.game, self._boards.states, pending_cards)

    def set_state(self, state: bytes, resample: int | None = None) -> None:
        """Restore a snapshot. With a seed as `resample`, redraw all that a player cannot know."""
        seed = None if resample is None else whole_number("resample", resample, 0) % SEEDS
        boards = self._boards
        pending_cards = snapshot.restore(self.game, boards.states, state)
        boards.autoresets["unpaid"] = pending_cards if self.has_slots else 0
        self._started = True
        if seed is not None:
            bits = int(rng.stream(np.uint64(seed), rng.RESAMPLE))
            own: Record = boards.states[0]
            own.deal = FIRST_TRAINING_DEAL + bits % TRAINING_DEALS
            self.game.engine.redraw_unseen(own)
        if self._recorder is not None:
            self._recorder.note_new_games(boards.states, _THE_BOARD, from_position=True)

    @property
    def state(self) -> Record:
        """The live record of the game, as `game`'s methods take it. It is read-only."""
        self._require_reset()
        return self._boards.read_only[0]

    def render(self) -> Any:
        """The board as text or pixels, by `render_mode`. With `"human"` it goes to a window."""
        if self.render_mode is None:
            return None
        self._require_reset()
        fps = self.metadata["render_fps"]
        frames = self._renderer.render(self.render_mode, self._boards.states, fps)
        return None if frames is None else frames[0]

    def close(self) -> None:
        """Close the window and the log, if there is one."""
        self._close()

    def _note_giving_up(self) -> None:
        """A log holds a game that is given up as one that is cut off after an illegal action."""
        if self._recorder is None:
            return
        action = int(self.action_masks().argmin())
        states = self._boards.states.copy()
        self.game.engine.advance(states[0], self._boards.settings[0], action)
        self._recorder.note_step(states, action)
        self._recorder.note_cut_off()

    def _checked(self, action: Any) -> int:
        number = as_scalar(action)
        if type(number) is not int or not 0 <= number < self._num_actions:
            hint = ". parse_action turns a move's name into one" if isinstance(action, str) else ""
            raise InputError(
                f"an action is a whole number from 0 to {self._num_actions - 1}, "
                f"not {brief(action)}{hint}"
            )
        return number


def _info(mask: Any, moves: Any, deal: int, placed: int, illegal: bool, won: bool) -> Info:
    info = {
        "action_mask": mask,
        "deal": deal,
        "placed": placed,
        "illegal": illegal,
        "is_success": won,
    }
    if moves is not None:
        info["moves"] = moves
    return info
