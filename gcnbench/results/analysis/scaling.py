"""How cost grows with the graph, fitted to one series of points."""

from typing import NamedTuple

import numpy as np

from gcnbench.results.analysis.intervals import Estimate, t_quantile
from gcnbench.results.analysis.points import Point

MIN_DENSITY_RATIO = 1.5  # below this, nodes and edges grow together and cannot be told apart
MIN_LIVE_SHARE = 0.4  # below this, the engine must have an allocator of its own


class LinearCost(NamedTuple):
    fixed: float
    per_node: float
    per_edge: float

    def at(self, nodes: float, edges: float) -> float:
        return self.fixed + self.per_node * nodes + self.per_edge * edges


def sizes_of(points: list[Point]) -> np.ndarray:
    """Rows of [1, nodes, edges]."""
    return np.array([[1, point.first.nodes, point.first.edges] for point in points], float)


def separates_nodes_from_edges(points: list[Point]) -> bool:
    if len(points) < 3:
        return False
    sizes = sizes_of(points)
    density = sizes[:, 2] / sizes[:, 1]
    independent = np.linalg.matrix_rank(sizes / sizes.max(axis=0).clip(1)) == 3
    return bool(independent and density.max() >= MIN_DENSITY_RATIO * density.min())


def fit_linear(sizes: np.ndarray, costs: np.ndarray, weights: np.ndarray) -> LinearCost:
    """Weighted least squares, with no negative rate."""
    from scipy.optimize import nnls  # slow to import, and small reports need no fit

    design = sizes * weights[:, None]
    scale = np.linalg.norm(design, axis=0).clip(1e-300)
    return LinearCost(*map(float, nnls(design / scale, costs * weights)[0] / scale))


def needed_bytes(points: list[Point]) -> np.ndarray:
    """Each peak without the allocator's reserve, where all cases measured that."""
    peaks = np.array([np.mean(point.peaks) for point in points])
    if all(r.device == "cpu" and r.live_cpu_bytes for point in points for r in point.ok):
        live = np.array([max(r.live_cpu_bytes or 0 for r in point.ok) for point in points])
        if live.max() > MIN_LIVE_SHARE * peaks.max():
            return np.minimum(live, peaks)
    return peaks


def memory_rates(series: list[Point]) -> tuple[float, float] | None:
    """Bytes per node and per edge. Large graphs count most: the allocator blurs small ones."""
    points = [point for point in series if point.memory]
    if not separates_nodes_from_edges(points):
        return None
    return fit_linear(sizes_of(points), needed_bytes(points), np.ones(len(points)))[1:]


def time_exponent(series: list[Point]) -> Estimate | None:
    """The slope of log time against log edges, with an intercept for each density."""
    points = [point for point in series if point.seconds and point.first.edges]
    densities = np.array([point.density for point in points])
    x = np.log([point.first.edges for point in points])
    y = np.log([point.seconds.value for point in points if point.seconds])
    groups = np.unique(densities)
    for density in groups:
        own = densities == density
        x[own] -= x[own].mean()
        y[own] -= y[own].mean()
    freedom = len(points) - len(groups) - 1
    if freedom < 1 or x @ x < 1e-9:
        return None
    slope = float(x @ y / (x @ x))
    error = float(np.sqrt(((y - slope * x) ** 2).sum() / freedom / (x @ x)))
    margin = t_quantile(freedom) * error
    return Estimate(slope, slope - margin, slope + margin)
