"""The Muon optimiser (Jordan and others, 2024), which needs fewer steps here than Adam.

Torch has one, but it takes the matrices one by one and always in bfloat16. On a processor without
that type, a step for our many small matrices then costs as much as their gradients.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9
WEIGHT_DECAY = 0.03


@torch.no_grad()
def muon_step(matrices: Iterable[Tensor], momenta: Iterable[Tensor], learning_rate: float) -> None:
    """Move each matrix that has a gradient along its orthogonalised Nesterov momentum."""
    by_shape = defaultdict(list)
    for matrix, momentum in zip(matrices, momenta, strict=True):
        if matrix.grad is not None:
            momentum.lerp_(matrix.grad, 1 - MOMENTUM)
            by_shape[matrix.shape].append((matrix, matrix.grad.lerp(momentum, MOMENTUM)))

    for shape, alike in by_shape.items():
        directions = _orthogonalised(torch.stack([nesterov for _, nesterov in alike]))
        size = 0.2 * max(shape) ** 0.5  # Steps as large as Adam's at the same rate.
        for (matrix, _), direction in zip(alike, directions, strict=True):
            matrix.mul_(1 - learning_rate * WEIGHT_DECAY)
            matrix.sub_(direction, alpha=learning_rate * size)


class Muon(torch.optim.Optimizer):
    """`muon_step` as a torch optimiser. Every parameter has to be a matrix.

    `train` does without it, because the first torch optimiser of a process takes seconds to make.
    """

    def __init__(self, parameters: Any, lr: float) -> None:
        super().__init__(parameters, {"lr": lr})

    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            momenta = [
                self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
                for matrix in group["params"]
            ]
            muon_step(group["params"], momenta, group["lr"])


def _orthogonalised(matrices: Tensor) -> Tensor:
    """`(count, rows, columns)`, with all singular values brought near 1 by Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(5):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return matrices
