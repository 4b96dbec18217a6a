"""How close an engine's numbers must come to the reference's, in each precision."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.linalg import norm

from gcnbench.base.errors import Incorrect

UNDERFLOW = 1e-30  # very deep models have gradients that float32 cannot hold
BFLOAT16_SHARE = 2**-6  # of the norm; four times the error of one rounding
MARGIN = 1.5  # over the largest deviation


class Entrywise:
    """Each entry may be off by `allowed`, and by the sum of its deviations."""

    def __init__(self, what: str, found: Any, expected: Any, allowed: Any) -> None:
        self.what, self.expected, self.allowed = what, np.asarray(expected), allowed
        self.found = np.asarray(found)
        require_shape(what, self.found, self.expected)

    def widen(self, deviation: Any) -> None:
        self.allowed = self.allowed + abs(deviation)

    def mismatch(self) -> str | None:
        excess = abs(self.found - self.expected) - self.allowed - UNDERFLOW
        excess = np.nan_to_num(excess, nan=math.inf)
        if excess.max() <= 0:
            return None
        found, expected = (array.flat[excess.argmax()] for array in (self.found, self.expected))
        return f"{self.what}: {found:.6g}, but the reference has {expected:.6g}"


class ByNorm:
    """For bfloat16, where so many ReLUs flip that single entries say little.

    Such noise is mostly at right angles to the expected array. So the error along that array,
    which is what a wrong scale or a missing term makes, has a limit of its own.
    """

    def __init__(self, what: str, found: Any, expected: Any, allowed: Any) -> None:
        found, expected = np.asarray(found), np.asarray(expected)
        require_shape(what, found, expected)
        self.what, self.size = what, float(norm(expected)) + UNDERFLOW
        self.direction = expected / self.size
        self.errors = self._whole_and_along(found - expected)
        self.floor = norm(np.broadcast_to(allowed, expected.shape)) + BFLOAT16_SHARE * self.size
        self.noise = np.full(2, UNDERFLOW)

    def _whole_and_along(self, error: Any) -> np.ndarray:
        return np.array([norm(error), abs(np.vdot(error, self.direction))])

    def widen(self, deviation: Any) -> None:
        self.noise = np.fmax(self.noise, self._whole_and_along(deviation))

    def mismatch(self) -> str | None:
        limits = self.floor + MARGIN * self.noise
        for kind, error, limit in zip(("norm", "scale"), self.errors, limits, strict=True):
            if not error <= limit:
                return (
                    f"{self.what}: off the reference by {error / self.size:.1%} in {kind}, "
                    f"and bfloat16 explains {limit / self.size:.1%}"
                )
        return None


Comparison = Entrywise | ByNorm
COMPARISONS: dict[str, type[Comparison]] = {"float32": Entrywise, "bfloat16": ByNorm}


def require_close(comparisons: list[Comparison], deviations: Iterable[list[Any]] = ()) -> None:
    """Each item of `deviations` widens every comparison, and is taken only if one still fails."""
    remaining = iter(deviations)
    while mismatch := next(filter(None, (each.mismatch() for each in comparisons)), None):
        if (more := next(remaining, None)) is None:
            raise Incorrect(mismatch)
        for comparison, deviation in zip(comparisons, more, strict=True):
            comparison.widen(deviation)


def require_shape(what: str, found: np.ndarray, expected: np.ndarray) -> None:
    if found.shape != expected.shape:
        raise Incorrect(f"{what}: shape {found.shape}, but the reference has {expected.shape}")
