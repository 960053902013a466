"""Columns of numbers, from files as people type them and as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Collection
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import NamedTuple, NoReturn

from speedgaps_env._core.state import LAST_DEAL
from speedgaps_env._core.text import decode
from speedgaps_env.errors import InputError, brief

MAX_BYTES = 64 * 2**20
_DEAL_COLUMN = "deal", "deals", "deal_number", "deal_numbers", "deal_id", "deal_no"
_GROUPED = r"[1-9]\d{0,2}([,. '’\xa0\u202f])\d{3}(\1\d{3})*"
_ERROR = r"(N/?[A-Z]|[^\s,;|]{1,20}[!?])([,;\t|]|$)"  # A cell such as #N/A or #REF! is no comment.


class Row(NamedTuple):
    path: Path
    line: int
    cells: list[str]

    def refuse(self, problem: str) -> NoReturn:
        raise InputError(f"{self.path}, line {self.line}: {problem}")

    def column_of(self, names: Collection[str]) -> int | None:
        """In a header: the column with the first of `names` that it has."""
        keys = [re.sub(r"[^a-z0-9/%]+", "_", cell.lower()).strip("_") for cell in self.cells]
        for name in names:
            if keys.count(name) > 1:
                self.refuse(f"two columns are named {name}")
            if name in keys:
                return keys.index(name)
        return None

    def cell(self, column: int, header: "Row") -> str:
        if any(self.cells[len(header.cells) :]):
            self.refuse(f"it has more cells than the header on line {header.line}")
        return self.cells[column] if column < len(self.cells) else ""

    def whole_number(self, text: str, what: str) -> int:
        """`4294967296`, `7.0` or `4,294,967,296`, but nothing that a spreadsheet has rounded."""
        if re.fullmatch(_GROUPED, text, re.ASCII):
            if re.fullmatch(r"\d+(\.\d{3}|,000)", text):
                self.refuse(f"{text} may have a decimal point or not. Write {what} in digits alone")
            return int(re.sub(r"\D", "", text))
        if re.fullmatch(r"[\d.,]+e\+?\d+", text, re.IGNORECASE):
            self.refuse(f"{brief(text)} has lost its last digits. Save the column as text")
        if not (match := re.fullmatch(r"\+?([0-9]{1,30})([.,]0*)?", text)):
            self.refuse(f"{what} is a whole number of 0 or more, not {brief(text)}")
        return int(match[1])


def read_rows(path: Path) -> list[Row]:
    """The rows that hold anything, without `#` comments. Cells are split by the commonest mark."""
    with path.open("rb") as file:
        if len(data := file.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise InputError(f"{path} is larger than {MAX_BYTES // 2**20} MB, the limit")
    text = re.sub(r"\r\n?", "\n", re.sub("[\0\x1a\u200b\ufeff]", "", decode(data)))
    text = re.sub(rf"(?m)^(sep=.$|\s*?#(?![,;\t]|{_ERROR}).*)|(?<=\d)[ \t]+#[^,;\n]*$", "", text)
    bare = re.sub(r'"[^"\n]*"', "", text).split("\n", 1000)[:1000]
    mark = max("\t;|,", key=lambda mark: sum(mark in line for line in bare))
    reader = csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True, strict=False)
    try:
        rows = [Row(path, reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}") from None
    return [row for row in rows if any(row.cells)]


def read_deals(path: Path) -> list[int]:
    """Deal numbers: one a line, all on one line, or a column named `deal`."""
    rows = read_rows(path)
    above = takewhile(lambda row: not any(map(str.isdecimal, row.cells)), rows)
    if headers := [row for row in above if row.column_of(_DEAL_COLUMN) is not None]:
        header, column = headers[-1], headers[-1].column_of(_DEAL_COLUMN) or 0
        found = [(row, row.cell(column, header)) for row in rows if row.line > header.line]
    else:
        alone, numbers = len(rows) == 1, dropwhile(_is_words, rows)
        found = [(row, cell) for row in numbers for cell in _only_column(row, alone)]
    if not found:
        raise InputError(f"{path} holds no deal number")
    deals = [row.whole_number(text, "a deal number") for row, text in found]
    for (row, text), deal in zip(found, deals, strict=True):
        if deal > LAST_DEAL:
            row.refuse(f"deal numbers go up to {LAST_DEAL:,}, not {text}")
    return deals


def _is_words(row: Row) -> bool:
    """Whether it is a title or a header. A mistyped number is neither."""
    return all(cell[:2].isalpha() for cell in row.cells if cell)


def _only_column(row: Row, alone: bool) -> list[str]:
    cells = [cell for cell in row.cells if cell]
    if alone and not re.fullmatch(_GROUPED, ",".join(cells)):
        return " ".join(cells).strip("[]").split()
    if len(cells) > 1:
        row.refuse("it has several cells. Write one number a line, or name a column 'deal'")
    return cells
