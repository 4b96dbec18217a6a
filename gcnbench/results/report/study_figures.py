"""Draw the charts that a study describes."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from gcnbench.results.findings import Chart, Series
from gcnbench.results.report.colours import DARK_GREY, PALETTE
from gcnbench.results.report.plot import MARKERS, STYLE, Plot, label_ticks
from gcnbench.results.report.tables import plain

MOST_MARKERS = 20
PUBLISHED: dict[str, Any] = {"marker": "x", "linestyle": "none", "markersize": 7}


@matplotlib.rc_context(STYLE)
def draw_chart(chart: Chart) -> Plot:
    plot = Plot(list(chart.panels), chart.x_label, chart.y_label, False, chart.same_y)
    every = [series for own in chart.panels.values() for series in own]
    labels = list(dict.fromkeys(series.label for series in every if series.label))
    names = list(dict.fromkeys(x for series in every for x in series.x if isinstance(x, str)))
    for panel, own in zip(plot.panels, chart.panels.values(), strict=True):
        panel.set_xscale(chart.x_scale, **({"linthresh": 1} if chart.x_scale == "symlog" else {}))
        panel.set_yscale(chart.y_scale)
        if chart.y_scale != "linear":
            label_ticks(panel.yaxis, "{:g}".format)
        for series in own:
            if series.style == "edges":
                ends = (np.reshape(values, (-1, 2)).T for values in (series.x, series.y))
                panel.plot(*ends, color="#cccccc", linewidth=0.6, zorder=1)
                panel.set(xticks=[], yticks=[], frame_on=False)
            else:
                _draw(plot, panel, series, labels, names)
        if names:
            panel.set_yticks(range(len(names)), map(plain, names))
            panel.set_ylim(len(names) - 0.5, -0.5)
        elif chart.x_scale != "linear":
            label_ticks(panel.xaxis, "{:g}".format)
        elif chart.x_label and all(isinstance(x, int) for series in own for x in series.x):
            panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    bars = any(error for series in every for error in series.errors or ())
    plot.caption = chart.caption + " Bars: one standard error." * bars
    return plot


def _draw(plot: Plot, panel: Axes, series: Series, labels: list[str], names: list[str]) -> None:
    number, x, y = labels.index(series.label), series.x, series.y
    style: dict[str, Any] = {"color": PALETTE[number % len(PALETTE)]}
    if names:  # categories run down the side, and series take turns within each
        shift = 0.2 * (number - (len(labels) - 1) / 2) * (series.style != "published")
        x, y = y, [names.index(name) + shift for name in series.x]
    if series.style == "published":
        panel.plot(x, y, **PUBLISHED, color=DARK_GREY if names else style["color"])
        plot.add_to_legend("published", color=DARK_GREY, **PUBLISHED)
        return
    marked = series.style == "points" or len(x) <= MOST_MARKERS
    style |= {"marker": MARKERS[number % len(MARKERS)] if marked else "", "markersize": 5}
    style |= {"linestyle": "none" if series.style == "points" else "-", "linewidth": 1.3}
    errors = [error or 0 for error in series.errors] if series.errors else None
    panel.errorbar(x, y, None if names else errors, errors if names else None, **style)
    plot.add_to_legend(series.label, **style)
