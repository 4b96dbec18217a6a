"""A value of each point against a size or a swept setting, with marks for those that have none."""

from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes

from gcnbench.base.units import format_count
from gcnbench.results.analysis.points import Point, grouped
from gcnbench.results.analysis.scaling import ending
from gcnbench.results.report.plot import MARKS, Plot
from gcnbench.results.report.wording import size_name

MOST_PANELS, MARK_ROWS, MOST_TICKS = 9, 12, 10
EDGES = "edges"
SIZES: dict[str, tuple[str, Callable[[Point], float]]] = {
    EDGES: ("Edges", lambda point: point.first.edges),
    "nodes": ("Nodes", lambda point: point.first.nodes),
    "edges_per_node": ("Edges per node", lambda point: point.density),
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
        self.draw_marks(panel, places, 0.96 - 0.045 * row, status, colour)

    def render(self) -> dict[str, bytes]:
        taken = 0.02 + 0.045 * min(len(self.mark_rows), MARK_ROWS) if self.mark_rows else 0
        self.headroom = taken / (1 - taken)
        self.caption += " The height of a mark above the curves means nothing." * bool(taken)
        if self.key in SIZES and not all(self._x(p) for own in self.groups.values() for p in own):
            self.caption += " Graphs without edges are in the table only."
        return super().render()
