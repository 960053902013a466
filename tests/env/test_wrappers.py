import functools

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from speedgaps_agents.oracle import VectorActionValues, VectorRegretReward
from speedgaps_env import ENV_IDS, ActionSampler, InputError
from speedgaps_env.gaps.env import GapsEnv
from speedgaps_env.wrappers import EveryActionLegal, MaskInObservation, VectorMaskInObservation

# Only 4D, behind the 3D, and 2S, behind the AS, can move.
TWO_MOVES = """
AC 2C 3C 4C 5C 6C --
AD 2D 3D -- 5D 6D 4D
AH 2H 3H 4H 5H 6H --
AS -- 3S 4S 5S 6S 2S
shuffles: 3
"""
RLLIB = {"observation_key": "observations", "dtype": np.float32, "mask_dtype": np.float32}


@pytest.mark.parametrize(
    ("arguments", "dtypes"),
    [
        ({}, {"observation": "int8", "action_mask": "bool"}),
        (RLLIB, {"observations": "float32", "action_mask": "float32"}),
        ({"observation_key": "obs", "mask_key": "mask"}, {"obs": "int8", "mask": "bool"}),
    ],
)
def test_the_observation_holds_the_board_and_its_mask(arguments, dtypes):
    plain = gymnasium.make("SpeedGaps-v0")
    env = MaskInObservation(gymnasium.make("SpeedGaps-v0"), **arguments)

    def check(joined, board, info):
        assert joined in env.observation_space
        assert {key: value.dtype.name for key, value in joined.items()} == dtypes
        for key, expected in zip(dtypes, (board, info["action_mask"]), strict=True):
            np.testing.assert_array_equal(joined[key], expected)

    options = {"position": TWO_MOVES, "deal": 0}
    check(env.reset(options=options)[0], *plain.reset(options=options))
    action = plain.unwrapped.parse_action("4D")
    board, *_, info = plain.step(action)
    check(env.step(action)[0], board, info)


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped version")
@pytest.mark.parametrize("env_id", ["SpeedGaps-v0", "Klondike-v0"])
def test_the_wrappers_pass_gymnasiums_check_and_come_back_from_json(env_id):
    env = MaskInObservation(EveryActionLegal(gymnasium.make(env_id)), **RLLIB)
    check_env(env, skip_render_check=True)
    again = gymnasium.make(EnvSpec.from_json(env.spec.to_json()))
    assert data_equivalence(again.reset(seed=1), env.reset(seed=1), exact=True)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("native", [True, False])
def test_the_vector_wrapper_equals_many_single_ones(mode, native):
    make = functools.partial(gymnasium.make, "SpeedGaps-v0", ranks=3)
    inner = SyncVectorEnv([make] * 4, autoreset_mode=mode)
    if native:
        inner = gymnasium.make_vec("SpeedGaps-v0", 4, ranks=3, autoreset_mode=mode)
    envs = VectorMaskInObservation(inner, **RLLIB)
    singles = SyncVectorEnv([lambda: MaskInObservation(make(), **RLLIB)] * 4, autoreset_mode=mode)
    assert envs.autoreset_mode is mode
    assert envs.observation_space == singles.observation_space

    joined, sampler, endings = envs.reset(seed=[0, 1, 2, 3])[0], ActionSampler(0), 0
    assert data_equivalence(joined, singles.reset(seed=0)[0], exact=True)
    while endings < 10:
        actions = sampler(joined["action_mask"] == 1)
        (*ours, info), (*theirs, their_info) = envs.step(actions), singles.step(actions)
        assert data_equivalence(ours, theirs, exact=True)
        assert data_equivalence(
            list(info.get("final_obs", [])), list(their_info.get("final_obs", [])), exact=True
        )
        joined, _, ended, _ = ours
        endings += ended.sum()
        if mode is AutoresetMode.DISABLED and ended.any():
            joined = envs.reset(options={"reset_mask": ended})[0]
            expected = singles.reset(options={"reset_mask": ended})[0]
            assert data_equivalence(joined, expected, exact=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"mask_key": "observation"}, "two names"),
        ({"mask_key": None}, "two names"),
        ({"dtype": "text"}, "dtype must be"),
        ({"mask_dtype": object}, "mask_dtype must be"),
        ({"dtype": bool}, "cannot hold observations up to 24"),
    ],
)
def test_bad_keys_and_dtypes_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        MaskInObservation(gymnasium.make("SpeedGaps-v0", observation="cards"), **arguments)


