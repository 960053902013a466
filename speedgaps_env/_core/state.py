"""What the state of every game holds, whatever its rules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from speedgaps_env._jit import record_dtype
from speedgaps_env.errors import InputError, brief, whole_number

PLAYING, WON, LOST = 0, 1, 2

LAST_DEAL = 2**53 - 1  # JSON keeps whole numbers up to here.
FIRST_TEST_DEAL = 0
FIRST_VALIDATION_DEAL = 2**31
FIRST_TRAINING_DEAL = 2**32
TRAINING_DEALS = LAST_DEAL + 1 - FIRST_TRAINING_DEAL
MAX_LISTED_DEALS = 10**7


def state_dtype(*fields: tuple[Any, ...]) -> np.dtype[Any]:
    """A game's record type: the fields that the engine reads, then the game's own."""
    shared = [
        ("deal", "<i8"),
        ("placed", "u1"),  # Cards in sequence, or on the foundations.
        ("to_place", "u1"),  # What `placed` is in a won game.
        ("result", "u1"),  # PLAYING until a step has ended the episode.
        ("last_card", "u1"),  # The card that the last move played, and where it lay before.
        ("last_origin", "u1"),
    ]
    return record_dtype(*shared, *fields)


def checked_deals(deals: Any) -> NDArray[np.int64]:
    """A list, range or array of deal numbers as a new `(n,) int64` array, repeats and all."""
    if hasattr(deals, "__array__") and not np.isscalar(deals):
        deals = np.asarray(deals)
    is_array = isinstance(deals, np.ndarray) and deals.ndim == 1
    if not is_array and not isinstance(deals, list | tuple | range):
        found = f"shape {deals.shape}" if getattr(deals, "ndim", 0) else brief(deals)
        raise InputError(f"deals must be a list, range or array of deal numbers, not {found}")
    if len(deals[:1]) == 0:  # `len` of a long enough range overflows.
        raise InputError("deals is empty: give at least one deal number")
    if len(deals[MAX_LISTED_DEALS:][:1]):
        raise InputError(f"deals may list at most {MAX_LISTED_DEALS:,} deal numbers")
    # NumPy would read a True in a list as 1, so only plain numbers skip the check of each.
    plain = deals.dtype.kind in "iu" if is_array else set(map(type, deals)) == {int}
    numbers = np.asarray(deals) if plain else None
    if numbers is None or numbers.min() < 0 or numbers.max() > LAST_DEAL:
        for i, deal in enumerate(deals.tolist() if is_array else deals):
            whole_number(f"deals[{i}]", deal, 0, LAST_DEAL)
    return np.array(deals if numbers is None else numbers, np.int64)
