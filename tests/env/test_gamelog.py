"""A log replays to the boards that the env showed."""

from dataclasses import replace

import gymnasium
import numpy as np
import pytest

from speedgaps_env import ActionSampler, InputError
from speedgaps_env.gamelog import OUTCOME, GameLog

GAMES = 40


def played(env_id, legal=True, **arguments):
    """The log of random games, and the states that each step was played on."""
    envs = gymnasium.make_vec(env_id, GAMES, autoreset_mode="Disabled", **arguments)
    _, info = envs.reset(options={"deal": 2**32 + np.arange(GAMES)})
    sample, playing = ActionSampler(0), np.ones(GAMES, bool)
    actions, states, moved = [], [], []
    while playing.any():
        actions.append(sample(info["action_mask"] | (not legal)))
        states.append(envs.states.copy())
        moved.append(playing.copy())
        _, _, terminated, truncated, info = envs.step(actions[-1], only=playing)
        playing &= ~(terminated | truncated)
    moved = np.array(moved).T
    outcomes = np.zeros(GAMES, OUTCOME)
    outcomes["steps"] = moved.sum(axis=1)
    for field in "deal", "result", "placed":
        outcomes[field] = envs.states[field]
    steps = np.array(actions).T[moved]
    if "Features" in env_id:
        log = GameLog.of_slots(envs.game, outcomes, steps)
    else:
        log = GameLog.of_actions(envs.game, outcomes, steps, envs.on_illegal == "lose")
    return log, np.array(states).T[moved]


@pytest.mark.parametrize(
    ("env_id", "rules"),
    [
        ("SpeedGaps-v0", {}),
        ("SpeedGapsFeatures-v0", {}),
        ("SpeedGapsFeatures-v0", {"ranks": 3, "shuffles": 0}),  # Many games end within `reset`.
        ("GapsFeatures-v0", {}),
        ("Klondike3-v0", {}),
        ("KlondikeFeatures-v0", {}),
    ],
)
def test_a_replay_passes_through_the_boards_of_each_step(env_id, rules):
    log, states = played(env_id, **rules)
    replay = log.replay()
    assert (log.game.observe(replay.before[log.is_step]) == log.game.observe(states)).all()
    assert not replay.illegal.any()


@pytest.mark.filterwarnings("ignore:An illegal action")
@pytest.mark.parametrize("on_illegal", ["ignore", "lose"])
@pytest.mark.parametrize("env_id", ["SpeedGaps-v0", "Klondike-v0"])
def test_a_replay_tells_the_illegal_actions(env_id, on_illegal):
    log, states = played(env_id, legal=False, on_illegal=on_illegal)
    legal = log.game.masks(states)[np.arange(len(states)), log.actions]
    assert (log.replay().illegal == ~legal).all()


def test_a_replay_that_ends_otherwise_is_an_error():
    log, _ = played("SpeedGaps-v0")
    with pytest.raises(InputError, match=r"deal \d+ do not lead to the logged outcome"):
        replace(log, actions=log.actions[::-1].copy()).replay()


def test_parts_hold_whole_games_in_order():
    log, _ = played("SpeedGapsFeatures-v0")
    arrays = "outcomes", "lengths", "actions", "is_step"
    log = replace(log, **{name: np.tile(getattr(log, name), 100) for name in arrays})
    parts = [part.replay().before for part in log.parts()]
    assert len(parts) > 2
    assert (log.game.observe(np.concatenate(parts)) == log.game.observe(log.replay().before)).all()


def test_an_action_outside_the_space_is_refused():
    log, _ = played("SpeedGaps-v0")
    with pytest.raises(InputError, match="not from 0 to 80"):
        GameLog.of_actions(log.game, log.outcomes, log.actions + 81)
