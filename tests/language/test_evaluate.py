"""Agents that read text, in `evaluate`."""

import json
import re
import signal
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import asdict

from speedgaps_agents import Evaluation, Task, compare, evaluate, make_agent
from speedgaps_agents.cli import main
from speedgaps_agents.evaluation.report import write_report
from speedgaps_env import InputError
from speedgaps_env.wrappers import TextGame
from tests.evaluation.support import outcomes
from tests.language.support import ctrl_c_heard, first_listed, listed

STORED = Path(__file__).parents[1] / "stored"
SMALL = {"games": 4, "suite": "validation", "ranks": 4, "regret": False}


class Model:
    """It notes each prompt that it is paid for, and fails when it has had `credit` of them."""

    observation = "text"

    def __init__(self, reply=first_listed, credit=None, failure=RuntimeError):
        self.reply, self.credit, self.failure, self.paid = reply, credit, failure, []

    def __call__(self, prompts, masks):
        assert type(prompts) is list and masks.dtype == bool and len(masks) == len(prompts)
        if self.credit is not None and len(self.paid) >= self.credit:
            raise self.failure
        self.paid += prompts
        return [*map(self.reply, prompts)]


class Streaming(Model):
    def __call__(self, prompts, masks):
        for row in reversed(range(len(prompts))):
            yield row, super().__call__(prompts[row : row + 1], masks[:1])[0]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(sys, "path", sys.path.copy())


def result_of(agent, **arguments):
    return evaluate({"model": agent}, **SMALL | arguments)["model"]


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def test_greedy_gets_the_same_games_and_regret_when_it_speaks():
    env = Task().make(observation="cards")
    greedy = make_agent("greedy", env.game)

    def speak(prompt):
        board = re.sub(r"Row \d: ", "", prompt.split("\n\n")[2])
        observation, _ = env.reset(options={"position": board})
        return f"**{env.format_action(greedy(observation[None], env.action_masks()[None])[0])}**"

    plain, text = evaluate(["greedy", Model(speak)], games=3, batch_size=2).agents
    np.testing.assert_equal(text.games, plain.games)
    np.testing.assert_equal(asdict(text.verdict), asdict(plain.verdict))
    assert text.verdict.regret > 0
    assert (text.replies.unreadable, plain.replies, [*Path().iterdir()]) == (0, None, [])


@pytest.mark.parametrize(
    ("env_id", "rules"), [("Gaps-v0", {"ranks": 5}), ("KlondikeFeatures-v0", {"patience": 6})]
)
def test_it_is_asked_what_text_game_asks(env_id, rules):
    model, env = Model(), TextGame(Task(env_id, rules).make_wrapped(observation="cards"))
    result = evaluate(model, env_id, deals=[7], **rules).agents[0]
    prompt, _ = env.reset(options={"deal": 7})
    for asked in model.paid:
        assert asked == prompt
        prompt, _, over, _, info = env.step(first_listed(prompt))
    assert over and info["placed"] == result.games["placed"][0]


def test_nonsense_loses_every_game_and_all_of_its_chance():
    def reply(prompt):
        return "<answer>AH</answer>" if "lose: 1" in prompt else "I like cards."

    evaluation = evaluate(["random", Model(reply)], games=4)
    result = evaluation["Model"]
    assert (result.wins, result.illegal_actions, result.verdict.optimal_share) == (0, 12, 0)
    assert result.verdict.regret > 0.8
    assert re.search(r"unreadable +time\n.*\nModel .* 12 +66.7% ", str(evaluation))
    assert "Model: 8 of 12 replies could not be read" in str(evaluation)


def test_in_klondike_a_game_that_is_given_up_was_left_winnable():
    result = evaluate(Model(lambda prompt: "pass"), "Klondike-v0", deals=[3], regret=True)["Model"]
    assert (result.hindsight.left_winnable, result.hindsight.lost_by_a_move) == (1, 0)


