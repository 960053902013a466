import functools
import json
import multiprocessing
import subprocess
import sys

import gymnasium
import pytest

from tests.env.support import assert_same, both_games, midgame

# From Python 3.12 on, any fork of a process with threads gets this warning.
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")

NEW_PROCESS = """
import json, sys
import gymnasium

env = gymnasium.make("speedgaps_env:" + sys.argv[1]).unwrapped
env.reset(options={"deal": 5})
for _ in range(60):
    env.step(env.action_masks().argmax())
compiled = bool(env.game.engine.step_one.stats.cache_misses)
print(json.dumps([env.position(), compiled, list(sys.modules)]))
"""


@pytest.mark.parametrize(
    ("env_id", "other"), [("BlueMoon-v0", "klondike"), ("Klondike-v0", "gaps")]
)
def test_a_new_process_deals_the_same_cards_and_loads_no_more_than_it_needs(env_id, other):
    env = midgame(env_id, deal=5, steps=0)
    for _ in range(60):
        env.step(env.action_masks().argmax())
    command = [sys.executable, "-W", "error", "-c", NEW_PROCESS, env_id]
    position, compiled, modules = json.loads(subprocess.check_output(command))
    assert position == env.position()
    assert not compiled
    unused = {f"speedgaps_env.{other}", "speedgaps_agents", "charset_normalizer", "torch", "pygame"}
    assert not unused & set(modules)


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_an_id_works_in_a_worker_after_the_parent_has_stepped(method):
    native = gymnasium.make_vec("SpeedGaps-v0", 1)
    first = native.reset(seed=[3])
    actions = first[1]["action_mask"].argmax(axis=1)
    second = native.step(actions)
    maker = functools.partial(gymnasium.make, "speedgaps_env:SpeedGaps-v0")
    workers = gymnasium.vector.AsyncVectorEnv([maker], context=method)
    try:
        assert_same((workers.reset(seed=3), workers.step(actions)), (first, second))
    finally:
        workers.close()


@both_games
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_threads_are_safe_across_a_fork(env_id):
    envs = gymnasium.make_vec(env_id, 4096, num_threads=2, observation="cards")
    envs.reset(seed=0)

    def step():
        return envs.step(envs.action_masks().argmax(axis=1))

    step()
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(step()), daemon=True)
    child.start()
    sender.close()
    assert receiver.poll(120), "the child hangs"
    assert_same(receiver.recv(), step())
    child.join()
    assert child.exitcode == 0
