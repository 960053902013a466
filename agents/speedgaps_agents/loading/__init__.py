"""The games that the agents know, and the way from an agent's name to the agent."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from speedgaps_agents import runs
from speedgaps_agents.agent import MAX_SEED, Agent
from speedgaps_agents.heuristics.random import RandomAgent
from speedgaps_agents.loading import sb3_models
from speedgaps_agents.loading.games import offer_for
from speedgaps_agents.loading.networks import load_network, network_agent
from speedgaps_agents.loading.sampling import SampledNetwork
from speedgaps_agents.loading.sb3 import SB3Agent
from speedgaps_agents.loading.user import UserAgent, import_function
from speedgaps_agents.networks import pretrained
from speedgaps_agents.networks.agent import NetworkAgent
from speedgaps_agents.networks.weights import Weights
from speedgaps_agents.oracle import Oracle, OracleAgent, has_oracle
from speedgaps_agents.task import Task
from speedgaps_env.errors import InputError, brief, whole_number
from speedgaps_env.game import Game

BUILT_IN = ("random", "greedy", "search", "oracle", *pretrained.NAMES)

__all__ = ["BUILT_IN", "load_network", "make_agent"]


def built_in(game: Game) -> list[str]:
    """The names of the built-in agents that play `game`."""
    shipped = [name for name in pretrained.NAMES if pretrained.plays(name, game)]
    return ["random", *offer_for(game).agents, *shipped, *["oracle"] * has_oracle(game)]


def make_agent(name: str, game: Game, seed: int = 0) -> Agent:
    """The agent for `game`, which is an env's `unwrapped.game`.

    `name` is one of `BUILT_IN`, a run folder, a `.safetensors` file, a Stable-Baselines3 `.zip`,
    or `module:function`. `seed` is for the agents that need chance.
    """
    return _Loader(game, whole_number("seed", seed, 0, MAX_SEED)).by_name(name)


def load_agent(name: str, entry: Any, task: Task, seed: int = 0, sample: bool = False) -> Agent:
    """The agent that users call `name`, from a name, a path, a function or a live model.

    On a features id, `random` draws among the slots, and a function reads the features.
    """
    loader = _Loader(task.game, whole_number("seed", seed, 0, MAX_SEED), task.encoding, sample)
    if isinstance(entry, str | os.PathLike):
        return loader.by_name(os.fspath(entry))
    return loader.adapt(name, entry)


@dataclass(frozen=True)
class _Loader:
    game: Game
    seed: int
    encoding: str = "onehot"
    sample: bool = False

    def by_name(self, name: str) -> Agent:
        game, path = self.game, Path(name)
        if name == "random":
            return RandomAgent(game, self.seed, self.encoding == "features")
        if name == "oracle":
            return OracleAgent(Oracle.for_game(game))
        if name in offer_for(game).agents:
            return offer_for(game).agents[name](game, self.seed)
        if name in BUILT_IN and name not in pretrained.NAMES:
            raise InputError(f"{game} has no agent {name!r}; it has {', '.join(built_in(game))}")
        if name in pretrained.NAMES or path.suffix == ".safetensors" or (name and path.is_dir()):
            return self.adapt(name, network_agent(load_network(name, game), game))
        if saved := sb3_models.find_zip(path):
            return SB3Agent(sb3_models.from_zip(saved), game, self.sample)
        if ":" in name and name.rpartition(":")[2].isidentifier():
            return self.adapt(name, import_function(name))
        raise InputError(
            f"there is no agent {brief(name)}: it is not built in ({', '.join(BUILT_IN)}), and is "
            "no run folder, .safetensors or .zip file, or module:function"
        )

    def adapt(self, name: str, given: Any) -> Agent:
        if sb3_models.is_live(given):
            return SB3Agent(sb3_models.from_live(name, given), self.game, self.sample)
        if isinstance(given, NetworkAgent) and given.game == self.game:
            return SampledNetwork(given) if self.sample else given
        if isinstance(given, SB3Agent):
            return SB3Agent(given.model, self.game, self.sample)
        if isinstance(given, UserAgent | RandomAgent):
            return given
        if not callable(given):
            raise InputError(
                f"agent {name} must be a name, a path, a function or a Stable-Baselines3 model, "
                f"not {brief(given)}"
            )
        return UserAgent(name, given, self.encoding)
