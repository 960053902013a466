"""What holds for the features ids beyond the contract of every id."""

import gymnasium
import numpy as np
import pytest

from speedgaps_env import ENV_IDS, FEATURE_IDS, InputError, ids
from speedgaps_env.wrappers import EveryActionLegal, MaskInObservation, VectorMaskInObservation
from tests.env.support import (
    assert_same,
    every_features_id,
    make,
    midgame,
    on_features_rules,
    play_randomly,
    start,
)

SPEED_GAPS = "SpeedGapsFeatures-v0"
WON_WITHOUT_A_CHOICE = """
    AC 2C 3C 4C 5C 6C --
    AD 2D 3D 4D 5D 6D --
    AH 2H 3H 4H 5H 6H --
    AS 2S 3S 4S -- 5S 6S
"""
TWO_MOVES = """
    AC 3S -- 5S 6H 3H 4H
    AH 6S -- -- 2C 3C 6C
    AS 4D 2H -- 4S 2D 4C
    AD 5D 5C 5H 2S 6D 3D
"""


def plain_twin(rules, **arguments):
    return make(**rules | {"id": ids.plain_id(rules["id"])}, observation="cards", **arguments)


@pytest.mark.parametrize(
    ("env_id", "slots", "size"),
    [*zip(FEATURE_IDS, [4, 4, 4, 16, 6, 6, 6], [51, 51, 51, 171, 108, 108, 108], strict=True)],
)
def test_the_spaces_are_as_documented(env_id, slots, size):
    env, plain = gymnasium.make(env_id), gymnasium.make(ids.plain_id(env_id))
    assert env.action_space == gymnasium.spaces.Discrete(slots)
    assert env.observation_space == gymnasium.spaces.Box(-1, 1, (size,), np.float32)
    assert env.spec.max_episode_steps == plain.spec.max_episode_steps
    assert env.unwrapped.game == plain.unwrapped.game
    assert (env.unwrapped.observation, plain.unwrapped.observation) == ("features", "onehot")


def test_one_policy_plays_every_size():
    small, large = make(SPEED_GAPS, ranks=3, shuffles=0), make(SPEED_GAPS, ranks=13, shuffles=9)
    assert small.observation_space == large.observation_space
    assert small.action_space == large.action_space


def test_ids_map_either_way():
    for given in ENV_IDS, FEATURE_IDS:
        assert tuple(map(ids.features_id, given)) == FEATURE_IDS
        assert tuple(map(ids.plain_id, given)) == ENV_IDS
    with pytest.raises(InputError, match="CartPole"):
        ids.features_id("CartPole-v1")
    with pytest.raises(InputError, match=r"SpeedGaps4-v0 has no features id.*ranks=4"):
        ids.features_id("SpeedGaps4-v0")


@on_features_rules
def test_a_plain_env_driven_by_its_features_plays_the_same_game(rules, deal):
    """The features come from the plain observation here, so nothing hidden can be in them."""
    env, plain = make(**rules, reward="progress"), plain_twin(rules, reward="progress")
    game, chance = plain.game, np.random.default_rng(deal)
    observation, info = env.reset(options={"deal": deal})
    cards, _ = plain.reset(options={"deal": deal})
    ours = theirs = 0
    terminated = over = False
    while True:
        shown, mask, moves = (x[0] for x in game.features.observe(game.to_states([cards])))
        slot = chance.integers(len(mask))
        if over or mask.sum() > 1:
            assert_same([observation, info["moves"]], [shown, moves])
            assert_same(info["action_mask"], mask.astype(np.int8))
            assert env.position() == plain.position()
            assert not terminated or over
            observation, reward, terminated, _, info = env.step(slot)
            ours += reward
        if over:
            break
        cards, reward, over, _, plain_info = plain.step(moves[slot])
        assert not plain_info["illegal"]
        theirs += reward
    assert terminated
    assert ours == pytest.approx(theirs)
    assert (info["placed"], info["is_success"]) == (plain_info["placed"], plain_info["is_success"])


