"""Where memory ran out: for each series and density, the sizes on either side."""

from typing import NamedTuple

from gcnbench.results.analysis.points import Point, grouped, make_series


class Edge(NamedTuple):
    fits: Point
    runs_out: Point


def frontier(points: list[Point]) -> dict[str, list[Edge]]:
    """By series. `points` are in order of size."""
    found: dict[str, list[Edge]] = {}
    for label, series in make_series(points).items():
        for own in grouped(series, lambda point: point.density).values():
            failed = next((n for n, point in enumerate(own) if point.status == "oom"), 0)
            if fitting := [point for point in own[:failed] if point.status == "ok"]:
                found.setdefault(label, []).append(Edge(fitting[-1], own[failed]))
    return found
