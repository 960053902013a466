from speedgaps_agents.loading.games import Offer
from speedgaps_env.cards import ACE


class Greedy:
    """Takes the right card only if the left one is the ace."""

    observation = "cards"

    def __call__(self, observations, masks):
        return ((observations[:, 0] == ACE) & masks[:, 1]).astype(int)


OFFER = Offer(agents={"greedy": lambda game, seed: Greedy()})
