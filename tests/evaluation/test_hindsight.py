import io
import json
import shlex

import numpy as np
import pytest

from speedgaps_agents import Evaluation, Solver, Task, cli, evaluate, make_agent
from speedgaps_agents.evaluation import contest, report
from speedgaps_agents.evaluation.hindsight import losses_of
from speedgaps_agents.evaluation.play import play
from speedgaps_agents.evaluation.report.page import command_for
from speedgaps_agents.loading import load_player
from speedgaps_env.errors import InputError

ONE_PASS = "KlondikeOnePass-v0"


def look_back(agents, env=ONE_PASS, games=20, **arguments):
    return evaluate(agents, env, games=games, suite="validation", regret=True, **arguments)


def first_slot(observations, masks):
    return np.zeros(len(masks), int)


def last_slot(observations, masks):
    return masks.sum(axis=1) - 1


first_slot.observation = last_slot.observation = "features"


@pytest.fixture(scope="module")
def found():
    return look_back(["greedy", first_slot, last_slot])


def test_hindsight_is_off_by_default():
    assert evaluate("greedy", "Klondike-v0", games=2)["greedy"].hindsight is None


def test_the_losing_step_is_the_first_after_which_the_solver_finds_no_win(found):
    env, back = Task(ONE_PASS).make(observation="cards"), found["greedy"].hindsight
    agent, solver, wanted = make_agent("greedy", env.game), Solver.for_env(env), []
    for deal in found["greedy"].games["deal"].tolist():
        observation, info = env.reset(options={"deal": deal})
        steps, ended = 0, False
        while not ended and solver.solve(env.get_state()).winnable:
            (action,) = agent(observation[None], info["action_mask"][None])
            observation, _, ended, _, info = env.step(action)
            steps += 1
        wanted.append(0 if solver.solve(env.get_state()).winnable else steps)
    assert back.losing_steps.tolist() == wanted
    assert back.lost_by_a_move == np.count_nonzero(wanted) > 0
    assert back.won_of_winnable == found["greedy"].wins / (back.winnable == 1).sum()


@pytest.mark.parametrize("name", ["greedy", "first_slot", "last_slot"])
def test_an_example_is_winnable_before_its_move_and_lost_after_it(found, name):
    env, examples = Task(ONE_PASS).make(), found[name].hindsight.examples
    solver = Solver.for_env(env)
    assert examples
    for move in examples:
        env.reset(options={"position": move.position})
        assert solver.solve(env.get_state()).winnable
        env.step(env.parse_action(move.played))
        assert solver.solve(env.get_state()).winnable is False


def test_a_game_on_the_features_has_the_steps_of_the_same_game_on_the_plain_id(found):
    game = Task(ONE_PASS).game

    def plain(observations, masks):
        _, filled, moves = game.features.observe(game.to_states(observations))
        return moves[np.arange(len(moves)), filled.sum(axis=1) - 1]

    plain.observation = "cards"
    ours, theirs = found["last_slot"].hindsight, look_back(plain, batch_size=7)["plain"].hindsight
    assert ours.losing_steps.tolist() == theirs.losing_steps.tolist()
    assert ours.examples == theirs.examples


def test_an_agent_that_only_draws_leaves_every_winnable_deal_winnable():
    (result,) = look_back(lambda _, masks: np.zeros(len(masks), int), "Klondike-v0", 5).agents
    back = result.hindsight
    assert (back.won_of_winnable, back.lost_by_a_move) == (0, 0)
    assert back.left_winnable == (back.winnable == 1).sum() > 0


def test_an_undecided_deal_is_counted_apart(monkeypatch):
    monkeypatch.setattr(contest, "BUDGET", 1)
    evaluation = look_back("greedy", games=4)
    back = evaluation["greedy"].hindsight
    assert (back.winnable_share, back.won_of_winnable, back.lost_by_a_move) == (0, None, 0)
    assert back.undecided_deals > 0
    assert f"{back.undecided_deals} more are undecided" in str(evaluation)


def test_no_move_is_blamed_where_a_position_is_undecided(found):
    task, deals = found.task, found["greedy"].games["deal"]
    log = play(load_player("greedy", "greedy", task.game), task, deals).log
    verdicts = dict(zip(deals.tolist(), found["greedy"].hindsight.winnable == 1, strict=True))
    losses = losses_of(log, log.replay(), Solver(task.game, 1), verdicts)
    back = losses.hindsight(found["greedy"].games)
    assert back.undecided_losses == found["greedy"].hindsight.lost_by_a_move
    assert (back.lost_by_a_move, back.left_winnable, back.examples) == (0, 0, [])


def test_hindsight_is_saved_whole_and_checked(found, tmp_path):
    found.save(path := tmp_path / "saved.json")
    loaded = Evaluation.load(path)
    assert str(loaded) == str(found)
    assert loaded["greedy"].hindsight.examples == found["greedy"].hindsight.examples

    content = json.loads(path.read_text())
    content["agents"][0]["hindsight"]["winnable"].pop()
    path.write_text(json.dumps(content))
    with pytest.raises(InputError, match="do not add up"):
        Evaluation.load(path)


def test_the_report_shows_each_example_and_says_that_it_is_no_regret(found, tmp_path):
    report.write_report(found, path := tmp_path / "report.html")
    page = path.read_text("utf-8")
    assert page.count('<svg class="board"') == sum(len(a.hindsight.examples) for a in found.agents)
    assert "Hindsight is not regret" in page


def test_the_command_of_an_example_opens_it_under_any_rules(found, monkeypatch, capsys):
    task = Task("Klondike3-v0", {"draw": 1, "passes": 2, "foundation_return": False})
    command = command_for(task, found["greedy"].hindsight.examples[0])
    monkeypatch.setattr("sys.stdin", io.StringIO())
    cli.main([*shlex.split(command)[1:], "--text"])
    state = task.game.new_states(1)[0]
    task.game.read_position(state, found["greedy"].hindsight.examples[0].position)
    assert task.game.render_text(state) in capsys.readouterr().out
