"""The decorators that compile kernels, and the few machine operations that Numba lacks.

`kernel` and `inline` functions cannot allocate. In return Numba counts no references in them, so
that passing and slicing arrays is free. Nothing in them checks an index: validate first.
They cannot call themselves, and a size that must be constant cannot be one of their arguments.
"""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from speedgaps_env._jit.compiler import Kernel

Record: TypeAlias = Any
"""One element of a structured array. Its fields are attributes, in kernels and in Python."""
Records: TypeAlias = NDArray[np.record]
Bytes: TypeAlias = NDArray[np.int8]
Flags: TypeAlias = NDArray[np.bool_]
Numbers: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]
Floats32: TypeAlias = NDArray[np.float32]

signed = cast(Callable[[Any], int], np.int64)
"""Numba computes with two unsigned fields in uint64, where 1 - 2 wraps. Convert one of them."""

CORES: int = numba.config.NUMBA_DEFAULT_NUM_THREADS
"""The cores that this process may run on."""

Function = TypeVar("Function", bound=Callable[..., Any])


def record_dtype(*fields: tuple[Any, ...], align: bool = False) -> np.dtype[Any]:
    """The type of a `Record`. Each field is a name, a type and perhaps a shape."""
    return np.dtype((np.record, list(fields)), align=align)


def keep_freed_memory() -> None:
    """Stop glibc from handing a batch's memory back to the system, only to fault it in again.

    It keeps up to twice the largest block that was ever freed, of at most 32 MiB. That saves a
    planner half its time, and training a seventh.
    """
    np.empty(30 * 2**20, np.uint8)


def kernel(function: Function) -> Function:
    """Compile on first use, keep the machine code on disk, and run without the GIL."""
    # Unless it is given, `forceinline` is inherited from the caller.
    return cast(Function, Kernel(function, {}, {"nogil": True, "forceinline": False}))


def inline(function: Function) -> Function:
    """A kernel that is merged into the kernels that call it."""
    return cast(Function, Kernel(function, {}, {"forceinline": True}))


def named_for(owner: str) -> Callable[[Function], Function]:
    """A decorator that keeps the machine code of one owner's closure apart from another's."""

    def rename(function: Function) -> Function:
        function.__qualname__ = f"{owner}.{function.__name__}"
        return function

    return rename


def specialise(function: Callable[..., Any], *args: Any) -> Callable[..., Any]:
    """A kernel's machine code for the types of `args`. Calls to it skip Numba's type check."""
    return cast(Any, function).compile(tuple(map(numba.typeof, args)))


@inline
def clear(values: Any) -> None:
    """`values[:] = 0`, which as a plain loop compiles to one `memset`."""
    for i in range(len(values)):
        values[i] = 0


@intrinsic
def lowest_bit(context: Any, bits: Any) -> Any:
    """The index of the lowest set bit of an int64 that is not 0."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return numba.int64(numba.int64), generate


@intrinsic
def count_bits(context: Any, bits: Any) -> Any:
    """The number of set bits of an int64."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return numba.int64(numba.int64), generate


@intrinsic(prefer_literal=True)
def stack_bytes(context: Any, size: Any) -> Any:
    """An unset `(size,) int8` array on the stack, for a constant `size`. Never return it."""
    return on_the_stack(numba.int8, size, size)


@intrinsic(prefer_literal=True)
def stack_array(context: Any, size: Any, dtype: Any) -> Any:
    """`stack_bytes` for any NumPy `dtype`."""
    return on_the_stack(dtype.dtype, size, size, dtype)


def on_the_stack(item: Any, size: Any, *argument_types: Any) -> Any:
    """The signature and the code of an intrinsic that gives an array of `size` items."""
    if not isinstance(size, numba.types.IntegerLiteral):
        return None
    array_type = numba.types.Array(item, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(array_type)(context, builder)
        stored = context.get_data_type(item)
        data = cgutils.alloca_once(builder, stored, size=size.literal_value)
        length = cgutils.intp_t(size.literal_value)
        step = cgutils.intp_t(context.get_abi_sizeof(stored))
        context.populate_array(
            array, data=data, shape=[length], strides=[step], itemsize=step, meminfo=None
        )
        return array._getvalue()

    return array_type(*argument_types), generate


@intrinsic
def copy_bytes(context: Any, target: Any, source: Any, count: Any) -> Any:
    """`target[:count] = source[:count]` for contiguous bytes, in a fifth of a short loop's time."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        to = address(context, builder, target, args[0])
        of = address(context, builder, source, args[1])
        cgutils.raw_memcpy(builder, to, of, args[2], 1)

    return numba.void(target, source, numba.int64), generate


@intrinsic
def nonzero_of_16(context: Any, values: Any, start: Any) -> Any:
    """Which of the contiguous bytes `values[start : start + 16]` are not 0, as bits."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(cgutils.int8_t, 16)
        first = builder.gep(address(context, builder, values, args[0]), [args[1]])
        loaded = builder.load(builder.bitcast(first, vector.as_pointer()), align=1)
        flags = builder.icmp_unsigned("!=", loaded, vector(None))
        return builder.zext(builder.bitcast(flags, ir.IntType(16)), ir.IntType(64))

    return numba.int64(values, numba.int64), generate


@intrinsic(prefer_literal=True)
def add_scaled(context: Any, target: Any, source: Any, scale: Any, width: Any) -> Any:
    """`target[:width] += scale * source[:width]` for contiguous float32, and a constant `width`.

    It uses SIMD registers, which Numba does only for long loops.
    """
    return _scaled_addition(target, source, width, flags=[])


@intrinsic(prefer_literal=True)
def add_scaled_fused(context: Any, target: Any, source: Any, scale: Any, width: Any) -> Any:
    """`add_scaled` by fused multiply-adds. It is quicker, and rounds as the processor does."""
    return _scaled_addition(target, source, width, flags=["contract"])


def _scaled_addition(target: Any, source: Any, width: Any, flags: list[str]) -> Any:
    if not isinstance(width, numba.types.IntegerLiteral):
        return None
    vector = ir.VectorType(ir.FloatType(), width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        to = builder.bitcast(address(context, builder, target, args[0]), vector.as_pointer())
        of = builder.bitcast(address(context, builder, source, args[1]), vector.as_pointer())
        in_first_lane = builder.insert_element(vector(None), args[2], cgutils.int32_t(0))
        zeros = ir.VectorType(cgutils.int32_t, vector.count)(None)
        in_every_lane = builder.shuffle_vector(in_first_lane, in_first_lane, zeros)
        scaled = builder.fmul(in_every_lane, builder.load(of, align=4), flags=flags)
        builder.store(builder.fadd(builder.load(to, align=4), scaled, flags=flags), to, align=4)

    return numba.void(target, source, numba.float32, width), generate


def address(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    """The pointer to an array's first item, within an intrinsic."""
    return context.make_array(array_type)(context, builder, array).data
