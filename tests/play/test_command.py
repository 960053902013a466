"""`speedgaps play` with no display: the terminal, watching, and GIFs."""

import io
import re
import sys

import numpy as np
import pytest
from PIL import Image

from speedgaps_agents import Task, cli, evaluate, make_agent
from speedgaps_agents.heuristics.random import RandomAgent
from speedgaps_agents.loading import load_player
from speedgaps_agents.play.session import Session
from speedgaps_env._drawing import raster
from tests.play.boards import BLOCKED, GAPS, KLONDIKE, KLONDIKE_ENDING, TWO_LIVE_GAPS, a_won_game


@pytest.fixture
def play(monkeypatch, capsys):
    def play(*arguments, typed=()):
        keys = "".join(f"{line}\n" for line in typed)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(keys.encode())))
        cli.main(["play", *map(str, arguments)])
        return capsys.readouterr().out

    return play


def test_a_whole_game_is_won_by_typing(play):
    deal, moves = a_won_game()
    assert f"Won in {len(moves)} moves." in play("--deal", deal, "--text", typed=moves)


def test_klondike_is_won_by_typing(play):
    moves = ["jh>f", "qc>f", "qs>f", "draw", "qd>f", "ks>f", "qh>f", "kc>f", "kd>f", "kh>f"]
    assert "Won in 10 moves." in play(
        "--env", "Klondike-v0", "--board", KLONDIKE_ENDING, typed=moves
    )


@pytest.mark.parametrize(
    ("line", "answer"),
    [
        ("6C", "no gap takes 6C"),
        ("shuffle", "only when no card can move"),
        ("banana", "is no move"),
        ("undo", "there is no move to undo"),
        ("deal x", "write a deal as 'deal 7'"),
        ("deal 99999999999999999999", "deal must be a whole number"),
    ],
)
def test_a_mistake_is_explained_and_the_game_goes_on(play, line, answer):
    output = play("--board", TWO_LIVE_GAPS, typed=[line, "5C", "5D", "6C", "6D"])
    assert answer in output
    assert "Won in 4 moves." in output


@pytest.mark.parametrize(
    ("env", "rule"), [("Gaps-v0", "takes any 2"), ("KlondikeOnePass-v0", "There is one pass")]
)
def test_the_variants_rules_come_first_and_on_request(play, env, rule):
    first, asked, _ = " ".join(play("--env", env, typed=["rules"]).split()).split(" >")
    assert rule in first and rule in asked


def test_undo_shows_the_board_as_it_was(play):
    first, moved, undone, _ = play("--board", TWO_LIVE_GAPS, typed=["5C", "undo"]).split("> ")
    assert first.endswith(undone)
    assert "AC 2C 3C 4C 5C" in moved


def test_a_deal_is_chosen_by_its_number(play):
    assert GAPS.game.render_text(Session(GAPS, 7).env.state) in play(typed=["deal 7", "quit", "?"])


def test_a_hint_lists_the_moves_best_first(play):
    line = re.search("chances: (.*)", play("--deal", 5, typed=["hint"]))[1]
    chances = [float(percent) for percent in re.findall(r"([0-9.]+)%", line)]
    assert chances == sorted(chances, reverse=True)
    assert chances[0] == round(100 * max(Session(GAPS, 5).chances().values()), 1)


def test_a_hint_does_not_know_the_coming_shuffle():
    assert len({str(Session(GAPS, deal, BLOCKED).chances()) for deal in range(10)}) == 1


def test_klondike_in_the_terminal_names_no_hidden_card(play):
    output = play("--env", "Klondike-v0", "--deal", 0, typed=["hint"])
    assert len(set(re.findall(r"\b[A2-9TJQK][CDHS]\b", output))) == 7
    assert re.search("hint: (.*)", output)[1] in re.search("moves: (.*)", output)[1].split()


def test_a_hint_in_klondike_is_the_searchs_move_wherever_the_hidden_cards_lie():
    session, search = Session(KLONDIKE, 3), make_agent("search", KLONDIKE.game)
    snapshot, positions, hints = session.env.get_state(), set(), set()
    observation, _ = session.env.reset(options={"deal": 3})
    expected = search(observation[None], session.env.action_masks()[None])[0]
    for seed in range(4):
        session.env.set_state(snapshot, resample=seed)
        positions.add(session.env.position())
        hints.add(Session(KLONDIKE, 0, session.env.position()).suggestion())
    assert (len(positions), hints) == (4, {expected})


