"""The JAX env plays the very games that the Numba env plays."""

import gymnasium
import jax
import numpy as np
import pytest

from speedgaps_env import ActionSampler
from speedgaps_env import jax as speedgaps_jax
from speedgaps_env.jax import join_deal, split_deal
from tests.env.support import plays_illegally

DEALS = np.array([0, 2**31, 2**32 - 1, 2**32, 2**53 - 1, *range(2**40, 2**40 + 43)])
PROGRESS, CARDS = {"reward": "progress"}, {"observation": "cards"}
# Each pair of `aces` and `redeal_gaps`, and the ends of the other rules' ranges. With three ranks
# some games are over as they are dealt. Seven ranks fill a word of 32 places.
VARIANTS = [
    ("SpeedGaps3-v0", {}),
    ("SpeedGaps4-v0", CARDS),
    ("SpeedGaps5-v0", PROGRESS),
    ("SpeedGaps-v0", {}),
    ("SpeedGaps7-v0", {"shuffles": 9, "on_illegal": "lose"} | CARDS),
    ("BlueMoon-v0", PROGRESS | CARDS),
    ("Gaps-v0", PROGRESS),
    ("Gaps-v0", {"ranks": 3, "redeal_gaps": "random", "shuffles": 0}),
    ("SpeedGapsFeatures-v0", {}),
    ("SpeedGaps7Features-v0", {"aces": "discarded"} | PROGRESS),
    ("BlueMoonFeatures-v0", {}),
    ("GapsFeatures-v0", {}),
    ("SpeedGapsFeatures-v0", {"ranks": 3, "shuffles": 1} | PROGRESS),
]


@plays_illegally
@pytest.mark.parametrize(("env_id", "arguments"), VARIANTS, ids=str)
def test_a_deal_gives_the_same_game_step_for_step(env_id, arguments):
    theirs = gymnasium.make_vec(env_id, len(DEALS), autoreset_mode="Disabled", **arguments)
    env, params = speedgaps_jax.make(env_id, **arguments)
    expected, info = theirs.reset(options={"deal": DEALS})
    observations, states = jax.vmap(env.reset_to_deal, (0, None))(split_deal(DEALS), params)
    transition, masks, moves = (
        jax.jit(jax.vmap(f)) for f in (env.transition, env.action_mask, env.moves)
    )
    sample, rng, ended, steps_after = ActionSampler(0), np.random.default_rng(0), np.zeros(1), 0
    assert (join_deal(states.deal) == DEALS).all()
    assert env.observation_space(params).shape == expected.shape[1:]
    while steps_after < 2:
        np.testing.assert_array_equal(observations, expected, strict=True)
        np.testing.assert_array_equal(masks(states), info["action_mask"])
        if "moves" in info:
            np.testing.assert_array_equal(moves(states), info["moves"])
        anything = rng.integers(env.num_actions, size=len(DEALS))
        actions = np.where(rng.random(len(DEALS)) < 0.01, anything, sample(info["action_mask"]))
        observations, states, rewards, terminated = transition(states, actions)
        expected, earned, ended, _, info = theirs.step(actions)
        np.testing.assert_allclose(rewards, earned, atol=1e-6)
        np.testing.assert_array_equal(terminated, ended)
        steps_after += ended.all()
    assert not info["is_success"].all()
