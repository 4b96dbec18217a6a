"""A sweep's report: which figures and tables its results call for, and the files they go into."""

import re
from pathlib import Path

from gcnbench.result import Result, flatten
from gcnbench.results.analysis.points import make_points
from gcnbench.results.analysis.rows import distinct
from gcnbench.results.analysis.scaling import frontier
from gcnbench.results.analysis.speedup import choose_baseline, over_baseline, over_fastest_other
from gcnbench.results.report import sweep_figures as figures
from gcnbench.results.report import sweep_tables as tables
from gcnbench.results.report.csv_file import results_csv
from gcnbench.results.report.output import Output, Report
from gcnbench.results.report.pages import html_page, markdown_page
from gcnbench.results.report.wording import diagnostic_warnings, hardware


def build_report(results: list[Result], folder: Path, baseline: str | None = None) -> Report:
    read, results = len(results), distinct(results)
    points = make_points(results)
    baseline = choose_baseline(points, baseline)
    faster = over_baseline(points, baseline) if baseline else []
    machines = "; ".join(hardware(results)) + "."

    images = {
        "time_vs_edges": figures.time_per_epoch(points, machines),
        "memory_vs_edges": figures.peak_memory(points, machines),
    }
    for key in figures.swept_keys(points):
        name = _axis_name(key)
        images[f"time_vs_{name}"] = figures.time_per_epoch(points, machines, key)
        images[f"memory_vs_{name}"] = figures.peak_memory(points, machines, key)
    if validated := [point for point in points if point.ok and point.ok[0].validation_accuracies]:
        images["accuracy_vs_time"] = figures.accuracy_vs_time(validated, machines)
    if faster:
        images["speedup"] = figures.speedup(faster, baseline, machines)
    boundaries = frontier(points)
    if len({fits.density for own in boundaries.values() for fits, _ in own}) > 1:
        images["frontier"] = figures.frontier(boundaries, machines)

    headline = [tables.results_table(points), tables.baseline_table(faster, baseline)]
    details = [
        tables.fastest_other_table(over_fastest_other(points)),
        tables.frontier_table(boundaries),
        tables.scaling_table(points),
        tables.unfinished_table(points),
    ]
    if not faster or len({point.first.engine for point in points}) > 2:  # else it is no news
        headline.append(details.pop(0))
    shown = [t for t in (*headline, *details, tables.setup_table(results)) if t.rows]
    warnings = diagnostic_warnings(points)
    if copies := read - len(results):
        warnings.append(f"{copies} of the {read} rows are copies of others, and are left out.")
    title = "gcnbench: " + ", ".join(dict.fromkeys(str(r.config.get("name")) for r in results))
    pngs = {name: kinds["png"] for name, kinds in images.items()}

    output = Output(folder, _possible_figures(results))
    links = output.add_figures(images)
    output.add("results.csv", results_csv(results).encode())
    output.add("report.md", markdown_page(title, warnings, links, shown).encode())
    output.add("report.html", html_page(title, warnings, pngs, shown).encode())
    return Report([t for t in headline if t.rows], warnings + output.warnings, output.write())


def _axis_name(key: str) -> str:
    return re.sub(r"\W", "_", key.rpartition(".")[2])


def _possible_figures(results: list[Result]) -> list[str]:
    axes = {"edges", *map(_axis_name, {key for r in results for key in flatten(r.config)})}
    plots = [f"{what}_vs_{axis}" for what in ("time", "memory") for axis in axes]
    return [*plots, "accuracy_vs_time", "speedup", "frontier"]
