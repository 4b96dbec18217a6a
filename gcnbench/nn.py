"""The fused engine's sparse product as a torch module, for use in your own models."""

from typing import Any, Self

import numba
import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from gcnbench.arrays import aligned_empty
from gcnbench.graphs.graph import Graph
from gcnbench.kernels.cpu.compiling import bind
from gcnbench.kernels.cpu.layout import ROW_COST, balanced_bounds
from gcnbench.kernels.cpu.rows import PLAIN, TILE
from gcnbench.kernels.cpu.sparse import Sparse, lanes_for, propagate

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
        self._matrix = _Operand(rows)
        symmetric = rows.shape == columns.shape and (rows != columns).nnz == 0
        self._transposed = self._matrix if symmetric else _Operand(columns)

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


class _Operand:
    def __init__(self, matrix: sp.csr_array) -> None:
        indptr, indices = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32)
        self.sparse = Sparse(indptr, indices, matrix.data, loops=False)
        self._bounds: dict[int, np.ndarray] = {}

    def times(self, x: Tensor) -> Tensor:
        threads, width = torch.get_num_threads(), x.shape[1]
        parts = min(threads, numba.config.NUMBA_NUM_THREADS)
        if parts not in self._bounds:
            self._bounds[parts] = balanced_bounds(self.sparse.indptr, parts, ROW_COST)
        out = torch.empty(len(self.sparse.indptr) - 1, width, dtype=x.dtype, device="cpu")
        if out.numel():
            numba.set_num_threads(parts)
            dense, scratch = x.detach().contiguous().numpy(), aligned_empty(parts, TILE, width)
            arrays = self._bounds[parts], self.sparse, dense, out.numpy()
            bind(propagate, *arrays, PLAIN, scratch, lanes_for(width))()
            if torch.get_num_threads() != threads:  # starting Numba's threads resets the count
                torch.set_num_threads(threads)
        return out


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, matrix: _Operand, transposed: _Operand) -> Tensor:
        context.operands = transposed, matrix
        return matrix.times(x)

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
