"""CUDA graphs: what can be shown without a device, and the rest on one."""

import contextlib
from unittest import mock

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from gcnbench.engines.fused_cuda import FusedCudaEngine
from gcnbench.engines.torch_tuned_cuda import TunedCudaEngine
from gcnbench.fused.kernels.gpu.replay import Replay
from gcnbench.training.engine import no_lap
from tests.gpu.problems import SPARSE, problem, skewed_graph

GIB = 2**30
WORKLOADS = {
    "paper": {},
    "dense, mask": {"graph": {"features": 32, "train_share": 0.3}},
    "sparse, dropout": {"graph": SPARSE, "model": {"dropout": 0.5}},
}


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.names.add(operation.overloadpacket.__name__)
        return operation(*args, **(kwargs or {}))


@pytest.mark.parametrize("workload", WORKLOADS)
def test_an_epoch_asks_the_device_for_no_number(workload):
    engine = TunedCudaEngine(problem("cpu", **WORKLOADS[workload]))
    engine.step(no_lap)
    with Operations() as seen:
        engine.epoch(no_lap)
    assert "_fused_adam_" in seen.names
    assert not seen.names & {"_local_scalar_dense", "nonzero", "masked_select", "index_put"}


@pytest.mark.parametrize("fails", [False, True])
def test_each_run_works_once_with_a_stand_in_for_cuda(monkeypatch, fails):
    cuda, done = mock.MagicMock(), []
    graph = cuda.CUDAGraph()
    graph.replay.side_effect = lambda: done.append("replayed")
    cuda.stream = lambda stream: contextlib.nullcontext()
    monkeypatch.setattr("gcnbench.fused.kernels.gpu.replay.torch", mock.MagicMock(cuda=cuda))

    def work():
        if graph.capture_begin.call_count == graph.capture_end.call_count:
            done.append("launched")
        elif fails:
            raise RuntimeError("not while capturing")
        return "loss"

    replay = Replay()
    assert [replay.run(work, lambda: done.append("released")) for _ in range(4)] == ["loss"] * 4
    later = ["released", *["launched"] * 3] if fails else ["replayed"] * 3
    assert done == ["launched", "released", *later]
    assert replay.failure == ("RuntimeError: not while capturing" if fails else None)


@pytest.mark.gpu
@pytest.mark.parametrize("build", [FusedCudaEngine, TunedCudaEngine])
@pytest.mark.parametrize("workload", WORKLOADS)
def test_replayed_epochs_train_like_launched_ones(build, workload):
    """A graph that kept Adam's step or a dropout mask would part from the other run."""

    def train(lap):
        engine = build(problem("cuda", **WORKLOADS[workload], on=skewed_graph()))
        return [engine.step(lap) for _ in range(12)], engine.implementation.endswith("graph")

    (replayed, captured), (launched, also) = train(no_lap), train(lambda part: None)
    assert (captured, also) == (True, False)
    np.testing.assert_allclose(replayed, launched, rtol=1e-3)


@pytest.mark.gpu
@pytest.mark.parametrize("refused_by", ["torch", "CUDA"])
def test_work_that_cannot_be_captured_runs_once_each_time_and_keeps_no_pool(refused_by):
    count, replay = torch.zeros(1, device="cuda"), Replay()
    torch.cuda.empty_cache()
    before = torch.cuda.memory_reserved()

    def work():
        large = torch.empty(GIB, dtype=torch.uint8, device="cuda")
        count.add_(1)
        count.item() if refused_by == "torch" else torch.cuda.current_stream().query()
        return torch.rand(1, device=large.device)

    drawn = {replay.run(work).item() for _ in range(4)}
    assert (count.item(), len(drawn)) == (4, 4)
    assert "Error" in replay.failure
    assert torch.cuda.memory_reserved() - before < 1.5 * GIB


@pytest.mark.gpu
def test_the_first_gradients_are_not_held_beside_the_graphs_pool():
    engine = TunedCudaEngine(problem("cuda", on=skewed_graph()))
    engine.step(no_lap)
    held, begin = [], engine.replay.graph.capture_begin

    def capture_begin(**options):
        held.extend(weight.grad is not None for weight in engine.parameters)
        begin(**options)

    engine.replay.graph.capture_begin = capture_begin
    engine.step(no_lap)
    assert held == [False, False]


def test_a_failed_capture_shows_in_the_implementation_and_the_notice():
    engine = TunedCudaEngine(problem("cpu"))
    assert (engine.implementation, engine.notice) == ("torch CSR", None)
    engine.replay = mock.Mock(failure="RuntimeError: no")
    assert engine.implementation == "torch CSR, CUDA graph failed"
    assert "without a CUDA graph" in engine.notice and "RuntimeError: no" in engine.notice
