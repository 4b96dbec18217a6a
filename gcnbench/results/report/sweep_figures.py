"""The figures of a sweep."""

from itertools import accumulate
from typing import Any

from gcnbench.results.analysis.intervals import Estimate
from gcnbench.results.analysis.points import Point, grouped
from gcnbench.results.analysis.scaling import MemoryBoundary
from gcnbench.results.analysis.speedup import Speedup
from gcnbench.results.report import paper
from gcnbench.results.report.plot import Plot, label_ticks, styled
from gcnbench.results.report.point_plot import MOST_PANELS, PointPlot
from gcnbench.results.report.wording import size_name, spread_note
from gcnbench.units import format_bytes, format_count

MOST_LIMITS = 3
MIB = 2**20
Images = dict[str, bytes]


def _time_caption(points: list[Point]) -> str:
    spread = spread_note(points)
    return (
        "Median time of forward pass, loss, backward pass and Adam step. "
        + f"Bars: {spread}. " * bool(spread)
    )


@styled
def time_per_epoch(points: list[Point], hardware: str, key: str | None = None) -> Images:
    plot = PointPlot(points, "Time per epoch (s)", lambda point: point.seconds, key)
    caption = _time_caption(points) + hardware
    for panel, own in zip(plot.panels, plot.groups.values(), strict=True):
        wanted = any(point.first.config.get("report", {}).get("paper") for point in own)
        if wanted and not key and {point.density for point in own} == {paper.EDGES_PER_NODE}:
            paper.draw_paper(plot, panel)
            plot.mark(panel, [paper.GPU_OUT_OF_MEMORY], "paper", "oom", paper.GREY)
            caption += " " + paper.CAPTION
    return plot.render(caption)


@styled
def peak_memory(points: list[Point], hardware: str, key: str | None = None) -> Images:
    def mebibytes(point: Point) -> Estimate | None:
        return point.memory and Estimate(*(x and x / MIB for x in point.memory))  # type: ignore[arg-type]

    plot = PointPlot(points, "Peak memory (MiB)", mebibytes, key)
    hit = {
        format_bytes(n): n
        for p in points
        if p.status == "oom" and (n := p.first.device_limit_bytes)
    }
    for name, limit in list(hit.items())[:MOST_LIMITS]:
        style: Any = {"color": "#444444", "linestyle": (0, (6, 3)), "linewidth": 0.8}
        plot.add_to_legend(f"limit, {name}", **style)
        for panel in plot.panels:
            panel.axhline(limit / MIB, **style)
    caption = "Peak memory above the loaded libraries: resident on the CPU, allocated on a GPU. "
    caption += "Bars: 95% interval over repeats. " * any(len(point.peaks) > 1 for point in points)
    return plot.render(caption + hardware)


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
def speedup(found: list[Speedup], baseline: str, hardware: str) -> Images:
    points = [item.point for item in found]
    keys = swept_keys(points) if len(set(map(size_name, points))) == 1 else []
    factors = {id(item.point): item.factor for item in found}
    plot = PointPlot(points, "Speed-up (×)", lambda p: factors[id(p)], keys[0] if keys else None)
    for panel in plot.panels:
        panel.axhline(1, color="#444444", linewidth=0.8)
    bars = "Bars: 95% interval over repeats. " * any(item.factor.low is not None for item in found)
    return plot.render(f"The median epoch of {baseline} over each engine's. {bars}{hardware}")


@styled
def frontier(boundaries: dict[str, list[MemoryBoundary]], hardware: str) -> Images:
    plot = Plot(["The largest graph that fits"], "Edges per node", "Nodes")
    label_ticks(plot.panels[0].yaxis, format_count)
    for label, own in boundaries.items():
        sizes = [(fits.density, fits.first.nodes, fails.first.nodes) for fits, fails in own]
        curve = [(density, Estimate(fits, fits, fails)) for density, fits, fails in sizes]
        plot.curve(plot.panels[0], curve, plot.style(label, own[0].fits.first.engine))
    limits = {
        format_bytes(e.runs_out.first.device_limit_bytes)
        for own in boundaries.values()
        for e in own
    }
    caption = f"Limit: {', '.join(sorted(limits))}. Bars reach the smallest graph that ran out. "
    return plot.render(caption + hardware)


@styled
def accuracy_vs_time(points: list[Point], hardware: str) -> Images:
    """Of the points that have validation accuracies."""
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
    caption = "Accuracy after each epoch of the first repeat. Set-up and validation are not timed. "
    return plot.render(caption + hardware)
