"""Picks the fused kernels where they suit, and torch around our sparse product elsewhere."""

from typing import Any

from gcnbench.engines.torch_tuned_cuda import TunedCudaEngine
from gcnbench.errors import Unsupported
from gcnbench.fused.cuda import two_layer
from gcnbench.kernels.gpu.product import sparse_product
from gcnbench.kernels.gpu.tiles import INTERPRETED
from gcnbench.training.protocol import Problem


class GeneralEngine(TunedCudaEngine):
    kernels = "torch with Triton product"
    product = staticmethod(sparse_product)


class FusedCudaEngine:
    def __new__(cls, problem: Problem) -> Any:
        if problem.device == "cpu" and not INTERPRETED:
            raise Unsupported("the Triton kernels run on the CPU only with TRITON_INTERPRET=1")
        if problem.device != "cpu" and INTERPRETED:
            raise Unsupported("TRITON_INTERPRET=1 would run the kernels on the CPU; unset it")
        return (two_layer.TwoLayerEngine if two_layer.suits(problem) else GeneralEngine)(problem)
