"""Sparse matrices that a model multiplies with `@`. Gradients flow to the dense side alone."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import torch
from torch import Tensor

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")

Kernel = Callable[[Any, Tensor], Tensor]  # matrix @ x, outside autograd


class Matrix(Protocol):
    """What a model asks of its features and its graph. Any tensor will do, sparse or dense."""

    def __matmul__(self, x: Tensor, /) -> Tensor: ...


@dataclass
class IdentityMatrix:
    """The features of nodes that have none. It is never stored."""

    size: int
    device: torch.device
    rows: Tensor | None = None  # in a mini-batch, the `size` rows that it has
    diagonal: Tensor | None = None  # what dropout made of the ones

    def values(self) -> Tensor:
        return torch.ones(self.size, device=self.device)

    def with_values(self, values: Tensor) -> Self:
        return replace(self, diagonal=values)

    def __matmul__(self, x: Tensor) -> Tensor:
        x = x if self.rows is None else x.index_select(0, self.rows)
        return x if self.diagonal is None else x * self.diagonal[:, None]


@dataclass
class SparseMatrix:
    """`torch.sparse.mm`, which transposes the matrix anew for every backward pass."""

    csr: Tensor

    def __post_init__(self) -> None:
        self.shape, self.device = self.csr.shape, self.csr.device

    def values(self) -> Tensor:
        return self.csr.values()

    def with_values(self, values: Tensor) -> Self:
        return replace(self, csr=with_values(self.csr, values))

    def to_dense(self) -> Tensor:
        return self.csr.to_dense()

    def indices(self) -> Tensor:
        """The rows and the columns of the entries."""
        return self.csr.to_sparse_coo().indices()

    def masked(self, kept: Tensor) -> Self:
        """Without the entries whose flag is false."""
        return self.with_values(self.values() * kept)

    def __matmul__(self, x: Tensor) -> Tensor:
        return torch.sparse.mm(self.csr, x)


@dataclass
class TransposedPair(SparseMatrix):
    """Any kernel's product, with a stored transpose for the backward pass."""

    kernel: Kernel
    transposed: Any  # `csr` itself where the matrix is symmetric, and None without gradients
    order: Tensor | None = None  # where each entry of the transpose is in `csr`, for `with_values`

    def with_values(self, values: Tensor) -> Self:
        csr = with_values(self.csr, values)
        if self.transposed is self.csr:
            return replace(self, csr=csr, transposed=csr)
        assert self.order is not None
        transposed = with_values(self.transposed, values.index_select(0, self.order))
        return replace(self, csr=csr, transposed=transposed)

    def __matmul__(self, x: Tensor) -> Tensor:
        return Product.apply(self.kernel, self.csr, self.transposed, x)


class Product(torch.autograd.Function):
    """kernel(matrix, x), whose gradient is kernel(transposed, ·)."""

    @staticmethod
    def forward(context: Any, kernel: Kernel, matrix: Any, transposed: Any, x: Tensor) -> Tensor:
        context.reversed = kernel, transposed, matrix
        return kernel(matrix, x)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, None, None, Tensor]:
        kernel, transposed, matrix = context.reversed
        if torch.is_grad_enabled():  # for a second derivative
            return None, None, None, Product.apply(kernel, transposed, matrix, *gradients)
        return None, None, None, kernel(transposed, *gradients)


def with_values(csr: Tensor, values: Tensor) -> Tensor:
    return torch.sparse_csr_tensor(
        csr.crow_indices(), csr.col_indices(), values, csr.shape, check_invariants=False
    )
