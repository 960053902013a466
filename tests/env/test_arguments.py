"""The constructors show what they take, and a setting that is assigned works or is refused."""

import dataclasses
import inspect

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import load_env_creator

from speedgaps_env import InputError, Simulator, ids
from speedgaps_env.wrappers import (
    EveryActionLegal,
    MaskInObservation,
    VectorMaskInObservation,
)
from tests.env.support import both_games_both_ways, make


@pytest.mark.parametrize("kind", ["entry_point", "vector_entry_point"])
@pytest.mark.parametrize("env_id", ids.ENV_IDS + ids.FEATURE_IDS)
def test_a_constructor_names_and_types_every_argument(env_id, kind):
    env_class = load_env_creator(getattr(gymnasium.spec(env_id), kind))
    shown = inspect.signature(env_class).parameters
    assert {"observation", "reward", "on_illegal", "render_mode"} < shown.keys()
    assert all(p.kind is not p.VAR_KEYWORD and p.annotation is not p.empty for p in shown.values())
    for rule in dataclasses.fields(env_class.game_class):
        assert (shown[rule.name].annotation, shown[rule.name].default) == (rule.type, rule.default)
    with pytest.raises(InputError, match=r"no argument 'rewrad'; it takes .*reward"):
        env_class(rewrad="win")
    assert any(base.__module__.startswith("gymnasium") for base in env_class.__bases__)  # For skrl.


def test_a_subclass_can_add_arguments_of_its_own():
    class Mine(load_env_creator(gymnasium.spec("SpeedGaps-v0").entry_point)):
        def __init__(self, bonus, **arguments):
            super().__init__(**arguments)
            self.bonus = bonus

    env = Mine(bonus=2, ranks=5)
    env.bonus += 1
    assert (env.bonus, env.game.ranks) == (3, 5)


@both_games_both_ways
@pytest.mark.parametrize(
    "maker",
    [
        make,
        lambda env_id: EveryActionLegal(MaskInObservation(gymnasium.make(env_id))),
        lambda env_id: gymnasium.make_vec(env_id, 2),
        lambda env_id: VectorMaskInObservation(gymnasium.make_vec(env_id, 2)),
    ],
)
def test_a_setting_that_would_have_no_effect_cannot_be_assigned(env_id, maker):
    env = maker(env_id)
    core = env.unwrapped
    names = {*inspect.signature(type(core)).parameters, "game", "max_episode_steps"}
    for name in names - {"deals", "render_mode"}:
        before = getattr(core, name, None)
        with pytest.raises(InputError, match=f"{name} is fixed when the env is made"):
            setattr(env, name, 77)
        setattr(core, name, before)  # Scripts set `num_envs` to what it is.
        assert getattr(core, name, None) == before


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync"])
def test_set_attr_works_or_refuses_as_assignment_does(mode):
    envs = gymnasium.make_vec("Klondike-v0", 2, mode)
    with pytest.raises(InputError, match="draw is fixed"):
        envs.set_attr("draw", 3)
    with pytest.raises(InputError, match="render_mode must be one of"):
        envs.set_attr("render_mode", "text")
    assert envs.get_attr("draw") == (1, 1)
    assert envs.get_attr("action_space") == (envs.single_action_space,) * 2
    envs.set_attr("render_mode", ["ansi", "ansi"])
    envs.reset(seed=[3, 3])
    single = make("Klondike-v0", render_mode="ansi")
    single.reset(seed=3)
    assert envs.call("render") == (single.render(),) * 2


def test_the_boards_of_a_native_env_take_no_values_of_their_own():
    envs = gymnasium.make_vec("SpeedGaps-v0", 2)
    with pytest.raises(InputError, match="share deals"):
        envs.set_attr("deals", [[1], [2]])
    with pytest.raises(InputError, match="one value of deals or 2, not 3"):
        envs.set_attr("deals", [[1]] * 3)


@pytest.mark.parametrize(
    ("slip", "wanted"),
    [
        (lambda: MaskInObservation(gymnasium.make_vec("Gaps-v0", 2)), "VectorMaskInObservation"),
        (lambda: VectorMaskInObservation(make("Gaps-v0")), "there is MaskInObservation"),
        (lambda: EveryActionLegal("Gaps-v0"), "a single env of speedgaps"),
        (lambda: Simulator("Gaps-v0"), "an env of speedgaps"),
        (lambda: make("Gaps-v0").step("3H"), "parse_action"),
        (lambda: make("Klondike-v0", thoughtful="no"), "True or False"),
        (lambda: make("Klondike-v0", foundation_return=0), "True or False"),
        (lambda: gymnasium.make_vec("Gaps-v0", max_episode_steps=np.ones(2)), "whole number"),
        (lambda: setattr(gymnasium.make_vec("Gaps-v0"), "np_random", 0), "Generator"),
    ],
)
def test_a_likely_slip_is_told_what_is_wanted(slip, wanted):
    with pytest.raises(InputError, match=wanted):
        slip()


def test_seeds_and_deals_may_be_ranges_or_arrays():
    def dealt(env, seed, deal=None):
        return np.ravel(env.reset(seed=seed, options={"deal": deal})[1]["deal"]).tolist()

    env, envs = make("SpeedGaps-v0"), gymnasium.make_vec("SpeedGaps-v0", 2)
    assert dealt(envs, range(2)) == dealt(envs, np.arange(2)) == dealt(env, 0) + dealt(env, 1)
    assert dealt(envs, np.array(5)) == dealt(envs, 5)
    assert dealt(env, np.array(5)) == dealt(env, 5)
    assert dealt(envs, 0, range(2)) == [0, 1]
    assert dealt(envs, 0, np.array(7)) == 2 * dealt(env, 0, np.array(7)) == [7, 7]
