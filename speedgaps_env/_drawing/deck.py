"""The faces and the back of the cards, as SVG. Ranks are strokes, so no font is involved."""

import functools

from speedgaps_env.cards import ACE, RANKS, SUITS, is_red

WIDTH, HEIGHT, CORNER = 72, 100, 7
PAPER, RED, BLACK, BLUE, GOLD = "#fdfcf8", "#cc2936", "#1d232b", "#2d5186", "#f0c24b"

# Each suit fills the square from -50 to 50.
_SUITS = {
    "C": "M-5 20A23 23 0 1 1-17-11A23 23 0 1 1 17-11A23 23 0 1 1 5 20Q7 40 17 50H-17Q-7 40-5 20Z",
    "D": "M0-50Q18-22 41 0Q18 22 0 50Q-18 22-41 0Q-18-22 0-50Z",
    "H": "M0 48C-14 28-48 8-48-19C-48-50-10-56 0-25C10-56 48-50 48-19C48 8 14 28 0 48Z",
    "S": "M0-50C14-30 45-12 45 12C45 36 16 40 5 22Q7 40 17 50H-17Q-7 40-5 22"
    "C-16 40-45 36-45 12C-45-12-14-30 0-50Z",
}
# Each rank is 18 high and centred on x = 6.
_RANKS = {
    "A": "M-.5 18L6 0L12.5 18M1.8 12.6H10.2",
    "2": "M1 4.6C1.4-1.5 11.5-1.5 11.2 5C11 9.5 3 12.5 1 18H11.5",
    "3": "M1.5 0H10.7L5 7.2C13 6 13.5 18.2 5.6 18.2Q2.3 18.2 .8 15.4",
    "4": "M9 18V0L0 13H12.3",
    "5": "M10.5 0H2.7L1.7 8.2C6 5 11.5 7.5 11.3 12.4C11.1 18.7 3.5 19.9 .9 15.4",
    "6": "M9.5 .2C3.5-.4 .7 6 .7 12.7a5.3 5.5 0 1 0 10.6 0a5.3 5.5 0 1 0-10.6 0",
    "7": "M.8 0H11.3L4.3 18",
    "8": "M6 8.2a4.5 4.2 0 1 0 0-8.4a4.5 4.2 0 1 0 0 8.4a5.3 5 0 1 0 0 10a5.3 5 0 1 0 0-10",
    "9": "M2.5 17.8C8.5 18.4 11.3 12 11.3 5.3a5.3 5.5 0 1 0-10.6 0a5.3 5.5 0 1 0 10.6 0",
    "T": "M-3 2.6L.2 0V18M5.6 6a4.7 6 0 0 1 9.4 0v6a4.7 6 0 0 1-9.4 0Z",
    "J": "M9.8 0V13C9.8 19.8 1.2 19.8 .8 13.8",
    "Q": "M6 0a6.5 9 0 1 0 0 18a6.5 9 0 1 0 0-18M7.2 12.8L12.8 19",
    "K": "M1.2 0V18M11.5 0L1.2 11M4.8 7.5L12 18",
}
# For the ranks from two to ten: the heights, from 0 to 1, of the outer pips and the middle ones.
_PIPS: list[tuple[list[float], list[float]]] = [
    ([], [0.1, 0.9]),
    ([], [0, 0.5, 1]),
    ([0.1, 0.9], []),
    ([0.05, 0.95], [0.5]),
    ([0, 0.5, 1], []),
    ([0, 0.5, 1], [0.25]),
    ([0, 0.5, 1], [0.25, 0.75]),
    ([0, 1 / 3, 2 / 3, 1], [0.5]),
    ([0, 1 / 3, 2 / 3, 1], [1 / 6, 5 / 6]),
]
# What tells the court cards apart: the hair, and what they wear on it.
_COURT = {
    "J": ("M26 53H46V64Q36 60 26 64Z", "M24 54Q22 43 37 44L53 36Q52 44 46 47Q50 50 48 54Z"),
    "Q": ("M27 51H45Q46 63 51 73H21Q26 63 27 51Z", "M27 53L25 43L31 47L36 39L41 47L47 43L45 53Z"),
    "K": (
        "M26 53H46V66Q44 75 36 79Q28 75 26 66Z",
        "M26 53L23 38L30 45L33 37L36 44L39 37L42 45L49 38L46 53Z",
    ),
}


