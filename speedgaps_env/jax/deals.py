"""Deal numbers have 53 bits, and JAX's integers 32. So a deal is carried as two words."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import Partial
from numpy.typing import ArrayLike, NDArray

from speedgaps_env._core.state import FIRST_TRAINING_DEAL, LAST_DEAL, checked_deals
from speedgaps_env.errors import InputError, brief, whole_number

_FIRST_HIGH = FIRST_TRAINING_DEAL >> 32
_LAST_HIGH = LAST_DEAL >> 32
_SHUFFLING = 2**31  # Beyond the keys that a user's own `split` or `fold_in` is likely to make.

Shuffles = Callable[[], Array]
"""A pytree that gives the deal whose shuffles are played. Only a board that shuffles calls it."""


def split_deal(deals: Any) -> NDArray[np.uint32]:
    """Deal numbers, one or a list or a NumPy array, as `(..., 2) uint32`: high word, low word."""
    if isinstance(deals, Array):
        _require_whole(deals)
    if isinstance(deals, list | tuple | range):
        numbers = checked_deals(deals)
    elif np.ndim(deals):
        numbers = checked_deals(np.ravel(deals)).reshape(np.shape(deals))
    else:
        numbers = np.array(whole_number("deal", np.asarray(deals).item(), 0, LAST_DEAL))
    return np.stack(np.divmod(numbers, 2**32), axis=-1).astype(np.uint32)


def join_deal(words: ArrayLike) -> NDArray[np.int64]:
    """The inverse of `split_deal`, outside `jit`: the numbers that the other envs take."""
    given = np.asarray(words)
    if given.shape[-1:] != (2,) or given.dtype != np.uint32:
        raise InputError(f"expected the (..., 2) uint32 words of deals, not {brief(words)}")
    return given[..., 0].astype(np.int64) << 32 | given[..., 1]


def one_deal(deal: Any) -> Any:
    """The words of a deal that was given as words or as a number."""
    if getattr(deal, "dtype", None) == np.uint32 and deal.shape == (2,):
        return deal
    if np.ndim(deal):
        raise InputError(
            f"expected one deal, not shape {np.shape(deal)}: for many, vmap over split_deal(deals)"
        )
    if isinstance(deal, jax.core.Tracer):
        _require_whole(deal)
        return jnp.stack([deal >> 16 >> 16, deal]).astype(jnp.uint32)
    return split_deal(deal)


def _require_whole(deals: Array) -> None:
    # JAX cuts NumPy's int64 to int32 in silence. A Python number stays weakly typed, or is refused.
    if deals.dtype.kind not in "iu" or (deals.dtype == np.int32 and not deals.weak_type):
        raise InputError(
            f"a JAX array of {deals.dtype} may hold deal numbers that were cut to 32 bits: give "
            "Python or NumPy numbers to split_deal(), and pass its words into jit or vmap"
        )


def training_deal(key: Array) -> Array:
    """The words of a random deal that is no test or validation deal."""
    high, low = jax.random.bits(key, (2,), jnp.uint32)
    return jnp.stack([_FIRST_HIGH + high % (_LAST_HIGH + 1 - _FIRST_HIGH), low])


def own_shuffles(deal: Array) -> Shuffles:
    """The shuffles that a deal has in the Gymnasium envs."""
    return Partial(jnp.asarray, deal)


def random_shuffles(key: Array) -> Shuffles:
    """The shuffles of a random deal, which is independent of `training_deal(key)`."""
    return Partial(_another_deal, key)


def _another_deal(key: Array) -> Array:
    return training_deal(jax.random.fold_in(key, _SHUFFLING))
