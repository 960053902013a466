import copy
import pickle
import tracemalloc

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from hypothesis import given, settings
from hypothesis import strategies as st

from speedgaps_env import FEATURE_IDS, ActionSampler, IllegalActionError
from speedgaps_env.vector import SolitaireVectorEnv
from tests.env.support import (
    all_ids,
    any_features_rules,
    any_rules,
    arrays_in,
    assert_same,
    both_games,
    both_games_both_ways,
    encodings,
    make,
    midgame,
    plays_illegally,
)

every_mode = pytest.mark.parametrize("mode", AutoresetMode)
TYPICAL_STEPS = dict(zip(FEATURE_IDS, [20, 30, 70, 70, 50, 15, 30], strict=True))
TYPICAL_STEPS |= {"SpeedGaps3-v0": 5, "SpeedGaps4-v0": 10, "SpeedGaps5-v0": 20}


def sync_env(id, num_envs, autoreset_mode, **arguments):
    singles = [lambda: gymnasium.make(id, **arguments)] * num_envs
    return gymnasium.vector.SyncVectorEnv(singles, autoreset_mode=autoreset_mode)


def run(envs, steps, seed=7):
    """All that a vector env hands out in random play, with one action in 20 blind to the mask."""
    chance, sampler = np.random.default_rng(seed), ActionSampler(seed)
    handed = [envs.reset(seed=[*range(seed, seed + envs.num_envs)])]
    masks = handed[0][1]["action_mask"]
    for _ in range(steps):
        blind = chance.random(envs.num_envs) < 0.05
        handed.append(envs.step(sampler(masks | blind[:, None])))
        _, _, terminated, truncated, info = handed[-1]
        masks, ended = info["action_mask"], terminated | truncated
        if envs.metadata["autoreset_mode"] is AutoresetMode.DISABLED and ended.any():
            observations, info = envs.reset(options={"reset_mask": ended})
            masks = np.where(ended[:, None], info["action_mask"], masks)
            # A `SyncVectorEnv` has no info for the other boards.
            handed.append((observations, {key: values[ended] for key, values in info.items()}))
    return handed


@plays_illegally
@all_ids
@every_mode
def test_the_native_env_equals_sync_vector_env(env_id, mode):
    limit = TYPICAL_STEPS.get(env_id, 40)
    arguments = {"autoreset_mode": mode, "max_episode_steps": limit, "on_illegal": "lose"}
    native, sync = gymnasium.make_vec(env_id, 4, **arguments), sync_env(env_id, 4, **arguments)
    assert isinstance(native, SolitaireVectorEnv)
    for name in "observation_space", "action_space":
        assert getattr(native, name) == getattr(sync, name)
        assert getattr(native, f"single_{name}") == getattr(sync, f"single_{name}")
    handed = run(native, 150)
    assert_same(handed, run(sync, 150))
    terminated, truncated = np.array([step[2:4] for step in handed if len(step) == 5]).any((0, 2))
    assert terminated
    assert truncated


DEALS = [{}, {"first_deal": 10, "num_deals": 3}, {"deals": [7, 2**53 - 1, 0]}]


@plays_illegally
@settings(max_examples=45)
@given(
    any_rules | any_features_rules,
    st.sampled_from(AutoresetMode),
    st.sampled_from([1, 25, 1000]),
    st.sampled_from(DEALS),
)
def test_it_equals_sync_vector_env_under_any_rules(rules, mode, step_limit, deals):
    arguments = rules | {"autoreset_mode": mode, "max_episode_steps": step_limit}
    arguments |= {"observation": encodings(rules["id"])[-1], "reward": "progress", "num_envs": 3}
    arguments |= deals
    assert_same(run(gymnasium.make_vec(**arguments), 80), run(sync_env(**arguments), 80))


@plays_illegally
def test_gaps_truncates_at_1000_steps_by_default():
    envs = gymnasium.make_vec("SpeedGaps-v0", 1)
    illegal = envs.reset(options={"deal": 5})[1]["action_mask"].argmin(axis=1)
    assert [envs.step(illegal)[3][0] for _ in range(1001)] == [False] * 999 + [True, False]