def ink_of(suit: int) -> str:
    return RED if is_red(suit) else BLACK


def suit_mark(suit: int, x: float, y: float, size: float, colour: str) -> str:
    """A suit's symbol, centred on a point."""
    place = f"translate({x:.4g} {y:.4g}) scale({size / 100:.3g})"
    return f'<path d="{_SUITS[SUITS[suit]]}" transform="{place}" fill="{colour}"/>'


def rank_mark(rank: int, x: float, y: float, size: float, colour: str) -> str:
    """A rank's letter or number, centred on a point."""
    place = f"translate({x:.4g} {y:.4g}) scale({size / 18:.3g}) translate(-6 -9)"
    return (
        f'<path d="{_RANKS[RANKS[rank - 1]]}" transform="{place}" fill="none" stroke="{colour}" '
        'stroke-width="3.2" stroke-linecap="round" stroke-linejoin="round"/>'
    )


@functools.cache
def face(suit: int, rank: int, paper: str = PAPER) -> str:
    """Rank and suit share the top edge, which is all that shows of a card in a fan."""
    ink = ink_of(suit)
    index = rank_mark(rank, 15, 14, 15, ink) + suit_mark(suit, WIDTH - 14, 14, 17, ink)
    if rank == ACE:
        return _blank(paper) + index + suit_mark(suit, WIDTH / 2, 60, 44, ink)
    middle = _court(suit, rank) if RANKS[rank - 1] in _COURT else _pips(suit, rank)
    return _blank(paper) + index + middle


def left_edge(suit: int, rank: int) -> str:
    """The face of a card that is covered from the right."""
    ink = ink_of(suit)
    return _blank(PAPER) + rank_mark(rank, 15, 14, 15, ink) + suit_mark(suit, 15, 36, 17, ink)


@functools.cache
def back() -> str:
    lattice = "".join(
        f"M{x} {y - 6}l5 6l-5 6l-5-6Z" for x in range(16, 57, 10) for y in range(20, 81, 12)
    )
    return (
        _blank(PAPER)
        + f'<rect x="3" y="3" width="{WIDTH - 6}" height="{HEIGHT - 6}" rx="4.5" fill="{BLUE}"/>'
        + f'<path d="{lattice}" fill="{PAPER}" fill-opacity=".22"/>'
    )


def _blank(paper: str) -> str:
    outline = f'width="{WIDTH}" height="{HEIGHT}" rx="{CORNER}"'
    return (
        f'<rect y="2" {outline} fill="#000" fill-opacity=".25"/>'
        f'<rect {outline} fill="{paper}" stroke="#000" stroke-opacity=".3"/>'
    )


def _pips(suit: int, rank: int) -> str:
    outer, middle = _PIPS[rank - 2]
    spots = [(x, height) for x in (-14, 14) for height in outer] + [(0, h) for h in middle]
    size = 18 if rank <= 6 else 15 if rank <= 8 else 13
    top = 30 + size / 2
    span = 63 - size
    return "".join(
        suit_mark(suit, WIDTH / 2 + x, top + span * height, size, ink_of(suit))
        for x, height in spots
    )


def _court(suit: int, rank: int) -> str:
    hair, hat = _COURT[RANKS[rank - 1]]
    robe = RED if is_red(suit) else BLUE
    return (
        f'<rect x="8" y="30" width="56" height="62" rx="3" fill="{robe}" fill-opacity=".12"/>'
        f'<path d="M14 92Q14 73 30 71H42Q58 73 58 92Z" fill="{robe}"/>'
        f'<path d="{hair}" fill="#6b4a35"/>'
        '<path d="M29 53H43V62a7 7.5 0 0 1-14 0Z" fill="#f6d9b8"/>'
        f'<path d="{hat}" fill="{robe if RANKS[rank - 1] == "J" else "#e3a824"}"/>'
        + suit_mark(suit, WIDTH / 2, 85, 10, PAPER)
    )
