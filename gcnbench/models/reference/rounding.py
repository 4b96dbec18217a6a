"""Weights for further passes of the reference, which show how far rounding can move a result."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from gcnbench.models.reference.tape import Value

JITTER = 2e-6  # several roundings of a float32
# Two bits fewer than bfloat16 has, so that a ReLU that an engine seldom flips is often flipped.
FRACTION_BITS, COARSE_PASSES = 5, 24


def rounded_weights(weights: list[np.ndarray], precision: str, seed: int) -> Iterator[list[Value]]:
    """For each such pass. For bfloat16, every value and gradient that follows is rounded too."""
    rng = np.random.default_rng(seed)
    if precision == "float32":
        yield [Value(w * (1 + JITTER * rng.standard_normal(w.shape))) for w in weights]
        return
    for scale in 2 ** rng.random(COARSE_PASSES):
        yield [Value(weight, rounding=partial(_coarse, scale=scale)) for weight in weights]


def _coarse(x: np.ndarray, scale: float) -> np.ndarray:
    """Another `scale` gives other errors of the same size."""
    rounded, last_bit = np.asarray(x * scale), 1 << (52 - FRACTION_BITS)
    bits = rounded.view(np.int64)
    bits += last_bit // 2
    bits &= -last_bit
    rounded /= scale
    return rounded
