"""Snapshots, positions, datasets and oracle tables that release 0.1.0 wrote."""

import shutil
from pathlib import Path

import minari
import numpy as np
import pytest

from speedgaps_agents import Oracle
from speedgaps_agents.oracle.store import read_table
from speedgaps_agents.oracle.value_table import Z95
from tests.stored import support
from tests.stored.support import TASKS, V1

GAMES = support.read_json(V1 / "games.json")


@pytest.mark.parametrize("name", TASKS)
def test_a_snapshot_plays_on_with_the_same_luck(name):
    assert support.from_snapshot(name) == GAMES[f"snapshot of {name}"]


@pytest.mark.parametrize("name", TASKS)
def test_a_snapshot_is_resampled_to_the_same_world(name):
    assert support.from_snapshot(name, resample=1) == GAMES[f"resampled snapshot of {name}"]


@pytest.mark.parametrize("name", TASKS)
def test_a_position_file_starts_the_same_game(name):
    assert support.from_position(name) == GAMES[f"position of {name}"]


@pytest.mark.parametrize(
    ("dataset_id", "games"), [("speedgaps/gaps-v0", 2), ("speedgaps/klondike-v0", 1)]
)
def test_a_dataset_replays_in_its_recovered_env(copy, monkeypatch, dataset_id, games):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(copy / "minari"))
    dataset = minari.load_dataset(dataset_id)
    env = dataset.recover_environment()
    starts = dataset.storage.get_episode_metadata(range(games))
    for episode, start in zip(dataset, starts, strict=True):
        first, first_info = env.reset(options=start["options"])
        observations, *results, infos = zip(*map(env.step, episode.actions), strict=True)
        np.testing.assert_array_equal([first, *observations], episode.observations, strict=True)
        recorded = episode.rewards, episode.terminations, episode.truncations
        np.testing.assert_array_equal(results, recorded)
        for key in episode.infos.keys() - {"action_values"}:
            values = [info[key] for info in (first_info, *infos)]
            np.testing.assert_array_equal(values, episode.infos[key], err_msg=key)


@pytest.mark.parametrize("release", ["v1", "v3"])
def test_a_stored_table_gives_the_same_values_and_has_a_bias(release, tmp_path):
    path = Path(
        shutil.copy(V1.with_name(release) / "tables/ranks4-random-shuffles1.json", tmp_path)
    )
    support.speedgaps(f"table --ranks 4 --shuffles 1 --precision 0.02 --out {path}")

    oracle = Oracle(TASKS["four-ranks"].game, table=read_table(path))

    assert Z95 * oracle.optimum_error > oracle.table.sampling_margin
    stored = support.read_json(V1 / "tables" / "ranks4-random-shuffles1.json")
    for name in "means", "errors", "samples":
        np.testing.assert_array_equal(getattr(oracle.table, name), stored[name])
    values = oracle.action_values(support.boards("four-ranks"))
    np.testing.assert_allclose(values, support.arrays("action_values")["values"])
