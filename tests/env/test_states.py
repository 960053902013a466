"""No states that a caller hands in reach a kernel unless they are positions of that variant."""

import gymnasium
import numpy as np
import pytest

from speedgaps_env import ActionSampler, InputError
from tests.env.support import both_games, make, on_all_rules, play_randomly


def boards(id, **rules):
    envs = gymnasium.make_vec(id, 4, **rules)
    envs.reset(seed=0)
    return envs


def calls(game):
    return game.observe, game.masks, game.features.observe


@on_all_rules
def test_every_state_of_a_game_is_accepted(rules, deal):
    env = make(**rules, observation="cards")
    env.reset(options={"deal": deal})
    for seed in range(12):
        observation, _, _, _, info = play_randomly(env, 9, seed)[-1]
        for states in [env.state], env.game.to_states([observation]):
            assert (env.game.observe(states) == observation).all()
            assert (env.game.masks(states) == info["action_mask"]).all()


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("SpeedGaps-v0", "BlueMoon-v0"),
        ("BlueMoon-v0", "Gaps-v0"),
        ("Klondike-v0", "Klondike3-v0"),
        ("Klondike-v0", "KlondikeOnePass-v0"),
        ("SpeedGaps-v0", "Klondike-v0"),
    ],
)
def test_another_variants_states_are_refused(ours, theirs):
    for one, other in (ours, theirs), (theirs, ours):
        for call in calls(boards(one).game):
            with pytest.raises(InputError, match=r"another variant|expected \(batch,\) states"):
                call(boards(other).states)


@both_games
def test_what_is_no_batch_of_positions_is_refused(env_id):
    envs = boards(env_id)
    for given in envs.game.new_states(2), envs.states[0], np.zeros((2, 29), np.int8), None:
        for call in calls(envs.game):
            with pytest.raises(InputError):
                call(given)


@both_games
def test_a_state_with_a_changed_byte_is_refused_or_still_a_position(env_id):
    envs, sample, refused = boards(env_id), ActionSampler(0), 0
    for _ in range(20):
        envs.step(sample(envs.action_masks()))
    space = envs.game.observation_space("cards")
    for byte in range(envs.states.itemsize):
        states = envs.states[:1].copy()
        states.view(np.uint8)[byte] ^= 0xC0
        try:
            assert envs.game.observe(states)[0] in space
        except InputError:
            refused += 1
    assert refused > 50


@both_games
def test_live_states_cannot_be_written(env_id):
    envs, env = boards(env_id), make(env_id)
    env.reset(seed=0)
    for state in envs.states, envs.states[0], env.state:
        with pytest.raises(ValueError, match="read-only"):
            state["placed"] = 99
