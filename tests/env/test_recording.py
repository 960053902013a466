"""A log holds what the learner played, all of it and nothing else."""

import contextlib
import copy
import functools
import multiprocessing
import pickle
import shutil
import subprocess
import sys
import time
import tracemalloc
from collections import defaultdict

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

from speedgaps_env import ActionSampler, InputError
from speedgaps_env._core.state import LOST, PLAYING, WON
from speedgaps_env.gaps.env import GapsEnv
from speedgaps_env.recording import read_log
from speedgaps_env.wrappers import EveryActionLegal, RecordGames, TextGame, VectorRecordGames
from tests.env.support import plays_illegally

ENV = "SpeedGaps4-v0"


def single(folder, env_id=ENV, resume=False, **arguments):
    return RecordGames(gymnasium.make(f"speedgaps_env:{env_id}", **arguments), folder, resume)


def vector(folder, boards=8, env_id=ENV, resume=False, **arguments):
    return VectorRecordGames(gymnasium.make_vec(env_id, boards, **arguments), folder, resume)


def play(env, steps, seed=0):
    """Random steps on a single env. Returns how many games ended."""
    env.action_space.seed(seed)
    _, info = env.reset(seed=seed)
    ended = 0
    for _ in range(steps):
        *_, terminated, truncated, info = env.step(env.action_space.sample(info["action_mask"]))
        if terminated or truncated:
            ended += 1
            _, info = env.reset()
    return ended


def play_vector(envs, calls, seed=0):
    sample = ActionSampler(seed)
    _, info = envs.reset(seed=[*range(seed, seed + envs.num_envs)])
    for _ in range(calls):
        info = envs.step(sample(info["action_mask"]))[-1]


def games_of(log):
    """For each deal: the times of its steps, whether it was won, and whether it was cut off."""
    log.games.replay()
    times = np.split(log.times, np.cumsum(log.games.outcomes["steps"])[:-1])
    return {
        int(outcome["deal"]): (own.tolist(), outcome["result"] == WON, outcome["cut_off"])
        for outcome, own in zip(log.games.outcomes, times, strict=True)
    }


@plays_illegally
@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
@pytest.mark.parametrize(
    ("env_id", "arguments"),
    [
        (ENV, {"max_episode_steps": 9}),
        (ENV, {"on_illegal": "lose"}),
        ("SpeedGapsFeatures-v0", {"ranks": 3, "shuffles": 0}),  # Many games end within `reset`.
        ("Klondike3-v0", {"max_episode_steps": 100}),
        ("KlondikeFeatures-v0", {}),
    ],
)
def test_the_log_has_each_step_of_each_game_in_its_place(tmp_path, mode, env_id, arguments):
    boards, random = 5, np.random.default_rng(0)
    envs = vector(tmp_path, boards, env_id, autoreset_mode=mode, **arguments)
    sample, info = ActionSampler(0), envs.reset(seed=0)[1]
    times, endings, steps = defaultdict(list), {}, 0
    for call in range(300):  # More than a frame holds.
        deals, moving = envs.states["deal"].tolist(), random.random(boards) < 0.9
        masks = envs.action_masks() | (call % 17 == 0)
        _, _, terminated, truncated, info = envs.step(sample(masks), only=moving)
        for board in np.flatnonzero(moving):
            if deals[board] not in endings:
                times[deals[board]].append(steps)
                if terminated[board] or truncated[board]:
                    won = info.get("final_info", info)["is_success"][board]
                    endings[deals[board]] = won, not terminated[board]
            steps += 1
        if call % 50 == 49 or (mode == "Disabled" and call % 3 == 0):
            envs.reset(options={"reset_mask": terminated | truncated | (np.arange(boards) == 0)})

    log = read_log(tmp_path)
    assert (log.env, log.game, log.steps) == (env_id, envs.game, steps)
    assert games_of(log) == {
        deal: (own, *endings.get(deal, (False, False))) for deal, own in times.items()
    }
    assert log.games.outcomes["deal"].tolist() == list(times)
    assert log.lowest_deal <= min(times)
    assert not log.on_chosen_deals and not log.from_positions


