"""A new game takes two registrations, and no edit to code that serves every game."""

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

from speedgaps_agents import Task, cli, evaluate, make_agent, train
from speedgaps_agents.loading.games import GAMES
from speedgaps_env import InputError, Simulator, ids
from tests.toy.env import LastAce
from tests.toy.offer import OFFER

ID = "LastAce-v0"


@pytest.fixture(autouse=True)
def registered(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ids.register_game("tests.toy.env:LastAce", {ID: {"cards": 4}}, step_limit=20)
    GAMES[LastAce] = OFFER
    yield
    ids.registered.remove(ID)
    del gymnasium.registry[ID], GAMES[LastAce]


def test_it_is_a_gymnasium_env():
    check_env(gymnasium.make(ID).unwrapped, skip_render_check=True)


def test_it_has_a_simulator():
    simulator = Simulator.for_env(gymnasium.make(ID, observation="cards"))
    states, _, lost = simulator.step(simulator.from_observations([[4, 2, 3, 1]] * 2), [0, 1])
    assert simulator.observe(states).tolist() == [[2, 3, 1, 0], [4, 2, 3, 0]]
    assert lost.tolist() == [False, True]


def test_evaluate_plays_the_agents_that_it_has():
    random, greedy = evaluate(env=ID, games=2000).agents
    assert (random.name, greedy.name, greedy.win_rate) == ("random", "greedy", 1)
    assert 0 < random.win_rate < 0.5
    assert random.illegal_actions == 0


def test_an_mlp_learns_it():
    flags = f"--env {ID} --policy mlp --width 32 --steps 6000 --num-envs 64 --rollout 4 --out run"
    cli.main(["train", *flags.split(), "--batch-size", "64", "--learning-rate", "0.03"])
    assert evaluate("run", ID, games=200).agents[0].win_rate > 0.9


def test_what_it_lacks_is_named():
    with pytest.raises(InputError, match="no agent 'search'; it has random, greedy"):
        make_agent("search", Task(ID).game)
    with pytest.raises(InputError, match=r"no relational network .* 'mlp'"):
        train(ID, steps=10)
    with pytest.raises(InputError, match=r"no reference network .* 'mlp'"):
        train(ID, steps=10, policy="reference")
