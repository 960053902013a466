"""Columns of numbers, from files as people type them and as spreadsheets and NumPy save them."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from decimal import Decimal
from itertools import chain, dropwhile, islice, takewhile
from pathlib import Path
from typing import NamedTuple, NoReturn

from speedgaps_env._core.state import LAST_DEAL
from speedgaps_env._core.text import decode
from speedgaps_env.errors import InputError, brief

MAX_BYTES = 64 * 2**20
MAX_LINES = 2_000_000
"""Blank lines do not count."""
MAX_LINE_LENGTH = 50_000
SMALL_FILE = 4 * 2**20
"""Up to this many characters, a file's lines may have any length."""
HEADER_WITHIN = 100
"""The rows in which a header is looked for."""

_DEAL_COLUMN = "deal", "deals", "deal_number", "deal_numbers", "deal_id", "deal_no"
_SUMMARIES = {"total", "totals", "grand_total", "sum", "mean", "average"}
_DELIMITERS = "\t;|,"
_FILLED_LINE = re.compile(r"^[^\S\n]*+\S.*", re.MULTILINE)
# These start with "#" and are no comment: a column named "#", and errors such as #N/A or #REF!.
_CELL_WITH_HASH = re.compile(r"#([,;\t]|(N/?[A-Z]|[^\s,;|]{1,20}[!?])([,;\t|]|$))")
_DECIMAL = re.compile(r"\+?[0-9]{1,30}([.,][0-9]{0,30})?([eE][+-]?[0-9]{1,2})?")
_IN_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,. '’\xa0\u202f])\d{3}(\1\d{3}){0,9}", re.ASCII)
# This looks like a number in thousands too, but people mean a list by it: 100 200 300.
_LIST_OF_HUNDREDS = re.compile(r"[1-9]\d\d(( [1-9]\d\d)+|(,[1-9]\d\d){2,})")


class Row(NamedTuple):
    """A row of a file: the number and the text of its last line, and its cells."""

    path: Path
    line: int
    text: str
    cells: list[str]

    def refuse(self, problem: str) -> NoReturn:
        raise InputError(f"{self.path}, line {self.line}: {problem}")

    @property
    def names(self) -> list[str]:
        """The cells as names of columns: `Win rate` is `win_rate`."""
        return [re.sub(r"[^a-z0-9/%]+", "_", cell.lower()).strip("_") for cell in self.cells]

    def column_of(self, names: Collection[str]) -> int | None:
        """In a header: the column with the first of `names` that it has."""
        own = self.names
        for name in names:
            if own.count(name) > 1:
                self.refuse(f"two columns are named {name}")
            if name in own:
                return own.index(name)
        return None

    def cell(self, column: int, header: "Row") -> str:
        """What this row has in one of the columns of `header`."""
        if any(self.cells[len(header.cells) :]):
            self.refuse(f"it has more cells than the header on line {header.line}")
        return self.cells[column] if column < len(self.cells) else ""

    def whole_number(self, text: str, what: str) -> int:
        """`4294967296`, `7.0`, `4,294,967,296` or `1.70e+01`, but nothing that may be rounded."""
        if len(text) < 20 and text.isascii() and text.isdecimal():
            return int(text)
        if _IN_THOUSANDS.fullmatch(text):
            if re.fullmatch(r"\d+(\.\d{3}|,000)", text):
                self.refuse(f"{text} may have a decimal point or not. Write {what} in digits alone")
            if len(self.cells) == 1 and " " in text and _LIST_OF_HUNDREDS.fullmatch(text):
                self.refuse(f"{text} may be one number or several. Write one a line, in digits")
            return int(re.sub(r"\D", "", text))
        number = Decimal(text.replace(",", ".")) if _DECIMAL.fullmatch(text) else None
        if number is None or number != int(number):
            self.refuse(f"{what} is a whole number of 0 or more, not {brief(text)}")
        if int(number.as_tuple().exponent) > 0:
            self.refuse(f"{brief(text)} does not show its last digits. Save the column as text")
        return int(number)


def read_rows(path: Path) -> Iterator[Row]:
    """The rows that hold anything, without `#` comments. The commonest delimiter splits them."""
    text = _read_text(path)
    start = [re.sub(r'"[^"]*"', "", line) for _, line in islice(_lines(path, text), 1000)]
    delimiter = max(_DELIMITERS, key=lambda mark: sum(mark in line for line in start))
    number, line = 0, ""

    def noted_lines() -> Iterator[str]:
        nonlocal number, line
        for number, line in _lines(path, text):  # noqa: B007 - The rows below read `number`.
            yield line + "\n"

    try:
        for cells in csv.reader(noted_lines(), delimiter=delimiter, skipinitialspace=True):
            stripped = [cell.strip() for cell in cells]
            if any(stripped):
                yield Row(path, number, line, stripped)
    except csv.Error as error:
        raise InputError(f"{path}, line {number}: {error}") from None


