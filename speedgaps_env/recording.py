"""Recording the games that a learner plays, and reading them back."""

import os
import traceback
from dataclasses import dataclass
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.vector import VectorEnv
from numpy.typing import NDArray

from speedgaps_env._core import log_folder
from speedgaps_env._core.base_env import ForwardingVectorWrapper, ForwardsSettings
from speedgaps_env._core.log_folder import FIRST_ACTION, RUN_FILE, WAITED, Recorded, Run
from speedgaps_env._core.recorder import DISCARDED, Recorder, for_each_recorder
from speedgaps_env._jit import Numbers, Records
from speedgaps_env.env import SolitaireEnv
from speedgaps_env.errors import InputError, as_path, brief, true_or_false
from speedgaps_env.game import Game
from speedgaps_env.gamelog import OUTCOME, GameLog
from speedgaps_env.vector import SolitaireVectorEnv

Folder = str | os.PathLike[str]


class RecordGames(ForwardsSettings, gymnasium.Wrapper[Any, Any, Any, Any]):
    """Writes the games that are played on a single env to a log, for `evaluate(log=folder)`.

    It changes nothing that the learner sees. The log holds the actions that reach the board,
    whatever wrappers lie between. A copy of an env that has been reset records nothing, and nor
    does a closed env. Put it outside any `TimeLimit`, so that a truncated game counts as lost.

    Args:
        env: An env from `gymnasium.make`. Reset it after wrapping it.
        folder: One for each run. The run's envs, in any processes, share it. Make them all before
            the first step: once the folder holds a step, it is refused.
        resume: Add to the run that the folder holds.
    """

    def __init__(self, env: gymnasium.Env[Any, Any], folder: Folder, resume: bool = False) -> None:
        core = getattr(env, "unwrapped", env)
        if not isinstance(core, SolitaireEnv):
            raise InputError(
                f"RecordGames takes a single env of speedgaps, not {brief(core)}. "
                "For a vector env there is VectorRecordGames"
            )
        super().__init__(env)
        self._core = core
        if not _is_the_zoos_evaluation_env(env):
            _start_recording(core, folder, resume)

    @property
    def spec(self) -> EnvSpec | None:  # type: ignore[override]
        """That of the wrapped env, so that an env which is made from it records nothing."""
        return self.env.spec

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        recorder = self._core._recorder
        if recorder is None:
            return self.env.step(action)
        calls = recorder.calls
        observation, reward, terminated, truncated, info = self.env.step(action)
        if recorder.calls == calls:  # A wrapper such as `Autoreset` has discarded the action.
            recorder.note_step(self._core._boards.states, DISCARDED)
        if truncated:
            recorder.note_cut_off()
        return observation, reward, terminated, truncated, info

    def action_masks(self) -> NDArray[np.bool_]:
        """The legal actions, as `(num_actions,) bool`."""
        return self.env.get_wrapper_attr("action_masks")()


class VectorRecordGames(ForwardingVectorWrapper):
    """Writes the games that are played on a vector env to a log, for `evaluate(log=folder)`.

    It changes nothing that the learner sees, and works in any autoreset mode.

    Args:
        env: The native vector env, from `gymnasium.make_vec`. Reset it after wrapping it.
        folder: One for each run. A folder that holds an earlier run is refused.
        resume: Add to the run that the folder holds.
    """

    def __init__(self, env: VectorEnv[Any, Any, Any], folder: Folder, resume: bool = False) -> None:
        core = getattr(env, "unwrapped", env)
        if not isinstance(core, SolitaireVectorEnv):
            raise InputError(
                "VectorRecordGames takes the native vector env, gymnasium.make_vec(id, n), "
                f"not {type(core).__name__}. Wrap each single env in RecordGames instead"
            )
        super().__init__(env)
        _start_recording(core, folder, resume)


def _start_recording(core: SolitaireEnv | SolitaireVectorEnv, folder: Folder, resume: bool) -> None:
    resume = true_or_false("resume", resume)
    path = as_path("a log's folder", folder).absolute()
    if core._recorder is not None:
        raise InputError("this env is already being recorded: close it, or make another")
    if core.spec is None:
        raise InputError("a log names its env's id: make the env with gymnasium.make or make_vec")
    _env_class(core.spec.id)
    wanted = Run(
        run_id=os.urandom(8).hex(),
        env=core.spec.id,
        rules=core.game.rules,
        illegal_loses=core.on_illegal == "lose",
    )
    run = log_folder.join_run(path, wanted, resume)
    resets_on_next_step = bool(core._boards.settings[0].reset_on_next_step)
    core._record_with(Recorder(path, run, core._num_boards, core._num_actions, resets_on_next_step))


def _env_class(env_id: str) -> type[SolitaireEnv]:
    entry_point = getattr(gymnasium.registry.get(env_id), "entry_point", None)
    creator: Any = load_env_creator(entry_point) if isinstance(entry_point, str) else entry_point
    if not isinstance(creator, type) or not issubclass(creator, SolitaireEnv):
        raise InputError(f"a log is of an id of speedgaps, and {env_id!r} is none")
    return creator


