"""`engine=fused device=cuda`: the project's own Triton kernels."""

from gcnbench.engines.fused_cuda.engine import FusedCudaEngine

__all__ = ["FusedCudaEngine"]
