"""What a run is to do: its hyperparameters, their defaults, and its `config.json`."""

import fnmatch
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, Self, get_args

import msgspec

from speedgaps_agents import _migrations, runs
from speedgaps_agents._io.documents import checking, read_document, versions, write_document
from speedgaps_agents._io.terminal import command_line
from speedgaps_agents.agent import MAX_SEED
from speedgaps_agents.loading.networks import make_architecture
from speedgaps_agents.networks.architecture import Architecture, Policy
from speedgaps_agents.task import Task, as_flags
from speedgaps_env._core.state import TRAINING_DEALS
from speedgaps_env.errors import InputError, brief, fraction, one_of, whole_number
from speedgaps_env.game import REWARDS

FORMAT = 3
INITIAL_WEIGHTS = "initial.safetensors"
DEFAULTS = Path(__file__).with_name("defaults.txt")
MAX_ROLLOUT_SIZE = 2**20

Algo = Literal["ppo", "distill"]


def _hyperparameter(description: str) -> Any:
    """A field of the settings. Its description is the help of the flag with the same name."""
    return field(metadata={"help": description})


@dataclass(frozen=True)
class Settings:
    """The hyperparameters of every algorithm. Their defaults are in `defaults.txt`."""

    steps: int = _hyperparameter(
        "The steps to train for. A step is one action on one board, be it forced or chosen."
    )
    policy: Policy = _hyperparameter(  # noqa: RUF009 - It makes a field.
        "The network: messages between cards, with features of the game built in (relational, and "
        "in Gaps also lookahead) or on the raw observation (reference); or an MLP, which is the "
        "only network of a features id."
    )
    width: int = _hyperparameter("The numbers that each node, or each layer of an MLP, holds.")
    layers: int = _hyperparameter("The rounds of messages, or the hidden layers of an MLP.")
    num_envs: int = _hyperparameter("The boards that are played side by side.")
    rollout: int = _hyperparameter("The learner's turns on each board between rounds of learning.")
    batch_size: int = _hyperparameter("The turns that one gradient is taken over.")
    epochs: int = _hyperparameter("The passes over each rollout.")
    learning_rate: float = _hyperparameter("At the start. It falls in a straight line to 0.")
    validations: int = _hyperparameter("How often to play the validation suite.")
    validation_games: int = _hyperparameter("The deals that each validation plays.")
    num_deals: int | None = _hyperparameter(
        "Train on only the first so many training deals, to measure generalisation."
    )

    def __post_init__(self) -> None:
        whole_number("steps", self.steps, 1, 10**12)
        whole_number("num_envs", self.num_envs, 1, 2**16)
        whole_number("rollout", self.rollout, 2, MAX_ROLLOUT_SIZE // self.num_envs)
        whole_number("batch_size", self.batch_size, 2, 2**16)
        whole_number("epochs", self.epochs, 1, 100)
        fraction("learning_rate", self.learning_rate)
        whole_number("validations", self.validations, 1, 10_000)
        whole_number("validation_games", self.validation_games, 1, 100_000)
        if self.num_deals is not None:
            whole_number("num_deals", self.num_deals, 1, TRAINING_DEALS)


@dataclass(frozen=True)
class PPOSettings(Settings):
    gae_lambda: float = _hyperparameter("PPO only: the λ of generalised advantage estimation.")
    entropy: float = _hyperparameter("PPO only: the weight of the entropy bonus.")
    reward: Literal["win", "progress"] = _hyperparameter("PPO only: the env's reward.")

    def __post_init__(self) -> None:
        super().__post_init__()
        fraction("gae_lambda", self.gae_lambda)
        fraction("entropy", self.entropy)
        one_of("reward", self.reward, REWARDS)
        if self.num_envs * self.rollout % self.batch_size == 1:
            raise InputError(
                "batch_size leaves a last batch of one turn, whose advantage cannot be normalised"
            )


@dataclass(frozen=True)
class DistillSettings(Settings):
    teacher: str = _hyperparameter(
        "Distill only: oracle, values in Klondike, or an agent to imitate, such as search."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.teacher, str):
            raise InputError(f"teacher must be an agent's name or path, not {brief(self.teacher)}")


SETTINGS: dict[Algo, type[Settings]] = {"ppo": PPOSettings, "distill": DistillSettings}
HYPERPARAMETERS = {each.name: each for kind in SETTINGS.values() for each in fields(kind)}
"""The fields of all the algorithms' settings, by name."""


def check_algo_reads(algo: Algo, given: dict[str, Any]) -> None:
    """Refuse a hyperparameter that only another algorithm has."""
    one_of("algo", algo, SETTINGS)
    own = {each.name for each in fields(SETTINGS[algo])}
    for other, kind in SETTINGS.items():
        for each in fields(kind):
            if each.name in given and each.name not in own:
                raise InputError(
                    f"{each.name} is a hyperparameter of {other}, and this run uses {algo}. "
                    f"Leave it out, or start a run with --algo {other}"
                )


def tuned_settings(env: str, algo: Algo, given: dict[str, Any]) -> Settings:
    """The row of `defaults.txt` for an id and an algorithm, but for the values `given`."""
    check_algo_reads(algo, given)
    rows = [
        row
        for row in _default_rows()
        if row["algo"] == algo and fnmatch.fnmatchcase(env, row["env"])
    ]
    if "policy" in given:
        one_of("policy", given["policy"], get_args(Policy))
        # Where an id has no such network, the error comes from building it.
        rows = [row for row in rows if row["policy"] == given["policy"]] or rows
    elif given.get("teacher") not in (None, "oracle", "search"):
        # Such a teacher may play a move that the lookahead network does not consider.
        rows = [row for row in rows if row["policy"] != "lookahead"]
    defaults = msgspec.convert(rows[0], SETTINGS[algo], strict=False)
    return replace(defaults, **given)


def _default_rows() -> list[dict[str, Any]]:
    lines = DEFAULTS.read_text(encoding="utf-8").splitlines()
    header, *rows = (line.split() for line in lines if line and not line.startswith("#"))
    return [
        {name: None if cell == "-" else cell for name, cell in zip(header, row, strict=True)}
        for row in rows
    ]


class _Stored(msgspec.Struct):
    env: str
    rules: dict[str, Any]
    algo: Algo
    seed: int
    settings: dict[str, Any]
    init_from: str | None
    command: str
    counts_forced_moves: bool


@dataclass(frozen=True)
class RunConfig:
    """All that decides what one run learns."""

    task: Task
    algo: Algo
    seed: int
    settings: Settings
    init_from: str | None = None
    """What the user named. A copy of those weights is in the run folder."""
    command: str = ""
    counts_forced_moves: bool = True
    """False for a run that began by counting only its learner's turns. It goes on doing so."""

    def __post_init__(self) -> None:
        whole_number("seed", self.seed, 0, MAX_SEED)
        self.architecture()  # Refuses a network that this id does not have.

    def architecture(self) -> Architecture:
        settings = self.settings
        on_features = self.task.on_features
        return make_architecture(
            self.task.game, settings.policy, settings.width, settings.layers, on_features
        )

    def in_folder(self, folder: Path) -> Self:
        """This, with the command that trains it there. Later defaults cannot change its meaning."""
        flags = {"env": self.task.env, **self.task.rules, "algo": self.algo, "seed": self.seed}
        others = {"init_from": self.init_from, "out": folder, **asdict(self.settings)}
        flags |= {name: value for name, value in others.items() if value is not None}
        return replace(self, command=command_line("python", "train.py", *as_flags(flags)))

    def extended(self, folder: Path, steps: int) -> Self:
        """This, resumed in `folder` to end at `steps`."""
        then = command_line("python", "train.py", "--resume", "--out", folder, "--steps", steps)
        settings = replace(self.settings, steps=steps)
        return replace(self, settings=settings, command=f"{self.command} && {then}")

    def save(self, folder: Path) -> None:
        content = asdict(self)
        task = content.pop("task")
        write_document(folder / runs.CONFIG, FORMAT, task | content | {"versions": versions()})

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / runs.CONFIG
        document = read_document(path, dict, range(1, FORMAT + 1))
        with checking(path):
            stored = msgspec.convert(_migrations.run_config(document), _Stored)
        kind = SETTINGS[stored.algo]
        if unknown := stored.settings.keys() - {each.name for each in fields(kind)}:
            raise InputError(
                f"{path} has the unknown setting {brief(min(unknown))}: it is misspelt, or a newer "
                "speedgaps wrote it"
            )
        with checking(path):
            return cls(
                task=Task(stored.env, stored.rules),
                algo=stored.algo,
                seed=stored.seed,
                settings=msgspec.convert(stored.settings, kind),
                init_from=stored.init_from,
                command=stored.command,
                counts_forced_moves=stored.counts_forced_moves,
            )
