"""The report's tables and warnings."""

import statistics
from collections.abc import Callable

from gcnbench.result import Result
from gcnbench.results.analysis.comparison import Comparison
from gcnbench.results.analysis.doubts import REMEDIES
from gcnbench.results.analysis.frontier import Edge
from gcnbench.results.analysis.intervals import Estimate
from gcnbench.results.analysis.points import Point, by_machine, grouped, limit_bytes, make_series
from gcnbench.results.analysis.scaling import memory_rates, time_exponent
from gcnbench.results.analysis.software import installation, split
from gcnbench.results.report.tables import Table
from gcnbench.units import format_bytes, format_count, format_seconds

NAMED_IN_WARNINGS = 3
DIVERGED = (
    "A case that diverged had its loss overflow, through no fault of the engine. Lower train.lr "
    "or model.layers."
)


def span(estimate: Estimate | None, show: Callable[[float], str]) -> str:
    if estimate is None or estimate.low is None or estimate.high is None:
        return ""
    return f"{show(estimate.low)} – {show(estimate.high)}"


def with_span(estimate: Estimate | None, show: Callable[[float], str]) -> str:
    interval = span(estimate, show)
    return "" if estimate is None else show(estimate.value) + (f" ({interval})" if interval else "")


def spread_note(points: list[Point]) -> str:
    repeated = {len(point.medians) > 1 for point in points if point.medians}
    notes = {False: "10th to 90th percentile of the epochs", True: "95% interval over repeats"}
    return ", or ".join(notes[kind] for kind in sorted(repeated, reverse=True))


def describe(point: Point) -> str:
    sizes = f"{format_count(point.first.nodes)} nodes, {format_count(point.first.edges)} edges"
    return f"{point.label()} at {sizes}"


def results_table(points: list[Point], doubts: list[list[str]]) -> Table:
    def row(point: Point, notes: list[str]) -> list[str]:
        status = point.status
        if point.failure and point.failure.phase and status != "unsupported":
            status += f" in {point.failure.phase}"
        if point.failure and point.ok:
            status += f" ({len(point.ok)} of {len(point.results)} ok)"
        return [
            point.label(),
            f"{point.first.nodes:,}",
            f"{point.first.edges:,}",
            _most_degree(point) if shapes else "",
            status,
            format_seconds(point.seconds and point.seconds.value),
            span(point.seconds, format_seconds),
            _median(point, "setup_seconds"),
            *(_median(point, f"{part}_seconds") for part in ("forward", "backward", "step")),
            format_bytes(point.memory and point.memory.value),
            _median(point, "test_accuracy", "{:.1%}".format),
            _median(point, "converged_seconds"),
            next(filter(None, (result.implementation for result in point.results)), ""),
            ", ".join(notes),
        ]

    shapes = any(point.first.graph != "random" for point in points)
    columns = ["Engine", "Nodes", "Edges", "Top degree", "Status", "Epoch", "Spread", "Set-up"]
    columns += ["Forward", "Backward", "Step", "Peak", "Accuracy", "Training", "Implementation"]
    note = f"Epoch is the median time. Spread is the {spread_note(points)}. " * any(
        p.ok for p in points
    )
    if any(result.setup_seconds is not None for point in points for result in point.ok):
        note += "Set-up is the engine's preparation of the graph and the model, done once. "
    note += "Peak is the memory above the loaded libraries, on the device that trains."
    if any(result.test_accuracy is not None for point in points for result in point.ok):
        note += " Accuracy is on the test nodes. Training is the time of all epochs together."
    rows = [row(point, notes) for point, notes in zip(points, doubts, strict=True)]
    return Table("Results", [*columns, "Notes"], rows, note)


def _most_degree(point: Point) -> str:
    return "" if point.first.max_degree is None else f"{point.first.max_degree:,}"


def _median(point: Point, name: str, show: Callable[[float], str] = format_seconds) -> str:
    values = [value for result in point.ok if (value := getattr(result, name)) is not None]
    return show(statistics.median(values)) if values else ""


