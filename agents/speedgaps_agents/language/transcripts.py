"""What is kept of a text agent's replies: all of them in a file, and a summary in the result.

Replies cost money, so an evaluation that is resumed asks for none of them twice.
"""

import contextlib
import hashlib
import json
import os
import secrets
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import asdict, astuple, dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import msgspec

from speedgaps_agents import _migrations
from speedgaps_agents._io.documents import checking, parse_document
from speedgaps_agents._io.terminal import tell
from speedgaps_agents.runs import RUNS
from speedgaps_env._core.files import check_writable, is_gzip
from speedgaps_env.errors import InputError, as_path

FORMAT = 2
FOLDER = RUNS / "transcripts"
"""Where the transcripts go if no file is named."""

_LINE_START = b'{"format": '
_EXAMPLES = 3
_EXAMPLE_LENGTH = 1000


@dataclass(frozen=True)
class Question:
    """All that must be the same for a saved answer to be used again."""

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
        return hashlib.sha256(json.dumps(astuple(self)).encode()).digest()


@dataclass(frozen=True)
class Answer:
    """A reply, and what came of it. The last three fields are as in `TextGame`'s info."""

    reply: str
    move: str
    reason: str
    unreadable: bool


# The file.


class _Line(NamedTuple):
    question: Question
    answer: Answer | None
    """None takes back the answer that an earlier line gave."""


class Transcripts:
    """A JSON Lines file with a line for each reply. It is only ever added to.

    Args:
        agents: The names of the agents whose replies it is to get.
        resume: Whether replies that it has under those names are used again. If not, they make it
            refuse, because another model may have the name by now.
    """

    def __init__(self, path: Path, agents: Collection[str], resume: bool) -> None:
        if is_gzip(path):
            raise InputError(
                f"transcripts grow line by line, and are not compressed: name the file "
                f"{path.with_suffix('')}, without {path.suffix}"
            )
        check_writable(path)  # If it cannot be written, nothing has been paid for yet.
        self._path = path.absolute()
        earlier = _answers_in(path, agents)
        if earlier and not resume:
            raise InputError(
                f"{path} already has replies of an agent named {next(iter(earlier))}. If that is "
                "the same model, pass resume=True or --resume to use them. If it is not, give "
                "this agent another name, or name another file"
            )
        self._earlier = earlier
        self.count = sum(map(len, earlier.values()))
        """How many replies of the agents the file has."""
        if path.is_file():
            _end_last_line(path)

    def find(self, question: Question) -> Answer | None:
        """The answer that an earlier evaluation got."""
        return self._earlier.get(question.agent, {}).get(question.key)

    def add(self, question: Question, answer: Answer) -> None:
        self._append(asdict(question) | asdict(answer))
        self.count += 1

    def withdraw(self, questions: Iterable[Question]) -> None:
        """Mark the answers that were just added for `questions` as never to be used again."""
        for question in questions:
            self._append(asdict(question) | {"withdrawn": True})
            self.count -= 1

    def _append(self, fields: dict[str, Any]) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as file:
                file.write(json.dumps({"format": FORMAT, **fields}).encode() + b"\n")
        except OSError as error:
            raise InputError(f"cannot write {self._path}: {error.strerror}") from None


@contextlib.contextmanager
def keeping(
    path: str | os.PathLike[str] | None, agents: Collection[str], resume: bool
) -> Iterator[Transcripts | None]:
    """The transcripts of an evaluation's text agents, if it has any. Tells how to resume."""
    if not agents:
        if path is not None or resume:
            raise InputError('transcripts and resume need an agent that has observation = "text"')
        yield None
        return
    file = _default_file(agents, resume) if path is None else as_path("transcripts", path)
    transcripts = Transcripts(file, agents, resume)
    if path is None:
        tell(f"The replies go to {file}")
    try:
        yield transcripts
    except BaseException:
        if transcripts.count:
            tell(
                f"The evaluation is not finished. {transcripts.count:,} replies are kept: give "
                f"{file} as its transcripts, with resume=True or --resume, to go on from them."
            )
        raise


