"""The figure that a sweep's link opens: the report's time per epoch, laid out for MLflow's pane.

In a window of 1280 x 800, that pane is 500 px wide on a first visit and 780 x 560 px afterwards.
Three panels in a row would have labels of 6 px in the first.
"""

import math

import matplotlib

from gcnbench.results.analysis.points import make_points
from gcnbench.results.record import Result
from gcnbench.results.report.plot import STYLE, Plot
from gcnbench.results.report.sweep_figures import leading_figure
from gcnbench.results.report.wording import machine_line

WIDTH, ROW_HEIGHT, LEAST_HEIGHT = 6.6, 2.1, 3.6  # inches
COLUMNS = 2


@matplotlib.rc_context(STYLE)
def time_figure(results: list[Result]) -> Plot:
    plot = leading_figure(make_points(results), machine_line(results))
    columns = min(len(plot.panels), COLUMNS)
    rows = math.ceil(len(plot.panels) / columns)
    grid, label = plot.figure.add_gridspec(rows, columns), plot.panels[0].get_ylabel()
    for number, panel in enumerate(plot.panels):
        leftmost = number % columns == 0
        panel.set_subplotspec(grid[number])
        panel.set_ylabel(label * leftmost)
        panel.tick_params(labelleft=leftmost)
    plot.size = WIDTH, max(ROW_HEIGHT * rows, LEAST_HEIGHT)
    return plot
