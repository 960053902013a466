"""Monte Carlo tree search on the simulator, on any plain id. It needs no extra.

Each simulation plays in another world that looks the same to the player, so the search cannot lean
on a coming shuffle or a hidden card. All games are searched at once, each in a row of the arrays.
It wins about 90% of Speed Gaps in ten seconds, where `greedy` wins 80%.
"""

import gymnasium
import numpy as np
import tyro

from speedgaps_agents import evaluate
from speedgaps_env import ActionSampler, Simulator


class TreeSearch:
    """UCT. A node is a line of actions, over all the worlds in which it was played."""

    observation = "cards"

    def __init__(self, env_id: str, simulations: int) -> None:
        self.simulator = Simulator.for_env(gymnasium.make(env_id, on_illegal="raise"))
        self.simulations = simulations
        # All games share these, so a result repeats exactly only with the same batch size.
        self.rng = np.random.default_rng(0)
        self.sample = ActionSampler(0)

    def __call__(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        actions = masks.argmax(axis=1)
        has_choice = masks.sum(axis=1) > 1
        if has_choice.any():
            actions[has_choice] = self.search(observations[has_choice])
        return actions

    def search(self, observations: np.ndarray) -> np.ndarray:
        # Indexed by game, node and action. Node 0 is the root, and simulation n adds node n.
        shape = len(observations), self.simulations + 1, self.simulator.game.num_actions
        children, visits, wins = (np.zeros(shape, np.int32) for _ in range(3))
        for leaf in range(1, self.simulations + 1):
            states = self.simulator.from_observations(observations, self.rng.integers(2**63))
            games = np.arange(len(states))
            nodes = np.zeros(len(states), int)
            path = []
            won = np.zeros(len(states), np.int32)
            while len(games):  # Down the tree, until a game ends or leaves it.
                bounds = upper_bounds(wins[games, nodes], visits[games, nodes])
                actions = np.where(self.simulator.masks(states[games]), bounds, -1).argmax(axis=1)
                states[games], rewards, ended = self.simulator.step(states[games], actions)
                won[games] += rewards > 0
                path.append(edges := (games, nodes, actions))
                is_new = children[edges] == 0
                children[edges] += leaf * is_new
                games, nodes = games[~is_new & ~ended], children[edges][~is_new & ~ended]
            won += self.rollout(states)
            for edges in path:
                visits[edges] += 1
                wins[edges] += won[edges[0]]
        return (visits + wins)[:, 0].argmax(axis=1)

    def rollout(self, states: np.ndarray) -> np.ndarray:
        """Whether random play wins from each state. One that has ended earns nothing more."""
        games = np.arange(len(states))
        won = np.zeros(len(states), bool)
        while len(games):
            actions = self.sample(self.simulator.masks(states))
            states, rewards, ended = self.simulator.step(states, actions)
            won[games] = rewards > 0
            games, states = games[~ended], states[~ended]
        return won


def upper_bounds(wins: np.ndarray, visits: np.ndarray) -> np.ndarray:
    tries = visits + 1e-6  # An action that was never tried comes first.
    return wins / tries + np.sqrt(np.log(visits.sum(axis=1, keepdims=True) + 2) / tries) / 2


def main(env_id: str = "SpeedGaps-v0", games: int = 200, simulations: int = 50) -> None:
    agents = {"greedy": "greedy", "tree search": TreeSearch(env_id, simulations)}
    for result in evaluate(agents, env_id, games=games).agents:
        print(f"{result.name} won {result.win_rate:.1%} of {games} games")


if __name__ == "__main__":
    tyro.cli(main)
