import numpy as np
import pytest

from speedgaps_agents.networks.gaps.relaxation import NEVER, REACH, relax
from speedgaps_agents.task import Task
from speedgaps_env import ActionSampler
from speedgaps_env.cards import name_of
from speedgaps_env.gaps import rules

CHAIN = """
    AC -- 2D 3H
    AD 2C 3S --
    AH 3C -- 3D
    AS 2S -- 2H
"""


def reach_of(state, held=0):
    (reach,) = np.zeros(1, REACH)
    relax(reach, state, held)
    return reach


def settling(position, held=0):
    """The round in which each card that is not yet in a sequence may join one."""
    env = Task(rules={"ranks": 3}).make()
    env.reset(options={"position": position})
    rounds = reach_of(env.state, held).settles
    return {name_of(card, 3): n for card, n in enumerate(rounds) if 0 < n < NEVER}


def test_a_card_settles_a_round_after_its_place_and_its_predecessor_are_ready():
    rounds = {"2C": 1, "3S": 1, "2D": 2, "3D": 3, "3C": 3, "2H": 3, "3H": 4}
    assert settling(CHAIN) == rounds


def test_a_gap_that_is_held_back_stops_all_that_waits_for_its_move():
    assert settling(CHAIN, held=1 << 1) == {"3S": 1, "2H": 3, "3H": 4}


@pytest.mark.parametrize("env", ["SpeedGaps-v0", "BlueMoon-v0", "Gaps-v0"])
def test_what_is_ruled_out_does_not_happen_before_the_shuffle(env):
    envs, sampler = Task(env, {"shuffles": 0}).make_vec(100), ActionSampler(0)
    envs.reset(seed=0)
    reaches = np.zeros(100, REACH)
    reaches["holes"] = reaches["sequences"] = reaches["places"] = -1
    while (moving := ~envs.states["blocked"]).any():
        for board in np.flatnonzero(moving):  # What any earlier board ruled out stays so.
            for name in "holes", "sequences", "places":
                reaches[name][board] &= reach_of(envs.states[board])[name]
        envs.step(sampler(envs.action_masks()), only=moving)
        for state, reach in zip(envs.states[moving], reaches[moving], strict=True):
            assert reach.places[state.last_card] >> int(state.place_of[state.last_card]) & 1
            assert not state.gaps & ~reach.holes
            assert not rules.sequences(state) & ~reach.sequences
