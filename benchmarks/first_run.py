"""What a newcomer waits for: each command with an empty cache, and once more with the cache filled.

`python benchmarks/first_run.py` takes about two minutes, and needs the `train` extra.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
FIRST_STEP = """
import gymnasium
env = gymnasium.make("speedgaps_env:{}")
env.step(env.reset()[1]["action_mask"].argmax())
"""
COMMANDS = {
    "`import gymnasium, numba`": ["-c", "import gymnasium, numba"],
    **{
        f"Make, reset and step `{env_id}`": ["-c", FIRST_STEP.format(env_id)]
        for env_id in ("SpeedGaps-v0", "SpeedGapsFeatures-v0", "Klondike-v0", "KlondikeFeatures-v0")
    },
    "`python train.py`": [str(ROOT / "train.py")],
    "`python evaluate.py`": [str(ROOT / "evaluate.py")],
}


def seconds(arguments: list[str], cache: str) -> tuple[float, float]:
    """What Python takes to run in an empty folder: by the clock, and in processor time."""
    variables = os.environ | {"NUMBA_CACHE_DIR": cache, "XDG_CACHE_HOME": cache}
    used = _processor_time_of_children()
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, *arguments]
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - started, _processor_time_of_children() - used


def _processor_time_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    print("| Seconds by the clock (of processor time) | First run | Later runs |")
    print("|---|--:|--:|")
    for name, arguments in COMMANDS.items():
        with tempfile.TemporaryDirectory() as cache:
            runs = [seconds(arguments, cache) for _ in ("first", "later")]
        cells = " | ".join(f"{clock:.1f} ({processor:.1f})" for clock, processor in runs)
        print(f"| {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
