"""Everything that is derived from results, written into one folder."""

import re
from dataclasses import dataclass
from pathlib import Path

from gcnbench.analysis.doubts import find_doubts
from gcnbench.analysis.frontier import frontier
from gcnbench.analysis.points import make_points
from gcnbench.analysis.speedup import choose_baseline, speedups
from gcnbench.report import figures, sections
from gcnbench.report.csv_file import results_csv
from gcnbench.report.pages import html_page, markdown_page
from gcnbench.report.tables import Table
from gcnbench.result import Result
from gcnbench.store import write_whole


@dataclass
class Report:
    headline: list[Table]
    warnings: list[str]
    files: list[Path]


def build_report(results: list[Result], folder: Path, baseline: str | None = None) -> Report:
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
        name = re.sub(r"\W", "_", key.rpartition(".")[2])
        images[f"time_vs_{name}"] = figures.time_per_epoch(points, hardware, key)
        images[f"memory_vs_{name}"] = figures.peak_memory(points, hardware, key)
    if validated := [point for point in points if point.ok and point.ok[0].validation_accuracies]:
        images["accuracy_vs_time"] = figures.accuracy_vs_time(validated, hardware)
    if faster:
        images["speedup"] = figures.speedup(faster, baseline, hardware)
    edges = frontier(points)
    if len({edge.fits.density for own in edges.values() for edge in own}) > 1:
        images["frontier"] = figures.frontier(edges, hardware)

    headline = [sections.results_table(points, doubts), sections.speedup_table(faster, baseline)]
    details = [
        sections.frontier_table(edges),
        sections.scaling_table(points),
        sections.stopped_table(points),
    ]
    tables = [t for t in (*headline, *details, sections.setup_table(results)) if t.rows]
    warnings = sections.warnings(points, doubts)
    title = "gcnbench: " + ", ".join(dict.fromkeys(str(r.config.get("name")) for r in results))
    pngs = {name: kinds["png"] for name, kinds in images.items()}

    contents = {f"{name}.{kind}": data for name in images for kind, data in images[name].items()}
    contents["results.csv"] = results_csv(results).encode()
    contents["report.md"] = markdown_page(title, warnings, list(images), tables).encode()
    contents["report.html"] = html_page(title, warnings, pngs, tables).encode()
    for name, content in contents.items():
        write_whole(folder / name, content)
    return Report([t for t in headline if t.rows], warnings, [folder / name for name in contents])
