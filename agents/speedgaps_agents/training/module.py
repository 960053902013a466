"""An architecture as a torch module, and the devices that it can run on."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from speedgaps_agents.networks.architecture import Architecture, Boards, Output
from speedgaps_agents.networks.backend import RULED_OUT, Lookup
from speedgaps_agents.networks.weights import Matrices
from speedgaps_env.errors import InputError

# Only the caching allocators of CUDA and XPU raise `torch.OutOfMemoryError`.
_NO_MEMORY = "out of memory|DefaultCPUAllocator|ALLOC_FAILED|bad_alloc"


def initial_matrices(
    architecture: Architecture, generator: torch.Generator | None = None
) -> dict[str, Tensor]:
    matrices = {}
    for name, (outputs, inputs) in architecture.shapes().items():
        if name.startswith("update"):
            gain = 0.0  # Each residual layer starts out idle.
        elif name in ("logit", "cost"):
            gain = 0.01  # The policy starts out uniform.
        else:
            gain = 1.0
        matrices[name] = torch.randn(outputs, inputs, generator=generator) * gain / inputs**0.5
    return matrices


class Network(nn.Module):
    """Boards to their `Output`, in float32.

    In training mode it multiplies in bfloat16 if the processor can, which is several times faster.
    """

    def __init__(
        self, architecture: Architecture, generator: torch.Generator | None = None
    ) -> None:
        super().__init__()
        matrices = initial_matrices(architecture, generator)
        self.architecture = architecture
        self.matrices = nn.ParameterList(matrices.values())
        self._names = list(matrices)

    def forward(self, boards: Boards) -> Output:
        device = self.matrices[0].device
        has_bfloat16 = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
        dtype = torch.bfloat16 if self.training and has_bfloat16 else torch.float32
        weights = {name: matrix.to(dtype) for name, matrix in self._named()}
        output = self.architecture.forward(Torch(device, dtype), weights, boards)
        return Output(*(part.float() for part in output))

    def export(self) -> Matrices:
        return {name: matrix.detach().cpu().numpy().copy() for name, matrix in self._named()}

    @torch.no_grad()
    def load_matrices(self, matrices: Matrices) -> None:
        for name, matrix in self._named():
            matrix.copy_(torch.tensor(matrices[name]))

    def _named(self) -> list[tuple[str, Tensor]]:
        return list(zip(self._names, self.matrices, strict=True))


def check_finite(numbers: Tensor) -> None:
    if not numbers.isfinite().all():
        raise FloatingPointError("the network's numbers are not finite: training has diverged")


def check_device(name: str) -> str:
    """The torch device that `--device` names. `auto` is a GPU where there is one."""
    if name == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    try:
        torch.zeros(1, device=torch.device(name)).cpu()
    except (AssertionError, ImportError, RuntimeError, TypeError) as error:
        reason = str(error).partition("\n")[0][:200]
        raise InputError(f"the device {name!r} cannot be used here: {reason}") from None
    return name


def is_out_of_memory(error: Exception) -> bool:
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    return isinstance(error, RuntimeError) and re.search(_NO_MEMORY, str(error)) is not None


@dataclass(frozen=True)
class Torch:
    """The `Backend` that learns."""

    device: torch.device
    dtype: torch.dtype
    namespace = torch

    def array(self, values: NDArray[Any]) -> Tensor:
        return torch.from_numpy(values).to(self.device, self.dtype)

    def indices(self, values: NDArray[Any]) -> Tensor:
        return torch.from_numpy(values).to(self.device, torch.int64)

    def linear(self, rows: Tensor, weight: Tensor, onto: Tensor | None = None) -> Tensor:
        return rows @ weight.T if onto is None else onto.addmm(rows, weight.T)

    def gathered_linear(
        self, table: Tensor, lookup: Lookup, weight: Tensor, onto: Tensor
    ) -> Tensor:
        return self.linear(self.gather(table, lookup).reshape(len(onto), -1), weight, onto)

    def relu(self, rows: Tensor) -> Tensor:
        return rows.relu_()

    def multi_hot(self, columns: Tensor, size: int) -> Tensor:
        return columns.new_zeros(columns.shape[0], size, dtype=self.dtype).scatter(1, columns, 1)

    def take(self, table: Tensor, indices: Tensor) -> Tensor:
        # Indexing and `embedding` give the same, at several times the cost.
        return table.gather(0, indices[:, None].expand(-1, table.shape[1]))

    def pick(self, rows: Tensor, columns: Tensor) -> Tensor:
        return rows.gather(1, columns)

    def gather(self, table: Tensor, lookup: Lookup) -> Tensor:
        return _Transposable.apply(table, lookup, _gather, _total)

    def total(self, rows: Tensor, lookup: Lookup) -> Tensor:
        return _Transposable.apply(rows, lookup, _total, _gather)

    def spread(self, logits: Tensor, choices: NDArray[np.bool_]) -> Tensor:
        spread = torch.full((choices.size,), RULED_OUT, device=self.device)
        spread = spread.index_copy(0, self.indices(np.flatnonzero(choices)), logits.float())
        return spread.reshape(choices.shape)


def _gather(table: Tensor, lookup: Lookup) -> Tensor:
    return table.index_select(0, torch.from_numpy(lookup.rows).to(table.device))


def _total(rows: Tensor, lookup: Lookup) -> Tensor:
    order, starts = (torch.from_numpy(part).to(rows.device) for part in lookup.readers)
    return functional.embedding_bag(order, rows.detach().contiguous(), starts, mode="sum")


class _Transposable(torch.autograd.Function):
    """A linear map whose transpose is given. Torch's own gradient of a gather is far slower."""

    @staticmethod
    def forward(context: Any, rows: Tensor, lookup: Lookup, apply: Any, transpose: Any) -> Tensor:
        context.lookup = lookup
        context.transpose = transpose
        return apply(rows, lookup)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        return context.transpose(gradients[0], context.lookup), None, None, None
