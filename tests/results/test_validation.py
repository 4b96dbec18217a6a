"""A damaged row or study gets a message with its place and the cause."""

import json
import math
import re
from pathlib import Path

import pytest

import gcnbench
from gcnbench.cli.main import main
from tests.helpers import ROOT, rows

ROW = rows(ROOT / "tests/fixtures/format-1")[0]


def edited(data, path, value):
    data = holder = json.loads(json.dumps(data))
    *groups, last = (int(key) if key.isdigit() else key for key in path.split("."))
    for group in groups:
        holder = holder[group]
    holder[last] = value
    return json.dumps(data) + "\n"


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("epoch_median_seconds", None, "status is ok, but it lacks epoch_median_seconds"),
        ("epoch_median_seconds", -1, "epoch_median_seconds cannot be -1"),
        ("epoch_median_seconds", 0, "above 0"),
        ("epoch_median_seconds", math.nan, "cannot be nan"),
        ("epoch_median_seconds", 1e308, "cannot be 1e+308"),
        ("epoch_median_seconds", True, "cannot be True"),
        ("epoch_seconds", [], "lacks epoch_seconds"),
        ("epoch_seconds.1", None, "epoch_seconds[1] cannot be null"),
        ("epoch_seconds.2", "1ms", "epoch_seconds[2] cannot be '1ms'"),
        ("setup_seconds", -math.inf, "setup_seconds cannot be -inf"),
        ("peak_cpu_bytes", -5, "peak_cpu_bytes cannot be -5"),
        ("peak_cpu_bytes", None, "lacks peak_cpu_bytes"),
        ("rank_peak_cpu_bytes", [1, None], "rank_peak_cpu_bytes[1]"),
        ("nodes", 0, "nodes cannot be 0"),
        ("edges", -1, "edges cannot be -1"),
        ("max_degree", 1.5, "a whole number"),
        ("losses.0", "low", "losses[0]"),
        ("test_accuracy", 81.5, "a share from 0 to 1"),
        ("validation_accuracies", [0.5], "fewer validation_accuracies"),
        ("finished", "today", "finished cannot be 'today'"),
        ("config", None, "config cannot be"),
        ("config.graph", "cora", "config.graph cannot be 'cora'"),
        ("config.report", None, "config.report cannot be null"),
        ("config.model.name", ["gcn"], "config.model.name"),
        ("config.model.hidden", math.nan, "config.model.hidden"),
        ("config.limits.seconds", "long", "config.limits.seconds"),
        ("machine.memory_bytes", "lots", "machine.memory_bytes"),
        ("machine.libraries", None, "machine.libraries"),
        ("machine.gpu", ["A"], "machine.gpu cannot be ['A']; it has to be text"),
        ("status", "fine", "status cannot be 'fine'; it has to be one of ok, oom"),
        ("engine", None, "engine cannot be null; it has to be text"),
        ("losses", 0.5, "losses cannot be 0.5; it has to be a list"),
        ("disturbed", "no", "disturbed cannot be 'no'; it has to be true or false"),
        ("format", 2, "upgrade gcnbench"),
    ],
)
def test_a_damaged_row_is_named_with_its_line_and_cause(path, value, cause, capsys):
    Path("results.jsonl").write_text(json.dumps(ROW) + "\n" + edited(ROW, path, value))
    assert main(["report", "."]) == 2
    assert re.search(rf"results.jsonl, line 2: .*{re.escape(cause)}", capsys.readouterr().err)


def test_a_row_that_another_tool_rewrote_keeps_its_values():
    changes = {"nodes": 1e3, "peak_cpu_bytes": 5e8, "disturbed": 0.0, "command": "out=\udc80"}
    Path("results.jsonl").write_text(json.dumps(ROW | changes | {"of_a_later_release": 1}))
    (result,) = gcnbench.load_results(".")
    assert (ROW | changes).items() <= vars(result).items() and type(result.nodes) is int


def test_of_a_million_epochs_only_the_first_fault_is_named():
    epochs = [0.5] * 500_000 + [None] * 500_000
    Path("results.jsonl").write_text(json.dumps(ROW | {"epoch_seconds": epochs}))
    with pytest.raises(gcnbench.UsageError) as caught:
        gcnbench.load_results(".")
    cause = "its epoch_seconds[500000] cannot be null; it has to be a time in seconds, above 0"
    assert str(caught.value) == f"results.jsonl, line 1: {cause}"


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("rows.0.mean", None, "rows[0].mean cannot be null"),
        ("rows.0", {}, "it lacks rows[0].table, rows[0].graph"),
        ("machine", {}, "it lacks machine.libraries"),
        ("rows.0.median", 1, "rows[0].median is unknown"),
        ("configs", [], "configs cannot be []; it has to be one entry or more"),
        ("charts.0.x_scale", "cubic", "it has to be linear, log or symlog"),
        ("charts.0.panels.cora.0.x.1", "a", "charts[0].panels.cora[0].x[1] cannot be 'a'"),
        ("charts.0.name", "../x", "one word"),
        ("charts.0.panels.cora.0.y", [1], "differ in length"),
    ],
)
def test_a_damaged_study_is_named_with_its_cause(path, value, cause, capsys):
    study = json.loads((ROOT / "reports/studies/depth/study.json").read_text())
    Path("study.json").write_text(edited(study, path, value))
    assert main(["report", "."]) == 2
    assert cause in capsys.readouterr().err
