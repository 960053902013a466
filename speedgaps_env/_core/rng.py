"""A counter-based generator, so that a deal number means the same cards everywhere, for good.

A stream is a 64-bit key. Its n-th number is SplitMix64's n-th output from that key, so there is
no state to carry or to restore.
"""

import numpy as np
from numpy.typing import NDArray

from speedgaps_env._jit import inline

# What a stream is for. Numbers below 100 are a game's own, such as the shuffles left.
LAYOUT, NEXT_DEAL, RESAMPLE, CHOICE = 100, 101, 102, 103

_STRIDE = np.uint64(0x9E3779B97F4A7C15)


@inline
def draw(key: np.uint64, counter: int | np.integer) -> np.uint64:
    """Number `counter` of the stream `key`: 64 random bits."""
    bits = np.uint64(key) + (np.uint64(counter) + np.uint64(1)) * _STRIDE
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def stream(number: int | np.integer, purpose: int) -> np.uint64:
    """The key of the stream that a deal number or a seed has for one purpose."""
    return draw(draw(np.uint64(number), 0), purpose)


@inline
def below(key: np.uint64, counter: int, bound: int) -> int:
    """Number `counter` of the stream, scaled to `range(bound)`. The bias is under bound / 2**32."""
    return int(np.int64((draw(key, counter) >> np.uint64(32)) * np.uint64(bound) >> np.uint64(32)))


@inline
def take(items: NDArray[np.int8], left: int, key: np.uint64) -> int:
    """Remove and return a random one of `items[:left]`: one round of a Fisher-Yates shuffle."""
    index = np.uint8(below(key, left, left))  # Unsigned indices spare a test for negative ones.
    item = np.uint8(items[index])
    items[index] = items[np.uint8(left - 1)]
    return item  # type: ignore[return-value]


@inline
def keyed_on(seed: int | np.integer, numbers: NDArray[np.int8]) -> np.uint64:
    """A stream that depends on a seed and an observation alone, for agents that need randomness."""
    key = stream(seed, CHOICE)
    for number in numbers:
        key = draw(key, number)
    return key
