"""A command's work is not lost to the place that it is written to."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from speedgaps_agents import Evaluation
from speedgaps_agents.cli import main
from tests.evaluation.support import record
from tests.stored.support import V1

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and /proc")
STOP = """
import os, signal
def agent(observations, masks):
    os.kill(os.getpid(), signal.SIGTERM)
def never(observations, masks):
    raise AssertionError("the work began")
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))
    Path("stop.py").write_text(STOP)


def speedgaps(words, before="", **streams):
    code = f"{before}\nfrom speedgaps_agents.cli import main; main()"
    command = [sys.executable, "-c", code, *words.split()]
    return subprocess.run(command, text=True, **{"stderr": subprocess.PIPE} | streams)


@linux_only
@pytest.mark.parametrize("path", ["stop.py/a.png", "a" * 300 + ".png", "/proc/a.png", ".", "loop"])
@pytest.mark.parametrize(
    "command",
    [
        "evaluate --agents stop.py:never --json",
        "evaluate --agents stop.py:never --csv",
        "play --agent stop.py:never --gif",
        "table --ranks 12 --out",
        "compare missing.json --latex",
    ],
)
def test_a_path_that_cannot_work_is_refused_before_the_work(command, path):
    Path("loop").symlink_to("loop")
    with pytest.raises(SystemExit, match="cannot write"):
        main([*command.split(), path])
    assert sorted(os.listdir()) == ["loop", "stop.py"]  # noqa: PTH208


@pytest.mark.parametrize("flags", ["--json stop.py", "--json a --csv a/b", "--json a --csv ./a"])
def test_an_output_replaces_no_input_and_no_other_output(flags):
    with pytest.raises(SystemExit, match=r"is an input|same path"):
        main(f"evaluate --agents stop.py:never {flags}".split())


@linux_only
def test_files_are_written_though_printing_and_another_file_fail():
    with Path("/dev/full").open("w") as full:
        ran = speedgaps(
            "evaluate --agents random --games 5 --no-regret --csv a.csv --json /dev/full",
            stdout=full,
        )
    assert ran.returncode == 1 and ran.stderr.startswith("error: ") and ran.stderr.count("\n") == 1
    assert len(Path("a.csv").read_text().splitlines()) == 6


def test_files_are_written_though_the_reader_has_gone():
    reading, writing = os.pipe()
    os.close(reading)
    ran = speedgaps("evaluate --agents random --games 5 --no-regret --json a.json", stdout=writing)
    os.close(writing)
    assert (ran.returncode, ran.stderr, Evaluation.load("a.json").games) == (1, "", 5)


def test_a_list_that_is_given_twice_is_joined():
    main(["evaluate", "--agents", "greedy", "--games", "2", "--agents=random", "--json", "a.json"])
    assert [agent.name for agent in Evaluation.load("a.json")] == ["greedy", "random"]


@linux_only
def test_a_recording_that_fills_the_disk_ends_in_a_message_and_leaves_nothing():
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2**25, 2**25))"
    ran = speedgaps("record ns/b-v0 --agent random --games 2000", limit)
    assert (ran.returncode, "cannot write ns/b-v0: File too large" in ran.stderr) == (1, True)
    assert not list(Path("datasets").iterdir())


@linux_only
def test_a_terminated_recording_leaves_nothing():
    assert speedgaps("record ns/b-v0 --agent stop.py:agent").returncode == -signal.SIGTERM
    assert not list(Path("datasets").iterdir())


@pytest.mark.parametrize("link", ["datasets/ns", "datasets/ns/b-v0"])
def test_a_dataset_is_drafted_on_the_disk_that_a_link_leads_to(link, monkeypatch):
    (disk := Path("disk/folder").resolve()).mkdir(parents=True)
    Path(link).parent.mkdir(parents=True)
    Path(link).symlink_to(disk)
    moves, rename = [], Path.rename
    monkeypatch.setattr(Path, "rename", lambda *paths: moves.append(paths) or rename(*paths))
    main(["record", "ns/b-v0", "--games", "2"])
    assert (
        Path("datasets/ns/b-v0/data/main_data.hdf5").stat().st_size < 200_000
    )  # No zeros are left.
    assert moves and all(path.is_relative_to(disk.parent) for move in moves for path in move)


@pytest.mark.parametrize("dataset", ["a" * 300 + "-v0", "first-v0/second-v0"])
def test_a_dataset_name_that_cannot_work_is_refused_before_the_work(dataset):
    main(["record", "first-v0", "--games", "1"])
    with pytest.raises(SystemExit, match=r"cannot write|is a dataset"):
        main(["record", dataset, "--agent", "stop.py:never"])


@pytest.mark.parametrize(
    ("agent", "output"),
    [
        ("run", "weights.json"),
        ("run", "weights.safetensors"),
        ("run/weights.safetensors", "weights.json"),
    ],
)
def test_an_output_replaces_no_part_of_a_network(agent, output):
    shutil.copytree(V1 / "ppo", "run")
    with pytest.raises(SystemExit, match="is an input"):
        main(f"evaluate --agents {agent} --games 1 --json run/{output}".split())


def test_a_folder_is_refused_as_the_output_of_several_ids():
    with pytest.raises(SystemExit, match=r"directory|folder"):
        main(["evaluate", "--env", "all", "--csv", "."])


def test_an_output_may_not_replace_a_logs_own_file(tmp_path):
    log = record(tmp_path / "log", steps=100)
    with pytest.raises(SystemExit, match="is an input"):
        main(["evaluate", "--log", str(log), "--json", str(log / "speedgaps-log.json")])
