import errno
import itertools
import json
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import safetensors.numpy

from speedgaps_agents import evaluate, runs
from speedgaps_agents._io.curves import read_curve
from speedgaps_agents.cli import main
from speedgaps_agents.training import checkpoint, sweep
from speedgaps_agents.training.checkpoint import CHECKPOINT
from speedgaps_agents.training.learner import Learner
from speedgaps_env import InputError
from tests.training.conftest import TINY, refuse_to_replace

TRAIN_PY = Path(__file__).parents[2] / "train.py"


def state_of(folder):
    """All that the run ended with, but for the time that it took."""
    tensors = safetensors.numpy.load_file(Path(folder, CHECKPOINT))
    curve = [(point.steps, point.win_rate) for point in read_curve(Path(folder))]
    return {name: tensor.tobytes() for name, tensor in tensors.items()}, curve


def signal_in_rollout(monkeypatch, number, rollout):
    learn, rollouts = Learner.learn, itertools.count(1)

    def interrupted(learner):
        if next(rollouts) == rollout:
            signal.raise_signal(number)
        return learn(learner)

    monkeypatch.setattr(Learner, "learn", interrupted)


@pytest.mark.parametrize(
    ("flags", "number"),
    [
        ("--algo ppo", signal.SIGINT),
        ("--algo distill", signal.SIGTERM),
        ("--env Klondike3-v0", signal.SIGINT),
        ("--env SpeedGapsFeatures-v0 --ranks 3", signal.SIGTERM),  # Many resets place cards.
        ("--env KlondikeFeatures-v0", signal.SIGINT),
    ],
)
def test_a_signal_saves_and_resuming_ends_as_if_it_had_not_come(
    train, monkeypatch, capsys, flags, number
):
    train(f"{flags} --steps 1400 --out whole")
    signal_in_rollout(monkeypatch, number, 2)
    with pytest.raises(SystemExit) as stop:
        train(f"{flags} --steps 1400 --out runs/halves")
    assert stop.value.code == 128 + number
    assert "Stopped and saved" in capsys.readouterr().out
    assert state_of("runs/halves") != state_of("whole")
    train("--resume")
    assert state_of("runs/halves") == state_of("whole")


