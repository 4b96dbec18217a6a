"""The harness's clock, peaks and limit on a real device."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

from gcnbench.base.errors import failed_allocation
from gcnbench.harness.process.supervise import engine_environment
from gcnbench.harness.worker.cuda import CudaDevice
from gcnbench.harness.worker.timer import EpochTimer
from gcnbench.training.settings import TrainSpec

pytestmark = pytest.mark.gpu
MIB = 2**20


@pytest.fixture(autouse=True)
def lift_the_limit():
    yield
    torch.cuda.set_per_process_memory_fraction(1.0)


def allocate(size):
    return torch.empty(size, dtype=torch.uint8, device="cuda")


def test_the_clock_is_read_only_when_the_device_is_idle():
    stream, x = torch.cuda.current_stream(), torch.ones(8192, 8192, device="cuda")
    idle_after_step, idle_at_clock = [], []

    def step(lap):
        x @ x @ x
        idle_after_step.append(stream.query())
        return 1.0

    def clock():
        idle_at_clock.append(stream.query())
        return len(idle_at_clock)

    gpu = CudaDevice("cuda", None)
    EpochTimer(SimpleNamespace(step=step), TrainSpec(epochs=3), gpu.wait, clock).run()
    assert all(idle_at_clock) and not all(idle_after_step)


def test_peaks_count_what_was_freed_but_not_what_came_before():
    allocate(900 * MIB)
    gpu = CudaDevice("cuda", None)
    held, reserved = torch.cuda.memory_allocated(), torch.cuda.memory_reserved()
    allocate(100 * MIB)
    allocate(200 * MIB)  # in a second block, or with expandable segments in the first
    peaks = gpu.peaks()
    assert peaks["peak_gpu_bytes"] - held == pytest.approx(200 * MIB, abs=2 * MIB)
    assert peaks["peak_gpu_bytes"] <= peaks["reserved_gpu_bytes"] < reserved + 400 * MIB


def test_the_limit_refuses_what_is_over_it():
    assert CudaDevice("cuda", 1024 * MIB).limit == 1024 * MIB
    allocate(512 * MIB)
    with pytest.raises(RuntimeError) as refusal:
        allocate(1100 * MIB)
    assert failed_allocation(refusal.value)


def test_an_engine_multiplies_in_full_float32_where_the_container_asks_for_tf32():
    script = (
        "import torch; x = torch.rand(512, 512, device='cuda') - 0.5; "
        "print((x @ x - x.double() @ x.double()).abs().max().item())"
    )
    container = {**os.environ, "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE": "1"}
    container.pop("NVIDIA_TF32_OVERRIDE", None)  # which would outrank it

    def error(env):
        return float(subprocess.check_output([sys.executable, "-c", script], env=env))

    assert error(container | engine_environment(1, {})) < 1e-4
    if torch.cuda.get_device_capability() >= (8, 0):  # older cards have no TF32
        assert error(container) > 1e-4
