"""`gcnbench.nn.GATConv`."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import dropout, leaky_relu

from gcnbench.fused.kernels import MAX_ATTENTION_WIDTH
from gcnbench.fused.kernels.cpu.steps.attention import NEGATIVE_SLOPE
from gcnbench.nn.layers import functional, operators, plain
from gcnbench.nn.layers.base import REDUCTIONS, Conv, can_bypass, glorot_linear
from gcnbench.nn.layers.edges import Edges, as_edges

FILLS = REDUCTIONS | {"mul": "mul"}


class GATConv(Conv):
    """Graph attention (Veličković et al. 2018), with the arguments of PyG's layer."""

    bias: Tensor | None
    att_edge: Tensor | None
    node_dim = 0

    def __init__(
        self, in_channels: int | tuple[int, int], out_channels: int, heads: int = 1,
        concat: bool = True, negative_slope: float = 0.2, dropout: float = 0.0,
        add_self_loops: bool = True, edge_dim: int | None = None,
        fill_value: float | Tensor | str = "mean", bias: bool = True, residual: bool = False,
        **kwargs: Any,
    ) -> None:  # fmt: skip
        super().__init__(kwargs.pop("aggr", "add"), **kwargs)
        self.in_channels, self.out_channels, self.heads = in_channels, out_channels, heads
        self.concat, self.negative_slope, self.dropout = concat, negative_slope, dropout
        self.add_self_loops, self.edge_dim, self.fill_value = add_self_loops, edge_dim, fill_value
        self.residual = residual
        width, outputs = heads * out_channels, out_channels * (heads if concat else 1)
        shared = isinstance(in_channels, int)
        sent, own = (in_channels, in_channels) if isinstance(in_channels, int) else in_channels
        self.lin: Any = glorot_linear(sent, width) if shared else None
        self.lin_src: Any = None if shared else glorot_linear(sent, width)
        self.lin_dst: Any = None if shared else glorot_linear(own, width)
        self.lin_edge: Any = None if edge_dim is None else glorot_linear(edge_dim, width)
        self.res = glorot_linear(own, outputs) if residual else None

        def vector() -> nn.Parameter:
            return nn.Parameter(torch.empty(1, heads, out_channels))

        self.att_src, self.att_dst = vector(), vector()
        self.register_parameter("att_edge", None if edge_dim is None else vector())
        self.register_parameter("bias", nn.Parameter(torch.empty(outputs)) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        bound = (6 / (self.heads + self.out_channels)) ** 0.5
        for vector in self.att_src, self.att_dst, self.att_edge:
            if vector is not None:
                nn.init.uniform_(vector, -bound, bound)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, heads={self.heads}"

    def lacks_kernels(self) -> str | None:
        for reason, applies in (
            ("its aggregation", self.reduction != "sum"),
            ("a pair of in_channels", self.lin is None),
            ("add_self_loops=False", not self.add_self_loops),
            ("edge_dim", self.edge_dim is not None),
            ("its negative_slope", self.negative_slope != NEGATIVE_SLOPE),
            ("its width", self.heads * self.out_channels > MAX_ATTENTION_WIDTH),
        ):
            if applies:
                return reason
        return None

    def forward(
        self, x: Any, edge_index: Any, edge_attr: Tensor | None = None, size: Any = None,
        return_attention_weights: bool | None = None,
    ) -> Any:  # fmt: skip
        senders, own = (x, x) if isinstance(x, Tensor) else x
        if senders.dim() != 2:
            raise ValueError(f"x must be nodes x features, not {tuple(senders.shape)}")
        if self.flow != "source_to_target" and senders is not own:
            raise NotImplementedError("a pair of features needs flow='source_to_target'")
        edges = self._edges(edge_index, edge_attr, size)
        if not self.add_self_loops:
            loops = 0
        elif edges.is_matrix or size is not None:
            loops = min(edges.size if edges.is_matrix else size)
        else:
            loops = min(senders.shape[0], (senders if own is None else own).shape[0])
        nodes = edges.grown(loops).receivers(senders, own)
        rate, bias = self.dropout if self.training else 0.0, self.bias
        usual = senders is own and loops == nodes and rate < 1 and not return_attention_weights
        dtype = functional.result_type(senders, edges.ends) if usual else None
        if dtype and self._fits_kernels(own):
            fused, bias = (bias, None) if self.concat or self.heads == 1 else (None, bias)
            ends = (edges.merged() if edges.form == "torch" else edges).ends
            inputs = own, self.lin.weight, self.att_src, self.att_dst, fused, ends
            out, _ = operators.attend(*inputs, functional.dropout_keys(rate), rate, dtype)
            if not (self.concat or self.heads == 1):
                out = out.unflatten(1, (self.heads, -1)).mean(1)
        else:
            edges = self._looped(edges, loops) if self.add_self_loops else edges
            out, weights = self._attend_plainly(senders, own, edges, nodes)
            out = out.flatten(1) if self.concat else out.mean(1)
        if self.res is not None and own is not None:
            out = out + self.res(own)
        if bias is not None:
            out = out + bias
        if return_attention_weights:
            return out, self._attention(edge_index, edges, weights)
        return out

    def _edges(self, graph: Any, edge_attr: Tensor | None, size: Any) -> Edges:
        """Their values are the features of the edges, if this layer reads any."""
        in_torch = isinstance(graph, Tensor) and graph.layout != torch.strided
        if in_torch and self.add_self_loops and edge_attr is not None:
            raise ValueError(
                "to gain self-loops, a sparse matrix must hold edge_attr as its values"
            )
        fills = self.add_self_loops and self.lin_edge is not None
        if in_torch and fills and graph.is_sparse and not graph.requires_grad:
            graph = graph.clone()._coalesced_(True)  # `fill_value` sees repeats before they merge
        edges = as_edges(graph, self.flow, size)
        if edge_attr is None and edges.values is not None and edges.values.dim() > 1:
            edge_attr = edges.values  # one number an entry is a weight, which PyG ignores
        if self.lin_edge is None or edge_attr is None:
            return edges._replace(values=None)
        return edges._replace(values=edge_attr[:, None] if edge_attr.dim() == 1 else edge_attr)

    def _fits_kernels(self, x: Tensor) -> bool:
        if not (self.on_kernels() and can_bypass(self.lin, x)):
            return False
        width, vector = self.heads * self.out_channels, (1, self.heads, self.out_channels)
        bias = self.bias, (width if self.concat else self.out_channels,)
        vectors = (self.att_src, vector), (self.att_dst, vector)
        return functional.are_weights((self.lin.weight, (width, x.shape[1])), bias, *vectors)

    def _attend_plainly(
        self, senders: Tensor, own: Tensor | None, edges: Edges, nodes: int
    ) -> tuple[Tensor, Tensor]:
        """Nodes x heads x width, and each edge's weights."""
        by_head, (sending, receiving) = (self.heads, self.out_channels), edges.ends
        z = (self.lin_src if self.lin is None else self.lin)(senders).unflatten(1, by_head)
        scores = (z * self.att_src).sum(-1).index_select(0, sending)
        if own is not None:
            lin = self.lin_dst if self.lin is None else self.lin
            z_own = z if own is senders and self.lin is not None else lin(own).unflatten(1, by_head)
            scores = scores + (z_own * self.att_dst).sum(-1).index_select(0, receiving)
        if edges.values is not None:
            along = self.lin_edge(edges.values).unflatten(1, by_head)
            scores = scores + (along * self.att_edge).sum(-1)
        weights = plain.softmax(leaky_relu(scores, self.negative_slope), receiving, nodes)
        weights = dropout(weights, self.dropout, self.training)
        messages = z.index_select(0, sending) * weights[..., None]
        return self.aggregate(messages, receiving, nodes), weights

    def _looped(self, edges: Edges, loops: int) -> Edges:
        edges, filled = edges.without_loops(), None
        if edges.values is not None and isinstance(self.fill_value, str):
            ends = edges.ends[1 if self.flow == "source_to_target" else 0]
            filled = plain.scatter(edges.values, ends, loops, FILLS[self.fill_value])
        elif edges.values is not None:
            filled = torch.as_tensor(self.fill_value, dtype=edges.values.dtype).to(edges.values)
        edges = edges.with_loops(loops, filled)
        return edges.merged() if edges.form == "torch" else edges

    def _attention(self, graph: Any, edges: Edges, weights: Tensor) -> Any:
        """The edges with their self-loops, in the form that `graph` has, and their weights."""
        (senders, receivers), shape = edges.ends, edges.size[::-1]
        if edges.form == "torch_sparse":
            return type(graph)(row=receivers, col=senders, value=weights, sparse_sizes=shape)
        if not edges.is_matrix:
            return edges.ends if self.flow == "source_to_target" else edges.ends.flip(0), weights
        entries = edges.ends.flip(0), weights, (*shape, self.heads)
        matrix = torch.sparse_coo_tensor(*entries, is_coalesced=True, check_invariants=False)
        return matrix.to_sparse(layout=graph.layout), weights
