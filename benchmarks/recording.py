"""What recording a learner's games costs, in speed, disk and memory: part of `make bench`."""

import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium
from contenders import BOARDS, Lap
from speed import median_rates, rounded

from speedgaps_env import ActionSampler
from speedgaps_env.wrappers import VectorRecordGames

ENVS = [
    ("SpeedGaps3-v0", "onehot"),
    ("SpeedGaps-v0", "onehot"),
    ("SpeedGaps-v0", "cards"),
    ("SpeedGapsFeatures-v0", "features"),
    ("Klondike-v0", "cards"),
]
CALLS = 1000
ROUNDS = 5
LONG_RUN = 100_000_000


def replay(envs: Any, actions: list[Any]) -> Lap:
    def lap() -> int:
        envs.reset(seed=0)
        for batch in actions:
            envs.step(batch)
        return BOARDS * len(actions)

    return lap


def random_actions(envs: Any, calls: int) -> Iterator[Any]:
    """Play at random, and yield each batch of actions."""
    sample = ActionSampler(0)
    _, info = envs.reset(seed=0)
    for _ in range(calls):
        actions = sample(info["action_mask"])
        info = envs.step(actions)[-1]
        yield actions


def speed_and_size(env_id: str, observation: str) -> None:
    bare = gymnasium.make_vec(env_id, BOARDS, observation=observation)
    actions = list(random_actions(bare, CALLS))
    with tempfile.TemporaryDirectory() as folder:
        recorded = VectorRecordGames(gymnasium.make_vec(bare.spec), folder)
        laps = {"bare": replay(bare, actions), "recorded": replay(recorded, actions)}
        rates = median_rates(laps, time.process_time, ROUNDS)
        recorded.close()
        size = sum(path.stat().st_size for path in Path(folder).iterdir())
    steps = (1 + ROUNDS) * BOARDS * CALLS
    print(
        f"| `{env_id}`, {observation} | {rounded(rates['bare'])} | {rounded(rates['recorded'])} "
        f"| {rates['recorded'] / rates['bare']:.2f}× | {size / steps:.1f} |"
    )


def peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def memory() -> None:
    print("| Steps recorded on `SpeedGaps4-v0` | Peak memory, MB |\n|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        envs = VectorRecordGames(gymnasium.make_vec("SpeedGaps4-v0", BOARDS), folder)
        calls = LONG_RUN // BOARDS
        for call, _ in enumerate(random_actions(envs, calls), 1):
            if call in (calls // 100, calls // 10, calls):
                print(f"| {rounded(call * BOARDS)} | {peak_megabytes():.1f} |")
        envs.close()


def main() -> None:
    memory()  # First, because a process has one peak.
    print(f"\n| {BOARDS:,} boards | Steps/s | Recorded | Ratio | MB for a million steps |")
    print("|---|--:|--:|--:|--:|")
    for env_id, observation in ENVS:
        speed_and_size(env_id, observation)


if __name__ == "__main__":
    main()
