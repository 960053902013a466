import numpy as np
import pytest

from speedgaps_agents import make_agent
from speedgaps_agents.task import Task


def choice(agent, position, task=Task(), seed=0):  # noqa: B008
    env = task.make(observation="cards")
    observation, _ = env.reset(options={"position": position})
    (action,) = make_agent(agent, task.game, seed)(observation[None], env.action_masks()[None])
    return env.format_action(action)


def test_greedy_extends_a_sequence_before_all_else():
    position = """
        AC 2C 3C 4C -- 6C 5C
        AD 6D 2D -- 4D 5D 2H
        AH 3H 3D 6H -- -- 4H
        AS 2S 3S 5H 4S 5S 6S"""
    assert choice("greedy", position) == "5C"


def test_greedy_then_opens_a_live_gap():
    position = """
        AC 6C 3D 2C 4C -- 3C
        AD 6D 2D -- 4D 5D 2H
        AH 3H 5C 6H -- -- 4H
        AS 2S 3S 5H 4S 5S 6S"""
    assert choice("greedy", position) == "5C"  # 3D is lower, but would leave a gap right of a six.


def test_greedy_then_takes_the_lower_rank():
    position = """
        AC 6C 2C 3D 4C -- 3C
        AD 6D 2D -- 4D 5D 2H
        AH 3H 5C 6H -- -- 4H
        AS 2S 3S 5H 4S 5S 6S"""
    assert choice("greedy", position) == "3D"


@pytest.mark.parametrize("agent", ["random", "pretrained"])
def test_cards_that_were_not_seen_change_no_choice(agent):
    task = Task("Klondike-v0")
    env, player = task.make(observation="cards"), make_agent(agent, task.game)
    observation, _ = env.reset(seed=0)
    for seed in range(30):
        action = player(observation[None], env.action_masks()[None])
        env.set_state(env.get_state(), resample=seed)
        assert player(task.game.observe(env.state[None]), env.action_masks()[None]) == action
        observation, *_ = env.step(action[0])


def test_random_play_on_features_draws_afresh_where_only_the_fractions_differ():
    features = np.random.default_rng(0).integers(16, size=(400, 51)).astype(np.float32) / 16
    slots = make_agent("random", Task().game)(features, np.ones((400, 4), bool))
    assert np.bincount(slots, minlength=4).min() > 70


def test_random_play_is_the_same_whatever_the_dtype_of_the_observation():
    observations, info = Task().make_vec(50).reset(seed=0)
    agent = make_agent("random", Task().game)
    draws = [agent(observations.astype(kind), info["action_mask"]) for kind in ("i1", "f4", "?")]
    assert (draws == draws[0]).all()


def test_random_play_is_uniform_over_the_legal_moves_as_its_seed_varies():
    position = """
        AC -- 3C 4C 5C 6C 2D
        AD -- 3D 4D 5D 6D 2H
        AH -- 3H 4H 5H 6H 2S
        AS -- 3S 4S 5S 6S 2C"""
    moves, counts = np.unique(
        [choice("random", position, seed=s) for s in range(400)], return_counts=True
    )
    assert moves.tolist() == ["2C", "2D", "2H", "2S"]
    assert counts.min() > 70
