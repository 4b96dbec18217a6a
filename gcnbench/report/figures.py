"""The figures of a sweep."""

from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes

from gcnbench.analysis.frontier import Edge
from gcnbench.analysis.intervals import Estimate
from gcnbench.analysis.points import Point, grouped, limit_bytes, make_series
from gcnbench.analysis.speedup import Speedup
from gcnbench.report import paper
from gcnbench.report.drawing import ASTERISK, Sheet, label_ticks, styled
from gcnbench.report.sections import spread_note
from gcnbench.units import format_bytes, format_count

MOST_PANELS, MARK_ROWS, MOST_LIMITS = 9, 6, 3
MIB = 2**20
MARKS: dict[str, tuple[str, dict[str, Any]]] = {
    "oom": ("out of memory", {"marker": ASTERISK, "markersize": 9, "markeredgewidth": 1.3}),
    "skipped": ("skipped: a smaller case ran out", {"marker": "o", "fillstyle": "none"}),
    "timeout": ("timed out", {"marker": ">", "fillstyle": "none"}),
    "crashed": ("crashed", {"marker": "x"}),
    "incorrect": ("incorrect", {"marker": "d", "fillstyle": "none"}),
}
Images = dict[str, bytes]


def _panels(points: list[Point]) -> dict[str, list[Point]]:
    """One per density; or one per node count, where the sweep holds that fixed instead."""
    by_density = dict(sorted(grouped(points, lambda point: point.density).items()))
    by_nodes = grouped(points, lambda point: point.first.nodes)
    if min(len(by_density), len(by_nodes)) > MOST_PANELS:
        return {"All densities": points}
    if len(by_density) > len(by_nodes) and (len(by_nodes) == 1 or len(by_density) > MOST_PANELS):
        return {f"{format_count(nodes)} nodes": own for nodes, own in by_nodes.items()}
    return {f"{density:g} edges per node": own for density, own in by_density.items()}


class _EdgesSheet(Sheet):
    """A value against edges, with a row of marks above it for the cases that have none."""

    def __init__(self, points: list[Point], y_label: str, value: Callable[[Point], Any]) -> None:
        points = [point for point in points if point.status != "unsupported"] or points
        self.groups = _panels(points)
        super().__init__(list(self.groups), "Edges", y_label)
        self.mark_rows: dict[str, int] = {}
        self.statuses: set[str] = set()
        for panel, own in zip(self.panels, self.groups.values(), strict=True):
            for label, series in make_series(own).items():
                style = self.style(label, series[0].first.engine)
                self.curve(panel, [(p.first.edges, y) for p in series if (y := value(p))], style)
                for status, stopped in grouped(series, lambda point: point.status).items():
                    edges = [point.first.edges for point in stopped if point.first.edges]
                    if status in MARKS and edges:
                        self.mark(panel, edges, label, status, style["color"])

    def mark(self, panel: Axes, edges: list[Any], series: str, status: str, colour: str) -> None:
        row = self.mark_rows.setdefault(series, len(self.mark_rows) % MARK_ROWS)
        heights, place = [0.96 - 0.055 * row] * len(edges), panel.get_xaxis_transform()
        style = {**MARKS[status][1], "linestyle": "none", "color": colour}
        panel.plot(edges, heights, transform=place, **style)
        self.statuses.add(status)

    def render(self, caption: str) -> Images:
        for status, (label, style) in MARKS.items():
            if status in self.statuses:
                self.explain(label, color="#444444", linestyle="none", **style)
        self.headroom = 0.075 * min(len(self.mark_rows), MARK_ROWS)
        if any(not point.first.edges for own in self.groups.values() for point in own):
            caption += " Graphs without edges are in the table only."
        return super().render(caption)


def _time_caption(points: list[Point]) -> str:
    spread = spread_note(points)
    return (
        "Median time of forward pass, loss, backward pass and Adam step. "
        + f"Bars: {spread}. " * bool(spread)
    )


@styled
def time_vs_edges(points: list[Point], hardware: str) -> Images:
    sheet = _EdgesSheet(points, "Time per epoch (s)", lambda point: point.seconds)
    caption = _time_caption(points) + hardware
    for panel, own in zip(sheet.panels, sheet.groups.values(), strict=True):
        wanted = any(point.first.config.get("report", {}).get("paper") for point in own)
        if wanted and {point.density for point in own} == {paper.EDGES_PER_NODE}:
            paper.draw_paper(sheet, panel)
            sheet.mark(panel, [paper.GPU_OUT_OF_MEMORY], "paper", "oom", paper.GREY)
            caption += " " + paper.CAPTION
    return sheet.render(caption)


