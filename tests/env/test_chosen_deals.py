"""`deals`, as an argument and assigned."""

import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec

from speedgaps_agents.oracle import ActionValues, RegretReward, VectorRegretReward
from speedgaps_env import InputError, Simulator
from speedgaps_env.wrappers import TextGame, VectorMaskInObservation
from tests.env.support import both_games, both_games_both_ways, make, plays_illegally

both_makers = pytest.mark.parametrize("maker", [gymnasium.make, gymnasium.make_vec])


def drawn(env, resets=50):
    return [np.ravel(env.reset(seed=n)[1]["deal"])[0] for n in range(resets)]


@both_makers
@pytest.mark.parametrize(
    "deals",
    [
        [5, 6, 7],
        (np.int8(5), 6, np.uint64(7)),
        range(5, 8),
        np.array([5, 6, 7], np.uint8),
        np.array([7, 0, 6, 0, 5], ">i4")[::-2],
        np.array([5, 6, 7], object),
    ],
)
def test_a_list_is_drawn_from_as_a_range_is_and_survives_pickle_and_json(maker, deals):
    env = maker("SpeedGaps-v0", deals=deals)
    expected = drawn(maker("SpeedGaps-v0", first_deal=5, num_deals=3))
    assert drawn(env) == expected
    assert drawn(pickle.loads(pickle.dumps(env))) == expected
    assert drawn(maker(EnvSpec.from_json(env.spec.to_json()))) == expected


@both_games
@plays_illegally
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_autoresets_draw_each_entry_equally_often_on_any_number_of_threads(env_id, mode):
    def run(threads):
        listed = np.array([2**53 - 1, 3, 0, 3])
        arguments = {"autoreset_mode": mode, "max_episode_steps": 1, "num_threads": threads}
        envs = gymnasium.make_vec(env_id, 500, deals=listed, **arguments)
        listed[:] = 9  # The env has its own copy.
        envs.reset(seed=0, options={"deal": 1})
        return np.array([envs.step(np.zeros(500, int))[4]["deal"] for _ in range(9)])[1::2]

    deals = run(1)
    assert (deals == run(3)).all()
    numbers, counts = np.unique(deals, return_counts=True)
    assert numbers.tolist() == [0, 3, 2**53 - 1]
    assert counts / deals.size == pytest.approx([0.25, 0.5, 0.25], abs=0.04)


@both_makers
@pytest.mark.parametrize(
    ("deals", "cause"),
    [
        ([], "deals is empty"),
        (range(5, 5), "deals is empty"),
        (np.array([]), "deals is empty"),
        (7, "a list, range or array of deal numbers, not 7"),
        ("1,2", "a list, range or array"),
        ({1, 2}, "a list, range or array"),
        (np.array(7), "a list, range or array"),
        (np.ones((3, 1), int), r"not shape \(3, 1\)"),
        ([1, [2]], r"deals\[1\] must be a whole number"),
        ([1, 2.0], r"deals\[1\] .* not 2.0"),
        ([1, True], r"deals\[1\] .* not True"),
        ([1, "2"], r"deals\[1\] .* not '2'"),
        ([1, None], r"deals\[1\] .* not None"),
        ([1, -1], r"deals\[1\] .* not -1"),
        ([0, 2**53], r"deals\[1\] .* to 9,007,199,254,740,991"),
        ([0, 2**63, -1], r"deals\[1\]"),
        ([0, 10**5000], r"deals\[1\]"),
        (range(-1, 5), r"deals\[0\]"),
        (np.array([1.0]), r"deals\[0\] .* not 1.0"),
        (np.array([True]), r"deals\[0\] .* not True"),
        (np.array([0, 2**64 - 1], np.uint64), r"deals\[1\]"),
        (range(10**7 + 1), "at most 10,000,000"),
        (range(2**80), "at most 10,000,000"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_bad_list_is_refused_with_the_cause(maker, deals, cause):
    with pytest.raises(InputError, match=cause):
        maker("SpeedGaps-v0", deals=deals)


@both_makers
@pytest.mark.parametrize("clash", [{"first_deal": 0}, {"num_deals": 2}])
def test_a_list_and_a_range_exclude_each_other(maker, clash):
    with pytest.raises(InputError, match="takes the place of"):
        maker("SpeedGaps-v0", deals=[1, 2], **clash)


@both_makers
@pytest.mark.parametrize("made_with", [{}, {"first_deal": 20, "num_deals": 9}, {"deals": [1]}])
def test_assigned_deals_are_drawn_as_given_ones_are_until_none_is_assigned(maker, made_with):
    env = maker("SpeedGaps-v0", **made_with).unwrapped
    env.deals = range(5, 8)
    assert drawn(env) == drawn(maker("SpeedGaps-v0", deals=[5, 6, 7]))
    assert drawn(pickle.loads(pickle.dumps(env))) == drawn(env)
    assert Simulator.for_env(env).game == env.game
    with pytest.raises(InputError, match="deals is empty"):
        env.deals = []
    with pytest.raises(ValueError, match="read-only"):
        env.deals[0] = 9
    assert env.deals.tolist() == [5, 6, 7]

    env.deals = None
    assert env.deals is None
    assert drawn(env) == drawn(maker("SpeedGaps-v0", **made_with | {"deals": None}))


@both_games_both_ways
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_games_in_play_go_on_and_autoresets_take_the_assigned_deals(env_id, mode):
    envs = gymnasium.make_vec(env_id, 4, autoreset_mode=mode, max_episode_steps=2, num_threads=2)

    def deals_after(steps):
        for _ in range(steps):
            info = envs.step(envs.action_masks().argmax(axis=1))[4]
        return info["deal"].tolist()

    first = envs.reset(seed=0)[1]["deal"].tolist()
    envs.deals = [7]
    assert deals_after(1) == first
    assert deals_after(2) == [7] * 4
    envs.deals = np.array([8, 8])
    assert deals_after(3) == [8] * 4
    envs.deals = None
    assert min(deals_after(3)) >= 2**32


@pytest.mark.parametrize(
    ("mode", "values"),
    [
        ("sync", range(7, 8)),
        ("sync", [[7], [7]]),
        ("vector_entry_point", np.array([7])),
        ("vector_entry_point", [[7], [7]]),
        ("vector_entry_point", [7, 7, 7]),
    ],
)
def test_deals_are_chosen_through_set_attr(mode, values):
    envs = gymnasium.make_vec("SpeedGaps-v0", 2, mode)
    envs.set_attr("deals", values)
    assert envs.reset(seed=0)[1]["deal"].tolist() == [7, 7]
    envs.set_attr("deals", None)
    assert envs.reset(seed=0)[1]["deal"].min() >= 2**32


@pytest.mark.parametrize(
    "wrapped",
    [
        lambda: TextGame(make("SpeedGaps4-v0")),
        lambda: RegretReward(gymnasium.make("SpeedGaps4-v0")),
        lambda: ActionValues(gymnasium.make("SpeedGaps4-v0")),
        lambda: VectorRegretReward(gymnasium.make_vec("SpeedGaps4-v0", 2)),
        lambda: VectorMaskInObservation(gymnasium.make_vec("SpeedGaps4-v0", 2, "sync")),
    ],
)
def test_deals_that_are_assigned_to_one_of_our_wrappers_reach_the_env(wrapped):
    env = wrapped()
    env.deals = [7]
    assert drawn(env, 3) == [7] * 3
