"""Playing with the mouse: the loop between a window's events and the controls."""

import time
from contextlib import closing
from typing import TYPE_CHECKING

from speedgaps_agents.play.controls import Controls
from speedgaps_agents.play.session import Session
from speedgaps_env._drawing import raster
from speedgaps_env._drawing.picture import sliding
from speedgaps_env._drawing.window import Window

if TYPE_CHECKING:
    import pygame
else:
    pygame = raster.pygame

FPS = 60
SLIDE_SECONDS = 0.15
_LONGEST_WAIT = 0.25  # Python sees Ctrl-C only between waits.


def play(session: Session, speed: float, hints: bool = False) -> None:
    """Run until the window is closed. An agent makes `speed` moves a second."""
    with closing(Window(str(session.task))) as window:
        loop = EventLoop(window, Controls(session, hints), speed)
        while not window.closed:
            loop.update()


class EventLoop:
    def __init__(self, window: Window, controls: Controls, speed: float) -> None:
        self.window = window
        self.controls = controls
        self.pause = 1 / speed
        window.show(controls.picture(), FPS)
        self._agents_turn = time.monotonic() + self.pause

    def update(self) -> None:
        """Wait briefly for the user or the agent, and show what they did."""
        controls = self.controls
        before = controls.board
        wait = self._agents_turn - time.monotonic() if controls.watching else _LONGEST_WAIT
        events = self.window.events(min(wait, _LONGEST_WAIT))
        for event in events:
            self._handle(event)
        if controls.watching and time.monotonic() >= self._agents_turn:
            controls.play(controls.session.agents_choice())

        changed = controls.board is not before
        if changed:
            self._agents_turn = time.monotonic() + self.pause
        if before.cards != controls.board.cards:
            start = time.monotonic()
            seconds = min(SLIDE_SECONDS, self.pause)
            while (elapsed := time.monotonic() - start) < seconds:
                between = sliding(before, controls.board, elapsed / seconds)
                self.window.show(controls.framed(between), FPS)
        if changed or events:
            self.window.show(controls.picture(), FPS)

    def _handle(self, event: pygame.Event) -> None:
        controls = self.controls
        escape = event.type == pygame.KEYDOWN and event.key == pygame.K_ESCAPE
        if escape or event.type == pygame.QUIT:
            self.window.close()
        elif event.type == pygame.KEYDOWN:
            controls.press_key(event.unicode)
        elif event.type == pygame.MOUSEMOTION:
            controls.pointer = self.window.to_picture(event.pos)
        elif event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT:
            controls.click(self.window.to_picture(event.pos))
        elif event.type == pygame.MOUSEBUTTONUP and event.button == pygame.BUTTON_LEFT:
            controls.release(self.window.to_picture(event.pos))
