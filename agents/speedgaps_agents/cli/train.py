"""`speedgaps train`"""

import re
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal

from speedgaps_agents._io.terminal import command_line, tell
from speedgaps_agents.cli.options import GameOptions, WorkerOptions
from speedgaps_agents.networks.architecture import Policy
from speedgaps_agents.training.config import Algo
from speedgaps_agents.training.train import TrainingInterrupted, train


@dataclass(kw_only=True)
class Arguments(WorkerOptions, GameOptions):
    """Train an agent and write a run folder. A hyperparameter left at None has a tuned default."""

    algo: Algo = "ppo"
    """MaskablePPO, or learning from a teacher on the states that the learner reaches."""
    steps: int | None = None
    """The env steps to train for. PPO does not count the forced moves that it skips."""
    seed: int = 0
    seeds: int = 1
    """Train this many runs, with seeds from --seed up, in folders under --out."""
    out: Path | None = None
    """The run folder; by default a new one under runs/."""
    resume: bool = False
    """Go on with the run in --out, or with the latest one. Only --steps may change."""
    init_from: str | None = None
    """Start from the weights of a run folder, a .safetensors file or a shipped agent."""
    num_deals: int | None = None
    """Train on only the first so many training deals, to measure generalisation."""
    device: str = "cpu"
    """A torch device such as cuda, or auto for a GPU where there is one."""
    policy: Policy | None = None
    """The network: messages between cards, with features of the game built in (relational, and in
    Gaps also lookahead) or on the raw observation (reference), or an MLP. The features ids take
    only the last."""
    width: int | None = None
    layers: int | None = None
    num_envs: int | None = None
    """The boards that are played side by side."""
    rollout: int | None = None
    """The steps on each board between two rounds of learning."""
    batch_size: int | None = None
    epochs: int | None = None
    """The passes over each rollout."""
    learning_rate: float | None = None
    """At the start; it falls to 0."""
    gae_lambda: float | None = None
    """PPO only."""
    entropy: float | None = None
    """PPO only: the weight of the entropy bonus."""
    reward: Literal["win", "progress"] | None = None
    """PPO only."""
    teacher: str | None = None
    """Distill only: oracle, values in Klondike, or an agent to imitate such as search."""
    validations: int | None = None
    """How often to play the validation suite."""
    validation_games: int | None = None

    words: ClassVar[Sequence[str]] = ()
    """The command line. Only it tells a flag at its default from one that was left out."""

    def given(self) -> dict[str, Any]:
        """The arguments that differ from their defaults, or that may differ from a resumed run."""
        flags = re.findall(r"(?m)^--(?:no[-_])?([\w-]+)", "\n".join(self.words))
        typed = {flag.replace("-", "_") for flag in flags} if self.resume else set()
        usual, shared = asdict(Arguments()), asdict(GameOptions()).keys() - {"env"}
        return self.rules | {
            name: value
            for name, value in asdict(self).items()
            if name not in shared
            and (value != usual[name] or (name in typed and value is not None))
        }


def run(arguments: Arguments) -> None:
    given = arguments.given()
    options = {name: value for name, value in given.items() if name not in ("workers", "ray")}
    try:
        out = train(workers=arguments.pool, progress=True, **options)
    except TrainingInterrupted as stop:
        again = ["speedgaps", "train", "--resume", "--out", stop.folder]
        for name in "device", "workers", "ray":  # The folder does not keep these.
            again += (f"--{name}", given[name]) if name in given else ()
        _say(f"Stopped and saved. Go on with: {command_line(*again)}")
        sys.exit(128 + stop.signal_number)  # As a shell reports it, so that `&&` goes no further.
    _say(f"Saved {out}")


def _say(message: str) -> None:
    try:
        print(message, flush=True)
    except OSError:
        tell(message)  # Or the error that follows would read as if the run were lost.
        raise