def _default_file(agents: Collection[str], resume: bool) -> Path:
    """A new file or, to resume, the only one that has replies of the agents."""
    candidates = sorted(FOLDER.glob("*.jsonl")) if resume else []
    found = [path for path in candidates if _answers_in(path, agents)]
    if len(found) > 1:
        raise InputError(
            f"{len(found)} files have replies of {' or '.join(agents)}. Give the one to resume "
            f"from as the transcripts: the newest is {found[-1]}"
        )
    if found:
        return found[0]
    return FOLDER / f"{time.strftime('%Y-%m-%d-%H%M%S')}-{secrets.token_hex(3)}.jsonl"


def _answers_in(path: Path, agents: Collection[str]) -> dict[str, dict[bytes, Answer]]:
    """For each of `agents` that the file has answers of, those answers by their question's key."""
    answers: dict[str, dict[bytes, Answer]] = {agent: {} for agent in agents}
    for question, answer in _lines(path) if path.is_file() else []:
        if question.agent not in answers:
            continue
        if answer is None:
            answers[question.agent].pop(question.key, None)
        else:
            answers[question.agent][question.key] = answer
    return {agent: found for agent, found in answers.items() if found}


def _lines(path: Path) -> Iterator[_Line]:
    with path.open("rb") as file:
        for number, text in enumerate(file, 1):
            if text.strip() and not _is_cut_short(text):
                try:
                    yield _parse(text, f"line {number}")
                except InputError as error:
                    raise InputError(f"{path} is no file of transcripts: {error}") from None


def _parse(text: bytes, source: str) -> _Line:
    stored = parse_document(text, dict[str, Any], range(1, FORMAT + 1), source)
    with checking(source):
        fields = _migrations.transcript_line(stored)
        answer = None if fields.get("withdrawn") else msgspec.convert(fields, Answer)
        return _Line(msgspec.convert(fields, Question), answer)


def _is_cut_short(text: bytes) -> bool:
    """Whether it is a last line of ours that a kill or a full disk left unfinished."""
    if text.endswith(b"\n") or not _LINE_START.startswith(text[: len(_LINE_START)]):
        return False
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return True
    return False


def _end_last_line(path: Path) -> None:
    """Let the next line start on a line of its own."""
    with path.open("r+b") as file:
        for text in file:
            if _is_cut_short(text):
                file.truncate(file.tell() - len(text))
            elif not text.endswith(b"\n"):
                file.write(b"\n")


# The summary.


class Example(NamedTuple):
    """A reply that the report shows. Of a long one, it has the end."""

    deal: int
    reply: str
    move: str
    reason: str


@dataclass(frozen=True)
class ReplyStats:
    """The counts of a text agent's replies.

    Attributes:
        total: All of its replies.
        unreadable: The replies that named no move. They are also among the illegal actions.
        reused: The replies that came from the transcripts of an earlier evaluation.
        legal_moves: Whether the prompts listed the legal moves.
        examples: The first few replies that played a move, and the first few that did not.
    """

    total: int
    unreadable: int
    reused: int
    legal_moves: bool
    examples: list[Example]

    def __post_init__(self) -> None:
        if not (0 <= self.unreadable <= self.total and 0 <= self.reused <= self.total):
            raise ValueError("the counts of replies do not add up")

    def __str__(self) -> str:
        notes = [f"{self.unreadable:,} of {self.total:,} replies could not be read"]
        if not self.legal_moves:
            notes.append("the prompts did not list the legal moves")
        if self.reused:
            notes.append(f"{self.reused:,} replies were taken from earlier transcripts")
        return "; ".join(notes)

    @property
    def unreadable_share(self) -> float:
        """The share of all replies that named no move."""
        return self.unreadable / max(self.total, 1)

    @classmethod
    def of(cls, deal: int, answer: Answer, is_reused: bool, legal_moves: bool) -> Self:
        """The counts of one reply."""
        shown = answer.reply
        if len(shown) > _EXAMPLE_LENGTH:
            shown = "…" + shown[-_EXAMPLE_LENGTH:]
        example = Example(deal, shown, answer.move, answer.reason)
        return cls(1, int(answer.unreadable), int(is_reused), legal_moves, [example])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The counts of all `parts` together."""
        examples = [example for part in parts for example in part.examples]
        played = [example for example in examples if example.move]
        not_played = [example for example in examples if not example.move]
        return cls(
            total=sum(part.total for part in parts),
            unreadable=sum(part.unreadable for part in parts),
            reused=sum(part.reused for part in parts),
            legal_moves=parts[0].legal_moves,
            examples=played[:_EXAMPLES] + not_played[:_EXAMPLES],
        )