@both_games_both_ways
def test_each_board_takes_its_own_seed_deal_or_position(env_id):
    envs, single = gymnasium.make_vec(env_id, 3), make(env_id)
    positions = [midgame(env_id, deal).position() for deal in range(3)]

    def alone(**arguments):
        return single.reset(**arguments)[0]

    assert (envs.reset(seed=[9, 2, 9])[0] == [alone(seed=seed) for seed in (9, 2, 9)]).all()
    for name, values in ("deal", [4, 0, 2**53 - 1]), ("position", positions):
        expected = np.array([alone(options={name: value}) for value in values])
        assert_same(envs.reset(options={name: values})[0], expected)
        assert_same(envs.reset(options={name: values[1]})[0], expected[[1, 1, 1]])
    some = {"reset_mask": np.array([True, False, True]), "position": positions[::-1]}
    assert_same(envs.reset(options=some)[0], expected[::-1])


def test_no_two_integer_seeds_share_a_deal():
    envs = gymnasium.make_vec("SpeedGaps-v0", 64)
    seeds = [*range(70), 2**32, 2**64, 2**64 + 1]
    deals = [envs.reset(seed=given)[1]["deal"] for seed in seeds for given in (seed, None)]
    assert len(np.unique(deals)) == np.size(deals)
    assert (envs.reset(seed=0)[1]["deal"] == deals[0]).all()


def test_an_integer_seed_gives_a_board_the_same_deals_in_every_release_and_batch():
    for boards in 2, 5:
        deals = gymnasium.make_vec("SpeedGaps-v0", boards).reset(seed=0)[1]["deal"]
        assert deals[:2].tolist() == [2295931882647587, 7844112724515717]


@both_games_both_ways
@every_mode
def test_the_info_of_a_partial_reset_is_that_of_every_board(env_id, mode):
    envs = gymnasium.make_vec(env_id, 3, autoreset_mode=mode)
    fresh = envs.reset(options={"deal": [4, 5, 6]})[1]
    moved = envs.step(envs.action_masks().argmax(axis=1))[4]
    info = envs.reset(options={"deal": 5, "reset_mask": np.array([False, True, False])})[1]
    assert_same(
        info, {key: np.array([moved[key][0], fresh[key][1], moved[key][2]]) for key in fresh}
    )


@both_games_both_ways
def test_action_masks_and_render_cover_every_board(env_id):
    envs = gymnasium.make_vec(env_id, 2, render_mode="ansi")
    _, info = envs.reset(options={"deal": [3, 4]})
    assert_same(envs.action_masks(), info["action_mask"].astype(bool))
    assert envs.render() == tuple(
        midgame(env_id, n, 0, render_mode="ansi").render() for n in (3, 4)
    )


@both_games
def test_one_illegal_action_stops_the_step_before_any_board_changes(env_id):
    envs = gymnasium.make_vec(env_id, 4, on_illegal="raise", num_threads=2)
    masks = envs.reset(seed=0)[1]["action_mask"]
    before = envs.states.tobytes()
    with pytest.raises(IllegalActionError, match="on board 3 is illegal"):
        envs.step([*masks[:3].argmax(axis=1), masks[3].argmin()])
    assert envs.states.tobytes() == before


@both_games
@pytest.mark.parametrize("on_illegal", ["ignore", "lose", "raise"])
def test_an_action_that_an_autoreset_discards_is_never_illegal(env_id, on_illegal):
    envs = gymnasium.make_vec(env_id, 4, on_illegal=on_illegal, max_episode_steps=1)
    masks = envs.reset(seed=0)[1]["action_mask"]
    masks = envs.step(masks.argmax(axis=1))[4]["action_mask"]
    _, rewards, terminated, truncated, info = envs.step(masks.argmin(axis=1))
    assert not np.any([rewards, terminated, truncated, info["illegal"]])


def test_an_ignored_action_warns_once():
    envs = gymnasium.make_vec("SpeedGaps-v0", 4)
    illegal = envs.reset(seed=0)[1]["action_mask"].argmin(axis=1)
    with pytest.warns(UserWarning, match="action_mask") as caught:
        assert all(envs.step(illegal)[4]["illegal"].all() for _ in range(3))
    assert len(caught) == 1


