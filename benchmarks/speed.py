"""Our speed beside the peers', in one run: `make bench`. It needs a quiet machine.

Contenders take turns, lap by lap, so that a slow spell hits all of them. A rate is the median lap,
by the processor time of the whole process. A peer that is not installed is left out.
"""

import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import metadata
from pathlib import Path

import contenders
from contenders import Lap

ROUNDS = 15
GAPS = "SpeedGaps-v0"
KLONDIKE = "Klondike-v0"
CONTENDERS: dict[str, Callable[[], Lap]] = {
    "Speed Gaps vector": partial(contenders.vector, GAPS),
    "Speed Gaps vector, cards": partial(contenders.vector, GAPS, observation="cards"),
    "Speed Gaps vector, cards, sampling": partial(contenders.sampling, GAPS, observation="cards"),
    "Speed Gaps single": partial(contenders.single, GAPS),
    "Speed Gaps vector, features": partial(contenders.vector, "SpeedGapsFeatures-v0", steps=200),
    "Blue Moon vector, cards": partial(contenders.vector, "BlueMoon-v0", observation="cards"),
    "Klondike vector, cards": partial(contenders.vector, KLONDIKE, observation="cards"),
    "Klondike vector, features": partial(contenders.vector, "KlondikeFeatures-v0", steps=100),
    "Klondike single": partial(contenders.single, KLONDIKE),
    "CartPole vector": partial(contenders.vector, "CartPole-v1"),
    "CartPole single": partial(contenders.single, "CartPole-v1"),
    "OpenSpiel solitaire": partial(contenders.open_spiel, "solitaire"),
    "Pgx tic-tac-toe": partial(contenders.pgx, "tic_tac_toe"),
    "Pgx 2048": partial(contenders.pgx, "2048"),
    "Jumanji 2048": partial(contenders.jumanji, "Game2048-v1"),
}
RACES = [
    ("Speed Gaps vector", "CartPole vector"),
    ("Speed Gaps vector, cards", "CartPole vector"),
    ("Speed Gaps vector, cards, sampling", "Pgx tic-tac-toe"),
    ("Speed Gaps vector, cards, sampling", "Pgx 2048"),
    ("Speed Gaps vector, cards, sampling", "Jumanji 2048"),
    ("Speed Gaps single", "CartPole single"),
    ("Blue Moon vector, cards", "Speed Gaps vector, cards"),
    ("Klondike vector, cards", "OpenSpiel solitaire"),
    ("Klondike single", "OpenSpiel solitaire"),
    ("Speed Gaps vector, features", "Speed Gaps vector"),
    ("Klondike vector, features", "Klondike vector, cards"),
]
GROWTH = """
import resource, time, contenders
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
contenders.vector("SpeedGaps-v0", 1, 1)()
before = peak()
boards = {}
lap = contenders.vector("SpeedGaps-v0", boards, min(max(2**22 // boards, 20), 2000))
started = time.process_time()
print(lap() / (time.process_time() - started), (peak() - before) / 1024)
"""


def median_rates(
    laps: dict[str, Lap], clock: Callable[[], float], rounds: int = ROUNDS
) -> dict[str, float]:
    rates: dict[str, list[float]] = {name: [] for name in laps}
    for _ in range(1 + rounds):  # The first round only warms up.
        for name, lap in laps.items():
            started = clock()
            rates[name].append(lap() / (clock() - started))
    return {name: statistics.median(found[1:]) for name, found in rates.items()}


def races() -> None:
    laps = {}
    for name, prepare in CONTENDERS.items():
        try:
            laps[name] = prepare()
        except ModuleNotFoundError as error:
            print(f"{name} is left out: {error}", file=sys.stderr)
    rates = median_rates(laps, time.process_time)
    print("| Ours | Steps/s | Peer | Steps/s | Ratio |\n|---|--:|---|--:|--:|")
    for ours, peer in RACES:
        if peer in rates:
            both = f"{ours} | {rounded(rates[ours])} | {peer} | {rounded(rates[peer])}"
            print(f"| {both} | {rates[ours] / rates[peer]:.2f}× |")


def threads() -> None:
    print("\n| 16,384 boards, by the wall clock | One thread | Two | Ratio |\n|---|--:|--:|--:|")
    for encoding in "onehot", "cards":
        lap = partial(contenders.vector, GAPS, 16_384, 150, observation=encoding)
        rates = median_rates({"one": lap(), "two": lap(num_threads=2)}, time.perf_counter)
        one, two = rates.values()
        print(f"| Speed Gaps, {encoding} | {rounded(one)} | {rounded(two)} | {two / one:.2f}× |")


def growth() -> None:
    print("\n| Boards | Steps/s | Peak memory added, MB |\n|--:|--:|--:|")
    for boards in (10**power for power in range(7)):
        command = [sys.executable, "-c", GROWTH.format(boards)]
        printed = subprocess.check_output(command, cwd=Path(__file__).parent, text=True)
        rate, megabytes = map(float, printed.split())
        print(f"| {boards:,} | {rounded(rate)} | {megabytes:,.0f} |")


def rounded(rate: float) -> str:
    return f"{rate / 1e6:.1f} M" if rate >= 1e6 else f"{rate / 1e3:.0f} k"


def main() -> None:
    installed = {
        found.name.lower().replace("_", "-"): found.version for found in metadata.distributions()
    }
    names = "gymnasium", "numba", "numpy", "jax", "pgx", "jumanji", "open-spiel"
    listed = ", ".join(f"{name} {installed[name]}" for name in names if name in installed)
    print(f"Python {platform.python_version()}, {listed}\n")
    # Small first: a child process starts out with its parent's peak memory as its own.
    growth()
    threads()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})  # JAX sizes its thread pool by this.
    print()
    races()


if __name__ == "__main__":
    main()
