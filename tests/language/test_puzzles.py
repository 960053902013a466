"""Puzzles, and what a reply to one earns."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

from speedgaps_agents import Oracle, Task
from speedgaps_agents.cli import main
from speedgaps_agents.language import make_puzzles, reward
from speedgaps_env import InputError
from speedgaps_env._language.text_game import View, digest
from speedgaps_env.wrappers import TextGame
from tests.language.support import listed

STORED = Path(__file__).parents[1] / "stored/language/puzzles-1.jsonl"
VALUES = {"3H": 0.9, "4S": 0.5, "5C": 0.6, "2D": 0.9, "6D": None}


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_a_puzzle_has_text_games_prompt_and_the_oracles_values():
    env = TextGame(Task().make(observation="cards"))
    oracle, game = Oracle.for_env(env), env.unwrapped
    for puzzle in make_puzzles(15, min_stake=0.2, max_stake=0.6):
        assert env.reset(options={"position": puzzle["position"]})[0] == puzzle["prompt"]
        values = oracle.action_values(game.game.observe(game.state[None])[0])
        legal = {game.format_action(a): values[a] for a in np.flatnonzero(game.action_masks())}
        assert puzzle["values"] == pytest.approx(legal, abs=1e-6)
        assert listed(puzzle["prompt"]) == [*puzzle["values"]]
        losses = [max(legal.values()) - value for value in legal.values()]
        assert 0.2 <= puzzle["stake"] == pytest.approx(min(filter(None, losses)), abs=2e-6)
        assert puzzle["stake"] <= 0.6 and losses.count(0) <= len(losses) / 2


def test_each_puzzle_is_from_another_deal_of_its_suite():
    for suite, first in {"test": 0, "validation": 2**31, "training": 2**32}.items():
        deals = {puzzle["deal"] - first for puzzle in make_puzzles(5, suite=suite)}
        assert len(deals) == 5 and deals < set(range(100))


def test_a_best_move_beats_the_others_by_more_than_the_oracles_error():
    envs = Task().make_vec(12, observation="cards")
    close_calls = [*make_puzzles(12, min_stake=0, max_stake=0.01)]
    boards, _ = envs.reset(options={"position": [puzzle["position"] for puzzle in close_calls]})
    oracle = Oracle.for_env(envs)
    for values, errors in zip(
        oracle.action_values(boards), oracle.action_errors(boards), strict=True
    ):
        best = values.argmax()
        wrong = values < values[best]
        error_of_difference = np.hypot(errors[best], errors[wrong])
        assert (values[best] - values[wrong] > 1.96 * error_of_difference).all()


def test_a_board_fixes_its_own_suite_whichever_deal_reaches_it():
    envs = Task().make_vec(10, observation="cards")
    for remainder, suite in enumerate(["training", "validation", "test"]):
        positions = [puzzle["position"] for puzzle in make_puzzles(10, suite=suite)]
        boards, _ = envs.reset(options={"position": positions})
        assert {digest(board) % 3 for board in boards} == {remainder}


def test_a_moves_place_in_the_list_tells_nothing_of_its_number():
    envs = Task().make_vec(300, observation="cards")
    listings = [[*View(envs.game, cards).moves.values()] for cards in envs.reset(seed=0)[0]]
    rising = [actions[0] < actions[1] for actions in listings if len(actions) > 1]
    assert 0.4 < np.mean(rising) < 0.6


def test_the_command_writes_the_stored_file_again(tmp_path):
    main(["puzzles", "--count", "3", "--suite", "validation", "--out", str(tmp_path / "a/b.jsonl")])
    stored = rows(STORED)
    for written, old in zip(rows(tmp_path / "a/b.jsonl"), stored[:3], strict=True):
        assert written | {"prompt": ""} == old | {"prompt": ""}
    best = [max(puzzle["values"], key=puzzle["values"].get) for puzzle in stored]
    assert reward(best, **{key: [row[key] for row in stored] for key in stored[0]}) == [1] * 4


def test_a_file_whose_name_ends_in_gz_is_compressed(tmp_path):
    for name in "x.jsonl", "x.jsonl.gz":
        main(["puzzles", "--count", "2", "--out", str(tmp_path / name)])
    unpacked = gzip.decompress((tmp_path / "x.jsonl.gz").read_bytes())
    assert unpacked == (tmp_path / "x.jsonl").read_bytes()


def test_the_seed_changes_the_boards_and_the_legal_moves_can_be_left_out():
    other = [*make_puzzles(4, suite="validation", seed=1, legal_moves=False)]
    assert [p["position"] for p in other] != [p["position"] for p in rows(STORED)]
    assert not any("Legal moves" in puzzle["prompt"] for puzzle in other)


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        ("--env Klondike-v0", "has no oracle"),
        ("--count 0", "count must be a whole number from 1 to 1,000,000"),
        ("--min-stake 5", "the stakes are chances"),
        ("--min-stake nan", "the stakes are chances"),
        (
            "--env SpeedGaps3-v0 --max-stake 0.5",
            "after 0 puzzles, 5,000 deals in a row gave no new",
        ),
    ],
)
def test_what_cannot_be_had_is_refused_and_an_earlier_file_stays(flags, problem, tmp_path):
    (out := tmp_path / "puzzles.jsonl").write_text("earlier")
    with pytest.raises(SystemExit, match=problem):
        main(["puzzles", "--out", str(out), *flags.split()])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize(
    ("reply", "earned"),
    [
        ("<answer>3h</answer>", 1),
        ("2D.", 1),
        ("So I play 2D.", -1),
        ("\\boxed{5C}", 0.25),
        ("**4S**", 0),
        ("<answer>3H</answer> no: <answer>6D</answer>", -1),
        ("3H, 4S, 5C, 2D", -1),
        ("<think>3H", -1),
        ("", -1),
    ],
)
def test_a_reply_earns_by_its_moves_value_as_text_and_in_a_chat(reply, earned):
    said = {"role": "assistant", "content": reply, "reasoning_content": "<answer>3H</answer>"}
    parts = {"role": "assistant", "content": [{"type": "text", "text": reply}, {"type": "image"}]}
    others = [{"role": role, "content": "3H"} for role in ("assistant", "user", "tool")]
    completions = [reply, [said], [parts], [*others, said, *others[1:]]]
    found = reward(completions=completions, values=[VALUES] * 4, prompts=None, trainer_state=0)
    assert found == pytest.approx([earned] * 4) and set(map(type, found)) == {float}


def test_a_chat_with_no_words_of_the_assistant_names_no_move():
    chats = [], [{"role": "assistant", "content": None}], [{"role": "user", "content": "3H"}]
    assert reward(chats, [VALUES] * 3) == [-1] * 3


@pytest.mark.parametrize(
    ("completions", "values", "problem"),
    [
        ("3H", [VALUES] * 2, "completions must be a list"),
        (["3H"], VALUES, "values must be a list"),
        (["3H"], [VALUES] * 2, "1 completions, but 2 values"),
        ([7], [VALUES], "a completion is text or a list of chat messages"),
        (["3H"], ["{}"], "values map its moves to numbers"),
        (["3H"], [{"3H": float("nan")}], "values map its moves to numbers"),
    ],
)
def test_arguments_that_would_give_a_wrong_reward_are_refused(completions, values, problem):
    with pytest.raises(InputError, match=problem):
        reward(completions, values)