def _read_text(path: Path) -> str:
    with path.open("rb") as file:
        # A single `read` of the limit would reserve that much for the smallest file.
        blocks = iter(lambda: file.read(2**20), b"")
        data = b"".join(islice(blocks, MAX_BYTES // 2**20 + 1))
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES // 2**20} MB, the limit")
    try:
        text = decode(data)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    for invisible in "\0\x1a\u200b\ufeff":
        text = text.replace(invisible, "")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if any(islice(_FILLED_LINE.finditer(text), MAX_LINES, None)):
        raise InputError(f"{path} has more than {MAX_LINES:,} lines, the limit")
    return text


def _lines(path: Path, text: str) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, with its number and without its comment."""
    number = 1
    position = 0
    for match in _FILLED_LINE.finditer(text):
        number += text.count("\n", position, match.start())
        position = match.start()
        line = match[0]
        if len(line) > MAX_LINE_LENGTH and len(text) > SMALL_FILE:
            raise InputError(
                f"{path}, line {number} is longer than {MAX_LINE_LENGTH:,} characters, the limit "
                f"in a file of over {SMALL_FILE // 2**20} MB. Write one number a line"
            )
        if "#" in line:
            line = _without_comment(line)
        is_excel_hint = len(line) == 5 and line.startswith("sep=")
        if line and not is_excel_hint:
            yield number, line


def _without_comment(line: str) -> str:
    """A comment is a whole line, or follows a number and a blank and has no cell after it."""
    before, _, after = line.partition("#")
    if not before.strip():
        return line if _CELL_WITH_HASH.match(line, len(before)) else ""
    follows_number = before[-1].isspace() and before.rstrip()[-1].isdecimal()
    return before if follows_number and not re.search("[,;\t]", after) else line


def read_deals(path: Path) -> list[int]:
    """Deal numbers: one a line, all on one line, or a column named `deal`."""
    deals = []
    for row, text in _deal_cells(read_rows(path)):
        deal = row.whole_number(text, "a deal number")
        if deal > LAST_DEAL:
            row.refuse(f"deal numbers go up to {LAST_DEAL:,}, not {text}")
        deals.append(deal)
    if not deals:
        raise InputError(f"{path} holds no deal number")
    if _SUMMARIES.intersection(row.names):
        row.refuse("it sums up the rows above, and is no deal. Delete it")
    return deals


def _deal_cells(rows: Iterator[Row]) -> Iterable[tuple[Row, str]]:
    top = list(islice(rows, HEADER_WITHIN))
    above_numbers = takewhile(lambda row: not any(map(str.isdecimal, row.cells)), top)
    for header in reversed(list(above_numbers)):
        column = header.column_of(_DEAL_COLUMN)
        if column is not None:
            below = chain(top[top.index(header) + 1 :], rows)
            return ((row, row.cell(column, header)) for row in below)
    numbers = list(dropwhile(_is_words, top))
    if len(numbers) == 1 and len(top) < HEADER_WITHIN:
        return ((numbers[0], text) for text in _listed(numbers[0]))
    return ((row, _only_cell(row)) for row in chain(numbers, rows))


def _is_words(row: Row) -> bool:
    """Whether it is a title or a header. A mistyped number is neither."""
    return all(cell[:2].isalpha() for cell in row.cells if cell)


def _listed(row: Row) -> list[str]:
    """The numbers of a file that has them all on one line."""
    text = row.text.strip(" \t,;")
    if text.startswith('"') and _IN_THOUSANDS.fullmatch(text.strip('"')):
        return [row.cells[0]]
    may_be_one = _IN_THOUSANDS.fullmatch(text) and not _LIST_OF_HUNDREDS.fullmatch(text)
    if may_be_one and re.search("[ ,]", text):
        row.refuse(f"{text} may be one number or several. Write one a line, in digits")
    return re.findall("[^ \t]+", " ".join(row.cells).strip("[] "))


def _only_cell(row: Row) -> str:
    filled = [cell for cell in row.cells if cell]
    if len(filled) > 1:
        row.refuse("it has several cells. Write one number a line, or name a column 'deal'")
    return filled[0]
