"""The window, driven by pygame's own mouse and key events."""

import pygame
import pytest

from speedgaps_agents.heuristics.gaps import GapsGreedy
from speedgaps_agents.loading import load_player
from speedgaps_agents.play import window
from speedgaps_agents.play.controls import Controls
from speedgaps_agents.play.session import Session
from speedgaps_agents.task import Task
from speedgaps_env._drawing.picture import Label
from speedgaps_env._drawing.table import PITCH, percent
from speedgaps_env._drawing.window import Window
from speedgaps_env.cards import KING, card_of, read_card
from tests.play.boards import BLOCKED, GAPS, KLONDIKE, KLONDIKE_ENDING, TWO_LIVE_GAPS, a_won_game


class Hand:
    """Finds things on the screen as a person would, and clicks them."""

    def __init__(self, session):
        self.session, self.controls = session, Controls(session)
        self.loop = window.EventLoop(Window("test"), self.controls, speed=1e6)

    def send(self, kind, **details):
        pygame.event.post(pygame.Event(kind, **details))
        self.loop.update()

    def drag(self, start, end):
        self.send(pygame.MOUSEBUTTONDOWN, pos=start, button=pygame.BUTTON_LEFT)
        self.send(pygame.MOUSEBUTTONUP, pos=end, button=pygame.BUTTON_LEFT)

    def click(self, *names):
        for name in names:
            point = self.find(name) if isinstance(name, str) else name
            self.drag(point, point)

    def find(self, name, places_right=0):
        """A point on a button, or on the top edge of a card or of a place beside it."""
        if card := read_card(name):
            ranks = getattr(self.session.task.game, "ranks", KING)
            box = self.controls.picture().cards[card_of(*card, ranks)]
            return box.centre[0] + places_right * PITCH, box.y + 10
        return self.labels[name].centre

    @property
    def labels(self):
        items = self.controls.picture().items
        return {item.text: item.box for item in items if isinstance(item, Label)}

    @property
    def position(self):
        return self.session.env.position()


@pytest.fixture
def sit_down(monkeypatch):
    monkeypatch.setattr(window, "FPS", 0)
    hands = []

    def sit_down(task, position=None, deal=0, agent=None):
        player = agent and load_player("agent", agent, task.game)
        hands.append(Hand(Session(task, deal, position, player)))
        return hands[-1]

    yield sit_down
    for hand in hands:
        hand.loop.window.close()


def test_a_whole_game_is_won_with_the_mouse(sit_down):
    deal, moves = a_won_game()
    hand = sit_down(GAPS, deal=deal)
    hand.click(*(move.replace("shuffle", "Shuffle") for move in moves))
    assert f"Won in {len(moves)} moves." in hand.labels


def test_a_card_and_its_gap_give_the_same_move(sit_down):
    by_card, by_gap = sit_down(GAPS, TWO_LIVE_GAPS), sit_down(GAPS, TWO_LIVE_GAPS)
    by_card.click("5D")
    by_gap.click(by_gap.find("4D", places_right=1))
    assert "AD 2D 3D 4D 5D 5C 6D" in by_card.position
    assert by_gap.position == by_card.position


def test_a_fixed_card_a_dead_gap_and_the_felt_do_nothing(sit_down):
    hand = sit_down(GAPS, TWO_LIVE_GAPS)
    hand.click("6C", hand.find("6H", places_right=1), (2, 60), "Undo")
    assert hand.session.moves_made == 0


def test_the_shuffle_button_is_live_only_when_no_card_can_move(sit_down):
    for board, moves in (TWO_LIVE_GAPS.replace(": 0", ": 1"), 0), (BLOCKED, 1):
        hand = sit_down(GAPS, board)
        hand.click("Shuffle")
        assert hand.session.moves_made == moves


@pytest.mark.parametrize("gap_first", [False, True])
def test_a_two_with_several_free_rows_takes_a_second_click(sit_down, gap_first):
    board = "-- 3C 2C\n-- 3D 2D\n2H 3H --\n2S 3S --"
    hand = sit_down(Task("Gaps-v0", {"ranks": 3}), board)
    first, second = [hand.find("2C"), hand.find("3D", places_right=-1)][:: -1 if gap_first else 1]
    hand.click(first)
    assert hand.session.moves_made == 0
    hand.click(second)
    assert hand.position.startswith("-- 3C --\n2C 3D 2D")


