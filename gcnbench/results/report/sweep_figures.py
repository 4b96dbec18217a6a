"""The figures of a sweep's report."""

import re
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import matplotlib
from matplotlib.markers import CARETUPBASE

from gcnbench.base.errors import UsageError
from gcnbench.base.units import format_bytes, format_count, format_seconds
from gcnbench.results.analysis.intervals import Estimate
from gcnbench.results.analysis.points import Point, grouped, in_inference, make_series
from gcnbench.results.analysis.scaling import MemoryBoundary, frontier
from gcnbench.results.analysis.speedup import Speedup, adds_to, over_fastest_other
from gcnbench.results.record import Result, flatten
from gcnbench.results.report import paper
from gcnbench.results.report.bar_plot import BarPlot, bar_axis
from gcnbench.results.report.colours import DARK_GREY
from gcnbench.results.report.plot import MARKS, STYLE, Plot, label_ticks
from gcnbench.results.report.point_plot import EDGES, MOST_PANELS, SIZES, PointPlot
from gcnbench.results.report.wording import (
    OF_ANY_NUMBER,
    format_factor,
    listed,
    setting,
    size_name,
    spread_note,
    timed_unit,
    warning,
)

MOST_LIMITS = 3
MIB = 2**20
REPEAT_BARS = "Error bars: 95% interval over repeats. "
BARS = ""  # in place of the key of an x axis


@matplotlib.rc_context(STYLE)
def sweep_figures(
    points: list[Point], speedups: list[Speedup], hardware: str, x: str | None = None
) -> dict[str, Plot]:
    """Those that the points call for, by the names of their files. `x` is the only axis to use."""
    plots, x = {}, x and _chosen_axis(points, x)
    hardware, keys = setting(points, hardware), [x] if x else _axes(points)
    for key in keys:
        axis = _axis_name(key or bar_axis(points))
        plots[f"time_vs_{axis}"] = _time_per_epoch(points, key, hardware)
        plots[f"memory_vs_{axis}"] = _peak_memory(points, key, hardware)
    if validated := [point for point in points if point.ok and point.ok[0].validation_accuracies]:
        plots["accuracy_vs_time"] = _accuracy_vs_time(validated, hardware)
    if leads := over_fastest_other(points):
        rivals = listed(list(dict.fromkeys(item.base_name for item in leads)))
        rival = f"the fastest other engine at each point ({rivals})"
        plots["speedup"] = _speedup(leads, "the fastest other", rival, hardware, keys[0])
    if adds_to(speedups, leads):
        name, base = "speedup_over_baseline" if leads else "speedup", speedups[0].base_name
        plots[name] = _speedup(speedups, base, base, hardware, keys[0])
    boundaries = frontier(points)
    if (
        len({fits.density for own in boundaries.values() for fits, out, _ in own if fits and out})
        > 1
    ):
        plots["frontier"] = _frontier(boundaries, hardware)
    of_times, of_others = warning(points), warning(points, OF_ANY_NUMBER)
    for name, plot in plots.items():
        plot.warning = of_others if name.startswith(("memory", "frontier")) else of_times
    return plots


@matplotlib.rc_context(STYLE)
def leading_figure(points: list[Point], hardware: str) -> Plot:
    """The one figure of the times that says most."""
    keys = _axes(points)
    if len({point.first.edges for point in points}) == 1:  # then only a key can give a curve
        keys.sort(key=lambda key: key == EDGES)
    plot = _time_per_epoch(points, keys[0], setting(points, hardware))
    plot.warning = warning(points)
    return plot


def _axes(points: list[Point]) -> list[str]:
    """Where no series has two sizes, a figure against the edges would have no curve."""
    keys = _swept_keys(points)
    curves = any(len(series) > 1 for series in make_series(points).values())
    if curves or len(points) == 1 or _wants_paper(points):
        return [EDGES, *keys]
    # A key that only comes along with a model or a graph draws no curve either.
    return [k for k in keys if len({p.label(k) for p in points}) < len(points)] or [BARS]


def _wants_paper(points: list[Point]) -> bool:
    wanted = any(point.first.config.get("report", {}).get("paper") for point in points)
    return wanted and not in_inference(points)  # the paper timed training


def _plot(
    points: list[Point], y_label: str, value: Callable[[Point], Estimate | None], key: str,
    show: Callable[[float], str],
) -> BarPlot | PointPlot:  # fmt: skip
    if key == BARS:
        return BarPlot(points, y_label, value, show)
    return PointPlot(points, y_label, value, key)


def possible_figures(results: list[Result]) -> list[str]:
    """The names that an earlier report in the same folder may have used."""
    axes = {
        *SIZES,
        "model",
        "graph",
        "engine",
        *map(_axis_name, {key for r in results for key in flatten(r.config)}),
    }
    plots = [f"{what}_vs_{axis}" for what in ("time", "memory") for axis in axes]
    return [*plots, "accuracy_vs_time", "speedup", "speedup_over_baseline", "frontier"]


def _axis_name(key: str) -> str:
    return re.sub(r"\W", "_", key.rpartition(".")[2])


def _chosen_axis(points: list[Point], x: str) -> str:
    choices = [*SIZES, *_swept_keys(points, "")]
    if named := [key for key in choices if x in (key, f"graph.{key}", key.rpartition(".")[2])]:
        return named[0]
    raise UsageError(
        f"--x {x}: give a size, or a key with several values that are all above 0; here "
        f"{', '.join(choices)}"
    )


