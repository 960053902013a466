"""A Klondike game in words, for a language model: all that the player has seen, and no more."""

from speedgaps_env._jit import Record
from speedgaps_env.cards import NO_CARD, RANKS, name_of
from speedgaps_env.klondike import rules
from speedgaps_env.klondike.notation import PILE_NAMES, cards_of
from speedgaps_env.klondike.rules import COLUMNS, FOUNDATION, NO_LIMIT, PILES, STOCK, WASTE


def describe_rules(state: Record) -> list[str]:
    """The variant's rules and how to write a move, for a language model.

    No card is given as an example, since it could be taken for one that was seen.
    """
    drawn = "one card" if state.draw == 1 else "three cards, one by one,"
    recycling = "On an empty stock, draw turns the waste over, unshuffled, as the new stock"
    if state.full_passes == NO_LIMIT:
        recycling += ", as often as you like."
    elif state.full_passes == 1:
        recycling = "There is one pass through the stock: the waste is never turned over."
    else:
        recycling += f". There are {state.full_passes} passes through the stock in all."
    back = "may move back to a column" if state.foundation_return else "never moves again"
    return [
        f"The game is Klondike. A card is a rank ({' '.join(RANKS)}, from low to high) and a suit "
        "(C and S are black, D and H are red). ## is a card that you have not seen.",
        "You win when all cards are on the four foundations. Each builds up one suit from A to K, "
        f"a card at a time. Its top card {back}.",
        "The columns T1 to T7 build down in alternating colours. Any face-up card may move to "
        "another column, with all that lie on it. An empty column takes only a K.",
        "A face-down card that is uncovered turns up.",
        f"The move draw turns {drawn} from the stock onto the waste, whose top card may be "
        f"played. {recycling}",
        f"You lose when no move is left, or after {state.patience} moves in a row without "
        "progress. Progress is turning up a card in a column, playing one from the waste, or "
        "having more cards on the foundations than ever before.",
        "Write a move as draw, as CARD>F for a card to its foundation, or as CARD>T1 to CARD>T7 "
        "for a card, and all that lie on it, to a column.",
    ]


def describe_board(state: Record) -> str:
    """All that the observation holds, for a language model."""

    def shown(cards: list[int]) -> str:
        return " ".join(name_of(card) if state.seen[card] else "##" for card in cards)

    lines = ["Columns, each with its face-down cards in [brackets] and its top card last:"]
    for column in range(COLUMNS):
        cards = cards_of(state, column)
        down = int(state.face_down[column])
        covered = f"[{shown(cards[:down])}] " if down else ""
        lines.append(f"{PILE_NAMES[column]}: {covered}{shown(cards[down:]) or 'empty'}")
    tops = [
        card for pile in range(FOUNDATION, PILES) if (card := rules.top(state, pile)) != NO_CARD
    ]
    lines += [
        f"Foundations' top cards: {shown(tops) or 'none'}",
        f"Waste, top card last: {shown(cards_of(state, WASTE)) or 'empty'}",
        f"Stock of {state.height[STOCK]}, next card first: "
        f"{shown(cards_of(state, STOCK)[::-1]) or 'empty'}",
        f"Moves without progress: {state.idle}",
        f"Most cards ever on the foundations: {state.record}",
    ]
    if state.passes != NO_LIMIT:
        lines.append(f"Passes left, this one included: {state.passes}")
    return "\n".join(lines)
