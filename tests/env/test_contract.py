"""What holds for the single env of every id, and of any rule arguments."""

import copy
import json
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from speedgaps_env import IllegalActionError
from tests.env.support import (
    all_ids,
    an_illegal_action,
    arrays_in,
    assert_same,
    both_games_both_ways,
    encodings,
    every_id,
    make,
    midgame,
    on_all_rules,
    on_both_kinds,
    play_randomly,
    plays_illegally,
)

INFO = {"action_mask": np.ndarray, "deal": int, "placed": int, "illegal": bool, "is_success": bool}


@pytest.mark.parametrize(
    ("env_id", "actions", "numbers", "one_hot", "step_limit"),
    [
        ("SpeedGaps3-v0", 33, 17, 209, 1000),
        ("SpeedGaps4-v0", 49, 21, 342, 1000),
        ("SpeedGaps5-v0", 65, 25, 507, 1000),
        ("SpeedGaps-v0", 81, 29, 704, 1000),
        ("SpeedGaps7-v0", 97, 33, 932, 1000),
        ("BlueMoon-v0", 193, 57, 2971, 1000),
        ("Gaps-v0", 193, 53, 2759, 1000),
        ("Klondike-v0", 86, 115, 2049, None),
        ("KlondikeOnePass-v0", 86, 115, 2050, None),
        ("Klondike3-v0", 86, 115, 2049, None),
    ],
)
def test_the_spaces_are_as_documented(env_id, actions, numbers, one_hot, step_limit):
    env = gymnasium.make(env_id)
    assert env.action_space == gymnasium.spaces.Discrete(actions)
    assert env.observation_space == gymnasium.spaces.Box(0, 1, (one_hot,), np.int8)
    assert make(env_id, observation="cards").observation_space.shape == (numbers,)
    assert env.spec.max_episode_steps == step_limit
    assert isinstance(env.spec.entry_point, str)
    assert isinstance(env.spec.vector_entry_point, str)
    assert json.loads(env.spec.to_json())["id"] == env_id


@on_both_kinds
def test_gymnasiums_checker_passes_without_a_warning(rules, deal):
    for observation in encodings(rules["id"]):
        check_env(make(**rules, observation=observation), skip_render_check=True)


@on_both_kinds
def test_every_step_has_the_same_form(rules, deal):
    env = make(**rules, observation=encodings(rules["id"])[-1])
    has_slots = env.has_slots
    keys = INFO | {"moves": np.ndarray} if has_slots else INFO
    first = env.reset(options={"deal": deal})
    steps = play_randomly(env)
    for observation, *_, info in first, *steps:
        assert observation.dtype == (np.float32 if has_slots else np.int8)
        assert observation in env.observation_space
        assert {key: type(value) for key, value in info.items()} == keys
        assert info["action_mask"].dtype == np.int8
        assert info["action_mask"].max() == 1
        assert info["deal"] == deal
    assert {tuple(map(type, step[1:4])) for step in steps} == {(float, bool, bool)}
    assert_same(env.action_masks(), info["action_mask"].astype(bool))


@on_all_rules
def test_onehot_is_each_number_of_cards_one_hot(rules, deal):
    envs = [midgame(**rules, deal=deal, steps=0, observation=name) for name in ("cards", "onehot")]
    cards, one_hot = (np.array([step[0] for step in play_randomly(env, 60)]) for env in envs)
    game = envs[0].game
    parts = [np.eye(n, dtype=np.int8)[cards[:, i]] for i, n in enumerate(game.observation_sizes)]
    assert_same(one_hot, np.hstack(parts))
    assert_same(game.to_cards(one_hot), cards)


@on_all_rules
def test_an_observation_holds_all_that_decides_the_mask(rules, deal):
    env = midgame(**rules, deal=deal, steps=0, observation="cards")
    steps = play_randomly(env)
    observations = np.array([step[0] for step in steps])
    states = env.game.to_states(observations)
    assert_same(env.game.observe(states), observations)
    assert (env.game.masks(states) == [step[4]["action_mask"] for step in steps]).all()


@on_all_rules
def test_progress_adds_the_change_in_the_share_of_cards_placed(rules, deal):
    plain, shaped = midgame(**rules, deal=deal, steps=0), make(**rules, reward="progress")
    placed = shaped.reset(options={"deal": deal})[1]["placed"]
    to_place = 4 * (plain.game.ranks - 1) if "ranks" in plain.game.rules else 52
    for step, shaped_step in zip(play_randomly(plain), play_randomly(shaped), strict=True):
        assert step[1] == step[4]["is_success"]
        assert shaped_step[1] == step[1] + (step[4]["placed"] - placed) / to_place
        placed = step[4]["placed"]


@on_both_kinds
def test_steps_after_the_end_change_nothing(rules, deal):
    env = midgame(**rules, deal=deal, steps=0, reward="progress", on_illegal="raise")
    observation, *_, info = play_randomly(env)[-1]
    [offered] = np.flatnonzero(info["action_mask"])
    assert env.format_action(offered) in ("shuffle", "draw")
    for action in offered, an_illegal_action(env):
        assert_same(env.step(action), (observation, 0.0, True, False, info))


