"""Intervals from repeats. Times vary by factors, so all of it is done on logarithms."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

CONFIDENCE = 0.95


class Estimate(NamedTuple):
    value: float
    low: float | None = None
    high: float | None = None


def t_quantile(freedom: float) -> float:
    from scipy.special import stdtrit  # slow to import, and many reports need no interval

    return float(stdtrit(freedom, (1 + CONFIDENCE) / 2))


def around(log_value: float, log_margin: float) -> Estimate:
    logs = log_value, log_value - log_margin, log_value + log_margin
    return Estimate(*(math.exp(min(x, 700)) for x in logs))


def typical(samples: Sequence[float]) -> Estimate:
    """The geometric mean, with its interval when there are two samples or more."""
    if len(samples) < 2 or min(samples) <= 0:
        return Estimate(statistics.fmean(samples))
    mean, variance = _log_moments(samples)
    return around(mean, t_quantile(len(samples) - 1) * math.sqrt(variance / len(samples)))


def ratio(top: Sequence[float], bottom: Sequence[float]) -> Estimate:
    """Of the geometric means, with Student's interval when each side has two samples or more."""
    if min(len(top), len(bottom)) < 2:
        return Estimate(statistics.geometric_mean(top) / statistics.geometric_mean(bottom))
    (a, a_variance), (b, b_variance) = _log_moments(top), _log_moments(bottom)
    freedom = len(top) + len(bottom) - 2
    pooled = ((len(top) - 1) * a_variance + (len(bottom) - 1) * b_variance) / freedom
    return around(a - b, t_quantile(freedom) * math.sqrt(pooled * (1 / len(top) + 1 / len(bottom))))


def _log_moments(samples: Sequence[float]) -> tuple[float, float]:
    logs = [math.log(sample) for sample in samples]
    mean = statistics.fmean(logs)
    return mean, sum((x - mean) ** 2 for x in logs) / (len(logs) - 1)


def percentile(ordered: Sequence[float], share: float) -> float:
    return ordered[round(share * (len(ordered) - 1))]
