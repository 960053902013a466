"""Gaps positions and moves as text."""

import re
from itertools import dropwhile, takewhile
from typing import NoReturn

from speedgaps_env import ids
from speedgaps_env._core.text import (
    Line,
    check_deck,
    check_titles,
    is_nothing,
    read_lines,
    read_solvitaire,
)
from speedgaps_env._jit import Record
from speedgaps_env.cards import ACE, NO_CARD, TWO, card_of, name_of, read_card, suit_and_rank
from speedgaps_env.errors import IllegalActionError, InputError, PositionError, brief
from speedgaps_env.gaps import encoding, rules
from speedgaps_env.gaps.rules import GAP, GAPS, MAX_RANKS, MIN_RANKS, ROWS, SUITS

LEGEND = "A gap that takes a card is shown as __."

_SHUFFLES = "(?:shuffles?|redeals?)(?:[ _](?:left|remaining))?"
_NAMES_THE_SHUFFLES = r"shuf|re-?deal|\bdeals? (left|remain)|\bpass(es)?\W*\d"
_NAMES_THE_REDEAL_GAPS = r"redeal.gaps"

_SOLVITAIRE_ACES = "AC", "AH", "AS", "AD"  # The suits that its rows are built in.
_SOLVITAIRE_GAPS = "", "AS"  # As its documentation writes a gap, and as it prints one.


def rows_of(state: Record) -> list[list[int]]:
    width = int(state.width)
    return state.board[: ROWS * width].reshape(ROWS, width).tolist()


def write_position(state: Record) -> str:
    """The four rows and the shuffles left, as `read_position` reads them."""
    ranks = int(state.ranks)
    rows = [" ".join(name_of(c, ranks) if c else "--" for c in row) for row in rows_of(state)]
    return "\n".join([*rows, f"shuffles: {state.shuffles}"]) + "\n"


def render_text(state: Record) -> str:
    """The board in the form of position text, with `__` for a live gap and `--` for a dead one."""
    ranks = int(state.ranks)
    width = int(state.width)

    def cell(card: int, place: int) -> str:
        if card != rules.GAP:
            return name_of(card, ranks)
        return "__" if rules.in_left_column(state, place) or rules.wanted(state, place) else "--"

    rows = [
        " ".join(cell(card, row * width + column) for column, card in enumerate(cards))
        for row, cards in enumerate(rows_of(state))
    ]
    footer = f"shuffles: {state.shuffles}  # placed: {state.placed} of {state.to_place}"
    return "\n".join([*rows, footer]) + "\n"


def read_position(state: Record, text: str | bytes) -> None:
    """Four rows of cards and gaps. Without a line `shuffles: n`, all shuffles are left."""
    given = read_lines(text)
    solvitaire_rows = _from_solvitaire(given, bool(state.ace_column))
    if solvitaire_rows:
        _read_board(state, solvitaire_rows)
        state.shuffles = 0
        titles = given
        counts = []
    else:
        counts = [named[1] for line in given if (named := line.named(_SHUFFLES))]
        titles = [line for line in given if not line.named(_SHUFFLES)]
        _read_board(state, _board_lines(titles, int(state.width)))
        state.shuffles = _shuffles_left(counts, int(state.full_shuffles))

    unstated = {"redeal_gaps": _NAMES_THE_REDEAL_GAPS}
    if not counts:
        unstated["shuffles"] = _NAMES_THE_SHUFFLES
    check_titles(titles, unstated)


def _from_solvitaire(lines: list[Line], ace_column: bool) -> list[Line]:
    """The four rows of Solvitaire's JSON, which has no aces. Empty if the text is not that."""
    sequences = read_solvitaire(lines, "sequences").get("sequences")
    if not sequences:
        return []
    if len(sequences) != ROWS:
        sequences[-1].refuse(f"a file holds one board of {ROWS} sequences, not {len(sequences)}")
    braces = [line.number for line in lines if "{" in line.text or "}" in line.text]
    for line in lines:
        if not braces[0] <= line.number <= braces[-1] and _holds_cards(line):
            _refuse_another_board(line)
    rows = []
    for ace, line in zip(_SOLVITAIRE_ACES, sequences, strict=True):
        cards = ["--" if cell.upper() in _SOLVITAIRE_GAPS else cell for cell in line.cells]
        rows.append(Line(line.number, " ".join([ace, *cards] if ace_column else cards)))
    return rows


