"""The simulator's speed beside the vector env's, on every id: part of `make bench`.

A lap is a beam search without the choosing: each step takes 1,024 parents from among the unfinished
states and plays a legal action in each. Both were drawn beforehand, as the env's actions were.
"""

import time
from collections.abc import Callable

import contenders
import gymnasium
import numpy as np
from contenders import BOARDS, Lap
from speed import median_rates, rounded

from speedgaps_env import ENV_IDS, ActionSampler, Simulator

STEPS = 200
DEPTH = 20


def laps(env_id: str) -> dict[str, Lap]:
    envs = gymnasium.make_vec(env_id, BOARDS, observation="cards")
    simulator = Simulator.for_env(envs)
    sample = ActionSampler(0)
    rng = np.random.default_rng(0)
    searches = []
    observations, info = envs.reset(seed=0)
    for seed in range(STEPS // DEPTH):  # Searches start from what the env's own lap passes through.
        states = roots = simulator.from_observations(observations, seed)
        terminated = np.zeros(BOARDS, bool)
        moves = []
        for _ in range(DEPTH):
            parents = rng.choice(np.flatnonzero(~terminated), BOARDS)
            actions = sample(simulator.masks(states[parents]))
            moves.append((parents, actions))
            states, _, terminated = simulator.step(states[parents], actions)
            observations, _, _, _, info = envs.step(sample(info["action_mask"]))
        searches.append((roots, moves))

    def lap(*looks: Callable[[np.ndarray], np.ndarray]) -> int:
        for states, moves in searches:
            for parents, actions in moves:
                states = simulator.step(states[parents], actions)[0]
                for look in looks:
                    look(states)
        return BOARDS * STEPS

    def start() -> int:
        return sum(len(simulator.from_observations(observations, seed)) for seed in range(10))

    return {
        "env": contenders.vector(env_id, steps=STEPS, observation="cards"),
        "step": lap,
        "all": lambda: lap(simulator.masks, simulator.observe),
        "start": start,
    }


def main() -> None:
    print("| Id | Vector env | `step` | With `masks` and `observe` | `from_observations` |")
    print("|---|--:|--:|--:|--:|")
    for env_id in ENV_IDS:
        env, step, whole, start = median_rates(laps(env_id), time.process_time).values()
        ratios = " | ".join(f"{rounded(rate)} ({rate / env:.2f}×)" for rate in (step, whole))
        print(f"| `{env_id}` | {rounded(env)} | {ratios} | {rounded(start)} |")


if __name__ == "__main__":
    main()
