"""What an exact solver is, for the code that serves every game."""

from dataclasses import dataclass

BUDGET, MAX_BUDGET = 5_000_000, 100_000_000


@dataclass(frozen=True)
class Solution:
    """What a solver found, with every card seen.

    Args:
        winnable: Whether the cards allow a win, or None where the budget ran out.
        actions: The env's actions that win from there. There are none if the episode is over, or
            if its patience would run out before any win that was found.
        states: How much of the budget it took.
    """

    winnable: bool | None
    actions: list[int]
    states: int
