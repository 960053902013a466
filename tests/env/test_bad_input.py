"""Bad input gets an error that names the cause, and the game in progress stays as it was."""

import contextlib
import copy
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from hypothesis import given, settings
from hypothesis import strategies as st

from speedgaps_env import ActionSampler, InputError
from speedgaps_env.errors import MissingExtraError, require
from tests.env.support import any_rules, assert_same, both_games, make, midgame
from tests.reference import model_of


def vector(env_id, **arguments):
    envs = gymnasium.make_vec(env_id, 3, **arguments)
    envs.reset(seed=1)
    return envs


@contextlib.contextmanager
def refused(env, cause):
    def future(one):
        return one.step(one.action_masks().argmax(axis=-1)), one.reset()

    twin = copy.deepcopy(env)
    with pytest.raises(InputError, match=cause) as caught:
        yield
    assert len(str(caught.value)) < 400
    assert_same(future(env), future(twin))


SHARED_ARGUMENTS = {
    "observation": ["pixels", None, ["cards"]],
    "reward": ["score", 1],
    "on_illegal": ["skip", None],
    "first_deal": [-1, 2**53, 1.0],
    "num_deals": [0, 2**53, "9"],
    "rank": [6],
}
ARGUMENTS = {
    "SpeedGaps-v0": {
        "ranks": [2, 14, 6.0, "6", True, None, 10**5000],
        "shuffles": [-1, 10, float("nan")],
        "aces": ["left", None],
        "redeal_gaps": ["after", 0],
        "draw": [1],
    },
    "Klondike-v0": {
        "draw": [0, 2, True, 1.0, None],
        "passes": [0, 128, 1.5],
        "patience": [0, 128, None],
        "foundation_return": ["False", 1],
        "thoughtful": [None],
        "ranks": [13],
    },
}


@both_games
@pytest.mark.parametrize("maker", [gymnasium.make, gymnasium.make_vec])
def test_a_bad_argument_is_named(env_id, maker):
    for name, values in (SHARED_ARGUMENTS | ARGUMENTS[env_id]).items():
        for value in values:
            with pytest.raises(InputError, match=name):
                maker(env_id, **{name: value})


@pytest.mark.parametrize(
    ("name", "value", "limit"),
    [
        ("num_envs", 0, "1,048,576"),
        ("num_envs", 10**12, "1,048,576"),
        ("num_threads", 10**6, "256"),
        ("max_episode_steps", 0, "from 1"),
        ("autoreset_mode", "never", "NextStep"),
        ("render_mode", "svg", "ansi"),
    ],
)
def test_a_bad_vector_argument_is_refused_with_its_limits(name, value, limit):
    with pytest.raises(InputError, match=f"{name} must be .*{limit}"):
        gymnasium.make_vec("SpeedGaps-v0", **{name: value})


def test_numpy_values_serve_as_arguments():
    env = midgame("SpeedGaps-v0", ranks=np.int8(13), aces=np.str_("column"), deal=np.uint64(3))
    assert repr(env.game) == repr(make("SpeedGaps-v0", ranks=13).game)


@both_games
@pytest.mark.parametrize("on_illegal", ["ignore", "lose", "raise"])
def test_an_action_outside_the_space_always_raises(env_id, on_illegal):
    env = midgame(env_id, on_illegal=on_illegal)
    numbers = [-1, int(env.action_space.n), 256, 2**64, np.int8(-128), np.uint64(2**63)]
    others = [1.5, 1.0, np.nan, True, np.True_, np.array(True), "3", None, [1], np.array([1, 1])]
    for action in numbers + others:
        for method in env.step, env.format_action:
            with refused(env, "an action is a whole number from 0 to 8[05]"):
                method(action)
        env.reset()


@both_games
@pytest.mark.parametrize("form", [np.int8, np.uint8, np.int32, np.uint64, np.array])
def test_an_action_may_be_any_kind_of_whole_number(env_id, form):
    env, twin = midgame(env_id), midgame(env_id)
    action = int(env.action_masks().argmax())
    assert_same(env.step(form(action)), twin.step(action))


@both_games
@pytest.mark.parametrize("num_threads", [1, 2])
def test_bad_vector_actions_change_no_board(env_id, num_threads):
    envs = vector(env_id, num_threads=num_threads)
    too_high = int(envs.single_action_space.n)
    for last in -1, too_high, 256, 2**63 - 1, -(2**63):
        for form in list, np.array:
            with refused(envs, "action of board 2 must be a whole number from 0 to"):
                envs.step(form([0, 0, last]))
    for actions in (
        *([0, 0, last] for last in (1.5, np.nan, True, None, "1", [0], 2**70)),
        *(np.zeros(3, dtype) for dtype in (float, bool, object, str, complex, "m8[s]")),
        *(np.zeros(shape, int) for shape in (0, 2, 4, (3, 1), (1, 3), ())),
        np.array([0, 0, 2**63], np.uint64),
        *(0, None, "000", b"000", {0, 1, 2}, []),
    ):
        with refused(envs, "action"):
            envs.step(actions)


@both_games
@pytest.mark.parametrize(
    "form",
    [
        list,
        lambda actions: [np.array(action) for action in actions],
        lambda actions: actions.astype(np.uint8),
        lambda actions: actions.astype(">i8"),
        lambda actions: np.repeat(actions, 2)[::2],
        lambda actions: actions[::-1].copy()[::-1],
        lambda actions: np.frombuffer(actions.tobytes(), np.int64),
        lambda actions: np.frombuffer(b"\0" + actions.tobytes(), np.int64, offset=1),
    ],
    ids=["list", "0-d", "uint8", "big-endian", "strided", "reversed", "read-only", "unaligned"],
)
def test_vector_actions_may_lie_in_memory_in_any_way(env_id, form):
    envs, twin, sampler = vector(env_id), vector(env_id), ActionSampler(0)
    for turn in range(6):  # A kernel that was chosen for one form must not get the other.
        actions = sampler(envs.action_masks())
        assert_same(envs.step(actions if turn % 2 else form(actions)), twin.step(actions))


