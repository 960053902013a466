"""The one table of what each game offers. Code that serves every game asks here, and names none."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from speedgaps_agents.agent import BuiltInAgent
from speedgaps_agents.heuristics.gaps import GapsGreedy
from speedgaps_agents.heuristics.klondike import KlondikeGreedy
from speedgaps_agents.networks.gaps.graph import GapsGraph, LookaheadGraph
from speedgaps_agents.networks.gaps.layout import GapsLayout
from speedgaps_agents.networks.klondike.graph import KlondikeGraph
from speedgaps_agents.networks.klondike.layout import KlondikeLayout
from speedgaps_agents.networks.reference import Layout
from speedgaps_agents.networks.relational import GraphEncoder
from speedgaps_agents.search.gaps import GapsSearch
from speedgaps_agents.search.klondike.players import KlondikeSearch, teach
from speedgaps_agents.solver.solver import Solver
from speedgaps_env.game import Game
from speedgaps_env.gaps.env import Gaps
from speedgaps_env.klondike.env import Klondike


@dataclass(frozen=True)
class Offer:
    """What a game has besides `random`, users' own agents and the MLP, which play every game.

    Args:
        agents: By name, what makes a built-in agent from a variant and a seed.
        teachers: By name, what values each action from a variant, observations and masks.
        solver: What makes an exact solver from a variant and a budget of states.
        graphs: By policy, what makes the encoder of a relational network from a variant.
        layout: For a variant, how the reference network reads its observations.
        buttons: For a variant, the actions that have no place in its picture, by label.
        advice: What to click, for a person at the window.
    """

    agents: Mapping[str, Callable[[Any, int], BuiltInAgent]] = field(default_factory=dict)
    teachers: Mapping[str, Callable[[Any, Any, Any], Any]] = field(default_factory=dict)
    solver: Callable[[Any, int], Solver] | None = None
    graphs: Mapping[str, Callable[[Any], GraphEncoder]] = field(default_factory=dict)
    layout: Callable[[Any], Layout] | None = None
    buttons: Callable[[Any], Mapping[str, int]] = lambda game: {}
    advice: str = "Click a card."


GAMES: dict[type[Game], Offer] = {
    Gaps: Offer(
        agents={"greedy": lambda game, seed: GapsGreedy(game), "search": GapsSearch},
        graphs={"relational": GapsGraph, "lookahead": LookaheadGraph},
        layout=GapsLayout,
        buttons=lambda game: {"Shuffle": game.num_actions - 1},
        advice="Click a card or a gap.",
    ),
    Klondike: Offer(
        agents={
            "greedy": lambda game, seed: KlondikeGreedy(game),
            "search": lambda game, seed: KlondikeSearch(game),
            "pretrained": lambda game, seed: KlondikeSearch(game, outcomes=0),
        },
        teachers={"values": teach},
        solver=Solver,
        graphs={"relational": lambda game: KlondikeGraph()},
        layout=KlondikeLayout,
        advice="Click a card or the stock.",
    ),
}


def offer_for(game: Game) -> Offer:
    return GAMES.get(type(game), Offer())
