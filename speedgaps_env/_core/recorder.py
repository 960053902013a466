"""What an env calls to log the games that are played on it."""

import contextlib
import functools
import multiprocessing.util
import os
import threading
import time
import weakref
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from speedgaps_env._core import log_folder
from speedgaps_env._core.batch import WAIT
from speedgaps_env._core.log_folder import FIRST_ACTION, IDLE, SEGMENT, WAITED, Dealing, Run
from speedgaps_env._core.state import LAST_DEAL, PLAYING
from speedgaps_env._jit import Flags, Record, Records, inline, kernel, record_dtype, specialise

DISCARDED = -2
"""In place of an action: the learner gave one, and it did not reach the board."""

_SECONDS_BETWEEN_WRITES = 2.0
_MAX_CALLS_IN_A_FRAME = 256
_MAX_CELLS_IN_A_FRAME = 2**20
_NOT_TRUNCATED = np.zeros(1, np.bool_)

# What a board is playing.
_NO_GAME = 0
_LOGGED_GAME = 1
_UNLOGGED_GAME = 2  # It began from a position, so no deal number could replay it.

_TOTALS = record_dtype(
    ("calls", "i8"), ("segments", "i8"), ("lowest_deal", "i8"), ("last_time", "i8")
)


class _Buffer(NamedTuple):
    """The frame in the making, and each board's game."""

    totals: Records
    """`(1,)` of `_TOTALS`. `calls` and `segments` tell how much of the next three is filled."""
    times: NDArray[np.int64]
    cells: NDArray[Any]
    segments: Records
    playing: NDArray[np.uint8]
    """`(boards,)`: what each board is playing."""
    current: Records
    """`(boards,)` of `SEGMENT`: the steps of its game that are not yet among `segments`."""


class Recorder:
    """Gathers the steps of an env's boards, and writes them to a file of its own.

    A copy of an env must not add to the log. So a deep copy of a recorder is None. A pickled one
    records only if it has seen no game, and a forked one if it has seen no step: then the env is on
    its way to a worker.

    Args:
        folder: The run's folder.
        run: What `log_folder.join_run` gave.
        boards: How many the env has.
        num_actions: The size of a board's action space.
        resets_on_next_step: Whether the step after a game's end begins the next game.
    """

    def __init__(
        self, folder: Path, run: Run, boards: int, num_actions: int, resets_on_next_step: bool
    ) -> None:
        self._arguments = folder, run, boards, num_actions, resets_on_next_step
        self._resets_on_next_step = resets_on_next_step
        self._buffer = _new_buffer(boards, num_actions)
        self._lock = threading.Lock()
        self._kernel: Any = None  # None until the first step.
        self._writer: log_folder.GamesWriter | None = None  # From the first step until closing.
        self._written_dealing: Dealing | None = None
        self._has_seen_a_game = False
        self._from_positions = False
        self._one_action = np.zeros(1, np.int64)
        self.calls = 0
        """How often `note_step` has been called."""
        self.on_chosen_deals = False
        """The env sets this when the user chooses deals."""

    def __deepcopy__(self, memo: dict[int, Any]) -> None:
        return None

    def __reduce__(self) -> tuple[Any, ...]:
        if self._has_seen_a_game:
            return type(None), ()
        return Recorder, self._arguments, {"on_chosen_deals": self.on_chosen_deals}

    def __del__(self) -> None:
        with contextlib.suppress(FileNotFoundError):  # The user has deleted the log.
            self.close()

    def note_new_games(self, states: Records, where: Flags, from_position: bool) -> None:
        """The boards `where` have begun other games."""
        with self._lock:
            self._has_seen_a_game = True
            if from_position:
                self._from_positions = self.on_chosen_deals = True
            playing = _UNLOGGED_GAME if from_position else _LOGGED_GAME
            _note_new_games(self._buffer, states, where, playing)

    def note_steps(self, states: Records, actions: NDArray[np.int64], truncated: Flags) -> None:
        """The boards have taken `actions`, and no autoreset of the same step has happened yet."""
        now = time.time_ns() // 1000
        args = self._buffer, states, actions, truncated, self._resets_on_next_step, now
        with self._lock:
            if self._kernel is None:
                self._open()
                self._kernel = specialise(_note_steps, *args)
            if self._writer is None:
                return
            if self._buffer.totals[0].calls == len(self._buffer.times):  # A write has failed.
                self._write()
            is_due = self._kernel(*args)
            if is_due:
                self._write()

    def note_step(self, states: Records, action: int) -> None:
        """`note_steps` for a single env."""
        self.calls += 1
        self._one_action[0] = action
        self.note_steps(states, self._one_action, _NOT_TRUNCATED)

    def note_cut_off(self) -> None:
        """A wrapper has truncated the game of a single env."""
        with self._lock:
            _note_cut_off(self._buffer)
            self._write()

    def flush(self) -> None:
        """Write all that has been noted."""
        with self._lock:
            self._write()

    def close(self) -> None:
        with self._lock:
            self._write()
            if self._writer is not None:
                self._writer.close()
                self._writer = None

    def _open(self) -> None:
        folder, run, boards, *_ = self._arguments
        _end_all_segments(self._buffer)  # Loaded here, so that a fork never finds the thread at it.
        self._writer = log_folder.GamesWriter(folder, run, boards)
        _start_flushing(os.getpid())
        _writing[id(self)] = self

    def _write(self) -> None:
        if self._writer is None:
            return
        buffer = self._buffer
        _end_all_segments(buffer)
        calls, segments, lowest_deal, _ = buffer.totals.item()
        dealing = Dealing(lowest_deal, self.on_chosen_deals, self._from_positions)
        is_new = dealing != self._written_dealing
        if calls or segments or is_new:
            times = buffer.times[:calls].tolist()
            frame = log_folder.Frame(
                microseconds=[later - earlier for earlier, later in pairwise([0, *times])],
                cells=buffer.cells[:calls].tobytes(),
                segments=buffer.segments[:segments].tobytes(),
                dealing=dealing if is_new else None,
            )
            self._writer.append(frame)
            totals: Record = buffer.totals[0]
            totals.calls = totals.segments = 0
            self._written_dealing = dealing

    def _leave_to_parent(self) -> None:
        """In a forked child: the file is the parent's, and so is the thread that held the lock."""
        self._lock = threading.Lock()
        self._writer = None


