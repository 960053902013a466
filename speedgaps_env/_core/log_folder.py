"""The files of a recorded run. This is format 1.

    speedgaps-log.json    the `Run`: what is played. The first env to come writes it.
    RUN_ID-0.games        what one env recorded. It makes the file at its first step.
    RUN_ID-1.games        ...

A `.games` file is a row of frames. A frame is its payload's length and CRC-32, the CRC-32 of those
eight bytes, and the payload. The first payload is a `_HEAD`, and each other is a `Frame` in
MessagePack. Numbers are little-endian.

A killed run may leave an incomplete last frame, which readers skip. Every other fault is damage.
"""

import struct
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from speedgaps_env._jit import record_dtype
from speedgaps_env.errors import InputError

FORMAT = 1
RUN_FILE = "speedgaps-log.json"

# What a frame holds for one board and one call of `step`.
WAITED = 0  # The board was given no action.
IDLE = 1  # It was given one, but no logged game took it.
FIRST_ACTION = 2  # Action `a` of a logged game is `FIRST_ACTION + a`.

SEGMENT = record_dtype(
    ("deal", "<i8"),
    ("board", "<u4"),
    ("steps", "<u2"),  # How many of the board's next actions belong to the segment.
    ("result", "u1"),
    ("placed", "u1"),
    ("cut_off", "?"),
    ("is_first", "?"),  # If not, it continues the game of the board's last segment.
)
"""The steps that one game made within one frame, and how the game stood after them."""

_FRAME_HEADER = struct.Struct("<III")
_HEAD = struct.Struct("<IIQ")
"""The CRC-32 of the run file, the env's boards, and the file's size at closing, or 0 before."""
_SECONDS_TO_WRITE_THE_RUN = 2.0


class Run(msgspec.Struct, frozen=True, kw_only=True):
    """What all envs of a folder have in common."""

    format: int = FORMAT
    run_id: str
    env: str
    rules: dict[str, Any]
    illegal_loses: bool

    def __str__(self) -> str:
        settings = [f"{name}={value!r}" for name, value in self.rules.items()]
        if self.illegal_loses:
            settings.append("on_illegal='lose'")
        return f"{self.env} ({', '.join(settings)})"

    @property
    def checksum(self) -> int:
        return zlib.crc32(msgspec.json.encode(self))


class Dealing(msgspec.Struct, array_like=True, frozen=True):
    """How all the games that an env has begun so far were dealt."""

    lowest_deal: int
    on_chosen_deals: bool
    from_positions: bool


class Frame(msgspec.Struct, array_like=True):
    """Some consecutive calls of one env's `step`."""

    microseconds: list[int]
    """The Unix time of the first call, and then from each call to the next."""
    cells: bytes
    """`(calls, boards)` of `cell_dtype`."""
    segments: bytes
    """Records of `SEGMENT`. Those of one board are in the order of time."""
    dealing: Dealing | None
    """None if it is what the last frame said."""


class Recorded(NamedTuple):
    """The frames of one env, joined."""

    microseconds: NDArray[np.int64]
    """`(calls,)`: when each call of `step` was made."""
    cells: NDArray[Any]
    """`(calls, boards)`: what each board was given."""
    segments: NDArray[Any]
    """By board, and then in the order of time."""
    dealing: Dealing


class _Version(msgspec.Struct):
    format: int


def cell_dtype(num_actions: int) -> np.dtype[Any]:
    return np.min_scalar_type(FIRST_ACTION + num_actions - 1).newbyteorder("<")


def join_run(folder: Path, wanted: Run, resume: bool) -> Run:
    """The run of `folder`, which is `wanted` if there was none. Another kind of run is refused."""
    if not resume and any(folder.glob("*.games")):
        raise InputError(
            f"{folder} already holds the games of a run. Give each run a folder of its own, and "
            "make all its envs before the first step. To add to that run, pass resume=True"
        )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not any(folder.glob("*.games")):
            _write_run_once(folder / RUN_FILE, wanted)
    except OSError as error:
        raise InputError(f"cannot record games in {folder}: {error.strerror}") from None
    run = read_run(folder)
    if run != msgspec.structs.replace(wanted, run_id=run.run_id):
        raise InputError(
            f"{folder} is the log of a run on {run}, and this env plays {wanted}. "
            "Give each run a folder of its own"
        )
    return run


def _write_run_once(path: Path, run: Run) -> None:
    """Of the envs that start together one writes the file, and the others wait for it."""
    try:
        with path.open("xb") as file:
            file.write(msgspec.json.encode(run))
    except FileExistsError:
        deadline = time.monotonic() + _SECONDS_TO_WRITE_THE_RUN
        while path.stat().st_size == 0 and time.monotonic() < deadline:
            time.sleep(0.001)


def read_run(folder: Path) -> Run:
    path = folder / RUN_FILE
    try:
        text = path.read_bytes()
        version = msgspec.json.decode(text, type=_Version).format
        if version == FORMAT:
            return msgspec.json.decode(text, type=Run)
    except OSError as error:
        raise InputError(
            f"{folder} is not a folder that RecordGames or VectorRecordGames wrote: "
            f"cannot read {path}: {error.strerror}"
        ) from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise _damaged(path, str(error)) from None
    raise InputError(
        f"{path} is of log format {version}, and this version of speedgaps reads format {FORMAT}"
    )


