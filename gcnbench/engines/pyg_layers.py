"""PyTorch Geometric's `GCNConv`, `SAGEConv` and `GATConv`, with their own weights."""

from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.nn import GATConv, GCNConv, SAGEConv

from gcnbench.engines.stock import Convolution, Place, Sizes, matrix_place, scores_place
from gcnbench.nn.dropout import Dropout


class PygGCN(Convolution):
    """On a graph that is normalised once, as in OGB's example for its large graph.

    An epoch costs what it does with `cached=True`, which keeps a copy of the graph in each layer.
    """

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.conv = GCNConv(sizes.inputs, sizes.outputs, normalize=False, bias=sizes.bias)
        self.places, self.bias = [matrix_place(self.conv.lin)], self.conv.bias

    def forward(self, x: Tensor, adjacency: Any) -> Tensor:
        return self.conv(x, adjacency.edge_index, adjacency.weights)


class PygSage(Convolution):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.conv = conv = SAGEConv(sizes.inputs, sizes.outputs, bias=sizes.bias)
        self.places, self.bias = [matrix_place(conv.lin_r, conv.lin_l)], conv.lin_l.bias

    def forward(self, x: Tensor, adjacency: Any) -> Tensor:
        return self.conv(x, adjacency.edge_index)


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
        self.dropout = Dropout(dropout)
        # PyG's hooks around this method are skipped under torch.compile.
        self.stock_attention, conv.edge_updater = conv.edge_updater, self.attention

    def attention(self, edges: Tensor, alpha: tuple[Tensor, Tensor], **others: Any) -> Tensor:
        """The layer's own, with a bias on the senders' scores, and a dropout whose mask shows."""
        sending, receiving = alpha
        if self.score_bias is not None:
            sending = sending + self.score_bias
        return self.dropout(self.stock_attention(edges, alpha=(sending, receiving), **others))

    def forward(self, x: Tensor, adjacency: Any) -> Tensor:
        return self.conv(x, adjacency.edge_index)
