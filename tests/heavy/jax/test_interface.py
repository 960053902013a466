"""gymnax's contract, batching, deal numbers, and input that is wrong."""

import functools
import sys

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from speedgaps_env import InputError
from speedgaps_env.jax import join_deal, make, split_deal
from speedgaps_env.jax.deals import random_shuffles, training_deal
from tests.env.support import plays_illegally

ID, FEATURES = "SpeedGaps-v0", "SpeedGapsFeatures-v0"
SMALL = {"ranks": 4, "shuffles": 1, "reward": "progress", "max_episode_steps": 14}
KEY, BOARDS, STEPS = jax.random.key(0), 40, 30  # More boards than are worked on at once.
SPLIT = jax.P("boards")
both_ids = pytest.mark.parametrize("env_id", [ID, FEATURES])


def assert_equal(ours, theirs):
    jax.tree.map(functools.partial(np.testing.assert_array_equal, strict=True), ours, theirs)


def play(env, key):
    """All that one board gives in random play."""

    def step(state, key):
        own, key = jax.random.split(key)
        action = jax.random.categorical(own, jnp.log(env.action_mask(state)))
        observation, after, reward, terminated, truncated, info = env.step(key, state, action)
        shuffling = random_shuffles(key)()
        flags = terminated, truncated
        return after, (state.deal, shuffling, action, observation, reward, *flags, info)

    return jax.lax.scan(step, env.reset(key)[1], jax.random.split(key, STEPS))[1]


def give_the_shuffles_of(deal, env):
    """Change the deal number of a Numba env in mid-game, and nothing else."""
    env._boards.states["deal"] = deal


@functools.cache
def batched_play(env_id):
    env, keys = make(env_id, **SMALL)[0], jax.random.split(KEY, BOARDS)
    return env, keys, jax.device_get(jax.jit(jax.vmap(functools.partial(play, env)))(keys))


@plays_illegally
@both_ids
def test_step_equals_the_numba_env_that_has_the_shuffles_of_its_key(env_id):
    deals, shuffling, actions, observations, rewards, *flags, info = batched_play(env_id)[2]
    deals, shuffling = join_deal(deals), join_deal(shuffling)
    theirs = gymnasium.make(env_id, **SMALL)
    assert (join_deal(info["deal"]) == deals).all()
    for board in range(BOARDS):
        theirs.reset(options={"deal": deals[board, 0]})
        for at in ((board, step) for step in range(STEPS - 1)):
            give_the_shuffles_of(shuffling[at], theirs.unwrapped)
            observation, reward, *ended, own = theirs.step(actions[at])
            assert_equal(info["final_observation"][at], observation)
            assert rewards[at] == pytest.approx(reward, abs=1e-6)
            assert [flag[at] for flag in flags] == ended
            assert all(info[key][at] == own[key] for key in ("placed", "illegal", "is_success"))
            if any(ended):
                observation, own = theirs.reset(options={"deal": deals[board, at[1] + 1]})
            assert_equal(observations[at], observation)
            assert all(
                (info[key][at] == own[key]).all() for key in own.keys() & {"action_mask", "moves"}
            )
    assert all(flag.any() for flag in (*flags, info["is_success"]))
    assert_equal([info["terminated"], info["truncated"]], flags)

    assert len(np.unique(deals)) == BOARDS + (flags[0] | flags[1])[:, :-1].sum()
    assert 2**32 <= deals.min() < 2**52 < deals.max() < 2**53


@pytest.mark.parametrize(
    ("bits", "deal"), [(0, 2**32), (2**21 - 2, 2**53 - 2**32), (2**21 - 1, 2**32)]
)
def test_no_random_bits_give_a_test_or_validation_deal(bits, deal, monkeypatch):
    monkeypatch.setattr(jax.random, "bits", lambda *_: jnp.uint32([bits, 0]))
    assert join_deal(training_deal(KEY)) == deal


