"""What the map function costs for each task: `python benchmarks/workers.py [--ray ADDRESS]`.

The tasks do nothing, so all the time is overhead. The driver is the one process that every task
passes through, so its processor time bounds the workers that it can keep busy.
"""

import time

import tyro

from speedgaps_agents.workers import Workers

SIZES = {"100 B": 100, "100 kB": 100_000, "1 MB": 1_000_000}


def measure(workers: Workers, size: int, tasks: int) -> tuple[float, float]:
    """For a task of `size` bytes and a result as large: the driver's time, and the clock's."""

    def echo(task: bytes) -> bytes:
        return task

    for _ in workers.map(echo, [bytes(size)] * min(tasks, 100)):  # The workers start here.
        pass
    started = time.process_time(), time.perf_counter()
    for _ in workers.map(echo, [bytes(size)] * tasks):
        pass
    return (time.process_time() - started[0]) / tasks, (time.perf_counter() - started[1]) / tasks


def main(ray: str | None = None, tasks: int = 300) -> None:
    back_ends = {"2 processes": Workers(2)} | ({"Ray": Workers(ray=ray)} if ray else {})
    print("| Back end | Task, and result | Driver's CPU time a task | Clock time a task |")
    print("|---|---|---|---|")
    for name, workers in back_ends.items():
        for label, size in SIZES.items():
            driver, clock = measure(workers, size, tasks)
            print(f"| {name} | {label} | {driver * 1e3:.2f} ms | {clock * 1e3:.2f} ms |")


if __name__ == "__main__":
    tyro.cli(main)
