"""A value of each point against a size or a swept setting, with marks for those that have none."""

from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes

from gcnbench.base.units import format_count
from gcnbench.results.analysis.points import Point, grouped
from gcnbench.results.analysis.scaling import ending
from gcnbench.results.report.colours import DARK_GREY
from gcnbench.results.report.plot import Plot
from gcnbench.results.report.wording import size_name

MOST_PANELS, MARK_ROWS, MOST_TICKS = 9, 12, 10
EDGES = "edges"
SIZES: dict[str, tuple[str, Callable[[Point], float]]] = {
    EDGES: ("Edges", lambda point: point.first.edges),
    "nodes": ("Nodes", lambda point: point.first.nodes),
    "edges_per_node": ("Edges per node", lambda point: point.density),
}
ASTERISK = (6, 2, 0)
MARKS: dict[str, tuple[str, dict[str, Any]]] = {
    "oom": ("out of memory", {"marker": ASTERISK, "markersize": 9, "markeredgewidth": 1.3}),
    "refused": ("not run: it cannot fit", {"marker": "s", "fillstyle": "none"}),
    "skipped": ("skipped: a smaller case did not fit", {"marker": "o", "fillstyle": "none"}),
    "timeout": ("timed out", {"marker": ">", "fillstyle": "none"}),
    "diverged": ("diverged: the loss overflowed", {"marker": "^", "fillstyle": "none"}),
    "crashed": ("crashed", {"marker": "x"}),
    "incorrect": ("incorrect", {"marker": "d", "fillstyle": "none"}),
}


def _panels(points: list[Point], key: str) -> dict[str, list[Point]]:
    """Against a size, one per density; or one per node count, where the sweep fixes that."""
    if key not in SIZES:
        return grouped(points, size_name)
    by_density = dict(sorted(grouped(points, lambda point: point.density).items()))
    by_nodes = grouped(points, lambda point: point.first.nodes)
    sized = {f"{format_count(nodes)} nodes": own for nodes, own in by_nodes.items()}
    if key == "edges_per_node":
        return sized
    if min(len(by_density), len(by_nodes)) > MOST_PANELS:
        return {"All densities": points}
    if len(by_density) > len(by_nodes) and (len(by_nodes) == 1 or len(by_density) > MOST_PANELS):
        return sized
    return {f"{density:g} edges per node": own for density, own in by_density.items()}


class PointPlot(Plot):
    def __init__(
        self, points: list[Point], y_label: str, value: Callable[[Point], Any], key: str
    ) -> None:
        """Against one of the `SIZES`; or against the setting `key`, with a panel per graph."""
        points = [point for point in points if point.status != "unsupported"] or points
        self.key = key
        groups = _panels(points, key)
        self.groups = dict(list(groups.items())[-MOST_PANELS:])
        super().__init__(list(self.groups), SIZES[key][0] if key in SIZES else key, y_label)
        self.one_engine = len({point.first.engine for point in points}) == 1
        self.mark_rows: dict[str, int] = {}
        self.statuses: set[str] = set()
        for panel, own in zip(self.panels, self.groups.values(), strict=True):
            for label, series in grouped(own, lambda point: point.label(key)).items():
                style = self.style(label, series[0].first.engine)
                self.curve(panel, [(self._x(p), y) for p in series if (y := value(p))], style)
                for status, stopped in grouped(series, ending).items():
                    places = [x for x in map(self._x, stopped) if x > 0]
                    if status in MARKS and places:
                        self.mark(panel, places, label, status, style["color"])
            ticks = sorted(set(map(self._x, own)) - {0})
            if key not in SIZES and len(ticks) <= MOST_TICKS:
                panel.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
                panel.set_xticks([], minor=True)

    def _x(self, point: Point) -> float:
        x = SIZES[self.key][1](point) if self.key in SIZES else point.settings.get(self.key)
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
        if self.key in SIZES and not all(self._x(p) for own in self.groups.values() for p in own):
            self.caption += " Graphs without edges are in the table only."
        return super().render()
