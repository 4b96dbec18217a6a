import csv
import re
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt

from gcnbench.cli.main import main
from gcnbench.result import NO_NODE, STATUSES
from gcnbench.results.analysis.diagnostics import diagnose
from gcnbench.results.analysis.intervals import geometric_mean, ratio
from gcnbench.results.analysis.points import make_points, make_series
from gcnbench.results.analysis.speedup import over_fastest_other
from gcnbench.results.report import plot, sweep_figures
from gcnbench.results.report.point_plot import MARKS
from gcnbench.results.report.sweep_tables import setup_table
from tests.helpers import MIB, made_up, store


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text.append(data)


@pytest.fixture
def sheets(monkeypatch):
    """The figures that get rendered."""
    seen, render = [], plot.Plot.render
    monkeypatch.setattr(plot.Plot, "render", lambda s, text: seen.append(s) or render(s, text))
    return seen


def grid():
    for density in 2, 8:
        for engine, slowness in ("fused", 1), ("torch", 8):
            for nodes in 1000, 10_000:
                yield made_up(nodes, nodes * density, slowness * nodes * 1e-6, engine=engine)
    yield made_up(100_000, 200_000, engine="torch", status="oom", phase="train")
    yield made_up(100_000, 800_000, engine="torch", status="skipped")


def test_report_rebuilds_everything_from_the_results_alone():
    assert main(["report", store("out", grid())]) == 0
    for name in "time_vs_edges", "memory_vs_edges", "speedup":
        assert Path(f"out/{name}.png").read_bytes().startswith(b"\x89PNG")
        assert "<svg" in Path(f"out/{name}.svg").read_text()
    text = Path("out/report.md").read_text()
    assert "| torch | 10,000 | 20,000 | ok | 80 ms |" in text and "oom in train" in text
    assert "| geometric mean | 8× |" in text and "Test CPU, 2 cores, 16 GiB" in text
    links = Page(Path("out/report.html").read_text()).links
    assert links and all(link.startswith("data:image/png") for link in links)


def test_a_panel_per_density_and_an_asterisk_where_memory_ran_out(sheets):
    sweep_figures.time_per_epoch(make_points(grid()), "hardware")
    (sheet,) = sheets
    assert [panel.get_title() for panel in sheet.panels] == ["2 edges per node", "8 edges per node"]
    assert {(p.get_xscale(), p.get_yscale()) for p in sheet.panels} == {("log", "log")}
    asterisks = [
        [list(line.get_xdata()) for line in panel.lines if line.get_marker() == plot.ASTERISK]
        for panel in sheet.panels
    ]
    assert asterisks == [[[200_000]], []]
    np.testing.assert_allclose(sheet.panels[0].lines[0].get_xydata(), [[2e3, 1e-3], [2e4, 1e-2]])
    assert list(sheet.legend)[2:] == ["out of memory", "skipped: a smaller case ran out"]


def test_both_devices_and_the_paper_are_drawn(sheets):
    config = {"report": {"paper": True}}
    on_gpu = made_up(engine="torch", device="cuda", peak_gpu_bytes=7 * MIB, config=config)
    points = make_points([made_up(engine="torch", config=config), on_gpu])
    sweep_figures.time_per_epoch(points, "hardware")
    sweep_figures.peak_memory(points, "hardware")
    assert list(sheets[0].legend)[:4] == ["torch", "torch, cuda", "paper, CPU", "paper, GPU"]
    assert [line.get_ydata()[0] for line in sheets[1].panels[0].lines] == [100, 7]


@pytest.mark.parametrize(
    "results",
    [
        [made_up(status="oom")],
        [made_up(status="unsupported")],
        [made_up(edges=0, peak=0), made_up(edges=0, peak=0, engine="torch")],
        [made_up(config={"threads": threads}, seconds=1 / threads) for threads in (1, 2, 4)],
    ],
)
def test_odd_sweeps_still_get_figures(results):
    assert main(["report", store("out", results)]) == 0
    assert Path("out/time_vs_edges.png").exists()
    assert Path("out/time_vs_threads.png").exists() == (len(results) == 3)


def test_names_and_errors_stay_text():
    name = "=A1|<script>x</script> $\\frac{$ [a](b) _c_ `d` &amp;\x1b[31m"
    results = [made_up(engine=name, config={"name": name}), made_up(status="crashed", error=name)]
    assert main(["report", store("out", results)]) == 0
    markdown = MarkdownIt("commonmark").enable("table").render(Path("out/report.md").read_text())
    for page in Page(Path("out/report.html").read_text()), Page(markdown):
        assert not page.tags & {"script", "a", "em", "code"}
        assert page.text.count(name.replace("\x1b", " ")) >= 2
    with Path("out/results.csv").open() as file:
        cells = [cell for row in csv.reader(file) for cell in row if "A1|" in cell]
    assert len(cells) == 3 and all(cell.startswith("'=") for cell in cells)
    assert "<script>" not in re.sub(r"<!--.*?-->", "", Path("out/time_vs_edges.svg").read_text())


