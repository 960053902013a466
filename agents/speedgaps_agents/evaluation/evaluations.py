"""What `evaluate` returns: the results of some agents on the same deals."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from msgspec.structs import replace

from speedgaps_agents._io.documents import versions
from speedgaps_agents.evaluation import storage, tables
from speedgaps_agents.evaluation.intervals import Estimate
from speedgaps_agents.evaluation.results import AgentResult, lead_of
from speedgaps_agents.evaluation.sweeps import Sweep, listed_sweeps
from speedgaps_agents.task import Task
from speedgaps_env.errors import InputError, UnknownNameError, as_path

File = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Some agents' results on the same deals. `print` shows their table.

    `evaluation[name]` is one agent's `AgentResult`, and a loop over it gives them all.

    Attributes:
        agents: The results, in the order that the agents were listed.
        seed: The seed of the agents that need randomness.
        versions: The versions of speedgaps and of its libraries.
        partial: Whether the evaluation was stopped, so that some agents or ids are missing.
    """

    agents: list[AgentResult]
    seed: int = 0
    versions: dict[str, str] = field(default_factory=versions)
    partial: bool = False

    def __getitem__(self, name: str | int) -> AgentResult:
        if isinstance(name, int | np.integer):
            return self.agents[name]
        for agent in self.agents:
            if agent.name == name:
                return agent
        raise UnknownNameError("agent", name, [agent.name for agent in self.agents])

    def __contains__(self, name: object) -> bool:
        return any(name is agent or name == agent.name for agent in self.agents)

    def __iter__(self) -> Iterator[AgentResult]:
        return iter(self.agents)

    def __len__(self) -> int:
        return len(self.agents)

    def __repr__(self) -> str:
        return self.text()

    def text(self) -> str:
        """The table."""
        return tables.of_evaluation(self.agents, self.partial).text()

    @property
    def task(self) -> Task:
        """The id, and the rule arguments that replaced its own."""
        return self.agents[0].task

    @property
    def suite(self) -> str:
        """`"test"`, `"validation"` or `"chosen"`."""
        return self.agents[0].suite

    @property
    def games(self) -> int:
        """How many games each agent played."""
        return self.agents[0].num_games

    @property
    def protocol(self) -> int:
        """The version of the protocol that it was made under."""
        return self.agents[0].protocol

    @property
    def optimum(self) -> float | None:
        """The win rate of perfect play. None unless the oracle judged."""
        verdict = self.agents[0].verdict
        return verdict.optimum if verdict else None

    @property
    def sweeps(self) -> list[Sweep]:
        """The methods that have several runs. Those runs are among `agents` too."""
        return listed_sweeps(self.agents)

    def difference(
        self, agent: AgentResult | str, other: AgentResult | str | None = None
    ) -> Estimate:
        """An agent's win rate less that of `other`, or of the first agent, and its interval."""
        ahead = self._own(agent)
        behind = self.agents[0] if other is None else self._own(other)
        if behind is not self.agents[0]:  # A file without games kept only leads over the first.
            ahead = replace(ahead, lead_ci95=None)
        return lead_of(ahead, behind)

    def _own(self, agent: AgentResult | str) -> AgentResult:
        if not isinstance(agent, AgentResult):
            return self[agent]
        if agent not in self:
            raise InputError(f"{agent.name} is of another evaluation: join the two with compare")
        return agent

    def save(self, path: File) -> None:
        """Write all of this, deal by deal, as JSON. A name that ends in `.gz` is compressed."""
        storage.save(storage.Contents(**vars(self)), as_path("path", path))

    @staticmethod
    def load(path: File) -> "Evaluation | Any":
        """The `Evaluation` that `save` or `--json` wrote, or the `Evaluations` of several ids."""
        found = storage.load(as_path("path", path))
        if isinstance(found, storage.Contents):
            return Evaluation(*found)
        return Evaluations({one.agents[0].task.env: Evaluation(*one) for one in found})


class Evaluations(dict[str, Evaluation]):
    """The same agents on several ids: a dict with an `Evaluation` for each id."""

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"these are the evaluations of several ids, and have no {name!r}. "
            f"Take that of one id, as in evaluations[{next(iter(self), 'ID')!r}]"
        )

    def __missing__(self, env: str) -> Evaluation:
        raise UnknownNameError("id", env, list(self))

    def __repr__(self) -> str:
        return self.text()

    def text(self) -> str:
        """The table of each id."""
        return "\n\n".join(evaluation.text() for evaluation in self.values())

    @property
    def partial(self) -> bool:
        """Whether the evaluation was stopped, so that some agents or ids are missing."""
        return any(evaluation.partial for evaluation in self.values())

    def save(self, path: File) -> None:
        """Write them all as one file, which `Evaluation.load` reads."""
        contents = [storage.Contents(**vars(evaluation)) for evaluation in self.values()]
        storage.save(contents, as_path("path", path))
