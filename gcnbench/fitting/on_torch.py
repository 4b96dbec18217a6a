"""The models that our kernels lack: the tuned torch modules on our sparse product."""

from typing import Any

import scipy.sparse as sp
from torch import Tensor

from gcnbench.fused.kernels.cpu.csr import CsrMatrix
from gcnbench.graphs.row_source import in_memory
from gcnbench.models.torch_parts.sparse import Matrix, in_float32
from gcnbench.nn.product import times
from gcnbench.training.autograd.trainer import TorchTrainer
from gcnbench.training.autograd.tuned_backend import TunedBackend
from gcnbench.training.problem import Problem


class OnTorch(TorchTrainer):
    fused_adam = True

    def __init__(self, problem: Problem) -> None:
        problem.features = in_memory(problem.features)
        super().__init__(problem, NumbaBackend(problem.device, numba_product))
        self.implementation = ", ".join(["torch with Numba product", *self.details])


def numba_product(matrix: Any, x: Tensor) -> Tensor:
    if not hasattr(matrix, "arrays"):  # kept with the tensor, so they live just as long
        parts = matrix.crow_indices(), matrix.col_indices(), matrix.values().float()
        matrix.arrays = CsrMatrix(*(part.numpy() for part in parts))
    return in_float32(times, matrix.arrays, x, matrix.shape[0])


class NumbaBackend(TunedBackend):
    def block(self, rows: sp.csr_array) -> Matrix:
        """Our kernel takes the rows as they are, unsorted and with repeats."""
        return self.matrix(rows)
