"""From the name of a shipped network, a run folder or a file to the agent that plays by it."""

from typing import get_args

from speedgaps_agents import runs
from speedgaps_agents._io.documents import checking
from speedgaps_agents.loading.games import offer_for
from speedgaps_agents.networks import pretrained
from speedgaps_agents.networks.agent import NetworkAgent
from speedgaps_agents.networks.architecture import MLP, Architecture, FeaturesMLP, Policy
from speedgaps_agents.networks.reference import Reference
from speedgaps_agents.networks.relational import Relational
from speedgaps_agents.networks.weights import Weights
from speedgaps_env.errors import InputError, as_path, one_of
from speedgaps_env.game import Game


def make_architecture(
    game: Game, policy: Policy, width: int, layers: int, on_features: bool = False
) -> Architecture:
    """The architecture that `policy` names, with the encoder that `game` offers for it."""
    one_of("policy", policy, get_args(Policy))
    offer = offer_for(game)
    if on_features:
        if policy != "mlp":
            raise InputError(f"a features id takes the policy 'mlp', not {policy!r}")
        return FeaturesMLP(game, width, layers)
    if policy == "mlp":
        return MLP(game, width, layers)
    if policy == "reference" and offer.layout is not None:
        return Reference(game, width, layers, offer.layout(game))
    if policy in offer.graphs:
        return Relational(game, width, layers, offer.graphs[policy](game))
    other = next(iter(offer.graphs), "mlp")
    raise InputError(f"there is no {policy} network for {game}; use the policy {other!r}")


def load_network(name: str, game: Game) -> Weights:
    """The weights of a shipped agent, a run folder or a file, if they can play `game`."""
    path = pretrained.path(name, game) if name in pretrained.NAMES else as_path("name", name)
    file = runs.weights_file(path)
    description = file.with_suffix(".json")
    weights = Weights.load(file)
    with checking(description):
        shapes = _architecture_of(weights, weights.task.game).shapes()
    if {key: matrix.shape for key, matrix in weights.matrices.items()} != shapes:
        raise InputError(f"{file} does not hold the network that {description.name} describes")
    weights.check_plays(game, name)
    return weights


def network_agent(weights: Weights, game: Game) -> NetworkAgent:
    """The agent that plays `game` by `weights`, which must fit it."""
    return NetworkAgent(weights, _architecture_of(weights, game))


def _architecture_of(weights: Weights, game: Game) -> Architecture:
    on_features = weights.task.on_features
    return make_architecture(game, weights.policy, weights.width, weights.layers, on_features)
