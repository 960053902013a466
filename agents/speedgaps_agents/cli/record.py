"""`speedgaps record`: write an agent's games as a Minari dataset."""

from dataclasses import dataclass
from typing import Literal

import tyro

from speedgaps_agents.cli.options import GameOptions
from speedgaps_agents.datasets import record
from speedgaps_agents.loading.lineup import load_one
from speedgaps_env._core.state import FIRST_TRAINING_DEAL


@dataclass(kw_only=True)
class Arguments(GameOptions):
    """Write an agent's games as a Minari dataset, in MINARI_DATASETS_PATH or ~/.minari/datasets."""

    dataset: tyro.conf.Positional[str]
    """Minari's id for the new dataset, such as speedgaps/greedy-v0."""
    agent: str = "greedy"
    """Any agent that `speedgaps evaluate` takes."""
    games: int = 1000
    """The episodes to record, one for each deal."""
    first_deal: int = FIRST_TRAINING_DEAL
    """Deals count up from this one. The default keeps clear of the test and validation suites."""
    seed: int = 0
    """For an agent that needs chance."""
    observation: Literal["onehot", "cards"] = "onehot"
    """The encoding to store."""
    action_values: bool = False
    """Add the oracle's action values to each step's info."""


def run(arguments: Arguments) -> None:
    player, task = load_one(arguments.agent, arguments.env, arguments.rules, arguments.seed)
    dataset = record(
        arguments.dataset,
        task,
        player.agent,
        arguments.games,
        name=arguments.agent,
        first_deal=arguments.first_deal,
        observation=arguments.observation,
        action_values=arguments.action_values,
        seed=arguments.seed,
    )
    print(
        f"Wrote {dataset.total_episodes:,} games of {dataset.total_steps:,} steps in all "
        f"to {dataset.storage.data_path.parent}"
    )