def test_replies_are_saved_with_the_result_and_stay_text_in_the_report():
    def reply(prompt):
        answer = first_listed(prompt) if "last reply" in prompt else ""
        return f"{'x' * 5000}<script>alert(1)</script>\n\ud800\x1b{{{{ 7 * 7 }}}} {answer}"

    evaluation = evaluate(Model(reply), games=1, transcripts="t.jsonl")
    evaluation.save("result.json")
    loaded = Evaluation.load("result.json")
    assert loaded["Model"].replies == evaluation["Model"].replies
    assert "Model" in str(compare(loaded))
    assert (
        json.loads(Path("result.json").read_text())["agents"][0]["replies"]["unreadable_share"]
        == 0.5
    )

    write_report(loaded, "report.html")
    page = Path("report.html").read_text("utf-8")
    assert page.count("&lt;script&gt;alert(1)&lt;/script&gt;\n��{{ 7 * 7 }}") == 6
    assert "<script" not in page and "x" * 1000 not in page

    refused, played = lines("t.jsonl")[:2]
    assert played["reply"] == reply(played["prompt"])
    assert refused["move"] == "" and refused["reason"].startswith("it gives no answer")
    assert (played["deal"], played["turn"], played["move"]) == (0, 1, listed(played["prompt"])[0])


@pytest.mark.parametrize("kind", [Model, Streaming])
@pytest.mark.parametrize("failure", [RuntimeError, KeyboardInterrupt])
@pytest.mark.parametrize("path", ["new/t.jsonl", None])
def test_an_evaluation_that_is_cut_short_goes_on_without_paying_twice(kind, failure, path, capsys):
    whole, first, second = kind(), kind(credit=10, failure=failure), kind()
    expected = result_of(whole)
    with pytest.raises(InputError if failure is RuntimeError else failure):
        result_of(first, transcripts=path)
    told = re.search(r"(\d+) replies are kept: give (\S+) as", capsys.readouterr().err)
    resumed = result_of(second, transcripts=told[2], batch_size=3)
    assert sorted(first.paid + second.paid) == sorted(whole.paid)
    assert outcomes(resumed) == outcomes(expected)
    assert resumed.replies.reused == int(told[1]) == len(first.paid)
    assert "replies were taken from earlier transcripts" in str(resumed.replies)
    assert len(lines(told[2])) == resumed.replies.total == len(whole.paid)


class Concurrent(Model):
    """All its requests are on their way when it yields the first reply."""

    def __call__(self, prompts, masks):
        replies = enumerate(super().__call__(prompts, masks))
        try:
            yield next(replies)
        finally:
            yield from replies


@pytest.mark.parametrize("kind", [Model, Concurrent])
def test_ctrl_c_waits_until_the_replies_at_hand_are_saved(kind, monkeypatch):
    step = TextGame.step

    def interrupted(env, reply):
        monkeypatch.setattr(TextGame, "step", step)
        signal.raise_signal(signal.SIGINT)
        return step(env, reply)

    monkeypatch.setattr(TextGame, "step", interrupted)
    with ctrl_c_heard(), pytest.raises(KeyboardInterrupt):
        result_of(kind(), transcripts="t.jsonl")
    assert len(lines("t.jsonl")) == 4


def test_a_reply_serves_only_the_same_agent_seed_prompt_and_playing_of_a_deal():
    def paid(name="a", legal_moves=True, **arguments):
        model = Model(lambda prompt: "pass")
        model.legal_moves = legal_moves
        evaluation = evaluate({name: model}, transcripts="t.jsonl", **{"deals": [5]} | arguments)
        assert ("did not list the legal moves" in str(evaluation)) != legal_moves
        assert all(("Legal moves" in prompt) == legal_moves for prompt in model.paid)
        return len(model.paid)

    assert [paid(), paid(), paid("b"), paid(seed=1), paid(legal_moves=False)] == [3, 0, 3, 3, 3]
    assert [paid(deals=[6, 5, 5], batch_size=1), paid(deals=[5, 5, 6])] == [6, 0]


