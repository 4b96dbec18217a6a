"""The fused engine's sparse product as a torch module."""

import operator
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from gcnbench.fused.kernels import forked
from gcnbench.fused.kernels.cpu.csr import CsrMatrix
from gcnbench.graphs.graph import Graph
from gcnbench.models.torch_parts.layouts import MAX_SIDE, checked_csr


class SparseProduct(torch.nn.Module):
    """`SparseProduct(matrix)(x)` is `matrix @ x`, for a float32 `x` on the CPU.

    `matrix` is a SciPy sparse matrix or a torch sparse tensor. It is copied and stays constant,
    so gradients flow to `x` alone. The product uses as many threads as torch does, and one in
    a forked process.
    """

    def __init__(self, matrix: Any) -> None:
        super().__init__()
        rows = checked_csr(matrix)
        columns = rows.T.tocsr()
        self.shape: tuple[int, int] = rows.shape
        self._matrix = as_csr_matrix(rows)
        symmetric = rows.shape == columns.shape and (rows != columns).nnz == 0
        self._transposed = self._matrix if symmetric else as_csr_matrix(columns)

    @classmethod
    def gcn(cls, edge_index: Any, nodes: int) -> Self:
        """D^-1/2 (A + I) D^-1/2 of the simple undirected graph with these 2 x E edges."""
        if not 0 <= operator.index(nodes) <= MAX_SIDE:
            raise ValueError(f"nodes must be from 0 to {MAX_SIDE}, not {nodes}")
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
        return _Times.apply(self._matrix, self._transposed, x)

    def extra_repr(self) -> str:
        return f"{self.shape[0]} x {self.shape[1]}, {len(self._matrix.sparse.indices)} entries"


class _Times(torch.autograd.Function):
    """In the form that `torch.func` follows, whose calls cost more than the engines should pay."""

    @staticmethod
    def forward(matrix: CsrMatrix, transposed: CsrMatrix, x: Tensor) -> Tensor:
        return times(matrix, x)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.matrices = inputs[:2]

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[None, None, Tensor]:
        return None, None, _Times.apply(*ctx.matrices[::-1], *gradients)

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Tensor:
        return _Times.apply(*ctx.matrices, tangents[-1])

    @staticmethod
    def vmap(info: Any, in_dims: Any, *inputs: Any) -> tuple[Tensor, int]:
        side_by_side = inputs[-1].movedim(in_dims[-1], 1)
        out = _Times.apply(*inputs[:2], side_by_side.flatten(1))
        return out.unflatten(1, side_by_side.shape[1:]), 1


def as_csr_matrix(matrix: sp.csr_array) -> CsrMatrix:
    return CsrMatrix(matrix.indptr, matrix.indices, matrix.data)


def times(matrix: CsrMatrix, x: Tensor) -> Tensor:
    """The bare product, without checks or gradients."""
    threads = torch.get_num_threads()
    out = torch.empty(matrix.rows, x.shape[1], dtype=x.dtype, device="cpu")
    x = x.detach()
    # torch copies on its OpenMP threads, and after a fork it would wait for them for ever.
    dense = np.ascontiguousarray(x.numpy()) if forked() else x.contiguous().numpy()
    matrix.multiply(dense, out.numpy(), threads)
    if torch.get_num_threads() != threads:  # starting Numba's threads resets the count
        torch.set_num_threads(threads)
    return out
