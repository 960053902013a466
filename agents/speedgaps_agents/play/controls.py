"""What a click means, and the buttons and marks that show it. Nothing here needs pygame."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from speedgaps_agents.loading.games import offer_for
from speedgaps_agents.play.session import Session
from speedgaps_env._drawing import deck, table
from speedgaps_env._drawing.picture import Box, Item, Label, Picture, Point
from speedgaps_env._drawing.table import CHALK, MARGIN, SPACE, percent

_FOOTER, _BUTTON_WIDTH, _BUTTON_HEIGHT = 88, 104, 36
_POINTED_AT, _PICKED = "#8ff0b4", table.CORAL


class Move(NamedTuple):
    action: int
    source: Box
    target: Box


class Button(NamedTuple):
    name: str
    box: Box
    live: bool
    lit: bool
    press: Callable[[], None]


class Controls:
    """A session's board, with a row of buttons below it."""

    def __init__(self, session: Session, hints: bool = False) -> None:
        self.session = session
        self.hints = hints
        self.paused = session.player is None
        self.pointer: Point = (-1, -1)
        self._offered: list[Move] = []  # Those that the last click left to choose from.
        self._refresh()

    @property
    def watching(self) -> bool:
        """Whether the agent is to move."""
        return not self.paused and not self.session.over

    def play(self, action: int) -> None:
        self.session.play(action)
        self._refresh()

    def click(self, point: Point) -> None:
        """Press a button, play the one move that a point means, or offer the several it may."""
        for button in self.buttons():
            if button.live and button.box.holds(point):
                button.press()
                return
        meant = self._meant(point)
        if meant and meant == self._offered:  # The same card again: the first choice will do.
            meant = meant[:1]
        self._offered = meant
        if len(meant) == 1:
            self.play(meant[0].action)

    def release(self, point: Point) -> None:
        """Letting go over one of the places on offer ends a drag."""
        if len(chosen := self._chosen(point)) == 1:
            self.play(chosen[0].action)

    def press_key(self, letter: str) -> None:
        """Press the button whose name starts with a letter."""
        for button in self.buttons():
            if button.live and button.name[0] == letter.upper():
                button.press()

    def buttons(self) -> list[Button]:
        session = self.session
        first = Box(MARGIN, self.board.height + 38, _BUTTON_WIDTH, _BUTTON_HEIGHT)
        row: list[Button] = []

        def add(name: str, press: Callable[[], None], live: bool = True, lit: bool = False) -> None:
            box = first.moved(len(row) * (_BUTTON_WIDTH + SPACE), 0)
            row.append(Button(name, box, live, lit, press))

        for label, action in offer_for(session.task.game).buttons(session.task.game).items():
            may_play = action in session.actions and not self.watching
            add(label, partial(self.play, action), live=may_play, lit=may_play)
        add("Undo", self._undo, live=session.moves_made > 0)
        if session.has_hints:
            add("Hint", self._toggle_hints, lit=self.hints)
        add("New deal", self._new_deal, lit=session.over)
        if session.player:
            add("Play" if self.paused else "Pause", self._toggle_pause)
        return row

    def framed(self, board: Picture) -> Picture:
        """A picture of the board, with the footer below it."""
        picture = Picture(board.width, board.height + _FOOTER, board.background, [*board.items])
        line = Box(MARGIN, board.height + 6, board.width - 2 * MARGIN, 26)
        picture.add(
            table.panel(Box(0, board.height, board.width, _FOOTER), table.BAR, corner=0),
            Label(line, self._advice(), CHALK, 14, "start"),
            Label(line, f"Deal {self.session.deal}", CHALK, 14, "end"),
        )
        for button in self.buttons():
            picture.add(*self._button(button))
        return picture

    def picture(self) -> Picture:
        picture = self.framed(self.board)
        for moves, colour in (self._meant(self.pointer), _POINTED_AT), (self._offered, _PICKED):
            ends = dict.fromkeys(end for move in moves for end in (move.source, move.target))
            picture.add(*(table.ring(end, colour) for end in ends))
        if self._chances:
            picture.add(*self._hints())
        for move in self.moves:
            if move.action == self._suggestion:
                picture.add(table.ring(move.source, deck.GOLD), table.ring(move.target, deck.GOLD))
        return picture

    def _refresh(self) -> None:
        session = self.session
        self.board = session.picture()
        self.moves = [
            Move(action, *ends)
            for action in session.actions
            if (ends := session.task.game.locate_action(session.env.state, action))
        ]
        self._offered = []
        hints = self.hints and not session.over
        self._chances = session.chances() if hints and session.has_chances else {}
        self._suggestion = session.suggestion() if hints and not session.has_chances else None

    def _meant(self, point: Point) -> list[Move]:
        """The moves of the card at a point, or else those into the empty place there."""
        if self.watching:
            return []
        if len(chosen := self._chosen(point)) == 1:
            return chosen
        if lifted := [move for move in self.moves if move.source.holds(point)]:
            innermost = max(move.source.y for move in lifted)  # Of runs within runs.
            return [move for move in lifted if move.source.y == innermost]
        if any(box.holds(point) for box in self.board.cards.values()):
            return []
        return [move for move in self.moves if move.target.holds(point)]

    def _chosen(self, point: Point) -> list[Move]:
        return [m for m in self._offered if m.source.holds(point) or m.target.holds(point)]

    def _undo(self) -> None:
        self.paused = True  # Or the agent would play the move again at once.
        self.session.undo()
        self._refresh()

    def _new_deal(self) -> None:
        self.session.start()
        self._refresh()

    def _toggle_hints(self) -> None:
        self.hints = not self.hints
        self._refresh()

    def _toggle_pause(self) -> None:
        self.paused = not self.paused

    def _advice(self) -> str:
        if self.session.over:
            return self.session.verdict
        if self._offered:
            return "Choose one of the marked places."
        if self._suggestion is not None:
            return f"The search would play {self.session.env.format_action(self._suggestion)}."
        if self.hints:
            unknown = any(map(math.isnan, self._chances.values()))
            best = math.nan if unknown else max(self._chances.values())
            return f"Chance of winning with perfect play: {percent(best)}"
        if self.watching:
            return "The agent is playing."
        if not self.moves:
            return "No card can move."
        return offer_for(self.session.task.game).advice

    def _button(self, button: Button) -> list[Item]:
        fill, ink = (deck.GOLD, deck.BLACK) if button.lit else (table.FELT, CHALK)
        if not button.live:
            fill, ink = "#144a37", table.FAINT
        items: list[Item] = [table.panel(button.box, fill), Label(button.box, button.name, ink)]
        if button.live and button.box.holds(self.pointer):
            items.append(table.ring(button.box, _POINTED_AT))
        return items

    def _hints(self) -> list[Item]:
        """On each card its best chance. Once a card is picked, on each of its gaps."""
        at_targets = len({move.source for move in self._offered}) == 1
        known = {action: p for action, p in self._chances.items() if not math.isnan(p)}
        best_last = sorted(self._offered or self.moves, key=lambda m: known.get(m.action, -1))
        places = {m.target if at_targets else m.source: self._chances[m.action] for m in best_last}
        items = []
        for box, chance in places.items():
            colour = deck.GOLD if chance == max(known.values(), default=None) else CHALK
            items += table.tag(box, percent(chance), colour)
        return items
