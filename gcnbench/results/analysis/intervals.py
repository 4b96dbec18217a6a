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


def t_interval(
    mean: float, standard_error: float, freedom: int, confidence: float = CONFIDENCE
) -> tuple[float, float, float]:
    """The mean, and the ends of Student's interval around it."""
    from scipy.special import stdtrit  # slow to import, and many commands need no interval

    margin = float(stdtrit(freedom, (1 + confidence) / 2)) * standard_error
    return mean, mean - margin, mean + margin


def geometric_mean(samples: Sequence[float], confidence: float = CONFIDENCE) -> Estimate:
    """With its interval when there are two samples or more."""
    if len(samples) < 2 or min(samples) <= 0:
        return Estimate(statistics.fmean(samples))
    (mean, squares), count = _log_moments(samples), len(samples)
    error = math.sqrt(squares / (count - 1) / count)
    return _from_logs(t_interval(mean, error, count - 1, confidence))


def ratio(
    top: Sequence[float], bottom: Sequence[float], confidence: float = CONFIDENCE
) -> Estimate:
    """Of the geometric means, with its interval when each side has two samples or more."""
    if min(len(top), len(bottom)) < 2:
        return Estimate(statistics.geometric_mean(top) / statistics.geometric_mean(bottom))
    return pooled_ratio(top, bottom, confidence)


def pooled_ratio(top: Sequence[float], bottom: Sequence[float], confidence: float) -> Estimate:
    """Both sides are taken to scatter alike, so one of them may have a single sample."""
    (a, a_squares), (b, b_squares) = _log_moments(top), _log_moments(bottom)
    freedom = len(top) + len(bottom) - 2
    error = math.sqrt((a_squares + b_squares) / freedom * (1 / len(top) + 1 / len(bottom)))
    return _from_logs(t_interval(a - b, error, freedom, confidence))


def _log_moments(samples: Sequence[float]) -> tuple[float, float]:
    """The mean, and the sum of the squared distances from it."""
    logs = [math.log(sample) for sample in samples]
    mean = statistics.mean(logs)  # exact, so that equal samples have no scatter
    return mean, math.fsum((log - mean) ** 2 for log in logs)


def _from_logs(logs: Sequence[float]) -> Estimate:
    return Estimate(*(math.exp(min(x, 700)) for x in logs))  # a float ends at e^709


def percentile(ordered: Sequence[float], share: float) -> float:
    """Always one of the samples."""
    return ordered[round(share * (len(ordered) - 1))]
