"""The native vector env that every game shares."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from speedgaps_env._core import inputs
from speedgaps_env._core.base_env import BaseEnv
from speedgaps_env._core.batch import ANY_DEAL, WAIT, Batch
from speedgaps_env._core.boards import SEEDS
from speedgaps_env._core.threads import Threads
from speedgaps_env._jit import Flags, Numbers, Records, specialise
from speedgaps_env.env import ASSIGNED, Info, Observation, SolitaireEnv
from speedgaps_env.errors import InputError, brief, whole_number

__all__ = ["SolitaireVectorEnv"]

MAX_ENVS = 2**20
MAX_THREADS = 256
_NEVER = 2**63 - 1
_BOOL = np.dtype(np.bool_)  # NumPy makes an array sooner from a dtype than from a type.
_INT8 = np.dtype(np.int8)
_INT64 = np.dtype(np.int64)


class SolitaireVectorEnv(BaseEnv, VectorEnv[Observation, Any, Any]):
    """Many boards, stepped in one compiled call: the class of every `gymnasium.make_vec(id, n)`.

    Given a list of seeds, it steps as a `SyncVectorEnv` of single envs does. It takes the
    arguments of `SolitaireEnv`, and these.

    Args:
        num_envs: The number of boards.
        autoreset_mode: An `AutoresetMode`, or its value or name as text.
        max_episode_steps: Truncate an episode at this many steps.
        num_threads: The threads that share a step. Results do not depend on it.
    """

    def __init__(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        num_threads: int = 1,
        **arguments: Any,
    ) -> None:
        self.num_envs = self._num_boards = whole_number("num_envs", num_envs, 1, MAX_ENVS)
        self.autoreset_mode = _autoreset_mode(autoreset_mode)
        self.max_episode_steps = _step_limit(max_episode_steps)
        self.num_threads = whole_number("num_threads", num_threads, 1, MAX_THREADS)
        super().__init__(**arguments)
        self._fixed |= {"num_envs", "autoreset_mode", "num_threads"}

        self.metadata = SolitaireEnv.metadata | {"autoreset_mode": self.autoreset_mode}
        self.single_observation_space = self._board_space
        self.single_action_space = self._described_actions()
        self.observation_space = _batch_box(self._board_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

        settings = self._boards.settings
        settings["step_limit"] = self.max_episode_steps or _NEVER
        settings["reset_on_next_step"] = self.autoreset_mode is AutoresetMode.NEXT_STEP
        self._boards.seed(*inputs.seeds(self.np_random_seed, self.num_envs))
        self._everywhere = np.ones(self.num_envs, np.bool_)
        self._any_deals = np.full(self.num_envs, ANY_DEAL)
        self._threads = Threads(self.num_threads, self.num_envs)

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Observation, Info]:
        """Start games, and return the observations and the info of all boards.

        Args:
            seed: One whole number gives the boards streams of deals that no other seed gives. A
                list seeds board `i` as `seed[i]` does a single env.
            options: `deal` and `position` take one value for all boards, or one for each.
                `reset_mask`, `(num_envs,) bool`, picks the boards to reset.
        """
        count = self.num_envs
        options = inputs.options(options, "deal", "position", "reset_mask")
        chosen = inputs.flags("reset_mask", options.get("reset_mask", self._everywhere), count)
        if not chosen.all():
            self._require_reset()
        deals = inputs.deals(options["deal"], count) if "deal" in options else self._any_deals
        positions = None
        if "position" in options:
            positions = inputs.positions(self.game, options["position"], chosen)
        seeded, seeds = inputs.seeds(seed, count)

        if seeded.any():
            self._boards.seed(chosen & seeded, seeds[chosen & seeded])
            if inputs.is_list(seed):
                self._np_random_seed = ASSIGNED
            else:
                super().reset(seed=inputs.seed(seed))
        if positions is not None:
            self._boards.states[chosen] = positions
        out = self._new_batch()
        out.illegal[:] = False
        self._begin_games(chosen, deals, out, from_position=positions is not None)
        self._started = True

        if "deal" in options:
            self._note_chosen_deals()
        if self._render_mode == "human":
            self.render()
        return out.observations, _info(out, self._everywhere.copy())

    def step(
        self, actions: Any, *, only: Flags | None = None
    ) -> tuple[Observation, NDArray[np.float64], Flags, Flags, Info]:
        """Play `(num_envs,)` whole numbers. All are checked before any board changes.

        With `only`, `(num_envs,) bool`, the boards where it is false wait and earn nothing.
        """
        self._require_reset()
        boards = self._boards
        actions = self._checked(actions, only)
        out = self._new_batch()
        args = boards.states, boards.autoresets, boards.settings, boards.deals, actions, out
        if self._step_kernel is None:
            self._step_kernel = specialise(self._engine.step_all, *args, 0, 0)
        illegal_actions = self._threads.sum(self._step_kernel, args)
        if self._recorder is not None:
            self._recorder.note_steps(boards.states, actions, out.truncated)

        info = _info(out, self._everywhere.copy())
        if self.autoreset_mode is AutoresetMode.SAME_STEP:
            ended = out.terminated | out.truncated
            if ended.any():
                info |= _final_info(out, ended)
                self._begin_games(ended, self._any_deals, out)
        if illegal_actions:
            boards.warn_of_illegal_action()
        if self._render_mode == "human":
            self.render()
        return out.observations, out.rewards, out.terminated, out.truncated, info

    def action_masks(self) -> Flags:
        """The legal actions or the filled slots, as `(num_envs, num_actions) bool`."""
        return self._masks()

    @property
    def np_random(self) -> np.random.Generator:
        """Assigning a generator starts every board's stream of deals afresh from it."""
        return super().np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        if not isinstance(generator, np.random.Generator):
            raise InputError(f"np_random must be a numpy.random.Generator, not {brief(generator)}")
        self._boards.seed(slice(None), generator.integers(SEEDS, size=self.num_envs, dtype="u8"))
        self._np_random = generator
        self._np_random_seed = ASSIGNED

    @property
    def states(self) -> Records:
        """The `(num_envs,)` live records of the games. They are read-only."""
        self._require_reset()
        return self._boards.read_only

    @property
    def autoresets(self) -> Records:
        """The `(num_envs,)` live records of where each board is in its stream of deals."""
        return self._boards.autoresets

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """As on `SyncVectorEnv`: for each board, the result of a method or an attribute."""
        if name in ("reset", "step"):
            raise InputError(f"the boards of a native vector env {name} together: call {name}()")
        found = getattr(self, f"single_{name}" if hasattr(self, f"single_{name}") else name)
        if not callable(found):
            return (found,) * self.num_envs
        results = found(*args, **kwargs)
        return (None,) * self.num_envs if results is None else tuple(results)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """As on `SyncVectorEnv`: an attribute, once for each board."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """As on `SyncVectorEnv`, where a list or tuple has a value for each board.

        The boards share their attributes, so those values must be equal. A flat list of deal
        numbers is one value.
        """
        if isinstance(values, list | tuple):
            is_flat = all(np.isscalar(value) for value in values[:1])
            if name != "deals" or not is_flat:
                values = _shared_value(name, values, self.num_envs)
        setattr(self, name, values)

    def render(self) -> tuple[Any, ...] | None:
        """Each board as text or pixels, by `render_mode`. With `"human"` they go to a window."""
        if self.render_mode is None:
            return None
        return self._renderer.render(self.render_mode, self.states, self.metadata["render_fps"])

    def close_extras(self, **kwargs: Any) -> None:
        if "_threads" in vars(self):  # Gymnasium 1.2 also closes an env whose constructor raised.
            self._threads.close()
            self._close()

    def _begin_games(
        self, chosen: Flags, deals: Numbers, out: Batch, from_position: bool = False
    ) -> None:
        self._engine.reset_all(*self._boards.arrays, chosen, deals, not from_position, out)
        if self._recorder is not None:
            self._recorder.note_new_games(self._boards.states, chosen, from_position)

    def _new_batch(self) -> Batch:
        count = self.num_envs
        return Batch(
            np.empty((count, self._observation_size), self._observation_dtype),
            np.empty(count),
            np.empty(count, _BOOL),
            np.empty(count, _BOOL),
            np.zeros((count, self._num_actions), _INT8),
            np.empty(count, _INT64),
            np.empty(count, _INT64),
            np.empty(count, _BOOL),
            np.empty(count, _BOOL),
            np.empty((count, self._num_actions), _INT64) if self.has_slots else None,
        )

    def _checked(self, actions: Any, only: Any) -> Numbers:
        actions = inputs.whole_numbers("action", actions, self.num_envs, self._num_actions - 1)
        if only is not None:
            actions[~inputs.flags("only", only, self.num_envs)] = WAIT
        if self._refuses_illegal:
            board = self._boards.first_illegal(actions)
            if board >= 0:
                action = int(actions[board])
                raise self._boards.illegal_action_error(board, action, f" on board {board}")
        return actions


def _autoreset_mode(given: Any) -> AutoresetMode:
    for mode in AutoresetMode:
        if given is mode or str(given).replace("_", "").lower() == mode.value.lower():
            return mode
    names = ", ".join(repr(mode.value) for mode in AutoresetMode)
    raise InputError(f"autoreset_mode must be one of {names}, not {brief(given)}")


def _step_limit(given: Any) -> int | None:
    """To `gymnasium.make`, -1 means no limit."""
    if given is None or (isinstance(given, int | np.integer) and given == -1):
        return None
    return whole_number("max_episode_steps", given, 1, _NEVER)


def _shared_value(name: str, values: Any, count: int) -> Any:
    if len(values) != count:
        raise InputError(f"expected one value of {name} or {count}, not {len(values)}")
    first = values[0]
    if not all(value is first or np.array_equal(value, first) for value in values):
        raise InputError(f"the boards of a native vector env share {name}: give all the same")
    return first


def _batch_box(box: spaces.Box, count: int) -> spaces.Box:
    """`batch_space(box, count)`, but its four arrays of bounds take no memory for each board."""
    batch = batch_space(box, 1)
    assert isinstance(batch, spaces.Box)
    shape = (count, *box.shape)
    batch._shape = shape
    for bound in "low", "high", "bounded_below", "bounded_above":
        setattr(batch, bound, np.broadcast_to(getattr(box, bound), shape))
    return batch


def _info(out: Batch, present: Flags) -> Info:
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
        info["moves"] = out.moves
        info["_moves"] = present
    return info


def _final_info(out: Batch, ended: Flags) -> Info:
    """What a same-step reset adds to the info: copies, with None or zeros for the other boards."""
    final_observations = np.full(len(ended), None, object)
    for board in np.flatnonzero(ended).tolist():
        final_observations[board] = out.observations[board].copy()
    final_info = {key: values.copy() for key, values in _info(out, ended).items()}
    for values in final_info.values():
        values[~ended] = 0
    return {
        "final_obs": final_observations,
        "_final_obs": ended,
        "final_info": final_info,
        "_final_info": ended,
    }