@pytest.mark.parametrize("env_id", [ENV, "SpeedGapsFeatures-v0"])
def test_single_envs_that_share_a_folder_give_the_log_of_a_vector_env(tmp_path, env_id):
    make = functools.partial(single, tmp_path / "single", env_id, max_episode_steps=8)
    play_vector(SyncVectorEnv([make] * 3, autoreset_mode="SameStep"), 60)
    native = vector(tmp_path / "native", 3, env_id, autoreset_mode="SameStep", max_episode_steps=8)
    play_vector(native, 60)
    first, second = read_log(tmp_path / "single"), read_log(tmp_path / "native")
    assert first.steps == second.steps == 180
    assert games_of(first) == games_of(second)
    assert (first.games.actions == second.games.actions).all()
    assert first.games.outcomes["cut_off"].any()
    assert first.run_id != second.run_id


def test_the_learner_sees_what_it_would_without_the_wrapper(tmp_path):
    plain, recorded = gymnasium.make_vec(ENV, 4), vector(tmp_path, 4)
    np.testing.assert_equal(plain.reset(seed=0), recorded.reset(seed=0))
    for _ in range(30):
        actions = recorded.action_masks().argmax(axis=1)
        np.testing.assert_equal(plain.step(actions), recorded.step(actions))


@pytest.mark.parametrize("inside", [True, False])
def test_the_log_has_the_action_that_reached_the_board(tmp_path, inside):
    env = gymnasium.make(ENV)
    if inside:
        env = RecordGames(EveryActionLegal(env), tmp_path)
    else:
        env = EveryActionLegal(RecordGames(env, tmp_path))
    env.reset(seed=0)
    while not env.step(0)[2]:
        pass
    assert not read_log(tmp_path).games.replay().illegal.any()


def test_an_action_that_a_wrapper_discards_is_a_step(tmp_path):
    env = RecordGames(gymnasium.wrappers.Autoreset(gymnasium.make(ENV)), tmp_path / "autoreset")
    env.reset(seed=0)
    ended = sum(env.step(env.action_masks().argmax())[2] for _ in range(100))
    log = read_log(tmp_path / "autoreset")
    assert log.steps == 100
    assert (log.games.replay().last["result"] != PLAYING).sum() == ended > 2

    text = RecordGames(TextGame(gymnasium.make(ENV)), tmp_path / "text")
    text.reset(options={"deal": 2**32 + 1})
    text.step("no move")
    log = read_log(tmp_path / "text")
    assert log.steps == len(log.times) + 1


@pytest.mark.parametrize("inside", [True, False])
@pytest.mark.parametrize(
    ("env_id", "arguments"),
    [(ENV, {}), (ENV, {"on_illegal": "lose"}), ("Klondike-v0", {"patience": 1})],
)
def test_a_text_game_that_is_given_up_is_logged_as_lost(tmp_path, inside, env_id, arguments):
    env = gymnasium.make(env_id, **arguments)
    if inside:
        env = TextGame(RecordGames(env, tmp_path), retries=0)
    else:
        env = RecordGames(TextGame(env, retries=0), tmp_path)
    for seed in range(10):
        env.reset(seed=seed)
        assert env.step("no move")[2]
    games = read_log(tmp_path).games
    assert games.replay().illegal.sum() == len(games.outcomes) == 10
    assert (games.outcomes["cut_off"] | (games.outcomes["result"] == LOST)).all()


def test_a_cut_off_is_logged_although_the_step_has_been_written(tmp_path):
    class Reading(gymnasium.Wrapper):
        def step(self, action):
            result = self.env.step(action)
            read_log(tmp_path)
            return result

    env = RecordGames(Reading(gymnasium.make(ENV, max_episode_steps=2)), tmp_path)
    env.reset(seed=0)
    for _ in range(3):
        env.step(env.action_masks().argmax())
    log = read_log(tmp_path)
    assert log.steps == 3
    assert list(games_of(log).values()) == [([0, 1], False, True)]


@pytest.mark.parametrize(
    ("arguments", "options"),
    [({"deals": [7]}, {}), ({"first_deal": 7, "num_deals": 1}, {}), ({}, {"deal": 7})],
)
@pytest.mark.parametrize("make", [single, vector])
def test_chosen_deals_are_noted(tmp_path, make, arguments, options):
    env = make(tmp_path, **arguments)
    env.reset(options=options)
    env.step(env.action_masks().argmax(axis=-1))
    log = read_log(tmp_path)
    assert (log.on_chosen_deals, log.lowest_deal, log.from_positions) == (True, 7, False)