@both_games
@pytest.mark.parametrize("maker", [midgame, vector])
def test_a_bad_reset_loses_nothing(env_id, maker):
    env = maker(env_id)
    for cause, values in {
        "deal": [{"deal": deal} for deal in (-1, 2**53, 1.0, "7", True, [1, 2], [1, 2, -3])],
        "position": [{"position": text} for text in (7, Path("a.txt"), ["a", "b"], np.array(7))],
        "reset_mask": [{"reset_mask": mask} for mask in ([1, 0, 1], [True], "all", [[1], []])],
        "missing|no row": [{"position": "", "deal": 1}],
        "no text": [{"position": b"\xff\xfe\0"}],
        "64 KB": [{"position": "#" * 65537}, {"position": "♥" * 30000}],
        "'dael'": [{"dael": 1}],
        "options must be a dict": [7, "deal"],
    }.items():
        for options in values:
            with refused(env, cause):
                env.reset(seed=3, options=options)
    for seed in -1, 1.5, "1", True, [1, 2], [1, 2, -3], np.array(1.5):
        with refused(env, "seed"):
            env.reset(seed=seed, options={"deal": 1})


@both_games
def test_a_bad_position_is_named_by_its_board(env_id):
    envs, good = vector(env_id), midgame(env_id).position()
    with refused(envs, "board 2: line"):
        envs.reset(options={"position": [good, good, good.replace("3H", "3X")]})


@both_games
def test_nothing_works_before_a_reset(env_id):
    env, envs = make(env_id, render_mode="ansi"), gymnasium.make_vec(env_id, 2)
    with pytest.raises(InputError):
        env.reset(options={"position": ""})
    for call in (
        *(env.action_masks, env.position, env.get_state, env.render, envs.action_masks),
        lambda: env.step(0),
        lambda: env.parse_action("3H"),
        lambda: envs.step([0, 0]),
        lambda: envs.reset(options={"reset_mask": np.array([True, False])}),
    ):
        with pytest.raises(ResetNeeded, match="reset"):
            call()


@both_games
def test_a_damaged_snapshot_is_refused(env_id):
    env, good = midgame(env_id), midgame(env_id, deal=9).get_state()
    before = env.get_state()
    flipped = [good[:i] + bytes([good[i] ^ 4]) + good[i + 1 :] for i in range(len(good))]
    for snapshot in *flipped, *(good[:i] for i in range(len(good))), good + b"\0", None, "text":
        with pytest.raises(InputError, match="snapshot"):
            env.set_state(snapshot)
    for seed in -1, 0.5, True:
        with pytest.raises(InputError, match="resample"):
            env.set_state(good, resample=seed)
    assert env.get_state() == before


@pytest.mark.parametrize(
    ("ours", "theirs", "cause"),
    [
        ("SpeedGaps-v0", "SpeedGaps7-v0", "ranks=7"),
        ("BlueMoon-v0", "Gaps-v0", "discarded"),
        ("Klondike-v0", "Klondike3-v0", "draw=3"),
        ("Klondike-v0", "SpeedGaps-v0", "Gaps"),
    ],
)
def test_a_snapshot_of_another_variant_is_refused(ours, theirs, cause):
    env = midgame(ours)
    with refused(env, f"another variant, .*{cause}.*; this env plays"):
        env.set_state(midgame(theirs).get_state())


@both_games
def test_to_cards_refuses_what_is_no_batch_of_observations(env_id):
    env = make(env_id)
    one_hot = env.reset(seed=0)[0][None]
    cards = env.game.to_cards(one_hot)
    wrong_form = [one_hot[0], cards[:, 1:], cards.astype(str), [[1, 2], [3]], None]
    wrong_values = [cards + 0.5, cards * np.nan, -cards, cards + np.int64(256), 0 * cards]
    for observations in *wrong_form, *wrong_values, 2 * one_hot, 0 * one_hot, np.sort(one_hot):
        with pytest.raises(InputError, match="observation"):
            env.game.to_cards(observations)
    for observations in one_hot.astype(bool), one_hot.astype(np.float32), cards.tolist():
        assert_same(env.game.to_cards(observations), cards)
    assert env.game.to_states(one_hot[:0]).shape == (0,)


@settings(max_examples=60)
@given(any_rules, st.integers(0, 1000), st.integers(0, 150))
def test_a_changed_observation_is_refused_or_shows_a_sound_position(rules, seed, steps):
    env, chance = midgame(**rules, deal=seed, steps=steps), np.random.default_rng(seed)
    game, sizes = env.game, env.game.observation_sizes
    for _ in range(30):
        [cards] = game.observe(np.array([env.state]))
        i, j = chance.integers(len(cards), size=2)
        cards[[i, j]] = (
            cards[[j, i]] if chance.random() < 0.5 else (chance.choice(sizes[i]), cards[j])
        )
        try:
            [state] = states = game.to_states([cards])
        except InputError:
            continue
        assert_same(game.observe(states)[0], cards)
        game.engine.redraw_unseen(state)
        assert model_of(game, state).cards_observation() == cards.tolist()
        game.read_position(game.new_states(1)[0], game.write_position(state))


def test_a_missing_extra_is_named():
    with pytest.raises(MissingExtraError, match=r"no_such_module is not .*\[render\]"):
        require("no_such_module", "render")


def test_without_jax_its_env_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    with pytest.raises(MissingExtraError, match=r"jax is not .*\[jax\]"):
        from speedgaps_env import jax  # noqa: F401
