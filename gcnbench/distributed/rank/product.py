"""A rank's own sparse product, on our CPU kernel."""

from collections.abc import Callable
from typing import NamedTuple

import numba
import numpy as np
import torch
from torch import Tensor

from gcnbench.arrays import aligned_zeros
from gcnbench.kernels.cpu.compiling import bind
from gcnbench.kernels.cpu.layout import ROW_COST, balanced_bounds
from gcnbench.kernels.cpu.rows import PLAIN, TILE
from gcnbench.kernels.cpu.sparse import Sparse, lanes_for, propagate


class Matrix(NamedTuple):
    """CSR on a rank's device. With `scale`, it stands for diag(scale) (matrix + I)."""

    indptr: Tensor  # int64
    indices: Tensor  # int32
    values: Tensor | None  # None is all ones; they may change between products
    scale: Tensor | None = None  # rows x 1


Call = Callable[[], object]
Product = Callable[[Matrix, Tensor, Tensor], Call]


def use_threads(threads: int) -> None:
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    torch.set_num_threads(threads)  # last, since Numba resets it


def cpu_product(matrix: Matrix, x: Tensor, out: Tensor) -> Call:
    """A call that sets out = matrix @ x."""
    indptr, threads, width = matrix.indptr.numpy(), numba.get_num_threads(), x.shape[1]
    values = None if matrix.values is None else matrix.values.numpy()
    sparse = Sparse(indptr, matrix.indices.numpy(), values, loops=matrix.scale is not None)
    scale = np.empty(0, np.float32) if matrix.scale is None else matrix.scale.numpy().ravel()
    return bind(
        propagate, balanced_bounds(indptr, threads, ROW_COST), sparse, x.numpy(), out.numpy(),
        PLAIN._replace(scale=scale), aligned_zeros(threads, TILE, width), lanes_for(width),
    )  # fmt: skip
