"""A peak is the engine's own, a limit holds, and a status blames the right party."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from gcnbench.harness.worker.memory import MemoryMeter
from tests.harness.runner.sweeps import (
    FAULTY,
    linux,
    start_without_report,
    statuses,
    sweep,
    with_faults,
)
from tests.helpers import MIB, UNTRACKED, rows, wait_for

pytestmark = pytest.mark.usefixtures("no_report")


@linux
def test_a_short_spike_is_seen_and_the_next_case_reads_small():
    spike, small = with_faults("spike,none")
    assert spike["peak_cpu_bytes"] == pytest.approx(200 * MIB, rel=0.05)
    assert spike["live_cpu_bytes"] == pytest.approx(200 * MIB, rel=0.05)
    assert small["peak_cpu_bytes"] < 5 * MIB < small["baseline_cpu_bytes"]


def test_without_proc_memory_is_sampled(monkeypatch):
    monkeypatch.setattr("gcnbench.base.procfs.HAS_PROC", False)
    meter = MemoryMeter(100 * MIB)
    block = np.ones(200 * MIB, np.uint8)
    assert (meter.method, meter.peak()) == ("psutil", pytest.approx(block.nbytes, rel=0.05))
    with pytest.raises(MemoryError):
        meter.check()
    meter.stop()


@linux
def test_an_engines_own_processes_count_once_and_are_limited():
    helper, fork = with_faults("helper,fork")
    assert 100 * MIB < helper["peak_cpu_bytes"] < 125 * MIB
    assert helper["memory_method"] == "process tree"
    assert 100 * MIB < fork["peak_cpu_bytes"] < 125 * MIB
    over = with_faults("helper", "limits.memory=80MiB")[-1]
    assert (over["status"], over["phase"], over["peak_cpu_bytes"]) == ("oom", "train", None)


@linux
def test_the_limit_watches_the_interpreter_behind_a_launcher():
    launcher = Path("python.sh").resolve()
    launcher.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
    launcher.chmod(0o755)
    creep, small = with_faults("creep,none", "limits.memory=30MiB", f"engine.python={launcher}")
    assert creep["status"] == "oom" and "over the 30 MiB allowed" in creep["error"]
    assert (small["status"], small["memory_method"]) == ("ok", "VmHWM")


@linux
@pytest.mark.slow
def test_the_lists_of_a_long_run_are_not_in_its_peak():
    """Python may rebuild its table of interned names at any moment, which takes up to 2 MiB."""
    words = "graph.nodes=50", "train.epochs=60000", "train.parts=true", "limits.memory=3MiB"
    (row,) = sweep("engine=fused", *words)
    assert (row["status"], len(row["epoch_seconds"]), len(row["losses"])) == ("ok", 60000, 60002)


@linux
def test_out_of_memory_is_a_result_with_its_phase():
    found = with_faults("allocate,creep", "engine.when=setup,train", "limits.memory=30MiB")
    assert [(row["status"], row["phase"]) for row in found] == [
        ("oom", "setup"),
        ("oom", "train"),
    ] * 2
    assert "Unable to allocate" in found[0]["error"] and "30 MiB" in found[2]["error"]
    for row in found:
        assert (row["nodes"], row["edges"], row["limit_bytes"]) == (300, 600, 30 * MIB)
        assert row["epoch_median_seconds"] is row["epoch_seconds"] is None


@linux
def test_only_what_threads_touch_counts_against_the_limit():
    found = with_faults("threads_reserve,threads_touch", "threads=128", "limits.memory=30MiB")
    assert statuses(found) == ["ok", "oom"]
    assert found[0]["peak_cpu_bytes"] < 15 * MIB


@linux
def test_reserving_never_hangs_but_one_request_far_past_the_limit_is_refused():
    insist, large = with_faults("insist,large_spike", "limits.memory=30MiB", "limits.seconds=60")
    assert (insist["status"], large["status"]) == ("ok", "oom")
    assert "Unable to allocate 700" in large["error"]


@linux
def test_a_peak_over_the_limit_counts_even_if_the_case_survives_it():
    found = with_faults("shared_spike", "limits.memory=30MiB,60MiB")
    assert statuses(found) == ["oom", "ok"]


@pytest.mark.slow
def test_torch_failing_to_allocate_is_out_of_memory():
    (row,) = sweep("engine=torch", "graph.nodes=1000", "model.hidden=20000", "limits.memory=200MiB")
    assert (row["status"], row["phase"]) == ("oom", "train")


def test_a_wrapped_failure_to_allocate_is_out_of_memory_and_keeps_its_log():
    (row,) = with_faults("wrapped")
    assert (row["status"], row["error"]) == ("oom", "no room for the buffer")
    assert "could not prepare" in Path("out", row["log"]).read_text()


def test_other_deaths_are_crashes_with_a_log_and_the_sweep_goes_on():
    found = with_faults("segfault,killed,raise,chatter", status=1)
    assert statuses(found) == ["crashed"] * 3 + ["ok"]
    assert "signal 11" in found[0]["error"] and "signal 9" in found[1]["error"]
    assert "about to read address zero" in Path("out", found[0]["log"]).read_text()
    assert "Traceback" in Path("out", found[2]["log"]).read_text()
    assert "\n" not in found[2]["error"] and len(found[3]["epoch_seconds"]) == 3


@pytest.mark.slow
def test_a_case_past_its_time_limit_is_stopped():
    (row,) = with_faults("hang", "limits.seconds=4")
    assert (row["status"], row["phase"]) == ("timeout", "train")
    assert "limits.seconds=4" in Path("out", row["log"]).read_text()
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path("hanging").read_text()), 0)


@linux
@pytest.mark.slow
def test_a_pause_is_no_timeout():
    process = start_without_report(*FAULTY, UNTRACKED, "engine.fault=hang", "limits.seconds=5")
    wait_for(Path("hanging").exists)
    process.send_signal(signal.SIGSTOP)
    time.sleep(5.5)
    resumed = time.time()
    process.send_signal(signal.SIGCONT)
    assert process.wait(120) == 0
    (row,) = rows()
    assert Path("out", row["log"]).stat().st_mtime - resumed > 1  # it got the rest of its time
    assert 5 < row["wall_seconds"] < 6


def test_an_engine_runs_under_an_interpreter_with_only_numpy_and_scipy():
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "bare"], check=True)
    (packages,) = Path("bare").glob("lib/*/site-packages")
    for source in Path(np.__file__).parents[1].iterdir():
        if source.name.startswith(("numpy", "scipy")):
            (packages / source.name).symlink_to(source)
    scipy, pyg = sweep("engine=scipy,pyg", "engine.python=bare/bin/python")
    assert (scipy["status"], pyg["status"]) == ("ok", "unsupported")
