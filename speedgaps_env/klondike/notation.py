"""Klondike positions and moves as text."""

import re
from itertools import pairwise, zip_longest

from speedgaps_env._core.text import Line, check_deck, check_titles, is_nothing, read_lines
from speedgaps_env._jit import Record
from speedgaps_env.cards import KING, NO_CARD, SUITS, card_of, name_of, read_card
from speedgaps_env.errors import IllegalActionError, InputError, PositionError, brief
from speedgaps_env.klondike import encoding, formats, rules
from speedgaps_env.klondike.encoding import ACTION, DRAW, MOVES
from speedgaps_env.klondike.rules import CARDS, COLUMNS, FOUNDATION, PILES, STOCK, WASTE

LEGEND = "A column runs downwards to its top card. idle counts the moves without progress."
PILE_NAMES = [*(f"T{column + 1}" for column in range(COLUMNS)), "S", "W", *(f"F{s}" for s in SUITS)]
_LINE_NAMES = "t[1-7]|stock[ _]seen|stock|waste|foundations?|passes[ _]left|passes|idle|record"
_SPELLINGS = {"foundation": "foundations", "passes_left": "passes"}
_NAMES_A_SETTING = {
    "passes": r"\bpas(s|s?es)(\b|_)|re-?deal|recycl|shuffles\b",
    "stock_seen": r"stock.?seen|^\W*seen\b",
    "idle": r"\bid(le|el)(\b|_)",
    "record": r"\brec(or|ro)d\W+\d",
    "rules": r"(patience|thoughtful|foundation.return)\s*[:=,;\t]\s*(\d|(true|false|yes|no)\b)",
}
_NAMES_THE_OTHER_DRAW = {
    1: r"(draw|turn)\W*(3|three)\b|\b(3|three).card",
    3: r"(draw|turn)\W*(1|one)\b|\b(1|one|single).card",
}


def cards_of(state: Record, pile: int) -> list[int]:
    """The cards of a pile, from the bottom up."""
    return state.piles[pile, : state.height[pile]].tolist()


def write_position(state: Record) -> str:
    """The columns and the stock, then whatever else differs from the start of a game."""
    lines: dict[str, list[str]] = {}
    for column in range(COLUMNS):
        names = [*map(name_of, cards_of(state, column))]
        if state.face_down[column]:
            names.insert(state.face_down[column], "|")
        lines[PILE_NAMES[column]] = names
    stock = cards_of(state, STOCK)[::-1]
    lines["stock"] = [*map(name_of, stock)]
    if state.height[WASTE]:
        lines["waste"] = [*map(name_of, cards_of(state, WASTE))]
    if state.placed:
        tops = [rules.top(state, pile) for pile in range(FOUNDATION, PILES)]
        lines["foundations"] = [name_of(card) for card in tops if card != NO_CARD]
    if stock and state.seen[stock[0]] and not state.thoughtful:
        lines["stock_seen"] = ["yes"]
    for name, usual in ("passes", state.full_passes), ("idle", 0), ("record", state.placed):
        if state[name] != usual:
            lines[name] = [str(state[name])]
    return "".join(" ".join([f"{name}:", *words]) + "\n" for name, words in lines.items())


def render_text(state: Record) -> str:
    """The table, with `##` for an unseen card and small letters for a known face-down one."""

    def cell(column: int, depth: int, card: int) -> str:
        if depth >= state.face_down[column]:
            return name_of(card)
        return name_of(card).lower() if state.seen[card] else "##"

    tops = [rules.top(state, pile) for pile in range(FOUNDATION, PILES)]
    foundations = " ".join("--" if card == NO_CARD else name_of(card) for card in tops)
    waste = " ".join(map(name_of, cards_of(state, WASTE)[-int(state.draw) :])) or "--"
    passes = "" if state.passes == rules.NO_LIMIT else f"  passes: {state.passes}"
    columns = [
        [PILE_NAMES[column], *(cell(column, *item) for item in enumerate(cards_of(state, column)))]
        for column in range(COLUMNS)
    ]
    lines = [
        f"stock: {state.height[STOCK]}  waste: {waste}  foundations: {foundations}",
        *("  ".join(row).rstrip() for row in zip_longest(*columns, fillvalue="  ")),
        f"idle: {state.idle} of {state.patience}{passes}",
    ]
    return "\n".join(lines) + "\n"


