"""A real Ray cluster of two nodes, which cannot see the folder that the driver works in."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import ray

from speedgaps_agents import cli
from speedgaps_agents.workers import ATTEMPTS, Workers
from speedgaps_env import InputError, PositionError
from tests.heavy.support import ENVIRONMENT, ROOT, run

pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")  # Ray leaves files open.


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    return tmp_path_factory.mktemp("driver")


@pytest.fixture(scope="module")
def workers(private):
    hide = "unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', private
    command = *hide, sys.executable, Path(__file__).with_name("two_nodes.py")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd="/", env=os.environ | ENVIRONMENT, **pipes) as nodes:
        address = nodes.stdout.readline().strip()
        assert address, "the cluster did not start: see the captured standard error"
        yield Workers(ray=address)
        ray.shutdown()


@pytest.fixture
def both_ways(workers, private, monkeypatch):
    """Run a command here and on the cluster. Gives the two paths that it was told to write."""
    monkeypatch.chdir(private)

    def run_twice(command, option):
        paths = [Path(f"{command.split()[0]}-{where}") for where in ("here", "cluster")]
        cli.main([*command.split(), option, str(paths[0])])
        cli.main([*command.split(), option, str(paths[1]), "--ray", workers.ray])
        return paths

    return run_twice


def test_an_address_where_no_cluster_listens_is_refused(tmp_path):
    command = sys.executable, ROOT / "evaluate.py", "--agents", "random", "--ray", "127.0.0.1:1"
    refused = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert refused.stderr.startswith("error: cannot join the Ray cluster at 127.0.0.1:1")


def test_both_nodes_work_and_neither_sees_our_files(workers, private, tmp_path):
    def meet(task):
        (tmp_path / str(task)).touch()
        while len(list(tmp_path.iterdir())) < 2:
            time.sleep(0.01)
        return ray.get_runtime_context().get_node_id(), list(private.iterdir())

    (private / "ours").touch()
    nodes, seen = zip(*workers.map(meet, range(2)), strict=True)
    assert len(set(nodes)) == 2
    assert seen == ([], [])


def test_evaluation_gives_the_same_table(both_ways):
    command = "evaluate --agents random greedy oracle --games 1000 --batch-size 100"
    here, there = (json.loads(path.read_text()) for path in both_ways(command, "--json"))
    for agent in here["agents"] + there["agents"]:
        del agent["seconds"]
    assert here == there


def test_a_table_build_gives_the_same_file(both_ways):
    here, there = both_ways("table --ranks 4 --shuffles 1 --precision 0.005", "--out")
    assert here.read_bytes() == there.read_bytes()


def test_a_seed_sweep_gives_the_same_weights(both_ways):
    command = "train --seeds 2 --steps 2048 --num-envs 32 --validations 1 --validation-games 20"
    here, there = (
        [path.read_bytes() for path in sorted(folder.glob("*/weights.safetensors"))]
        for folder in both_ways(command, "--out")
    )
    assert len(set(here)) == 2
    assert here == there


def test_a_finished_run_of_a_sweep_does_not_wait_behind_a_slower_one(workers, private):
    out = private / "uneven"
    command = f"train --seeds 2 --steps 1 --validations 1 --validation-games 20 --out {out}"
    cli.main(command.split())
    slow = json.loads((out / "seed-0/config.json").read_text())
    slow["settings"]["steps"] = 500_000
    (out / "seed-0/config.json").write_text(json.dumps(slow))
    cli.main(["train", "--resume", "--out", str(out), "--ray", workers.ray])
    arrivals = sorted(out.glob("*/weights.json"), key=lambda path: path.stat().st_mtime_ns)
    assert [path.parent.name for path in arrivals] == ["seed-1", "seed-0"]


def test_a_users_mistake_arrives_as_itself(workers):
    def read(_):
        raise PositionError("line 2: no such card")

    with pytest.raises(PositionError, match=r"^line 2: no such card$"):
        list(workers.map(read, [0]))


def test_a_node_with_another_version_is_refused(workers, monkeypatch):
    monkeypatch.setattr("speedgaps_agents.workers.__version__", "0.0.0")
    with pytest.raises(InputError, match=r"every Ray node needs speedgaps 0\.0\.0, but"):
        list(Workers(ray=workers.ray).map(abs, [0]))


def test_leaving_a_map_interrupts_its_running_tasks(workers, tmp_path):
    def wait(task):
        if task:
            try:
                (tmp_path / "started").touch()
                while True:
                    time.sleep(0.01)
            finally:
                (tmp_path / "interrupted").touch()
        while not (tmp_path / "started").exists():
            time.sleep(0.01)

    results = workers.map(wait, [False, True])
    next(results)
    results.close()
    assert (tmp_path / "interrupted").exists()


def test_the_benchmark_finds_the_cluster_by_itself(workers, tmp_path):
    script = ROOT / "benchmarks/workers.py"
    assert "Ray" in run(sys.executable, script, "--ray", "auto", "--tasks", 2, cwd=tmp_path)


def test_a_dead_workers_task_is_redone(workers, tmp_path):
    def die_once(task):
        if task == 1 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return task

    assert list(workers.map(die_once, range(4))) == [0, 1, 2, 3]
    assert (tmp_path / "died").exists()


def test_a_task_that_kills_every_worker_is_given_up(workers, tmp_path):
    def die(_):
        (tmp_path / str(os.getpid())).touch()
        os._exit(7)

    with pytest.raises(ChildProcessError, match="died 3 times"):
        list(workers.map(die, [0]))
    assert len(list(tmp_path.iterdir())) == ATTEMPTS
