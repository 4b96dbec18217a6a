"""A peak is the engine's own, a limit holds, and a status blames the right party."""

import errno
import signal
import sys
import time
import tracemalloc
from pathlib import Path

import pytest
import torch

from gcnbench.engines.scipy_manual import ScipyEngine
from gcnbench.engines.torch_plain import TorchEngine
from gcnbench.errors import Diverged, Incorrect, failed_allocation
from gcnbench.training.inputs import make_check_problem
from gcnbench.training.series import HELD, Series
from gcnbench.worker.check import check_engine
from tests.helpers import MIB, PLUGINS, QUICK, UNTRACKED, make_case, rows, start, sweep, wait_for

pytestmark = pytest.mark.usefixtures("no_report")
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


@linux
def test_an_engines_own_processes_count_once_and_are_limited():
    helper, fork = sweep("engine=faulty", "engine.fault=helper,fork")
    assert 100 * MIB < helper["peak_cpu_bytes"] < 125 * MIB
    assert helper["memory_method"] == "process tree"
    assert 100 * MIB < fork["peak_cpu_bytes"] < 125 * MIB
    over = sweep("engine=faulty", "engine.fault=helper", "limits.memory=80MiB")[-1]
    assert (over["status"], over["phase"], over["peak_cpu_bytes"]) == ("oom", "train", None)


@linux
def test_the_limit_watches_the_interpreter_behind_a_launcher():
    launcher = Path("python.sh").resolve()
    launcher.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
    launcher.chmod(0o755)
    words = "engine=faulty", "engine.fault=creep,none", "limits.memory=30MiB"
    creep, small = sweep(*words, f"engine.python={launcher}")
    assert creep["status"] == "oom" and "over the 30 MiB allowed" in creep["error"]
    assert (small["status"], small["memory_method"]) == ("ok", "VmHWM")


@pytest.mark.parametrize(
    ("graph", "model"),
    [
        ({"features": 50000}, {"hidden": 256}),
        ({}, {"hidden": 3000, "layers": 3}),
        ({"features": 16, "classes": 20000}, {"dropout": 0.5}),
        ({"features": 128}, {"hidden": 256, "layers": 4, "dropout": 0.5}),
    ],
)
def test_the_check_keeps_within_the_limit(graph, model):
    tracemalloc.start()
    try:
        check_engine(ScipyEngine, make_check_problem(make_case(graph, model), 64 * MIB))
        assert 8 * MIB < tracemalloc.get_traced_memory()[1] < 64 * MIB
    finally:
        tracemalloc.stop()


def test_a_check_that_fits_has_the_models_own_widths():
    problem = make_check_problem(make_case({"features": 1433}, {"hidden": 600}), 1024 * MIB)
    assert [weight.shape for weight in problem.weights] == [(1433, 600), (600, 2)]


@linux
def test_the_lists_of_a_long_run_are_not_in_its_peak():
    words = "graph.nodes=50", "train.epochs=20000", "train.parts=true", "limits.memory=1MiB"
    (row,) = sweep(*words)
    assert (row["status"], len(row["epoch_seconds"]), len(row["losses"])) == ("ok", 20000, 20002)


def test_a_series_gives_back_what_it_spilled_in_order():
    series, values = Series(), [k / 7 for k in range(3 * HELD + 5)]
    for count, value in enumerate(values, 1):
        series.append(value)
        series.spill()
        if count == HELD + 1:
            assert series.values() == values[:count]
    assert (len(series), series.values()) == (len(values), values)


@linux
def test_a_pause_is_no_timeout():
    words = "engine=faulty", "engine.fault=hang", "limits.seconds=5"
    process = start(PLUGINS, *QUICK, UNTRACKED, *words)
    wait_for(Path("hanging").exists)
    process.send_signal(signal.SIGSTOP)
    time.sleep(5.5)
    resumed = time.time()
    process.send_signal(signal.SIGCONT)
    process.communicate(timeout=120)
    (row,) = rows()
    assert Path("out", row["log"]).stat().st_mtime - resumed > 1  # it got the rest of its time
    assert 5 < row["wall_seconds"] < 6


def test_a_model_that_blows_up_has_diverged():
    sweep("engine=torch", "model=gat", "train.lr=10", "graph.nodes=5000")
    deep = "model=gin", "model.layers=24", "model.hidden=8", "graph.edges_per_node=140"
    in_check, in_training = sweep("engine=torch", *deep)
    assert (in_check["status"], in_check["phase"]) == ("diverged", "setup")
    assert "lower train.lr" in in_check["error"]
    assert (in_training["status"], in_training["phase"]) == ("diverged", "train")
    assert "overflows in plain torch too" in in_training["error"]


def test_a_huge_rate_does_not_excuse_a_wrong_engine():
    class WrongLater(ScipyEngine):
        def step(self, lap):
            return super().step(lap) * (1.01 if self.steps == 3 else 1)

    with pytest.raises(Incorrect, match="loss in step 3"):
        check_engine(WrongLater, make_check_problem(make_case(train={"lr": 100.0})))


def test_gradients_past_float32_have_diverged():
    with pytest.raises(Diverged):
        check_engine(TorchEngine, make_check_problem(make_case(train={"lr": 1e25})))


def caused_by(cause, suppress=False):
    try:
        try:
            raise cause
        except Exception:
            if suppress:
                raise KeyError("other") from None
            raise KeyError("other")  # noqa: B904
    except KeyError as error:
        return error


@pytest.mark.parametrize(
    ("error", "out_of_memory"),
    [
        (RuntimeError("Triton Error [CUDA]: out of memory"), True),
        (RuntimeError("CUDA driver error: out of memory"), True),
        (RuntimeError("CUDA error: out of memory"), True),
        (RuntimeError(f"NCCL error {'.' * 500}\nLast error:\nCuda failure 2 'x'"), True),
        (RuntimeError("Cuda failure 217 'peer access is not supported'"), False),
        (torch.cuda.OutOfMemoryError("in any words"), True),
        (OSError(errno.ENOMEM, "Nicht genügend Hauptspeicher"), True),
        (caused_by(MemoryError()), True),
        (caused_by(MemoryError(), suppress=True), False),
        (FileNotFoundError(errno.ENOENT, "No such file", "CUDA out of memory.txt"), False),
        (NameError("name 'OutOfMemoryError' is not defined"), False),
        (ValueError("Cannot allocate memory to a negative rank"), False),
    ],
)
def test_out_of_memory_is_told_by_the_exception_first(error, out_of_memory):
    assert (failed_allocation(error) is not None) is out_of_memory


def test_a_wrapped_failure_to_allocate_is_out_of_memory_and_keeps_its_log():
    (row,) = sweep("engine=faulty", "engine.fault=wrapped")
    assert (row["status"], row["error"]) == ("oom", "no room for the buffer")
    assert "could not prepare" in Path("out", row["log"]).read_text()
