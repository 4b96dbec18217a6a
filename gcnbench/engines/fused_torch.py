"""`engine=fused` for the models beyond the plain GCN: `torch_tuned` on our sparse product."""

from typing import Any

from torch import Tensor

from gcnbench.engines.torch_tuned import TunedTorchEngine
from gcnbench.kernels.cpu.operand import Operand
from gcnbench.nn import times


class FusedTorchEngine(TunedTorchEngine):
    @staticmethod
    def product(matrix: Any, x: Tensor) -> Tensor:
        if not hasattr(matrix, "operand"):  # kept with the tensor, so it lives just as long
            parts = matrix.crow_indices(), matrix.col_indices(), matrix.values()
            matrix.operand = Operand(*(part.numpy() for part in parts))
        return times(matrix.operand, x)
