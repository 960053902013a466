import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode

from speedgaps_agents.oracle import ActionValues, Oracle, VectorActionValues
from speedgaps_agents.oracle.wrappers import UNKNOWN_VALUE
from speedgaps_env import ActionSampler, InputError
from speedgaps_env.gaps.env import Gaps
from speedgaps_env.wrappers import VectorMaskInObservation

ID = "SpeedGaps-v0"


def test_a_single_env_gains_the_values_and_changes_in_nothing_else():
    plain, wrapped, sampler = gymnasium.make(ID), ActionValues(gymnasium.make(ID)), ActionSampler(0)
    expected, step = plain.reset(seed=3), wrapped.reset(seed=3)
    for _ in range(150):
        assert (step[-1].pop("action_values") == wrapped.oracle.action_values(step[0])).all()
        assert data_equivalence(step, expected, exact=True)
        action = sampler(step[-1]["action_mask"][None])[0]
        ended = len(step) == 5 and step[2]
        expected, step = (env.reset() if ended else env.step(action) for env in (plain, wrapped))


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_a_vector_env_gains_the_values_and_changes_in_nothing_else(mode):
    plain, inner = (gymnasium.make_vec(ID, 4, autoreset_mode=mode) for _ in range(2))
    wrapped, sampler = VectorActionValues(inner), ActionSampler(0)
    expected, step = plain.reset(seed=3), wrapped.reset(seed=3)
    for _ in range(150):
        assert (step[-1].pop("action_values") == wrapped.oracle.action_values(step[0])).all()
        assert step[-1].pop("_action_values").all()
        if "final_info" in step[-1]:
            del step[-1]["final_info"]["action_values"], step[-1]["final_info"]["_action_values"]
        assert data_equivalence(step, expected, exact=True)
        actions = sampler(step[-1]["action_mask"])
        expected, step = plain.step(actions), wrapped.step(actions)


@pytest.mark.parametrize("env_id", [ID, "SpeedGapsFeatures-v0"])
def test_final_info_has_the_values_that_single_envs_end_with(env_id):
    mode, rules = (
        {"autoreset_mode": AutoresetMode.SAME_STEP},
        {"shuffles": 0, "max_episode_steps": 9},
    )
    singles = gymnasium.make_vec(env_id, 4, "sync", mode, [ActionValues], **rules)
    native = VectorActionValues(gymnasium.make_vec(env_id, 4, **mode, **rules))
    sync = VectorActionValues(gymnasium.make_vec(env_id, 4, "sync", mode, **rules))
    info, *_ = (envs.reset(seed=[0, 1, 2, 3])[1] for envs in (singles, native, sync))
    sampler, endings = ActionSampler(0), set()
    for _ in range(40):
        actions = sampler(info["action_mask"])
        _, _, terminated, truncated, info = singles.step(actions)
        endings |= set(terminated[terminated | truncated].tolist())
        for envs in native, sync:
            ours = envs.step(actions)[-1].get("final_info", {})
            for key in "action_values", "_action_values":
                assert np.array_equal(ours.get(key), info.get("final_info", {}).get(key))
    assert endings == {True, False}


@pytest.mark.parametrize("env_id", [ID, "SpeedGapsFeatures-v0"])
def test_a_final_observation_that_another_wrapper_changed_is_refused(env_id):
    inner = gymnasium.make_vec(env_id, 2, autoreset_mode="SameStep", max_episode_steps=1)
    envs = VectorActionValues(VectorMaskInObservation(inner))
    with pytest.raises(InputError, match="goes inside the wrappers"):
        envs.step(envs.reset(seed=0)[1]["action_mask"].argmax(axis=1))


@pytest.mark.parametrize("oracle", [None, Oracle.for_game(Gaps())])
def test_the_spec_is_json_and_makes_the_wrapper_again(oracle):
    env = ActionValues(gymnasium.make(ID), oracle)
    twin = gymnasium.make(EnvSpec.from_json(env.spec.to_json()))
    assert data_equivalence(twin.reset(seed=0), env.reset(seed=0), exact=True)


@pytest.mark.parametrize("vectorization", ["vector_entry_point", "sync", "async"])
def test_on_a_features_id_each_slot_has_the_value_of_its_move(vectorization):
    envs = VectorActionValues(gymnasium.make_vec("SpeedGapsFeatures-v0", 2, vectorization))
    single = ActionValues(gymnasium.make("SpeedGapsFeatures-v0"))
    observation, own = single.reset(seed=0)
    _, info = envs.reset(seed=[0, 1])
    with pytest.raises(InputError, match="features id"):
        Oracle.for_env(envs).action_values(observation)
    for _ in range(10):
        cards = single.unwrapped.game.observe(single.unwrapped.state[None])[0]
        assert (own["action_values"] == single.oracle.action_values(cards)[own["moves"]]).all()
        assert (own["action_values"] == info["action_values"][0]).all()
        slots = info["action_values"].argmin(axis=1)
        own, info = single.step(slots[0])[-1], envs.step(slots)[-1]
    envs.close()


def test_an_unknown_value_is_minus_one_in_the_info():
    env = ActionValues(gymnasium.make(ID), Oracle.for_game(Gaps(), memory=64))
    observation, info = env.reset(options={"deal": 7})
    unknown = np.isnan(env.oracle.action_values(observation))
    assert unknown.any()
    assert ((info["action_values"] == UNKNOWN_VALUE) == unknown).all()


@pytest.mark.filterwarnings("ignore:.*(illegal action|different from the unwrapped)")
def test_gymnasiums_checker_accepts_the_wrapper_with_unknown_values():
    env = ActionValues(gymnasium.make(ID), Oracle.for_game(Gaps(), memory=64))
    check_env(env, skip_render_check=True)


def test_the_oracle_of_another_game_is_refused():
    with pytest.raises(InputError, match="after_sequence"):
        ActionValues(gymnasium.make(ID, redeal_gaps="after_sequence"), Oracle.for_game(Gaps()))
