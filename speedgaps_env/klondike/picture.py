"""A Klondike table as a picture. It shows no card that the player has not seen."""

from speedgaps_env._drawing import deck, table
from speedgaps_env._drawing.picture import Box, Label, Picture, Shape
from speedgaps_env._drawing.table import BAR_HEIGHT, CHALK, FAINT, MARGIN, PITCH
from speedgaps_env._jit import Record
from speedgaps_env.cards import KING, NO_CARD, suit_and_rank
from speedgaps_env.klondike import encoding, rules
from speedgaps_env.klondike.notation import cards_of
from speedgaps_env.klondike.rules import COLUMNS, FOUNDATION, PILES, STOCK, WASTE

_TOP_ROW = BAR_HEIGHT + MARGIN
_COLUMN_TOP = _TOP_ROW + deck.HEIGHT + MARGIN
_FAN, _BACK_FAN, _WASTE_FAN = 27, 9, 30  # How much shows of a covered card.
_FACE_DOWN = "#b9c8de"
_TURN_OVER = "M49 42A15 15 0 1 0 51 52M50 31V42H39"


def render_picture(state: Record) -> Picture:
    """The table as a picture, with the last move marked."""
    picture = table.new_table(state, rules.outcome(state), table.MIN_WIDTH, _height(state))
    passes = "" if state.passes == rules.NO_LIMIT else f"Passes {state.passes}     "
    picture.add(table.bar_text(f"{passes}Idle {state.idle} of {state.patience}"))
    picture.add(*(_empty(state, pile) for pile in range(PILES)))

    for pile in range(PILES):
        cards = [*enumerate(cards_of(state, pile))]
        # Under the cards that show lies one more, to be seen while the top one slides.
        showing = int(state.draw) + 1 if pile == WASTE else 2
        for depth, card in cards if pile < COLUMNS else cards[-showing:]:
            picture.add(_card(state, pile, depth, card))
    if state.height[STOCK]:
        count = Box(18, 38, 36, 24).moved(*_box(state, STOCK, 0)[:2])
        picture.add(*table.badge(count, str(state.height[STOCK]), deck.PAPER))
    if state.thoughtful:
        _list_the_stock(picture, state)
    if state.last_card != NO_CARD:
        now = _run(state, state.last_card)
        picture.add(table.ring(now, table.SKY))
        if state.last_origin != STOCK:
            origin = _top(state, int(state.last_origin))
            picture.add(table.arrow(origin, now._replace(height=deck.HEIGHT), table.SKY))
    return picture


def locate_action(state: Record, action: int) -> tuple[Box, Box]:
    """The cards that a legal action moves, and their target, in the picture."""
    if action == encoding.DRAW:
        return _top(state, STOCK), _top(state, STOCK)
    card = encoding.moving_card(state, action)
    target = int(encoding.MOVES[action, 1])
    pile = int(rules.foundation_of(card)) if target == FOUNDATION else target
    return _run(state, card), _top(state, pile)


def _column_room(state: Record) -> int:
    """The height in which the longest possible column can still be read."""
    return 514 if state.thoughtful else 424


def _height(state: Record) -> int:
    stock_list = 60 if state.thoughtful else 0
    return _COLUMN_TOP + _column_room(state) + MARGIN + stock_list


def _box(state: Record, pile: int, depth: int) -> Box:
    height = int(state.height[pile])
    if pile >= FOUNDATION:
        return table.card_box(MARGIN + (COLUMNS - PILES + pile) * PITCH, _TOP_ROW)
    if pile == STOCK:
        return table.card_box(MARGIN, _TOP_ROW)
    if pile == WASTE:
        fanned = max(depth - max(height - int(state.draw), 0), 0)
        return table.card_box(MARGIN + PITCH + fanned * _WASTE_FAN, _TOP_ROW)
    backs = 0 if state.thoughtful else int(state.face_down[pile])
    room = _column_room(state) - deck.HEIGHT - backs * _BACK_FAN
    fan = min(_FAN, room // max(height - backs - 1, 1))
    down = min(depth, backs) * _BACK_FAN + max(depth - backs, 0) * fan
    return table.card_box(MARGIN + pile * PITCH, _COLUMN_TOP + down)


def _top(state: Record, pile: int) -> Box:
    return _box(state, pile, max(int(state.height[pile]) - 1, 0))


def _run(state: Record, card: int) -> Box:
    """A card, with all that lie on it."""
    pile = int(state.pile_of[card])
    return _box(state, pile, int(state.depth_of[card])).through(_top(state, pile))


def _card(state: Record, pile: int, depth: int, card: int) -> Shape:
    box = _box(state, pile, depth)
    if pile == STOCK or not state.seen[card]:
        return Shape(box, deck.back())
    if pile == WASTE and box != _top(state, WASTE):
        return Shape(box, deck.left_edge(*suit_and_rank(card)))
    return table.card(box, card, paper=_FACE_DOWN if depth < state.face_down[pile] else deck.PAPER)


def _empty(state: Record, pile: int) -> Shape:
    box = _box(state, pile, 0)
    centre = (deck.WIDTH / 2, deck.HEIGHT / 2)
    if pile < COLUMNS:
        return table.open_place(box, deck.rank_mark(KING, *centre, 22, FAINT), FAINT)
    if pile >= FOUNDATION:
        return table.open_place(box, deck.suit_mark(pile - FOUNDATION, *centre, 34, FAINT), FAINT)
    if pile == WASTE:
        return table.panel(box, table.SHADE)
    if rules.can_turn(state):
        return table.open_place(box, f'<path d="{_TURN_OVER}" {table.stroke(CHALK, 4)}/>')
    return table.dead_place(box)


def _list_the_stock(picture: Picture, state: Record) -> None:
    """Along the bottom: the waste as it was drawn, then the stock as it will be."""
    waste = cards_of(state, WASTE)
    stock = cards_of(state, STOCK)[::-1]
    top = picture.height - MARGIN - 34
    caption = Box(MARGIN, top - 22, 300, 18)
    picture.add(Label(caption, "Waste, then stock", CHALK, 12, "start"))
    for index, card in enumerate(waste + stock):
        suit, rank = suit_and_rank(card)
        box = Box(MARGIN + 23 * index, top, 21, 34)
        ink = deck.ink_of(suit)
        chip = table.panel(box, deck.PAPER if index < len(waste) else _FACE_DOWN, corner=3)
        marks = deck.rank_mark(rank, 10.5, 10, 11, ink) + deck.suit_mark(suit, 10.5, 25, 12, ink)
        picture.add(Shape(box, chip.svg + marks))
