from functools import cache

import numpy as np
import pytest

from speedgaps_agents import Oracle, Task, train
from speedgaps_agents.loading.networks import make_architecture, network_agent
from speedgaps_agents.networks.gaps.node_features import AFTERSTATE
from speedgaps_agents.runs import WEIGHTS, load_weights
from speedgaps_agents.training.config import tuned_settings
from speedgaps_env import InputError, Simulator
from tests.agents.oracle.support import ORDER_MATTERS, positions
from tests.agents.test_networks import random_weights

TINY = {"steps": 4, "num_envs": 2, "rollout": 2, "validations": 1, "validation_games": 1}


def choices_of(game, states):
    return make_architecture(game, "lookahead", 8, 1).from_states(states).choices


@pytest.mark.parametrize("env", ["SpeedGaps-v0", "SpeedGaps7-v0"])
def test_the_moves_that_it_considers_hold_a_best_one_and_are_mostly_just_one(env):
    game = Task(env).game
    observations, masks = positions(game, 1000)
    values = Oracle.for_game(game).action_values(observations)
    choices = choices_of(game, game.to_states(observations))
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
        actions = np.flatnonzero(choices_of(game, states) if narrowed else game.masks(states))
        after = simulator.step(
            simulator.from_observations(observation.repeat(len(actions), 0)), actions
        )[0]
        boards = simulator.observe(after, "cards")
        return frozenset().union(*(blocked_boards(one.tobytes(), narrowed) for one in boards))

    observations, masks = positions(game, 100, steps=9)
    assert (choices_of(game, game.to_states(observations)) != masks).any()
    for board in map(bytes, observations):
        assert blocked_boards(board, True) == blocked_boards(board, False)


def test_it_is_told_which_move_leads_to_a_win():
    env = Task().make(observation="cards")
    states = env.game.to_states([env.reset(options={"position": ORDER_MATTERS})[0]])
    architecture = make_architecture(env.game, "lookahead", 8, 1)
    boards = architecture.from_states(states)
    graph, moves = architecture.graph(boards), np.flatnonzero(boards.choices)
    gaps = graph.ends.rows[1::2][: len(moves)]
    may_win = graph.features[gaps, AFTERSTATE + 6] == 1
    assert len(moves) > 1
    assert [env.format_action(action) for action in moves[may_win]] == ["5C"]


def test_a_relational_network_becomes_one_that_rates_its_moves_alike_and_back(tmp_path):
    game, weights = Task().game, random_weights(Task())
    weights.save(tmp_path / "old" / WEIGHTS)

    def turned(run, policy):
        options = {"init_from": tmp_path / run, "out": tmp_path / policy, "learning_rate": 0}
        return load_weights(train(policy=policy, **options, **TINY))

    widened = turned("old", "lookahead")
    observations, masks = positions(game, 100)
    considered = choices_of(game, game.to_states(observations))
    old, new = (
        network_agent(one, game).action_logits(observations, masks)[considered]
        for one in (weights, widened)
    )
    np.testing.assert_allclose(new, old, rtol=1e-4, atol=1e-4)
    np.testing.assert_equal(turned("lookahead", "relational").matrices, weights.matrices)


def test_a_run_starts_from_a_shipped_network(tmp_path):
    run = train(init_from="pretrained-ppo", policy="relational", out=tmp_path, **TINY)
    assert load_weights(run).policy == "relational"


def test_klondike_names_the_network_that_it_has(tmp_path):
    with pytest.raises(InputError, match=r"no lookahead network .* 'relational'"):
        train("Klondike-v0", policy="lookahead", out=tmp_path)


def test_an_agent_is_imitated_by_the_network_that_considers_all_of_its_moves():
    assert tuned_settings("SpeedGaps-v0", "distill", {}).policy == "lookahead"
    assert tuned_settings("SpeedGaps-v0", "distill", {"teacher": "greedy"}).policy == "relational"
