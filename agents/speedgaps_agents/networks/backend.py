"""What NumPy and torch spell differently, so that each network is written once for both."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from speedgaps_env._jit import Floats32, add_scaled_fused, clear, kernel, stack_array

Array = Any
"""A NumPy array or a torch tensor, whichever the backend holds."""
Indices = NDArray[np.int32]

RULED_OUT = -1e8
"""The logit of an action that the network does not consider."""

# `_add_products` keeps a tile of its result in the processor's registers.
_TILE_ROWS = 6
_TILE_COLUMNS = 16
_TILE_SIZE = _TILE_ROWS * _TILE_COLUMNS


@dataclass(frozen=True)
class Lookup:
    """Which rows to read from a table of `size` rows."""

    rows: Indices
    size: int

    @cached_property
    def readers(self) -> tuple[Indices, Indices]:
        """The positions in `rows`, grouped by the row that they read, and where groups start."""
        order = np.empty_like(self.rows)
        starts = np.zeros(self.size + 1, np.int32)
        _counting_sort(self.rows, order, starts)
        return order, starts[:-1]


class Backend(Protocol):
    """The operations that the networks are made of. A weight matrix is `(outputs, inputs)`."""

    @property
    def namespace(self) -> Any:
        """`numpy` or `torch`, for what they spell alike."""

    def array(self, values: NDArray[Any]) -> Array:
        """`values` as the backend's floats."""

    def indices(self, values: NDArray[Any]) -> Array:
        """`values` as the backend's int64."""

    def linear(self, rows: Array, weight: Array, onto: Array = None) -> Array:
        """`onto + rows @ weight.T`. It may overwrite `onto`."""

    def gathered_linear(self, table: Array, lookup: Lookup, weight: Array, onto: Array) -> Array:
        """`linear` of the gathered rows, laid side by side to make one row for each of `onto`."""

    def relu(self, rows: Array) -> Array:
        """`maximum(rows, 0)`. It may overwrite `rows`."""

    def multi_hot(self, columns: Array, size: int) -> Array:
        """Rows of `size` zeros, each with ones in its `columns`."""

    def take(self, table: Array, indices: Array) -> Array:
        """`table[indices]`, for indices that the backend already holds."""

    def pick(self, rows: Array, columns: Array) -> Array:
        """`rows[i, columns[i]]` for each row."""

    def gather(self, table: Array, lookup: Lookup) -> Array:
        """`table[lookup.rows]`."""

    def total(self, rows: Array, lookup: Lookup) -> Array:
        """The transpose of `gather`: for each row of the table, the sum of its readers."""

    def spread(self, logits: Array, choices: NDArray[np.bool_]) -> Array:
        """An array of the shape of `choices`: `logits` where it is true, and else RULED_OUT."""


@dataclass(frozen=True)
class NumPy:
    """The backend that plays. Its weight matrices must be in Fortran order."""

    dtype: type[np.floating]
    namespace = np

    def array(self, values: NDArray[Any]) -> Array:
        return values.astype(self.dtype, copy=False)

    def indices(self, values: NDArray[Any]) -> Array:
        return values.astype(np.int64, copy=False)

    def linear(self, rows: Array, weight: Array, onto: Array = None) -> Array:
        if onto is None:
            return rows @ weight.T
        if self._fills_tiles(weight):
            _add_products(onto, rows, np.arange(len(rows), dtype=np.int32), weight.T)
        else:
            onto += rows @ weight.T
        return onto

    def gathered_linear(self, table: Array, lookup: Lookup, weight: Array, onto: Array) -> Array:
        if self._fills_tiles(weight):
            _add_products(onto, table, lookup.rows, weight.T)
        else:
            onto += self.gather(table, lookup).reshape(len(onto), -1) @ weight.T
        return onto

    def relu(self, rows: Array) -> Array:
        numbers = rows.reshape(-1)
        _clip_at_zero(numbers)  # It takes a fifth of the time of `np.maximum`.
        return numbers.reshape(rows.shape)

    def multi_hot(self, columns: Array, size: int) -> Array:
        rows = np.zeros((len(columns), size), self.dtype)
        np.put_along_axis(rows, columns, 1, axis=1)
        return rows

    def take(self, table: Array, indices: Array) -> Array:
        return table.take(indices, axis=0)

    def pick(self, rows: Array, columns: Array) -> Array:
        return np.take_along_axis(rows, columns, axis=1)

    def gather(self, table: Array, lookup: Lookup) -> Array:
        return table.take(lookup.rows, axis=0)

    def total(self, rows: Array, lookup: Lookup) -> Array:
        table = np.zeros((lookup.size, rows.shape[1]), rows.dtype)
        _add_rows(table, lookup.rows, rows)
        return table

    def spread(self, logits: Array, choices: NDArray[np.bool_]) -> Array:
        spread = np.full(choices.shape, RULED_OUT, logits.dtype)
        spread[choices] = logits
        return spread

    def _fills_tiles(self, weight: Array) -> bool:
        return self.dtype == np.float32 and len(weight) % _TILE_COLUMNS == 0


@kernel
def _add_products(out: Floats32, table: Floats32, indices: Indices, weights: Floats32) -> None:
    """`out += table[indices].reshape(len(out), -1) @ weights`, with no array in between.

    Our matrices are narrow, so NumPy's copies take half as long as its multiplication.
    """
    height, width = out.shape
    size = table.shape[1]
    parts = len(weights) // size
    sums = stack_array(_TILE_SIZE, np.float32)
    sources = stack_array(_TILE_ROWS, np.uint64)  # Unsigned: no test for an index below 0.
    for top in range(0, height, _TILE_ROWS):
        for left in range(np.uint64(0), np.uint64(width), np.uint64(_TILE_COLUMNS)):
            clear(sums)
            for part in range(parts):
                for row in range(_TILE_ROWS):
                    sources[row] = indices[min(top + row, height - 1) * parts + part]
                for column in range(np.uint64(size)):
                    factors = weights[np.uint64(part * size) + column, left:]
                    for row in range(_TILE_ROWS):
                        total = sums[row * _TILE_COLUMNS :]
                        add_scaled_fused(total, factors, table[sources[row], column], _TILE_COLUMNS)
            for row in range(_TILE_ROWS):
                if top + row < height:
                    total = sums[row * _TILE_COLUMNS :]
                    add_scaled_fused(out[top + row, left:], total, 1, _TILE_COLUMNS)


@kernel
def _clip_at_zero(values: NDArray[Any]) -> None:
    for i in range(len(values)):
        values[i] *= values[i] > 0  # An `if` compiles to a masked store, which is slow.


@kernel
def _add_rows(table: NDArray[Any], indices: Indices, rows: NDArray[Any]) -> None:
    for i in range(len(indices)):
        total, row = table[indices[i]], rows[i]
        for column in range(len(row)):
            total[column] += row[column]


@kernel
def _counting_sort(rows: Indices, order: Indices, starts: Indices) -> None:
    for row in rows:
        starts[row] += 1
    for row in range(1, len(starts)):
        starts[row] += starts[row - 1]
    for position in range(len(rows) - 1, -1, -1):
        starts[rows[position]] -= 1
        order[starts[rows[position]]] = position
