"""One case, from its graph to its row."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy as sp

import gcnbench
from tests.harness.runner.sweeps import SHARED_CACHE, sweep, with_faults
from tests.helpers import QUICK, ROOT, UNTRACKED, rows


def test_wrong_arithmetic_is_incorrect_or_flagged():
    wrong, nan, *_ = with_faults("wrong_loss,diverge,other_work,none", status=1)
    assert (wrong["status"], wrong["phase"]) == ("incorrect", "setup")
    assert (nan["status"], nan["phase"], nan["losses"]) == ("incorrect", "train", [None])
    assert "plain torch's stays finite" in nan["error"]
    assert Path("out/report.md").read_text().count("losses differ") == 2


@pytest.mark.slow
def test_a_model_that_blows_up_has_diverged():
    sweep("engine=torch", "model=gat", "train.lr=10", "graph.nodes=5000")
    deep = "model=gin", "model.layers=24", "model.hidden=8", "graph.edges_per_node=140"
    in_check, in_training = sweep("engine=torch", *deep)
    assert (in_check["status"], in_check["phase"]) == ("diverged", "setup")
    assert "lower train.lr" in in_check["error"]
    assert (in_training["status"], in_training["phase"]) == ("diverged", "train")
    assert "overflows in plain torch too" in in_training["error"]


def test_a_missing_peer_is_unsupported_with_its_install_command():
    (row,) = sweep("engine=absent")
    assert row["status"] == "unsupported" and "pip install a-library" in row["error"]
    assert row["log"] is None and row["config"]["engine"]["env"]["THP_MEM_ALLOC_ENABLE"] == 1


def test_a_users_own_graph_with_a_swept_option(no_report):
    found = sweep("graph=ring", "graph.reach=1,3")
    assert [(row["graph"], row["edges"]) for row in found] == [("ring", 300), ("ring", 900)]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_a_busy_neighbour_marks_the_case_disturbed():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    neighbour = subprocess.Popen([sys.executable, "-c", "while True: pass"])
    try:
        (row,) = sweep("train.epochs=100000", "train.seconds=0.3")
    finally:
        neighbour.kill()
        neighbour.wait()
        os.sched_setaffinity(0, cores)
    assert row["disturbed"] is True and "idle machine" in Path("out/report.md").read_text()


def test_parts_are_null_where_fused_and_a_fused_case_loads_no_torch(no_report):
    fused, scipy = sweep("engine=fused,scipy", "train.parts=true")
    assert 0 < fused["forward_seconds"] < fused["epoch_median_seconds"]
    assert fused["backward_seconds"] is fused["step_seconds"] is None
    assert min(scipy[f"{part}_seconds"] for part in ("forward", "backward", "step")) > 0
    assert "numba" in fused["machine"]["libraries"] and "torch" not in fused["machine"]["libraries"]
    assert (fused["implementation"], scipy["implementation"]) == ("Numba two-layer", None)
    if sys.platform == "linux":
        for row, package in (fused, sp), (scipy, np):
            built = package.show_config("dicts")["Build Dependencies"]["blas"]["version"]
            assert row["machine"]["blas"].startswith(f"openblas {built[:6]}")


def test_saved_arrays_replay_the_case(no_report):
    (row,) = sweep("save_arrays=true", "graph.features=5", "graph.labels=random")
    saved = np.load(f"out/arrays/{row['case_id']}.npz")
    looped = np.eye(300)
    looped[tuple(saved["edges"].T)] = looped[tuple(saved["edges"].T[::-1])] = 1
    a = looped / np.sqrt(np.outer(looped.sum(0), looped.sum(0)))
    scores = np.exp(a @ (a @ saved["features"] @ saved["weight_0"]).clip(0) @ saved["weight_1"])
    losses = -np.log(scores[np.arange(300), saved["labels"]] / scores.sum(1))
    assert saved["edges"].shape == (600, 2)
    assert row["losses"][0] == pytest.approx(losses[saved["train_mask"]].mean(), rel=1e-5)


def test_the_example_engine_of_the_docs_from_python(no_report):
    examples = ROOT / "docs" / "examples"
    results = gcnbench.run(
        "engine=edge_list,scipy", *QUICK, SHARED_CACHE, UNTRACKED, config_dirs=[examples]
    )
    assert [result.status for result in results] == ["ok", "ok"]
    np.testing.assert_allclose(results[0].losses, results[1].losses, rtol=1e-4)
    assert gcnbench.load_results("out") == results
    assert (examples / "edge_list.py").read_text() in (ROOT / "docs/own-engine.md").read_text()


@pytest.mark.gpu
def test_cuda_peaks_limit_and_recovery():
    sweep("engine=torch", "device=cuda", "graph.nodes=1e6", "limits.gpu_memory=64MiB,4GiB")
    small, large = rows()
    assert (small["status"], large["status"]) == ("oom", "ok")
    assert 4 * 128e6 < large["peak_gpu_bytes"] <= large["reserved_gpu_bytes"] <= 4 * 2**30
    assert large["machine"]["gpu"]
