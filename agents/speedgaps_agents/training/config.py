"""What a run is to do: its hyperparameters, their defaults, and its `config.json`."""

import math
import tomllib
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal, Self, get_args

import msgspec

from speedgaps_agents import runs
from speedgaps_agents._io.documents import checking, read_document, versions, write_document
from speedgaps_agents._io.terminal import command_line
from speedgaps_agents.agent import MAX_SEED
from speedgaps_agents.networks.architecture import Architecture, Policy
from speedgaps_agents.task import Task, as_flags
from speedgaps_env import ids
from speedgaps_env._core.state import TRAINING_DEALS
from speedgaps_env.errors import InputError, brief, one_of, whole_number
from speedgaps_env.game import REWARDS

FORMAT = 2
"""Format 1 has no `num_deals`, no features ids, and only the policies `relational` and `mlp`."""
INITIAL_WEIGHTS = "initial.safetensors"
MAX_ROLLOUT_STEPS = 2**20
Algo = Literal["ppo", "distill"]
ALGOS = get_args(Algo)
UNUSED = {"ppo": ("teacher",), "distill": ("gae_lambda", "entropy", "reward")}
"""The settings that each algorithm does not read."""


@dataclass(frozen=True)
class Settings:
    """The hyperparameters. `train.py --help` says what each means.

    A `config.json` from before a field existed gets its default. So a new field's default is what
    runs did until then, and a better value goes into `hyperparameters.toml`.
    """

    steps: int = 2_500_000
    policy: Policy = "relational"
    width: int = 32
    layers: int = 6
    num_envs: int = 512
    rollout: int = 32
    batch_size: int = 1024
    epochs: int = 1
    learning_rate: float = 0.006
    gae_lambda: float = 0.8
    entropy: float = 0.01
    reward: str = "progress"
    teacher: str = "oracle"
    validations: int = 8
    validation_games: int = 2000
    num_deals: int | None = None

    def __post_init__(self) -> None:
        Architecture(self.policy, self.width, self.layers)
        whole_number("steps", self.steps, 1, 10**12)
        whole_number("num_envs", self.num_envs, 1, 2**16)
        whole_number("rollout", self.rollout, 2, MAX_ROLLOUT_STEPS // self.num_envs)
        whole_number("batch_size", self.batch_size, 2, 2**16)
        if self.num_envs * self.rollout % self.batch_size == 1:
            raise InputError(
                "batch_size leaves a last batch of one step, which cannot be normalised"
            )
        whole_number("epochs", self.epochs, 1, 100)
        whole_number("validations", self.validations, 1, 10_000)
        whole_number("validation_games", self.validation_games, 1, 100_000)
        if self.num_deals is not None:
            whole_number("num_deals", self.num_deals, 1, TRAINING_DEALS)
        one_of("reward", self.reward, REWARDS)
        for name in "learning_rate", "gae_lambda", "entropy":
            value = getattr(self, name)
            if not isinstance(value, int | float) or math.isnan(value) or not 0 <= value <= 1:
                raise InputError(f"{name} must be a number from 0 to 1, not {brief(value)}")

    @classmethod
    def tuned(cls, task: Task, algo: Algo, given: dict[str, Any]) -> Self:
        """The defaults for a task's id and an algorithm, but for the values `given`."""
        one_of("algo", algo, ALGOS)
        tables = tomllib.loads(Path(__file__).with_name("hyperparameters.toml").read_text())
        path = Path(__file__).with_name(f"{type(task.game).__name__.lower()}.toml")
        env = ids.plain_id(task.env)
        own = tomllib.loads(path.read_text())[algo] if path.exists() else {}
        values = tables[algo] | own.get(env, {})
        if task.encoding == "features":
            return cls(**values | tables["features"] | given)
        if given.get("teacher") not in (None, "oracle", "search"):
            values.pop("policy", None)  # It may play a move that the id's network does not weigh.
        policy = (values | given).get("policy", cls.policy)
        one_of("policy", policy, get_args(Policy))
        return cls(**values | own.get(policy, {}).get(env, {}) | tables.get(policy, {}) | given)


class _Stored(msgspec.Struct):
    env: str
    rules: dict[str, Any]
    algo: Algo
    seed: int
    settings: dict[str, Any]
    init_from: str | None
    command: str


@dataclass(frozen=True)
class RunConfig:
    task: Task
    algo: Algo
    seed: int
    settings: Settings
    init_from: str | None
    """What the user named. A copy of those weights is in the run folder."""
    command: str

    def __post_init__(self) -> None:
        one_of("algo", self.algo, ALGOS)
        whole_number("seed", self.seed, 0, MAX_SEED)
        self.architecture.shapes(self.task.game)  # Refuses a network that this id does not have.

    @property
    def architecture(self) -> Architecture:
        settings = self.settings
        return Architecture.for_task(self.task, settings.policy, settings.width, settings.layers)

    def in_folder(self, folder: Path) -> Self:
        """This, with the command that trains it there. Later defaults cannot change its meaning."""
        flags = {"env": self.task.env, **self.task.rules, "algo": self.algo, "seed": self.seed}
        flags |= {"init_from": self.init_from} if self.init_from else {}
        settings = {
            name: value
            for name, value in asdict(self.settings).items()
            if name not in UNUSED[self.algo] and value is not None
        }
        words = as_flags(flags | {"out": folder} | settings)
        return replace(self, command=command_line("python", "train.py", *words))

    def extended(self, folder: Path, steps: int) -> Self:
        then = f"python train.py --resume --out {command_line(folder)} --steps {steps}"
        settings = replace(self.settings, steps=steps)
        return replace(self, settings=settings, command=f"{self.command} && {then}")

    def save(self, folder: Path) -> None:
        content = asdict(self)
        content = content.pop("task") | content | {"versions": versions()}
        write_document(folder / runs.CONFIG, FORMAT, content)

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / runs.CONFIG
        stored = read_document(path, _Stored, [1, FORMAT])
        if unknown := sorted(stored.settings.keys() - {field.name for field in fields(Settings)}):
            raise InputError(
                f"{path} has the unknown setting {brief(unknown[0])}: it is misspelt, or a newer "
                "speedgaps wrote it"
            )
        with checking(path):
            task = Task(stored.env, stored.rules)
            settings = msgspec.convert(stored.settings, Settings)
            return cls(task, stored.algo, stored.seed, settings, stored.init_from, stored.command)
