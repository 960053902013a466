"""A Gaps board as a picture: sequences on gold, and in each live gap the card that it takes."""

from speedgaps_env._drawing import deck, table
from speedgaps_env._drawing.picture import Box, Picture, Shape
from speedgaps_env._drawing.table import BAR_HEIGHT, CHALK, MARGIN, PITCH, SPACE
from speedgaps_env._jit import Record
from speedgaps_env.cards import NO_CARD, TWO, suit_and_rank
from speedgaps_env.gaps import encoding, rules
from speedgaps_env.gaps.rules import GAP, ROWS

_ROW_SPACE = 14
_HEIGHT = BAR_HEIGHT + 2 * MARGIN + ROWS * (deck.HEIGHT + _ROW_SPACE) - _ROW_SPACE
_IN_SEQUENCE = "#fff3cf"


def render_picture(state: Record) -> Picture:
    """The board as a picture, with the last move marked."""
    picture = table.new_table(state, rules.outcome(state), _picture_width(state), _HEIGHT)
    picture.add(table.bar_text("Shuffles"), _shuffles(state))

    width = int(state.width)
    kept = int(rules.sequences(state))
    for row in range(ROWS):
        if length := rules.sequence_length(state, row):
            band = _box(state, row * width).through(_box(state, row * width + length - 1))
            picture.add(table.panel(band, deck.GOLD, grow=SPACE / 2))
    for place, card in enumerate(state.board[: ROWS * width].tolist()):
        if card == GAP:
            picture.add(_gap(state, place))
        else:
            paper = _IN_SEQUENCE if kept >> place & 1 else deck.PAPER
            picture.add(table.card(_box(state, place), card, int(state.ranks), paper))
    if state.last_card != NO_CARD:
        origin = _box(state, state.last_origin)
        now = _box(state, state.place_of[state.last_card])
        picture.add(table.ring(now, table.SKY), table.arrow(origin, now, table.SKY))
    return picture


def locate_action(state: Record, action: int) -> tuple[Box, Box] | None:
    """The card and the gap of a legal action in the picture, or None for the shuffle."""
    if action == encoding.shuffle_action(state):
        return None
    card, gap = encoding.card_and_gap(state, action)
    return _box(state, state.place_of[card]), _box(state, state.gap_places[gap])


def _picture_width(state: Record) -> int:
    return max(2 * MARGIN + int(state.width) * PITCH - SPACE, table.MIN_WIDTH)


def _box(state: Record, place: int) -> Box:
    row, column = divmod(int(place), int(state.width))
    left = (_picture_width(state) - int(state.width) * PITCH + SPACE) / 2
    top = BAR_HEIGHT + MARGIN
    return table.card_box(left + column * PITCH, top + row * (deck.HEIGHT + _ROW_SPACE))


def _gap(state: Record, place: int) -> Shape:
    box = _box(state, place)
    x = deck.WIDTH / 2
    y = deck.HEIGHT / 2
    if rules.in_left_column(state, place):
        return table.open_place(box, deck.rank_mark(TWO, x, y, 18, CHALK))
    if (card := rules.wanted(state, place)) == NO_CARD:
        return table.dead_place(box)
    suit, rank = suit_and_rank(card, int(state.ranks))
    marks = deck.rank_mark(rank, x - 12, y, 16, CHALK) + deck.suit_mark(suit, x + 12, y, 19, CHALK)
    return table.open_place(box, marks)


def _shuffles(state: Record) -> Shape:
    """A dot for each shuffle of the game, lit if it is left. A dash if the game has none."""
    dots = "".join(
        f'<circle cx="{6 + 16 * i}" cy="6" r="6" '
        f'fill="{deck.GOLD if i < state.shuffles else table.FELT}"/>'
        for i in range(state.full_shuffles)
    )
    box = Box(MARGIN + 72, BAR_HEIGHT / 2 - 6, 16 * rules.MAX_SHUFFLES, 12)
    return Shape(box, dots or f'<path d="M1 6h10" {table.stroke(table.FAINT, 3)}/>')