def _damaged(path: Path, reason: str) -> InputError:
    return InputError(f"{path} is damaged: {reason}")


def _games_file(folder: Path, run: Run, number: int) -> Path:
    return folder / f"{run.run_id}-{number}.games"


class GamesWriter:
    """Appends frames to a new `.games` file.

    The file is open only during a write, because a process may have thousands of envs.
    """

    def __init__(self, folder: Path, run: Run, boards: int) -> None:
        self._run = run
        self._boards = boards
        number = len(list(folder.glob("*.games")))
        while True:
            self._path = _games_file(folder, run, number)
            try:
                with self._path.open("xb") as file:
                    self._size = file.write(self._head(closed_size=0))
                return
            except FileExistsError:
                number += 1

    def append(self, frame: Frame) -> None:
        """If this fails, the next call overwrites what it left."""
        self._size += self._write(self._size, _framed(msgspec.msgpack.encode(frame)))

    def close(self) -> None:
        """From now on readers can tell a file that was cut short from a killed run's."""
        self._write(0, self._head(closed_size=self._size))

    def _head(self, closed_size: int) -> bytes:
        return _framed(_HEAD.pack(self._run.checksum, self._boards, closed_size))

    def _write(self, offset: int, data: bytes) -> int:
        with self._path.open("r+b") as file:
            file.seek(offset)
            return file.write(data)


def read_games(folder: Path, run: Run, num_actions: int) -> list[Recorded]:
    """What each env of the run has recorded."""
    found = sorted(folder.glob("*.games"))
    for path in found:
        if not path.name.startswith(f"{run.run_id}-"):
            raise InputError(f"{path} belongs to another run than {folder / RUN_FILE} does")
    envs = []
    for number in range(len(found)):
        path = _games_file(folder, run, number)
        if not path.exists():
            raise _damaged(folder, f"{path.name} is missing")
        boards, frames = _read_frames(path, run)
        if frames:
            envs.append(_joined(path, boards, frames, num_actions))
    return envs


def _joined(path: Path, boards: int, frames: list[Frame], num_actions: int) -> Recorded:
    """Sound checksums do not make sound games, so the arrays are checked against each other."""
    try:
        times = np.concatenate([np.cumsum(frame.microseconds, dtype=np.int64) for frame in frames])
        cells = np.frombuffer(b"".join(frame.cells for frame in frames), cell_dtype(num_actions))
        cells = cells.reshape(len(times), boards)
        segments: Any = np.frombuffer(b"".join(frame.segments for frame in frames), SEGMENT)
        *_, dealing = (frame.dealing for frame in frames if frame.dealing is not None)
    except (ValueError, OverflowError):
        raise _damaged(path, "its frames are not those of a log") from None
    segments = segments[np.argsort(segments["board"], kind="stable")]
    actions_of_board = (cells >= FIRST_ACTION).sum(axis=0)
    first_of_board = np.unique(segments["board"], return_index=True)[1]
    if (
        (segments["board"] >= boards).any()
        or (np.bincount(segments["board"], segments["steps"], boards) != actions_of_board).any()
        or not segments["is_first"][first_of_board].all()
        or (cells >= FIRST_ACTION + num_actions).any()
    ):
        raise _damaged(path, "its actions do not fit its games")
    return Recorded(times, cells, segments, dealing)


def _read_frames(path: Path, run: Run) -> tuple[int, list[Frame]]:
    """The number of boards of the env that wrote a file, and its complete frames."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if not data:  # The run was killed as it made the file.
        return 1, []
    payloads = list(_payloads(path, data))
    if not payloads or len(payloads[0]) != _HEAD.size:
        raise _damaged(path, "it does not start as a file of games does")
    run_checksum, boards, closed_size = _HEAD.unpack(payloads[0])
    if run_checksum != run.checksum:
        raise _damaged(path.with_name(RUN_FILE), f"it is not what {path.name} was written for")
    if closed_size not in (0, len(data)):
        raise _damaged(path, f"it was closed with {closed_size:,} bytes, and has {len(data):,}")
    try:
        return boards, [msgspec.msgpack.decode(payload, type=Frame) for payload in payloads[1:]]
    except msgspec.DecodeError as error:
        raise _damaged(path, str(error)) from None


def _framed(payload: bytes) -> bytes:
    return _frame_header(len(payload), zlib.crc32(payload)) + payload


def _frame_header(length: int, checksum: int) -> bytes:
    """It has a checksum of its own, so that a damaged length is not taken for a killed run."""
    return _FRAME_HEADER.pack(length, checksum, zlib.crc32(struct.pack("<II", length, checksum)))


def _payloads(path: Path, data: bytes) -> Iterator[bytes]:
    offset = 0
    while (start := offset + _FRAME_HEADER.size) <= len(data):
        length, checksum, _ = _FRAME_HEADER.unpack_from(data, offset)
        payload = data[start : start + length]
        header_is_sound = data[offset:start] == _frame_header(length, checksum)
        if header_is_sound and len(payload) < length:
            return
        if not header_is_sound or zlib.crc32(payload) != checksum:
            raise _damaged(path, f"the checksum of the frame at byte {offset:,} does not match")
        yield payload
        offset = start + length
