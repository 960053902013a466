"""From the name of a shipped network, a run folder or a file to the agent that plays by it."""

from pathlib import Path

from speedgaps_agents import runs
from speedgaps_agents.networks import pretrained
from speedgaps_agents.networks.agent import NetworkAgent
from speedgaps_agents.networks.weights import Weights
from speedgaps_env.game import Game


def load_network(name: str, game: Game) -> Weights:
    """The weights of a shipped agent, a run folder or a file, if they can play `game`."""
    path = pretrained.path(name, game) if name in pretrained.NAMES else Path(name)
    weights = runs.load_weights(path)
    weights.check_plays(game, name)
    return weights


def network_agent(weights: Weights, game: Game) -> NetworkAgent:
    """The agent that plays `game` by `weights`, which must fit it."""
    return NetworkAgent(weights, game)
