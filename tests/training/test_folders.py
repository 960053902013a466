"""A training writes only where nothing is lost, and finds out before it starts whether it can."""

import errno
import io
import os
import sys
from pathlib import Path

import pytest

from speedgaps_agents import runs
from speedgaps_agents._io.curves import read_curve
from speedgaps_agents.cli import main
from speedgaps_agents.training import sweep
from speedgaps_agents.training.learner import Learner
from tests.training.conftest import TINY, refuse_to_replace


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_an_existing_run_is_not_overwritten(train):
    train("--steps 128 --out run")
    before = files_in("run")
    with pytest.raises(SystemExit, match=r"already exists.*--resume"):
        train("--steps 128 --seed 1 --out run")
    with pytest.raises(SystemExit, match="has seed 0, which cannot change to 1"):
        train("--seed 1 --out run --resume")
    assert files_in("run") == before


@pytest.mark.parametrize(
    ("mine", "flags"),
    [
        ("new/initial.json", "--init-from old/seed-0 --out new"),
        ("new/initial.safetensors", "--init-from old/seed-0 --out new --resume"),
        ("new/seed-1/initial.json", "--init-from old/seed-0 --out new --seeds 2"),
        ("old/seed-2/curve.csv", "--out old --resume --seeds 3"),
    ],
)
def test_a_users_file_is_not_overwritten(train, mine, flags):
    train("--steps 128 --seeds 2 --out old")
    Path(mine).parent.mkdir(parents=True)
    Path(mine).write_text("mine")
    before = files_in(".")
    with pytest.raises(SystemExit, match="is not empty"):
        train(f"--steps 128 {flags}")
    assert files_in(".") == before


def test_a_command_that_was_killed_at_its_start_can_be_given_again(train):
    train("--steps 128 --out old")
    runs.load_weights(Path("old")).save(Path("new/initial.safetensors"))
    Path("new/.config.json.0123456789ab.tmp").write_text("{")
    train("--steps 128 --init-from old --out new")
    assert len(runs.load_weights(Path("new")).history) == 2


def test_two_trainings_do_not_share_a_folder(train):
    with sweep.locked(Path("run")), pytest.raises(SystemExit, match="another process"):
        train("--steps 128 --out run")
    train("--steps 128")
    train("--steps 128")
    assert len(runs.newest_first(runs.WEIGHTS)) == 2


def test_a_sweep_and_one_of_its_members_do_not_train_at_once_but_two_members_do(train):
    train("--steps 128 --seeds 2 --out sweep")
    Path("link").symlink_to("sweep/seed-1")
    for held, asked in ("sweep", "sweep/seed-1"), ("sweep", "link"), ("sweep/seed-1", "sweep"):
        before = Path("sweep/seed-1", runs.CONFIG).read_bytes()
        with sweep.locked(Path(held)), pytest.raises(SystemExit, match="another process"):
            train(f"--resume --steps 1024 --out {asked}")
        assert Path("sweep/seed-1", runs.CONFIG).read_bytes() == before
    with sweep.locked(Path("sweep/seed-0")):
        train("--resume --steps 1024 --out sweep/seed-1")


@pytest.mark.parametrize(
    ("out", "cause"),
    [
        ("file", "file already exists and is not a folder"),
        ("file/run", "cannot write .*: Not a directory"),
        ("dangling", "dangling already exists and is not a folder"),
        (os.devnull, "is not a folder"),
        ("x" * 300, "name too long"),
        ("caf\udce9", "not valid text"),
        ("a\0b", "not valid text"),
    ],
    ids=lambda value: ascii(value[:12]),
)
def test_a_folder_that_cannot_be_made_is_refused(train, out, cause):
    Path("file").touch()
    Path("dangling").symlink_to("nowhere")
    with pytest.raises(SystemExit, match=cause):
        main(["train", *TINY.split(), "--steps", "128", "--out", out])
    assert sorted(os.listdir()) == ["dangling", "file"]  # noqa: PTH208


def test_a_run_that_cannot_be_saved_is_found_out_before_it_learns(train, monkeypatch):
    train("--steps 128 --out run")
    Path("run/weights.json").unlink()
    Path("run/weights.json").mkdir()
    monkeypatch.delattr(Learner, "learn")
    with pytest.raises(SystemExit, match=r"weights\.json"):
        train("--resume --steps 2048 --out run")


def test_a_curve_that_cannot_be_replaced_ends_no_training_and_is_not_lost(
    train, monkeypatch, capsys
):
    with monkeypatch.context() as patch:
        refuse_to_replace(patch, "curve.csv", errno.EACCES)  # As Windows does while it is open.
        train("--steps 2048 --out run")
    assert "speedgaps train --resume --out run" in capsys.readouterr().err
    assert runs.training_steps(runs.load_weights(Path("run"))) >= 2048
    assert len(read_curve(Path("run"))) == 1
    train("--resume --out run")
    assert len(read_curve(Path("run"))) == 2


def test_a_folder_that_is_named_as_a_built_in_agent_is_given_by_its_whole_path(train, capsys):
    train("--steps 128 --out greedy")
    assert capsys.readouterr().out == f"Saved {Path('greedy').absolute()}\n"


@pytest.mark.parametrize("number", [errno.EPIPE, errno.ENOSPC])
def test_output_that_fails_does_not_stop_a_training(train, monkeypatch, number):
    class Failing(io.StringIO):
        def write(self, text):
            raise OSError(number, os.strerror(number))

    with Path(os.devnull).open("w") as null, monkeypatch.context() as patch:
        Failing.fileno = null.fileno
        patch.setattr(sys, "stdout", Failing())
        patch.setattr(sys, "stderr", Failing())
        with pytest.raises(SystemExit):
            train("--steps 1024 --out run")
    assert read_curve(Path("run"))[-1].steps >= 1024


def test_a_name_that_the_output_cannot_encode_is_still_reported(train, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    train("--steps 128 --out café")
    assert sys.stdout.buffer.getvalue() == b"Saved caf\\xe9\n"