def test_an_env_of_the_wrong_kind_is_refused():
    with pytest.raises(InputError, match="not Dict and Discrete"):
        MaskInObservation(MaskInObservation(gymnasium.make("SpeedGaps-v0")))
    with pytest.raises(InputError, match="a single env"):
        EveryActionLegal(gymnasium.make_vec("SpeedGaps-v0", 2))


def test_an_illegal_action_stands_for_the_next_legal_one():
    env = EveryActionLegal(gymnasium.make("SpeedGaps-v0"))
    env.reset(options={"position": TWO_MOVES})
    first, second = env.unwrapped.parse_action("4D"), env.unwrapped.parse_action("2S")
    expected = [first] * (first + 1) + [second] * (second - first) + [first] * (80 - second)
    assert [env.action(action) for action in range(81)] == expected
    assert env.action(np.array(first + 1)) == second  # As SB3's `predict` gives it.


def test_the_action_space_tells_of_the_wrapper_and_of_the_env():
    env = EveryActionLegal(gymnasium.make("SpeedGaps-v0", shuffles=1))
    plain = {"env": "SpeedGaps-v0", "rules": env.unwrapped.game.rules, "every_action_legal": False}
    assert env.unwrapped.action_space.speedgaps == plain
    assert env.action_space.speedgaps == plain | {"every_action_legal": True}
    assert GapsEnv(shuffles=1).action_space.speedgaps == plain | {"env": None}


@pytest.mark.parametrize("env_id", ["SpeedGapsFeatures-v0", "KlondikeFeatures-v0"])
def test_every_action_legal_changes_nothing_on_a_features_id(env_id):
    plain, wrapped = gymnasium.make(env_id), EveryActionLegal(gymnasium.make(env_id))
    assert wrapped.action_space.speedgaps == plain.action_space.speedgaps
    for slot in range(plain.action_space.n):
        assert data_equivalence(plain.reset(seed=0), wrapped.reset(seed=0), exact=True)
        assert data_equivalence(plain.step(slot), wrapped.step(slot), exact=True)


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_unmasked_random_play_ends_with_no_illegal_action(env_id):
    env = EveryActionLegal(gymnasium.make(env_id, on_illegal="raise"))
    env.reset(seed=0)
    env.action_space.seed(0)
    terminated = truncated = False
    while not (terminated or truncated):
        _, _, terminated, truncated, _ = env.step(env.action_space.sample())
    assert terminated


@pytest.mark.parametrize("action", [-1, 81, 1.0, True, None, [3], 10**30])
def test_an_action_outside_the_space_still_raises(action):
    env = EveryActionLegal(gymnasium.make("SpeedGaps-v0"))
    env.reset(seed=0)
    with pytest.raises(InputError, match="from 0 to 80"):
        env.step(action)


def test_features_are_not_rounded_to_whole_numbers():
    with pytest.raises(InputError, match="fractions"):
        MaskInObservation(gymnasium.make("SpeedGapsFeatures-v0"), dtype="int8")


@pytest.mark.parametrize(
    "wrapper", [VectorMaskInObservation, VectorActionValues, VectorRegretReward]
)
def test_a_vector_wrapper_keeps_the_game_the_masks_and_only_in_reach(wrapper):
    envs = wrapper(gymnasium.make_vec("SpeedGaps4-v0", 2))
    masks = envs.reset(seed=0)[1]["action_mask"]
    assert envs.game == envs.unwrapped.game
    assert (envs.action_masks() == masks).all()
    before = envs.states.copy()
    envs.step(masks.argmax(axis=1), only=np.array([True, False]))
    assert (envs.states != before).tolist() == [True, False]


def test_a_vector_wrapper_gives_the_masks_of_the_nearest_wrapper_that_has_any():
    class Narrow(gymnasium.vector.VectorWrapper):
        def action_masks(self):
            return "narrowed"

    envs = gymnasium.vector.VectorWrapper(Narrow(gymnasium.make_vec("SpeedGaps4-v0", 2)))
    assert VectorMaskInObservation(envs).action_masks() == "narrowed"