@plays_illegally
@both_games_both_ways
@every_mode
def test_no_array_that_was_handed_out_is_written_again(env_id, mode):
    """Whoever keeps only a part of a step, such as one row, must be safe too."""
    envs = gymnasium.make_vec(env_id, 8, autoreset_mode=mode, max_episode_steps=5)
    kept, step = [], envs.step

    def keeping_rows(actions):
        result = step(actions)
        kept.extend((array[1:], array[1:].copy()) for array in arrays_in(result))
        return copy.deepcopy(result)

    envs.step = keeping_rows
    run(envs, 30)
    for row, as_it_was in kept:
        assert_same(row, as_it_was)


@plays_illegally
@both_games_both_ways
def test_writing_to_what_was_handed_out_harms_nothing(env_id):
    envs, twin = (gymnasium.make_vec(env_id, 4) for _ in range(2))
    for array in arrays_in(run(envs, 5)):
        if array.flags.writeable:
            array[:] = 0
    assert_same(run(envs, 20), run(twin, 20))


@plays_illegally
@both_games_both_ways
@every_mode
def test_threads_change_nothing(env_id, mode):
    def with_threads(count):
        arguments = {
            "autoreset_mode": mode,
            "max_episode_steps": 30,
            "observation": encodings(env_id)[-1],
        }
        envs = gymnasium.make_vec(env_id, 37, num_threads=count, **arguments)
        handed = run(envs, 70)
        envs.close()
        return handed

    assert_same([with_threads(3), with_threads(64)], [with_threads(1)] * 2)


@plays_illegally
@both_games_both_ways
def test_a_copy_in_mid_game_has_the_same_future(env_id):
    envs = gymnasium.make_vec(env_id, 4, num_threads=2, max_episode_steps=12)
    run(envs, 10)

    def future(one):
        return [one.step(one.action_masks().argmax(axis=1)) for _ in range(30)]

    copies = copy.deepcopy(envs), pickle.loads(pickle.dumps(envs))
    assert_same([future(twin) for twin in copies], [future(envs)] * 2)


@pytest.mark.parametrize("name", ["SameStep", "same_step", "SAME_STEP"])
def test_the_autoreset_mode_may_be_given_as_text(name):
    envs = gymnasium.make_vec("SpeedGaps-v0", 1, autoreset_mode=name)
    assert envs.autoreset_mode is envs.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP


def test_gymnasiums_episode_statistics_count_the_wins():
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(gymnasium.make_vec("SpeedGaps-v0", 8))
    sampler, wins = ActionSampler(0), []
    _, info = envs.reset(seed=0)
    while len(wins) < 20:
        _, _, terminated, _, info = envs.step(sampler(info["action_mask"]))
        wins += info["is_success"][terminated].tolist()
    assert [*envs.return_queue] == wins


@both_games_both_ways
def test_memory_does_not_grow_with_the_steps(env_id):
    envs, sampler = gymnasium.make_vec(env_id, 16, autoreset_mode="SameStep"), ActionSampler(0)
    envs.reset(seed=0)
    envs.step(sampler(envs.action_masks()))
    held = []
    tracemalloc.start()
    try:
        for _ in range(2):
            for _ in range(500):
                envs.step(sampler(envs.action_masks()))
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert held[1] - held[0] < 20_000  # Less than one small array a step.


@both_games_both_ways
def test_boards_that_are_told_to_wait_stay_as_they_are(env_id):
    envs, twin = (gymnasium.make_vec(env_id, 2, on_illegal="raise") for _ in range(2))
    before, info = envs.reset(seed=0)
    twin.reset(seed=0)
    legal, illegal = info["action_mask"].argmax(axis=1), info["action_mask"].argmin(axis=1)
    observations = envs.step([legal[0], illegal[1]], only=np.array([True, False]))[0]
    assert_same(observations, np.array([twin.step(legal)[0][0], before[1]]))
