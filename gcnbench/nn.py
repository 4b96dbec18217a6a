"""The fused engine's sparse product as a torch module, for use in your own models."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from gcnbench.graphs.graph import Graph
from gcnbench.kernels.cpu.operand import Operand

__all__ = ["SparseProduct"]


class SparseProduct(torch.nn.Module):
    """`SparseProduct(matrix)(x)` is `matrix @ x`, for a float32 `x` on the CPU.

    `matrix` is a SciPy sparse matrix or a torch sparse tensor. It is copied and stays constant,
    so gradients flow to `x` alone. The product uses as many threads as torch does.
    """

    def __init__(self, matrix: Any) -> None:
        super().__init__()
        rows = _canonical(matrix)
        columns = _canonical(rows.T)
        self.shape: tuple[int, int] = rows.shape
        self._matrix = as_operand(rows)
        symmetric = rows.shape == columns.shape and (rows != columns).nnz == 0
        self._transposed = self._matrix if symmetric else as_operand(columns)

    @classmethod
    def gcn(cls, edge_index: Any, nodes: int) -> Self:
        """D^-1/2 (A + I) D^-1/2 of the simple undirected graph with these 2 x E edges."""
        ends = np.asarray(edge_index)
        if ends.ndim != 2 or len(ends) != 2 or ends.dtype.kind not in "iu":
            raise ValueError(f"edge_index must be 2 x E integers, not {ends.shape} {ends.dtype}")
        if ends.size and not 0 <= ends.min() <= ends.max() < nodes:
            raise ValueError(f"edge_index must hold node numbers from 0 to {nodes - 1}")
        return cls(Graph.from_edges(nodes, ends.T).normalised())

    def forward(self, x: Tensor) -> Tensor:
        if x.dtype != torch.float32 or x.device.type != "cpu" or x.layout != torch.strided:
            raise TypeError(f"x must be dense float32 on the CPU, not {x.dtype} on {x.device}")
        if x.ndim != 2 or len(x) != self.shape[1]:
            raise ValueError(f"x must be {self.shape[1]} x width, not {tuple(x.shape)}")
        return _Product.apply(x, self._matrix, self._transposed)

    def extra_repr(self) -> str:
        return f"{self.shape[0]} x {self.shape[1]}, {len(self._matrix.sparse.indices)} entries"


def as_operand(matrix: sp.csr_array) -> Operand:
    return Operand(matrix.indptr, matrix.indices, matrix.data)


def times(matrix: Operand, x: Tensor) -> Tensor:
    """The bare product, without checks or gradients."""
    threads = torch.get_num_threads()
    out = torch.empty(matrix.rows, x.shape[1], dtype=x.dtype, device="cpu")
    matrix.multiply(x.detach().contiguous().numpy(), out.numpy(), threads)
    if torch.get_num_threads() != threads:  # starting Numba's threads resets the count
        torch.set_num_threads(threads)
    return out


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, matrix: Operand, transposed: Operand) -> Tensor:
        context.operands = transposed, matrix
        return times(matrix, x)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return _Product.apply(gradients[0], *context.operands), None, None


def _canonical(matrix: Any) -> sp.csr_array:
    if isinstance(matrix, Tensor) and matrix.layout != torch.strided and matrix.ndim == 2:
        if matrix.requires_grad:
            raise ValueError("the matrix gets no gradient here; pass matrix.detach()")
        coo = matrix.cpu().to_sparse_coo().coalesce()
        matrix = sp.coo_array((coo.values().numpy(), coo.indices().numpy()), tuple(coo.shape))
    if not (sp.issparse(matrix) and matrix.ndim == 2):
        raise TypeError("matrix must be a 2-D SciPy sparse matrix or torch sparse tensor")
    if max(matrix.shape) > np.iinfo(np.int32).max:
        raise ValueError(f"a matrix of shape {matrix.shape} is too large: indices are int32")
    rows = sp.csr_array(matrix, dtype=np.float32, copy=True)
    rows.check_format()  # the kernel trusts the indices
    rows.sum_duplicates()
    return rows
