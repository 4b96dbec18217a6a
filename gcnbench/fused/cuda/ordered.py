"""The graph on the device, with its nodes renumbered so that the longest rows come first."""

import numpy as np
import torch
from torch import Tensor

from gcnbench.fused.kernels.gpu.schedule import cut_hubs, longest_first
from gcnbench.graphs.graph import Graph, csr

COPY_CELLS = 2**22  # reordered at a time, so that neither side holds a second copy


class OrderedGraph:
    def __init__(self, graph: Graph, device: torch.device) -> None:
        self.device, self.nodes = device, graph.nodes
        self.order = longest_first(graph.indptr)
        self.rank = np.empty_like(self.order)
        self.rank[self.order] = np.arange(graph.nodes, dtype=np.int32)
        values = np.ones(len(graph.indices), bool) if graph.weights is None else graph.weights
        matrix = csr(values, graph.indices, graph.indptr, graph.nodes)[self.order]
        self.indptr, self.columns = self._copy(matrix.indptr), self._copy(self.rank[matrix.indices])
        self.values = None if graph.weights is None else self._copy(matrix.data)
        self.scale = self.place(graph.degree_scale())
        self.hubs = cut_hubs(matrix.indptr, device)

    def _copy(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def place(self, array: np.ndarray) -> Tensor:
        """An array with a row for each node, on the device and in our order."""
        source, order = torch.from_numpy(array), torch.from_numpy(self.order)
        placed = torch.empty(source.shape, dtype=source.dtype, device=self.device)
        rows = max(1, COPY_CELLS // array[0].size)
        for part, wanted in zip(placed.split(rows), order.split(rows), strict=True):
            part.copy_(source.index_select(0, wanted))
        return placed

    def restore(self, tensor: Tensor, unscale: bool = False) -> np.ndarray:
        """The reverse of `place`. It can also divide each row by its degree scale."""
        array = tensor.cpu().numpy()[self.rank]
        if unscale:
            array /= self.restore(self.scale)[:, None]
        return array
