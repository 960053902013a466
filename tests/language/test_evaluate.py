"""Agents that read text, in `evaluate`."""

import json
import re
import shutil
import signal
import sys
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
from tests.stored.language import write_1

STORED = Path(__file__).parents[1] / "stored/language"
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
    assert (text.replies.unreadable, plain.replies) == (0, None)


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
    expected = result_of(whole, transcripts="whole.jsonl")
    with pytest.raises(InputError if failure is RuntimeError else failure):
        result_of(first, transcripts=path)
    told = re.search(r"(\d+) replies are kept: give (\S+) as", capsys.readouterr().err)
    resumed = result_of(second, transcripts=path, resume=True, batch_size=3)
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
        evaluation = evaluate({name: model}, resume=True, **{"deals": [5]} | arguments)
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
    ("answer", "problem"),
    [
        (None, "a list of 4 strings, one for each prompt, but gave None"),
        ("3H4S", "but gave '3H4S'"),
        (["a", "b", "c"], "but gave 3$"),
        ([], "but gave none for prompt 0"),
        (["a", None, "c", "d"], "but gave None for prompt 1"),
        (np.arange(4), "a list of 4 strings"),
        ([(0, "a"), (0, "b")], "but gave 'b' for prompt 0"),
        ([*enumerate("abcd", start=1)], "but gave 'd' for prompt 4"),
        ([*enumerate("abc")], "but gave none for prompt 3"),
        ([(0, "a"), *"bcde"], "but gave 'b' for prompt 0"),
    ],
)
def test_what_is_no_list_of_replies_is_refused_and_none_of_it_is_used_again(answer, problem):
    def agent(prompts, masks):
        return answer

    agent.observation = "text"
    with pytest.raises(InputError, match=problem):
        result_of(agent, transcripts="t.jsonl")
    assert result_of(Model(), transcripts="t.jsonl", resume=True).replies.reused == 0


def test_a_refused_call_leaves_the_replies_of_earlier_calls():
    class Slipping(Streaming):
        def __call__(self, prompts, masks):
            shift = 1 if self.paid else 0
            for row, prompt in enumerate(prompts):
                self.paid.append(prompt)
                yield row + shift, first_listed(prompt)

    with pytest.raises(InputError, match="one for each prompt"):
        result_of(Slipping(), transcripts="t.jsonl")
    resumed = result_of(Model(), transcripts="t.jsonl", resume=True)
    assert (resumed.replies.reused, outcomes(resumed)) == (4, outcomes(result_of(Model())))


def test_it_is_not_asked_before_the_number_of_games_is_given():
    with pytest.raises(InputError, match=r"Model reads text.*games=100"):
        evaluate(["greedy", Model(credit=0)])


def test_each_evaluation_keeps_its_replies_in_a_new_file_under_runs(capsys):
    results = [result_of(Model(reply)) for reply in (first_listed, lambda prompt: "pass")]
    files = re.findall(r"The replies go to (runs/\S+)", capsys.readouterr().err)
    assert [len(lines(file)) for file in files] == [result.replies.total for result in results]
    assert results[0].wins > results[1].wins == 0
    with pytest.raises(InputError, match="2 files have replies of model"):
        result_of(Model(credit=0), resume=True)


def test_another_model_of_the_same_name_does_not_take_over_the_replies():
    result_of(Model(), transcripts="t.jsonl")
    before = Path("t.jsonl").read_bytes()
    for arguments in {}, {"seed": 1}:
        with pytest.raises(InputError, match=r"replies of an agent named model.*resume=True"):
            result_of(Model(credit=0), transcripts="t.jsonl", **arguments)
    assert Path("t.jsonl").read_bytes() == before
    other = evaluate({"other": Model(lambda prompt: "pass")}, transcripts="t.jsonl", **SMALL)
    assert (other["other"].wins, other["other"].replies.reused) == (0, 0)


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
        result_of(model, transcripts="t.jsonl", games=1, resume=True)
    assert [len(model.paid) for model in models] == [asked, 0]


@pytest.mark.parametrize("text", ["my notes", '{"format": 1, "prompt": ""}', '{"format": 3}\n'])
def test_another_file_is_not_taken_for_transcripts_and_stays_as_it_is(text):
    Path("mine").write_text(text)
    with pytest.raises(InputError, match=r"mine is no file of transcripts: .*line 1"):
        result_of(Model(credit=0), transcripts="mine")
    assert Path("mine").read_text() == text


@pytest.mark.parametrize("name", ["transcripts-1.jsonl", "transcripts-2.jsonl"])
def test_stored_transcripts_are_played_again_without_a_question(name):
    shutil.copy(STORED / name, "t.jsonl")
    result = result_of(Model(credit=0), transcripts="t.jsonl", resume=True, games=1, ranks=3)
    assert (result.replies.reused, result.replies.unreadable) == (4, 1)


@pytest.mark.parametrize("run", write_1.RUNS)
def test_replies_that_an_earlier_rule_read_give_the_results_that_they_gave(run):
    shutil.copy(STORED / "prose-1.jsonl", "t.jsonl")
    arguments = write_1.RUNS[run] | {"transcripts": "t.jsonl", "resume": True}
    result = evaluate({"model": Model(credit=0)}, **arguments)["model"]
    expected = json.loads((STORED / "prose-1.json").read_text())[run]
    regret = pytest.approx(expected["regret"], abs=1e-3)  # The oracle's table is a new sample.
    assert write_1.figures(result) == expected | {"regret": regret}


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
        ("evaluate --agents m.py:model --json out", "--games 100"),
        ("evaluate --games 2 --agents m.py:model --transcripts out.gz", "name the file out,"),
        ("evaluate --agents greedy --resume", 'an agent that has observation = "text"'),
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


def test_the_command_resumes_only_when_it_is_asked_to(capsys):
    Path("m.py").write_text(MODULE.replace('"last reply" in prompts[0]', "False"))
    command = ["evaluate", "--games", "2", "--agents", "m.py:model", "--transcripts", "t.jsonl"]
    main(command)
    with pytest.raises(SystemExit, match="--resume"):
        main(command)
    main([*command, "--resume"])
    assert "6 replies were taken from earlier transcripts" in capsys.readouterr().out
