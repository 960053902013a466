"""Numba's compiler, set up so that a first run compiles no more than it must.

Left to itself, Numba gives every function that a kernel calls a Python wrapper and machine code of
its own, and compiles the function once more for each constant that is passed to it. Here only a
kernel that Python calls gets a wrapper and machine code. What the kernel calls stops at LLVM's IR,
and is merged into the kernel.
"""

import contextlib
import functools
import multiprocessing
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numba
from numba.core import codegen, compiler, event, registry
from numba.core.compiler_lock import global_compiler_lock

from speedgaps_env._jit.cache import KernelCache

_OPTIONS = {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}

if hasattr(os, "register_at_fork"):  # A child must not inherit the compiler in mid-work.
    _release = global_compiler_lock.release
    os.register_at_fork(
        before=global_compiler_lock.acquire, after_in_parent=_release, after_in_child=_release
    )


class Kernel(registry.CPUDispatcher):
    """A compiled function as Python calls it. Its machine code is kept on disk."""

    def __init__(self, function: Callable[..., Any], types: Any, options: dict[str, Any]) -> None:
        # These are the arguments of Numba's own class, because unpickling passes them.
        super().__init__(function, types, _OPTIONS | options, _KernelCompiler)
        self._cache = KernelCache(self)

    def compile(self, signature: Any) -> Any:
        with _jit_enabled():
            return super().compile(signature)

    @property
    def _numba_type_(self) -> Any:
        """What another kernel sees when it names this one."""
        return numba.types.Dispatcher(self._callee)

    @functools.cached_property
    def _callee(self) -> "_Callee":
        return _Callee(self.py_func, {}, self.targetoptions, _CalleeCompiler)


class _Callee(registry.CPUDispatcher):
    """The same function as other kernels call it. It has no machine code of its own."""

    def get_call_template(self, args: Any, keywords: Any) -> Any:
        return super().get_call_template(tuple(map(numba.types.unliteral, args)), keywords)

    def add_overload(self, result: Any) -> None:
        # Numba finds a callee by its entry point. There is none, so its description stands in.
        self.overloads[result.signature.args] = result._replace(entry_point=result.fndesc)
        self.targetctx.insert_user_function(result.fndesc, result.fndesc, [result.library])


class _CalleeLibrary(codegen.JITCodeLibrary):
    """Optimised, but never made machine code. Unoptimised callees make a step 5% slower."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _CalleeCompiler(compiler.Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.flags.no_cpython_wrapper = self.state.flags.no_compile = True
        self.state.library = _CalleeLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _KernelCompiler(compiler.Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        _announce_compiling()
        return super().compile_extra(function)


@functools.cache
def _announce_compiling() -> None:
    """Tell a person at a terminal why nothing moves. Pipes, logs and workers stay quiet."""
    on_terminal = hasattr(sys.stderr, "isatty") and sys.stderr.isatty()
    if on_terminal and multiprocessing.parent_process() is None:
        from tqdm import tqdm  # It writes above any progress bar.

        tqdm.write("speedgaps: compiling, once. Later runs will not wait for this.", sys.stderr)


@contextlib.contextmanager
def _jit_enabled() -> Iterator[None]:
    """NUMBA_DISABLE_JIT is for the user's own code. Kernels cannot run as Python."""
    with global_compiler_lock:
        disabled = numba.config.DISABLE_JIT
        numba.config.DISABLE_JIT = 0
        try:
            yield
        finally:
            numba.config.DISABLE_JIT = disabled


class _CompileTimer(event.Listener):
    """Adds up the processor time in which Numba holds its compiler's lock, which may be nested."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._depth = 0

    def on_start(self, _: Any) -> None:
        self._depth += 1
        if self._depth == 1:
            self._started = time.process_time()

    def on_end(self, _: Any) -> None:
        self._depth -= 1
        if self._depth == 0:
            self.seconds += time.process_time() - self._started


_TIMER = _CompileTimer()
event.register("numba:compiler_lock", _TIMER)


def run_time() -> float:
    """`time.process_time()`, less the time that has gone into compiling or loading kernels."""
    return time.process_time() - _TIMER.seconds
