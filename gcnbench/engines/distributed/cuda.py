"""The same engine with the Triton kernel as its sparse product."""

from gcnbench.engines.distributed import DistributedEngine
from gcnbench.fused.kernels.gpu.product import sparse_product


class DistributedCudaEngine(DistributedEngine):
    kernel = staticmethod(sparse_product)
