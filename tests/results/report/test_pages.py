"""What report.md, report.html and results.csv say."""

import base64
import csv
import json
import re
from pathlib import Path

import pytest

from gcnbench.cli.main import main
from tests.helpers import (
    ROOT,
    made_up,
)
from tests.results.report.sweeps import grid
from tests.results.reports import Page, from_markdown, report, table


def test_a_report_is_rebuilt_from_the_results_alone():
    markdown = from_markdown(report(grid(), figures=True))
    page = Page(Path("out/report.html").read_text())
    assert page.tables == markdown.tables
    results, fastest, speedups, frontier, scaling, unfinished, setup = page.tables
    assert results[0] == ["Engine", "Nodes", "Edges", "Status", "Epoch", "Spread", "Peak"]
    assert results[6] == ["torch", "10,000", "20,000", "ok", "80 ms", "80 ms – 80 ms", "100 MiB"]
    assert [row[3] for row in results[1:]] == ["ok"] * 8 + ["oom in train", "skipped"]
    assert speedups[0] == ["Nodes", "Edges", "Case", "fused"]
    assert [row[3] for row in speedups[1:]] == ["8×"] * 5 and speedups[5][2] == "geometric mean"
    assert fastest[1] == ["1,000", "2,000", "", "fused", "1 ms", "torch", "8 ms", "8×"]
    assert frontier[1:] == [
        ["torch", "2", "4 GiB", "10,000", "100,000"],
        ["torch", "8", "4 GiB", "10,000", "100,000 (skipped)"],
    ]
    assert scaling[1] == ["fused", "0.0", "0.0", "1.00 (1.00 – 1.00)"]
    assert [(row[0], *row[2:]) for row in unfinished[1:]] == [
        ("torch at 100k nodes, 200k edges", "oom", "train"),
        ("torch at 100k nodes, 800k edges", "skipped", ""),
    ]
    assert ["Hardware", "Test CPU, 2 cores, 16 GiB"] in setup

    figures = "time_vs_edges", "memory_vs_edges", "speedup", "frontier"
    assert markdown.links == [f"{name}.png" for name in figures]
    pngs = [base64.b64encode(Path("out", name).read_bytes()).decode() for name in markdown.links]
    assert page.links == [f"data:image/png;base64,{png}" for png in pngs]
    with Path("out/results.csv").open() as file:
        cells = [
            (r["engine"], r["edges"], r["status"], r["machine.cpu"]) for r in csv.DictReader(file)
        ]
    assert cells == [(r.engine, str(r.edges), r.status, "Test CPU") for r in grid()]


def test_a_study_sets_its_means_beside_the_published_ones(undrawn):
    study = json.loads((ROOT / "reports/studies/depth/study.json").read_text())
    row = {"table": "Accuracy", "graph": "cora", "runs": 4}
    study["rows"] = [
        row | {"name": "near", "mean": 81.04, "standard_error": 0.26, "published": 81.5},
        row | {"name": "far", "mean": 70.0, "standard_error": None, "published": 75.0},
        row | {"name": "gap", "mean": 0.12345, "standard_error": 0.00123, "unit": ""},
    ]
    Path("study.json").write_text(json.dumps(study))
    assert main(["report", "."]) == 0
    page = from_markdown(Path("report.md").read_text())
    assert page.links == ["depth.png"] and page.tables[0][1:] == [
        ["cora", "near", "81.0 ± 0.3%", "4", "81.5%", "-0.5"],
        ["cora", "far", "70.0%", "4", "75.0%", "-5.0 (!)"],
        ["cora", "gap", "0.123 ± 0.0012", "4", "", ""],
    ]


def test_names_and_errors_stay_text():
    name = "=A1|<script>x</script> $\\frac{$ [a](b) _c_ `d` &amp;\x1b[31m"
    results = [made_up(engine=name, config={"name": name}), made_up(status="crashed", error=name)]
    for page in (
        from_markdown(report(results, figures=True)),
        Page(Path("out/report.html").read_text()),
    ):
        assert not page.tags & {"script", "a", "em", "code"}
        assert page.text.count(name.replace("\x1b", " ")) >= 2
    with Path("out/results.csv").open() as file:
        cells = [cell for row in csv.reader(file) for cell in row if "A1|" in cell]
    assert len(cells) == 3 and all(cell.startswith("'=") for cell in cells)
    assert "<script>" not in re.sub(r"<!--.*?-->", "", Path("out/time_vs_engine.svg").read_text())


@pytest.mark.parametrize(
    ("configs", "title"),
    [
        ([{"name": "sweep"}], "gcnbench: gcn on fused; 1k and 5k nodes"),
        (
            [{"name": "mine"}, {"name": "mine", "precision": "bfloat16"}],
            "gcnbench: mine (gcn on fused; 1k and 5k nodes; precision float32 and bfloat16)",
        ),
        (
            [{"name": "sweep", "threads": threads} for threads in (1, 2, 8)],
            "gcnbench: gcn on fused; 1k and 5k nodes; threads 1 to 8",
        ),
    ],
)
def test_the_title_says_what_was_swept(configs, title):
    text = report(made_up(n, 2 * n, config=config) for n in (1000, 5000) for config in configs)
    assert text.startswith(f"# {title}\n")


def test_the_lead_is_over_the_fastest_other_engine_at_each_size(capsys):
    times = {1000: {"fused": 1, "torch": 8, "scipy": 2}, 2000: {"fused": 1, "torch": 8, "scipy": 9}}
    results = [
        made_up(nodes, 2 * nodes, seconds, engine=engine)
        for nodes, own in times.items()
        for engine, seconds in own.items()
    ]
    results.append(made_up(seconds=0.1, engine="torch", device="cuda"))
    text = report(results)
    assert "| 1,000 | 2,000 |  | fused | 1 s | scipy | 2 s | 2× |" in text
    assert "| 2,000 | 4,000 |  | fused | 1 s | torch | 8 s | 8× |" in text
    assert "| geometric mean | fused |  |  |  | 4× |" in text
    for shown in text, capsys.readouterr().out:
        assert shown.index("Speed-up over the fastest other") < shown.index("Speed-up over torch")
        assert "geometric mean 4× as fast as the fastest other engine" in shown
    (lead,) = table(report(results[1:3]), "Speed-up over the fastest other engine")
    assert (lead["Engine"], lead["Speed-up"]) == ("scipy", "4×")


def test_set_up_implementation_blas_and_divergence_are_shown():
    def with_blas(name):
        return {**made_up().machine, "blas": name}

    results = [
        made_up(setup_seconds=0.25, implementation="two-layer", machine=with_blas("OpenBLAS")),
        made_up(engine="torch", machine=with_blas("MKL")),
        made_up(2000, 4000, status="diverged", phase="train"),
    ]
    text = report(results)
    assert "| Epoch | Spread | Set-up | Peak | Implementation |" in text
    assert "| 10 ms | 10 ms – 10 ms | 250 ms | 100 MiB | two-layer |" in text
    assert "| torch | blas MKL |" in text and "use different BLAS" in text
    assert "diverged in train" in text and "no fault of the engine" in text


def test_a_case_that_ended_before_it_named_its_blas_adds_no_set_up_row():
    machine = {"cpu": "Test CPU", "cores": 2, "memory_bytes": 2**34, "libraries": {"torch": "2.9"}}
    results = [
        made_up(status="oom", machine=machine),
        made_up(nodes=10, machine={**machine, "blas": "mkl"}),
    ]
    setup = from_markdown(report(results)).tables[-1]
    assert [value for what, value in setup if what == "fused"] == ["torch 2.9, blas mkl"]