@both_ids
def test_the_shuffles_of_step_follow_from_its_key_and_not_from_the_deal(env_id):
    """A planner that calls `step` on a true state learns nothing of the shuffles to come."""
    env = make(env_id)[0]
    before = after = env.reset_to_deal(3)[1]
    while after.position.shuffles == before.position.shuffles:
        before, action = after, env.action_mask(after).argmax()
        truth, after, *_ = env.transition(before, action)

    def futures(state):
        keys = jax.vmap(jax.random.key)(jnp.arange(8))  # Key 3 is no way to deal 3.
        return jax.vmap(env.step, (0, None, None))(keys, state, action)[-1]["final_observation"]

    assert len(np.unique([truth, *futures(before)], axis=0)) == 9
    assert_equal(futures(env.resample(KEY, before)), futures(before))


@both_ids
def test_a_board_plays_the_same_alone_and_in_batches_of_batches(env_id):
    env, keys, expected = batched_play(env_id)
    own = functools.partial(play, env)
    assert_equal(jax.jit(own)(keys[7]), jax.tree.map(lambda x: x[7], expected))
    if env_id == ID:
        nested = jax.jit(jax.vmap(jax.vmap(own)))(keys.reshape(2, -1))
        assert_equal(jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2), nested), expected)


def on_two_devices(function, *specs):
    mesh = jax.make_mesh((2,), ("boards",), axis_types=(jax.sharding.AxisType.Auto,))
    return jax.jit(jax.shard_map(function, mesh=mesh, in_specs=specs, out_specs=SPLIT))


@both_ids
def test_boards_play_the_same_under_shard_map(env_id):
    env, keys, expected = batched_play(env_id)
    assert_equal(on_two_devices(jax.vmap(functools.partial(play, env)), SPLIT)(keys), expected)


@pytest.mark.parametrize("env_id", [ID, "GapsFeatures-v0"])
@pytest.mark.parametrize("split", ["key", "observation", "action"])
def test_under_shard_map_any_one_argument_may_differ_between_devices(env_id, split):
    env = make(env_id, ranks=3)[0]
    given = {
        "key": jax.random.split(KEY, 2),
        "observation": gymnasium.make_vec(env_id.replace("Features", ""), 2, ranks=3).reset()[0],
        "action": jnp.arange(2),
    }

    def everything(keys, observations, actions):
        state = env.from_observation(keys[0], observations[0])
        results = (
            env.step(keys[0], env.reset_to_deal(1)[1], actions[0]),
            env.step(keys[0], state, actions[0]),
            env.transition(env.resample(keys[0], state), actions[0]),
        )
        return jax.tree.map(lambda x: x[None], results)

    specs = [SPLIT if name == split else jax.P() for name in given]
    shapes = jax.eval_shape(on_two_devices(everything, *specs), *given.values())
    assert {leaf.shape[0] for leaf in jax.tree.leaves(shapes)} == {2}


@both_ids
def test_only_a_cpu_gathers_the_boards_that_have_work_to_do(env_id):
    env, keys, _ = batched_play(env_id)
    traced = jax.jit(jax.vmap(functools.partial(play, env))).trace(keys)
    for platform in "cpu", "cuda", "tpu":
        program = traced.lower(lowering_platforms=(platform,)).as_text()
        assert ("top_k" in program) == (platform == "cpu")


@both_ids
def test_an_accelerators_control_flow_plays_the_same_games(env_id, monkeypatch):
    env, keys, expected = batched_play(env_id)
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda *args, cpu, default: default(*args))
    jax.clear_caches()
    program = jax.jit(jax.vmap(functools.partial(play, env))).lower(keys)
    jax.clear_caches()
    assert "top_k" not in program.as_text()
    assert_equal(program.compile()(keys), expected)


