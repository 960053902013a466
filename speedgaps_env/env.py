"""The Gymnasium env that every game shares."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from speedgaps_env._core import rng, snapshot
from speedgaps_env._core.arguments import SharedArguments
from speedgaps_env._core.batch import ANY_DEAL, Bytes
from speedgaps_env._core.boards import RENDER_MODES, SEEDS, Boards, checked_options
from speedgaps_env._core.recorder import Recorder
from speedgaps_env._core.state import FIRST_TRAINING_DEAL, LAST_DEAL, PLAYING, TRAINING_DEALS, WON
from speedgaps_env._drawing.renderer import Renderer
from speedgaps_env._jit import Record, specialise
from speedgaps_env.errors import InputError, as_scalar, brief, whole_number

__all__ = ["SolitaireEnv"]

Observation = NDArray[Any]
_INT8 = np.dtype(np.int8)
_THE_BOARD = np.ones(1, np.bool_)
_ASSIGNED = -1  # Gymnasium's seed for a generator that the user has assigned.


class SolitaireEnv(SharedArguments, gymnasium.Env[Observation, Any]):
    """One board. A game's subclass names its `game_class`, and adds the rule arguments."""

    metadata: dict[str, Any] = {"render_modes": RENDER_MODES, "render_fps": 4}  # noqa: RUF012

    def __post_init__(self) -> None:
        self._boards = boards = Boards(self, 1)
        boards.seed(0, self.np_random_seed % SEEDS)
        self.game = boards.game
        self._renderer = Renderer(self.game)
        self.observation_space = boards.observation_space
        self.action_space = self._described_actions(self.game, boards.num_actions)
        self._num_actions = boards.num_actions
        self._observation_size = boards.observation_space.shape[0]
        self._started = False
        self._recorder: Recorder | None = None
        self._reset_one: Callable[..., Any] | None = None
        self._step_one: Callable[..., Any] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_reset_one": None, "_step_one": None}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Start a game. The options are `deal`, a number, and `position`, text or its bytes."""
        boards, deal, position = self._boards, ANY_DEAL, None
        options = checked_options(options, "deal", "position")
        if "deal" in options:
            deal = whole_number("deal", options["deal"], 0, LAST_DEAL)
        if "position" in options:
            position = boards.read_position(options["position"])
        if seed is not None:
            seed = whole_number("seed", seed, 0)
            super().reset(seed=seed)
            boards.seed(0, seed % SEEDS)
        elif self._np_random_seed == _ASSIGNED:
            boards.seed(0, self.np_random.integers(SEEDS, dtype=np.uint64))
        if position is not None:
            boards.states[:] = position
        first = self._begin(deal, deal_cards=position is None)
        self._started = True
        if self._recorder is not None:
            self._recorder.on_chosen_deals |= "deal" in options
            self._recorder.note_new_games(boards.states, _THE_BOARD, position is not None)
        if self.render_mode == "human":
            self.render()
        return first

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if type(action) is not int or not 0 <= action < self._num_actions:
            action = self._checked(action)
        boards = self._boards
        observation = np.empty(self._observation_size, _INT8)
        mask = np.zeros(self._num_actions, _INT8)
        args = boards.states, boards.autoresets, boards.settings, action, observation, mask, None
        if self._step_one is None:
            self._require_game()
            self._step_one = specialise(self.game.engine.step_one, *args)
        if boards.on_illegal == "raise":
            self._require_legal(action)

        reward, result, deal, placed, illegal = self._step_one(*args)
        if self._recorder is not None:
            self._recorder.note_step(boards.states, action)
        if illegal:
            boards.warn_of_illegal_action()
        info = self._info(mask, deal, placed, illegal, result == WON)
        if self.render_mode == "human":
            self.render()
        return observation, reward, result != PLAYING, False, info

    def action_masks(self) -> NDArray[np.bool_]:
        """The legal actions, as `(num_actions,) bool`."""
        self._require_game()
        return self.game.masks_unchecked(self._boards.states)[0]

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
        self._require_game()
        return snapshot.take(
            self.game, self._boards.states, self._boards.autoresets["unpaid"].item()
        )

    def set_state(self, state: bytes, resample: int | None = None) -> None:
        """Restore a snapshot. With a seed as `resample`, redraw all that a player cannot know."""
        seed = None if resample is None else whole_number("resample", resample, 0) % SEEDS
        unpaid = snapshot.restore(self.game, self._boards.states, state)
        self._boards.autoresets["unpaid"] = unpaid if self.has_slots else 0
        self._started = True
        if seed is not None:
            bits = int(rng.stream(np.uint64(seed), rng.RESAMPLE))
            own: Record = self._boards.states[0]
            own.deal = FIRST_TRAINING_DEAL + bits % TRAINING_DEALS
            self.game.engine.redraw_unseen(own)
        if self._recorder is not None:
            self._recorder.note_new_games(self._boards.states, _THE_BOARD, from_position=True)

    @property
    def state(self) -> Record:
        """The live record of the game, as `game`'s methods take it. It is read-only."""
        self._require_game()
        return self._boards.read_only[0]

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        self._require_game()
        fps = self.metadata["render_fps"]
        frames = self._renderer.render(self.render_mode, self._boards.states, fps)
        return frames and frames[0]

    def close(self) -> None:
        self._renderer.close()
        if self._recorder is not None:
            self._recorder.close()
            self._recorder = None

    def _record_with(self, recorder: Recorder) -> None:
        """A log holds whole games, so the next call must be `reset`."""
        self._recorder = recorder
        self._started = False
        self._step_one = None

    def _begin(self, deal: int, deal_cards: bool) -> tuple[Observation, dict[str, Any]]:
        boards = self._boards
        observation = np.empty(self._observation_size, _INT8)
        mask = np.zeros(self._num_actions, _INT8)
        args = *boards.arrays, deal, deal_cards, observation, mask, None
        if self._reset_one is None:
            self._reset_one = specialise(self.game.engine.reset_one, *args)
        deal, placed = self._reset_one(*args)
        return observation, self._info(mask, deal, placed, False, False)

    @staticmethod
    def _info(mask: Bytes, deal: int, placed: int, illegal: bool, won: bool) -> dict[str, Any]:
        return {
            "action_mask": mask,
            "deal": deal,
            "placed": placed,
            "illegal": illegal,
            "is_success": won,
        }

    def _checked(self, action: Any) -> int:
        number = as_scalar(action)
        if type(number) is not int or not 0 <= number < self._num_actions:
            raise InputError(
                f"an action is a whole number from 0 to {self._num_actions - 1}, "
                f"not {brief(action)}"
            )
        return number

    def _require_game(self) -> None:
        if not self._started:
            raise ResetNeeded("there is no game yet: call reset() first")

    def _require_legal(self, action: int) -> None:
        boards = self._boards
        if (
            self.game.engine.first_illegal(boards.states, boards.autoresets, np.array([action]))
            == 0
        ):
            boards.refuse(0, action)
