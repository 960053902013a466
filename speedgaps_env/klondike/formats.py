"""Other programs' Klondike deals, as lines of position text. Each keeps its line number."""

import re
from itertools import dropwhile

from speedgaps_env._core.text import Line, read_solvitaire
from speedgaps_env.cards import RANKS, SUITS, read_card
from speedgaps_env.errors import brief
from speedgaps_env.klondike.rules import CARDS, COLUMNS

_DIGITS = 3  # Of a card in ShootMe's format: two for the rank, one for the suit.
_DECK_DIGITS = _DIGITS * CARDS
_RUN_OF_DIGITS = re.compile(r"[0-9][0-9\s,;]*")
_LEAST_DIGITS = 40  # Fewer are some other number.

Column = list[tuple[str, bool]]
"""Names of cards from the bottom up, each with whether it is face down."""


def refuse_several_deals(lines: list[Line]) -> None:
    """Count the deals in every format, since a reader of one would skip the others as titles."""
    starts = [line for line in lines if line.named("t1|talon")]
    text = "\n".join(line.text for line in lines)
    found = [match.start() for match in re.finditer("tableau piles", text, re.IGNORECASE)]
    for run in _RUN_OF_DIGITS.finditer(text):
        digits = [digit.start() for digit in re.finditer("[0-9]", run[0])]
        # A deck has begun where at least half of one is left.
        found += [run.start() + at for at in digits[: -_DECK_DIGITS // 2 : _DECK_DIGITS]]
    starts += [lines[text.count("\n", 0, at)] for at in found]
    if len(starts) > 1:
        first, second, *_ = sorted(starts)
        second.refuse(
            f"a file holds one deal, not {len(starts)}. The first is on line {first.number}"
        )


def translate(lines: list[Line]) -> list[Line]:
    """The same lines, unless they are in one of the formats here."""
    return _solvitaire(lines) or _pysol(lines) or _shootme(lines) or lines


def _solvitaire(lines: list[Line]) -> list[Line]:
    """Every pile from the bottom up, the stock too. A suit in lower case is face down."""
    lists = read_solvitaire(lines, "tableau piles", ("stock", "waste", "foundations", "foundation"))
    if not lists:
        return []
    piles = lists.pop("tableau piles", [])
    columns = [(line, [(word, word[-1].islower()) for word in line.words]) for line in piles]
    translated = _columns(columns, lines[0])
    for name, parts in lists.items():
        cards = [word for part in parts for word in part.words]
        if cards:
            translated.append(_named(parts[0], name, cards[::-1] if name == "stock" else cards))
    return translated


def _pysol(lines: list[Line]) -> list[Line]:
    """`Talon:` in the order drawn, then a line for each column, with `<7H>` face down."""
    talon = next(filter(None, (line.named("talon") for line in lines)), None)
    if talon is None:
        return []
    translated = []
    columns = []
    for line in dropwhile(lambda line: not line.named("talon|foundations"), lines):
        named = line.named("talon|foundations")
        if named and named[0] == "talon":
            # ShootMe's solver prints a game in progress as `waste from the top ==> stock <==`.
            waste, _, stock = named[1].text.replace("<==", "").rpartition("==>")
            translated.append(_named(line, "stock", [stock]))
            translated.append(_named(line, "waste", Line(line.number, waste).words[::-1]))
        elif named:
            tops = [word.replace("-", "") for word in named[1].words if not word.endswith("-0")]
            translated.append(_named(line, "foundations", tops))
        elif line.words:
            words = Line(line.number, line.text.replace(":", " ")).words
            columns.append((line, [(word.strip("<>"), word[0] == "<") for word in words]))
    return translated + _columns(columns, talon[1])


def _shootme(lines: list[Line]) -> list[Line]:
    """The deck as digits, in the order dealt: the tableau row by row, then the stock."""
    numbers = [line for line in lines if re.fullmatch("[0-9]+", "".join(line.words))]
    digits = "".join(word for line in numbers for word in line.words)
    if len(digits) < _LEAST_DIGITS:
        return []
    line = numbers[0]
    if len(digits) % _DIGITS:
        line.refuse(
            f"a deck has {_DECK_DIGITS} digits, three for each card, not {len(digits)}. "
            "A spreadsheet may have dropped a leading 0"
        )
    deck = [_numbered(line, digits[i : i + _DIGITS]) for i in range(0, len(digits), _DIGITS)]
    columns: list[Column] = [[] for _ in range(COLUMNS)]
    places = [(row, column) for row in range(COLUMNS) for column in range(row, COLUMNS)]
    for (row, column), card in zip(places, deck, strict=False):
        columns[column].append((card, row < column))
    stock = _named(line, "stock", deck[len(places) :])
    return [*_columns([(line, column) for column in columns], line), stock]


def _numbered(line: Line, digits: str) -> str:
    rank = int(digits[:-1])
    suit = int(digits[-1])
    if not (1 <= rank <= len(RANKS) and 1 <= suit <= len(SUITS)):
        line.refuse(f"{digits} is no card. Write a rank from 01 to 13, then a suit from 1 to 4")
    return RANKS[rank - 1] + SUITS[suit - 1]


def _columns(columns: list[tuple[Line, Column]], start: Line) -> list[Line]:
    for line, cards in columns:
        for name, _ in cards:
            if not read_card(name):
                line.refuse(f"{brief(name)} is no card. Write a rank and a suit, such as 7H")
    if len(columns) != COLUMNS:
        start.refuse(f"a Klondike deal has {COLUMNS} columns, and this one has {len(columns)}")
    translated = []
    for number, (line, cards) in enumerate(columns, 1):
        names = [name for name, _ in cards]
        face_down = sum(down for _, down in cards)
        for name, down in cards[face_down:]:
            if down:
                line.refuse(f"{name} cannot lie face down on a face-up card")
        translated.append(_named(line, f"T{number}", [*names[:face_down], "|", *names[face_down:]]))
    return translated


def _named(line: Line, name: str, words: list[str]) -> Line:
    return Line(line.number, " ".join([f"{name}:", *words]))
