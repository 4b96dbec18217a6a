"""How time and memory grow with the graph, and where memory runs out."""

from typing import NamedTuple

import numpy as np

from gcnbench.results.analysis.cost_model import CostModel
from gcnbench.results.analysis.intervals import Estimate, t_interval
from gcnbench.results.analysis.points import Point, grouped, make_series
from gcnbench.results.record import CANNOT_FIT

OUT_OF_MEMORY = "oom", "skipped"


class MemoryBoundary(NamedTuple):
    """The sizes on either side of the memory limit, within one series and density."""

    fits: Point | None  # None if even the smallest ran out
    runs_out: Point | None  # None if even the largest fitted; skipped, if a sparser one ran out
    limit: int | None


def ending(point: Point) -> str:
    """Its status; but `refused` for an `oom` that was foreseen, so that the case never ran."""
    error = point.failure.error if point.failure else None
    return "refused" if (error or "").startswith(CANNOT_FIT) else point.status


def memory_rates(series: list[Point]) -> tuple[float, float] | None:
    """Bytes per node and per edge, where the series can tell them apart."""
    model = CostModel([point for point in series if point.memory])
    return model.memory_rates() if model.separates_nodes_from_edges else None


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
    return Estimate(*t_interval(slope, error, freedom))


def frontier(points: list[Point]) -> dict[str, list[MemoryBoundary]]:
    """For each series that ran out anywhere, by density. `points` are in order of size."""
    found: dict[str, list[MemoryBoundary]] = {}
    for label, series in make_series(points).items():
        if not (failed := [point for point in series if point.status in OUT_OF_MEMORY]):
            continue
        for _, own in sorted(grouped(series, lambda point: point.density).items()):
            fits = next((point for point in reversed(own) if point.status == "ok"), None)
            larger = (p for p in own if not fits or p.first.nodes > fits.first.nodes)
            runs_out = next((point for point in larger if point.status in OUT_OF_MEMORY), None)
            if fits or runs_out:
                limit = _limit([runs_out, *failed]) if runs_out else None
                found.setdefault(label, []).append(MemoryBoundary(fits, runs_out, limit))
    return found


def _limit(points: list[Point]) -> int | None:
    """That of the first to have run, as a skipped case has not."""
    ran = (point.failure for point in points if point.failure and point.status == "oom")
    return next((result.device_limit_bytes for result in ran), None)
