"""What `render()` does, for the single and the vector env. pygame waits for the first picture."""

from typing import TYPE_CHECKING, Any

from speedgaps_env._drawing.picture import tiled
from speedgaps_env._jit import Records
from speedgaps_env.game import Game

if TYPE_CHECKING:
    from speedgaps_env._drawing.window import Window

MOST_BOARDS_IN_A_WINDOW = 16


class Renderer:
    def __init__(self, game: Game) -> None:
        self._game = game
        self._window: Window | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_window": None}

    def render(self, mode: str, states: Records, fps: float) -> tuple[Any, ...] | None:
        """Text or pixels for each board. In `"human"` mode they go to a window instead."""
        if mode == "ansi":
            return tuple(map(self._game.render_text, states))
        from speedgaps_env._drawing import raster, window

        if mode == "rgb_array":
            return tuple(raster.to_array(self._game.render_picture(state)) for state in states)
        self._window = self._window or window.Window(type(self._game).__name__)
        self._window.events()  # A window whose events pile up seems hung.
        if not self._window.closed:
            pictures = [*map(self._game.render_picture, states[:MOST_BOARDS_IN_A_WINDOW])]
            self._window.show(tiled(pictures), fps)
        return None

    def close(self) -> None:
        if self._window:
            self._window.close()
        self._window = None
