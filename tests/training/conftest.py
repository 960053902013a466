import os
import re
from pathlib import Path

import pytest

from speedgaps_agents.cli import main

TINY = "--width 8 --layers 1 --num-envs 16 --rollout 8 --batch-size 64 --validation-games 20"


@pytest.fixture
def train(tmp_path, monkeypatch):
    """`train(flags)`: a tiny training in this process, in an empty working folder."""
    monkeypatch.chdir(tmp_path)

    def train(flags):
        tiny = re.findall(r"(\S+) (\S+)", f"{TINY} --validations 2")
        unset = [word for pair in tiny if pair[0] not in flags.split() for word in pair]
        main(["train", *unset, *flags.split()])

    return train


def refuse_to_replace(monkeypatch, name, error_number):
    """The system fails to replace any existing file of that name."""
    replace = os.replace

    def checked(draft, target):
        if Path(target).name == name and Path(target).exists():
            raise OSError(error_number, os.strerror(error_number))
        replace(draft, target)

    monkeypatch.setattr(os, "replace", checked)
    monkeypatch.setattr(os, "rename", checked)
