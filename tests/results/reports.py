"""`gcnbench report` on made-up results, and what a reader finds in it."""

import json
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from gcnbench.cli.main import main
from tests.helpers import ROOT, store


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], []
        self.tables, self.in_cell = [], False
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]
        self.in_cell = tag in ("th", "td")
        if tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self.tables[-1].append([])
        elif self.in_cell:
            self.tables[-1][-1].append("")

    def handle_endtag(self, tag):
        self.in_cell = False

    def handle_data(self, data):
        self.text.append(data)
        if self.in_cell:
            self.tables[-1][-1][-1] += data


def from_markdown(text):
    return Page(MarkdownIt("commonmark").enable("table").render(text))


def report(results, *options, figures=False):
    """The text of the report, which is written into `out`. Figures take most of a report's time."""
    with pytest.MonkeyPatch.context() as patch:
        if not figures:
            patch.setattr("gcnbench.results.report.sweep.sweep_figures", lambda *_: {})
        assert main(["report", store("out", results), *options]) == 0
    (page,) = Path("out").rglob("report.md")
    return page.read_text()


def drawn(write):
    """The figures of the report that `write` returns, by name, just before they are drawn."""
    plots = []

    def render(plot):
        plots.append(plot)
        return {"png": b"", "svg": b""}

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gcnbench.results.report.plot.Plot.render", render)
        text = write()
    return dict(zip(re.findall(r"\((\w+)\.png\)", text), plots, strict=True))


def plots_of(results, *options):
    return drawn(lambda: report(results, *options, figures=True))


def study_report(**findings):
    """Of a study that found these rows, charts and notes."""
    study = json.loads((ROOT / "reports/studies/depth/study.json").read_text())
    study |= {"charts": [], "notes": {}, **findings}
    Path("found").mkdir(exist_ok=True)
    Path("found/study.json").write_text(json.dumps(study, allow_nan=False))
    assert main(["report", "found"]) == 0
    return Path("found/report.md").read_text()


def table(text, title):
    """Its rows, each by the names of the columns. A table that the report lacks has none."""
    section = text.partition(f"\n## {title}\n")[2].partition("\n## ")[0]
    columns, *rows = from_markdown(section).tables[0] if section else [[]]
    return [dict(zip(columns, row, strict=True)) for row in rows]


def column(results, name):
    """Of the table of all results, which leaves out a column that is empty."""
    return [row.get(name, "") for row in table(report(results), "Results")]


def speedups(results, baseline="torch"):
    """Each engine's ratios over the baseline, without the means."""
    found = {}
    for row in table(report(results), f"Speed-up over {baseline}"):
        for engine, ratio in row.items():
            if row["Nodes"] and "×" in ratio:
                found.setdefault(engine, []).append(ratio)
    return found


def leads(results):
    rows = table(report(results), "Speed-up over the fastest other engine")
    return [(row["Fastest other"], row["Speed-up"]) for row in rows if row["Nodes"]]


def summary(results):
    return "".join(from_markdown(report(results).splitlines()[2]).text[1:]).strip()
