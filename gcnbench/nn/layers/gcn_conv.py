"""`gcnbench.nn.GCNConv`."""

from typing import Any

import torch
from torch import Tensor, nn

from gcnbench.nn.layers import functional, plain
from gcnbench.nn.layers.base import Conv, can_bypass, glorot_linear
from gcnbench.nn.layers.edges import Edges, as_edges


class GCNConv(Conv):
    """D^-1/2 (A + I) D^-1/2 X W + b (Kipf and Welling 2017), with the arguments of PyG's layer."""

    bias: Tensor | None

    def __init__(
        self, in_channels: int, out_channels: int, improved: bool = False, cached: bool = False,
        add_self_loops: bool | None = None, normalize: bool = True, bias: bool = True,
        **kwargs: Any,
    ) -> None:  # fmt: skip
        super().__init__(kwargs.pop("aggr", "add"), **kwargs)
        if add_self_loops and not normalize:
            raise ValueError("GCNConv adds self-loops only with normalize=True")
        self.in_channels, self.out_channels = in_channels, out_channels
        self.improved, self.cached, self.normalize = improved, cached, normalize
        self.add_self_loops = normalize if add_self_loops is None else add_self_loops
        self.lin = glorot_linear(in_channels, out_channels)
        self.register_parameter("bias", nn.Parameter(torch.zeros(out_channels)) if bias else None)
        self._cached_edge_index: tuple[Any, ...] | None = None  # `Edges`, or PyG's pair

    def reset_parameters(self) -> None:
        super().reset_parameters()
        if self.bias is not None:
            nn.init.zeros_(self.bias)
        self._cached_edge_index = None

    def lacks_kernels(self) -> str | None:
        return (
            "its aggregation"
            if self.normalize and self.reduction != "sum"
            else super().lacks_kernels()
        )

    def forward(self, x: Tensor, edge_index: Any, edge_weight: Tensor | None = None) -> Tensor:
        if not isinstance(x, Tensor):
            raise ValueError("GCNConv takes one tensor of features; for a pair, use SAGEConv")
        nodes, cached = x.shape[-2], self._cached_edge_index if self.normalize else None
        normalise = self.normalize and not cached
        if isinstance(cached, Edges):
            edges, loop = cached, 0.0
        else:
            edge_index, edge_weight = cached or (edge_index, edge_weight)
            edges, loop = self._edges(edge_index, edge_weight, nodes, normalise)
        receivers = edges.receivers(x)
        on_kernels = receivers == nodes and self.on_kernels() and can_bypass(self.lin, x)
        ends, weights = edges.ends, edges.values
        if normalise and (self.cached or not on_kernels):
            dtype = self.lin.weight.dtype if on_kernels else x.dtype  # autocast changes only x
            ends, weights = plain.normalised(ends, weights, nodes, loop, dtype)
            normalise = False
            if self.cached:
                self._cached_edge_index = edges._replace(ends=ends, values=weights)
        if on_kernels:
            kind = ("symmetric", loop) if normalise else (self.reduction or "", 0.0)
            return functional.convolve(x, self.lin.weight, None, self.bias, ends, weights, *kind)
        out = self.aggregate(plain.messages_of(self.lin(x), ends, weights), ends[1], receivers)
        return out if self.bias is None else out + self.bias

    def _edges(
        self, graph: Any, weights: Tensor | None, nodes: int, normalise: bool
    ) -> tuple[Edges, float]:
        """With their weights, and that of the self-loops still to add."""
        edges = as_edges(graph, self.flow)
        loop = (2.0 if self.improved else 1.0) if normalise and self.add_self_loops else 0.0
        if weights is not None and not (self.multiplies(edges) or (edges.is_matrix and normalise)):
            edges = edges._replace(values=weights.reshape(-1))
        if not edges.is_matrix:  # `improved` counts only beside weights
            return edges.grown(nodes if loop else 0), min(loop, 1.0) if weights is None else loop
        if normalise and edges.size[0] != edges.size[1]:
            raise ValueError(
                f"only a square matrix can be normalised, not {edges.size[1]} x {edges.size[0]}; "
                "use normalize=False"
            )
        if edges.form == "torch_sparse":  # its diagonal is replaced
            return edges.without_loops() if loop else edges, loop
        if loop and edges.values is not None:  # torch's is added to
            edges = edges.with_loops(nodes, edges.values.new_tensor(loop))
            if self.reduction != "sum":  # a sum is the same either way
                edges = edges.merged()
        return edges, 0.0