@styled
def memory_vs_edges(points: list[Point], hardware: str) -> Images:
    def mebibytes(point: Point) -> Estimate | None:
        return point.memory and Estimate(*(x and x / MIB for x in point.memory))  # type: ignore[arg-type]

    sheet = _EdgesSheet(points, "Peak memory (MiB)", mebibytes)
    hit = {format_bytes(n): n for p in points if p.status == "oom" and (n := limit_bytes(p.first))}
    for name, limit in list(hit.items())[:MOST_LIMITS]:
        style: Any = {"color": "#444444", "linestyle": (0, (6, 3)), "linewidth": 0.8}
        sheet.explain(f"limit, {name}", **style)
        for panel in sheet.panels:
            panel.axhline(limit / MIB, **style)
    caption = "Peak memory above the loaded libraries: resident on the CPU, allocated on a GPU. "
    caption += "Bars: 95% interval over repeats. " * any(len(point.peaks) > 1 for point in points)
    return sheet.render(caption + hardware)


def _against(data: list[tuple[Point, Estimate]], key: str | None, y_label: str) -> Sheet:
    """Against a swept setting, with a panel per graph; or against edges, if `key` is None."""
    values = {id(point): value for point, value in data}
    points = [point for point, _ in data]
    groups = _panels(points) if key is None else grouped(points, _size)
    groups = dict(list(groups.items())[-MOST_PANELS:])
    sheet = Sheet(list(groups), key or "Edges", y_label)
    for panel, own in zip(sheet.panels, groups.values(), strict=True):
        for label, series in grouped(own, lambda point: point.label(without=key or "")).items():
            curve = [(p.settings[key] if key else p.first.edges, values[id(p)]) for p in series]
            sheet.curve(panel, curve, sheet.style(label, series[0].first.engine))
        if key and len(ticks := sorted({point.settings[key] for point in own})) <= 10:
            panel.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
            panel.set_xticks([], minor=True)
    return sheet


def _size(point: Point) -> str:
    return f"{format_count(point.first.nodes)} nodes, {format_count(point.first.edges)} edges"


def swept_keys(points: list[Point]) -> list[str]:
    """The settings that can be an axis: positive numbers at every point that has a time."""
    timed = [point for point in points if point.seconds]

    def is_axis(key: str) -> bool:
        values = [point.settings.get(key) for point in timed]
        return (
            all(type(x) in (int, float) and (x or 0) > 0 for x in values) and len(set(values)) > 1
        )

    keys = timed[0].settings if timed else ()
    return [key for key in keys if key.startswith(("threads", "model.", "graph.")) and is_axis(key)]


@styled
def time_vs_setting(points: list[Point], key: str, hardware: str) -> Images:
    sheet = _against([(p, p.seconds) for p in points if p.seconds], key, "Time per epoch (s)")
    return sheet.render(_time_caption(points) + hardware)


@styled
def speedup(found: list[Speedup], baseline: str, hardware: str) -> Images:
    points = [item.point for item in found]
    keys = swept_keys(points) if len(set(map(_size, points))) == 1 else []
    sheet = _against(list(found), keys[0] if keys else None, "Speed-up (×)")
    for panel in sheet.panels:
        panel.axhline(1, color="#444444", linewidth=0.8)
    bars = "Bars: 95% interval over repeats. " * any(item.factor.low is not None for item in found)
    return sheet.render(f"The median epoch of {baseline} over each engine's. {bars}{hardware}")


@styled
def frontier(edges: dict[str, list[Edge]], hardware: str) -> Images:
    sheet = Sheet(["The largest graph that fits"], "Edges per node", "Nodes")
    label_ticks(sheet.panels[0].yaxis, format_count)
    for label, own in edges.items():
        sizes = [(fits.density, fits.first.nodes, fails.first.nodes) for fits, fails in own]
        curve = [(density, Estimate(fits, fits, fails)) for density, fits, fails in sizes]
        sheet.curve(sheet.panels[0], curve, sheet.style(label, own[0].fits.first.engine))
    limits = {format_bytes(limit_bytes(e.runs_out.first)) for own in edges.values() for e in own}
    caption = f"Limit: {', '.join(sorted(limits))}. Bars reach the smallest graph that ran out. "
    return sheet.render(caption + hardware)
