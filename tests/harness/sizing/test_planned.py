"""`gcnbench size` on `fused`, whose answers come from its plan."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import gcnbench
from tests.harness.sizing.test_size import size
from tests.helpers import MIB, UNTRACKED, sweep

ARXIV = "+shape=arxiv", "+recipe=ogb"


def answers(capsys, *words):
    return json.loads(size(capsys, *words, "--json").out)


def test_any_size_is_answered_without_a_run(capsys):
    small, large = answers(capsys, "graph.nodes=1e6,1e9", "--memory=1GiB")
    assert (small["fits"], large["fits"], large["planned"]) == (True, False, True)
    # Each node has 32 weights with two moments each, and a little more.
    assert 384e9 < large["peak_bytes"] < 480e9 and large["peak_bytes_low"] < large["peak_bytes"]
    assert large["epoch_seconds"] > 100 * small["epoch_seconds"] > 0
    assert not small["remedies"] and not any(remedy["fits"] for remedy in large["remedies"])
    assert not Path("probes").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    "case", [("graph.nodes=1e6",), (*ARXIV, "graph.nodes=1e5", "graph=blocks", "train.stop=best")]
)
def test_the_peak_is_the_measured_one(case, no_report, capsys):
    (answer,), (real,) = answers(capsys, *case), sweep(*case, "train.epochs=1", "train.warmup=0")
    assert answer["peak_bytes"] == pytest.approx(real["peak_cpu_bytes"], rel=0.03)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the disk is used only on Linux")
def test_every_remedy_that_is_said_to_fit_does(no_report, capsys):
    case = *ARXIV, "graph.nodes=1e5", "limits.memory=160MiB"
    (answer,) = answers(capsys, *case)
    changes = {own["change"]: own["peak_bytes"] for own in answer["remedies"] if own["fits"]}
    assert answer["fits"] is False
    assert [own.split("=")[0] for own in changes] == ["limits.disk", "precision", "model.hidden"]
    for change, peak in changes.items():
        row = sweep(*case, *change.split(), "train.epochs=1", "train.warmup=0")[-1]
        assert row["status"] == "ok" and row["peak_cpu_bytes"] <= 160 * MIB, change
        assert peak == pytest.approx(row["peak_cpu_bytes"], rel=0.03), change


@pytest.mark.slow
def test_a_model_that_runs_on_torch_is_probed(no_report, capsys):
    planned, probed = answers(capsys, "graph.nodes=500", "graph.features=8", "model=gcn,fastgcn")
    assert (planned["planned"], planned["measured"]) == (True, False)
    assert (probed["planned"], probed["measured"]) == (False, True)


@pytest.mark.slow
def test_predict_takes_the_growth_of_fused_from_its_plan(no_report):
    sizes = "graph.nodes=300,900", "graph.edges_per_node=1,4", "graph.features=20", "model=sage"
    results = gcnbench.run(*sizes, "train.epochs=3", "threads=1", UNTRACKED, "out=out", quiet=True)
    (planned,) = gcnbench.predict(results, 90_000, 360_000)
    elsewhere = [replace(own, machine=own.machine | {"cpu": "another"}) for own in results]
    (fitted,) = gcnbench.predict(elsewhere, 90_000, 360_000)
    assert planned.peak_bytes == fitted.peak_bytes
    # Only a plan's interval is the same factor to either side at any distance.
    assert planned.epoch_seconds_high / planned.epoch_seconds == pytest.approx(1.5)
    assert fitted.epoch_seconds_high / fitted.epoch_seconds > 1.6
