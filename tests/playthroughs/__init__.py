"""One game of each id as text, so that any change of behaviour shows as a diff.

`python -m tests.playthroughs` writes the files again. If that changes one, the id needs a new
version number.
"""

import random
import zlib
from pathlib import Path

import gymnasium
import numpy as np

from speedgaps_env import FEATURE_IDS
from tests.reference.compare import FIRST_RETURN

STEPS_BETWEEN_BOARDS = 40
BOARDS, STEPS = 100, 300


def path_of(env_id):
    return Path(__file__).with_name(f"{env_id}.txt")


def transcript(env_id):
    return _of_features_id(env_id) if env_id in FEATURE_IDS else _of_plain_id(env_id)


def _of_plain_id(env_id):
    default = gymnasium.make(env_id).unwrapped
    env = gymnasium.make(env_id, observation="cards", reward="progress").unwrapped
    drawn = [env.reset(seed=seed)[1]["deal"] for seed in (0, None, None)]
    one_hot, _ = default.reset(options={"deal": 0})
    cards, info = env.reset(options={"deal": 0})
    lines = [
        f"{env_id}: {env.game}",
        f"{env.action_space.n} actions, {len(cards)} numbers, {len(one_hot)} one-hot",
        f"seed 0 draws the deals {drawn}",
        f"deal 0 is observed as {' '.join(map(str, cards))}",
        f"\n{env.position()}",
        "step  action  move     placed  win  progress  observations  chosen from",
    ]
    chance, step, terminated = random.Random(0), 0, False
    while not terminated:
        step += 1
        legal = {a: env.format_action(a) for a in np.flatnonzero(info["action_mask"]).tolist()}
        action = _choose(env_id, legal, chance)
        one_hot, win, *_ = default.step(action)
        cards, progress, terminated, _, info = env.step(action)
        checksum = zlib.crc32(cards.tobytes() + one_hot.tobytes())
        lines.append(
            f"{step:4}  {action:6}  {legal[action]:7}  {info['placed']:6}  {win:3.0f}  "
            f"{progress:8.4f}  {checksum:12x}  {' '.join(legal.values())}"
        )
        if terminated or legal[action] == "shuffle" or step % STEPS_BETWEEN_BOARDS == 0:
            lines.append(f"\n{env.position()}")
    return "\n".join([*lines, "won" if info["is_success"] else "lost", ""])


def _choose(env_id, legal, chance):
    """Python promises that `random()` gives the same numbers in every version."""

    def weight(action):  # Uniform Klondike is a thousand lines of moving cards to and fro.
        if "Klondike" not in env_id:
            return 1
        return 0.2 if action >= FIRST_RETURN else 8 if legal[action].endswith("F") else 1

    return max(legal, key=lambda action: weight(action) * chance.random())


def _of_features_id(env_id):
    env = gymnasium.make(env_id).unwrapped
    observation, info = env.reset(options={"deal": 0})
    lines = [
        f"{env_id}: {env.game}",
        f"{env.action_space.n} slots, {len(observation)} facts, reward {env.reward!r}",
        f"\n{env.position()}",
        *_facts_in_sixteenths(env, observation),
        "\nstep  slot  move     placed  reward  observation  chosen from",
    ]
    chance, step, terminated = random.Random(0), 0, False
    while not terminated:
        step += 1
        names, slot = _filled_slots(env), int(chance.random() * env.action_space.n)
        move = env.format_action(slot)
        observation, reward, terminated, _, info = env.step(slot)
        lines.append(
            f"{step:4}  {slot:4}  {move:7}  {info['placed']:6}  {reward:6.3f}  "
            f"{zlib.crc32(observation):11x}  {' '.join(names)}"
        )
    ending = [f"\n{env.position()}", "won" if info["is_success"] else "lost"]
    return "\n".join([*lines, *ending, "", *_checksums_of_many_games(env_id), ""])


def _filled_slots(env):
    return [env.format_action(slot) for slot in range(env.action_masks().sum())]


def _facts_in_sixteenths(env, observation):
    features, names = env.game.features, _filled_slots(env)
    of_slots, of_board = np.split(observation * 16, [-len(features.board_facts)])
    by_fact = of_slots.reshape(features.slots, -1)[: len(names)].T
    yield f"{'sixteenths':14}" + "".join(f"{name:>8}" for name in names)
    for fact, values in zip(features.slot_facts, by_fact, strict=True):
        yield f"{fact:14}" + "".join(f"{value:8.0f}" for value in values)
    yield "\nthe board"
    for fact, value in zip(features.board_facts, of_board, strict=True):
        yield f"{fact:14}{value:8.0f}"


def _checksums_of_many_games(env_id):
    """One game meets too few of the facts' cases."""
    envs, chance = gymnasium.make_vec(env_id, BOARDS), random.Random(0)
    envs.reset(seed=list(range(BOARDS)))
    slots, sums = envs.single_action_space.n, {}
    for _ in range(STEPS):
        chosen = [int(chance.random() * slots) for _ in range(BOARDS)]
        observations, rewards, *_, info = envs.step(chosen)
        shown = {"observations": observations, "rewards": rewards, "moves": info["moves"]}
        sums = {name: zlib.crc32(array, sums.get(name, 0)) for name, array in shown.items()}
    yield f"{STEPS} random steps on {BOARDS} boards"
    yield from (f"{name:14}{checksum:8x}" for name, checksum in sums.items())