def test_a_killed_run_resumes_to_the_same_end(train):
    flags = "--steps 12000 --validations 20"
    command = [sys.executable, TRAIN_PY, *TINY.split(), *flags.split(), "--out", "killed"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while not Path("killed", CHECKPOINT).exists():
            assert process.poll() is None
            time.sleep(0.002)
        process.kill()
    assert len(read_curve(Path("killed"))) < 20
    train(f"{flags} --out killed --resume")
    train(f"{flags} --out whole")
    assert state_of("killed") == state_of("whole")


def test_a_run_killed_before_its_first_checkpoint_starts_again(train):
    train("--steps 256 --out run")
    ended = state_of("run")
    for name in CHECKPOINT, runs.WEIGHTS, "curve.csv":
        Path("run", name).unlink()
    train("--out run --resume")
    assert state_of("run") == ended


def test_a_finished_run_can_be_made_longer(train):
    train("--steps 256 --out run")
    train("--steps 1024 --out run --resume")
    assert read_curve(Path("run"))[-1].steps >= 1024


def test_a_full_disk_is_reported_and_damages_nothing(train, monkeypatch):
    train("--steps 256 --out run")
    before = state_of("run")
    refuse_to_replace(monkeypatch, CHECKPOINT, errno.ENOSPC)
    with pytest.raises(SystemExit, match=r"No space left.*checkpoint"):
        train("--steps 1024 --out run --resume")
    assert state_of("run") == before


@pytest.mark.parametrize("name", [CHECKPOINT, runs.CONFIG])
def test_a_truncated_file_is_named(train, name):
    train("--steps 128 --out run")
    path = Path("run", name)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(SystemExit, match=f"{name} is damaged"):
        train("--out run --resume")


def test_weights_whose_checkpoint_is_gone_are_not_trained_over(train):
    train("--steps 128 --out run")
    Path("run", CHECKPOINT).unlink()
    with pytest.raises(SystemExit, match="no checkpoint"):
        train("--out run --resume")


def test_sigterm_stops_a_sweep_on_workers_after_its_runs_have_saved(train):
    flags = "--steps 10000000 --validations 10000 --seeds 2 --workers 2 --out sweep"
    command = [sys.executable, TRAIN_PY, *TINY.split(), *flags.split()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        while len(list(Path().glob(f"sweep/*/{CHECKPOINT}"))) < 2:
            assert process.poll() is None
            time.sleep(0.05)
        process.terminate()
        assert b"Stopped and saved" in process.stdout.read()
    assert process.returncode == 128 + signal.SIGTERM


def test_a_signal_in_a_runs_last_rollout_still_stops_the_sweep(train, monkeypatch):
    signal_in_rollout(monkeypatch, signal.SIGTERM, 1)
    with pytest.raises(SystemExit, match="143"):
        train("--steps 128 --seeds 2 --out sweep")
    assert [path.parent.name for path in Path().glob(f"sweep/*/{CHECKPOINT}")] == ["seed-0"]


@pytest.mark.parametrize(("platform", "quoted"), [("linux", "'my run&'"), ("win32", '"my run&"')])
def test_the_command_to_go_on_is_quoted_for_the_shell(train, monkeypatch, capsys, platform, quoted):
    signal_in_rollout(monkeypatch, signal.SIGINT, 1)
    monkeypatch.setattr(
        "speedgaps_agents._io.terminal.sys", SimpleNamespace(platform=platform, stderr=sys.stderr)
    )
    with pytest.raises(SystemExit):
        main(["train", *TINY.split(), "--out", "my run&", "--device", "auto"])
    assert f"speedgaps train --resume --out {quoted} --device auto\n" in capsys.readouterr().out
    assert f"--out {quoted} " in json.loads(Path("my run&", runs.CONFIG).read_text())["command"]


def test_a_flag_that_conflicts_is_refused_even_at_its_default(train, monkeypatch):
    monkeypatch.setattr(sweep, "train_all", lambda *_: None)
    rules = "--env Klondike-v0 --no-foundation-return --thoughtful"
    same = f"{rules} --algo distill --seed 1 --seeds 2 --steps 100 --out run"
    train(same)
    for flag in (
        "--env SpeedGaps-v0",
        "--foundation_return",
        "--no-thoughtful",
        "--algo=ppo",
        "--seed 0",
        "--seeds 1",
    ):
        with pytest.raises(SystemExit, match="cannot change"):
            train(f"--resume --out run {flag}")
    train(f"{same} --resume")


def test_steps_below_what_is_done_are_refused_and_change_nothing(train):
    train("--algo distill --steps 256 --out run")
    before = Path("run", runs.CONFIG).read_bytes()
    with pytest.raises(SystemExit, match="has done 256 steps, so it cannot end at 255"):
        train("--resume --steps 255 --out run")
    assert Path("run", runs.CONFIG).read_bytes() == before


def test_resuming_where_there_is_no_run_starts_one_and_says_so(train, capsys):
    for said in True, False:
        train("--resume --steps 128 --out run")
        assert ("no run in run to resume, so a new one starts" in capsys.readouterr().err) == said


def test_no_changed_byte_of_a_checkpoint_is_read_as_something_else(train):
    train("--algo distill --steps 128 --out run")
    path = Path("run", CHECKPOINT)
    sound = path.read_bytes()
    marks = [
        sound.index(word) + len(word) - 1 for word in (b"sha256", b'format\\": 3', b'steps\\": 1')
    ]
    for at in *marks, *range(0, len(sound), len(sound) // 200):
        path.write_bytes(sound[:at] + bytes([sound[at] ^ 3]) + sound[at + 1 :])
        with pytest.raises(InputError, match=f"{CHECKPOINT}.*--init-from"):
            checkpoint.steps_done(Path("run"))
    with pytest.raises(SystemExit, match="does not match its checksum"):
        train("--resume --steps 256 --out run")


def test_a_curve_that_a_spreadsheet_saved_stops_neither_evaluate_nor_resume(train):
    train("--steps 256 --out run")
    path, curve = Path("run/curve.csv"), read_curve(Path("run"))
    text = path.read_text().replace(",", ";").replace(".", ",")
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert evaluate("run", games=2, regret=False)["run"].curve == curve
    train("--resume --steps 1024 --out run")
    assert read_curve(Path("run"))[: len(curve)] == curve
