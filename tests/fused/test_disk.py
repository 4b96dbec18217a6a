"""Arrays on disk. `test_random_models.py` also holds such plans to float64."""

import os
import resource
import signal
import subprocess
import sys
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest

from gcnbench import UsageError
from gcnbench.engines.fused import FusedEngine
from gcnbench.graphs.uniform import random_graph
from gcnbench.harness.worker.check import check_engine, make_check_problem
from gcnbench.training.engine import no_lap
from gcnbench.training.inputs import make_problem
from tests.helpers import MIB, case_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the disk is used only on Linux")

OGB = "+recipe=ogb", "graph.features=70", "graph.classes=5", "graph.labels=random", "threads=2"
WIDE = *OGB, "model.hidden=144", "graph.train_share=0.5"
DISK = {"disk_limit": 2**40, "disk_folder": Path("spilled")}


def problem_of(*words, **limits):
    problem = make_problem(case_of(*WIDE, *words), random_graph(60_000, 200_000, 0))
    return replace(problem, **limits)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("model", ["gcn", "sage", "gat"])
def test_a_small_graph_is_checked_on_the_plan_of_a_large_one(model, precision):
    def build(problem):
        engine = FusedEngine(problem)
        assert "with disk" in engine.implementation
        passes = (item for item in engine.network.plan.epoch.items if item.traffic)
        assert any(item.traffic.chunks[1:] for item in passes)
        return engine

    problem = make_check_problem(case_of(*WIDE, f"model={model}", f"precision={precision}"))
    check_engine(build, replace(problem, stands_for=(10**6, 10**7), memory_limit=2**29, **DISK))


@pytest.mark.parametrize(
    ("model", "limit"), [("gcn", 70), ("sage", 70), ("sage", 110), ("gat", 120)]
)
def test_it_keeps_to_the_memory_and_gives_the_same_losses(model, limit):
    roomy = FusedEngine(problem_of(f"model={model}"))
    assert roomy.network.plan.running_bytes > limit * MIB and roomy.peak_disk_bytes is None
    FusedEngine(problem_of(f"model={model}", memory_limit=limit * MIB, **DISK)).logits()  # compiles
    tracemalloc.start()
    try:
        engine = FusedEngine(problem_of(f"model={model}", memory_limit=limit * MIB, **DISK))
        for _ in range(3):
            assert engine.step(no_lap) == pytest.approx(roomy.step(no_lap), rel=1e-4)
            engine.infer()
        assert tracemalloc.get_traced_memory()[1] < limit * MIB
    finally:
        tracemalloc.stop()
    plan = engine.network.plan
    assert engine.peak_disk_bytes == plan.disk_bytes
    assert engine.disk_bytes_per_epoch == pytest.approx(plan.disk_bytes_per_epoch, rel=0.01)


def test_more_memory_means_less_traffic():
    limits = 60, 90, 120, 400
    engines = (FusedEngine(problem_of("model=sage", memory_limit=k * MIB, **DISK)) for k in limits)
    traffic = [engine.network.plan.disk_bytes_per_epoch for engine in engines]
    assert (np.diff(traffic) < 0).all() and traffic[-1] == 0


def test_every_read_reaches_the_disk_and_not_the_page_cache():
    engine = FusedEngine(problem_of(memory_limit=60 * MIB, **DISK))
    before = psutil.Process().io_counters()
    engine.step(no_lap)
    after = psutil.Process().io_counters()
    moved = after.read_bytes + after.write_bytes - before.read_bytes - before.write_bytes
    assert moved == pytest.approx(engine.disk_bytes_per_epoch, rel=0.02)


def test_too_little_disk_is_out_of_memory():
    with pytest.raises(MemoryError, match="the limit on disk is 1 MiB"):
        FusedEngine(problem_of(memory_limit=40 * MIB, **DISK | {"disk_limit": MIB}))


def test_a_full_disk_is_a_clear_error():
    problem, before = (
        problem_of(memory_limit=60 * MIB, **DISK),
        resource.getrlimit(resource.RLIMIT_FSIZE),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (20 * MIB, before[1]))
    try:
        with pytest.raises(UsageError, match=r"spilled cannot hold .* too large, for .* MiB"):
            FusedEngine(problem)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.skipif(not os.access("/dev/shm", os.W_OK), reason="there is no folder in memory")
def test_a_folder_in_memory_is_no_disk():
    with pytest.raises(UsageError, match="itself in memory"):
        FusedEngine(problem_of(memory_limit=60 * MIB, **DISK | {"disk_folder": Path("/dev/shm")}))


KILLED = """
import os, signal
from tests.fused.test_disk import *
engine = FusedEngine(problem_of(memory_limit=60 * MIB, **DISK))
print(engine.peak_disk_bytes, flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_kill_leaves_no_file():
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    run = subprocess.run([sys.executable, "-c", KILLED], capture_output=True, text=True, env=env)
    assert run.returncode == -signal.SIGKILL and int(run.stdout) > 10 * MIB
    assert not list(Path("spilled").iterdir())
