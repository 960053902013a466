"""From a name, a path or an object to a `Player`."""

import hashlib
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from speedgaps_agents import runs
from speedgaps_agents._io.curves import read_curve
from speedgaps_agents.agent import MAX_SEED, Agent, BuiltInAgent, Player
from speedgaps_agents.heuristics.random import RandomAgent
from speedgaps_agents.loading import sb3, sb3_models, user
from speedgaps_agents.loading.entries import BUILT_IN, Entry, Kind, parse
from speedgaps_agents.loading.games import offer_for
from speedgaps_agents.loading.networks import load_network, network_agent
from speedgaps_agents.loading.sampling import SampledNetwork
from speedgaps_agents.networks import pretrained
from speedgaps_agents.networks.agent import NetworkAgent
from speedgaps_agents.networks.weights import Weights
from speedgaps_agents.oracle import Oracle, OracleAgent, has_oracle
from speedgaps_agents.task import Task
from speedgaps_env.errors import InputError, brief, whole_number
from speedgaps_env.game import Game

__all__ = ["BUILT_IN", "load_network", "make_agent"]


def make_agent(name: str | os.PathLike[str], game: Game, seed: int = 0) -> Agent:
    """The agent that a name or a path stands for.

    Args:
        name: One of `BUILT_IN`, a run folder, a `.safetensors` file, a Stable-Baselines3 `.zip`,
            or `module:function`.
        game: The game to play, which is an env's `unwrapped.game`.
        seed: For the agents that need randomness.
    """
    if not isinstance(game, Game):
        raise InputError(f"make_agent takes a game, such as env.unwrapped.game, not {brief(game)}")
    return load_player(str(name), name, game, seed=seed).agent


def built_in(game: Game) -> list[str]:
    """The names of the built-in agents that play `game`."""
    offered = {"random", *offer_for(game).agents}
    offered |= {name for name in pretrained.NAMES if pretrained.plays(name, game)}
    if has_oracle(game):
        offered.add("oracle")
    return [name for name in BUILT_IN if name in offered]


def load_player(
    name: str,
    entry: Entry,
    game: Game,
    *,
    on_features: bool = False,
    seed: int = 0,
    sample: bool = False,
) -> Player:
    """Load what a user has listed, under the name `name`.

    Args:
        on_features: Whether the game is played on its features id. There `random` draws among the
            slots, and a function reads the features unless it says otherwise.
        sample: Whether a network draws its actions, in place of taking the likeliest.
    """
    seed = whole_number("seed", seed, 0, MAX_SEED)
    kind, value = parse(entry).imported()
    match kind:
        case Kind.BUILT_IN:
            return _built_in_player(name, value, game, on_features, seed, sample)
        case Kind.WEIGHTS:
            return _run_player(name, value, game, sample)
        case Kind.NETWORK:
            value.weights.check_plays(game, name)
            return _network_player(name, value.weights, game, sample)
        case Kind.PLANNER:
            return _planner(name, value, game)
        case Kind.SB3:
            return sb3.player(name, sb3_models.load(name, value), game, sample)
        case _:
            return user.player(name, value, game, "features" if on_features else "onehot")


def trained_on(entry: Entry, rules: dict[str, Any]) -> Task | None:
    """The id and the rules that an agent was made for, or None if it is for no game in particular.

    Args:
        rules: The user's rule arguments. They help to tell the id of a model that does not say.
    """
    kind, value = parse(entry)
    match kind:
        case Kind.WEIGHTS:
            return runs.load_weights(value).task
        case Kind.NETWORK if value.game == value.weights.task.game:
            return value.weights.task
        case Kind.NETWORK | Kind.PLANNER:
            return Task.of_game(value.game)
        case Kind.SB3:
            return sb3.trained_on(sb3_models.load(type(value).__name__, value), rules)
    return None


def _built_in_player(
    name: str, which: str, game: Game, on_features: bool, seed: int, sample: bool
) -> Player:
    agents = offer_for(game).agents
    if which == "random":
        player = _planner(name, RandomAgent(game, seed, on_features), game)
    elif which == "oracle":
        player = _planner(name, OracleAgent(Oracle.for_game(game)), game)
    elif which in agents:
        player = _planner(name, agents[which](game, seed), game)
    elif which in pretrained.NAMES:
        player = _network_player(name, load_network(which, game), game, sample)
    else:
        raise InputError(f"{game} has no agent {which!r}; it has {', '.join(built_in(game))}")
    return replace(player, source=which, built_in=name == which, run_id=None)


def _planner(name: str, agent: BuiltInAgent, game: Game) -> Player:
    """An agent that plays by the rules of its game, and so would play any other game wrongly."""
    if agent.game != game:
        raise InputError(
            f"agent {name} was made for {agent.game}, and cannot play {game}. "
            "Make it for that game, or list it by its name"
        )
    player = Player(name=name, agent=agent, game=game, source="planner")
    if isinstance(agent, RandomAgent):
        return replace(player, source="random", uses_features=agent.among_slots)
    return player


def _run_player(name: str, path: Path, game: Game, sample: bool) -> Player:
    player = _network_player(name, load_network(str(path), game), game, sample)
    return replace(player, curve=read_curve(path))


def _network_player(name: str, weights: Weights, game: Game, sample: bool) -> Player:
    network: NetworkAgent = network_agent(weights, game)
    # The history holds each run's command, so seeds that end with the same weights stay apart.
    fingerprint = hashlib.sha256(repr(weights.history).encode())
    for _, matrix in sorted(weights.matrices.items()):
        fingerprint.update(matrix.tobytes())
    run_id = fingerprint.hexdigest()[:16]
    steps = runs.training_steps(weights)
    return Player(
        name=name,
        agent=SampledNetwork(network) if sample else network,
        game=game,
        source="network",
        run_id=run_id,
        uses_features=network.observation == "features",
        samples=sample,
        trained_on=weights.task.game,
        training_steps=steps,
        least_steps=steps or 0,
    )
