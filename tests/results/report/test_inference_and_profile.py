"""Inference stays apart from training, and a profile has its table."""

import csv
import json
from pathlib import Path

import pytest

from gcnbench import UsageError
from gcnbench.cli.main import main
from gcnbench.results.analysis.points import make_points
from gcnbench.results.analysis.speedup import over_baseline
from gcnbench.results.report.summary import summary
from gcnbench.results.report.sweep_figures import sweep_figures
from gcnbench.results.report.sweep_tables import sweep_tables
from gcnbench.results.validation import parse_result
from tests.helpers import MIB, made_up, store

INFERENCE = {"mode": "inference"}
OPERATIONS = [
    {"name": "sparse product", "calls": 3, "seconds": 0.006, "bytes": 12 * MIB},
    {"name": "<other>", "calls": 1, "seconds": 0.002, "bytes": None},
]


def pairs(factor, config=None):
    return [
        made_up(nodes, 2 * nodes, seconds, engine=engine, config=config)
        for nodes in (1000, 2000)
        for engine, seconds in (("fused", 0.01), ("torch", 0.01 * factor))
    ]


def test_no_ratio_or_mean_mixes_the_modes():
    results = pairs(8) + pairs(2, INFERENCE)
    points = make_points(results)
    speedups = over_baseline(points, "torch")
    assert len(points) == 8 and sorted(round(s.factor.value) for s in speedups) == [2, 2, 8, 8]
    (found, _), (baseline, *_) = sweep_tables(results, points, speedups)
    assert "With mode=inference, an epoch is one forward pass." in found.note
    assert {row[2]: row[3] for row in baseline.rows if not row[0]} == {
        "geometric mean, training": "8×",
        "geometric mean, inference": "2×",
    }
    training, inference = summary(points).split("In inference, ")
    assert training.startswith("In training, ") and "8× as fast" in training
    assert "2× as fast" in inference


def test_training_is_no_baseline_for_inference():
    assert not over_baseline(
        make_points([made_up(engine="torch"), made_up(config=INFERENCE)]), "torch"
    )


def test_inference_alone_is_called_a_forward_pass():
    results = pairs(2, INFERENCE)[:2]
    points = make_points(results)
    assert summary(points).startswith("fused was the fastest, at 10 ms a forward pass")
    (table, *_), _ = sweep_tables(results, points, [])
    assert "Forward pass" in table.columns and "Epoch" not in table.columns
    assert table.rows[0][0] == "fused, mode=inference"
    assert "Adam" not in sweep_figures(points, [], "")["time_vs_engine"].caption


def test_a_profile_has_a_table(undrawn):
    profiled = made_up(
        profile_operations=OPERATIONS, profile_seconds=0.012, profile_file="profiles/a.json"
    )
    assert main(["report", store("out", [profiled, made_up(engine="torch")])]) == 0
    page = Path("out/report.md").read_text()
    assert page.count("## Profile of") == 1 and "trace is profiles/a.json." in page
    assert "| sparse product | 3 | 6 ms | 50.0% | 12 MiB |" in page
    assert "| &lt;other&gt; | 1 | 2 ms | 16.7% |  |" in page
    row, _ = csv.DictReader(Path("out/results.csv").read_text().splitlines())
    assert row["profile_file"] == "profiles/a.json" and "profile_operations" not in row


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"profile_operations": [OPERATIONS[0] | {"seconds": -1}]}, r"operations\[0\].seconds"),
        ({"profile_operations": [{"name": "a"}]}, r"lacks profile_operations\[0\].calls"),
        ({"config": {"mode": "fast"}}, "config.mode cannot be 'fast'; it has to be train or"),
    ],
)
def test_damaged_fields_are_refused(fields, cause):
    with pytest.raises(UsageError, match=cause):
        parse_result(json.loads(made_up(**fields).to_json()))
