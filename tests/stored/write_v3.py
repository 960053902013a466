"""Write the results and the run folder in tests/stored/v3: `python -m tests.stored.write_v3`.

The files stand for those on users' disks. When a test of them fails, mend the code that reads them.
"""

import os
import tempfile

from speedgaps_agents import evaluate
from tests.evaluation.support import dice, record
from tests.stored.support import V1, write_run

FOLDER = V1.with_name("v3")


def main():
    os.chdir(FOLDER)  # So that the files hold relative paths.
    write_run("run", "--env SpeedGaps4-v0 --layers 1")
    with tempfile.TemporaryDirectory() as folder:
        logs = [record(f"{folder}/{seed}", seed=seed) for seed in (0, 1)]
        agents = {"greedy": "greedy", "mine": [dice(0), dice(1)]}
        evaluate(agents, log=logs, track="raw", games=12).save("learning.json")
    evaluate("run", games=12).save("run.json")


if __name__ == "__main__":
    main()