@pytest.mark.parametrize("make", [single, vector])
def test_a_run_that_was_once_assigned_deals_is_on_chosen_deals(tmp_path, make):
    env = make(tmp_path)
    for deals, is_chosen in (None, False), ([7], True), (None, True):
        env.deals = deals
        env.reset()
        env.step(env.action_masks().argmax(axis=-1))
        log = read_log(tmp_path)
        assert log.on_chosen_deals == (log.lowest_deal == 7) == is_chosen


def test_a_run_that_gives_every_reset_one_seed_is_on_chosen_deals(tmp_path):
    env = single(tmp_path)
    for games in range(1, 5):
        env.reset(seed=42)
        env.step(env.action_masks().argmax())
        assert read_log(tmp_path).on_chosen_deals == (games > 2)


def test_games_from_positions_count_their_steps_and_are_left_out(tmp_path):
    env = single(tmp_path)
    env.reset(seed=0)
    text, state = env.unwrapped.position(), env.unwrapped.get_state()
    for begin in (
        env.reset,
        lambda: env.unwrapped.set_state(state),
        lambda: env.reset(options={"position": text}),
    ):
        begin()
        env.step(env.action_masks().argmax())
    log = read_log(tmp_path)
    assert (log.steps, log.times.tolist(), len(log.games.replay().last)) == (3, [0], 1)
    assert log.from_positions and log.on_chosen_deals


def test_a_second_run_is_refused_unless_it_resumes(tmp_path):
    single(tmp_path).close()  # No step, and so no run.
    first = single(tmp_path)
    play(first, 10)
    before = read_log(tmp_path)
    for _ in "open", "closed":
        with pytest.raises(InputError, match=r"already holds the games of a run.*resume=True"):
            vector(tmp_path)
        first.close()
    play_vector(vector(tmp_path, 2, resume=True), 5, seed=1)
    after = read_log(tmp_path)
    assert (after.run_id, after.steps) == (before.run_id, 20)
    assert games_of(before).items() <= games_of(after).items()


@pytest.mark.parametrize(
    "other", [{"env_id": "SpeedGaps-v0"}, {"shuffles": 0}, {"on_illegal": "lose"}]
)
def test_a_folder_is_of_one_game(tmp_path, other):
    single(tmp_path)
    with pytest.raises(InputError, match=f"is the log of a run on {ENV}"):
        single(tmp_path, resume=True, **other)


