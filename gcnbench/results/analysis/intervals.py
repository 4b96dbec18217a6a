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


def t_interval(mean: float, standard_error: float, freedom: int) -> tuple[float, float, float]:
    """The mean, and the ends of Student's interval around it."""
    from scipy import stats  # takes a second to import, and many commands need no interval

    # Scaled here, since SciPy gives NaN for an error of 0, and equal peaks are common.
    low, high = map(float, stats.t.interval(CONFIDENCE, freedom))
    return mean, mean + low * standard_error, mean + high * standard_error


def geometric_mean(samples: Sequence[float]) -> Estimate:
    """With its interval when there are two samples or more."""
    if len(samples) < 2 or min(samples) <= 0:
        return Estimate(statistics.fmean(samples))
    mean, variance = _log_moments(samples)
    return _from_logs(t_interval(mean, math.sqrt(variance / len(samples)), len(samples) - 1))


def ratio(top: Sequence[float], bottom: Sequence[float]) -> Estimate:
    """Of the geometric means, with its interval when each side has two samples or more."""
    if min(len(top), len(bottom)) < 2:
        return Estimate(statistics.geometric_mean(top) / statistics.geometric_mean(bottom))
    (a, a_variance), (b, b_variance) = _log_moments(top), _log_moments(bottom)
    freedom = len(top) + len(bottom) - 2
    pooled = ((len(top) - 1) * a_variance + (len(bottom) - 1) * b_variance) / freedom
    return _from_logs(
        t_interval(a - b, math.sqrt(pooled / len(top) + pooled / len(bottom)), freedom)
    )


def _log_moments(samples: Sequence[float]) -> tuple[float, float]:
    logs = [math.log(sample) for sample in samples]
    return statistics.fmean(logs), statistics.variance(logs)


def _from_logs(logs: Sequence[float]) -> Estimate:
    return Estimate(*(math.exp(min(x, 700)) for x in logs))  # a float ends at e^709


def percentile(ordered: Sequence[float], share: float) -> float:
    """Always one of the samples."""
    return ordered[round(share * (len(ordered) - 1))]