_writing: weakref.WeakValueDictionary[int, Recorder] = weakref.WeakValueDictionary()
"""This process's recorders that have made a file."""


def for_each_recorder(method: Callable[[Recorder], None], ignored: Any = FileNotFoundError) -> None:
    """Call a method of this process's recorders. By default, pass over a log that was deleted."""
    for reference in _writing.valuerefs():  # A copy, since another thread may add one.
        if (recorder := reference()) is not None:
            with contextlib.suppress(ignored):
                method(recorder)


@functools.cache
def _start_flushing(process: int) -> None:
    """Once in each process. Without it a learner that stalls and is killed would lose a rollout."""

    def flush_for_ever() -> None:
        while True:
            time.sleep(_SECONDS_BETWEEN_WRITES)
            for_each_recorder(Recorder.flush, ignored=OSError)  # The env's own write raises it.

    threading.Thread(target=flush_for_ever, daemon=True).start()
    # Unlike `atexit`, this also runs when a worker of `multiprocessing` ends.
    multiprocessing.util.Finalize(None, for_each_recorder, (Recorder.close,), exitpriority=0)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: for_each_recorder(Recorder._leave_to_parent))


def _new_buffer(boards: int, num_actions: int) -> _Buffer:
    calls = min(_MAX_CALLS_IN_A_FRAME, max(_MAX_CELLS_IN_A_FRAME // boards, 1))
    buffer = _Buffer(
        totals=np.zeros(1, _TOTALS),
        times=np.empty(calls, np.int64),
        cells=np.empty((calls, boards), log_folder.cell_dtype(num_actions)),
        # A call makes at most one segment for each board, and one for a single env's cut-off.
        segments=np.empty(calls * (boards + 1), SEGMENT),
        playing=np.zeros(boards, np.uint8),
        current=np.zeros(boards, SEGMENT),
    )
    buffer.totals["lowest_deal"] = LAST_DEAL
    buffer.current["board"] = np.arange(boards)
    return buffer


@inline
def _end_segment(buffer: _Buffer, board: int) -> None:
    totals: Record = buffer.totals[0]
    segment: Record = buffer.current[board]
    if segment.steps > 0 or segment.cut_off:
        buffer.segments[totals.segments] = segment
        totals.segments += 1
        segment.steps = 0
        segment.is_first = segment.cut_off = False


@inline
def _begin_game(buffer: _Buffer, board: int, deal: int, playing: int) -> None:
    _end_segment(buffer, board)
    totals: Record = buffer.totals[0]
    totals.lowest_deal = min(totals.lowest_deal, deal)
    buffer.playing[board] = playing
    buffer.current[board].deal = deal
    buffer.current[board].is_first = True


@kernel
def _note_new_games(buffer: _Buffer, states: Records, where: Flags, playing: int) -> None:
    for board in range(len(states)):
        if where[board]:
            _begin_game(buffer, board, states[board].deal, playing)


@kernel
def _note_steps(
    buffer: _Buffer,
    states: Records,
    actions: NDArray[np.int64],
    truncated: Flags,
    resets_on_next_step: bool,
    now: int,
) -> bool:
    """Returns whether the frame is due: it is full, or the env's only game has ended.

    A single env may live in a worker that nobody closes, so it keeps no finished game back.
    """
    totals: Record = buffer.totals[0]
    cells = buffer.cells[totals.calls]
    for board in range(len(states)):
        state: Record = states[board]
        segment: Record = buffer.current[board]
        cells[board] = IDLE
        if actions[board] == WAIT:
            cells[board] = WAITED
        elif actions[board] == DISCARDED:
            pass
        elif buffer.playing[board] == _NO_GAME:
            if resets_on_next_step:
                _begin_game(buffer, board, state.deal, _LOGGED_GAME)
        else:
            if buffer.playing[board] == _LOGGED_GAME:
                cells[board] = FIRST_ACTION + actions[board]
                segment.steps += 1
                segment.result = state.result
                segment.placed = state.placed
                segment.cut_off = truncated[board] and state.result == PLAYING
            if truncated[board] or state.result != PLAYING:
                buffer.playing[board] = _NO_GAME
    totals.last_time = max(totals.last_time, now)  # A clock can be set back.
    buffer.times[totals.calls] = totals.last_time
    totals.calls += 1
    only_game_ended = len(states) == 1 and buffer.playing[0] == _NO_GAME
    return totals.calls == len(buffer.times) or only_game_ended


@kernel
def _note_cut_off(buffer: _Buffer) -> None:
    segment: Record = buffer.current[0]
    has_begun = segment.steps > 0 or not segment.is_first
    if buffer.playing[0] == _LOGGED_GAME and has_begun:
        segment.cut_off = True
    buffer.playing[0] = _NO_GAME


@kernel
def _end_all_segments(buffer: _Buffer) -> None:
    for board in range(len(buffer.current)):
        _end_segment(buffer, board)