@pytest.mark.parametrize("make_copy", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_records_nothing(tmp_path, make_copy):
    env, envs = single(tmp_path), vector(tmp_path, 2)
    play(env, 5)
    play_vector(envs, 5, seed=1)
    before = games_of(read_log(tmp_path))
    for copied in make_copy(env), make_copy(env.unwrapped), env.spec.make():
        play(copied, 30)
        copied.close()
    play_vector(make_copy(envs), 30)
    assert games_of(read_log(tmp_path)) == before


def test_an_env_that_is_pickled_records_only_if_it_has_not_been_reset(tmp_path):
    env = pickle.loads(pickle.dumps(single(tmp_path)))
    env.reset(seed=0)
    play(pickle.loads(pickle.dumps(env)), 30)
    play(env, 5)
    assert read_log(tmp_path).steps == 5


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
def test_workers_share_a_folder_and_a_killed_one_leaves_its_finished_games(tmp_path):
    parent = single(tmp_path / "parent")
    play(parent, 3)
    make = functools.partial(single, tmp_path / "workers")
    envs = AsyncVectorEnv(
        [make, make, lambda: parent.unwrapped.spec.make()],
        context="fork",
        autoreset_mode="SameStep",
    )
    envs.reset(seed=0)
    ended = 0
    for _ in range(50):
        ended += envs.step(np.argmax(envs.call("action_masks"), axis=1))[2][:2].sum()
    envs.close(terminate=True)
    assert (read_log(tmp_path / "workers").games.replay().last["result"] != PLAYING).sum() == ended
    with pytest.raises(InputError, match="already holds"):
        make()

    child = multiprocessing.get_context("fork").Process(target=play, args=(parent, 50))
    child.start()
    child.join()
    assert child.exitcode == 0
    assert read_log(tmp_path / "parent").steps == 3


STALLING_LEARNER = """
import sys, time, gymnasium
from speedgaps_env.wrappers import VectorRecordGames
envs = VectorRecordGames(gymnasium.make_vec("SpeedGaps4-v0", 4), sys.argv[1])
envs.reset(seed=0)
for _ in range(300):
    envs.step(envs.action_masks().argmax(axis=1))
time.sleep(100)
"""


def test_a_learner_that_stalls_and_is_killed_leaves_all_its_steps(tmp_path):
    learner = subprocess.Popen([sys.executable, "-c", STALLING_LEARNER, tmp_path])
    steps = 0
    while steps < 1200 and learner.poll() is None:
        time.sleep(0.1)
        with contextlib.suppress(InputError):  # Until its first step.
            steps = read_log(tmp_path).steps
    learner.kill()
    assert learner.wait() != 0
    log = read_log(tmp_path)
    log.games.replay()
    assert log.steps == 1200


def test_a_million_steps_take_a_few_megabytes_of_disk_and_no_memory(tmp_path):
    envs = vector(tmp_path, 1000, observation="cards")
    play_vector(envs, 300)
    before = sum(path.stat().st_size for path in tmp_path.iterdir())
    tracemalloc.start()
    try:
        play_vector(envs, 1000)
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    envs.close()
    assert held < 100_000
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) - before < 3_000_000


def test_a_torn_frame_is_a_killed_run_and_a_closed_file_has_none(tmp_path):
    env = single(tmp_path / "log")
    play(env, 40)
    whole = games_of(read_log(tmp_path / "log"))
    killed = shutil.copytree(tmp_path / "log", tmp_path / "killed")
    env.close()
    for path in tmp_path.glob("*/*.games"):
        path.write_bytes(path.read_bytes()[:-5])
    assert games_of(read_log(killed)) == dict(list(whole.items())[:-1])
    with pytest.raises(InputError, match=r"-0.games is damaged: it was closed with"):
        read_log(tmp_path / "log")


def test_any_changed_byte_is_refused_by_the_name_of_its_file(tmp_path):
    env = single(tmp_path)
    play(env, 20)
    env.close()
    for path in list(tmp_path.iterdir()):
        sound = path.read_bytes()
        for offset in range(len(sound)):
            path.write_bytes(sound[:offset] + bytes([sound[offset] ^ 1]) + sound[offset + 1 :])
            with pytest.raises(InputError, match=path.name):
                read_log(tmp_path)
        path.write_bytes(sound)


def test_a_missing_file_is_refused(tmp_path):
    for env in [single(tmp_path), single(tmp_path)]:
        play(env, 3)
    next(tmp_path.glob("*-0.games")).unlink()
    with pytest.raises(InputError, match=r"-0\.games is missing"):
        read_log(tmp_path)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda folder: RecordGames(gymnasium.make_vec(ENV, 2), folder), "VectorRecordGames"),
        (lambda folder: VectorRecordGames(gymnasium.make(ENV), folder), "in RecordGames"),
        (lambda folder: vector(folder, vectorization_mode="sync"), "in RecordGames"),
        (lambda folder: RecordGames(GapsEnv(), folder), "gymnasium.make"),
        (lambda folder: RecordGames(single(folder), folder), "already being recorded"),
        (lambda folder: single(folder, resume="no"), "resume must be True or False"),
        (lambda folder: single(None), "must be a path"),
        (lambda folder: single(__file__), "cannot record games in"),
        (read_log, "is not a folder that RecordGames"),
        (lambda folder: single(folder) and read_log(folder), "holds no step"),
    ],
)
def test_a_mistake_is_named(tmp_path, mistake, message):
    with pytest.raises(InputError, match=message):
        mistake(tmp_path)


def test_a_game_that_began_before_the_wrapping_must_be_reset(tmp_path):
    env = gymnasium.make(ENV)
    play(env, 1)
    with pytest.raises(ResetNeeded):
        RecordGames(env, tmp_path).step(0)
