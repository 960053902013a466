"""Compiled kernels on disk.

Numba's own `cache=True` keeps stale code when a callee in another file changes, fails at import
where no folder is writable, and shares an index that two processes can garble.

Here each kernel has one file, named by a hash of all that the compiler reads: the kernel's
bytecode, the constants that it uses from any module, and the same for each kernel that it calls.
So an edit compiles only the kernels that depend on it. A file that cannot be read or written
costs a compilation and nothing else.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import time
import zlib
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, compiler, serialize

from speedgaps_env._core.files import cache_folder, write_atomically

KEPT_VERSIONS = 4
"""The versions of one kernel that stay on disk, so that a few checkouts can share the cache."""
KEPT_DAYS = 30
"""A file that has not been used for this long is deleted."""


def _digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


# The intrinsics of this package emit machine code themselves, so their source is part of every key.
_INTRINSICS = _digest([file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))])


class KernelCache(caching.NullCache):
    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    def load_overload(self, signature: Any, context: Any) -> Any:
        path = self._path(signature)
        with contextlib.suppress(Exception):
            saved = zlib.decompress(path.read_bytes())  # zlib checks a checksum.
            with contextlib.suppress(OSError):
                os.utime(path)  # Eviction goes by the time of the last use.
            return compiler.CompileResult._rebuild(context, *pickle.loads(saved))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # Addresses are good for one process only.
            return
        path = self._path(signature)
        with contextlib.suppress(OSError):
            write_atomically(path, zlib.compress(serialize.dumps(result._reduce()), 1))
            _evict(path)

    @functools.cached_property
    def _code(self) -> tuple[str, list["KernelCache"]]:
        """A hash of the kernel's bytecode and constants, and the kernels that it calls."""
        function = self._dispatcher.py_func
        names = _names_in(function.__code__)
        used = [function.__globals__[name] for name in names if name in function.__globals__]
        used += [cell.cell_contents for cell in function.__closure__ or ()]
        values = _Values(names)
        code_hash = _digest(
            _describe_code(function.__code__, function.__doc__),
            values.describe((function.__defaults__, *used)),
            sorted(self._dispatcher.targetoptions.items()),
        )
        return code_hash, values.kernels

    def _version(self, signature: Any) -> str:
        """A hash of this kernel, of every kernel that it can reach, and of who calls whom."""
        reached = [self]
        described = []
        for kernel in reached:  # The list grows as callees are found.
            code_hash, callees = kernel._code
            reached += [callee for callee in dict.fromkeys(callees) if callee not in reached]
            described.append((code_hash, [reached.index(callee) for callee in callees]))
        return _digest(described, _field_names(signature), _INTRINSICS)

    def _path(self, signature: Any) -> Path:
        """`NAME-USE-VERSION`. Files that differ only in the last part are versions of a kernel."""
        function = self._dispatcher.py_func
        processor = self._dispatcher.targetctx.codegen().magic_tuple()
        libraries = sys.version, numba.__version__, llvmlite.__version__, np.__version__
        settings = numba.config.BOUNDSCHECK, numba.config.OPT
        place = function.__module__, function.__qualname__
        use = _digest(place, signature, processor, libraries, settings)
        folder = Path(numba.config.CACHE_DIR or cache_folder())
        return (
            folder / "kernels" / f"{function.__name__.strip('<>')}-{use}-{self._version(signature)}"
        )


def _evict(newest: Path) -> None:
    """Delete the oldest versions of the kernel just saved, and all files that are out of use."""
    last_used = {file: file.stat().st_mtime for file in newest.parent.iterdir()}
    same_use = newest.name.rpartition("-")[0]
    versions = [file for file in last_used if file.name.startswith(same_use)]
    versions.sort(key=last_used.__getitem__, reverse=True)
    oldest_kept = time.time() - KEPT_DAYS * 24 * 3600
    unused = [file for file, when in last_used.items() if when < oldest_kept]
    for file in versions[KEPT_VERSIONS:] + unused:
        file.unlink(missing_ok=True)


def _names_in(code: CodeType) -> list[str]:
    """The globals and the attributes that a function names, its inner functions included."""
    inner = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return [*code.co_names, *(name for function in inner for name in _names_in(function))]


def _describe_code(code: CodeType, docstring: str | None = None) -> Any:
    """Bytecode without its line numbers and its docstring."""
    constants = [
        _describe_code(constant) if isinstance(constant, CodeType) else constant
        for constant in code.co_consts
    ]
    if docstring is not None:
        constants[0] = None
    variables = code.co_argcount, code.co_varnames, code.co_freevars
    return code.co_code, code.co_exceptiontable, code.co_names, variables, constants


class _Values:
    """Describes values as the compiler sees them, and collects the kernels among them.

    Of a module or a class, only the attributes in `names` count.
    """

    def __init__(self, names: list[str]) -> None:
        self.kernels: list[KernelCache] = []
        self._names = ["_fields", *names]
        self._owners: list[Any] = []

    def describe(self, value: Any) -> Any:
        if isinstance(value, ModuleType | type):
            if value in self._owners:
                return value.__name__
            self._owners.append(value)
            attributes = [vars(value)[name] for name in self._names if name in vars(value)]
            return value.__name__, self.describe(tuple(attributes))
        if isinstance(getattr(value, "_cache", None), KernelCache):
            self.kernels.append(value._cache)
            return "a kernel"
        if isinstance(value, np.ndarray | np.generic):
            return value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
        if isinstance(value, tuple):
            return getattr(value, "_fields", ()), [self.describe(item) for item in value]
        if callable(value):  # A library's function, or an intrinsic. Its repr holds an address.
            return getattr(value, "__name__", value)
        return value


def _field_names(numba_type: Any) -> Any:
    """The fields of the named tuples among a kernel's arguments, which their repr leaves out."""
    if not isinstance(numba_type, tuple | numba.types.BaseTuple):
        return None
    return getattr(numba_type, "fields", None), [_field_names(item) for item in numba_type]
