"""`if` and `while` for one board, written to do well under `vmap` and `shard_map`.

Under `vmap`, `lax.cond` runs both sides for all boards, and `lax.while_loop` runs all for as long
as the slowest. An accelerator has the width for that. On a CPU, the boards that have work to do are
gathered into a small batch, worked on, and scattered back, until none is left. That takes many more
tests of a loop's condition, and on a GPU each test would wait for the host. The results are equal.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import custom_vmap

Tree = TypeVar("Tree")

# The small batch is a sixteenth of the boards, and at least 16 of them. In random play one board
# in 20 shuffles at a step, and one in 45 is dealt.
_SHARE = 16
_FEWEST = 16


def when(needed: Array, change: Callable[..., Tree], tree: Tree, *more: Any) -> Tree:
    """`change(tree, *more) if needed else tree`. `change` closes over no traced value."""

    def once(tree: Tree, *more: Any) -> tuple[Array, Tree]:
        return jnp.array(False), change(tree, *more)

    def select(needed: Array, tree: Tree, more: Any) -> Tree:
        return jax.tree.map(partial(jnp.where, needed), change(tree, *more), tree)

    given = vary_alike((needed, tree, more))
    return lax.platform_dependent(*given, cpu=partial(_gathering_loop, once), default=select)


def repeat(needed: Array, body: Callable[..., tuple[Array, Tree]], tree: Tree, *more: Any) -> Tree:
    """`while needed: needed, tree = body(tree, *more)`. `body` closes over no traced value."""
    given = vary_alike((needed, tree, more))
    return lax.platform_dependent(
        *given, cpu=partial(_gathering_loop, body), default=partial(_plain_loop, body)
    )


def vary_alike(tree: Tree) -> Tree:
    """Under `shard_map`, mark each leaf as varying over every mesh axis that any leaf varies over.

    A loop's carry must keep its type, and a constant does not have the type of a board's data.
    """

    def axes_of(leaf: Any) -> frozenset[str]:
        return jax.typeof(leaf).manual_axis_type.varying

    axes = frozenset().union(*map(axes_of, jax.tree.leaves(tree)))
    return jax.tree.map(
        lambda leaf: lax.pcast(leaf, tuple(sorted(axes - axes_of(leaf))), to="varying"), tree
    )


def _plain_loop(body: Callable[..., Any], needed: Array, tree: Tree, more: Any) -> Tree:
    def go_on(carry: tuple[Array, Tree]) -> tuple[Array, Tree]:
        return vary_alike((body(carry[1], *more), carry))[0]

    return lax.while_loop(lambda carry: carry[0], go_on, (needed, tree))[1]


def _gathering_loop(body: Callable[..., Any], needed: Array, tree: Tree, more: Any) -> Tree:
    """`_plain_loop`, with a rule for `vmap` that works only on the boards that need it."""

    @custom_vmap
    def one(needed: Array, tree: Tree, more: Any) -> Tree:
        return _plain_loop(body, needed, tree, more)

    @custom_vmap
    def many(needed: Array, trees: Tree, more: Any) -> Tree:
        boards = len(needed)
        at_once = min(boards, max(boards // _SHARE, _FEWEST))

        def work_on_some(carry: tuple[Array, Tree]) -> tuple[Array, Tree]:
            needed, trees = carry
            is_needed, rows = lax.top_k(jnp.float32(needed), at_once)
            some = jax.tree.map(lambda x: x.at[rows].get(mode="clip"), (trees, *more))
            done = jax.vmap(body)(*some)
            rows = jnp.where(is_needed > 0, rows, boards)  # The others only filled the batch.
            return jax.tree.map(lambda x, new: x.at[rows].set(new, mode="drop"), carry, done)

        return lax.while_loop(lambda carry: carry[0].any(), work_on_some, (needed, trees))[1]

    @one.def_vmap
    def _(size: int, batched: Any, *given: Any) -> tuple[Tree, Any]:
        trees = many(*_all_batched(size, batched, given))
        return trees, jax.tree.map(lambda _: True, trees)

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
        lambda x, is_batched: x if is_batched else lax.broadcast(x, [size]), given, tuple(batched)
    )
