from dataclasses import dataclass

from speedgaps_agents.agent import BuiltInAgent
from speedgaps_agents.loading.games import Offer
from speedgaps_env.cards import ACE


@dataclass
class Greedy(BuiltInAgent):
    """Takes the right card only if the left one is the ace."""

    game: object

    def choose(self, observations, masks):
        return ((observations[:, 0] == ACE) & masks[:, 1]).astype(int)


OFFER = Offer(agents={"greedy": lambda game, seed: Greedy(game)})
