"""The user's own module, from the command line to the stored rows."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import gcnbench
from gcnbench.harness.runner.fingerprint import code_hash
from tests.harness.runner.sweeps import statuses, sweep
from tests.helpers import (
    QUICK,
    ROOT,
    UNTRACKED,
    cases_of,
    command,
    engine_class,
    made_up,
    mlflow_runs,
    rows,
)
from tests.plugins.own_nets import Net
from tests.results.reports import column

NETS = ROOT / "tests" / "plugins" / "own_nets.py"
EXAMPLE = ROOT / "examples" / "benchmark_my_module.py"
OWN = "model=My Nets/Net-2.py:Mine"


@pytest.fixture
def own_files():
    Path("My Nets").mkdir()
    Path("My Nets/Net-2.py").write_text("from parts import Net as Mine\n")
    Path("My Nets/parts.py").write_text(NETS.read_text())


@pytest.mark.slow
def test_it_is_measured_saved_and_run_again_after_an_edit(own_files, no_report):
    words = OWN, "engine=torch", "model.args.p=0.5", "graph.labels=random", "save_model=true"
    (row,) = sweep(*words)
    assert (row["status"], row["checked"], row["stochastic"]) == ("ok", "itself", True)
    assert row["losses"][-1] < row["initial_loss"] and row["config"]["model"]["args"] == {"p": 0.5}
    module = Net(64, 32, 2)
    with np.load(Path("out", row["model_file"])) as saved:
        module.load_state_dict({name: torch.from_numpy(saved[name]) for name in saved})
    assert module.norm.num_batches_tracked == len(row["losses"])
    assert sweep(*words) == [row]

    Path("My Nets/parts.py").write_text(NETS.read_text().replace("self.gain *", "self.gian *"))
    (edited,) = sweep(*words, status=1)
    assert (edited["case_id"], edited["status"]) == (row["case_id"], "crashed")
    assert edited["error"].startswith("My Nets/parts.py, line ") and "gian" in edited["error"]
    assert "in forward" in Path("out", edited["log"]).read_text()


def test_the_hash_is_of_the_files_that_the_worker_would_import(own_files, monkeypatch):
    monkeypatch.syspath_prepend(".")
    (case,) = cases_of(OWN)
    hashes = [code_hash(case, ())]
    for file in "parts.py", "My Nets/other.py", "My Nets/parts.py", "My Nets/Net-2.py":
        with Path(file).open("a") as stream:
            stream.write("# edited\n")
        hashes.append(code_hash(case, ()))
    assert [hashes.index(found) for found in hashes] == [0, 0, 0, 3, 4]


@pytest.mark.parametrize(
    ("other", "stochastic", "differ"),
    [
        ({"losses": [0.7, 0.5]}, True, False),
        ({"losses": [0.7, 0.5]}, False, True),
        ({"initial_loss": 0.7005}, True, True),
        ({}, False, False),
    ],
)
def test_engines_are_compared_by_the_losses_that_no_dropout_moves(other, stochastic, differ):
    same = {"losses": [0.7, 0.6], "initial_loss": 0.7, "stochastic": stochastic}
    results = [made_up(engine="pyg", **same), made_up(engine="fused", **same | other)]
    assert ["losses differ" in notes for notes in column(results, "Notes")] == [differ] * 2


@pytest.mark.slow
def test_an_engine_that_differs_only_on_the_real_graph_is_noticed_despite_dropout(capsys):
    words = f"model={NETS}:OtherOnCsr", "engine=torch,pyg_sparse", "model.args.p=0.5"
    found = sweep(*words, "model.args.from_nodes=300,301")
    assert statuses(found) == ["ok"] * 4
    (warning,) = (line for line in capsys.readouterr().err.splitlines() if "Losses differ" in line)
    assert "from_nodes=300" in warning and "from_nodes=301" not in warning


@pytest.mark.slow
def test_a_loss_that_overflows_as_written_too_is_divergence(no_report):
    (row,) = sweep(f"model={NETS}:Net", "engine=pyg_sparse", "train.lr=1e30")
    assert row["status"] == "diverged" and "plain torch too" in row["error"]


@pytest.mark.slow
def test_tracking_and_saved_arrays(own_files):
    words = OWN, "engine=torch", "model.args.gain=2", "save_arrays=true", "tracking.enabled=true"
    (row,) = sweep(*words, "graph=blocks", "+recipe=gcn", "train.epochs=3")
    (run,) = mlflow_runs()[1]
    assert run.data.params["model.args.gain"] == "2" and run.data.tags["checked"] == "itself"
    with np.load(f"out/arrays/{row['case_id']}.npz") as arrays:
        assert arrays["layers.0.weight"].shape == (16, arrays["features"].shape[1])


@pytest.mark.slow
def test_as_jobs(own_files):
    pytest.importorskip("submitit")
    words = OWN, "engine=torch", "hydra/launcher=submitit_local", "save_model=true", "repeats=2"
    assert command(*QUICK, UNTRACKED, *words).returncode == 0
    first, second = sorted(rows(), key=lambda row: row["repeat"])
    assert (first["checked"], second["checked"], second["model_file"]) == ("itself", "itself", None)
    assert Path("out", first["model_file"]).is_file()


@pytest.mark.slow
def test_capacity(own_files, no_report):
    words = OWN, "engine=torch", "threads=1", "graph.nodes=20000", "limits.memory=96MiB"
    (found,) = gcnbench.capacity(*words, UNTRACKED, "out=out", quiet=True)
    assert found.largest_ok_nodes < found.smallest_oom_nodes and not found.stopped_by


@pytest.mark.slow  # it imports PyG three times, and compiles kernels
def test_the_example():
    engine_class("pyg")
    done = subprocess.run([sys.executable, EXAMPLE, *QUICK, UNTRACKED], capture_output=True)
    assert done.returncode == 0 and b"Losses differ" not in done.stderr, done.stderr
    found = [(row["status"], row["checked"]) for row in rows()]
    assert found == [("ok", "itself")] * 3
