"""Dropout of features and of edges. Each can also draw its mask alone, for the check."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class Dropout(nn.Dropout):
    """`nn.Dropout` that takes the matrices of `gcnbench.nn.sparse` too, and drops their values."""

    def forward(self, x: Any) -> Any:
        if not (self.p and self.training):
            return x
        if isinstance(x, Tensor):
            return functional.dropout(x, self.p)
        return x.with_values(functional.dropout(x.values(), self.p))

    def mask(self, x: Any) -> Tensor:
        values = x if isinstance(x, Tensor) else x.values()
        return functional.dropout(torch.ones_like(values), self.p) > 0


class DropEdge(nn.Module):
    """Leaves out a share `p` of a symmetric matrix's edges, each in both directions at once."""

    def __init__(self, p: float) -> None:
        super().__init__()
        self.p = p

    def precompute(self, adjacency: Any) -> None:
        """Number the edges in the order of `Graph.edge_list`. The entries are sorted by row."""
        rows, columns = adjacency.indices()
        upper = rows < columns
        numbers = upper.cumsum(0) - 1
        self.edge_of_entry = torch.where(upper, numbers, numbers[columns.argsort(stable=True)])

    def forward(self, adjacency: Any) -> Any:
        if not (self.p and self.training):
            return adjacency
        return adjacency.masked(self.mask(adjacency).index_select(0, self.edge_of_entry))

    def mask(self, adjacency: Any) -> Tensor:
        edges = len(self.edge_of_entry) // 2
        return torch.rand(edges, device=self.edge_of_entry.device) >= self.p
