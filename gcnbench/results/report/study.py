"""A study's report.md and figures, from the content of its study.json."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gcnbench.results.analysis.points import grouped, machine_name
from gcnbench.results.findings import Findings, Row
from gcnbench.results.report.export import export
from gcnbench.results.report.output import Output, Report
from gcnbench.results.report.pages import markdown_page
from gcnbench.results.report.study_figures import draw_chart
from gcnbench.results.report.tables import Table

NOTABLE_POINTS = 2


def build_study_report(study: dict[str, Any], folder: Path, formats: Sequence[str] = ()) -> Report:
    findings, machine = Findings.from_dict(study), study["machine"]
    tables = [
        _table(title, rows, findings.notes.get(title, ""))
        for title, rows in grouped(findings.rows, lambda row: row.table).items()
    ]
    setup = [
        ["Command", study["command"]],
        ["Hardware", machine_name(machine)],
        ["gcnbench", f"{machine.get('gcnbench')}, commit {machine.get('commit')}"],
        ["Libraries", ", ".join(f"{name} {v}" for name, v in machine["libraries"].items())],
    ]
    note = "Ours is the mean over the runs ± its standard error. "
    note += f"(!) marks a difference of more than {NOTABLE_POINTS} points."
    warnings = ["This is the quick form: too few runs and epochs to judge by."] * study["quick"]
    last = Table("Set-up", ["What", "Value"], setup, note)
    plots = {chart.name: draw_chart(chart) for chart in findings.charts}
    for plot in plots.values():
        plot.warning = " ".join(warnings)
    for table in tables:
        table.warning = " ".join(warnings)
    output = Output(folder, plots)
    links = output.add_figures({name: plot.render() for name, plot in plots.items()})
    output.add(
        "report.md", markdown_page(findings.title, warnings, links, [*tables, last]).encode()
    )
    export(output, plots, links, [*tables, last], formats)
    return Report(tables, warnings + output.warnings, output.write())


def _table(title: str, rows: list[Row], note: str) -> Table:
    columns = ["Graph", "What", "Ours", "Runs", "Published", "Difference"]
    if not any(row.verdict for row in rows):
        return Table(title, columns, list(map(_cells, rows)), note)
    return Table(title, [*columns, "Verdict"], [[*_cells(row), row.verdict] for row in rows], note)


def _cells(row: Row) -> list[str]:
    percent = row.unit == "%"
    tenths = percent and (row.mean >= 1 or row.mean == 0)
    form, error_form = (".1f", ".1f") if tenths else (".3g", ".2g")
    error = "" if row.standard_error is None else f" ± {row.standard_error:{error_form}}"
    cells = [row.graph, row.name, f"{row.mean:{form}}{error}{row.unit}", str(row.runs)]
    if row.published is None:
        return [*cells, "", ""]
    difference = row.mean - row.published
    notable = percent and abs(difference) > NOTABLE_POINTS
    shown = f"{difference:+.1f}" if percent else f"{difference:+.2f}"
    return [*cells, f"{row.published:{form}}{row.unit}", shown + " (!)" * notable]
