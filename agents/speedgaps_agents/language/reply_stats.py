"""What an evaluation keeps of the replies of an agent that reads text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

EXAMPLES, EXAMPLE_LENGTH = 3, 1000


class Example(NamedTuple):
    deal: int
    reply: str
    """Its end, if it is long."""
    move: str
    reason: str
    """Why it played no move."""


@dataclass(frozen=True)
class ReplyStats:
    total: int
    unreadable: int
    """Those that named no one move. They are also among the illegal actions."""
    reused: int
    """Those that came from the transcripts of an earlier evaluation."""
    legal_moves: bool
    """Whether the prompts listed them."""
    examples: list[Example]
    """The first that were played, and the first that were not."""

    def __post_init__(self) -> None:
        if not (0 <= self.unreadable <= self.total and 0 <= self.reused <= self.total):
            raise ValueError("the counts of replies do not add up")

    def __str__(self) -> str:
        return (
            f"{self.unreadable:,} of {self.total:,} replies could not be read"
            + "; the prompts did not list the legal moves" * (not self.legal_moves)
            + f"; {self.reused:,} replies were taken from earlier transcripts" * (self.reused > 0)
        )

    @property
    def unreadable_share(self) -> float:
        return self.unreadable / max(self.total, 1)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return replace(
            parts[0],
            total=sum(part.total for part in parts),
            unreadable=sum(part.unreadable for part in parts),
            reused=sum(part.reused for part in parts),
            examples=first_of_each_kind([one for part in parts for one in part.examples]),
        )


def first_of_each_kind(examples: list[Example]) -> list[Example]:
    played, refused = [e for e in examples if e.move], [e for e in examples if not e.move]
    return played[:EXAMPLES] + refused[:EXAMPLES]
