"""Sparse matrices that a model multiplies with `@`. Gradients flow to the dense side alone."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, Self

import torch
from torch import Tensor, nn

from gcnbench.models.torch_parts.dense import WidenedProduct, is_emulated

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")

Kernel = Callable[[Any, Tensor], Tensor]  # matrix @ x, outside autograd
WIDENED_COLUMNS = 64


class Matrix(Protocol):
    """What a model asks of its features and its graph. Any tensor will do, sparse or dense."""

    def __matmul__(self, x: Tensor, /) -> Tensor: ...


def matmul(matrix: Matrix, x: Tensor) -> Tensor:
    """matrix @ x. `torch.compile` would cut its graph at an `@` whose left side is no tensor."""
    if not isinstance(matrix, Tensor):
        return matrix.__matmul__(x)
    if is_emulated(matrix) and matrix.layout == torch.strided:
        return WidenedProduct.apply(matrix, x)
    return matrix @ x


class Rows(NamedTuple):
    """Some rows of an array."""

    numbers: Tensor
    total: int


@dataclass
class Hops:
    """The blocks for a layer that propagates several times, or never. Each has fewer rows."""

    blocks: list[Any]
    targets: Rows | None


def hops_of(adjacency: Any, count: int) -> list[Any]:
    return adjacency.blocks if isinstance(adjacency, Hops) else [adjacency] * count


def targets_of(adjacency: Any) -> Rows | None:
    """The nodes that a block of the adjacency has rows for, if it names them."""
    return getattr(adjacency, "targets", None)


def at_rows(x: Tensor, rows: Rows | None) -> Tensor:
    """An x that lacks some rows itself begins with these."""
    if rows is None or len(x) == len(rows.numbers):
        return x
    return x.index_select(0, rows.numbers) if len(x) == rows.total else x[: len(rows.numbers)]


def at_targets(x: Tensor, adjacency: Any, count: int) -> Tensor:
    """The rows of a layer's input that its `count` outputs belong to."""
    if (targets := targets_of(adjacency)) is not None:
        return at_rows(x, targets)
    return x if len(x) == count else x[:count]  # a mini-batch's targets are its first inputs


def writable(x: Tensor) -> Tensor:
    """With no graph and identity features, a layer's output is its weight itself."""
    return x.clone() if isinstance(x, nn.Parameter) else x


@dataclass
class Aggregated:
    """Features that never change, with their product with the adjacency."""

    own: Any  # None if the model reads only the product
    gathered: Tensor

    def __matmul__(self, x: Tensor) -> Tensor:
        return matmul(self.own, x)


@dataclass
class IdentityMatrix:
    """The features of nodes that have none. It is never stored."""

    size: int
    device: torch.device
    rows: Tensor | None = None  # the `size` rows that it has, if not all
    diagonal: Tensor | None = None  # what dropout made of the ones
    dtype: torch.dtype = torch.float32  # of its products

    def values(self) -> Tensor:
        return torch.ones(self.size, device=self.device)

    def with_values(self, values: Tensor) -> Self:
        return replace(self, diagonal=values)

    def __matmul__(self, x: Tensor) -> Tensor:
        x = x if self.rows is None else x.index_select(0, self.rows)
        return (x if self.diagonal is None else x * self.diagonal[:, None]).to(self.dtype)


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
        return self.multiply(x.to(self.csr.dtype))

    def multiply(self, x: Tensor, transpose: bool = False) -> Tensor:
        matrix = self.csr.t() if transpose else self.csr
        if _lacks_blas(x):
            return torch.sparse.mm(matrix.to_sparse_csr(), x, "sum")
        return torch.sparse.mm(matrix, x)


@dataclass
class TransposedPair(SparseMatrix):
    """Any kernel's product, with a stored transpose for the backward pass."""

    kernel: Kernel
    transposed: Any  # `csr` itself where the matrix is symmetric, and None without gradients
    order: Tensor | None = None  # where each entry of the transpose is in `csr`, for `with_values`
    targets: Rows | None = None  # the rows that it has of a larger matrix

    def with_values(self, values: Tensor) -> Self:
        csr = with_values(self.csr, values)
        if self.transposed is self.csr:
            return replace(self, csr=csr, transposed=csr)
        assert self.order is not None
        transposed = with_values(self.transposed, values.index_select(0, self.order))
        return replace(self, csr=csr, transposed=transposed)

    def __matmul__(self, x: Tensor) -> Tensor:
        return Product.apply(self.kernel, self.csr, self.transposed, x.to(self.csr.dtype))

    def multiply(self, x: Tensor, transpose: bool = False) -> Tensor:
        return self.kernel(self.transposed if transpose else self.csr, x)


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


def csr_product(matrix: Tensor, x: Tensor) -> Tensor:
    """One call of MKL or cuSPARSE. `matrix @ x` would first fill a second array with zeros."""
    if _lacks_blas(x):
        return torch.sparse.mm(matrix, x.detach(), "sum")
    out = x.new_empty(matrix.shape[0], x.shape[1])
    return torch.addmm(out, matrix, x, beta=0, out=out)


def _lacks_blas(x: Tensor) -> bool:
    """torch's own kernel, which a named reduction selects, takes bfloat16 and sums in float32."""
    return x.dtype == torch.bfloat16 and x.is_cpu


def in_float32(kernel: Kernel, matrix: Any, x: Tensor, rows: int) -> Tensor:
    """For a kernel without bfloat16. A few columns at a time are widened, to spare the memory."""
    if x.dtype == torch.float32:
        return kernel(matrix, x)
    out = x.new_empty(rows, x.shape[1])
    for start in range(0, x.shape[1], WIDENED_COLUMNS):
        columns = slice(start, start + WIDENED_COLUMNS)
        out[:, columns] = kernel(matrix, x[:, columns].float())
    return out


def with_values(csr: Tensor, values: Tensor) -> Tensor:
    return torch.sparse_csr_tensor(
        csr.crow_indices(), csr.col_indices(), values, csr.shape, check_invariants=False
    )
