"""`engine=fused`: the project's own Numba kernels."""

from gcnbench.engines.fused.engine import FusedEngine

__all__ = ["FusedEngine"]
