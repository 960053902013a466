"""What `evaluate` must agree with, a plain loop over the single env, and logs to give it."""

import gymnasium
import numpy as np

from speedgaps_env.wrappers import VectorRecordGames

FIRST = 2**31


def by_hand(env, new_player, games):
    """For the first validation deals: won, steps and placed. `new_player(deal)` gives a policy."""
    outcomes = []
    for deal in range(FIRST, FIRST + games):
        (observation, info), play = env.reset(options={"deal": deal}), new_player(deal)
        steps, done = 0, False
        while not done:
            observation, _, terminated, truncated, info = env.step(play(observation, info))
            steps, done = steps + 1, terminated or truncated
        outcomes.append((info["is_success"], steps, info["placed"]))
    return outcomes


def outcomes(result):
    return result.games[["won", "steps", "placed"]].tolist()


def dice(seed):
    """A policy that is random, but plays a board alike whenever it sees it."""

    def policy(observations, masks):
        generator = np.random.default_rng(seed)
        keys = observations @ generator.random(observations.shape[1]).round(6)
        noise = np.outer(keys.round(6), 1000 * generator.random(masks.shape[1])) % 1
        return np.where(masks, noise, -1).argmax(axis=1)

    return policy


def record(folder, env="SpeedGaps4-v0", steps=4000, boards=20, policy=None, seed=0, **arguments):
    """Write the log of a learner that learns nothing. By default it plays at random."""
    envs = VectorRecordGames(gymnasium.make_vec(env, boards, **arguments), folder)
    generator = np.random.default_rng(seed)
    observations, info = envs.reset(seed=seed)
    for _ in range(steps // boards):
        masks = info["action_mask"].astype(bool)
        if policy is None:
            actions = np.where(masks, generator.random(masks.shape), -1).argmax(axis=1)
        else:
            actions = policy(observations, masks)
        observations, *_, info = envs.step(actions)
    envs.close()
    return folder