def stopped_table(points: list[Point]) -> Table:
    rows = [
        [describe(point), failure.case_id, failure.status, failure.error or "", failure.log or ""]
        for point in points
        if (failure := point.failure)
    ]
    columns = ["Case", "Id", "Status", "Reason", "Log"]
    note = DIVERGED * any(point.status == "diverged" for point in points)
    return Table("Cases that did not finish", columns, rows, note)


def scaling_table(points: list[Point]) -> Table:
    rows = []
    for label, series in make_series(points).items():
        rates = memory_rates(series)
        cells = [f"{rate:,.1f}" for rate in rates] if rates else ["", ""]
        cells.append(with_span(time_exponent(series), lambda exponent: f"{exponent:.2f}"))
        if any(cells):
            rows.append([label, *cells])
    note = (
        "Bytes come from a linear fit of the peak, which needs two densities or more. The exponent "
        "is the slope of log time against log edges at fixed density, with its 95% interval: 1 is "
        "linear cost. Fixed overhead pulls it down, and outgrowing the caches pushes it up."
    )
    return Table("Scaling", ["Engine", "Bytes per node", "Bytes per edge", "Exponent"], rows, note)


def frontier_table(edges: dict[str, list[Edge]]) -> Table:
    rows = [
        [
            label,
            f"{fits.density:g}",
            format_bytes(limit_bytes(runs_out.first)),
            *(f"{count:,}" for count in (fits.first.nodes, runs_out.first.nodes)),
        ]
        for label, own in edges.items()
        for fits, runs_out in own
    ]
    columns = ["Engine", "Edges per node", "Limit", "Nodes that fit", "Nodes that do not"]
    return Table("Where memory ran out", columns, rows)


def regression_lines(comparison: Comparison) -> list[str]:
    regressed = (change for change in comparison.changes if change.regressions)
    return [f"{describe(change.new)}: {', '.join(change.regressions)}" for change in regressed]


def hardware(results: list[Result]) -> list[str]:
    """A line for each machine, numbered as in the series' labels if there are several."""
    names = list(by_machine(results))
    return [f"#{number}: " * (len(names) > 1) + name for number, name in enumerate(names, 1)]


def setup_table(results: list[Result]) -> Table:
    def distinct(title: str, value: Callable[[Result], object]) -> list[list[str]]:
        return [[title, str(item)] for item in dict.fromkeys(map(value, results)) if item]

    def version(result: Result) -> str:
        machine = result.machine
        commit = f", commit {machine['commit']}" if machine.get("commit") else ""
        return f"{machine.get('gcnbench')}{commit}, on {machine.get('system')}"

    def software(agreeing: list[Result]) -> str:
        """A case that ended early recorded only part of it."""
        versions = max(map(installation, agreeing), key=len).items()
        return ", ".join(f"{name} {v}" for name, v in versions if name != "gcnbench")

    rows = [
        *distinct("Command", lambda r: r.command),
        *(["Hardware", h] for h in hardware(results)),
    ]
    rows += distinct("gcnbench", version) + distinct("Memory method", lambda r: r.memory_method)
    for engine, own in grouped(results, lambda result: result.engine).items():
        lines = (software(agreeing) for _, agreeing in split(own, installation))
        rows += [[engine, line] for line in lines if line]
    return Table("Set-up", ["What", "Value"], rows)


def warnings(points: list[Point], doubts: list[list[str]]) -> list[str]:
    lines = []
    for doubt, remedy in REMEDIES.items():
        if cases := [p for p, own in zip(points, doubts, strict=True) if doubt in own]:
            named = "; ".join(map(describe, cases[:NAMED_IN_WARNINGS]))
            more = len(cases) - NAMED_IN_WARNINGS
            named += f"; and {more} more" if more > 0 else ""
            lines.append(f"{doubt.capitalize()} ({named}): {remedy}.")
    return lines
