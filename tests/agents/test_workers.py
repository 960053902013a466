import gc
import itertools
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import textwrap
import time
import types
from pathlib import Path

import pytest

from speedgaps_agents.workers import ATTEMPTS, MAX_WORKERS, TASKS_PER_WORKER, Workers
from speedgaps_env import InputError, PositionError
from speedgaps_env.errors import MissingExtraError

# The tasks' functions are local: a worker cannot import this module, and they travel by value.


@pytest.fixture(scope="module")
def two():
    return Workers(2)


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


def test_one_worker_is_this_process():
    assert list(Workers().map(lambda _: os.getpid(), range(2))) == [os.getpid()] * 2


def test_results_come_in_order_although_the_first_task_ends_last(two, tmp_path):
    def square(task):
        while task == 0 and not (tmp_path / "3").exists():
            time.sleep(0.01)
        (tmp_path / str(task)).touch()
        return task * task

    assert list(two.map(square, range(20))) == [task * task for task in range(20)]


def test_an_unordered_map_does_not_wait_behind_a_slow_task(two, tmp_path):
    def square(task):
        while task == 0 and not (tmp_path / "go").exists():
            time.sleep(0.01)
        return task * task

    results = two.map_unordered(square, range(20))
    assert dict(itertools.islice(results, 19)) == {task: task * task for task in range(1, 20)}
    (tmp_path / "go").touch()
    assert list(results) == [(0, 0)]
    assert list(Workers().map_unordered(abs, [-5, -6])) == [(0, 5), (1, 6)]


def test_a_workers_argument_may_be_a_number_or_none(two):
    assert [Workers.of(None), Workers.of(3)] == [Workers(1), Workers(3)]
    assert Workers.of(two) is two
    for wrong in "auto", 2.0, True, 0:
        with pytest.raises(InputError, match="workers must be"):
            Workers.of(wrong)


def test_later_maps_use_the_same_processes(two):
    pids = {pid for _ in range(5) for pid in two.map(lambda _: os.getpid(), range(8))}
    assert len(pids) <= 2
    assert os.getpid() not in pids


def test_no_tasks_give_no_results(two):
    assert list(two.map(abs, [])) == []


def test_a_map_can_read_another_on_the_same_workers(two):
    assert list(two.map(str, two.map(abs, [-2, -1]))) == ["2", "1"]


def test_tasks_and_results_may_be_larger_than_a_pipe(two):
    tasks = [bytes([n]) * 3_000_000 for n in range(3)]
    assert list(two.map(lambda task: task * 2, tasks)) == [task * 2 for task in tasks]


def test_workers_follow_our_folder_and_import_path(two, tmp_path, monkeypatch):
    list(two.map(abs, range(8)))
    (tmp_path / "late_module.py").write_text("ANSWER = 42")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    found = two.map(lambda name: (Path.cwd(), __import__(name).ANSWER), ["late_module"])
    assert list(found) == [(tmp_path, 42)]


def test_what_a_task_prints_does_not_garble_its_result(two):
    assert list(two.map(lambda text: os.write(1, text), [b"noise\n"])) == [6]


def test_a_users_mistake_arrives_as_itself_and_in_its_turn(two):
    def read(task):
        if task == 2:
            raise PositionError("line 2: no such card")
        return task

    results = two.map(read, range(3))
    assert [next(results), next(results)] == [0, 1]
    with pytest.raises(PositionError, match=r"^line 2: no such card$") as caught:
        next(results)
    assert "in read" in str(caught.value.__cause__)


def test_an_error_that_cannot_be_unpickled_keeps_its_name_and_message(two):
    class Awkward(Exception):
        def __init__(self, first, second):
            super().__init__(f"{first} and {second}")

    def fail(_):
        raise Awkward(1, 2)

    with pytest.raises(RuntimeError, match="Awkward: 1 and 2"):
        list(two.map(fail, [0]))


def test_a_module_that_workers_lack_is_named(two, monkeypatch):
    module = types.ModuleType("only_here")
    monkeypatch.setitem(sys.modules, "only_here", module)
    with pytest.raises(InputError, match="cannot import only_here"):
        list(two.map(str, [module]))


def test_a_map_reads_only_a_few_tasks_ahead(two):
    endless = itertools.count()
    results = two.map(abs, endless)
    assert [next(results) for _ in range(3)] == [0, 1, 2]
    assert next(endless) <= 2 + 2 * TASKS_PER_WORKER