def _read_board(state: Record, rows: list[Line]) -> None:
    ranks = int(state.ranks)
    deck_ranks = range(ACE if state.ace_column else TWO, ranks + 1)
    deck = [card_of(suit, rank, ranks) for suit in range(SUITS) for rank in deck_ranks]
    board = [
        (_card(state, line, word, column), line)
        for line, words in zip(rows, _grid(state, rows), strict=True)
        for column, word in enumerate(words)
    ]
    check_deck([(card, line) for card, line in board if card != GAP], deck, ranks)
    state.board[: len(board)] = [card for card, _ in board]
    rules.recompute(state)


def _shuffles_left(counts: list[Line], most: int) -> int:
    if len(counts) > 1:
        counts[1].refuse(f"the shuffles left are already given on line {counts[0].number}")
    return counts[0].whole_number("the shuffles left", 0, most) if counts else most


def _board_lines(lines: list[Line], width: int) -> list[Line]:
    """The four rows, without the title above them and a spreadsheet's empty rows."""
    lines = [*dropwhile(lambda line: _is_title(line, width), lines)]
    rows = [line for line in lines if line.words]
    if len(rows) < ROWS and width <= GAPS:  # Only on so narrow a board can a row be all gaps.
        rows = lines[:ROWS]
    if sum(map(_holds_cards, rows)) >= 2 * ROWS:
        _refuse_another_board(rows[ROWS])
    if len(rows) > ROWS:
        rows[ROWS].refuse(
            f"the board's {ROWS} rows begin on line {rows[0].number}, and only 'shuffles: n' may "
            f"follow them, not {brief(rows[ROWS].text.strip())}"
        )
    if not rows:
        raise PositionError("the text holds no row of cards, such as 'AC 3S -- 5S 6H 3H 4H'")
    if len(rows) < ROWS:
        rows[-1].refuse(f"the board ends after {len(rows)} of its {ROWS} rows")
    return rows


def _holds_cards(line: Line) -> bool:
    """Whether `line` is like a row of some board: cards, and nothing but gaps beside them."""
    words = [word for word in line.words if not is_nothing(word)]
    return bool(words) and all(map(read_card, words))


def _refuse_another_board(line: Line) -> NoReturn:
    line.refuse("this is more than one board, and a file holds one")


def _is_title(line: Line, width: int) -> bool:
    """Whether a line above the board is too unlike a row to be a row with a mistake in it."""
    cards = sum(read_card(word) is not None for word in line.words)
    others = sum(not is_nothing(word) for word in line.words) - cards
    if cards or others:
        return others >= cards or (others > 0 and len(line.cells) < width - 1)
    return width > GAPS or len(line.cells) < width


def _grid(state: Record, rows: list[Line]) -> list[list[str]]:
    """The words of each row, one for each place."""
    width = int(state.width)
    cells = [line.cells for line in rows]
    # An empty cell is a gap, unless the row is whole without it or it is a spreadsheet's margin.
    if sum(word != "" and is_nothing(word) for row in cells for word in row) >= GAPS:
        cells = [line.words for line in rows]
    margin = min(len([*takewhile(lambda word: not word, row[:-width])]) for row in cells)
    cells = [row[margin:] for row in cells]
    _check_variant(state, rows, cells)
    grid = [row[:width] if not any(row[width:]) else row for row in cells]
    for line, row in zip(rows, grid, strict=True):
        for word in row:
            if not is_nothing(word) and not read_card(word):
                line.refuse(
                    f"{brief(word)} is no card. "
                    "Write a rank and a suit, such as 3H, or -- for a gap"
                )
        if len(row) != width:
            listed = " ".join(word or "--" for word in row[: MAX_RANKS + 3])
            line.refuse(f"this row has {len(row)} places, not {width}: {listed}. Write a gap as --")
    if margin and not state.ace_column and not any(row[-1] for row in grid):
        rows[0].refuse("the empty column on either side could be the four gaps. Write them as --")
    return grid