def read_position(state: Record, text: str | bytes) -> None:
    """Fill a new state from position text or another program's deal, or raise `PositionError`."""
    lines, titles = _named_lines(text)
    nothing = Line(0, "")
    stock = _cards(lines.get("stock", nothing))
    waste = _cards(lines.get("waste", nothing))
    piles = {STOCK: stock[::-1], WASTE: waste, **_foundations(lines.get("foundations", nothing))}
    face_down = {}
    for column in range(COLUMNS):
        piles[column], face_down[column] = _column(lines[f"t{column + 1}"])
    line_of = [*(f"t{column + 1}" for column in range(COLUMNS)), "stock", "waste"]
    line_of += ["foundations"] * len(SUITS)
    found = [(card, lines[line_of[pile]]) for pile, cards in piles.items() for card in cards]
    check_deck(sorted(found, key=lambda item: item[1].number), [*range(1, CARDS + 1)], KING)
    if (count := len(stock + waste)) > rules.STOCK_SIZE:
        lines["stock" if stock else "waste"].refuse(
            f"the stock and the waste hold {rules.STOCK_SIZE} cards at most, not {count}"
        )

    stock_seen = "stock_seen" in lines and _yes_or_no(lines["stock_seen"])
    for pile, cards in piles.items():
        state.face_down[pile] = face_down.get(pile, 0)
        for depth, card in enumerate(cards):
            rules.push(state, pile, card)
            hidden = not stock_seen if pile == STOCK else depth < state.face_down[pile]
            state.seen[card] = state.thoughtful or not hidden
    _read_counts(state, lines)
    unstated = {name: words for name, words in _NAMES_A_SETTING.items() if name not in lines}
    check_titles(titles, unstated | {"draw": _NAMES_THE_OTHER_DRAW[int(state.draw)]})


def _named_lines(text: str | bytes) -> tuple[dict[str, Line], list[Line]]:
    """The lines of a position by name, and the text's other lines."""
    lines: dict[str, Line] = {}
    given = read_lines(text)
    formats.refuse_several_deals(given)
    is_ours = any(line.named("t[1-7]") for line in given)
    for line in given if is_ours else formats.translate(given):
        named = line.named(_LINE_NAMES)
        if named:
            name = named[0].replace(" ", "_")
            name = _SPELLINGS.get(name, name)
            if name in lines:
                line.refuse(f"{name} is already given on line {lines[name].number}")
            lines[name] = named[1]
        elif lines and line.words:  # Before the first named line, it is a title.
            line.refuse(
                f"a line starts with T1 to T7, stock, waste, foundations, stock_seen, passes, idle "
                f"or record, not with {brief(line.words[0])}"
            )
    for name in PILE_NAMES[:COLUMNS]:
        if name.lower() not in lines:
            raise PositionError(
                f"a Klondike position has a line for each column, such as 'T2: 7H | TS', "
                f"and that of {name} is missing"
            )
    return lines, [line for line in given if not (is_ours and line.named(_LINE_NAMES))]


def _cards(line: Line) -> list[int]:
    cards = []
    for word in line.words:
        if card := read_card(word):
            cards.append(card_of(*card))
        elif not is_nothing(word):
            line.refuse(f"{brief(word)} is no card. Write a rank and a suit, such as 7H")
    return cards


def _column(line: Line) -> tuple[list[int], int]:
    """A column's cards, and how many of them are face down."""
    before_bar, _, after_bar = line.text.rpartition("|")
    down = _cards(Line(line.number, before_bar))
    up = _cards(Line(line.number, after_bar))
    if down and not up:
        up = [down.pop()]  # An uncovered card turns by itself.
    if len(down) > rules.MAX_FACE_DOWN:
        line.refuse(f"a column has {rules.MAX_FACE_DOWN} face-down cards at most, not {len(down)}")
    for under, card in pairwise(up):
        if not rules.BUILDS_ON[card, under]:
            line.refuse(
                f"{name_of(card)} cannot lie face up on {name_of(under)}. "
                "Write a | after the face-down cards (in PySol's format <7H>, in Solvitaire's 7h)"
            )
    return down + up, len(down)