@on_features_rules
def test_slots_past_the_filled_ones_repeat_them(rules, deal):
    env = midgame(**rules, deal=deal, steps=0)
    features = env.game.features
    for observation, *_, info in play_randomly(env):
        filled, slots = info["action_mask"].sum(), np.arange(features.slots)
        facts = observation[: -len(features.board_facts)].reshape(features.slots, -1)
        assert (info["action_mask"] == (slots < filled)).all()
        assert len(set(info["moves"])) == filled
        assert (info["moves"] == info["moves"][slots % filled]).all()
        assert (facts == facts[slots % filled]).all()
        assert (observation * 16 % 1 == 0).all()


@pytest.mark.parametrize(("reward", "earned"), [("win", 1), ("progress", 1 + 2 / 20)])
def test_a_game_that_reset_finishes_pays_at_the_first_step(reward, earned):
    env = start(SPEED_GAPS, WON_WITHOUT_A_CHOICE, reward=reward)
    restored = make(SPEED_GAPS, reward=reward)
    restored.set_state(env.get_state())
    for one in env, restored:
        _, paid, terminated, _, info = one.step(3)
        assert (paid, terminated, info["is_success"]) == (pytest.approx(earned), True, True)
        assert one.step(0)[1:3] == (0, True)

    envs = gymnasium.make_vec(SPEED_GAPS, 2, reward=reward, autoreset_mode="Disabled")
    envs.reset(options={"position": WON_WITHOUT_A_CHOICE})
    assert envs.step([0, 0], only=np.array([True, False]))[1] == pytest.approx([earned, 0])
    assert envs.step([0, 0])[1] == pytest.approx([0, earned])


def test_a_snapshot_passes_between_the_two_kinds_of_id():
    env, plain = start(SPEED_GAPS, WON_WITHOUT_A_CHOICE, reward="progress"), make("SpeedGaps-v0")
    plain.set_state(env.get_state())
    assert plain.position() == env.position()
    plain.reset(options={"position": WON_WITHOUT_A_CHOICE})
    env.set_state(plain.get_state())
    assert env.action_masks().tolist() == [True, False, False, False]
    assert env.step(2)[1:3] == (pytest.approx(1 + 2 / 20), True)


def test_slots_have_the_names_of_their_moves():
    env = start(SPEED_GAPS, TWO_MOVES)
    assert [env.format_action(slot) for slot in range(4)] == ["3H", "4S", "3H", "4S"]
    assert [env.parse_action(name) for name in ("3h", "4♠")] == [0, 1]
    with pytest.raises(InputError, match="no slot holds shuffle; the slots hold 3H, 4S"):
        env.parse_action("shuffle")
    for refused in env.step, env.format_action:
        with pytest.raises(InputError, match="from 0 to 3, not 4"):
            refused(4)


@every_features_id
def test_no_slot_is_illegal(env_id):
    envs = gymnasium.make_vec(env_id, 16, on_illegal="raise")
    envs.reset(seed=0)
    last = np.full(16, envs.single_action_space.n - 1)
    assert not any(envs.step(last)[4]["illegal"].any() for _ in range(20))


@pytest.mark.parametrize("make_env", [gymnasium.make, gymnasium.make_vec])
def test_the_plain_encodings_are_refused(make_env):
    with pytest.raises(InputError, match="not 'cards'; the plain id has"):
        make_env(SPEED_GAPS, observation="cards")


def test_a_game_is_only_rendered_once_reset_has_played_on(monkeypatch):
    env, drawn = make(SPEED_GAPS, render_mode="human"), []
    monkeypatch.setattr(env, "render", lambda: drawn.append(env.state.placed))
    env.reset(options={"position": WON_WITHOUT_A_CHOICE})
    assert drawn == [20]


@pytest.mark.parametrize("deal", range(5))
def test_under_the_wrappers_a_slot_that_is_not_filled_plays_the_move_that_it_repeats(deal):
    env = MaskInObservation(EveryActionLegal(gymnasium.make(SPEED_GAPS)))
    envs = VectorMaskInObservation(gymnasium.make_vec(SPEED_GAPS, 1))
    bare = make(SPEED_GAPS)
    for one in env, envs, bare:
        one.reset(options={"deal": deal})
    terminated = False
    while not terminated:
        expected, _, terminated, _, info = bare.step(3 % bare.action_masks().sum())
        for observation in env.step(3)[0], envs.step([3])[0]:
            assert (observation["observation"] == expected).all()
            assert (observation["action_mask"] == info["action_mask"]).all()
