"""A window that shows pictures at whatever size the user drags it to."""

import math
import os
import sys
import warnings
from typing import TYPE_CHECKING, ClassVar

from speedgaps_env._drawing import raster, table
from speedgaps_env._drawing.picture import Picture, Point

if TYPE_CHECKING:
    import pygame
else:
    pygame = raster.pygame


def has_display() -> bool:
    """Whether a person would see a window."""
    return _start_video() and pygame.display.get_driver() not in ("dummy", "offscreen")


def _start_video() -> bool:
    # Asked to look for a desktop where there is none, SDL prints errors or takes the console.
    named = any(map(os.environ.get, ["DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"]))
    if sys.platform == "linux" and not named:
        return False
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")  # Or SDL would swallow SIGTERM.
    try:
        pygame.display.init()
    except pygame.error as error:
        warnings.warn(f"No window can be opened: {error}", stacklevel=2)
        return False
    return True


class Window:
    """Opens with the first picture. Once it is closed, or with no display, it shows nothing."""

    _open: ClassVar[set["Window"]] = set()

    def __init__(self, title: str) -> None:
        self.title = title
        self.closed = False
        self._window: pygame.Window | None = None
        self._clock = pygame.time.Clock()
        self._scale = 1.0
        self._corner = (0, 0)

    def show(self, picture: Picture, fps: float) -> None:
        """Show a picture, no sooner than `1 / fps` seconds after the last one."""
        if self.closed or not (window := self._window or self._create(picture)):
            return
        screen = window.get_surface()
        self._scale = min(screen.width / picture.width, screen.height / picture.height)
        image = raster.to_surface(picture, self._scale)
        self._corner = image.get_rect(center=screen.get_rect().center).topleft
        screen.fill(table.BAR)
        screen.blit(image, self._corner)
        self._clock.tick(fps)
        window.flip()

    def events(self, wait: float = 0) -> list[pygame.Event]:
        """What the user did since the last call, or else does within `wait` seconds."""
        if not pygame.display.get_init():
            self._destroy()
        if not self._window:
            return []
        first = [pygame.event.wait(math.ceil(1000 * wait))] if wait > 0 else []
        events = first + pygame.event.get()
        asked = [event.window for event in events if event.type == pygame.WINDOWCLOSE]
        for window in list(self._open):  # All windows share one queue.
            if window._window in asked:
                window.close()
        return [event for event in events if event.type != pygame.NOEVENT]

    def to_picture(self, pixel: Point) -> Point:
        """The point of the last picture that a pixel of the window shows."""
        left, top = self._corner
        return (pixel[0] - left) / self._scale, (pixel[1] - top) / self._scale

    def close(self) -> None:
        self._destroy()
        self.closed = True

    def _destroy(self) -> None:
        if self._window and pygame.display.get_init():
            self._window.destroy()
        self._window = None
        self._open.discard(self)

    def _create(self, picture: Picture) -> pygame.Window | None:
        if not _start_video():
            self.close()
            return None
        across, down = pygame.display.get_desktop_sizes()[0]
        scale = min(1, 0.95 * across / picture.width, 0.9 * down / picture.height)
        size = round(picture.width * scale), round(picture.height * scale)
        self._window = pygame.Window(self.title, size, resizable=True)
        self._window.minimum_size = 240, 180
        self._open.add(self)
        pygame.register_quit(self._destroy)  # Other envs quit pygame when they close.
        return self._window
