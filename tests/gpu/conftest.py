"""These tests need only torch, Triton, NumPy, SciPy and pytest, given `--confcutdir tests/gpu`.

With a CUDA device, kernels run on it. Without one, they run under Triton's interpreter.
"""

import importlib.util
import os

import pytest
import torch

ON_GPU = torch.cuda.is_available()
os.environ["TRITON_INTERPRET"] = "0" if ON_GPU else "1"  # Triton reads it when it is imported
if ON_GPU:
    torch.set_float32_matmul_precision("highest")  # a container's TF32 would fail the check
if not importlib.util.find_spec("triton") and not os.environ.get("CI"):
    collect_ignore_glob = ["test_*.py"]  # it is built only for Linux


@pytest.fixture(params=[pytest.param("cuda", marks=pytest.mark.gpu)] if ON_GPU else ["cpu"])
def device(request):
    return request.param


@pytest.fixture
def short_pieces(monkeypatch):
    """The interpreter takes milliseconds for each entry of a row, so its hubs are small ones."""
    if not ON_GPU:
        monkeypatch.setattr("gcnbench.fused.kernels.gpu.schedule.PIECE", 7)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not ON_GPU:
        pytest.skip("needs a CUDA device")
