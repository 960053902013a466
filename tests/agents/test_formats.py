"""Stored JSON: older formats open, and a wrong value is named with its file and its place."""

import json
from dataclasses import dataclass

import pytest

from speedgaps_agents import Task, runs
from speedgaps_agents._io.documents import parse_document
from speedgaps_agents.training.config import RunConfig, tuned_settings
from speedgaps_env import InputError

SETTINGS = tuned_settings("SpeedGaps-v0", "ppo", {"width": 8, "entropy": 0.5})
CONFIG = RunConfig(Task(), "ppo", 0, SETTINGS, None, "train --out \udcff")


@dataclass
class Result:
    format: int
    wins: list[int]
    added_in_2: str = "unknown"


def parse(text):
    return parse_document(text, Result, [1, 2], "a.json")


def test_one_type_reads_each_of_its_formats():
    assert parse('{"format": 1, "wins": [3]}') == Result(1, [3], "unknown")
    assert parse('{"format": 2, "wins": [], "added_in_2": "x"}') == Result(2, [], "x")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"format": 3}', "its format is 3, and this release reads 1 and 2"),
        ('{"format": 1}', "missing required field `wins`"),
        ('{"format": 1, "wins": [1, "2"]}', r"got `str` - at `\$.wins\[1\]`"),
        ("[1]", "no format number"),
        ("[" * 100_000, "not JSON"),
    ],
    ids=["newer", "missing", "mistyped", "foreign", "deep"],
)
def test_a_refusal_names_the_file_and_the_cause(text, cause):
    with pytest.raises(InputError, match=rf"a\.json.*{cause}"):
        parse(text)


def edited(folder, edit, encoding="utf-8"):
    CONFIG.save(folder)
    content = json.loads((folder / runs.CONFIG).read_text())
    edit(content["settings"])
    (folder / runs.CONFIG).write_text(json.dumps(content), encoding)
    return RunConfig.load(folder)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_opens_as_an_editor_saves_it(tmp_path, encoding):
    assert edited(tmp_path, lambda settings: None, encoding) == CONFIG


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"entropie": 0.1}, "unknown setting 'entropie'"),
        ({"reward": 1}, "reward"),
        ({"epochs": 0}, "epochs must be a whole number"),
    ],
)
def test_a_setting_that_cannot_be_followed_is_refused(tmp_path, change, cause):
    with pytest.raises(InputError, match=rf"config\.json.*{cause}"):
        edited(tmp_path, lambda settings: settings.update(change))
