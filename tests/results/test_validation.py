"""Damaged rows and studies, and wrong arguments, get a message with the cause."""

import json
import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import gcnbench
from gcnbench.cli.main import main
from gcnbench.result import Result
from gcnbench.results.store import read_study
from tests.helpers import ROOT, made_up, rows, store

ROW = rows(ROOT / "tests/fixtures/format-1")[0]
RESULTS = [made_up(n, n * k, 1e-7 * n * k) for n in (2000, 20_000) for k in (2, 8)]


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
        ("machine.gpu", ["A"], "machine.gpu"),
    ],
)
def test_a_damaged_row_is_named_with_its_line_and_cause(path, value, cause, capsys):
    Path("results.jsonl").write_text(json.dumps(ROW) + "\n" + edited(ROW, path, value))
    assert main(["report", "."]) == 2
    assert re.search(rf"results.jsonl, line 2: .*{re.escape(cause)}", capsys.readouterr().err)


def test_all_that_is_published_loads():
    for file in ROOT.glob("reports/**/results.jsonl"):
        assert len(gcnbench.load_results(file)) == len(file.read_text().splitlines())
    assert all(read_study(folder) for folder in ROOT.glob("reports/studies/*/"))


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("rows.0.mean", None, "rows[0].mean cannot be null"),
        ("rows.0", {}, "has not the form of a study"),
        ("machine", {}, "lacks libraries"),
        ("charts.0.name", "../x", "one word"),
        ("charts.0.panels.cora.0.y", [1], "differ in length"),
    ],
)
def test_a_damaged_study_is_named_with_its_cause(path, value, cause, capsys):
    study = json.loads((ROOT / "reports/studies/depth/study.json").read_text())
    Path("study.json").write_text(edited(study, path, value))
    assert main(["report", "."]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "arguments", "keywords", "cause"),
    [
        ("compare", [RESULTS, RESULTS, 15], {}, "threshold=15: give a share"),
        ("compare", [RESULTS, RESULTS, -0.1], {}, "threshold=-0.1"),
        ("compare", [RESULTS, RESULTS, math.nan], {}, "threshold=nan"),
        ("compare", [RESULTS, RESULTS, None], {}, "threshold=None"),
        ("compare", ["runs/old", RESULTS], {}, "old='runs/old': give a list of results"),
        ("compare", [RESULTS, RESULTS[0]], {}, "new=Result"),
        ("compare", [RESULTS, []], {}, "new holds no results"),
        ("compare", [[ROW], RESULTS], {}, "old[0] is of type dict"),
        ("compare", [RESULTS, [made_up(seconds=-1)]], {}, "new[0]: its epoch_seconds[0]"),
        ("predict", [Path("runs"), 10, 10], {}, "give a list of results"),
        ("predict", [RESULTS, "10M", 10], {}, "nodes='10M': give a whole number"),
        ("predict", [RESULTS, 1e6, 1.5], {}, "edges=1.5"),
        ("predict", [RESULTS, math.inf, 1], {}, "nodes=inf"),
        ("predict", [RESULTS, 10, 10, "64GB"], {}, "memory='64GB': give a number of bytes"),
        ("predict", [RESULTS, 10, 10, 0], {}, "memory=0"),
        ("predict", [[made_up(status="oom")], 10, 10], {}, "no case of these results finished"),
        ("run", [["seed=1"]], {}, "put a * before a list"),
        ("run", ["out=a\0"], {}, "null character"),
        ("run", [], {"config_dirs": "mine"}, "config_dirs='mine': give a list of folders"),
        ("run", [], {"quiet": "no"}, "quiet='no'"),
        ("capacity", [], {"config_dirs": [1]}, "config_dirs[0]=1: give a path"),
        ("load_results", [None], {}, "folder=None: give a path"),
        ("load_results", [ROOT / "reports/studies/depth"], {}, "holds a study"),
        ("load_results", [ROOT / "reports/paper/results.csv"], {}, "is not a results.jsonl"),
        ("run", ["seed=range(100,nan)"], {}, "a range needs finite numbers"),
        ("run", ["seed=range(-inf,3)"], {}, "a range needs finite numbers"),
        ("run", ["seed=range(1,5,0)"], {}, "a step other than 0"),
        ("run", ["seed=interval(0,1)"], {}, "lists no values"),
        ("run", ["seed=shuffle(range(0,1e15))"], {}, "at most 10,000"),
    ],
)
def test_a_wrong_argument_is_named(name, arguments, keywords, cause):
    with pytest.raises(gcnbench.UsageError, match=re.escape(cause)):
        getattr(gcnbench, name)(*arguments, **keywords)
    assert not list(Path().iterdir())


def test_arguments_may_come_in_any_fitting_type():
    expected = gcnbench.predict(RESULTS, 10**6, 10**7, 10**9)
    assert gcnbench.predict(iter(RESULTS), 1e6, np.int64(10**7), 1e9) == expected
    lean = [Result(**{**vars(r), "epoch_seconds": None}) for r in RESULTS]
    slower = [replace(r, epoch_median_seconds=np.float64(2 * r.epoch_median_seconds)) for r in lean]
    assert len(gcnbench.compare(lean, slower, np.float32(0.5))) == 4
    assert gcnbench.compare(lean, slower, "150%") == []


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("report out --baseline torch", "no case has finished"),
        ("report out --out out/results.jsonl", "it is a file"),
        (f"report {'x' * 300}", "File name too long"),
    ],
)
def test_report_names_a_wrong_argument(words, cause, capsys):
    store("out", [made_up(status="oom")])
    assert main(words.split()) == 2
    assert cause in capsys.readouterr().err
