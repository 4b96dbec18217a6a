"""The product of a torch CSR tensor and a dense matrix."""

from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from gcnbench.fused.kernels.gpu.schedule import Hubs, cut_hubs, longest_first
from gcnbench.fused.kernels.gpu.sparse import bind_hub_sums, bind_row_sums

Schedule = tuple[Tensor, Hubs]

# By the storage of the row offsets: matrices that differ only in their values share it, and
# unlike an address it cannot pass to another matrix.
_schedules: WeakKeyDictionary[object, dict[object, Schedule]] = WeakKeyDictionary()


def _schedule(indptr: Tensor) -> Schedule:
    """Made on the host when a structure is first seen, which must be outside a graph capture."""
    known = _schedules.setdefault(indptr.untyped_storage(), {})
    view = indptr.storage_offset(), len(indptr)
    if view not in known:
        offsets = indptr.cpu().numpy()
        order = torch.from_numpy(longest_first(offsets)).to(indptr.device)
        known[view] = order, cut_hubs(offsets, indptr.device)
    return known[view]


def sparse_product(matrix: Tensor, x: Tensor) -> Tensor:
    """matrix @ x in float32, outside autograd. The matrix's row offsets must never change."""
    if x.dim() != 2 or matrix.shape[1] != len(x):
        raise ValueError(f"cannot multiply {tuple(matrix.shape)} by {tuple(x.shape)}")
    indptr, columns = matrix.crow_indices(), matrix.col_indices().contiguous()
    values, x = matrix.values().detach().contiguous(), x.detach().contiguous()
    order, hubs = _schedule(indptr)
    out = x.new_empty(matrix.shape[0], x.shape[1])
    if hubs.rows:
        pieces = x.new_empty(hubs.pieces, x.shape[1])
        for launch in bind_hub_sums(hubs, order, columns, values, x, pieces, out):
            launch()
    bind_row_sums(hubs.rows, order, indptr[:-1], indptr[1:], columns, values, x, out)()
    return out
