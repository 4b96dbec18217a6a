"""Inference stays apart from training, and a profile has its table."""

import csv
from pathlib import Path

import pytest

import gcnbench
from gcnbench import UsageError
from tests.helpers import MIB, made_up, store
from tests.results.reports import plots_of, report, speedups, summary, table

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
    assert sorted(speedups(results)["fused"]) == ["2×", "2×", "8×", "8×"]
    text = report(results)
    assert len(table(text, "Results")) == 8
    assert "With mode=inference, an epoch is one forward pass." in text
    rows = table(text, "Speed-up over torch")
    assert {row["Case"]: row["fused"] for row in rows if not row["Nodes"]} == {
        "geometric mean, training": "8×",
        "geometric mean, inference": "2×",
    }
    training, inference = summary(results).split("In inference, ")
    assert training.startswith("In training, ") and "8× as fast" in training
    assert "2× as fast" in inference


def test_training_is_no_baseline_for_inference():
    assert not speedups([made_up(engine="torch"), made_up(config=INFERENCE)])


def test_inference_alone_is_called_a_forward_pass():
    results = pairs(2, INFERENCE)[:2]
    assert summary(results).startswith("fused was the fastest, at 10 ms a forward pass")
    row, _ = table(report(results), "Results")
    assert "Forward pass" in row and "Epoch" not in row
    assert row["Engine"] == "fused, mode=inference"
    assert "Adam" not in plots_of(results)["time_vs_engine"].caption


def test_a_profile_has_a_table():
    profiled = made_up(
        profile_operations=OPERATIONS, profile_seconds=0.012, profile_file="profiles/a.json"
    )
    page = report([profiled, made_up(engine="torch")])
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
        gcnbench.load_results(store("out", [made_up(**fields)]))