def test_a_dead_workers_task_is_redone_and_no_other(two, tmp_path):
    log = tmp_path / "log"

    def die_once(task):
        with log.open("a") as file:
            file.write(str(task))
        if task == 1 and log.read_text().count("1") == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        while task == 0 and log.read_text().count("1") < 2:  # In flight when its neighbour dies.
            time.sleep(0.01)
        return task

    assert list(two.map(die_once, range(4))) == [0, 1, 2, 3]
    assert sorted(log.read_text()) == list("01123")


def test_a_task_that_kills_every_worker_is_given_up(two, tmp_path):
    def die(_):
        (tmp_path / str(os.getpid())).touch()
        os._exit(7)

    with pytest.raises(ChildProcessError, match=r"died 3 times.*EXIT\(7\)"):
        list(two.map(die, [0]))
    assert len(list(tmp_path.iterdir())) == ATTEMPTS


def test_a_task_that_ignores_the_request_to_stop_is_killed(two, tmp_path, monkeypatch):
    def deaf(task):
        if task:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            (tmp_path / str(os.getpid())).touch()
            time.sleep(1000)

    monkeypatch.setattr("speedgaps_agents.workers.GRACE_SECONDS", 0.05)
    results = two.map(deaf, [False, True])
    next(results)
    eventually(lambda: any(tmp_path.iterdir()))
    results.close()
    eventually(lambda: not is_running(next(tmp_path.iterdir()).name))
    assert list(two.map(abs, [-1])) == [1]


def test_the_processes_end_with_their_object():
    workers = Workers(2)
    (pid,) = workers.map(lambda _: os.getpid(), [0])
    assert is_running(pid)
    del workers
    gc.collect()
    assert not is_running(pid)


def test_a_pickled_copy_is_equal(two):
    list(two.map(abs, [0]))
    assert pickle.loads(pickle.dumps(two)) == two


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_a_forked_copy_starts_its_own_processes_even_in_a_daemon(two):
    def check():
        assert list(two.map(lambda _: os.getppid(), [0])) == [os.getpid()]

    list(two.map(abs, [0]))
    child = multiprocessing.get_context("fork").Process(target=check, daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0


UNGUARDED_SCRIPT = """
    import os, pathlib, signal, sys, time
    from speedgaps_agents.workers import Workers

    def train(seed):
        def save(*_):
            pathlib.Path(f"{seed}.saved").touch()
            raise KeyboardInterrupt

        signal.signal(signal.SIGTERM, save)
        pathlib.Path(f"{os.getpid()}.pid").touch()
        time.sleep(1000)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        list(Workers(2).map(train, range(5)))
    except KeyboardInterrupt:
        sys.exit(130)
"""


@pytest.mark.parametrize(("sent", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_running_tasks_save_and_end_when_the_program_is_stopped(tmp_path, sent, code):
    command = [sys.executable, "-c", textwrap.dedent(UNGUARDED_SCRIPT)]
    with subprocess.Popen(
        command, cwd=tmp_path, stderr=subprocess.PIPE, start_new_session=True
    ) as program:
        try:
            eventually(lambda: len(list(tmp_path.glob("*.pid"))) == 2)
        finally:
            # Ctrl-C reaches the whole group.
            (os.killpg if sent == signal.SIGINT else os.kill)(program.pid, sent)
        assert program.communicate(timeout=120) == (None, b"")
    assert program.returncode == code
    eventually(lambda: not any(is_running(path.stem) for path in tmp_path.glob("*.pid")))
    assert sorted(path.stem for path in tmp_path.glob("*.saved")) == ["0", "1"]


def test_a_program_that_ends_in_the_middle_of_a_map_does_not_wait_for_it():
    script = """
        import time
        from speedgaps_agents.workers import Workers

        results = Workers(2).map(time.sleep, [0, 1000, 1000, 1000])
        next(results)
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    finished = subprocess.run(command, capture_output=True, timeout=120)
    assert (finished.returncode, finished.stderr) == (0, b"")


@pytest.mark.parametrize("count", [0, -1, MAX_WORKERS + 1, 1.5, True, "2"])
def test_the_number_of_workers_has_limits(count):
    with pytest.raises(InputError, match="workers must be a whole number from 1 to 256"):
        Workers(count)


@pytest.mark.parametrize("address", ["", "local", "head", "head:99999", "ray://head:10001", 6379])
def test_a_ray_address_names_a_running_cluster(address):
    with pytest.raises(InputError, match="HOST:PORT or 'auto'"):
        Workers(ray=address)


def test_workers_and_a_cluster_exclude_each_other():
    with pytest.raises(InputError, match="not both"):
        Workers(2, "auto")


def test_without_ray_the_message_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(MissingExtraError, match=r"\.\[ray\]"):
        list(Workers(ray="auto").map(abs, [0]))
