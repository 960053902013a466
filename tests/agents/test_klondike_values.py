import os
import shutil
import signal
from dataclasses import replace

import numpy as np
import pytest

from speedgaps_agents import Solver, Task, evaluate, make_agent
from speedgaps_agents._io.documents import read_document
from speedgaps_agents.heuristics.klondike import KlondikeGreedy
from speedgaps_agents.loading import load_network
from speedgaps_agents.search.klondike import __main__ as command
from speedgaps_agents.search.klondike import afterstates, expectimax, network, selfplay
from speedgaps_agents.search.klondike.players import KlondikeSearch, shipped_values, teach
from speedgaps_agents.solver import position as positions
from speedgaps_env import InputError, ids
from speedgaps_env._core.state import FIRST_VALIDATION_DEAL
from speedgaps_env.klondike.env import Klondike
from tests.agents.test_klondike_agents import choose, history, opening, wins

every_id = pytest.mark.parametrize("env", ids.KLONDIKE)
BY_THREES = Klondike(draw=3)


def stages_of(values):
    return read_document(values.with_suffix(".json"), command.History, [command.FORMAT]).stages


def taught(game, states):
    return teach(game, game.observe(states), game.masks(states))


@pytest.mark.parametrize(
    ("game", "count"),
    [
        (Klondike(), 150),
        (BY_THREES, 50),
        (Klondike(draw=3, passes=8), 30),
        (Klondike(passes=3), 200),
        (Klondike(patience=20), 150),
        (Klondike(thoughtful=True), 30),
        (Klondike(passes=1, thoughtful=True), 50),
    ],
    ids=str,
)
def test_pretrained_wins_more_than_greedy_under_any_rules(game, count):
    assert wins(make_agent("pretrained", game), count) > wins(KlondikeGreedy(game), count)


def test_pretrained_is_no_policy_network_to_start_from():
    with pytest.raises(InputError, match=r"no policy network .* pretrained-ppo"):
        load_network("pretrained", BY_THREES)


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


def test_search_plans_through_the_talon_to_the_only_move_that_reveals_a_card():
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
def test_what_search_remembers_changes_no_choice(env, tmp_path):
    agent = KlondikeSearch(Task(env).game, outcomes=60)
    states = history(agent, FIRST_VALIDATION_DEAL)
    copy = shutil.copy(shipped_values(agent.game), tmp_path)  # Each file has a memo of its own.
    afresh = choose(replace(agent, values=tmp_path / copy), states[::-1].copy())
    assert afresh.tolist() == choose(agent, states)[::-1].tolist()


def test_expectimax_agrees_with_plain_recursion():
    tree = expectimax.new_tree(network.load(shipped_values(BY_THREES)))
    layout = tree.solver.layout[0]

    def value_of(level, choice, depth):
        face_down = expectimax.enter(tree, level, tree.afterstates[level, choice])
        unseen = positions.face_down(tree.met[level, 0])
        values = []
        for card in (1 << bit for bit in range(63) if unseen >> bit & 1):
            tree.met[level + 1, 0] = tree.met[level, expectimax.ENTERED]
            afterstates.reveal(layout, tree.met[level + 1, 0], 0, face_down, card)
            values.append(best_of(level + 1, depth - 1))
        return np.mean(values)

    def best_of(level, depth):
        if depth == 0:
            return expectimax.best_value(tree, level, 0)
        count = expectimax.list_choices(tree, level, 0, expectimax.NARROW)
        close = expectimax.count_contenders(tree.afterstates[level, :count], *expectimax.INNER)
        return max((value_of(level, choice, depth) for choice in range(close)), default=0)

    compared = []
    for deal in range(FIRST_VALIDATION_DEAL, FIRST_VALIDATION_DEAL + 8):
        states = history(KlondikeGreedy(BY_THREES), deal)
        for state in BY_THREES.to_states(BY_THREES.observe(states))[20::15]:
            positions.load(state, layout, tree.met[0, 0])
            count = expectimax.list_choices(tree, 0, 0, expectimax.WIDE)
            if count and 3 <= state["face_down"].sum() <= 12:
                wanted = [value_of(0, choice, 2) for choice in range(count)]
                expectimax.value_contenders(tree, expectimax.new_memo(), 0, count, 2)
                np.testing.assert_allclose(tree.afterstates[0, :count]["value"], wanted, atol=1e-6)
                compared += wanted
    assert sum(0.05 < value < 0.95 for value in compared) >= 5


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


def test_where_the_values_make_no_plan_the_teacher_is_greedy():
    game = replace(BY_THREES, thoughtful=True, foundation_return=False)
    states = history(KlondikeGreedy(game), FIRST_VALIDATION_DEAL)
    assert (taught(game, states).argmax(axis=1) == choose(KlondikeGreedy(game), states)).all()


def test_search_refuses_a_bad_argument_by_name():
    with pytest.raises(InputError, match="outcomes"):
        KlondikeSearch(Klondike(), outcomes=-1)


def test_a_step_of_learning_follows_the_slope_of_the_value():
    values = network.new_network()
    values.rows[:] *= 10  # So that no small change takes a unit across 0.
    patterns = np.arange(0, 400, 4, dtype=np.uint16)
    slopes = []
    for weights in values.rows[0], values.dense[:, 0], values.dense[:, 2]:
        for i, weight in enumerate(weights.copy()):
            ends = []
            for change in 2e-4, -2e-4, 0:
                weights[i] = weight + change
                ends.append(network.predict(values, patterns))
            slopes.append(ends[0] - ends[1])
    before = [values.rows[0].copy(), values.dense[:, 0].copy(), values.dense[:, 2].copy()]
    network.fit(values, network.new_squares(), patterns, 1.0, 0.01)
    steps = [values.rows[0], values.dense[:, 0], values.dense[:, 2]] - np.array(before)
    for step, slope in zip(steps, np.reshape(slopes, steps.shape), strict=True):
        assert step @ slope >= 0.999 * np.linalg.norm(step) * np.linalg.norm(slope)
    assert steps[:2].any(axis=1).all()


def test_the_command_learns_values_that_beat_random_ones(tmp_path):
    command.main("Klondike3-v0", 2000, tmp_path)
    network.save(network.new_network(), tmp_path / "random.safetensors")
    learnt, random = (
        wins(KlondikeSearch(BY_THREES, 0, tmp_path / f"{name}.safetensors"), 60)
        for name in ("Klondike3-v0", "random")
    )
    assert learnt > random


def test_a_stopped_run_goes_on_to_the_same_values(tmp_path, monkeypatch):
    def learn(folder, games=1100):
        command.main("Klondike3-v0", games, tmp_path / folder)
        return tmp_path / folder / "Klondike3-v0.safetensors"

    def learn_and_stop(*arguments, learn=selfplay.learn):
        os.kill(os.getpid(), signal.SIGINT)
        return learn(*arguments)

    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="Stopped"):
        patch.setattr(selfplay, "learn", learn_and_stop)
        learn("stopped")
    with pytest.raises(InputError, match=r"another run: .* --games 1100"):
        learn("stopped", games=5)
    resumed = learn("stopped")
    assert resumed.read_bytes() == learn("whole").read_bytes()
    [stage] = stages_of(resumed)
    assert stage.games == 1100


@every_id
def test_the_shipped_values_are_small_and_say_how_they_were_made(env):
    path = shipped_values(Task(env).game)
    assert path.stat().st_size < 4e6
    stages = stages_of(path)
    assert stages
    assert all(f"--env {env} --games {stage.games}" in stage.command for stage in stages)