def _swept_keys(
    points: list[Point], prefixes: str | tuple[str, ...] = ("threads", "model.", "graph.")
) -> list[str]:
    """The settings that can be an axis: positive numbers at every point that has a time."""
    timed = [point for point in points if point.seconds]

    def is_axis(key: str) -> bool:
        values: list[Any] = [point.settings.get(key) for point in timed]
        return all(type(x) in (int, float) and x > 0 for x in values) and len(set(values)) > 1

    keys = timed[0].settings if timed else ()
    return [key for key in keys if key.startswith(prefixes) and is_axis(key)]


def _time_per_epoch(points: list[Point], key: str, hardware: str) -> Plot:
    plot = _plot(
        points, f"Time per {timed_unit(points)} (s)", lambda p: p.seconds, key, format_seconds
    )
    bars = f"Error bars: {spread}. " if (spread := spread_note(points)) else ""
    plot.caption = "Median time of forward pass, loss, backward pass and Adam step. "
    if in_inference(points):
        plot.caption = "Median time of a forward pass over all nodes, without gradients. "
    elif any(point.first.mode == "inference" for point in points):
        plot.caption += "With mode=inference, of the forward pass alone. "
    plot.caption += bars + hardware
    if isinstance(plot, PointPlot) and key == EDGES:
        for panel, own in zip(plot.panels, plot.groups.values(), strict=True):
            if _wants_paper(own) and {point.density for point in own} == {paper.EDGES_PER_NODE}:
                paper.draw_paper(plot, panel)
    return plot


def _peak_memory(points: list[Point], key: str, hardware: str) -> Plot:
    def mebibytes(point: Point) -> Estimate | None:
        return point.memory and Estimate._make(x and x / MIB for x in point.memory)

    plot = _plot(points, "Peak memory (MiB)", mebibytes, key, lambda y: format_bytes(y * MIB))
    limits = (point.first.device_limit_bytes for point in points if point.status == "oom")
    reached = {format_bytes(limit): limit for limit in limits if limit}
    for name, limit in list(reached.items())[:MOST_LIMITS]:
        style: Any = {"color": DARK_GREY, "linestyle": (0, (6, 3)), "linewidth": 0.8}
        plot.add_to_legend(f"limit, {name}", **style)
        plot.level(limit / MIB, **style)
    plot.caption = "Peak memory above the loaded libraries: "
    plot.caption += "resident on the CPU, allocated on a GPU. "
    plot.caption += REPEAT_BARS * any(len(point.peaks) > 1 for point in points) + hardware
    return plot


def _speedup(found: list[Speedup], short: str, baseline: str, hardware: str, key: str) -> Plot:
    points = [item.point for item in found]
    factors = {id(item.point): item.factor for item in found}
    plot = _plot(points, f"Speed-up over {short} (×)", lambda p: factors[id(p)], key, format_factor)
    plot.level(1, color=DARK_GREY, linewidth=0.8)
    bars = REPEAT_BARS * any(item.factor.low is not None for item in found)
    plot.caption = (
        f"The median {timed_unit(points)} of {baseline} over each engine's. {bars}{hardware}"
    )
    return plot


def _frontier(boundaries: dict[str, list[MemoryBoundary]], hardware: str) -> Plot:
    plot = Plot(["The largest graph that fits"], "Edges per node", "Nodes")
    (panel,) = plot.panels
    label_ticks(panel.yaxis, format_count)

    def mark(points: list[Point], colour: str, meaning: str, **style: Any) -> None:
        if points:
            places = [p.density for p in points], [p.first.nodes for p in points]
            panel.plot(*places, color=colour, linestyle="none", **style)
            plot.add_to_legend(meaning, color=DARK_GREY, linestyle="none", **style)

    for label, own in boundaries.items():
        engine = next(point for side in own for point in side[:2] if point).first.engine
        style, curve = plot.style(label, engine), []
        for fits, out, _ in own:
            if fits:
                nodes = fits.first.nodes
                curve.append(
                    (fits.density, Estimate(nodes, nodes, out.first.nodes if out else None))
                )
        plot.curve(panel, curve, style)
        none = [out for fits, out, _ in own if out and not fits]
        mark(none, style["color"], "the smallest did not fit", **MARKS["oom"][1])
        every = [fits for fits, out, _ in own if fits and not out]
        mark(every, style["color"], "no larger one ran out", marker=CARETUPBASE, markersize=9)
    limits = {format_bytes(side.limit) for own in boundaries.values() for side in own} - {""}
    plot.caption = f"Limit: {', '.join(sorted(limits))}. " * bool(limits)
    plot.caption += (
        f"Bars reach the smallest graph that ran out, or was refused or skipped. {hardware}"
    )
    return plot


def _accuracy_vs_time(points: list[Point], hardware: str) -> Plot:
    groups = grouped(points, lambda point: f"{point.first.graph}, {size_name(point)}")
    groups = dict(list(groups.items())[-MOST_PANELS:])
    plot = Plot(list(groups), "Training time (s)", "Validation accuracy (%)", log=False)
    plot.one_engine = len({point.first.engine for point in points}) == 1
    for panel, own in zip(plot.panels, groups.values(), strict=True):
        panel.set_xscale("log")
        label_ticks(panel.xaxis, "{:g}".format)
        for point in own:
            result = point.ok[0]
            timed, accuracies = result.epoch_seconds or [], result.validation_accuracies or []
            warm_up = (result.converged_seconds or sum(timed)) - sum(timed)
            seconds = [warm_up + total for total in accumulate(timed)]
            style = plot.style(point.label(without="graph"), result.engine)
            percent = [100 * accuracy for accuracy in accuracies[-len(timed) :]]
            panel.plot(seconds, percent, markevery=[-1], **style)
    plot.caption = "Accuracy after each epoch of the first repeat. "
    plot.caption += f"Set-up and validation are not timed. {hardware}"
    return plot
