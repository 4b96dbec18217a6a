"""A sweep's report: its pages, figures and results.csv, written into one folder."""

from collections.abc import Sequence
from pathlib import Path

from gcnbench.results.analysis.points import make_points
from gcnbench.results.analysis.rows import distinct
from gcnbench.results.analysis.speedup import choose_baseline, over_baseline
from gcnbench.results.analysis.subset import subset
from gcnbench.results.record import Result
from gcnbench.results.report.csv_file import results_csv
from gcnbench.results.report.export import export
from gcnbench.results.report.output import Output, Report
from gcnbench.results.report.pages import html_page, markdown_page
from gcnbench.results.report.paper_tables import paper_tables
from gcnbench.results.report.summary import summary
from gcnbench.results.report.sweep_figures import possible_figures, sweep_figures
from gcnbench.results.report.sweep_tables import sweep_tables
from gcnbench.results.report.title import title
from gcnbench.results.report.wording import (
    diagnostic_warnings,
    machine_line,
    setting,
    shape_warnings,
)

PARTIAL = "This shows"  # how the first warning of a report on some of the rows begins


def build_report(
    results: list[Result], folder: Path, baseline: str | None = None, *, x: str | None = None,
    only: Sequence[str] = (), formats: Sequence[str] = (),
) -> Report:  # fmt: skip
    """The keywords are the options of `gcnbench report`."""
    stored, results = results, subset(results, only)
    read, results = len(results), distinct(results)
    points = make_points(results)
    baseline = choose_baseline(points, baseline)
    speedups = over_baseline(points, baseline) if baseline else []

    heading, machines = title(points), machine_line(results)
    warnings = diagnostic_warnings(points) + shape_warnings(results)
    if copies := read - len(results):
        warnings.append(f"{copies} of the {read} rows are copies of others, and are left out.")
    if only:
        warnings.insert(0, f"{PARTIAL} {read} of {len(stored)} rows: only {' and '.join(only)}.")
    headline, details = sweep_tables(results, points, speedups)
    plots = sweep_figures(points, speedups, machines, x)
    images = {name: plot.render() for name, plot in plots.items()}
    pngs = {name: kinds["png"] for name, kinds in images.items()}

    output = Output(folder, possible_figures(stored))
    links = output.add_figures(images)
    output.add("results.csv", results_csv(results).encode())
    tables, answer = headline + details, summary(points)
    output.add("report.md", markdown_page(heading, warnings, links, tables, answer).encode())
    output.add("report.html", html_page(heading, warnings, pngs, tables, answer).encode())
    if formats:  # the first table, of all results, is too wide for a paper
        floats = paper_tables(points) + tables[1:]
        export(output, plots, links, floats, formats, setting(points, machines))
    return Report(headline, warnings + output.warnings, output.write(), answer)


def holds_full_report(folder: Path) -> bool:
    pages = (page.read_bytes() for page in folder.glob("report*.md") if page.is_file())
    return any(f"\n> {PARTIAL} ".encode() not in page for page in pages)
