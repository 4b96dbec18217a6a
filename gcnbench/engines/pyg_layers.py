"""PyTorch Geometric's `GCNConv`, `SAGEConv` and `GATConv`, with their own weights."""

from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.nn import GATConv, GCNConv, SAGEConv

from gcnbench.engines.stock import Convolution, Place, Sizes, matrix_place, scores_place
from gcnbench.models.torch_parts.dropout import Dropout


def gcn_conv(inputs: int, outputs: int, bias: bool) -> GCNConv:
    """One that leaves the normalisation to its caller, and also takes a CSR matrix in bfloat16."""
    conv = GCNConv(inputs, outputs, normalize=False, bias=bias)
    stock = conv.message_and_aggregate

    def message_and_aggregate(adj_t: Tensor, x: Tensor) -> Tensor:
        if x.is_cpu and x.dtype == torch.bfloat16:  # its own goes to MKL, which lacks the type
            return torch.sparse.mm(adj_t, x, "sum")
        return stock(adj_t, x)

    conv.message_and_aggregate = message_and_aggregate
    return conv


class PygGCN(Convolution):
    """On a graph that is normalised once, as in OGB's example for its large graph.

    An epoch costs what it does with `cached=True`, which keeps a copy of the graph in each layer.
    """

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.conv = gcn_conv(sizes.inputs, sizes.outputs, sizes.bias)
        self.places, self.bias = [matrix_place(self.conv.lin)], self.conv.bias

    def forward(self, x: Tensor, adjacency: Any) -> Tensor:
        return self.conv(x, adjacency.edge_index, adjacency.weights)


class PygSage(Convolution):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.conv = conv = SAGEConv(sizes.inputs, sizes.outputs, bias=sizes.bias)
        self.places, self.bias = [matrix_place(conv.lin_r, conv.lin_l)], conv.lin_l.bias

    def forward(self, x: Tensor, adjacency: Any) -> Tensor:
        return self.conv(x.to(adjacency.dtype), adjacency.edge_index)


class PygGAT(Convolution):
    """The graph has its self-loops, which the layer would otherwise add anew in every call."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        inputs, outputs, heads, bias, dropout, _ = sizes
        self.conv = conv = GATConv(inputs, outputs // heads, heads, add_self_loops=False, bias=bias)
        self.places = [matrix_place(conv.lin), *map(scores_place, (conv.att_src, conv.att_dst))]
        self.score_bias = nn.Parameter(torch.empty(heads)) if bias else None
        if self.score_bias is not None:
            self.places += [Place([self.score_bias]), Place([conv.bias])]
        self.dropout, self.message_type = Dropout(dropout), torch.float32
        # PyG's hooks around this method are skipped under torch.compile.
        self.stock_attention, conv.edge_updater = conv.edge_updater, self.attention

    def attention(self, edges: Tensor, alpha: tuple[Tensor, Tensor], **others: Any) -> Tensor:
        """The layer's own, with a bias on the senders' scores, and a dropout whose mask shows."""
        sending, receiving = alpha
        if self.score_bias is not None:
            sending = sending + self.score_bias
        attention = self.stock_attention(edges, alpha=(sending, receiving), **others)
        return self.dropout(attention).to(self.message_type)

    def forward(self, x: Tensor, adjacency: Any) -> Tensor:
        self.message_type = adjacency.dtype
        return self.conv(x, adjacency.edge_index)
