"""A picture as plain data, which pygame can paint at any size and a web page can embed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

from speedgaps_env.cards import NO_CARD

Point = tuple[float, float]

BLEED = 8
"""How far a shape may reach beyond its box, with a shadow or an outline."""
ALONG = {"start": 0, "middle": 0.5, "end": 1}


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    @property
    def centre(self) -> Point:
        return self.x + self.width / 2, self.y + self.height / 2

    def holds(self, point: Point) -> bool:
        return 0 <= point[0] - self.x < self.width and 0 <= point[1] - self.y < self.height

    def moved(self, right: float, down: float) -> Self:
        return self._replace(x=self.x + right, y=self.y + down)

    def through(self, other: "Box") -> Self:
        """From this box's top left corner to the other's bottom right."""
        return self._replace(
            width=other.x + other.width - self.x, height=other.y + other.height - self.y
        )


class Shape(NamedTuple):
    """SVG elements without text, whose origin is the top left corner of `box`."""

    box: Box
    svg: str
    card: int = NO_CARD
    """The card whose face this is, by which it is followed from one picture to the next."""


class Label(NamedTuple):
    """A line of text, placed in the middle of the height of `box`."""

    box: Box
    text: str
    colour: str
    size: float = 15
    align: Literal["start", "middle", "end"] = "middle"

    @property
    def anchor(self) -> Point:
        """Where the start, the middle or the end of the text lies."""
        return self.box.x + ALONG[self.align] * self.box.width, self.box.centre[1]


Item = Shape | Label


@dataclass
class Picture:
    """Items on a background, from the back to the front. At scale 1 a unit is a pixel."""

    width: int
    height: int
    background: str
    items: list[Item] = field(default_factory=list)

    def add(self, *items: Item) -> None:
        self.items += items

    @property
    def cards(self) -> dict[int, Box]:
        """Where each card lies whose face is shown."""
        return {card: item.box for item in self.items if (card := _card(item))}


def _card(item: Item) -> int:
    return item.card if isinstance(item, Shape) else NO_CARD


def tiled(pictures: Sequence[Picture]) -> Picture:
    """Pictures of one size as a grid."""
    first = pictures[0]
    columns = math.ceil(math.sqrt(len(pictures)))
    rows = math.ceil(len(pictures) / columns)
    grid = Picture(first.width * columns, first.height * rows, first.background)
    for index, picture in enumerate(pictures):
        corner = index % columns * first.width, index // columns * first.height
        grid.add(*(item._replace(box=item.box.moved(*corner)) for item in picture.items))
    return grid


def sliding(before: Picture, after: Picture, share: float) -> Picture:
    """`after`, with each card that moved only `share` of its way there, above all else."""
    behind = 1 - share * share * (3 - 2 * share)  # Cards start and stop gently.
    origins = before.cards
    resting = []
    moving = []
    for item in after.items:
        origin = origins.get(_card(item), item.box)
        if origin == item.box:
            resting.append(item)
        else:
            way_back = (origin.x - item.box.x) * behind, (origin.y - item.box.y) * behind
            moving.append(item._replace(box=item.box.moved(*way_back)))
    return Picture(after.width, after.height, after.background, resting + moving)
