"""The real gymnax, Rejax, Optax and Mctx, and the docs."""

import copy
import pickle
import re
import sys

import jax
import numpy as np
import pytest
from gymnax import wrappers

from speedgaps_env.jax import FiveValues, make
from tests import pages, test_api_page
from tests.heavy.support import ROOT, run

KEY = jax.random.key(0)


def test_gymnaxs_wrappers_take_the_env():
    env, params = make("SpeedGaps-v0")
    env = wrappers.LogWrapper(wrappers.FlattenObservationWrapper(wrappers.StickyActionWrapper(env)))
    params, (_, state) = params.replace(max_steps_in_episode=3), env.reset(KEY)
    for step in range(1, 7):
        observation, state, _, terminated, truncated, info = env.step(KEY, state, 80, params)
        assert env.observation_space(params).contains(observation)
        assert (terminated, truncated, info["illegal"]) == (False, step % 3 == 0, True)
    assert info["returned_episode_lengths"] == 3


@pytest.mark.filterwarnings("ignore:.*WARN")  # They are about gymnax's adapter.
def test_gymnax_makes_a_gymnasium_env_of_it():
    env = wrappers.GymnaxToGymWrapper(*make("SpeedGaps-v0"))
    observation, _ = env.reset(seed=0)
    assert env.observation_space.contains(np.asarray(observation))
    assert env.observation_space.contains(np.asarray(env.step(env.action_space.sample())[0]))


def test_the_five_values_survive_a_copy_and_a_pickle():
    env = FiveValues(make("SpeedGaps-v0")[0])
    for twin in copy.deepcopy(env), pickle.loads(pickle.dumps(env)):
        assert twin == env
        params = twin.default_params.replace(max_steps_in_episode=1)
        _, _, _, done, info = twin.step(KEY, twin.reset(KEY)[1], 80, params)
        assert (done, info["terminated"], info["truncated"]) == (True, False, True)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # Rejax's own dependencies.
def test_rejax_learns_with_no_mask():
    """On the smallest board, where it has to find the legal actions among 33."""
    from rejax import PPO

    env, params = make("SpeedGaps-v0", ranks=3, reward="progress", max_episode_steps=20)
    settings = {"num_envs": 64, "num_steps": 32, "num_minibatches": 4, "num_epochs": 2}
    ppo = PPO.create(
        env=FiveValues(env),
        env_params=params,
        total_timesteps=2**16,
        eval_freq=2**13,
        learning_rate=5e-3,
        skip_initial_evaluation=True,
        **settings,
    )
    _, (_, returns) = jax.jit(ppo.train)(jax.random.PRNGKey(0))
    assert returns[-1].mean() > returns[0].mean() + 0.2


@pytest.mark.parametrize(
    ("command", "agent"),
    [
        ("jax_ppo.py --steps 8192 --games 50", "PPO"),
        ("jax_mctx.py --games 4 --simulations 4", "mctx"),
    ],
)
def test_an_example_runs_and_plays_no_illegal_action(command, agent, tmp_path):
    script, *arguments = command.split()
    printed = run(sys.executable, ROOT / "examples" / script, *arguments, cwd=tmp_path)
    assert re.search(rf"{agent} won [\d.]+% .* with 0 illegal actions", printed)


def test_the_pages_python_runs():
    pages.run(pages.JAX_PAGE, jax=True)


def test_the_api_page_lists_the_public_names():
    test_api_page.test_a_module_exports_what_the_page_lists_and_explains_it("speedgaps_env.jax")
