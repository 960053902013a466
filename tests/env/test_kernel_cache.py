import importlib
import os
import pickle
import subprocess
import sys
import time
import zlib

import numba
import pytest

from speedgaps_env._jit import cache

CALLER = """
from kernels import callee
from speedgaps_env._jit import kernel

@kernel
def total(n):
    return callee.part(n)

@kernel
def left_of(pair):
    return pair.left

def adding(offset):
    return kernel(lambda n: n + offset)
"""
CALLEE = """
import enum
from collections import namedtuple
import numpy as np
from speedgaps_env._jit import inline

OFFSET, TABLE = 100, np.array([10, 20])

Pair = namedtuple("Pair", "left right")
UNUSED = 5

class Bonus(enum.IntEnum):
    USUAL = 0

@inline
def part(n, scale=1):
    "A docstring."
    return OFFSET + scale * TABLE[n] + Bonus.USUAL.value + 1
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """`run(callee)` imports a kernel afresh. It returns its result and whether it was compiled."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    numba.config.reload_config()
    (tmp_path / "kernels").mkdir()
    for name, source in {"__init__": "", "caller": CALLER, "callee": CALLEE}.items():
        (tmp_path / f"kernels/{name}.py").write_text(source)

    def run(callee=CALLEE, then=CALLEE, pick=lambda module: module.total, give=lambda module: 1):
        (tmp_path / "kernels/callee.py").write_text(callee)
        module = importlib.import_module("kernels.caller")
        function = pick(module)
        if then is not CALLEE:
            (tmp_path / "kernels/callee.py").write_text(then)
        result = function(give(module))
        del sys.modules["kernels"], sys.modules["kernels.caller"], sys.modules["kernels.callee"]
        return result, bool(function.stats.cache_misses)

    yield run
    monkeypatch.undo()
    numba.config.reload_config()


def test_a_kernel_is_compiled_once(run):
    assert [run(), run()] == [(121, True), (121, False)]


@pytest.mark.parametrize(
    ("old", "new", "result"),
    [
        ("+ 1", "- 1", 119),
        ("100", "200", 221),
        ("20]", "30]", 131),
        ("scale=1", "scale=2", 141),
        ("USUAL = 0", "USUAL = 5", 126),
    ],
)
def test_an_edit_to_a_callee_in_another_file_is_noticed(run, old, new, result):
    assert [run(), run(CALLEE.replace(old, new))] == [(121, True), (result, True)]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("A docstring.", "Another."),
        ("UNUSED = 5", "UNUSED = 6"),
        ("@inline", "\n# Moved.\n@inline"),
    ],
)
def test_an_edit_that_a_kernel_does_not_depend_on_compiles_nothing(run, old, new):
    assert [run(), run(CALLEE.replace(old, new))] == [(121, True), (121, False)]


def test_swapped_fields_of_an_argument_are_noticed(run):
    call = {"pick": lambda module: module.left_of, "give": lambda module: module.callee.Pair(1, 2)}
    swapped = CALLEE.replace("left right", "right left")
    assert [run(**call), run(swapped, **call)] == [(1, True), (2, True)]


def test_only_the_latest_versions_of_a_kernel_are_kept(run, tmp_path):
    edits = [CALLEE.replace("100", str(n)) for n in range(cache.KEPT_VERSIONS + 2)]
    for edited in edits:
        run(edited)
    assert len([*tmp_path.rglob("total-*")]) == cache.KEPT_VERSIONS
    assert [run(edits[-1])[1], run(edits[0])[1]] == [False, True]


def test_a_file_that_is_out_of_use_is_deleted(run, tmp_path):
    run()
    run(pick=lambda module: module.callee.part)
    long_ago = time.time() - (cache.KEPT_DAYS + 1) * 24 * 3600
    for path in (tmp_path / "cache" / "kernels").iterdir():
        os.utime(path, (long_ago, long_ago))
    run()  # It loads `total`, which holds the code of `part`.
    run(pick=lambda module: module.adding(1))
    kept = {path.name.split("-")[0] for path in (tmp_path / "cache" / "kernels").iterdir()}
    assert kept == {"total", "lambda"}


def test_an_edit_while_a_program_runs_leaves_no_stale_code(run):
    edited = CALLEE.replace("100", "200")
    assert [run(then=edited), run(edited)] == [(121, True), (221, True)]


def test_closures_of_one_function_are_kept_apart(run):
    found = [run(pick=lambda module, n=n: module.adding(n)) for n in (1, 2, 1)]
    assert found == [(2, True), (3, True), (2, False)]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-9],
        lambda data: data[:99] + data[:98:-1],
        lambda data: zlib.compress(b"no pickle"),
        lambda data: zlib.compress(pickle.dumps((1, 2))),
    ],
)
def test_a_corrupt_file_costs_one_compilation(run, tmp_path, damage):
    run()
    for path in (tmp_path / "cache" / "kernels").iterdir():
        path.write_bytes(damage(path.read_bytes()))
    assert [run(), run()] == [(121, True), (121, False)]


def test_kernels_work_where_nothing_can_be_written(run, tmp_path):
    (tmp_path / "cache").write_text("A file is in the way, which stops even root.")
    assert [run(), run()] == [(121, True)] * 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_only_a_terminal_is_told_of_a_compilation_and_only_once(run, tmp_path, capsys):
    code = "import kernels.caller as c; c.total(1); c.adding(1)(1)"
    command = [sys.executable, "-B", "-c", code]

    def said_on_a_terminal():
        ours, theirs = os.openpty()
        subprocess.run(command, cwd=tmp_path, stderr=theirs, check=True)
        os.write(theirs, b"The end")
        said = os.read(ours, 4096)
        os.close(ours)
        os.close(theirs)
        return said.count(b"compiling, once")

    assert [said_on_a_terminal(), said_on_a_terminal()] == [1, 0]
    assert run(pick=lambda module: module.adding(5))[1]
    assert capsys.readouterr().err == ""


def test_two_processes_can_fill_one_cache(run, tmp_path):
    # Each waits for a line, so that both compile at the same moment.
    code = "import kernels.caller as c; print(flush=True); input(); print(c.total(1))"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [sys.executable, "-B", "-c", code]
    both = [subprocess.Popen(command, cwd=tmp_path, **pipes) for _ in range(2)]
    for process in both:
        process.stdout.readline()
    for process in both:
        os.write(process.stdin.fileno(), b"\n")
    assert [process.communicate()[0].strip() for process in both] == [b"121"] * 2
    assert run() == (121, False)
    assert not [*tmp_path.rglob("*.tmp")]
