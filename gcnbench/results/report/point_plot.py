"""A value of each point against edges or a swept setting, with marks for those that have none."""

from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes

from gcnbench.results.analysis.points import Point, grouped
from gcnbench.results.report.colours import DARK_GREY
from gcnbench.results.report.plot import Plot
from gcnbench.results.report.wording import size_name
from gcnbench.units import format_count

MOST_PANELS, MARK_ROWS, MOST_TICKS = 9, 12, 10
ASTERISK = (6, 2, 0)
MARKS: dict[str, tuple[str, dict[str, Any]]] = {
    "oom": ("out of memory", {"marker": ASTERISK, "markersize": 9, "markeredgewidth": 1.3}),
    "skipped": ("skipped: a smaller case ran out", {"marker": "o", "fillstyle": "none"}),
    "timeout": ("timed out", {"marker": ">", "fillstyle": "none"}),
    "diverged": ("diverged: the loss overflowed", {"marker": "^", "fillstyle": "none"}),
    "crashed": ("crashed", {"marker": "x"}),
    "incorrect": ("incorrect", {"marker": "d", "fillstyle": "none"}),
}


def _panels(points: list[Point]) -> dict[str, list[Point]]:
    """One per density; or one per node count, where the sweep holds that fixed instead."""
    by_density = dict(sorted(grouped(points, lambda point: point.density).items()))
    by_nodes = grouped(points, lambda point: point.first.nodes)
    if min(len(by_density), len(by_nodes)) > MOST_PANELS:
        return {"All densities": points}
    if len(by_density) > len(by_nodes) and (len(by_nodes) == 1 or len(by_density) > MOST_PANELS):
        return {f"{format_count(nodes)} nodes": own for nodes, own in by_nodes.items()}
    return {f"{density:g} edges per node": own for density, own in by_density.items()}


class PointPlot(Plot):
    def __init__(
        self, points: list[Point], y_label: str, value: Callable[[Point], Any], key: str | None
    ) -> None:
        """Against the setting `key`, with a panel per graph; or against edges, if it is None."""
        points = [point for point in points if point.status != "unsupported"] or points
        self.key = key
        groups = grouped(points, size_name) if key else _panels(points)
        self.groups = dict(list(groups.items())[-MOST_PANELS:])
        super().__init__(list(self.groups), key or "Edges", y_label)
        self.one_engine = len({point.first.engine for point in points}) == 1
        self.mark_rows: dict[str, int] = {}
        self.statuses: set[str] = set()
        for panel, own in zip(self.panels, self.groups.values(), strict=True):
            for label, series in grouped(own, lambda point: point.label(key or "")).items():
                style = self.style(label, series[0].first.engine)
                self.curve(panel, [(self._x(p), y) for p in series if (y := value(p))], style)
                for status, stopped in grouped(series, lambda point: point.status).items():
                    places = [x for x in map(self._x, stopped) if x > 0]
                    if status in MARKS and places:
                        self.mark(panel, places, label, status, style["color"])
            if key and len(ticks := sorted(set(map(self._x, own)) - {0})) <= MOST_TICKS:
                panel.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
                panel.set_xticks([], minor=True)

    def _x(self, point: Point) -> float:
        x = point.settings.get(self.key) if self.key else point.first.edges
        return x if isinstance(x, int | float) else 0

    def mark(self, panel: Axes, places: list[Any], series: str, status: str, colour: str) -> None:
        row = self.mark_rows.setdefault(series, len(self.mark_rows) % MARK_ROWS)
        heights, place = [0.96 - 0.045 * row] * len(places), panel.get_xaxis_transform()
        style = {**MARKS[status][1], "linestyle": "none", "color": colour}
        panel.plot(places, heights, transform=place, **style)
        self.statuses.add(status)

    def render(self) -> dict[str, bytes]:
        for status, (label, style) in MARKS.items():
            if status in self.statuses:
                self.add_to_legend(label, color=DARK_GREY, linestyle="none", **style)
        taken = 0.02 + 0.045 * min(len(self.mark_rows), MARK_ROWS) if self.mark_rows else 0
        self.headroom = taken / (1 - taken)
        self.caption += " The height of a mark above the curves means nothing." * bool(
            self.statuses
        )
        if not (self.key or all(p.first.edges for own in self.groups.values() for p in own)):
            self.caption += " Graphs without edges are in the table only."
        return super().render()
