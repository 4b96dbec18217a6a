"""How many times faster than a baseline engine each point is."""

from typing import NamedTuple

from gcnbench.analysis.intervals import Estimate, ratio
from gcnbench.analysis.points import Point, grouped

USUAL_BASELINES = ("torch_tuned", "torch")


class Speedup(NamedTuple):
    point: Point
    factor: Estimate


def choose_baseline(points: list[Point], named: str | None = None) -> str | None:
    """The engine that is named, or that the sweep named, or a usual one; if it has results."""
    engines = {point.first.engine for point in points if point.medians}
    stored = (point.first.config.get("report", {}).get("baseline") for point in points)
    return next((name for name in (named, *stored, *USUAL_BASELINES) if name in engines), None)


def speedups(points: list[Point], baseline: str) -> list[Speedup]:
    found = []
    timed = [point for point in points if point.medians]
    for group in grouped(timed, lambda point: point.workload).values():
        bases = [point for point in group if point.first.engine == baseline]
        if base := min(bases, key=lambda point: point.first.device != "cpu", default=None):
            others = (point for point in group if point is not base)
            found += [Speedup(point, ratio(base.medians, point.medians)) for point in others]
    return found
