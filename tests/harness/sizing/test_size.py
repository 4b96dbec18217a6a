"""`gcnbench size`, with real probes."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from gcnbench.cli.main import main
from gcnbench.harness.sizing.cutoff import within
from tests.helpers import UNTRACKED, bundled, rows, sweep

WIDE = "engine=scipy", "graph.features=64", "model.hidden=128", "graph.edges_per_node=4"


def size(capsys, *words, status=0):
    capsys.readouterr()
    common = "threads=1", "train.epochs=3", "out=probes", UNTRACKED
    assert main(["size", *common, *words]) == status
    return capsys.readouterr()


@pytest.fixture
def small_probes(monkeypatch):
    """Whatever this machine's speed: the fewest probes, and no time for the rates of memory."""
    monkeypatch.setattr("gcnbench.harness.sizing.ladder.SLOWING", 1e9)
    monkeypatch.setattr("gcnbench.harness.sizing.search.FOR_RATES", 0)


def test_a_probe_that_outlasts_the_budget_is_ended_and_not_stored(no_report, capsys):
    endless = "engine=scipy", "graph.nodes=500", "train.warmup=1000000000"
    children = psutil.Process().children()
    err = size(capsys, *endless, "--budget=3s", status=2).err
    assert "--budget 3s ran out before two probes had finished" in err
    assert psutil.Process().children() == children and not Path("probes/results.jsonl").exists()


def test_a_cut_off_ends_a_wait_that_blocks():
    endless = sys.executable, "-c", "import time; time.sleep(600)"
    children = psutil.Process().children()
    assert within(0.1, lambda: subprocess.run(endless, check=False)) is None
    assert psutil.Process().children() == children


def test_a_cut_off_does_not_swallow_ctrl_c():
    assert within(60, lambda: 7) == 7
    with pytest.raises(KeyboardInterrupt):
        within(60, lambda: signal.default_int_handler(signal.SIGINT, None))


@pytest.mark.slow
def test_an_estimate_holds_for_the_real_run_and_so_does_its_remedy(small_probes, no_report, capsys):
    case = *WIDE, "graph.nodes=4e5"
    out, _ = size(capsys, *case, "--memory", "650MB", "--json")
    (answer,) = json.loads(out)
    assert (answer["fits"], answer["measured"], answer["memory_bytes"]) == (False, False, 650e6)
    assert max(row["nodes"] for row in rows("probes")) * answer["extrapolation"] == 4e5
    narrower = next(r for r in answer["remedies"] if r["change"].startswith("model.hidden"))
    (real,) = sweep(*case)
    assert answer["peak_bytes"] == pytest.approx(real["peak_cpu_bytes"], rel=0.1)
    assert answer["peak_bytes_low"] < real["peak_cpu_bytes"] < answer["peak_bytes_high"]
    assert narrower["fits"] and not narrower["measured"]
    assert sweep(*case, narrower["change"], "limits.memory=650MB")[-1]["status"] == "ok"


def test_a_small_case_is_measured_and_an_engine_without_an_answer_is_named(no_report, capsys):
    out, err = size(capsys, "engine=scipy", "graph.nodes=500", "model=mlp,gcn", "--memory=1GiB")
    assert "scipy, model=gcn at 500 nodes and 1k edges fits in 1 GiB: it peaks at" in out
    assert out.endswith("for an epoch, as measured.\n")
    assert "model=mlp has no answer, since its probe of 500 nodes ended as unsupported" in err


@pytest.mark.slow
def test_the_user_s_own_model_is_sized_on_fused(no_report, capsys):
    model = "model=torch_geometric.nn.models:GCN"
    out, _ = size(capsys, model, "engine=fused", "graph.nodes=500", "--memory=1GiB", "--json")
    (answer,) = json.loads(out)
    assert (answer["engine"], answer["fits"], answer["measured"]) == ("fused", True, True)
    assert [row["checked"] for row in rows("probes")] == ["itself"]


@pytest.mark.slow
def test_a_graph_file_gets_stand_ins_with_its_density_and_skew(small_probes, no_report, capsys):
    graph = bundled("graph", "power_law")(100_000, 400_000, 0).graph.adjacency().tocoo()
    Path("g.txt").write_text("".join(f"{a} {b}\n" for a, b in zip(*graph.coords, strict=True)))
    words = "graph.path=g.txt", "engine=scipy", "model.hidden=256", "--json"
    out, err = size(capsys, *words)
    (answer,) = json.loads(out)
    assert answer["edges"] == 400_000 and "graph=power_law" in err
    for row in rows("probes"):
        assert (row["graph"], row["status"]) == ("power_law", "ok")
        assert row["edges"] / row["nodes"] == pytest.approx(400_000 / answer["nodes"], rel=0.01)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--budget soon", "--budget soon: give a time"),
        ("--budget 0", "--budget 0: give a time"),
        ("--memory lots", "--memory lots: give a size"),
        ("hydra/launcher=submitit_slurm", "gcnbench size runs on one machine"),
        ("engine=scipy model=gat", "scipy has no answer"),
    ],
)
def test_a_wrong_call_is_named(words, message, no_report, capsys):
    assert message in size(capsys, *words.split(), status=2).err
