"""What lies on the table in every game: cards, empty places, marks, and the bar above them."""

import math

from speedgaps_env._core.state import LOST, WON
from speedgaps_env._drawing import deck
from speedgaps_env._drawing.picture import Box, Item, Label, Picture, Shape
from speedgaps_env._jit import Record
from speedgaps_env.cards import KING, suit_and_rank

FELT, SHADE, BAR = "#1c6b4d", "#175a41", "#10402f"
CHALK, FAINT, SKY, CORAL = "#e4f3ea", "#4b8f74", "#5cc8ff", "#ff8a70"

MARGIN, SPACE, BAR_HEIGHT = 24, 8, 44
PITCH = deck.WIDTH + SPACE
MIN_WIDTH = 2 * MARGIN + 7 * PITCH - SPACE
"""Seven cards: the bar's text needs that much room, however few the ranks."""


def new_table(state: Record, outcome: int, width: int, height: int) -> Picture:
    """Felt under a bar that shows the progress and the result. Its left end is the game's."""
    picture = Picture(width, height, FELT, [panel(Box(0, 0, width, BAR_HEIGHT), BAR, corner=0)])
    track = Box(width - MARGIN - 80, BAR_HEIGHT / 2 - 4, 80, 8)
    count = f"{state.placed} of {state.to_place}"
    picture.add(Label(Box(0, 0, track.x - 10, BAR_HEIGHT), count, CHALK, align="end"))
    picture.add(panel(track, FELT, corner=4))
    if state.placed:
        filled = 6 + (track.width - 6) * int(state.placed) / int(state.to_place)
        picture.add(panel(track._replace(width=filled), deck.GOLD, corner=4))
    if result := state.result or outcome:
        text, colour = {WON: ("Won", deck.GOLD), LOST: ("Lost", CORAL)}[result]
        picture.add(*badge(Box(width / 2 - 36, 8, 72, 28), text, colour, size=16))
    return picture


def bar_text(text: str) -> Label:
    return Label(Box(MARGIN, 0, 300, BAR_HEIGHT), text, CHALK, align="start")


def card_box(x: float, y: float) -> Box:
    return Box(x, y, deck.WIDTH, deck.HEIGHT)


def card(box: Box, code: int, ranks: int = KING, paper: str = deck.PAPER) -> Shape:
    return Shape(box, deck.face(*suit_and_rank(code, ranks), paper), int(code))


def panel(box: Box, colour: str, corner: float = deck.CORNER, grow: float = 0) -> Shape:
    return Shape(box, _rectangle(box, corner, grow, f'fill="{colour}"'))


def veil(picture: Picture) -> Shape:
    """Dims all that lies on the felt so far."""
    box = Box(0, BAR_HEIGHT, picture.width, picture.height - BAR_HEIGHT)
    return Shape(box, _rectangle(box, 0, 0, f'fill="{FELT}" fill-opacity=".33"'))


def ring(box: Box, colour: str) -> Shape:
    paint = f'fill="none" stroke="{colour}" stroke-width="4"'
    return Shape(box, _rectangle(box, deck.CORNER, 1, paint))


def open_place(box: Box, marks: str = "", colour: str = CHALK) -> Shape:
    """An empty place that can be filled. `marks` say by what."""
    paint = f'fill="#fff" fill-opacity=".09" stroke="{colour}" stroke-width="2"'
    return Shape(box, _rectangle(box, deck.CORNER, -1, paint) + marks)


def dead_place(box: Box) -> Shape:
    cross = f'<path d="M28 42l16 16m0-16l-16 16" {stroke(FAINT, 3)}/>'
    return Shape(box, panel(box, SHADE).svg + cross)


def badge(box: Box, text: str, colour: str, size: float = 14) -> list[Item]:
    return [panel(box, colour, corner=box.height / 2), Label(box, text, deck.BLACK, size)]


def tag(box: Box, text: str, colour: str) -> list[Item]:
    """A badge at the foot of a card."""
    spot = Box(box.x + 5, box.y + box.height - 30, box.width - 10, 24)
    return [panel(spot, deck.BLACK, corner=12, grow=1.5), *badge(spot, text, colour, size=16)]


def percent(chance: float) -> str:
    """A chance of winning. Only a certainty is written as 0% or 100%."""
    if math.isnan(chance):
        return "?"
    return f"{chance:.0%}" if chance in (0, 1) else f"{min(max(chance, 0.001), 0.999):.1%}"


def arrow(source: Box, target: Box, colour: str) -> Shape:
    """From within one card's place to within another's."""
    (x0, y0) = source.centre
    (x1, y1) = target.centre
    if y0 == y1:  # Along a row, pass above what the gaps say.
        y0 = y1 = y0 - 19
    box = Box(min(x0, x1) - 8, min(y0, y1) - 8, abs(x1 - x0) + 16, abs(y1 - y0) + 16)
    length = math.hypot(x1 - x0, y1 - y0)
    angle = math.degrees(math.atan2(y1 - y0, x1 - x0))
    place = f"translate({x0 - box.x:g} {y0 - box.y:g}) rotate({angle:.2f})"
    neck = round(length) - 38
    tip = round(length) - 22
    outline = f"M28-1.5L{neck} -3V-9L{tip} 0L{neck} 9V3L28 1.5Z"
    paint = f'fill="{colour}" stroke="{BAR}" stroke-opacity=".6" stroke-linejoin="round"'
    return Shape(box, f'<path d="{outline}" transform="{place}" {paint}/>')


def stroke(colour: str, width: float) -> str:
    return (
        f'fill="none" stroke="{colour}" stroke-width="{width}" '
        'stroke-linecap="round" stroke-linejoin="round"'
    )


def _rectangle(box: Box, corner: float, grow: float, paint: str) -> str:
    size = f'width="{box.width + 2 * grow:g}" height="{box.height + 2 * grow:g}"'
    return f'<rect x="{-grow:g}" y="{-grow:g}" {size} rx="{corner + grow:g}" {paint}/>'
