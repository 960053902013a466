"""The options that several commands share."""

from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal

import tyro

from speedgaps_agents.task import Task
from speedgaps_agents.workers import Workers
from speedgaps_env import ids

ENV_HELP = (
    f"{', '.join(ids.registered)}, or a features id such as {ids.FEATURE_IDS[0]}. "
    "The rule arguments below replace those of the id."
)


@dataclass(kw_only=True)
class GameOptions:
    env: Annotated[str, tyro.conf.arg(help=ENV_HELP)] = ids.DEFAULT_ID
    ranks: int | None = None
    """Gaps: the ranks in a suit, 3 to 13."""
    aces: Literal["column", "discarded"] | None = None
    """Gaps: whether the aces start the rows."""
    shuffles: int | None = None
    """Gaps: the shuffles in a game, 0 to 9."""
    redeal_gaps: Literal["random", "after_sequence"] | None = None
    """Gaps: where a shuffle puts the gaps."""
    draw: int | None = None
    """Klondike: the cards that a draw turns, 1 or 3."""
    passes: int | Literal["unlimited"] | None = None
    """Klondike: the trips through the stock."""
    patience: int | None = None
    """Klondike: the steps without progress that lose the game."""
    foundation_return: bool = True
    """Klondike: whether cards may come back from the foundations."""
    thoughtful: bool = False
    """Klondike: whether the face-down cards are shown."""

    @property
    def task(self) -> Task:
        return Task(self.env, self.rules)

    @property
    def rules(self) -> dict[str, Any]:
        return {
            field.name: None if value == "unlimited" else value
            for field in fields(GameOptions)
            if field.name != "env" and (value := getattr(self, field.name)) != field.default
        }


@dataclass(kw_only=True)
class WorkerOptions:
    workers: int = 1
    """The processes that share the work on this machine. Results do not depend on it."""
    ray: str | None = None
    """The address of a Ray cluster to run on instead."""

    @property
    def pool(self) -> Workers:
        return Workers(self.workers, self.ray)
