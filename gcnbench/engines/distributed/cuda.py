"""The same engine with the Triton kernel as its sparse product."""

import torch
from torch import Tensor

from gcnbench.engines.distributed import DistributedEngine
from gcnbench.engines.distributed.propagation import Call, Matrix
from gcnbench.fused.kernels.gpu.schedule import cut_hubs, longest_first
from gcnbench.fused.kernels.gpu.sparse import bind_hub_sums, bind_row_sums


def triton_product(matrix: Matrix, x: Tensor, out: Tensor) -> Call:
    indptr, columns, values, scale = matrix
    launches: list[Call] = [out.zero_]
    if len(columns):
        offsets = indptr.cpu().numpy()
        order = torch.from_numpy(longest_first(offsets)).to(x.device)
        hubs = cut_hubs(offsets, x.device)
        launches = [
            bind_row_sums(hubs.rows, order, indptr[:-1], indptr[1:], columns, values, x, out)
        ]
        if hubs.rows:
            pieces = x.new_empty(hubs.pieces, x.shape[1])
            launches += bind_hub_sums(hubs, order, columns, values, x, pieces, out)

    def multiply() -> None:
        for launch in launches:
            launch()
        if scale is not None:
            out.add_(x[: len(out)]).mul_(scale)

    return multiply


class DistributedCudaEngine(DistributedEngine):
    product = staticmethod(triton_product)
