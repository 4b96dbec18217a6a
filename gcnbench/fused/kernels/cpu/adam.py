"""Adam with coupled weight decay, as torch defines it."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import prange

from gcnbench.fused.kernels.cpu.compiling import inlined, kernel
from gcnbench.fused.kernels.cpu.vector import sqrt


class Adam(NamedTuple):
    mean: np.ndarray
    square: np.ndarray
    clock: np.ndarray  # [step], from 1
    lr: float
    weight_decay: float
    beta1: float
    beta2: float
    epsilon: float


@inlined
def _start_part(start: int, stop: int, mean: Any, square: Any) -> None:
    mean[start:stop] = square[start:stop] = 0


@kernel
def start_moments(bounds: Any, mean: Any, square: Any) -> None:
    """Claiming this much fresh memory is most of the set-up, so the threads share it."""
    for p in prange(len(bounds) - 1):
        _start_part(bounds[p], bounds[p + 1], mean, square)


@inlined
def adam_rates(adam: Adam) -> Any:
    """This step's constants, with the bias corrections folded into step size and epsilon."""
    root = math.sqrt(1 - adam.beta2 ** adam.clock[0])
    step = adam.lr * root / (1 - adam.beta1 ** adam.clock[0])
    single = np.float32
    mean_rate, square_rate = single(1 - adam.beta1), single(1 - adam.beta2)
    return mean_rate, square_rate, single(adam.beta2), single(step), single(adam.epsilon * root)


@inlined
def adam_update(gradient: Any, mean: Any, square: Any, rates: Any) -> Any:
    """The amount to subtract, and the new moments; for scalars and vectors alike."""
    mean_rate, square_rate, beta2, step, epsilon = rates
    mean += (gradient - mean) * mean_rate
    # In torch's order, so that it overflows where torch's does. It then stays infinite and the
    # weight stops; a difference with the old square would be NaN.
    square = square * beta2 + (gradient * square_rate) * gradient
    return mean * step / (sqrt(square) + epsilon), mean, square


@inlined
def _adam_part(start: int, stop: int, weights: Any, partials: Any, adam: Adam) -> None:
    rates, decay = adam_rates(adam), np.float32(adam.weight_decay)
    w, gradient = weights[start:stop], partials[0][start:stop]
    mean, square = adam.mean[start:stop], adam.square[start:stop]
    for s in range(1, len(partials)):
        partial = partials[s][start:stop]
        for i in range(len(w)):
            gradient[i] += partial[i]
    for i in range(len(w)):
        change, mean[i], square[i] = adam_update(
            gradient[i] + decay * w[i], mean[i], square[i], rates
        )
        w[i] -= change


@kernel
def adam_step(bounds: Any, weights: Any, partials: Any, adam: Adam) -> None:
    """Update flat `weights`. Their gradient is the sum of the rows of `partials`."""
    for p in prange(len(bounds) - 1):
        _adam_part(bounds[p], bounds[p + 1], weights, partials, adam)
