"""The fused engine's kernels as torch modules, for use in your own models."""

from gcnbench.nn.product import SparseProduct
from gcnbench.nn.product import as_operand as as_operand
from gcnbench.nn.product import times as times

__all__ = ["SparseProduct"]
