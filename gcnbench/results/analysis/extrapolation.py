"""Carry one series' time and memory to another size, with intervals.

docs/sizing.md gives each step as a formula, and a worked example.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gcnbench.results.analysis.points import Point
from gcnbench.results.analysis.scaling import fit_linear, live_bytes, needed_bytes, sizes_of

WEIGHT_PER_DECADE = 0.4  # a case ten times further from the target counts this much
# The cost per node and edge rises as nodes^growth while the graph outgrows the caches.
GROWTHS, USUAL_GROWTH, GROWTH_SPREAD = np.linspace(0, 0.35, 36), 0.22, 0.05
# Standard deviations of the log: the least scatter, and the model's error over one decade.
TIME_SCATTER, TIME_MODEL_ERROR = 0.08, 0.25
MEMORY_SCATTER, MEMORY_MODEL_ERROR = 0.015, 0.025
MEMORY_GRAIN = 2**20  # by which a probe's memory wavers, whatever its size
MOST_STALLED = 0.6  # of a measured epoch; an engine that prefetches or blocks waits less
STALLS_MODEL_ERROR = 0.15
RESERVE_GROWTH = 2 / 3  # as a power of the graph: part of the allocator's reserve is a fixed cost
SAME_DENSITY = 1.02


class Range(NamedTuple):
    """An estimate that always has its interval."""

    value: float
    low: float
    high: float


class _Fit(NamedTuple):
    value: float
    residual: float  # the weighted sum of squared log errors
    leverage: float  # how much the fit magnifies scatter at the target


def _fit(sizes: np.ndarray, costs: np.ndarray, target: np.ndarray, weights: np.ndarray) -> _Fit:
    """Linear, by relative error."""
    rates = fit_linear(sizes, costs, weights / costs)
    value = float(max(rates @ target, costs.min() * 1e-6))
    errors = weights * np.log((sizes @ rates).clip(1e-300) / costs)
    design = sizes * (weights / costs)[:, None]
    scale = np.linalg.norm(design, axis=0)
    influence = target / scale / value @ np.linalg.pinv(design / scale) * weights
    return _Fit(value, float(errors @ errors), float(influence @ influence))


def _design(points: list[Point], nodes: int, edges: int) -> tuple[np.ndarray, np.ndarray]:
    """The cases' sizes and the target's. At one density, the edges add nothing to the nodes."""
    sizes, target = sizes_of(points), np.array([1.0, nodes, edges])
    densities = np.append(sizes[:, 2] / sizes[:, 1], edges / nodes)
    columns = 2 if densities.max() <= SAME_DENSITY * densities.min() else 3
    return sizes[:, :columns], target[:columns]


def _weights(sizes: np.ndarray, target: np.ndarray) -> np.ndarray:
    decades = abs(np.log10(sizes.sum(axis=1) / target.sum()))
    return WEIGHT_PER_DECADE ** (decades - decades.min())


def _margin(
    fit: _Fit, sizes: np.ndarray, target: np.ndarray, least_scatter: float, model_error: float
) -> float:
    """The factor that spans a 95% interval."""
    count, weights = len(sizes), _weights(sizes, target)
    # With a case for each rate the fit is exact, and says nothing of the scatter.
    spare = max(count - len(target), 1)
    variance = fit.residual / (weights @ weights) * count / spare
    variance = max(variance, least_scatter**2 * (1 + 3 / spare))
    beyond = max((target / sizes.max(axis=0)).max(), sizes.sum(axis=1).min() / target.sum(), 1)
    variance = variance * (1 + fit.leverage) + model_error**2 * math.log10(beyond)
    return math.exp(min(2 * math.sqrt(variance), 20))


def estimate_seconds(points: list[Point], nodes: int, edges: int) -> Range:
    sizes, target = _design(points, nodes, edges)
    seconds = np.array([point.seconds.value for point in points if point.seconds])
    weights, most = _weights(sizes, target), sizes[:, 1].max()
    # Past the measured sizes the growth halves with each decade, as the caches matter ever less.
    decades = math.log10(nodes / most)
    shares = sizes[:, 1] / most
    target_share = 10 ** (2 * (1 - 0.5**decades) if decades > 0 else decades)

    def slowed(rows: np.ndarray, share: np.ndarray | float, growth: float) -> np.ndarray:
        return rows * np.asarray(share)[..., None] ** np.array([0, growth, growth])[: len(target)]

    fits = [
        _fit(slowed(sizes, shares, g), seconds, slowed(target, target_share, g), weights)
        for g in GROWTHS
    ]
    residuals = np.array([fit.residual for fit in fits]) + 1e-4
    log_posterior = -0.5 * ((GROWTHS - USUAL_GROWTH) / GROWTH_SPREAD) ** 2
    log_posterior -= 0.5 * np.clip(len(points) - len(target), 0, 10) * np.log(residuals)
    posterior = np.exp(log_posterior - log_posterior.max())
    fit = _Fit(*map(float, np.average(fits, axis=0, weights=posterior)))
    margin = _margin(fit, sizes, target, TIME_SCATTER, TIME_MODEL_ERROR)
    return Range(fit.value, fit.value / margin, fit.value * margin)


def estimate_with_stalls(
    points: list[Point], nodes: int, edges: int, stalls: Callable[[float, float], float]
) -> Range:
    """Work that is linear in the graph, and on top of it the waits for memory at each size."""
    sizes, target = _design(points, nodes, edges)
    seconds = np.array([point.seconds.value for point in points if point.seconds])
    waits = np.array([stalls(point.first.nodes, point.first.edges) for point in points])
    felt = MOST_STALLED / max((waits / seconds).max(), MOST_STALLED)
    fit = _fit(sizes, seconds - felt * waits, target, _weights(sizes, target))
    value = fit.value + felt * stalls(nodes, edges)
    margin = _margin(fit, sizes, target, TIME_SCATTER, STALLS_MODEL_ERROR)
    return Range(value, value / margin, value * margin)


def as_measured(point: Point) -> tuple[Range, Range]:
    """Its time and its peak, with intervals for what another run may give."""
    assert point.seconds and point.memory
    seconds, peak = point.seconds.value, point.memory.value
    slower, larger = math.exp(2 * TIME_SCATTER), math.exp(2 * MEMORY_SCATTER)
    return (
        Range(seconds, min(point.medians) / slower, max(point.medians) * slower),
        Range(peak, min(point.peaks) / larger, max(point.peaks) * larger),
    )


def peak_at_most(probe: Point, nodes: int, edges: int) -> float:
    """The probe's peak with its reserve counted twice, all of it grown like the graph.

    A peak is the highest of several phases, each with a fixed cost and one that grows. The phase
    that sets a large graph's peak may lie hidden in a probe, but was no higher than its peak there.
    """
    peak, live = max(probe.peaks), float(live_bytes([probe])[0])
    growth = max(nodes / probe.first.nodes, edges / max(probe.first.edges, 1))
    return max(live, 2 * peak - live) * growth


def estimate_peak_of_probes(points: list[Point], nodes: int, edges: int) -> Range:
    """The line through the largest probes, whose allocator was scaled, so its reserve grows too.
    The interval runs from no reserve to twice the largest probe's share, or to `peak_at_most`."""
    points = points[-len(_design(points, nodes, edges)[1]) :]
    sizes, target = _design(points, nodes, edges)
    peaks, live = np.array([np.mean(point.peaks) for point in points]), live_bytes(points)
    value = _fit(sizes, live, target, np.ones(len(points))).value
    reach = (target / sizes[-1]).max()
    reserve = max(float(peaks[-1] / live[-1]) - 1, 0) * value
    blur = MEMORY_GRAIN / max(live[-1] - live[-2], MEMORY_GRAIN)
    margin = math.exp(2 * math.sqrt(blur**2 + MEMORY_MODEL_ERROR**2 * math.log10(max(reach, 2))))
    likely = reserve * max(reach, 1) ** (RESERVE_GROWTH - 1)
    high = max((value + 2 * reserve) * margin, peak_at_most(points[-1], nodes, edges))
    return Range(value + likely, value / margin, high)


def estimate_peak(points: list[Point], nodes: int, edges: int) -> Range:
    """What is needed scales. The allocator's reserve is taken to stay as it was at the nearest
    size; the interval runs from no reserve to one that scales too."""
    sizes, target = _design(points, nodes, edges)
    peaks, needed = np.array([np.mean(point.peaks) for point in points]), needed_bytes(points)
    weights = _weights(sizes, target)
    fit = _fit(sizes, needed, target, weights)
    reserve = float(np.average(peaks - needed, weights=weights**4))
    share = float(np.average(peaks / needed, weights=weights**4))
    margin = _margin(fit, sizes, target, MEMORY_SCATTER, MEMORY_MODEL_ERROR)
    value = min(fit.value + reserve, fit.value * share)
    return Range(value, fit.value / margin, fit.value * share * margin)