def _is_the_zoos_evaluation_env(env: gymnasium.Env[Any, Any]) -> bool:
    """RL Baselines3 Zoo gives its `env_wrapper` to all its envs, with the same arguments.

    They differ in one thing: only the `Monitor` of a training env writes a file.
    """
    callers = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
    if not any(module.startswith("rl_zoo3.") for module in callers):
        return False
    if not env.has_wrapper_attr("results_writer"):
        raise InputError(
            "under RL Baselines3 Zoo, name RecordGames as an env_wrapper. Anywhere else it cannot "
            "tell the Zoo's evaluation env from its training envs"
        )
    return env.get_wrapper_attr("results_writer") is None


@dataclass(frozen=True)
class TrainingLog:
    """All that was recorded of one run."""

    env: str
    """The id that was played."""
    game: Game
    run_id: str
    """A random name of the run. A resumed run keeps it, and so does a copy of the folder."""
    steps: int
    """The actions that the learner gave to boards, those that belong to no game included."""
    games: GameLog
    """Each game that began from a deal and had a step, in the order of their first steps.

    An unfinished or abandoned game has the result PLAYING. It is `cut_off` only if a step limit
    truncated it, or if it was given up in a `TextGame`.
    """
    times: Numbers
    """For each step of `games`, its place in the run's order of time, from 0 to `steps - 1`."""
    on_chosen_deals: bool
    """Whether the run ever used `deals`, `num_deals`, a `deal` option or a position.

    Also true if most of its games repeat a deal, as when every `reset` is given the same seed.
    """
    lowest_deal: int
    """The lowest deal number among all games that were begun."""
    from_positions: bool
    """Whether a game began from position text or from `set_state`. Those are not in `games`."""


def read_log(folder: Folder) -> TrainingLog:
    """Read what `RecordGames` or `VectorRecordGames` wrote. The envs need not be closed.

    A damaged log raises `InputError`, which names the file.
    """
    path = as_path("a log's folder", folder).absolute()
    for_each_recorder(Recorder.flush)
    run = log_folder.read_run(path)
    try:
        env_class = _env_class(run.env)
        game = env_class.game_class.from_rules(run.rules)
    except InputError as error:
        raise InputError(f"cannot read {path / RUN_FILE}: {error}") from None
    num_actions = game.features.slots if env_class.has_slots else game.num_actions
    envs = log_folder.read_games(path, run, num_actions)
    if not envs:
        raise InputError(f"{path} holds no step: no env has played since it was wrapped")

    steps, first_steps = _steps_in_order_of_time(envs)
    logged = [_logged_steps(env, first) for env, first in zip(envs, first_steps, strict=True)]
    outcomes, actions, times = _in_order_of_first_steps(
        _outcomes(np.concatenate([env.segments for env in envs])),
        np.concatenate([actions for actions, _ in logged]),
        np.concatenate([times for _, times in logged]),
    )
    if env_class.has_slots:
        games = GameLog.of_slots(game, outcomes, actions)
    else:
        games = GameLog.of_actions(game, outcomes, actions, run.illegal_loses)
    mostly_repeats = len(np.unique(outcomes["deal"])) < len(outcomes) / 2
    return TrainingLog(
        env=run.env,
        game=game,
        run_id=run.run_id,
        steps=steps,
        games=games,
        times=times,
        on_chosen_deals=mostly_repeats or any(env.dealing.on_chosen_deals for env in envs),
        lowest_deal=min(env.dealing.lowest_deal for env in envs),
        from_positions=any(env.dealing.from_positions for env in envs),
    )


def _steps_in_order_of_time(envs: list[Recorded]) -> tuple[int, list[Numbers]]:
    """The run's steps, and for each call of each env how many of them came before it."""
    microseconds = np.concatenate([env.microseconds for env in envs])
    steps = np.concatenate([(env.cells != WAITED).sum(axis=1) for env in envs])
    order = np.argsort(microseconds, kind="stable")
    before = np.empty_like(steps)
    before[order] = np.cumsum(steps[order]) - steps[order]
    ends = np.cumsum([len(env.microseconds) for env in envs])
    return int(steps.sum()), np.split(before, ends[:-1])


def _logged_steps(env: Recorded, steps_before: Numbers) -> tuple[Numbers, Numbers]:
    """The actions of an env's games, one game after the other, and their places in time."""
    times = steps_before[:, None] + np.cumsum(env.cells != WAITED, axis=1) - 1
    is_logged = env.cells.T >= FIRST_ACTION
    return env.cells.T[is_logged] - FIRST_ACTION, times.T[is_logged]


def _outcomes(segments: Records) -> Records:
    """A game has the steps of all its segments, and stands as the last of them says."""
    is_last = np.roll(segments["is_first"], -1)
    outcomes = np.zeros(is_last.sum(), OUTCOME)
    for field in "deal", "result", "placed", "cut_off":
        outcomes[field] = segments[field][is_last]
    steps_so_far = np.cumsum(segments["steps"], dtype=np.int64)
    outcomes["steps"] = np.diff(steps_so_far[is_last], prepend=0)
    return outcomes


def _in_order_of_first_steps(
    outcomes: Records, actions: Numbers, times: Numbers
) -> tuple[Records, Numbers, Numbers]:
    lengths = outcomes["steps"]
    first_times = times[np.cumsum(lengths) - lengths]
    step_order = np.argsort(np.repeat(first_times, lengths), kind="stable")
    return outcomes[np.argsort(first_times)], actions[step_order], times[step_order]