def _check_variant(state: Record, rows: list[Line], cells: list[list[str]]) -> None:
    """If the rows are a whole board of another variant, say of which."""
    cards = [card for row in cells for word in row if (card := read_card(word))]
    ace_column = any(rank == ACE for _, rank in cards)
    width = len(cards) // SUITS + 1  # A row has room for one suit and one gap.
    ranks = width - 1 if ace_column else width
    whole = len(cards) % SUITS == 0 and all(len(row) >= width for row in cells)
    if not whole or not MIN_RANKS <= ranks <= MAX_RANKS:
        return
    if (ranks, ace_column) != (state.ranks, state.ace_column) and max(r for _, r in cards) == ranks:
        shape = {"ranks": ranks, "aces": "column" if ace_column else "discarded"}
        fitting = [name for name, given in ids.GAPS.items() if shape.items() <= given.items()]
        arguments = f"ranks={ranks}, aces={shape['aces']!r}"
        rows[0].refuse(
            f"this board is {ROWS}x{width} with {arguments}, but this game's is "
            f"{ROWS}x{state.width} with ranks={state.ranks}. It fits "
            + (fitting[0] if fitting else f"SpeedGaps-v0 with {arguments}")
        )


def _card(state: Record, line: Line, word: str, column: int) -> int:
    card = read_card(word)
    is_ace = card is not None and card[1] == ACE
    if state.ace_column and column == 0 and not is_ace:
        line.refuse(f"a row starts with an ace, not with {word.upper() or 'a gap'}")
    if card is None:
        return GAP
    name = name_of(card_of(*card))
    if card[1] > state.ranks:
        line.refuse(f"{name} is not in this game, which has {state.ranks} ranks")
    if is_ace and not state.ace_column:
        line.refuse(f"{name} is not in this game, whose aces are discarded")
    if is_ace and column > 0:
        line.refuse(f"{name} belongs in the left column")
    return card_of(*card, int(state.ranks))


def format_action(state: Record, action: int) -> str:
    """`3H`, `2C>R1` or `shuffle`. A move that is not legal also names its gap: `3H>G2`."""
    if action == encoding.shuffle_action(state):
        return "shuffle"
    card, gap = encoding.card_and_gap(state, action)
    name = name_of(card, int(state.ranks))
    if not rules.takes(state, gap, card):
        return f"{name}>G{gap + 1}"
    row, column = divmod(int(state.gap_places[gap]), int(state.width))
    return name if column else f"{name}>R{row + 1}"


def parse_action(state: Record, text: str) -> int:
    """The action of a name such as `3H`, `2C>R1` or `shuffle`, or raise `InputError`."""
    move = "".join(text.upper().split())
    if move in ("SHUFFLE", "REDEAL"):
        return encoding.shuffle_action(state)
    match = re.fullmatch(r"(.+?)(?:-?>([RG])([1-4]))?", move)
    named = read_card(match[1]) if match else None
    if not match or not named:
        raise InputError(f"{brief(text)} is no move. Write a card (3H), 2C>R1 or shuffle")
    name = name_of(card_of(*named))
    if not ACE < named[1] <= state.ranks:
        raise IllegalActionError(f"{name} is not among the cards that move in this game")
    card = card_of(*named, int(state.ranks))
    if match[2] == "G":
        return encoding.action_of(state, card, int(match[3]) - 1)

    gaps = [gap for gap in range(GAPS) if rules.takes(state, gap, card)]
    if match[2] == "R":
        gaps = [gap for gap in gaps if state.gap_places[gap] // state.width == int(match[3]) - 1]
    actions = [encoding.action_of(state, card, gap) for gap in gaps]
    if not actions:
        where = f" in row {match[3]}" if match[2] else ""
        raise IllegalActionError(f"no gap{where} takes {name}")
    if len(actions) > 1:
        choices = " or ".join(format_action(state, action) for action in actions)
        raise InputError(f"{name} can go to more than one gap: write {choices}")
    return actions[0]


def why_illegal(state: Record, action: int) -> str:
    """The reason that the rules forbid an illegal action."""
    if action == encoding.shuffle_action(state):
        return "a shuffle is allowed only when no card can move"
    card, gap = encoding.card_and_gap(state, action)
    ranks = int(state.ranks)
    place = int(state.gap_places[gap])
    row, column = divmod(place, int(state.width))
    problem = f"{name_of(card, ranks)} cannot go to the gap in row {row + 1}, column {column + 1}"
    if column == 0:
        if suit_and_rank(card, ranks)[1] == TWO:
            return f"{problem}, which takes only a two from outside the left column"
        return f"{problem}, which takes only a two"
    if state.gap_takes[gap] != NO_CARD:
        return f"{problem}, which takes {name_of(state.gap_takes[gap], ranks)}"
    left = state.board[place - 1]
    return f"{problem}, which is dead: it lies right of {name_of(left, ranks) if left else 'a gap'}"
