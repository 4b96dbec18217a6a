"""The fused engine's kernels as torch modules, for use in your own models."""

from gcnbench.nn.product import SparseProduct
from gcnbench.nn.product import as_csr_matrix as as_csr_matrix
from gcnbench.nn.product import times as times

__all__ = ["SparseProduct"]
