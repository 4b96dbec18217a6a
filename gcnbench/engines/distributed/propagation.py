"""Multiplying by a model's matrix, of which a rank holds some rows."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gcnbench.engines.distributed.blocks import Block, Blocks, cut
from gcnbench.engines.distributed.group import TorchProcessGroup
from gcnbench.graphs.graph import Graph, degree_scale
from gcnbench.models.operations import Propagation
from gcnbench.models.torch_parts.sparse import Product, with_values
from gcnbench.training.autograd.tuned_backend import TunedBackend

WIDEST = 256  # columns in one exchange


class _Scales(NamedTuple):
    left: Tensor | None
    right: Tensor | None


class BlockMatrix:
    """diag(left) (A + λI) diag(right). A is symmetric, so the transpose only swaps the scales.

    Owners scale their rows before they send them, so only weighted edges need a stored value.
    """

    def __init__(
        self, group: TorchProcessGroup, backend: TunedBackend, graph: Graph, matrix: Propagation
    ) -> None:
        self.shape, self.device = (graph.nodes, graph.nodes), backend.device
        self._kernel, self._self_loop = backend.kernel, matrix.self_loop
        weights = graph.weights if matrix.weighted else None
        degrees = np.diff(graph.indptr) if weights is None else np.zeros(graph.nodes)
        self._blocks = Blocks(group)
        for rows, block in cut(group, graph):
            if weights is None:
                ones = torch.ones(1, device=self.device).expand(block.nnz)
                stored = with_values(backend.csr(block), ones)
            else:
                block.data = weights[block.data]
                degrees[rows] += block.sum(axis=1)
                stored = backend.csr(block)
            self._blocks.append(Block(backend.tensor(rows), stored))

        power = -1 if matrix.kind == "mean" else -0.5
        scale = backend.tensor(degree_scale(degrees + float(matrix.self_loop), power)[:, None])
        self._scales = {
            "sum": _Scales(None, None),
            "mean": _Scales(scale, None),
            "symmetric": _Scales(scale, scale),
            "laplacian": _Scales(-scale, scale),
        }[matrix.kind]

    def __matmul__(self, x: Tensor) -> Tensor:
        return Product.apply(self._multiply, self._scales, _Scales(*self._scales[::-1]), x)

    def _multiply(self, scales: _Scales, x: Tensor) -> Tensor:
        if x.shape[1] > WIDEST:
            out = x.new_empty(x.shape)
            for columns, result in zip(x.split(WIDEST, 1), out.split(WIDEST, 1), strict=True):
                result.copy_(self._multiply(scales, columns))
            return out
        blocks, rank = self._blocks, self._blocks.group.rank
        own = blocks.fetch(x, rank, rank, scales.right)
        out = self._kernel(blocks[rank].matrix, own)
        if self._self_loop:
            out.add_(own, alpha=self._self_loop)
        del own
        for target, source in blocks.group.rounds():
            rows, block = blocks[source]
            # In one expression, so that no round's arrays last into the next.
            out.index_add_(
                0, rows, self._kernel(block, blocks.fetch(x, target, source, scales.right))
            )
        return out if scales.left is None else out.mul_(scales.left)
