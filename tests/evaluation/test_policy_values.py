"""`policy_values` against a walk over every line of play, and against counted wins."""

import functools

import gymnasium
import numpy as np
import pytest

from speedgaps_agents import Oracle, Task, make_agent, policy_values
from speedgaps_agents.oracle import RegretReward
from speedgaps_env import ENV_IDS, FEATURE_IDS, InputError
from speedgaps_env.wrappers import EveryActionLegal
from tests.evaluation.support import dice


def boards(env, count, **rules):
    """The first boards of some training deals, in the plain id's observation."""
    return Task(env, rules).make_vec(count, observation="cards").reset(seed=0)[0]


def brute_force(env, start, chances, gamma):
    """Exact action values where no shuffle is left. `chances` gives the policy's on a board."""

    @functools.cache
    def values(snapshot):
        env.set_state(snapshot)
        found = np.full(env.action_space.n, np.nan)
        for action in np.flatnonzero(env.action_masks()):
            env.set_state(snapshot)
            observation, found[action], ended, _, info = env.step(action)
            if not ended:
                policy = chances(observation, info["action_mask"].astype(bool))
                found[action] += gamma * np.nansum(policy * values(env.get_state()))
        return found

    return values(start)


def exact(env_id, chances, reward="win", gamma=1.0, count=12, **rules):
    """An env, the plain observations of some of its first boards, and their exact values."""
    env = Task(env_id, rules).make(reward=reward)
    observations, values = [], []
    for deal in range(2**32, 2**32 + count):
        env.reset(options={"deal": deal})
        env.reset(options={"position": env.position()})  # With no reward pending.
        observations.append(env.game.observe(np.array([env.state]))[0])
        values.append(brute_force(env, env.get_state(), chances, gamma))
    return env, np.array(observations), np.array(values)


def uniform(observation, mask):
    return mask / mask.sum()


@pytest.mark.parametrize(("reward", "gamma"), [("win", 1), ("win", 0.9), ("progress", 0.8)])
@pytest.mark.parametrize(
    ("env_id", "rules"),
    [("SpeedGaps3-v0", {}), ("SpeedGapsFeatures-v0", {"ranks": 3, "shuffles": 0})],
)
def test_a_fixed_policy_gets_its_exact_values_on_three_ranks(env_id, rules, reward, gamma):
    def chances(observation, mask):
        return np.eye(len(mask))[dice(0)(observation[None], mask[None])[0]]

    env, observations, wanted = exact(env_id, chances, reward, gamma, **rules)
    values, errors = policy_values(dice(0), env, observations, rollouts=3, gamma=gamma)
    np.testing.assert_allclose(values, wanted, atol=1e-9)
    np.testing.assert_allclose(errors, 0 * wanted, atol=1e-7)


@pytest.mark.parametrize(("reward", "gamma"), [("win", 1), ("progress", 0.9)])
def test_the_errors_of_random_play_cover_its_exact_values(reward, gamma):
    env, observations, wanted = exact("SpeedGaps3-v0", uniform, reward, gamma, count=250)
    values, errors = policy_values("random", env, observations, gamma=gamma)
    uncertain = np.abs(values - wanted) > 1e-7
    assert uncertain.sum() > 40
    assert 0.88 < np.mean(np.abs(values - wanted)[uncertain] < 1.96 * errors[uncertain]) < 1
    assert np.nanmax(np.abs(values - wanted)) < 0.12


def test_a_win_that_is_too_rare_to_be_seen_is_within_the_error():
    observations = boards("BlueMoon-v0", 4)
    values, errors = policy_values("random", "BlueMoon-v0", observations, rollouts=16)
    assert (values == 0).any()
    assert (errors[values == 0] == 1 / 16).all()


def test_the_oracles_own_policy_has_its_values_and_no_error():
    observations = boards("SpeedGaps-v0", 5)
    values, errors = policy_values("oracle", "SpeedGaps-v0", observations, rollouts=4)
    wanted = Oracle.for_game(Task().game).action_values(observations)
    np.testing.assert_array_equal(values, np.where(wanted < 0, np.nan, wanted))
    assert np.nanmax(errors) == 0


