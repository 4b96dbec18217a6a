"""Real children, measured and judged."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy as sp

import gcnbench
from gcnbench.process import procfs
from gcnbench.worker.memory import MemoryMeter
from tests.helpers import MIB, QUICK, ROOT, UNTRACKED, rows, sweep

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


@linux
def test_a_short_spike_is_seen_and_the_next_case_reads_small(no_report):
    spike, small = sweep("engine=faulty", "engine.fault=spike,none")
    assert spike["peak_cpu_bytes"] == pytest.approx(200 * MIB, rel=0.05)
    assert spike["live_cpu_bytes"] == pytest.approx(200 * MIB, rel=0.05)
    assert small["peak_cpu_bytes"] < 5 * MIB < small["baseline_cpu_bytes"]


def test_without_proc_memory_is_sampled(monkeypatch):
    monkeypatch.setattr(procfs, "HAS_PROC", False)
    meter = MemoryMeter(100 * MIB)
    block = np.ones(200 * MIB, np.uint8)
    assert (meter.method, meter.peak()) == ("psutil", pytest.approx(block.nbytes, rel=0.05))
    with pytest.raises(MemoryError):
        meter.check()
    meter.stop()


@linux
def test_out_of_memory_is_a_result_with_its_phase():
    found = sweep(
        "engine=faulty", "engine.fault=allocate,creep", "engine.when=setup,train",
        "limits.memory=30MiB",
    )  # fmt: skip
    assert [(row["status"], row["phase"]) for row in found] == [
        ("oom", "setup"),
        ("oom", "train"),
    ] * 2
    assert "Unable to allocate" in found[0]["error"] and "30 MiB" in found[2]["error"]
    for row in found:
        assert (row["nodes"], row["edges"], row["limit_bytes"]) == (300, 600, 30 * MIB)
        assert row["epoch_median_seconds"] is row["epoch_seconds"] is None


@linux
def test_a_peak_over_the_limit_counts_even_if_the_case_survives_it(no_report):
    found = sweep("engine=faulty", "engine.fault=shared_spike", "limits.memory=30MiB,60MiB")
    assert [row["status"] for row in found] == ["oom", "ok"]


def test_torch_failing_to_allocate_is_out_of_memory(no_report):
    (row,) = sweep("engine=torch", "graph.nodes=1000", "model.hidden=20000", "limits.memory=200MiB")
    assert (row["status"], row["phase"]) == ("oom", "train")


@linux
def test_a_graph_too_large_for_the_machine_is_out_of_memory():
    (row,) = sweep("graph.nodes=2e6", "graph.edges=1e12")
    assert (row["status"], row["phase"], row["edges"]) == ("oom", "graph", 10**12)


def test_larger_cases_are_skipped_unless_a_key_says_otherwise(no_report):
    words = "engine=scipy", "graph.nodes=200_000,300_000", "graph.edges=100,1000"
    words += ("limits.memory=8MiB", "model.hidden=32,33")
    found = sweep(*words)
    assert [row["status"] for row in found] == ["oom"] * 2 + ["skipped"] * 6
    assert found[0]["phase"] == "graph" and found[0]["case_id"] in found[2]["error"]
    assert found[1]["case_id"] in found[3]["error"]
    assert [row["status"] for row in sweep(*words, "limits.skip_larger=false")] == ["oom"] * 8


def test_other_deaths_are_crashes_with_a_log_and_the_sweep_goes_on():
    found = sweep("engine=faulty", "engine.fault=segfault,killed,raise,chatter", status=1)
    assert [row["status"] for row in found] == ["crashed"] * 3 + ["ok"]
    assert "signal 11" in found[0]["error"] and "signal 9" in found[1]["error"]
    assert "about to read address zero" in Path("out", found[0]["log"]).read_text()
    assert "Traceback" in Path("out", found[2]["log"]).read_text()
    assert "\n" not in found[2]["error"] and len(found[3]["epoch_seconds"]) == 3


def test_a_case_past_its_time_limit_is_stopped():
    (row,) = sweep("engine=faulty", "engine.fault=hang", "limits.seconds=4")
    assert (row["status"], row["phase"]) == ("timeout", "train")
    assert "limits.seconds=4" in Path("out", row["log"]).read_text()
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path("hanging").read_text()), 0)


def test_wrong_arithmetic_is_incorrect_or_flagged():
    wrong, nan, *_ = sweep(
        "engine=faulty", "engine.fault=wrong_loss,diverge,other_work,none", status=1
    )
    assert (wrong["status"], wrong["phase"]) == ("incorrect", "setup")
    assert (nan["status"], nan["phase"], nan["losses"]) == ("incorrect", "train", [None])
    assert "plain torch's stays finite" in nan["error"]
    assert Path("out/report.md").read_text().count("losses differ") == 2


def test_a_missing_peer_is_unsupported_with_its_install_command():
    (row,) = sweep("engine=absent")
    assert row["status"] == "unsupported" and "pip install a-library" in row["error"]
    assert row["config"]["engine"]["env"]["THP_MEM_ALLOC_ENABLE"] == 1


def test_a_users_own_graph_with_a_swept_option(no_report):
    found = sweep("engine=scipy", "graph=ring", "graph.reach=1,3")
    assert [(row["graph"], row["edges"]) for row in found] == [("ring", 300), ("ring", 900)]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_a_busy_neighbour_marks_the_case_disturbed():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    neighbour = subprocess.Popen([sys.executable, "-c", "while True: pass"])
    try:
        (row,) = sweep("engine=scipy", "train.epochs=100000", "train.seconds=0.3")
    finally:
        neighbour.kill()
        neighbour.wait()
        os.sched_setaffinity(0, cores)
    assert row["disturbed"] is True and "idle machine" in Path("out/report.md").read_text()


def test_parts_are_null_where_fused_and_a_fused_case_loads_no_torch():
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


def test_an_engine_runs_under_an_interpreter_with_only_numpy_and_scipy():
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "bare"], check=True)
    (packages,) = Path("bare").glob("lib/*/site-packages")
    for source in Path(np.__file__).parents[1].iterdir():
        if source.name.startswith(("numpy", "scipy")):
            (packages / source.name).symlink_to(source)
    scipy, pyg = sweep("engine=scipy,pyg", "engine.python=bare/bin/python")
    assert (scipy["status"], pyg["status"]) == ("ok", "unsupported")


def test_the_example_engine_of_the_docs_from_python():
    examples = ROOT / "docs" / "examples"
    results = gcnbench.run("engine=edge_list,scipy", *QUICK, UNTRACKED, config_dirs=[examples])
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
