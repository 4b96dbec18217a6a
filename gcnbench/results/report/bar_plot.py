"""A value of each point as a bar: a panel for each graph, and in it a group for each model."""

import math
from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes

from gcnbench.results.analysis.intervals import Estimate
from gcnbench.results.analysis.points import Point, grouped
from gcnbench.results.analysis.scaling import ending
from gcnbench.results.analysis.settings import workload_settings
from gcnbench.results.analysis.subset import written
from gcnbench.results.analysis.swept import values_by_key, whole_settings
from gcnbench.results.report.colours import DARK_GREY, engine_colour
from gcnbench.results.report.plot import LABEL_LENGTH, MARKS, Plot, label_ticks
from gcnbench.results.report.point_plot import MOST_PANELS
from gcnbench.results.report.tables import plain
from gcnbench.results.report.wording import engine_label, size_name

HATCHES = "", "////", "....", "xxxx", "\\\\\\\\", "oo"  # for the variants of one engine
GROUP_WIDTH = 0.84
WIDEST_LINEAR = 30  # the tallest bar over the shortest; beyond it, short ones could not be seen
NAME_THE_GRAPH = "shape", "graph"
# What fits side by side in the figure's width.
LEVEL_VALUES, UPRIGHT_VALUES, LEVEL_CHARACTERS = 10, 48, 70


def _layout(points: list[Point]) -> tuple[list[str], dict[str, dict[str, list[Point]]]]:
    """The keys that tell groups apart, and the points by panel and group."""
    own = dict(zip(map(id, points), map(workload_settings, whole_settings(points)), strict=True))
    sizes = grouped(points, lambda point: (point.first.nodes, point.first.edges)).values()
    values = [values_by_key(own[id(point)] for point in same) for same in sizes]
    keys = list(dict.fromkeys(k for seen in values for k in seen if len(seen[k]) > 1))

    def group(point: Point) -> str:
        return ", ".join(written(own[id(point)].get(key, "–")) for key in keys)

    panels: dict[str, dict[str, list[Point]]] = {}
    for same, seen in zip(sizes, values, strict=True):
        names = [written(seen[k][0]) for k in NAME_THE_GRAPH if k in seen and k not in keys]
        title = ": ".join([*names[:1], size_name(same[0])])
        panels[title + f" ({len(panels) + 1})" * (title in panels)] = grouped(same, group)
    return keys, panels


def bar_axis(points: list[Point]) -> str:
    """What the bars are set against, for the name of a file."""
    keys, _ = _layout(points)
    return "model" if "model" in keys else keys[0] if keys else "engine"


class BarPlot(Plot):
    def __init__(
        self, points: list[Point], y_label: str, value: Callable[[Point], Estimate | None],
        show: Callable[[float], str],
    ) -> None:  # fmt: skip
        """`show` writes a value above its bar."""
        points = [point for point in points if point.status != "unsupported"] or points
        keys, panels = _layout(points)
        self.groups = dict(list(panels.items())[-MOST_PANELS:])
        super().__init__(list(self.groups), ", ".join(keys), y_label, log=False)
        self.remark = f" Only {MOST_PANELS} of {len(panels)} graphs are shown." * (
            len(panels) > MOST_PANELS
        )
        self.heights: list[float] = []
        series = grouped(points, engine_label)
        looks = [self._look(label, own[0].first.engine) for label, own in series.items()]
        width, share = GROUP_WIDTH / len(series), min(len(self.panels), 3)
        for panel, groups in zip(self.panels, self.groups.values(), strict=True):
            bars = share * len(groups) * len(series)
            for place, own in enumerate(groups.values()):
                for point in own:
                    slot = list(series).index(engine_label(point))
                    x, y = place + width * (slot + 0.5) - GROUP_WIDTH / 2, value(point)
                    if y:
                        text = show(y.value) * (bars <= UPRIGHT_VALUES)
                        self._bar(panel, x, width, y, looks[slot], text, bars > LEVEL_VALUES)
                    if (end := ending(point)) in MARKS:
                        height = 0.96 if y else 0.04  # over the bar, if some repeats have one
                        self.draw_marks(panel, [x], height, end, looks[slot]["facecolor"])
            names = [plain(name)[:LABEL_LENGTH] for name in groups]
            crowded = share * len(names) * (1 + max(map(len, names))) > LEVEL_CHARACTERS
            slant: Any = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
            panel.set_xticks(range(len(names)), names, **(slant if crowded else {}))
            panel.set(xlim=(-0.55, len(names) - 0.45), axisbelow=True)
            panel.tick_params(axis="x", length=0)
            panel.grid(False, axis="x")

    def _look(self, label: str, engine: str) -> dict[str, Any]:
        hatch = HATCHES[self._variants[engine] % len(HATCHES)]
        self._variants[engine] += 1
        look = {"facecolor": engine_colour(engine), "edgecolor": "white", "hatch": hatch}
        self.add_patch_to_legend(label, **look)
        return look

    def _bar(
        self, panel: Axes, x: float, width: float, y: Estimate, look: dict[str, Any], text: str,
        upright: bool,
    ) -> None:  # fmt: skip
        panel.bar(x, y.value, width, linewidth=0.5, **look)
        top = y.value
        if y.low and y.high:
            panel.plot([x, x], [y.low, y.high], color=DARK_GREY, linewidth=1)
            top = y.high
        self.heights += [y.value, top]
        where: Any = {"xytext": (0, 2), "textcoords": "offset points", "ha": "center"}
        panel.annotate(text, (x, top), va="bottom", rotation=90 * upright, fontsize=7, **where)

    def level(self, height: float, **style: Any) -> None:
        super().level(height, **style)
        self.heights.append(height)

    def render(self) -> dict[str, bytes]:
        heights = [height for height in self.heights if height > 0] or [1]
        low, high = min(heights), max(heights)
        logarithmic = high > WIDEST_LINEAR * low
        for panel in self.panels:
            if logarithmic:
                floor = 10 ** math.floor(math.log10(low / 1.5))
                panel.set(yscale="log", ylim=(floor, high * (high / floor) ** 0.3))
            else:
                panel.set_ylim(0, 1.25 * high)
            label_ticks(panel.yaxis, lambda value: f"{value:,.10g}")
        self.caption += " The scale is logarithmic." * logarithmic + self.remark
        return super().render()
