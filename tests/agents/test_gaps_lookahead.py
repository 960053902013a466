from functools import cache

import numpy as np
import pytest

from speedgaps_agents import Oracle, Task, train
from speedgaps_agents.networks.agent import NetworkAgent
from speedgaps_agents.networks.architecture import Architecture
from speedgaps_agents.networks.gaps.graph import LOOKAHEAD
from speedgaps_agents.networks.gaps.lookahead import AFTERSTATE_FEATURES
from speedgaps_agents.runs import load_weights
from speedgaps_agents.training.config import Settings
from speedgaps_env import InputError, Simulator
from speedgaps_env.gaps.env import Gaps
from tests.agents.oracle.support import ORDER_MATTERS, positions
from tests.agents.test_networks import random_weights

NETWORK = Architecture("lookahead", 8, 1)


@pytest.mark.parametrize("env", ["SpeedGaps-v0", "SpeedGaps7-v0"])
def test_the_moves_that_it_weighs_hold_a_best_one_and_are_mostly_just_one(env):
    game = Task(env).game
    observations, masks = positions(game, 1000)
    values = Oracle.for_game(game).action_values(observations)
    choices = NETWORK.choices(game, game.to_states(observations))
    assert not (choices & ~masks).any()
    assert (values.max(axis=1, where=choices, initial=-1) == values.max(axis=1)).all()
    assert (choices.sum(axis=1) == 1).mean() > 0.5 > (masks.sum(axis=1) == 1).mean()


def test_with_the_aces_discarded_they_reach_every_blocked_board():
    task = Task(rules={"ranks": 4, "aces": "discarded", "shuffles": 1})
    game, simulator = task.game, Simulator.for_env(task.make())

    @cache
    def blocked_boards(board, narrowed):
        observation = np.frombuffer(board, np.int8)[None]
        states = game.to_states(observation)
        if states["blocked"][0]:
            return frozenset([board])
        actions = np.flatnonzero(NETWORK.choices(game, states) if narrowed else game.masks(states))
        after = simulator.step(
            simulator.from_observations(observation.repeat(len(actions), 0)), actions
        )[0]
        boards = simulator.observe(after, "cards")
        return frozenset().union(*(blocked_boards(one.tobytes(), narrowed) for one in boards))

    observations, masks = positions(game, 100, steps=9)
    assert (NETWORK.choices(game, game.to_states(observations)) != masks).any()
    for board in map(bytes, observations):
        assert blocked_boards(board, True) == blocked_boards(board, False)


def test_it_is_told_which_move_leads_to_a_win():
    env = Task().make(observation="cards")
    states = env.game.to_states([env.reset(options={"position": ORDER_MATTERS})[0]])
    graph = LOOKAHEAD.graph(states, NETWORK.choices(env.game, states))
    gaps = graph.ends.rows[1::2][: len(graph.moves)]
    may_win = graph.features[gaps, -AFTERSTATE_FEATURES + 6] == 1
    assert len(graph.moves) > 1
    assert [env.format_action(action) for action in graph.moves[may_win]] == ["5C"]


def test_a_relational_network_becomes_one_that_rates_its_moves_alike():
    weights, game = random_weights(Task()), Gaps()
    states = game.to_states(positions(game, 100)[0])
    widened, weighed = weights.as_policy("lookahead"), NETWORK.choices(game, states)
    old, new = (NetworkAgent(one, game).logits(states)[weighed] for one in (weights, widened))
    np.testing.assert_allclose(new, old, rtol=1e-4, atol=1e-4)
    np.testing.assert_equal(widened.as_policy("relational").matrices, weights.matrices)


@pytest.mark.parametrize("policy", ["relational", "lookahead"])
def test_either_network_starts_from_a_shipped_one(policy, tmp_path):
    tiny = {"steps": 4, "num_envs": 2, "rollout": 2, "validations": 1, "validation_games": 1}
    run = train(init_from="pretrained-ppo", policy=policy, out=tmp_path, **tiny)
    assert load_weights(run).architecture.policy == policy


def test_its_short_default_run_shortens_no_other_networks():
    default, other = (Settings.tuned(Task(), "ppo", given) for given in ({}, {"policy": "mlp"}))
    assert default.policy == "lookahead"
    assert default.steps < other.steps == 500_000


def test_klondike_names_the_network_that_it_has(tmp_path):
    with pytest.raises(InputError, match=r"no lookahead network .* 'relational'"):
        train("Klondike-v0", policy="lookahead", out=tmp_path)


def test_an_agent_is_imitated_by_the_network_that_weighs_all_of_its_moves():
    assert Settings.tuned(Task(), "distill", {}).policy == "lookahead"
    assert Settings.tuned(Task(), "distill", {"teacher": "greedy"}).policy == "relational"
