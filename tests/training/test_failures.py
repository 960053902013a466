"""A training that fails by the user's settings says which to change."""

from pathlib import Path

import numpy as np
import pytest
import torch

from speedgaps_agents import runs
from speedgaps_agents.training import learner
from speedgaps_agents.training.module import Network
from speedgaps_agents.training.muon import muon_step


def raising(error):
    def fail():
        raise error

    return fail


@pytest.mark.parametrize(
    ("stage", "allocate"),
    [
        ("__init__", lambda: torch.empty(2**60, dtype=torch.int8)),
        ("forward", lambda: np.empty(2**60, np.int8)),
        ("forward", raising(torch.OutOfMemoryError("Tried to allocate 2.00 GiB"))),
        ("forward", raising(torch.AcceleratorError("CUDA error: out of memory"))),
        ("forward", raising(RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED"))),
        ("forward", raising(RuntimeError("MPS backend out of memory"))),
    ],
)
def test_a_full_memory_is_named_with_what_to_lower(train, monkeypatch, stage, allocate):
    monkeypatch.setattr(Network, stage, lambda *_: allocate())
    with pytest.raises(SystemExit, match=r"ran out of memory.*--batch-size"):
        train("--steps 128")


def test_another_error_is_not_called_a_full_memory(train, monkeypatch):
    monkeypatch.setattr(Network, "forward", lambda *_: torch.ones(2) @ torch.ones(3))
    with pytest.raises(RuntimeError, match="inconsistent tensor size"):
        train("--steps 128")


@pytest.mark.parametrize("algo", ["ppo", "distill"])
@pytest.mark.filterwarnings("ignore:.* encountered in :RuntimeWarning")
def test_a_run_that_diverges_says_so_and_saves_no_such_weights(train, monkeypatch, algo):
    monkeypatch.setattr(
        learner, "muon_step", lambda matrices, momenta, _: muon_step(matrices, momenta, 1e38)
    )
    with pytest.raises(SystemExit, match="diverged"):
        train(f"--algo {algo} --steps 8192 --out run")
    assert not Path("run", runs.WEIGHTS).exists()
