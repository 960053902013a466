"""A Gaps game in words, for a language model."""

from speedgaps_env._jit import Record
from speedgaps_env.cards import RANKS
from speedgaps_env.gaps.notation import write_position
from speedgaps_env.gaps.rules import ROWS


def describe_rules(state: Record) -> list[str]:
    """The variant's rules and how to write a move, for a language model."""
    if state.ace_column:
        ranks = RANKS[: state.ranks]
        left_column = "The aces stay in the left column."
        to_row = ""
    else:
        ranks = RANKS[1 : state.ranks]
        left_column = "A gap in the left column takes any 2 that is not yet in that column."
        to_row = " For a 2, add its new row, R1 to R4: CARD>R1."
    if state.gaps_after_sequence:
        redeal = "a gap is put right after it, and all other cards are dealt again at random"
    else:
        redeal = "and all other cards and the gaps are dealt again at random"
    return [
        f"The game is Gaps. A card is a rank ({' '.join(ranks)}, from low to high) and a suit "
        "(C, D, H or S). -- is a gap.",
        f"You win when each row holds one suit in order from the left, {ranks[0]} to {ranks[-1]}.",
        left_column,
        "A gap takes the card of the same suit as its left neighbour and one rank higher. That "
        "card comes from wherever it lies, and leaves a new gap there.",
        f"A gap right of any {ranks[-1]}, or of another gap, takes nothing. Rows do not wrap.",
        "When no card can move, and only then, a shuffle is used. In each row the unbroken "
        f"sequence from the {ranks[0]} in the left column stays, {redeal}.",
        "You lose when no card can move and no shuffle is left.",
        f"Write a move as the card that moves.{to_row}",
    ]


def describe_board(state: Record) -> str:
    """All that the observation holds, for a language model."""
    rows = write_position(state).splitlines()[:ROWS]
    lines = [f"Row {number}: {row}" for number, row in enumerate(rows, 1)]
    return "\n".join([*lines, f"Shuffles left: {state.shuffles}"])