def test_a_watched_agent_gets_what_the_env_hands_out_and_no_more():
    class Spy(RandomAgent):
        def __call__(self, *given):
            calls.append(given)
            return super().__call__(*given)

    calls = []
    Session(
        KLONDIKE, 5, player=load_player("spy", Spy(KLONDIKE.game), KLONDIKE.game)
    ).agents_choice()
    observation, info = KLONDIKE.make(observation="cards").reset(options={"deal": 5})
    [(observations, masks)] = calls
    assert np.array_equal(observations, [observation])
    assert np.array_equal(masks, [info["action_mask"]])


def test_a_position_comes_from_a_file_standard_input_or_the_command_line(play, tmp_path):
    (tmp_path / "board.txt").write_text(BLOCKED, encoding="utf-16")
    from_file = play("--deal", 1, "--position", tmp_path / "board.txt")
    assert "AC 2C 3C 4C 6C -- 5C" in from_file
    assert play("--deal", 1, "--position", "-", typed=[BLOCKED]) == from_file
    assert play("--deal", 1, "--board", BLOCKED.strip().replace("\n", "/")) == from_file


def test_an_agent_is_watched_to_the_end(play):
    deal, moves = a_won_game()
    output = play("--deal", deal, "--agent", "greedy")
    assert re.findall("^> (.*)", output, re.MULTILINE) == moves
    assert output.endswith(f"Won in {len(moves)} moves.\n")


@pytest.mark.parametrize("player", [["--agent", "greedy"], []], ids=["agent", "person"])
def test_a_gif_runs_from_the_first_position_to_the_last(play, tmp_path, player):
    path, session = tmp_path / "game.gif", Session(GAPS, 0, TWO_LIVE_GAPS)
    moves = ["5C", "5D", "6C", "6D"]
    play("--board", TWO_LIVE_GAPS, "--gif", path, *player, typed=moves)
    for move in moves:
        session.play(session.env.parse_action(move))
    first, *_, last = map(raster.to_array, session.pictures())
    with Image.open(path) as gif:
        for frame, expected in (0, first), (gif.n_frames - 1, last):
            gif.seek(frame)
            assert np.abs(np.asarray(gif.convert("RGB"), int) - expected).mean() < 2


def test_without_pygame_the_game_is_played_in_the_terminal(play, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygame", None)
    for module in "raster", "window":
        monkeypatch.delitem(sys.modules, f"speedgaps_env._drawing.{module}", raising=False)
        monkeypatch.delattr(f"speedgaps_env._drawing.{module}", raising=False)
    assert "moves: 5C 5D" in play("--board", TWO_LIVE_GAPS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--deal", -1], "deal must be a whole number"),
        (["--speed", 0], "--speed must be from"),
        (["--position", "no-such-file"], "no-such-file"),
        (["--board", "AC 2C"], "line 1"),
        (["--board", BLOCKED, "--position", "-"], "not both"),
        (["--env", "Klondike-v0", "--board", BLOCKED], "It fits --env SpeedGaps-v0"),
        (["--agent", "nobody"], "nobody"),
    ],
)
def test_bad_arguments_end_in_a_message(play, arguments, message):
    with pytest.raises(SystemExit, match=message):
        play(*arguments)


@pytest.mark.parametrize("env", ["SpeedGapsFeatures-v0", "KlondikeOnePassFeatures-v0"])
def test_an_agent_that_reads_features_plays_the_game_that_evaluate_scores(env):
    def last_slot(observations, masks):
        return masks.sum(axis=1) - 1

    session = Session(
        Task(env), 3, player=load_player("mine", last_slot, Task(env).game, on_features=True)
    )
    while not session.over:
        session.play(session.agents_choice())
    [game] = evaluate(last_slot, env, deals=[3], regret=False).agents[0].games
    assert (session.env.state.placed, session.moves_made > game["steps"]) == (game["placed"], True)
