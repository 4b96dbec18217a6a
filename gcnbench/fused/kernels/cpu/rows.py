"""What happens to a tile of fresh rows while it is still in cache: scaling, ReLU and dropout."""

from typing import Any, NamedTuple

import numpy as np
from numba import prange

from gcnbench.fused.kernels.cpu.compiling import inlined, kernel

TILE = 256  # rows that a kernel works on at a time

LINEAR = 0  # dropout alone
RELU = 1  # ReLU, then dropout
GATE = 2  # their backward pass: zero wherever the output that is overwritten was zero

GOLDEN64, GOLDEN32 = np.uint64(0x9E3779B97F4A7C15), np.uint32(0x9E3779B9)


class Epilogue(NamedTuple):
    """out[i] = mode(rows[i]) * scale[i] * gain"""

    mode: int
    scale: np.ndarray  # per row; empty for none
    gain: float  # 1 / (1 - dropout)
    threshold: int  # a value is kept when its 32-bit hash reaches this
    stream: int  # distinct for each seed and layer
    clock: np.ndarray  # [epoch]


PLAIN = Epilogue(LINEAR, np.empty(0, np.float32), 1.0, 0, 0, np.zeros(1, np.int64))


@inlined
def _mix64(x: Any) -> Any:
    """SplitMix64's output function."""
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@inlined
def mix32(x: Any) -> Any:
    """MurmurHash3's finaliser. The casts keep it in 32-bit lanes."""
    x = np.uint32(np.uint32(x ^ (x >> np.uint32(16))) * np.uint32(0x85EBCA6B))
    x = np.uint32(np.uint32(x ^ (x >> np.uint32(13))) * np.uint32(0xC2B2AE35))
    return np.uint32(x ^ (x >> np.uint32(16)))


@inlined
def is_plain(epilogue: Epilogue) -> bool:
    """Whether there is nothing to do, so that rows can be written straight to the output."""
    return epilogue.mode == LINEAR and not epilogue.threshold and not len(epilogue.scale)


@inlined
def apply_epilogue(rows: Any, first: int, out: Any, epilogue: Epilogue) -> None:
    """Write `rows` to out[first:]. A mask depends on seed, layer, epoch and cell alone."""
    zero, threshold = np.float32(0), np.uint32(epilogue.threshold)
    floor = zero if epilogue.mode == RELU else np.float32(-np.inf)
    key = _mix64(np.uint64(epilogue.stream) + np.uint64(epilogue.clock[0]) * GOLDEN64)
    for r in range(len(rows)):
        source, target = rows[r], out[first + r]
        factor = np.float32(epilogue.gain)
        if len(epilogue.scale):
            factor *= epilogue.scale[first + r]
        if epilogue.mode == GATE:
            for c in range(len(source)):
                target[c] = source[c] * (factor if target[c] > zero else zero)
        elif threshold:
            row_key = np.uint32(_mix64(key + np.uint64(first + r) * GOLDEN64))
            for c in range(len(source)):
                kept = mix32(np.uint32(row_key + np.uint32(c) * GOLDEN32)) >= threshold
                target[c] = (floor if source[c] < floor else source[c]) * (factor if kept else zero)
        else:
            for c in range(len(source)):
                target[c] = (floor if source[c] < floor else source[c]) * factor


@inlined
def _epilogue_part(start: int, stop: int, x: Any, out: Any, epilogue: Epilogue) -> None:
    apply_epilogue(x[start:stop], start, out, epilogue)


@kernel
def epilogue_rows(bounds: Any, x: Any, out: Any, epilogue: Epilogue) -> None:
    """out = epilogue(x). Thread p takes the rows from bounds[p] to bounds[p + 1]."""
    for part in prange(len(bounds) - 1):
        _epilogue_part(bounds[part], bounds[part + 1], x, out, epilogue)
