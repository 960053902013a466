"""The generator of `_core.rng` again, on pairs of `uint32`, so that it needs no 64-bit mode."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

Wide = tuple[Any, Any]
"""The high and the low words of 64-bit numbers."""


def stream(number: Wide, purpose: Array | int) -> Wide:
    return _draw(_draw(number, 0), purpose)


def below(key: Wide, counter: Array, bound: Array) -> Array:
    return _multiply_high(_draw(key, counter)[0], bound.astype(jnp.uint32))


def _draw(key: Wide, counter: Array | int) -> Wide:
    steps = jnp.uint32(0), jnp.asarray(counter + 1).astype(jnp.uint32)
    bits = _add(key, _multiply(steps, 0x9E3779B97F4A7C15))
    bits = _multiply(_xorshift(bits, 30), 0xBF58476D1CE4E5B9)
    bits = _multiply(_xorshift(bits, 27), 0x94D049BB133111EB)
    return _xorshift(bits, 31)


def _add(a: Wide, b: Wide) -> Wide:
    low = a[1] + b[1]
    return a[0] + b[0] + (low < a[1]), low


def _xorshift(bits: Wide, shift: int) -> Wide:
    high, low = bits
    return high ^ high >> shift, low ^ (low >> shift | high << 32 - shift)


def _multiply(bits: Wide, constant: int) -> Wide:
    high, low = bits
    by_high, by_low = map(np.uint32, divmod(constant, 2**32))
    return _multiply_high(low, by_low) + low * by_high + high * by_low, low * by_low


def _multiply_high(a: Any, b: Any) -> Array:
    """The high word of a product, by long multiplication of half words."""
    a_high, a_low = a >> 16, a & 0xFFFF
    b_high, b_low = b >> 16, b & 0xFFFF
    middle = a_high * b_low + (a_low * b_low >> 16)
    return a_high * b_high + (middle >> 16) + (a_low * b_high + (middle & 0xFFFF) >> 16)
