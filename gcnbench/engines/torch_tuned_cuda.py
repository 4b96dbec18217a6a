"""`engine=torch_tuned device=cuda`: cuSPARSE, fused Adam, and CUDA graphs for short epochs."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from gcnbench.engines.torch_base import PRECISIONS, TorchBase
from gcnbench.fused.kernels.gpu.replay import Replay
from gcnbench.models.torch_parts.sparse import Kernel, csr_product
from gcnbench.training.autograd.tuned_backend import TunedBackend
from gcnbench.training.engine import Lap, no_lap
from gcnbench.training.problem import Problem

# Entries of Â times the widest layer. Past this, launches hide behind the kernels before them.
MAX_REPLAYED_WORK = 2**29

warnings.filterwarnings("ignore", "This instance was constructed with capturable=True")


def select_device(name: str) -> torch.device:
    """Triton and CUDA graphs use the current device, wherever their tensors are."""
    device = torch.device(name)
    if device.type == "cuda":
        torch.cuda.set_device(device.index or 0)
        torch.set_float32_matmul_precision("highest")  # some installations default to TF32
    return device


class Replayed:
    """An engine whose epochs are launched as a CUDA graph, where it has a `replay`."""

    replay: Replay | None
    epoch: Callable[[Lap], Tensor]
    _forward_pass: Callable[[], Tensor]

    def release(self) -> None:
        """Drop what an epoch leaves behind and the next makes anew."""

    def step(self, lap: Lap) -> float:
        """A graph cannot stop for the clock, so an epoch with timed parts is launched plainly."""
        if self.replay is None or lap is not no_lap:
            return self.epoch(lap).item()
        return self.replay.run(lambda: self.epoch(no_lap), self.release).item()

    def infer(self) -> Tensor:
        return self.replay.run(self._forward_pass) if self.replay else self._forward_pass()

    @property
    def launch(self) -> str:
        """What the name of the implementation ends with."""
        if self.replay and self.replay.failure:
            return ", CUDA graph failed"
        return ", CUDA graph" if self.replay and self.replay.result is not None else ""

    @property
    def notice(self) -> str | None:
        failure = self.replay and self.replay.failure
        return f"Epochs ran without a CUDA graph, which is slower ({failure})" if failure else None


def _worth_replaying(problem: Problem) -> bool:
    if problem.device == "cpu" or not problem.plain_gcn:
        return False
    if problem.checking and problem.dropout:  # the masks go to the host in mid-epoch
        return False
    entries = len(problem.graph.indices) + problem.graph.nodes
    return entries * max(weight.shape[1] for weight in problem.weights) <= MAX_REPLAYED_WORK


class TunedCudaEngine(Replayed, TorchBase):
    fused_adam = True
    precisions = PRECISIONS

    def __init__(
        self, problem: Problem, kernel: Kernel = csr_product, compile: bool = False
    ) -> None:
        select_device(problem.device)
        self.replay = Replay() if _worth_replaying(problem) and not compile else None
        super().__init__(problem, TunedBackend(problem.device, kernel), compile=compile)

    @property
    def implementation(self) -> str:
        return "torch CSR" + self.launch

    @property
    def launch(self) -> str:
        return "".join(f", {part}" for part in self.details) + super().launch

    def make_optimiser(self, problem: Problem, **adam_options: Any) -> Any:
        return super().make_optimiser(problem, **adam_options, capturable=self.replay is not None)

    def loss(self, logits: Tensor) -> Tensor:
        if self.train_nodes is not None:  # the gradient of logits[nodes] would sort them
            logits = logits.index_select(0, self.train_nodes)
        # torch's own mean of this loss runs on a single block of threads.
        return functional.cross_entropy(logits.float(), self.labels, reduction="none").mean()

    def release(self) -> None:
        self.optimiser.zero_grad()
