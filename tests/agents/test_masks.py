"""An agent obeys its masks, or refuses them."""

import numpy as np
import pytest

from speedgaps_agents import Task, make_agent
from speedgaps_agents.loading import built_in
from speedgaps_env import InputError

GAMES = "SpeedGaps-v0", "KlondikeOnePass-v0"


@pytest.fixture(params=[(e, n) for e in GAMES for n in built_in(Task(e).game)], ids="-".join)
def turn(request):
    """An agent, and three boards that leave it a choice."""
    task, name = Task(request.param[0]), request.param[1]
    observations, info = task.make_vec(20, observation="cards").reset(seed=0)
    boards = np.flatnonzero(info["action_mask"].sum(axis=1) > 1)[:3]
    return make_agent(name, task.game), observations[boards], info["action_mask"][boards]


def test_a_stricter_mask_is_obeyed_or_refused(turn):
    agent, observations, masks = turn
    masks[range(3), agent(observations, masks)] = 0
    try:
        assert masks[range(3), agent(observations, masks)].all()
    except InputError as error:
        assert "forbids action" in str(error)


def test_an_empty_or_misshapen_mask_is_refused(turn):
    agent, observations, masks = turn
    for given in masks[:2], masks[0], masks * [[1], [0], [1]], None:
        with pytest.raises(InputError, match=r"mask 1 allows no action|a mask for each"):
            agent(observations, given)
    with pytest.raises(InputError, match="a batch of observations"):
        agent(observations[0], masks[0])
