"""Write the run folders and models in tests/stored/v2 with release 0.2.0, commit 7e3b2a5:

    git worktree add ../release 7e3b2a5
    PYTHONPATH=../release:../release/agents:. python -P -m tests.stored.write_v2

The files stand for those on users' disks. When a test of them fails, mend the code that reads them.
"""

import os
from pathlib import Path

import numpy as np
import torch

from tests.stored import support
from tests.stored.support import V2, V2_RUNS
from tests.stored.write_v1 import write_models


def main():
    torch.cpu._is_avx512_bf16_supported = lambda: False  # So that every processor can repeat it.
    os.chdir(V2)  # So that the files hold relative paths.
    np.savez_compressed("probabilities.npz", **write_models())
    Path("runs").mkdir(exist_ok=True)
    os.chdir("runs")
    for run, (_, flags) in V2_RUNS.items():
        if not Path(run).exists():
            support.write_run(run, flags)
    logits = {run: support.logits(run, name) for run, (name, _) in V2_RUNS.items()}
    np.savez_compressed("logits.npz", **logits)


if __name__ == "__main__":
    main()
