"""Position text as people type it, and as editors, spreadsheets and other programs save it."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple, NoReturn

from speedgaps_env.cards import RANKS, name_of
from speedgaps_env.errors import InputError, PositionError, brief

MAX_BYTES = 64 * 1024
# UTF-16 and UTF-32 are known by their byte-order mark. Without one, ASCII comes through
# between NULs. Allowing more would let a short file in UTF-8 pass for Chinese in UTF-16.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]

# Quotes, characters that nobody can see, and a terminal's colour codes.
_NOISE = re.compile("[\"'`“”‘’\0\x1a\u200b\ufeff]|\x1b\\[[0-9;]*m")
# What follows a name with no colon in a title, such as "Shuffle puzzle".
_PROSE = re.compile(r"[\s,;]*(?!yes\b|true\b|false\b)[a-z]{3}", re.IGNORECASE)
_NOTHING = re.compile(r"[-_.‐–—−]{0,3}")
_KEY_OR_LIST = re.compile(r"(\w[\w ]{0,30}):|\[([^\[\]]*)\]")
_NUMBERED_RANK = re.compile(r"\b(1[0-3]?)(?=[CDHS]\b)", re.IGNORECASE)


class Line(NamedTuple):
    """A line without its comment and its quotes."""

    number: int
    text: str

    def refuse(self, problem: str) -> NoReturn:
        raise PositionError(f"line {self.number}: {problem}")

    @property
    def words(self) -> list[str]:
        return re.findall(r"[^\s,;]+", self.text)

    @property
    def cells(self) -> list[str]:
        """The words, and an empty string for each empty cell of a CSV or tab-separated line."""
        separator = "[,;]" if re.search("[,;]", self.text) else "\t"
        return [word for cell in re.split(separator, self.text) for word in cell.split() or [""]]

    def named(self, names: str) -> tuple[str, "Line"] | None:
        """For `name: rest` with a name that the pattern `names` matches: the name and the rest."""
        match = re.match(rf"[\s,;]*({names})(\s*[:=]|[\s,;]|$)(.*)", self.text, re.IGNORECASE)
        if not match or (match[2].strip() not in (":", "=") and _PROSE.match(match[3])):
            return None
        return match[1].lower(), Line(self.number, match[3])

    def whole_number(self, name: str, low: int, high: int) -> int:
        """The one whole number that the line holds."""
        value = " ".join(word for word in self.words if word not in (":", "="))
        match = re.fullmatch(r"([0-9]{1,9})(\.0*)?", value)
        if not match or not low <= int(match[1]) <= high:
            self.refuse(f"{name} must be from {low} to {high} in this game, not {brief(value)}")
        return int(match[1])


def is_nothing(word: str) -> bool:
    """Whether `word` marks a place with no card."""
    return _NOTHING.fullmatch(word) is not None


def read_lines(text: Any) -> list[Line]:
    """The lines of text, or of a file's bytes, that are not blank."""
    if not isinstance(text, str | bytes):
        raise PositionError(f"a position is text or a file's bytes, not {brief(text)}")
    if len(text) > MAX_BYTES or len(_as_bytes(text)) > MAX_BYTES:
        raise PositionError(f"position text is limited to {MAX_BYTES // 1024} KB")
    if isinstance(text, bytes):
        try:
            text = decode(text)
        except InputError as error:
            raise PositionError(str(error)) from None
    plain = unicodedata.normalize("NFKC", text)
    rows = re.split(r"\r\n|\r|\n", _NOISE.sub("", plain))
    lines = [Line(number, row.partition("#")[0]) for number, row in enumerate(rows, 1)]
    return [line for line in lines if line.text.strip(" ")]


def _as_bytes(text: str | bytes) -> bytes:
    return text if isinstance(text, bytes) else text.encode(errors="replace")


def decode(data: bytes) -> str:
    """A user's file as text without NULs, or raise `InputError`."""
    import charset_normalizer  # Most programs never read a file.

    # A table of cards is no prose, and the default threshold would refuse some as noise.
    match = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=1).best()
    if match is None:
        raise InputError(
            "this is no text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark: "
            "save it as UTF-8"
        )
    return str(match).replace("\0", "")


def check_titles(titles: Iterable[Line], unstated: Mapping[str, str]) -> None:
    """Refuse a title that names a setting which has no line of its own.

    Such a title, as in "No shuffles left", says something that the position would lack.

    Args:
        titles: The lines that are not read as settings.
        unstated: By the name of each such setting, a pattern for the words that name it.
    """
    for line in titles:
        for name, words in unstated.items():
            if re.search(words, line.text, re.IGNORECASE):
                line.refuse(
                    f"{brief(line.text.strip(' ,;'))} would be skipped as a title, but names the "
                    f"{name}. Give a position's settings lines of their own, as 'name: value', "
                    "choose the rules with the id, or put a # before the title"
                )


def check_deck(found: list[tuple[int, Line]], deck: list[int], ranks: int) -> None:
    """Refuse unless the cards found, each with its line, are those of `deck`, once each."""
    cards = {card for card, _ in found}
    lacking = [name_of(card, ranks) for card in deck if card not in cards]
    missing = " ".join(lacking) + (" is missing" if len(lacking) == 1 else " are missing")
    first_seen: dict[int, Line] = {}
    for card, line in found:
        if card in first_seen:
            doubled = f"{name_of(card, ranks)} is also on line {first_seen[card].number}"
            if first_seen[card].number == line.number:
                doubled = f"{name_of(card, ranks)} is there twice"
            line.refuse(f"{doubled}, and {missing}" if lacking else doubled)
        first_seen[card] = line
    if lacking:
        numbers = [line.number for _, line in found] or [1]
        raise PositionError(f"lines {min(numbers)} to {max(numbers)}: {missing}")


def read_solvitaire(
    lines: list[Line], main: str, others: Collection[str] = ()
) -> dict[str, list[Line]]:
    """The lists of cards in a JSON deal of Solvitaire's or lonelybot's, by key and each as a line.

    The result is empty unless the text has the key `main`. The text is not given to `json`, which
    would lose the line numbers, and refuse the titles and comments that position text may have.
    """
    text = "\n".join(line.text for line in lines)
    if "{" not in text or not re.search(rf"{main}\s*:\s*\[", text, re.IGNORECASE):
        return {}
    lists: dict[str, list[Line]] = {}
    current: list[Line] = []
    end = text.rindex("}") if "}" in text else len(text)
    for match in _KEY_OR_LIST.finditer(text, text.index("{"), end):
        line = lines[text.count("\n", 0, match.start())]
        if match[1] is None:
            cards = _NUMBERED_RANK.sub(lambda rank: RANKS[int(rank[1]) - 1], match[2])
            current.append(Line(line.number, " ".join(cards.split())))
            continue
        key = match[1].strip().lower()
        if key in lists:
            line.refuse(f"{brief(key)} is given twice. A file holds one deal")
        if key != main and key not in others:
            line.refuse(f"this game's deals have {', '.join([main, *others])}, not {brief(key)}")
        current = lists[key] = []
    return lists
