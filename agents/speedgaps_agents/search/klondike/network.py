"""The value network: from an afterstate's patterns to its chance of a win.

Each pattern has a row of weights, and the sum of an afterstate's rows is the first layer, of
leaky rectified units. A small dense layer follows. Its first unit goes into the logit as it is. The
others are rectified, and subtract and add in turn.
"""

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from speedgaps_agents.networks.tensor_files import TensorFile
from speedgaps_agents.search.klondike.patterns import PATTERNS, Patterns
from speedgaps_env._core.files import write_atomically
from speedgaps_env._jit import Floats32, add_scaled, inline, kernel, stack_array
from speedgaps_env.errors import InputError

WIDTH = 64
DENSE_WIDTH = 16

_LEAK = 0.1  # The first layer's slope below 0. Few of its units are above 0 at any one time.
_FIRST_ROWS = 0.03 / math.sqrt(WIDTH)  # The spreads of the first weights.
_FIRST_DENSE = 0.8 / math.sqrt(WIDTH)
_FIRST_LINEAR = 0.4  # The weights into the dense layer's first unit start at this and its negative.
_FIRST_SQUARES = 0.1
_DENSE_RATE = 20  # The dense layer's learning rate, as a multiple of the rows'.


class Network(NamedTuple):
    rows: Floats32  # `(PATTERNS, WIDTH)`
    dense: Floats32  # `(WIDTH, DENSE_WIDTH)`


def new_network() -> Network:
    generator = np.random.default_rng(0)
    rows = generator.normal(0, _FIRST_ROWS, (PATTERNS, WIDTH))
    dense = generator.normal(0, _FIRST_DENSE, (WIDTH, DENSE_WIDTH))
    dense[:, 0] = np.resize([_FIRST_LINEAR, -_FIRST_LINEAR], WIDTH)
    return Network(rows.astype(np.float32), dense.astype(np.float32))


def new_squares() -> NDArray[np.float64]:
    """Adagrad's sums of squared errors: one for each row, and the last for the dense layer."""
    return np.full(PATTERNS + 1, _FIRST_SQUARES)


def save(network: Network, path: Path) -> None:
    """Write a network for play. Half precision is enough for the rows."""
    tensors: dict[str, Any] = {"rows": network.rows.astype(np.float16), "dense": network.dense}
    write_atomically(path, TensorFile(tensors).encode())


def load(path: Path) -> Network:
    """Read what `save` wrote, or the network of a checkpoint."""
    file = TensorFile.read(path)
    file.verify(path)
    shapes: dict[str, Any] = {"rows": (PATTERNS, WIDTH), "dense": (WIDTH, DENSE_WIDTH)}
    for name, shape in shapes.items():
        if name not in file.tensors or file.tensors[name].shape != shape:
            raise InputError(f"{path} holds no Klondike values: it has no {name} of shape {shape}")
    return Network(*(file.tensors[name].astype(np.float32) for name in Network._fields))


@kernel
def predict(network: Network, patterns: Patterns) -> float:
    first = stack_array(WIDTH, np.float32)
    second = stack_array(DENSE_WIDTH, np.float32)
    return _forward(network, patterns, first, second)


@kernel
def fit(
    network: Network, squares: NDArray[np.float64], patterns: Patterns, target: float, rate: float
) -> None:
    """Take one step of Adagrad down the cross-entropy."""
    first = stack_array(WIDTH, np.float32)
    second = stack_array(DENSE_WIDTH, np.float32)
    error = target - _forward(network, patterns, first, second)

    # The slopes of the logit, by each layer's units before they are rectified.
    second_slopes = stack_array(DENSE_WIDTH, np.float32)
    second_slopes[0] = 1
    for j in range(1, DENSE_WIDTH):
        second_slopes[j] = _sign(j) if second[j] > 0 else 0
    first_slopes = stack_array(WIDTH, np.float32)
    for i in range(WIDTH):
        slope = np.float32(0)
        for j in range(DENSE_WIDTH):
            slope += network.dense[i, j] * second_slopes[j]
        first_slopes[i] = slope if first[i] > 0 else np.float32(_LEAK) * slope

    squares[PATTERNS] += error**2
    step = np.float32(_DENSE_RATE * rate * error / math.sqrt(squares[PATTERNS]))
    for i in range(WIDTH):
        add_scaled(network.dense[i], second_slopes, step * first[i], DENSE_WIDTH)
    for pattern in patterns:
        squares[pattern] += error**2
        step = np.float32(rate * error) / np.sqrt(np.float32(squares[pattern]))
        add_scaled(network.rows[pattern], first_slopes, step, WIDTH)


@inline
def _forward(network: Network, patterns: Patterns, first: Floats32, second: Floats32) -> float:
    """The value. It leaves the rectified first layer in `first`, and the next in `second`."""
    for i in range(WIDTH):
        first[i] = 0
    for pattern in patterns:
        add_scaled(first, network.rows[pattern], 1, WIDTH)
    for i in range(WIDTH):
        first[i] = max(first[i], np.float32(_LEAK) * first[i])

    for j in range(DENSE_WIDTH):
        second[j] = 0
    for i in range(WIDTH):
        add_scaled(second, network.dense[i], first[i], DENSE_WIDTH)

    logit = second[0]
    for j in range(1, DENSE_WIDTH):
        logit += _sign(j) * max(second[j], np.float32(0))
    return 1 / (1 + math.exp(-logit))


@inline
def _sign(unit: int) -> np.float32:
    return np.float32(-1 if unit % 2 else 1)
