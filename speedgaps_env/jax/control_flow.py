"""Control flow whose cost under `vmap` follows the boards that need it.

Under `vmap`, `lax.cond` runs both sides for all boards, and `lax.while_loop` runs all for as long
as the slowest. Here the boards that have work to do are gathered into a small batch of a fixed
size, worked on, and scattered back, until none is left. Results are the same either way.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import custom_vmap

Tree = TypeVar("Tree")

_SHARE = 16  # In random play one board in 20 shuffles at a step, and one in 45 is dealt.
_FEWEST = 16


def when(needed: Array, change: Callable[..., Tree], tree: Tree, *more: Any) -> Tree:
    """`change(tree, *more) if needed else tree`."""
    return repeat(needed, lambda *given: (jnp.array(False), change(*given)), tree, *more)


def repeat(needed: Array, body: Callable[..., tuple[Array, Tree]], tree: Tree, *more: Any) -> Tree:
    """`while needed: needed, tree = body(tree, *more)`. `body` closes over no traced value."""

    @custom_vmap
    def one(needed: Array, tree: Tree, more: Any) -> Tree:
        _, tree = lax.while_loop(lambda x: x[0], lambda x: body(x[1], *more), (needed, tree))
        return tree

    @custom_vmap
    def many(needed: Array, trees: Tree, more: Any) -> Tree:
        count = len(needed)

        def work_on_some(now: tuple[Array, Tree]) -> tuple[Array, Tree]:
            chosen, rows = lax.top_k(jnp.float32(now[0]), min(count, max(count // _SHARE, _FEWEST)))
            some = jax.tree.map(lambda x: x.at[rows].get(mode="clip"), (now[1], *more))
            rows = jnp.where(chosen > 0, rows, count)  # The others only fill the batch.
            done = jax.vmap(body)(*some)
            return jax.tree.map(lambda x, new: x.at[rows].set(new, mode="drop"), now, done)

        return lax.while_loop(lambda now: now[0].any(), work_on_some, (needed, trees))[1]

    @one.def_vmap
    def _(size: int, batched: Any, *given: Any) -> tuple[Tree, Any]:
        return many(*_all_batched(size, batched, given)), jax.tree.map(lambda _: True, given[1])

    @many.def_vmap
    def _(size: int, batched: Any, *given: Any) -> tuple[Tree, Any]:
        """Batches of batches, as in a `vmap` over seeds, are worked on as one."""
        given = _all_batched(size, batched, given)
        flat = many(*jax.tree.map(lambda x: lax.collapse(x, 0, 2), given))
        trees = jax.tree.map(lambda new, x: new.reshape(x.shape), flat, given[1])
        return trees, jax.tree.map(lambda _: True, trees)

    return one(needed, tree, more)


def _all_batched(size: int, batched: Any, given: Any) -> Any:
    return jax.tree.map(
        lambda x, has: x if has else lax.broadcast(x, [size]), given, tuple(batched)
    )
