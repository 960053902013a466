"""The replies of agents that read text, on disk. They cost money, so none is asked for twice."""

import contextlib
import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from speedgaps_agents._io.documents import parse_document
from speedgaps_agents._io.signals import stop_on_sigterm
from speedgaps_agents._io.terminal import tell
from speedgaps_env.errors import InputError, brief

FORMAT = 1
_LINE_START = b'{"format": %d, "agent": ' % FORMAT


@dataclass(frozen=True)
class Question:
    """All that must be the same for a saved reply to be used again."""

    agent: str
    env: str
    seed: int
    deal: int
    repeat: int
    """How often the same deal came earlier in the evaluation."""
    turn: int
    prompt: str

    @property
    def key(self) -> bytes:
        fields = [getattr(self, name) for name in Question.__dataclass_fields__]
        return hashlib.sha256(json.dumps(fields).encode()).digest()


@dataclass(frozen=True)
class _Line(Question):
    reply: str


class Transcripts:
    """A JSON Lines file with a line for each reply. It is only ever added to."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._earlier = {line.key: line.reply for line in self._read()} if path.is_file() else {}
        self.count = len(self._earlier)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._append(b"")  # If it cannot be written, nothing has been paid for yet.

    def find(self, question: Question) -> str | None:
        """The reply that an earlier evaluation got."""
        return self._earlier.get(question.key)

    def add(self, question: Question, reply: str, **outcome: Any) -> None:
        line = {"format": FORMAT, **asdict(question), "reply": reply, **outcome}
        self._append(json.dumps(line).encode() + b"\n")
        self.count += 1

    def _append(self, data: bytes) -> None:
        try:
            with self.path.open("ab") as file:
                file.write(data)
        except OSError as error:
            raise InputError(f"cannot write {self.path}: {error.strerror}") from None

    def _read(self) -> Iterator[_Line]:
        text = b"\n"
        with self.path.open("rb") as file:
            for number, text in enumerate(file, 1):
                try:
                    if text.strip():
                        yield parse_document(text, _Line, [FORMAT], f"line {number}")
                except InputError as error:
                    if text.endswith(b"\n") or not _LINE_START.startswith(text[: len(_LINE_START)]):
                        raise InputError(
                            f"{self.path} is no file of transcripts: {error}"
                        ) from None
                    # A kill or a full disk cut the last line short.
                    os.truncate(self.path, file.tell() - len(text))
                    return
        if not text.endswith(b"\n"):
            self._append(b"\n")


@contextlib.contextmanager
def keeping(path: str | os.PathLike[str] | None, needed: bool) -> Iterator[Transcripts | None]:
    """The transcripts at `path`, or temporary ones that outlast only a failure.

    Those are never taken up unasked: an agent of the same name may be another model by then.
    """
    if not isinstance(path, str | os.PathLike | None):
        raise InputError(f"transcripts must be the path of a file, not {brief(path)}")
    if not needed:
        if path is not None:
            raise InputError('transcripts need an agent that has observation = "text"')
        yield None
        return
    is_temporary, finished = path is None, False
    if path is None:
        handle, path = tempfile.mkstemp(".jsonl", "speedgaps-transcripts-")
        os.close(handle)
        # Said now, because a process that is killed says nothing.
        tell(f"If this evaluation is cut short, give {path} as its transcripts to go on.")
    transcripts = Transcripts(Path(path))
    with stop_on_sigterm():  # So that the agent, too, can hand over the replies on their way.
        try:
            yield transcripts
            finished = True
        finally:
            if transcripts.count and not finished:
                tell(
                    f"The evaluation is not finished. {transcripts.count:,} replies are kept: "
                    f"give {path} as its transcripts, and they are not asked for again."
                )
            elif is_temporary:
                transcripts.path.unlink(missing_ok=True)
