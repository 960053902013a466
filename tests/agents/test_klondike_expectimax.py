import json
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy

from speedgaps_agents import Solver, Task, evaluate
from speedgaps_agents.heuristics.klondike.greedy import KlondikeGreedy
from speedgaps_agents.search.klondike import __main__ as command
from speedgaps_agents.search.klondike import agent as search
from speedgaps_agents.search.klondike import network, selfplay
from speedgaps_agents.search.klondike.agent import KlondikeSearch, teach
from speedgaps_agents.search.klondike.patterns import PATTERNS
from speedgaps_env import ids
from speedgaps_env._core.state import FIRST_VALIDATION_DEAL
from speedgaps_env.klondike.env import Klondike
from tests.agents.test_klondike_agents import choose, history, opening, wins

every_id = pytest.mark.parametrize("env", ids.KLONDIKE)
BY_THREES = Klondike(draw=3)


def taught(game, states):
    return teach(game, game.observe(states), game.masks(states))


@pytest.mark.parametrize(
    ("game", "env"),
    [
        (Klondike(), "Klondike-v0"),
        (Klondike(passes=1, foundation_return=False), "KlondikeOnePass-v0"),
        (Klondike(draw=3, patience=127), "Klondike3-v0"),
        (Klondike(draw=3, passes=1), None),
        (Klondike(patience=99), None),
        (Klondike(thoughtful=True), None),
    ],
    ids=str,
)
def test_values_serve_only_the_rules_that_they_were_learnt_on(game, env):
    assert search._id_with_values(game) == env


@pytest.mark.parametrize(("game", "count"), [(Klondike(), 150), (BY_THREES, 50)], ids=str)
def test_the_values_alone_win_more_than_greedy(game, count):
    assert wins(KlondikeSearch(game, outcomes=0), count) > wins(KlondikeGreedy(game), count)


def test_search_wins_no_deal_that_the_solver_calls_lost():
    task = Task("KlondikeOnePass-v0")
    agent = KlondikeSearch(task.game, outcomes=0)
    games = evaluate({"search": agent}, task.env, games=300, suite="validation")["search"].games
    env = task.make()
    solver, won = Solver.for_env(env), games["deal"][games["won"]].tolist()
    assert len(won) >= 12
    for deal in won:
        env.reset(options={"deal": deal})
        assert solver.solve(env.get_state()).winnable


def test_search_plans_through_the_talon_to_the_only_move_that_turns_a_card():
    """8H needs 9S. By threes that lies under 2C, which waits for AC."""
    position = """
        T1: 3C 4C 5C 6C 7C 8C | 8H
        T2: 9C JC QC 9H 8S | TH
        T3: JH QH 9D TS | KD
        T4: JS QS TC | KS
        T5: 8D JD | KH
        T6: QD 6H | KC
        T7: 7S | TD
        stock: 7H 9S 2C AC
        stock_seen: yes
        foundations: 7D 5H 6S
    """
    played = opening(KlondikeSearch(BY_THREES), position, 6)
    assert played[:4] == ["draw", "draw", "AC>F", "2C>F"]
    assert [move[:2] for move in played[4:]] == ["9S", "8H"]


@every_id
def test_what_search_remembers_changes_no_choice(env):
    agent = KlondikeSearch(Task(env).game, outcomes=60)
    states = history(agent, FIRST_VALIDATION_DEAL)
    remembering, afresh = choose(agent, states)[::5], []
    for i in range(0, len(states), 5):
        search._values(env)[1].fill(0)
        afresh.append(choose(agent, states[i : i + 1])[0])
    assert remembering.tolist() == afresh


@every_id
def test_search_plays_a_position_with_more_cards_face_down_than_any_deal(env):
    cards = [rank + suit for rank in "A23456789TJQK" for suit in "CDHS"]
    columns = [f"T{i + 1}: {' '.join(cards[i:42:7])} | {cards[42 + i]}" for i in range(7)]
    position = "\n".join([*columns, f"stock: {' '.join(cards[49:])}"])
    played = opening(KlondikeSearch(Task(env).game, outcomes=50), position, 5)
    assert any(">T" in move for move in played)


@every_id
def test_the_teacher_gives_chances_to_legal_actions_alone(env):
    game = Task(env).game
    states = history(KlondikeGreedy(game), FIRST_VALIDATION_DEAL)
    values = taught(game, states)
    assert 0 <= values.min() < values.max() <= 1
    assert not values[~game.masks(states)].any()


def test_following_the_teacher_wins_more_than_greedy():
    def pupil(observations, masks):
        return np.where(masks, teach(BY_THREES, observations, masks), -1).argmax(axis=1)

    pupil.game = BY_THREES
    assert wins(pupil, 100) > wins(KlondikeGreedy(BY_THREES), 100)


def test_without_values_the_teacher_is_greedy():
    game = replace(BY_THREES, passes=2)
    states = history(KlondikeGreedy(game), FIRST_VALIDATION_DEAL)
    assert (taught(game, states).argmax(axis=1) == choose(KlondikeGreedy(game), states)).all()


def test_a_step_of_learning_follows_the_gradient_of_the_cross_entropy():
    weights = np.random.default_rng(0).normal(0, 0.2, (5, network.WIDTH)).astype(np.float32)
    patterns, squares = np.array([0, 3], np.uint16), np.ones(5, np.float32)
    signs, units = np.repeat([1, -1], network.WIDTH // 2), weights[patterns].sum(axis=0)
    value = 1 / (1 + np.exp(-signs @ units.clip(min=0)))
    assert network.predict(weights, patterns) == pytest.approx(value, abs=1e-6)

    wanted = weights.copy()
    wanted[patterns] += 0.1 * (1 - value) * signs * (units > 0) / np.hypot(1, 1 - value)
    network.fit(weights, squares, patterns, 1.0, 0.1)
    np.testing.assert_allclose(weights, wanted, atol=1e-6)


def test_the_command_learns_values_that_beat_none(tmp_path, monkeypatch):
    def wins_by(weights):
        monkeypatch.setattr(search, "_values", lambda _: (weights, np.zeros(1, np.int64)))
        return wins(KlondikeSearch(BY_THREES, outcomes=0), 60)

    command.main("Klondike3-v0", 2000, tmp_path)
    learnt = safetensors.numpy.load_file(tmp_path / "Klondike3-v0.safetensors")["weights"]
    assert wins_by(learnt.astype(np.float32)) > wins_by(selfplay.learn(BY_THREES, 0))
    assert "--games 2000" in json.loads((tmp_path / "Klondike3-v0.json").read_text())["command"]


@every_id
def test_the_shipped_values_have_a_row_for_each_pattern(env):
    assert search._values(env)[0].shape == (PATTERNS, network.WIDTH)
    assert env in json.loads((search.VALUES / f"{env}.json").read_text())["command"]
