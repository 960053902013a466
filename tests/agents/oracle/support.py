"""Boards and tables for the oracle's tests."""

import numpy as np
import pytest

from speedgaps_agents.oracle import Oracle, building, store
from speedgaps_agents.oracle.classes import class_lengths
from speedgaps_agents.oracle.value_table import Table
from speedgaps_agents.task import Task
from speedgaps_env import ActionSampler
from speedgaps_env._core.state import FIRST_TRAINING_DEAL

# Whoever plays 4C first loses: only behind it can 5C draw 6C out of the way.
ORDER_MATTERS = """
    AC 2C 3C -- 6C 5D 5C
    AD 2D 3D 4D 4C -- --
    AH 2H 3H 4H 5H 6H 6D
    AS 2S 3S 4S 5S 6S --
"""
BLOCKED = """
    AC 2C 3C 5C 4C 6C --
    AD 2D 3D 4D 5D 6D --
    AH 2H 3H 4H 5H 6H --
    AS 2S 3S 4S 5S 6S --
"""
WON = BLOCKED.replace("5C 4C", "4C 5C")


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache folder for tables. The compiled kernels stay where they are."""
    for module in store, building:
        monkeypatch.setattr(module, "cache_folder", lambda: tmp_path / "cache")
    return tmp_path / "cache"


def positions(game, count, steps=0, observation="cards"):
    """Observations and masks of `count` deals after some random steps."""
    envs = Task(rules=game.rules).make_vec(count, observation=observation)
    observations, info = envs.reset(
        seed=0, options={"deal": FIRST_TRAINING_DEAL + np.arange(count)}
    )
    sampler = ActionSampler(0)
    for _ in range(steps):
        observations, _, _, _, info = envs.step(sampler(info["action_mask"]))
    return observations, info["action_mask"].astype(bool)


def table_of(game, means):
    errors, samples = np.zeros_like(means), np.zeros(means.shape, int)
    return Table(game, means, errors, samples, 0, 0.0, biases=np.zeros(len(means)))


def oracle_of(table, **memory):
    return Oracle(table.game, table=table, **memory)


def random_table(game, seed=0):
    """Values in no order, so that a search cannot get by with finding long sequences."""
    shape = game.shuffles + 1, len(class_lengths(game.ranks))
    return table_of(game, np.random.default_rng(seed).random(shape))
