"""Everything that is derived from results, written into one folder."""

import re
from dataclasses import dataclass
from pathlib import Path

from gcnbench.result import Result, flatten
from gcnbench.results.analysis.doubts import find_doubts
from gcnbench.results.analysis.frontier import frontier
from gcnbench.results.analysis.points import make_points
from gcnbench.results.analysis.rows import distinct
from gcnbench.results.analysis.speedup import choose_baseline, leads, speedups
from gcnbench.results.report import figures, sections
from gcnbench.results.report.csv_file import results_csv
from gcnbench.results.report.output import Output
from gcnbench.results.report.pages import html_page, markdown_page
from gcnbench.results.report.speed_tables import lead_table, speedup_table
from gcnbench.results.report.tables import Table


@dataclass
class Report:
    headline: list[Table]
    warnings: list[str]
    files: list[Path]


def build_report(results: list[Result], folder: Path, baseline: str | None = None) -> Report:
    read, results = len(results), distinct(results)
    points = make_points(results)
    doubts = find_doubts(points)
    baseline = choose_baseline(points, baseline)
    faster = speedups(points, baseline) if baseline else []
    hardware = "; ".join(sections.hardware(results)) + "."

    images = {
        "time_vs_edges": figures.time_per_epoch(points, hardware),
        "memory_vs_edges": figures.peak_memory(points, hardware),
    }
    for key in figures.swept_keys(points):
        name = _axis_name(key)
        images[f"time_vs_{name}"] = figures.time_per_epoch(points, hardware, key)
        images[f"memory_vs_{name}"] = figures.peak_memory(points, hardware, key)
    if validated := [point for point in points if point.ok and point.ok[0].validation_accuracies]:
        images["accuracy_vs_time"] = figures.accuracy_vs_time(validated, hardware)
    if faster:
        images["speedup"] = figures.speedup(faster, baseline, hardware)
    edges = frontier(points)
    if len({edge.fits.density for own in edges.values() for edge in own}) > 1:
        images["frontier"] = figures.frontier(edges, hardware)

    headline = [sections.results_table(points, doubts), speedup_table(faster, baseline)]
    details = [
        lead_table(leads(points)),
        sections.frontier_table(edges),
        sections.scaling_table(points),
        sections.stopped_table(points),
    ]
    if not faster or len({point.first.engine for point in points}) > 2:  # else it is no news
        headline.append(details.pop(0))
    tables = [t for t in (*headline, *details, sections.setup_table(results)) if t.rows]
    warnings = sections.warnings(points, doubts)
    if copies := read - len(results):
        warnings.append(f"{copies} of the {read} rows are copies of others, and are left out.")
    title = "gcnbench: " + ", ".join(dict.fromkeys(str(r.config.get("name")) for r in results))
    pngs = {name: kinds["png"] for name, kinds in images.items()}

    output = Output(folder, _possible_figures(results))
    links = output.add_figures(images)
    output.add("results.csv", results_csv(results).encode())
    output.add("report.md", markdown_page(title, warnings, links, tables).encode())
    output.add("report.html", html_page(title, warnings, pngs, tables).encode())
    return Report([t for t in headline if t.rows], warnings + output.warnings, output.write())


def _axis_name(key: str) -> str:
    return re.sub(r"\W", "_", key.rpartition(".")[2])


def _possible_figures(results: list[Result]) -> list[str]:
    axes = {"edges", *map(_axis_name, {key for r in results for key in flatten(r.config)})}
    plots = [f"{what}_vs_{axis}" for what in ("time", "memory") for axis in axes]
    return [*plots, "accuracy_vs_time", "speedup", "frontier"]
