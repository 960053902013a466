"""Forks, and Numba's switch for debugging."""

import multiprocessing
import os
import subprocess
import sys
import threading

import pytest
from numba.core.compiler_lock import global_compiler_lock

from speedgaps_agents import Oracle, Solver
from speedgaps_env._jit import kernel
from tests.env.support import midgame


def forked_while_held(lock, ask, seconds=None):
    """The exit code of a child that is forked while another thread is inside."""
    inside, done = threading.Event(), threading.Event()

    def hold():
        with lock:
            inside.set()
            done.wait(seconds)

    threading.Thread(target=hold).start()
    inside.wait()
    child = multiprocessing.get_context("fork").Process(target=ask)
    child.start()
    child.join(60)
    child.kill()
    done.set()
    return child.exitcode


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_that_is_forked_during_a_search_or_a_compilation_works():
    gaps, klondike = midgame("SpeedGaps-v0"), midgame("Klondike-v0")
    oracle, solver, board = Oracle.for_env(gaps), Solver.for_env(klondike), gaps.reset(seed=0)[0]
    asks = lambda: oracle.action_values(board), lambda: solver.solve(klondike.get_state())
    for ask in asks:
        ask()
    [valuer] = oracle._valuers.values()
    assert forked_while_held(valuer._search._lock, asks[0]) == 0
    assert forked_while_held(solver._lock, asks[1]) == 0
    assert forked_while_held(global_compiler_lock, kernel(lambda: 1), seconds=0.1) == 0


def test_numba_disable_jit_leaves_the_users_code_in_python_and_ours_compiled(tmp_path):
    code = """
import gymnasium, numba, numpy as np
from speedgaps_env import ActionSampler
env = gymnasium.make("SpeedGaps-v0")
env.step(ActionSampler(0)(env.reset(seed=0)[1]["action_mask"][None])[0])
print(type(numba.njit(lambda: 1)).__name__)
"""
    settings = os.environ | {"NUMBA_DISABLE_JIT": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    ran = subprocess.run([sys.executable, "-c", code], env=settings, capture_output=True, text=True)
    assert (ran.stdout, ran.stderr) == ("function\n", "")
