"""Where `make` looks for torch's CPU build. A script that notes its arguments stands in for pip."""

import pytest

from tests.heavy.support import ROOT, run

INDEX = "the-cpu-index"


@pytest.mark.parametrize(
    ("index", "works_with", "attempts", "warns"),
    [
        (INDEX, "+cpu", ["usual"], False),
        (INDEX, INDEX, ["usual", INDEX], False),
        (INDEX, "nothing", ["usual", INDEX], True),
        ("", "+cpu", [], False),
    ],
)
def test_the_cpu_build_is_sought_in_the_usual_index_and_then_in_pytorchs(
    index, works_with, attempts, warns, tmp_path
):
    pip, log = tmp_path / "bin/pip", tmp_path / "log"
    pip.parent.mkdir()
    pip.write_text(f'#!/bin/sh\necho "$@" | tee -a {log} | grep -qF {works_with}\n')
    pip.chmod(0o755)
    log.touch()

    said = run("make", "-s", tmp_path / "cpu-torch", f"TORCH_INDEX={index}", cwd=ROOT)

    calls = log.read_text().splitlines()
    assert all("torch==" in call and "+cpu" in call for call in calls)
    assert [INDEX if f"--index-url {INDEX}" in call else "usual" for call in calls] == attempts
    assert ("pip takes the CUDA build" in said) == warns


@pytest.mark.parametrize("target", ["run", "test"])
def test_torch_is_chosen_before_anything_installs_it(target):
    commands = run("make", "--dry-run", "--always-make", target, cwd=ROOT)
    assert commands.index("+cpu") < commands.index("--editable")