def test_undo_takes_back_a_shuffle_which_then_falls_the_same_way(sit_down):
    hand = sit_down(GAPS, BLOCKED)
    before = hand.position
    hand.click("Shuffle")
    after = hand.position
    hand.click("Undo")
    assert hand.position == before
    hand.send(pygame.KEYDOWN, key=pygame.K_s, unicode="s")
    assert hand.position == after != before


def test_new_deal_starts_afresh(sit_down):
    hand = sit_down(GAPS, TWO_LIVE_GAPS)
    hand.click("5C", "New deal")
    assert hand.position == Session(GAPS, hand.session.deal).env.position()
    assert f"Deal {hand.session.deal}" in hand.labels


def test_a_hint_puts_each_moves_chance_on_its_card(sit_down):
    hand = sit_down(GAPS, deal=3)
    hand.click("Hint")
    labels = [item for item in hand.controls.picture().items if isinstance(item, Label)]
    assert len(set(hand.session.chances().values())) == 3
    for action, chance in hand.session.chances().items():
        card, _ = GAPS.game.locate_action(hand.session.env.state, action)
        assert [label.text for label in labels if card.holds(label.box.centre)] == [percent(chance)]


def test_without_an_oracle_a_hint_names_the_searchs_move(sit_down):
    hand = sit_down(KLONDIKE, deal=3)
    advice = f"The search would play {hand.session.env.format_action(hand.session.suggestion())}."
    assert advice not in hand.labels
    hand.send(pygame.KEYDOWN, key=pygame.K_h, unicode="h")
    assert advice in hand.labels


def test_clicks_follow_the_board_when_the_window_is_resized(sit_down):
    hand = sit_down(GAPS, TWO_LIVE_GAPS)
    picture, (x, y) = hand.controls.picture(), hand.find("5D")
    hand.loop.window._window.size = picture.width // 2 + 200, picture.height // 2
    hand.send(pygame.WINDOWRESIZED)
    hand.click((100 + x / 2, y / 2))
    assert "4D 5D" in hand.position


def test_klondike_is_won_by_clicks_double_clicks_and_drags(sit_down):
    hand = sit_down(KLONDIKE, KLONDIKE_ENDING)
    stock, clubs = hand.find("JC", places_right=-3), hand.find("JC")
    hand.click("JH", "QC")  # The jack fits on both black queens and on its foundation.
    assert "T2: KH QC JH" in hand.position
    hand.click("JH", "JH")
    hand.drag(hand.find("QC"), clubs)
    hand.click("QS", "QS", stock, "QD", "QD", "KS", "KS", "QH", "QH")
    for king in "KC", "KD", "KH":
        hand.click(king, king)
    assert hand.session.verdict.startswith("Won")


def test_a_click_on_a_card_that_cannot_move_draws_no_other_card_to_it(sit_down):
    board = KLONDIKE_ENDING.replace("KD QS", "KD | QS").replace("QH | KS", "QH JS | KS")
    hand = sit_down(KLONDIKE, board.replace("TH JS", "TH TS").replace("KH QC", "KH | QC"))
    assert hand.session.env.parse_action("JH>T3") in hand.session.actions
    hand.click("QS")
    assert hand.session.moves_made == 0


def test_an_agent_plays_to_the_end_unless_it_is_paused(sit_down):
    hand = sit_down(GAPS, TWO_LIVE_GAPS, agent=GapsGreedy(GAPS.game))
    hand.click("Pause")
    assert hand.session.moves_made == 0
    hand.click("Play")
    while not hand.session.over:
        hand.loop.update()
    assert hand.session.verdict == "Won in 4 moves."


def test_escape_ends_the_loop(monkeypatch):
    pygame.display.init()
    session = Session(GAPS, 0, BLOCKED)
    pygame.event.post(pygame.Event(pygame.KEYDOWN, key=pygame.K_s, unicode="s"))
    pygame.event.post(pygame.Event(pygame.KEYDOWN, key=pygame.K_ESCAPE, unicode="\x1b"))
    window.play(session, speed=2)
    assert session.moves_made == 1