@pytest.mark.parametrize("env_id", [ID, "Gaps-v0", FEATURES, "GapsFeatures-v0"])
def test_reset_and_step_give_the_same_types_with_and_without_64_bits(env_id):
    env, params = make(env_id, reward="progress", on_illegal="lose")

    def everything(key):
        first = env.reset(key, params)
        after = env.step(key, first[1], env.action_space(params).sample(key), params)
        return (
            first,
            after,
            env.from_observation(key, jnp.zeros(len(env.game.observation_sizes), int)),
        )

    types = jax.eval_shape(everything, KEY)
    assert types[0] == types[1][:2]
    assert types[0][1] == types[2]
    with jax.enable_x64(True):
        assert jax.eval_shape(everything, KEY) == types
    assert not any(leaf.weak_type for leaf in jax.tree.leaves(types))


def test_with_64_bits_the_game_is_the_same():
    arguments = SMALL | {"aces": "discarded"}
    with jax.enable_x64(True):
        env, theirs = make(FEATURES, **arguments)[0], gymnasium.make(FEATURES, **arguments)
        for deal in 0, 2**32, 2**53 - 1:
            observation, state = jax.jit(env.reset_to_deal)(np.int64(deal))
            expected, terminated = theirs.reset(options={"deal": deal})[0], False
            while not terminated:
                assert_equal(observation, expected)
                assert_equal(env.transition(state, jnp.int64(2**32))[0], expected)
                observation, state, _, terminated = env.transition(state, jnp.int64(1))
                expected = theirs.step(1)[0]


def test_it_has_no_callback_and_a_gradient_passes_by_it():
    env = make(ID, **SMALL)[0]

    def objective(weights):
        def step(states, keys):
            logits = jax.vmap(env.get_obs)(states) @ weights
            _, states, rewards, *_ = jax.vmap(env.step)(keys, states, logits.argmax(axis=1))
            return states, rewards @ logits.max(axis=1)

        keys = jax.random.split(KEY, (3, BOARDS))
        return jax.lax.scan(step, jax.vmap(env.reset)(keys[0])[1], keys)[1].sum()

    weights = jnp.ones((*env.observation_space().shape, env.num_actions))
    assert "callback" not in str(jax.make_jaxpr(jax.grad(objective))(weights))


@pytest.mark.parametrize(("env_id", "on_illegal"), [(ID, "ignore"), (FEATURES, "lose")])
def test_an_action_outside_the_space_is_flagged_and_never_played(env_id, on_illegal):
    env = make(env_id, on_illegal=on_illegal, **SMALL)[0]
    observation, state = env.reset_to_deal(1)
    legal, count = int(env.action_mask(state).argmax()), env.num_actions
    wrapped = np.int64(legal + 2**32), np.uint64(legal + 2**63), np.int8(-1), jnp.uint32(2**32 - 1)
    for action in -1, legal - count, count, legal + count, legal + 2**70, *wrapped:
        _, _, reward, terminated, _, info = env.step(KEY, state, action)
        assert (info["illegal"], reward, terminated) == (True, 0, on_illegal == "lose")
        rows = slice(-4 if terminated else None, None)  # A game that is over has no slot features.
        assert_equal(info["final_observation"][rows], observation[rows])
    for action in legal, np.uint8(legal), jnp.array([legal]):
        assert not env.step(KEY, state, action)[-1]["illegal"]
    for action in 1.0, True, jnp.float32(1), jnp.array(True), None, "1", jnp.zeros(2, int):
        with pytest.raises(InputError, match="an action is one whole number"):
            env.step(KEY, state, action)