def test_regret_gives_the_values_that_counted_wins_give_with_smaller_errors():
    observations = boards("SpeedGaps5-v0", 10)
    by_regret = policy_values("greedy", "SpeedGaps5-v0", observations)
    by_wins = policy_values("greedy", "SpeedGaps5-v0", observations, gamma=1 - 1e-9, seed=1)
    assert (
        np.nanmax(np.abs(by_regret[0] - by_wins[0]) - 4 * np.hypot(by_regret[1], by_wins[1]))
        <= 0.01
    )
    assert np.nanmean(by_regret[1]) < 0.7 * np.nanmean(by_wins[1])


@pytest.mark.parametrize("env", ENV_IDS + FEATURE_IDS)
def test_every_id_has_a_value_for_each_of_its_legal_actions(env):
    envs = gymnasium.make_vec(env, 2, reward="progress")
    _, info = envs.reset(seed=0)
    values, errors = policy_values("greedy", envs, envs.game.observe(envs.states), rollouts=2)
    assert (np.isfinite(values) == info["action_mask"]).all()
    assert (np.isfinite(errors) == info["action_mask"]).all() and np.nanmax(values) > 0


@pytest.mark.filterwarnings("ignore:An illegal action")
@pytest.mark.parametrize("on_illegal", ["ignore", "lose"])
def test_an_agent_that_insists_on_illegal_actions_wins_nothing(on_illegal):
    env = gymnasium.make("SpeedGaps4-v0", on_illegal=on_illegal)
    values, _ = policy_values(lambda _, m: m.argmin(axis=1), env, boards("SpeedGaps4-v0", 2), 2)
    assert np.nanmax(np.abs(values)) < 1e-9


def test_an_agent_with_memory_gets_whole_batches_of_a_bounded_size():
    class Counting:
        def reset(self, seeds):
            sizes.append(len(seeds))

        def __call__(self, observations, masks):
            assert len(masks) == sizes[-1] and masks.any(axis=1).all()
            return masks.argmax(axis=1)

    sizes = []
    values, _ = policy_values(Counting(), "SpeedGaps3-v0", boards("SpeedGaps3-v0", 1)[0], 10_000)
    assert values.shape == (33,) and max(sizes) <= 4096
    assert sum(sizes) == 10_000 * np.isfinite(values).sum()


def test_the_seed_fixes_the_rollouts_of_a_sampled_network():
    network = make_agent("pretrained-ppo", Task().game)
    given = network, "SpeedGaps-v0", boards("SpeedGaps-v0", 1), 8
    first, again, other = (policy_values(*given, seed=seed, sample=True)[0] for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert np.nansum(first) != np.nansum(other)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"rollouts": 0}, "rollouts must be"),
        ({"gamma": 1.5}, "gamma must be"),
        ({"gamma": float("nan")}, "gamma must be"),
        ({"seed": -1}, "seed must be"),
        ({"env": "Chess-v0"}, "env id must be"),
        ({"env": gymnasium.make("CartPole-v1")}, "an env of speedgaps"),
        ({"env": RegretReward(gymnasium.make("SpeedGaps-v0"))}, "cannot follow RegretReward"),
        (
            {"env": EveryActionLegal(gymnasium.make("SpeedGaps-v0"))},
            "cannot follow EveryActionLegal",
        ),
        ({"env": gymnasium.make("SpeedGaps-v0", max_episode_steps=3)}, "max_episode_steps"),
        ({"observations": np.zeros((2, 5))}, "observation"),
        ({"agent": "gredy"}, "no agent 'gredy'"),
        ({"agent": make_agent("greedy", Task("BlueMoon-v0").game)}, "was made for"),
    ],
)
def test_a_bad_argument_is_named(change, cause):
    given = {"agent": "greedy", "env": "SpeedGaps-v0", "observations": boards("SpeedGaps-v0", 1)}
    with pytest.raises(InputError, match=cause):
        policy_values(**given | change)