def test_machines_and_settings_are_never_pooled():
    other = replace(made_up(), machine={"cpu": "Other", "cores": 8})
    assert list(make_series(make_points([made_up(), other]))) == [
        "fused, machine=#1",
        "fused, machine=#2",
    ]
    widths = [made_up(config={"model": {"hidden": h}, "out": str(h)}) for h in (8, 16)]
    assert list(make_series(make_points(widths))) == [f"fused, model.hidden={h}" for h in (8, 16)]


@pytest.mark.parametrize(
    ("epochs", "expected"),
    [
        ([1.0] * 11 + [9], []),
        ([1.0, 2] * 6, ["unstable"]),
        ([1.0] * 10 + [1.2] * 10 + [1.28] * 10, ["drifting"]),
    ],
)
def test_doubts_about_timings(epochs, expected):
    (found,) = diagnose(make_points([made_up(epoch_seconds=epochs)]))
    assert found == expected


def test_intervals_hold_the_truth_19_times_in_20():
    samples = np.random.default_rng(0).lognormal(0, 0.1, (2000, 2, 3))
    means = [geometric_mean(a) for a, _ in samples]
    ratios = [ratio(2 * a, b) for a, b in samples]
    assert np.mean([e.low < 1 < e.high for e in means]) == pytest.approx(0.95, abs=0.015)
    assert np.mean([e.low < 2 < e.high for e in ratios]) == pytest.approx(0.95, abs=0.015)


def test_nodes_that_differ_only_in_their_gpu_are_kept_apart():
    host = made_up().machine
    first, second = (made_up(device="cuda", machine={**host, "gpu": gpu}) for gpu in "AB")
    lost = made_up(2000, status="crashed", machine=NO_NODE)
    assert [p.label() for p in make_points([made_up(), first, lost])] == [
        "fused",
        "fused, cuda",
        "fused",
    ]
    assert [p.settings["machine"] for p in make_points([first, second])] == ["#1", "#2"]


def test_the_lead_is_over_the_fastest_other_engine_at_each_size():
    times = {1000: {"fused": 1, "torch": 8, "scipy": 2}, 2000: {"fused": 1, "torch": 8, "scipy": 9}}
    results = [
        made_up(nodes, 2 * nodes, seconds, engine=engine)
        for nodes, own in times.items()
        for engine, seconds in own.items()
    ]
    results.append(made_up(seconds=0.1, engine="torch", device="cuda"))
    assert main(["report", store("out", results)]) == 0
    text = Path("out/report.md").read_text()
    assert "| 1,000 | 2,000 |  | fused | 1 s | scipy | 2 s | 2× |" in text
    assert "| 2,000 | 4,000 |  | fused | 1 s | torch | 8 s | 8× |" in text
    assert "| geometric mean | fused |  |  |  | 4× |" in text
    without_ours = make_points(r for r in results[:3] if r.engine != "fused")
    assert [
        (item.point.label(), item.factor.value) for item in over_fastest_other(without_ours)
    ] == [("scipy", pytest.approx(4))]


def test_set_up_implementation_blas_and_divergence_are_shown(sheets):
    def with_blas(name):
        return {**made_up().machine, "blas": name}

    results = [
        made_up(setup_seconds=0.25, implementation="two-layer", machine=with_blas("OpenBLAS")),
        made_up(engine="torch", machine=with_blas("MKL")),
        made_up(2000, 4000, status="diverged", phase="train"),
    ]
    assert main(["report", store("out", results)]) == 0
    text = Path("out/report.md").read_text()
    assert "| Epoch | Spread | Set-up | Peak | Implementation |" in text
    assert "| 10 ms | 10 ms – 10 ms | 250 ms | 100 MiB | two-layer |" in text
    assert "| torch | blas MKL |" in text and "use different BLAS" in text
    assert "diverged in train" in text and "no fault of the engine" in text
    assert "diverged: the loss overflowed" in sheets[0].legend
    assert set(MARKS) == set(STATUSES) - {"ok", "unsupported"}


def test_a_case_that_ended_before_it_named_its_blas_adds_no_set_up_row():
    machine = {"cpu": "Test CPU", "cores": 2, "memory_bytes": 2**34, "libraries": {"torch": "2.9"}}
    results = [
        made_up(status="oom", machine=machine),
        made_up(nodes=10, machine={**machine, "blas": "mkl"}),
    ]
    rows = setup_table(results).rows
    assert [value for what, value in rows if what == "fused"] == ["torch 2.9, blas mkl"]
