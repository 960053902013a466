"""The package as users install it, run from a folder outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from speedgaps_agents import evaluate
from speedgaps_agents.task import Task
from speedgaps_env import __version__
from tests.heavy.support import ROOT, run

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
GAMES = 200
SHORT_RUN = "--steps", 1024, "--num-envs", 32, "--validations", 1, "--validation-games", 20
TOP_LEVEL_NAMES = """
import importlib.metadata as metadata
names = metadata.packages_distributions()
print(*sorted(name for name in names if "speedgaps" in names[name]))
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """`build` makes the sdist, and then the wheel from the sdist."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT, cwd=folder)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The URL of a new git repository that holds the checkout's files.

    pip must never clone the checkout itself. If that is shallow, git then fetches from it
    recursively, and starts processes without end.
    """
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", cwd=ROOT).splitlines():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    settings = "-c", "user.name=test", "-c", "user.email=test@example.org"
    run("git", "init", cwd=folder)
    run("git", "add", "--force", ".", cwd=folder)
    run("git", *settings, "commit", "--no-gpg-sign", "--message", "All files", cwd=folder)
    return folder.as_uri().replace("file://", "git+file://localhost")  # An old pip wants a host.


@pytest.fixture(scope="module")
def training_venv(tmp_path_factory):
    """Three installs take turns in it, as torch is large."""
    programs = make_venv(sys.executable, tmp_path_factory.mktemp("training"))
    run("make", programs.with_name("cpu-torch"), cwd=ROOT)
    return programs


def find_python(version):
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    candidates = shutil.which(f"python{version}"), *pyenv.glob(f"versions/{version}.*/bin/python")
    for python in filter(None, candidates):
        # A shim of pyenv is on PATH also for a version that it will not run.
        if subprocess.run([python, "-V"], capture_output=True).returncode == 0:
            return python
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    return give_up(f"there is no Python {version} on PATH or in pyenv")


def make_venv(python, folder):
    run(python, "-m", "venv", folder / "venv", cwd=folder)
    return folder / "venv/bin"


def install(programs, *requirements):
    options = "--quiet", "--no-compile", "--constraint", ROOT / "constraints.txt"
    run(programs / "pip", "install", *options, *requirements, cwd=programs)


def assert_evaluates_as_the_checkout(programs, folder, env, *agents):
    arguments = "--env", env, "--games", GAMES, "--json", "table.json", "--agents", *agents
    run(programs / "speedgaps", "evaluate", *arguments, cwd=folder)
    found = json.loads((folder / "table.json").read_text())["agents"]
    expected = evaluate(agents, env, games=GAMES).agents
    assert [agent["wins"] for agent in found] == [agent.wins for agent in expected]


def test_the_wheel_holds_every_file_of_the_two_packages_and_no_other(wheel):
    tracked = run("git", "ls-files", "speedgaps_env", "agents", cwd=ROOT).splitlines()
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
    assert {name.removeprefix("agents/") for name in tracked} <= names
    assert {"speedgaps_env/py.typed", "speedgaps_agents/py.typed"} <= names
    tops = {name.split("/")[0] for name in names}
    assert tops == {"speedgaps_env", "speedgaps_agents", f"speedgaps-{__version__}.dist-info"}


@pytest.mark.parametrize("version", ["3.11", "3.12", "3.13"])
def test_the_bare_install_plays_and_evaluates_without_torch(version, wheel, tmp_path):
    programs = make_venv(find_python(version), tmp_path)
    install(programs, wheel)
    assert "torch" not in run(programs / "pip", "list", cwd=tmp_path)
    assert run(programs / "speedgaps", "--version", cwd=tmp_path) == f"speedgaps {__version__}\n"

    printed = run(programs / "python", ROOT / "tests/heavy/play_every_env.py", cwd=tmp_path)
    assert printed.startswith("7 envs")
    agents = "random", "greedy", "oracle"
    assert_evaluates_as_the_checkout(programs, tmp_path, "SpeedGaps-v0", *agents)
    assert_evaluates_as_the_checkout(programs, tmp_path, "Klondike-v0", "random", "greedy")

    command = programs / "speedgaps", "train"
    refused = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert refused.stderr.startswith("error: ")
    assert '".[train]"' in refused.stderr


@pytest.mark.xdist_group("training_venv")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_trains_and_evaluates(
    source, wheel, repository, training_venv, tmp_path, monkeypatch
):
    programs = training_venv
    run(programs / "pip", "uninstall", "--yes", "speedgaps", cwd=tmp_path)
    url = wheel.as_uri() if source == "wheel" else repository
    install(programs, f"speedgaps[train] @ {url}")
    claimed = run(programs / "python", "-c", TOP_LEVEL_NAMES, cwd=tmp_path)
    assert claimed == "speedgaps_agents speedgaps_env\n"

    run(programs / "speedgaps", "train", *SHORT_RUN, "--out", "run", cwd=tmp_path)
    monkeypatch.chdir(tmp_path)
    agents = "run", "pretrained", "pretrained-ppo", "oracle"
    assert_evaluates_as_the_checkout(programs, tmp_path, "SpeedGaps-v0", *agents)


def lowest(requirements):
    """Each requirement that is not just for another platform, pinned to its lower bound."""
    for parsed in map(Requirement, requirements):
        if parsed.marker is None or parsed.marker.evaluate():
            (floor,) = (bound.version for bound in parsed.specifier if bound.operator == ">=")
            yield f"{parsed.name}=={floor}"


@pytest.mark.xdist_group("training_venv")
def test_the_lowest_allowed_versions_do_the_main_job(wheel, training_venv, tmp_path, monkeypatch):
    programs, extras = training_venv, ("train", "render", "report", "minari")
    optional = [line for extra in extras for line in PROJECT["optional-dependencies"][extra]]
    run(programs / "pip", "uninstall", "--yes", "speedgaps", cwd=tmp_path)
    floors = lowest(PROJECT["dependencies"] + optional)
    install(programs, f"{wheel}[{','.join(extras)}]", *floors)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    run(programs / "speedgaps", "train", *SHORT_RUN, "--out", "run", cwd=tmp_path)
    assert_evaluates_as_the_checkout(programs, tmp_path, "SpeedGaps-v0", "run", "oracle")

    env = Task().make()
    env.reset(seed=0)
    (tmp_path / "board.txt").write_text(env.position(), "utf-16")
    for command in (
        "evaluate --agents run --games 10 --report report.html",
        "play --position board.txt --agent oracle --gif game.gif",
        "record speedgaps/oracle-v0 --agent oracle --games 2",
    ):
        run(programs / "speedgaps", *command.split(), cwd=tmp_path)
    assert {"report.html", "game.gif", "speedgaps"} <= {path.name for path in tmp_path.iterdir()}


def test_plain_pygame_in_the_place_of_pygame_ce_is_named(tmp_path, monkeypatch):
    install(Path(sys.executable).parent, "--target", tmp_path, "pygame")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    arguments = "play", "--agent", "random", "--gif", "a.gif"
    command = sys.executable, "-m", "speedgaps_agents", *arguments
    refused = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert refused.stderr.splitlines()[-1].startswith("error: pictures need pygame-ce")
    assert "Traceback" not in refused.stderr


def test_the_citation_names_this_version():
    citation = (ROOT / "CITATION.cff").read_text()
    assert f"\nversion: {__version__}\n" in citation
    assert f"\nlicense: {PROJECT['license']}\n" in citation
