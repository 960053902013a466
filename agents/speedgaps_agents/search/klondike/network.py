"""The value network: from an afterstate's patterns to its chance of a win.

Each pattern has a row of weights. The sum of those rows is a layer of rectified units, of which the
first half add to the logit and the others subtract.
"""

import math

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.search.klondike.patterns import Patterns
from speedgaps_env._jit import add_scaled, inline, kernel, stack_array

Matrix = NDArray[np.float32]
WIDTH = 32


@kernel
def predict(weights: Matrix, patterns: Patterns) -> float:
    units = stack_array(WIDTH, np.float32)
    return _forward(weights, patterns, units)


@kernel
def fit(weights: Matrix, squares: Matrix, patterns: Patterns, target: float, rate: float) -> None:
    """One step down the cross-entropy by Adagrad, with one sum of `squares` for each row."""
    units = stack_array(WIDTH, np.float32)
    error = target - _forward(weights, patterns, units)
    for i in range(WIDTH):
        units[i] = (units[i] > 0) * _sign(i) * error * rate
    for pattern in patterns:
        squares[pattern] += np.float32(error**2)
        add_scaled(weights[pattern], units, np.float32(1) / np.sqrt(squares[pattern]), WIDTH)


@inline
def _forward(weights: Matrix, patterns: Patterns, units: Matrix) -> float:
    for i in range(WIDTH):
        units[i] = 0
    for pattern in patterns:
        add_scaled(units, weights[pattern], 1, WIDTH)
    logit = 0.0
    for i in range(WIDTH):
        logit += _sign(i) * max(units[i], 0)
    return 1 / (1 + math.exp(-logit))


@inline
def _sign(unit: int) -> int:
    return 1 if unit < WIDTH // 2 else -1