def test_an_agent_with_memory_gets_an_empty_prompt_for_a_finished_board():
    class Remembering(Model):
        def reset(self, seeds):
            self.boards = len(seeds)

    model = Remembering(lambda prompt: first_listed(prompt) if prompt else None)
    result = result_of(model)
    assert outcomes(result) == outcomes(result_of(Model()))
    assert len(model.paid) % model.boards == 0
    assert len(model.paid) - model.paid.count("") == result.replies.total < len(model.paid)


@pytest.mark.parametrize(
    ("answer", "problem", "kept"),
    [
        (None, "a list of 4 strings, one for each prompt, but gave None", 0),
        ("3H4S", "but gave '3H4S'", 0),
        (["a", "b", "c"], "but gave 3$", 0),
        ([], "but gave none for prompt 0", 0),
        (["a", None, "c", "d"], "but gave None for prompt 1", 3),
        (np.arange(4), "a list of 4 strings", 0),
        ([(0, "a"), (0, "b"), (4, "c")], "but gave 'b' for prompt 0", 1),
    ],
)
def test_what_is_no_list_of_replies_is_refused_and_the_good_ones_are_kept(answer, problem, kept):
    def agent(prompts, masks):
        return answer

    agent.observation = "text"
    with pytest.raises(InputError, match=problem):
        result_of(agent, transcripts="t.jsonl")
    assert len(lines("t.jsonl")) == kept


@pytest.mark.parametrize(
    ("damage", "asked"),
    [
        (lambda text: text[:-40], 1),
        (lambda text: text + b'{"form', 0),
        (lambda text: text.rpartition(b"\n{")[0], 1),
        (lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n") + b"\r\n", 0),
    ],
)
def test_transcripts_that_were_cut_off_or_saved_by_an_editor_still_serve(damage, asked):
    result_of(Model(), transcripts="t.jsonl", games=1)
    Path("t.jsonl").write_bytes(damage(Path("t.jsonl").read_bytes()))
    models = Model(), Model()
    for model in models:
        result_of(model, transcripts="t.jsonl", games=1)
    assert [len(model.paid) for model in models] == [asked, 0]


@pytest.mark.parametrize("text", ["my notes", '{"format": 1, "prompt": ""}', '{"format": 2}\n'])
def test_another_file_is_not_taken_for_transcripts_and_stays_as_it_is(text):
    Path("mine").write_text(text)
    with pytest.raises(InputError, match=r"mine is no file of transcripts: .*line 1"):
        result_of(Model(credit=0), transcripts="mine")
    assert Path("mine").read_text() == text


@pytest.mark.xfail(strict=True, reason="format 1 has the prompts of the earlier reply rule")
def test_stored_transcripts_give_their_result_again():
    Path("t.jsonl").write_bytes((STORED / "language/transcripts-1.jsonl").read_bytes())
    result = result_of(Model(credit=0), transcripts="t.jsonl", games=1, ranks=3)
    assert result.replies.reused == len(lines("t.jsonl")) > result.replies.unreadable == 1


MODULE = """
def model(prompts, masks):
    if "last reply" in prompts[0]:
        raise ConnectionError("the server is down")
    return ["pass"] * len(prompts)

model.observation = "text"
"""


@pytest.mark.parametrize(
    ("command", "problem"),
    [
        (
            "evaluate --games 2 --agents m.py:model --json out",
            "ConnectionError: the server is down",
        ),
        ("evaluate --agents m.py:model --json out --transcripts out", "the same path"),
        ("evaluate --agents m.py:model --transcripts m.py", "is an input"),
        ("evaluate --agents greedy --transcripts out", 'an agent that has observation = "text"'),
        ("play --agent m.py:model", "cannot be used for playing"),
    ],
)
def test_a_command_that_fails_says_why_and_reports_no_result(command, problem, capsys):
    Path("m.py").write_text(MODULE)
    with pytest.raises(SystemExit, match=problem):
        main(command.split())
    assert "win rate" not in capsys.readouterr().out and not Path("out").exists()
