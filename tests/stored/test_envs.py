"""Snapshots of format 2, and recorded runs."""

import json

import pytest

from speedgaps_env._core.state import WON
from speedgaps_env.recording import read_log
from tests.stored import write_logs, write_snapshots


def stored_games(folder, name):
    return json.loads((folder / "games.json").read_bytes())[name]


@pytest.mark.parametrize("env_id", write_snapshots.IDS)
def test_a_snapshot_of_format_2_pays_its_pending_reward(env_id):
    folder, env = write_snapshots.FOLDER, write_snapshots.make(env_id)
    env.set_state((folder / f"{env_id}.bin").read_bytes())
    assert write_snapshots.rewards_to_the_end(env) == stored_games(folder, env_id)


@pytest.mark.parametrize("name", write_logs.RUNS)
def test_a_log_of_format_1_holds_its_games(name):
    log = read_log(write_logs.FOLDER / name)
    log.games.replay()
    games = {
        str(game["deal"]): [game["steps"], game["placed"], game["result"] == WON, game["cut_off"]]
        for game in log.games.outcomes
    }
    assert [*games.items()] == [*stored_games(write_logs.FOLDER, name).items()]
    assert log.env == write_logs.RUNS[name][0]
    assert sorted(log.times) == [*range(log.steps)]