@on_both_kinds
def test_no_array_is_handed_out_twice(rules, deal):
    env = make(**rules)
    handed = [env.reset(seed=deal), env.action_masks(), *play_randomly(env, 3), env.reset()]
    arrays = arrays_in(handed)
    assert not any(np.shares_memory(a, b) for i, a in enumerate(arrays) for b in arrays[:i])
    for array in arrays:
        array[:] = 0
    assert env.action_masks().any()


def _through_read_only_buffers(env):
    buffers = []
    data = pickle.dumps(env, protocol=5, buffer_callback=buffers.append)
    return pickle.loads(data, buffers=[bytes(buffer) for buffer in buffers])


@on_both_kinds
def test_a_copy_in_mid_game_has_the_same_future(rules, deal):
    env = midgame(**rules, deal=deal)
    copies = copy.deepcopy(env), pickle.loads(pickle.dumps(env)), _through_read_only_buffers(env)
    future = play_randomly(env, 60), env.reset(), env.position()
    for twin in copies:
        assert_same((play_randomly(twin, 60), twin.reset(), twin.position()), future)


@on_both_kinds
def test_a_snapshot_has_the_same_future_in_any_env_of_the_variant(rules, deal):
    env = midgame(**rules, deal=deal)
    snapshot, future = env.get_state(), play_randomly(env, 60)
    for restored in env, make(**rules, on_illegal="raise"):
        restored.set_state(snapshot)
        assert_same(play_randomly(restored, 60), future)


@on_both_kinds
def test_a_position_and_its_deal_restore_a_game_whole(rules, deal):
    env, restored = midgame(**rules, deal=deal, steps=0), make(**rules)
    while not (steps := play_randomly(env, 17))[-1][2]:
        position, snapshot = env.position(), env.get_state()
        observation, _ = restored.reset(options={"position": position, "deal": deal})
        assert restored.position() == position
        assert_same(observation, steps[-1][0])
        assert_same(play_randomly(restored, 10), play_randomly(env, 10))
        env.set_state(snapshot)
    restored.reset(options={"position": env.position()})
    assert restored.position() == env.position()


@on_all_rules
def test_every_action_has_a_name_that_reads_back(rules, deal):
    env = midgame(**rules, deal=deal)
    actions = [*range(env.action_space.n)]
    assert [env.parse_action(env.format_action(action).lower()) for action in actions] == actions


@all_ids
def test_resampling_changes_the_future_and_not_what_the_player_sees(env_id):
    env = midgame(env_id, render_mode="ansi")
    snapshot = env.get_state()

    def view_and_future(seed):
        env.set_state(snapshot, resample=seed)
        view = env.render(), env.action_masks(), env.game.observe(np.array([env.state]))
        last = play_randomly(env)[-1]
        assert last[4]["deal"] >= 2**32
        return view, last[0].tobytes()

    env.set_state(snapshot)
    view = env.render(), env.action_masks(), env.game.observe(np.array([env.state]))
    views, futures = zip(*map(view_and_future, [0, 0, 1, 2, 3, 2**70 + 4]), strict=True)
    assert_same(views, (view,) * 6)
    assert futures[0] == futures[1]
    assert (len(set(futures)) > 1) == (env.game.rules.get("shuffles") != 0)


@every_id
def test_an_ignored_action_warns_once_and_changes_neither_board_nor_luck(env_id):
    env, twin = midgame(env_id), midgame(env_id)
    with pytest.warns(UserWarning, match="action_mask") as caught:
        steps = [env.step(an_illegal_action(env)) for _ in range(3)]
    assert len(caught) == 1
    assert [(*step[1:4], step[4]["illegal"]) for step in steps] == [(0, False, False, True)] * 3
    for one in env, twin:
        play_randomly(one, 60)
    boards = [one.position().partition("idle")[0] for one in (env, twin)]
    assert boards[0] == boards[1]
    assert_same(env.reset(), twin.reset())


@every_id
def test_an_illegal_action_can_lose_the_game(env_id):
    env = midgame(env_id, on_illegal="lose")
    position = env.position()
    _, reward, terminated, truncated, info = env.step(an_illegal_action(env))
    assert (reward, terminated, truncated) == (0, True, False)
    assert (info["illegal"], info["is_success"], info["action_mask"].sum()) == (True, False, 1)
    assert env.position() == position


@on_all_rules
def test_every_illegal_action_can_raise_with_a_reason(rules, deal):
    env = midgame(**rules, deal=deal, steps=0, on_illegal="raise")
    snapshot = env.get_state()
    for action in np.flatnonzero(~env.action_masks()):
        with pytest.raises(IllegalActionError, match=rf"action {action} is illegal: \w+"):
            env.step(action)
    assert env.get_state() == snapshot


@plays_illegally
@every_id
def test_an_agent_that_ignores_the_mask_still_finishes(env_id):
    env = gymnasium.make(env_id)
    env.reset(options={"deal": 5})
    action, endings = an_illegal_action(env.unwrapped), [(False, False)]
    while not any(endings[-1]):
        endings.append(env.step(action)[2:4])
    expected = (100, (True, False)) if "Klondike" in env_id else (1000, (False, True))
    assert (len(endings) - 1, endings[-1]) == expected


@both_games_both_ways
def test_render_gives_text_in_ansi_mode_and_nothing_by_default(env_id):
    assert midgame(env_id).render() is None
    assert isinstance(midgame(env_id, render_mode="ansi").render(), str)
