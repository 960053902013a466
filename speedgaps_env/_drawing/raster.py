"""Pictures as pixels, painted by pygame. This needs no display."""

import functools
import io
import math
import os
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from speedgaps_env._drawing.picture import ALONG, BLEED, Label, Picture
from speedgaps_env.errors import MissingExtraError, require

if TYPE_CHECKING:
    import pygame
else:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    pygame = require("pygame", "render")
    if not getattr(pygame, "IS_CE", False):  # Both install as `pygame`, each over the other.
        raise MissingExtraError(
            "pictures need pygame-ce, but plain pygame is installed in its place: run "
            "pip uninstall pygame && pip install --force-reinstall pygame-ce"
        )

_FONT_POINTS, _FONT_SIZE = 128, 88  # pygame's own font comes out smaller than asked for.


def to_array(picture: Picture, scale: float = 1) -> NDArray[np.uint8]:
    """The picture as `(height, width, 3) uint8`."""
    surface = to_surface(picture, scale)
    pixels = np.frombuffer(bytearray(pygame.image.tobytes(surface, "RGB")), np.uint8)
    return pixels.reshape(surface.height, surface.width, 3)


def to_surface(picture: Picture, scale: float = 1) -> pygame.Surface:
    surface = pygame.Surface((round(picture.width * scale), round(picture.height * scale)), 0, 32)
    surface.fill(picture.background)
    for item in picture.items:
        box = item.box
        if isinstance(item, Label):
            image = _text(item.text, item.colour, item.size * scale)
            x = item.anchor[0] * scale - image.width * ALONG[item.align]
            y = item.anchor[1] * scale - image.height * 0.47  # The middle of a capital letter.
        else:
            image = _shape(item.svg, box.width, box.height, scale)
            x = (box.x - BLEED) * scale
            y = (box.y - BLEED) * scale
        surface.blit(image, (round(x), round(y)))
    return surface


@functools.lru_cache(256)
def _shape(svg: str, width: float, height: float, scale: float) -> pygame.Surface:
    across, down = (math.ceil((side + 2 * BLEED) * scale) for side in (width, height))
    document = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{across}" height="{down}">'
        f'<g transform="scale({scale:f}) translate({BLEED} {BLEED})">{svg}</g></svg>'
    )
    return pygame.image.load(io.BytesIO(document.encode()), "shape.svg")


@functools.lru_cache(256)
def _text(text: str, colour: str, size: float) -> pygame.Surface:
    """In the font that pygame ships. No font is kept: anybody's `pygame.quit()` would void it."""
    pygame.font.init()
    # Small letters snap to whole pixels and end up unevenly spaced, so shrink large ones.
    large = pygame.font.Font(None, _FONT_POINTS).render(text, True, colour)
    return pygame.transform.smoothscale_by(large, size / _FONT_SIZE)