def _foundations(line: Line) -> dict[int, list[int]]:
    """Each suit is there up to the highest card that the line names."""
    return {
        rules.foundation_of(card): [*range(card - int(rules.RANK[card]) + 1, card + 1)]
        for card in sorted(_cards(line))
    }


def _yes_or_no(line: Line) -> bool:
    answer = " ".join(line.words).lower()
    if answer not in ("yes", "true", "1", "no", "false", "0"):
        line.refuse(f"stock_seen is yes or no, not {brief(answer)}")
    return answer in ("yes", "true", "1")


def _read_counts(state: Record, lines: dict[str, Line]) -> None:
    state.passes = state.full_passes
    if "passes" in lines:
        if state.full_passes == rules.NO_LIMIT:
            lines["passes"].refuse(
                "this game does not count passes; KlondikeOnePass-v0 or passes=n do"
            )
        state.passes = lines["passes"].whole_number("the passes left", 1, int(state.full_passes))
    rules.recompute(state)
    state.record = state.placed
    if "record" in lines:
        state.record = lines["record"].whole_number("the record", int(state.placed), CARDS)
    if "idle" in lines:
        state.idle = lines["idle"].whole_number("the idle steps", 0, int(state.patience))


def format_action(state: Record, action: int) -> str:
    """`draw`, `7H>F` or `7H>T3`. A move that is not legal names its pile, not a card: `T1>T3`."""
    if action == DRAW:
        return "draw"
    source, target = MOVES[action]
    card = encoding.moving_card(state, action)
    what = PILE_NAMES[source] if card == NO_CARD else name_of(card)
    return f"{what}>{'F' if target == FOUNDATION else PILE_NAMES[target]}"


def parse_action(state: Record, text: str) -> int:
    """The action of a name such as `draw`, `7H>F` or `7H>T3`, or raise `InputError`."""
    move = "".join(text.upper().split())
    if move in ("DRAW", "RECYCLE"):
        return DRAW
    unknown = InputError(f"{brief(text)} is no move. Write draw, 7H>F or 7H>T3")
    match = re.fullmatch(r"(.+?)-?>(F|T[1-7])", move)
    if not match:
        raise unknown
    target = FOUNDATION if match[2] == "F" else PILE_NAMES.index(match[2])
    if match[1] in PILE_NAMES and ACTION[PILE_NAMES.index(match[1]), target] != DRAW:
        return int(ACTION[PILE_NAMES.index(match[1]), target])
    named = read_card(match[1])
    if not named:
        raise unknown

    card = card_of(*named)
    action = int(ACTION[state.pile_of[card], target])
    if action != DRAW and encoding.moving_card(state, action) == card:
        return action
    if not rules.is_free(state, card):
        raise IllegalActionError(f"{name_of(card)} is not free to move")
    if target == FOUNDATION and rules.fits_foundation(state, card):
        raise IllegalActionError(f"{name_of(card)} is covered")
    raise IllegalActionError(f"{name_of(card)} cannot go there: {_needs(state, card, target)}")


def why_illegal(state: Record, action: int) -> str:
    """The reason that the rules forbid an illegal action."""
    if action == DRAW:
        reason = "no pass is left" if state.height[WASTE] else "so is the waste"
        return f"the stock is empty, and {reason}"
    source, target = map(int, MOVES[action])
    if source >= FOUNDATION and not state.foundation_return:
        return "with foundation_return=False no card comes back from a foundation"
    name = "the waste" if source == WASTE else PILE_NAMES[source]
    card = rules.top(state, source)
    if card == NO_CARD:
        return f"{name} is empty"
    return f"{name} has no card that fits: {_needs(state, card, target)}"


def _needs(state: Record, card: int, target: int) -> str:
    if target == FOUNDATION:
        height = int(state.height[rules.foundation_of(card)])
        if height >= rules.RANK[card]:
            return "it is on its foundation already"
        wanted = card_of(int(rules.SUIT[card]), height + 1)
        return f"the foundation of {name_of(card)} takes {name_of(wanted)}"
    names = [name_of(card) for card in rules.WANTED[rules.top(state, target)] if card != NO_CARD]
    return f"{PILE_NAMES[target]} takes {' or '.join(names) or 'nothing on an ace'}"
