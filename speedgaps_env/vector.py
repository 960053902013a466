"""The native vector env that every game shares."""

from collections.abc import Callable
from dataclasses import field
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from speedgaps_env._core.arguments import SharedArguments, env_arguments
from speedgaps_env._core.batch import ANY_DEAL, WAIT, Batch, Records
from speedgaps_env._core.batch_inputs import BatchInputs, Flags
from speedgaps_env._core.boards import SEEDS, Boards, checked_options
from speedgaps_env._core.recorder import Recorder
from speedgaps_env._core.threads import Threads
from speedgaps_env._drawing.renderer import Renderer
from speedgaps_env._jit import specialise
from speedgaps_env.env import Observation, SolitaireEnv
from speedgaps_env.errors import InputError, brief, whole_number

__all__ = ["SolitaireVectorEnv"]

MAX_ENVS = 2**20
MAX_THREADS = 256
_NEVER = 2**63 - 1
_BOOL, _INT8, _INT64 = map(np.dtype, (np.bool_, np.int8, np.int64))  # Quicker than the types.


@env_arguments
class SolitaireVectorEnv(SharedArguments, VectorEnv[Observation, Any, Any]):
    """Many boards, equal step for step to a `SyncVectorEnv` of single envs.

    Args:
        num_envs: The number of boards.
        autoreset_mode: An `AutoresetMode`, or its value or name as text.
        max_episode_steps: Truncate an episode at this many steps.
        num_threads: The threads that share a step. Results do not depend on it.
    """

    num_envs: int = field(default=1, kw_only=False)
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP
    max_episode_steps: int | None = None
    num_threads: int = 1

    def __post_init__(self) -> None:
        self.num_envs = whole_number("num_envs", self.num_envs, 1, MAX_ENVS)
        self.autoreset_mode = _autoreset_mode(self.autoreset_mode)
        threads = whole_number("num_threads", self.num_threads, 1, MAX_THREADS)
        step_limit = _NEVER
        if self.max_episode_steps not in (None, -1):
            step_limit = whole_number("max_episode_steps", self.max_episode_steps, 1, _NEVER)
        self._boards = boards = Boards(self, self.num_envs)
        boards.settings["step_limit"] = step_limit
        boards.settings["reset_on_next_step"] = self.autoreset_mode == AutoresetMode.NEXT_STEP

        self.game = boards.game
        self.metadata = SolitaireEnv.metadata | {"autoreset_mode": self.autoreset_mode}
        self._renderer = Renderer(self.game)
        self.single_observation_space = boards.observation_space
        self.single_action_space = self._described_actions(self.game, boards.num_actions)
        self.observation_space = _batch_box(boards.observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._num_actions = boards.num_actions
        self._observation_size = boards.observation_space.shape[0]
        self._observation_dtype = boards.observation_space.dtype
        self._inputs = BatchInputs(self.num_envs)
        self._everywhere = np.ones(self.num_envs, np.bool_)
        boards.seed(slice(None), self._inputs.seeds(self.np_random_seed)[1])
        self._any_deals = np.full(self.num_envs, ANY_DEAL)
        self._threads = Threads(threads, self.num_envs)
        self._started = False
        self._recorder: Recorder | None = None
        self._step_all: Callable[..., int] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_step_all": None}

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Start games: on every board, or where `options["reset_mask"]` is true.

        A whole number as `seed` gives the boards streams of deals that no other seed gives, and a
        list seeds board `i` as `seed[i]` does a single env. The options `deal` and `position` take
        one value for all boards, or one for each. The info is that of all boards.
        """
        options, inputs = checked_options(options, "deal", "position", "reset_mask"), self._inputs
        chosen = inputs.flags("reset_mask", options.get("reset_mask", self._everywhere))
        if not chosen.all():
            self._require_games()
        deals = inputs.deals(options["deal"]) if "deal" in options else self._any_deals
        positions = None
        if "position" in options:
            positions = inputs.positions(self._boards, options["position"], chosen)
        seeded, seeds = inputs.seeds(seed)

        boards = self._boards
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
        elif seeded.any():
            self._np_random_seed = -1  # No one seed gives these deals.
        boards.seed(chosen & seeded, seeds[chosen & seeded])
        if positions is not None:
            boards.states[chosen] = positions
        out = self._new_batch()
        out.illegal[:] = False
        self._reset(chosen, deals, positions is None, out)
        self._started = True
        if self._recorder is not None:
            self._recorder.on_chosen_deals |= "deal" in options
        if self.render_mode == "human":
            self.render()
        return out.observations, _info(out, self._everywhere.copy())

    def step(
        self, actions: Any, *, only: Flags | None = None
    ) -> tuple[Observation, NDArray[np.float64], Flags, Flags, dict[str, Any]]:
        """Play `(num_envs,)` whole numbers. All are checked before any board changes.

        With `only`, `(num_envs,) bool`, the boards where it is false wait and earn nothing.
        """
        self._require_games()
        boards, actions, out = self._boards, self._checked(actions, only), self._new_batch()
        args = boards.states, boards.autoresets, boards.settings, boards.deals, actions, out
        if self._step_all is None:
            self._step_all = specialise(self._engine.step_all, *args, 0, 0)
        mistakes = self._threads.sum(self._step_all, args)
        if self._recorder is not None:
            self._recorder.note_steps(boards.states, actions, out.truncated)

        info = _info(out, self._everywhere.copy())
        if self.autoreset_mode is AutoresetMode.SAME_STEP:
            ended = out.terminated | out.truncated
            if ended.any():
                info |= _final_info(out, ended)
                self._reset(ended, self._any_deals, True, out)
        if mistakes:
            boards.warn_of_illegal_action()
        if self.render_mode == "human":
            self.render()
        return out.observations, out.rewards, out.terminated, out.truncated, info

    def action_masks(self) -> Flags:
        """The legal actions, as `(num_envs, num_actions) bool`."""
        self._require_games()
        return self.game.masks_unchecked(self._boards.states)

    @property
    def np_random(self) -> np.random.Generator:
        """Assigning a generator starts every board's stream of deals afresh from it."""
        return super().np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self._boards.seed(slice(None), generator.integers(SEEDS, size=self.num_envs, dtype="u8"))
        self._np_random, self._np_random_seed = generator, -1

    @property
    def states(self) -> Records:
        """The `(num_envs,)` live records of the games. They are read-only."""
        self._require_games()
        return self._boards.read_only

    @property
    def autoresets(self) -> Records:
        """The `(num_envs,)` live records of where each board is in its stream of deals."""
        return self._boards.autoresets

    def render(self) -> tuple[Any, ...] | None:
        if self.render_mode is None:
            return None
        return self._renderer.render(self.render_mode, self.states, self.metadata["render_fps"])

    def close_extras(self, **kwargs: Any) -> None:
        self._threads.close()
        self._renderer.close()
        if self._recorder is not None:
            self._recorder.close()
            self._recorder = None

    def _record_with(self, recorder: Recorder) -> None:
        """A log holds whole games, so the next call must be `reset`."""
        self._recorder = recorder
        self._started = False

    @property
    def _engine(self) -> Any:
        return self.game.engine

    def _reset(self, chosen: Flags, deals: NDArray[np.int64], deal_cards: bool, out: Batch) -> None:
        self._engine.reset_all(*self._boards.arrays, chosen, deals, deal_cards, out)
        if self._recorder is not None:
            self._recorder.note_new_games(self._boards.states, chosen, from_position=not deal_cards)

    def _new_batch(self) -> Batch:
        count, empty = self.num_envs, np.empty
        return Batch(
            empty((count, self._observation_size), self._observation_dtype),
            empty(count),
            empty(count, _BOOL),
            empty(count, _BOOL),
            np.zeros((count, self._num_actions), _INT8),
            empty(count, _INT64),
            empty(count, _INT64),
            empty(count, _BOOL),
            empty(count, _BOOL),
            empty((count, self._num_actions), _INT64) if self.has_slots else None,
        )

    def _require_games(self) -> None:
        if not self._started:
            raise ResetNeeded("there are no games yet: call reset() on every board first")

    def _checked(self, actions: Any, only: Any) -> NDArray[np.int64]:
        actions = self._inputs.whole_numbers("action", actions, self._num_actions - 1)
        if only is not None:
            actions[~self._inputs.flags("only", only)] = WAIT
        boards = self._boards
        if boards.on_illegal == "raise" and not self.has_slots:
            board = self.game.engine.first_illegal(boards.states, boards.autoresets, actions)
            if board >= 0:
                boards.refuse(board, int(actions[board]), f" on board {board}")
        return actions


def _autoreset_mode(given: Any) -> AutoresetMode:
    for mode in AutoresetMode:
        if given is mode or str(given).replace("_", "").lower() == mode.value.lower():
            return mode
    names = ", ".join(repr(mode.value) for mode in AutoresetMode)
    raise InputError(f"autoreset_mode must be one of {names}, not {brief(given)}")


def _batch_box(box: spaces.Box, count: int) -> spaces.Box:
    """`batch_space(box, count)`, but its four arrays of bounds take no memory for each board."""
    batch = batch_space(box, 1)
    assert isinstance(batch, spaces.Box)
    batch._shape = shape = (count, *box.shape)
    for bound in "low", "high", "bounded_below", "bounded_above":
        setattr(batch, bound, np.broadcast_to(getattr(box, bound), shape))
    return batch


def _info(out: Batch, present: Flags) -> dict[str, Any]:
    """Gymnasium pairs each key with `_key`, which tells the boards that have it."""
    info = {
        "action_mask": out.action_mask,
        "_action_mask": present,
        "deal": out.deal,
        "_deal": present,
        "placed": out.placed,
        "_placed": present,
        "illegal": out.illegal,
        "_illegal": present,
        "is_success": out.is_success,
        "_is_success": present,
    }
    if out.moves is not None:
        info["moves"], info["_moves"] = out.moves, present
    return info


def _info_at(out: Batch, present: Flags) -> dict[str, Any]:
    """A copy of the info of some boards, with zeros for the others."""
    info = {key: values.copy() for key, values in _info(out, present).items()}
    for values in info.values():
        values[~present] = 0
    return info


def _final_info(out: Batch, ended: Flags) -> dict[str, Any]:
    """What a same-step reset adds to the info, about the episodes that it ends."""
    final = np.full(len(ended), None, object)
    for board in np.flatnonzero(ended).tolist():
        final[board] = out.observations[board].copy()
    return {
        "final_obs": final,
        "_final_obs": ended,
        "final_info": _info_at(out, ended),
        "_final_info": ended,
    }