@pytest.mark.parametrize("encoding", ["onehot", "cards"])
def test_a_search_can_draw_other_shuffles_for_the_same_board(encoding):
    env = make(ID, observation=encoding)[0]
    observation, state = env.reset_to_deal(3)
    while not (mask := env.action_mask(state))[-1]:
        observation, state, *_ = env.transition(state, mask.argmax())
    keys, truth = jax.random.split(KEY, 8), env.transition(state, 80)[0]
    resampled = [env.resample(key, state) for key in keys]
    assert_equal(resampled[0].position, env.from_observation(keys[0], observation).position)
    traced = jax.vmap(env.from_observation, (0, None))(keys, jnp.float32(observation))
    assert_equal(
        jax.jit(env.from_observation)(keys[1], observation).position, resampled[1].position
    )
    assert (join_deal(traced.deal) >= 2**32).all()
    assert all((env.get_obs(one) == observation).all() for one in resampled)
    futures = [truth, *(env.transition(one, 80)[0] for one in resampled)]
    assert len(np.unique(futures, axis=0)) == 9
    for wrong in observation[1:], observation * 0, observation[None]:
        with pytest.raises(InputError, match="observation"):
            env.from_observation(KEY, wrong)


def test_a_deal_number_is_carried_whole_or_refused():
    env, deals = make(ID)[0], gymnasium.make_vec(ID, 6).reset(seed=0)[1]["deal"]
    for given in deals, deals.tolist(), deals.reshape(2, 3), deals[0], 2**53 - 1, range(3):
        assert (join_deal(jnp.asarray(split_deal(given))) == given).all()
    assert_equal(env.reset_to_deal(jnp.uint32(2**31)), env.reset_to_deal(2**31))
    assert_equal(jax.jit(env.reset_to_deal)(7), env.reset_to_deal(7))
    with pytest.raises(OverflowError):
        jax.jit(env.reset_to_deal)(2**32 + 7)
    for call, cause in [
        (lambda: env.reset_to_deal(jnp.asarray(deals[0])), "cut to 32 bits"),
        (lambda: jax.jit(env.reset_to_deal)(deals[0]), "cut to 32 bits"),
        (lambda: split_deal(jnp.asarray(deals)), "cut to 32 bits"),
        (lambda: env.reset_to_deal(jnp.asarray(deals)[0]), "cut to 32 bits"),
        (lambda: jax.vmap(env.reset_to_deal)(deals), "cut to 32 bits"),
        (lambda: env.reset_to_deal(deals[:2]), "expected one deal"),
        (lambda: join_deal(deals[:2]), "uint32 words"),
    ]:
        with pytest.raises(InputError, match=cause):
            call()
    for wrong in -1, 2**53, 2**70, 1.0, True, None, "7":
        with pytest.raises(InputError, match="deal must be a whole number"):
            env.reset_to_deal(wrong)


@pytest.mark.parametrize(
    ("env_id", "arguments", "cause"),
    [
        ("Klondike-v0", {}, "an id in JAX must be one of 'SpeedGaps3-v0'"),
        (ID, {"ranks": 14}, "ranks must be"),
        (ID, {"num_deals": 5}, "no argument 'num_deals'"),
        (ID, {"observation": "features"}, "observation on SpeedGaps-v0"),
        (FEATURES, {"observation": "cards"}, "must be one of 'features'"),
        (ID, {"reward": "dense"}, "reward must be"),
        (ID, {"on_illegal": "raise"}, "nothing can raise under jit"),
        (ID, {"max_episode_steps": 0}, "max_episode_steps must be"),
    ],
)
def test_a_wrong_argument_is_refused(env_id, arguments, cause):
    with pytest.raises(InputError, match=cause):
        make(env_id, **arguments)


@both_ids
@pytest.mark.parametrize("has_gymnax", [True, False])
def test_the_spaces_hold_their_samples_and_no_more(env_id, has_gymnax, monkeypatch):
    if not has_gymnax:
        monkeypatch.setitem(sys.modules, "gymnax", None)
    env, params = make(env_id)
    for space in env.action_space(params), env.observation_space(params):
        sample = space.sample(KEY)
        assert type(space).__module__.startswith("gymnax") == has_gymnax
        assert (sample.shape, sample.dtype) == (space.shape, space.dtype)
        assert space.contains(sample)
        assert not space.contains(sample - 100)
    assert env.action_space(params).n == gymnasium.make(env_id).action_space.n
