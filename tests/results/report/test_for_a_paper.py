"""`report --only`, `--x` and `--format`."""

import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from gcnbench.cli.main import main
from tests.helpers import ROOT, made_up, store
from tests.results.report.sweeps import grid
from tests.results.reports import report, table

NAME = r"[a]_b & 100% $x^2$ #1 \input{x} <~|>"


@pytest.mark.parametrize(
    ("conditions", "kept"),
    [
        (["engine=torch, SciPy"], [1, 2]),
        (["graph.nodes=1e3", "engine=fused,torch"], [0]),
        (["nodes=2k"], [1]),
        (["model.bias=false"], [0, 2]),  # which no config stores
        (["model.bias=True"], [1]),
        (["precision=float32"], [0, 1]),
        (["edges_per_node=8"], [2]),
    ],
)
def test_a_subset(conditions, kept):
    results = [
        made_up(),
        made_up(2000, 4000, engine="torch", config={"model": {"bias": True}}),
        made_up(1000, 8000, engine="scipy", config={"precision": "bfloat16"}),
    ]
    text = report(results, *(f"--only={condition}" for condition in conditions))
    shown = [row["Engine"].partition(",")[0] for row in table(text, "Results")]
    assert sorted(shown) == sorted(results[k].engine for k in kept)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--only", "engine"], "give a key and values"),
        (["--only", "colour=red"], "no result has the key colour"),
        (["--only", "engine=fused,pig"], "no result has pig; they have fused, torch"),
        (["--only", "engine=fused", "--only", "status=oom"], "no result has all of these"),
        (["--only", "engine=fused", "--baseline", "torch"], "choose from fused"),
        (["--x", "model.hidden"], "here edges, nodes, edges_per_node"),
        (["--format", "pdf,docx"], "--format docx: give pdf"),
    ],
)
def test_a_wrong_option_is_named_and_nothing_is_written(options, words, capsys):
    assert main(["report", store("out", grid()), *options]) == 2
    assert words in capsys.readouterr().err
    assert not Path("out/report.md").exists()


@pytest.fixture
def exported():
    results = [*grid(), made_up(engine=NAME, seconds=2e-5)]
    only = "--only", "edges_per_node=2"
    options = "--x", "nodes", *only, "--format", "pdf,tex", "--out", "paper"
    assert main(["report", store("out", results), *options]) == 0
    return Path("paper")


def test_figures_and_tables_for_a_paper(exported):
    figures = {"time_vs_nodes", "memory_vs_nodes", "speedup", "speedup_over_baseline"}
    assert {file.stem for file in exported.glob("*.pdf")} == figures
    pdf = (exported / "time_vs_nodes.pdf").read_bytes()
    assert pdf.startswith(b"%PDF") and b"/Type3" not in pdf
    assert "{time_vs_nodes.pdf}" in (exported / "figure_time_vs_nodes.tex").read_text()
    tex = (exported / "table_results.tex").read_text()
    assert "Nodes & Edges & fused (ms) & torch (ms) & " in tex
    assert r"10,000 & 20,000 & 10.0 & 80.0 &  & 8\texttimes{} \\" in tex
    assert r"100,000 & 200,000 &  & OOM &  &  \\" in tex and "OOM: out of memory." in tex
    assert "80,000" not in tex and r"\input" not in tex and tex.isascii()
    assert "This shows 6 of 11 rows: only edges_per_node=2." in (exported / "report.md").read_text()


def test_captions_carry_the_warning_and_every_column_has_one_unit(undrawn):
    results = [replace(r, disturbed=r.engine == "torch") for r in grid()]
    results.append(made_up(100_000, 200_000, seconds=12.345, peak=3 * 2**30))
    assert main(["report", store("out", results), "--format", "tex"]) == 0
    floats = {file.stem: file.read_text() for file in Path("out").glob("*.tex")}
    warning = "Warning: 4 of 9 cases were disturbed by other work."
    assert {name for name, text in floats.items() if warning in text} == {
        "figure_time_vs_edges",
        "figure_speedup",
        "table_results",
        "table_scaling",
        "table_speed_up_over_torch",
        "table_speed_up_over_the_fastest_other_engine",
    }
    assert r"1,000 & 2,000 & 1.00 & 8.00\dag{} & 8\texttimes{} \\" in floats["table_results"]
    assert r"100,000 & 200,000 & 12,300 & OOM &  \\" in floats["table_results"]
    assert "fused (GiB) & torch (GiB)" in floats["table_peak_memory"]
    assert "Its epoch (ms)" in floats["table_speed_up_over_the_fastest_other_engine"]


@pytest.mark.parametrize("out", [None, "out", "joint"])
def test_a_report_on_some_rows_leaves_the_full_one_alone(out, undrawn):
    command = ["report", store("out", grid()), *(["--out", out] if out else [])]
    folder = Path(out or "out")
    assert main(command) == 0
    full = {file: file.read_bytes() for file in folder.iterdir()}
    for engine in "fused", "torch":
        assert main([*command, "--only", f"engine={engine}"]) == 0
    assert {file: file.read_bytes() for file in folder.iterdir() if file.is_file()} == full
    assert main(command) == 0
    assert "only engine=fused" in (folder / "only-engine-fused/report.md").read_text()
    assert "only engine=torch" in (folder / "only-engine-torch/report.md").read_text()


def test_a_report_on_some_rows_is_renewed_in_the_folder_that_was_named_for_it(undrawn):
    for engine in "fused", "torch":
        only = "--only", f"engine={engine}"
        assert main(["report", store("out", grid()), *only, "--out", "paper"]) == 0
        assert f"only engine={engine}" in Path("paper/report.md").read_text()


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_sets_them_and_those_of_a_study(exported):
    study = shutil.copytree(ROOT / "reports/studies/propagation", "study")
    assert main(["report", study, "--format", "tex"]) == 0
    for folder in exported, Path(study):
        floats = "".join(rf"\input{{{file.name}}}" for file in folder.glob("*.tex"))
        assert "table_" in floats and "figure_" in floats
        head = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
        (folder / "main.tex").write_text(head + floats + r"\end{document}")
        command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "main.tex"]
        done = subprocess.run(command, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL)
        assert done.returncode == 0, done.stdout[-1000:]
