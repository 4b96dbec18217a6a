"""The Deep Graph Library's `GraphConv`, `SAGEConv` and `GATConv`, with their own weights."""

from typing import Any

import torch
from dgl.nn import GATConv, GraphConv, SAGEConv
from torch import Tensor, nn

from gcnbench.engines.stock import Convolution, Place, Sizes, matrix_place, scores_place
from gcnbench.models.torch_parts.dropout import Dropout


class DglGCN(Convolution):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        norm = "none" if sizes.weighted else "both"  # its own normalisation only counts edges
        self.conv = GraphConv(
            sizes.inputs, sizes.outputs, norm, bias=sizes.bias, allow_zero_in_degree=True
        )
        self.places, self.bias = [Place([self.conv.weight])], self.conv.bias

    def forward(self, x: Tensor, adjacency: Any) -> Tensor:
        return self.conv(adjacency.graph, x, edge_weight=adjacency.weights)


class DglSage(Convolution):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.conv = conv = SAGEConv(sizes.inputs, sizes.outputs, "mean", bias=sizes.bias)
        self.places, self.bias = [matrix_place(conv.fc_self, conv.fc_neigh)], conv.fc_self.bias

    def forward(self, x: Tensor, adjacency: Any) -> Tensor:
        return self.conv(adjacency.graph, x)


class DglGAT(Convolution):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        heads, width = sizes.heads, sizes.outputs // sizes.heads
        self.conv = conv = GATConv(
            sizes.inputs, width, heads, allow_zero_in_degree=True, bias=sizes.bias
        )
        conv.attn_drop = _AttentionDropout(sizes.dropout)
        self.places = [matrix_place(conv.fc), *map(scores_place, (conv.attn_l, conv.attn_r))]
        if sizes.bias:
            conv.leaky_relu = nn.Sequential(score_bias := _ScoreBias(heads), conv.leaky_relu)
            self.places += [Place([score_bias.bias]), Place([conv.bias])]

    def forward(self, x: Tensor, adjacency: Any) -> Tensor:
        return self.conv(adjacency.graph, x).flatten(1)


class _ScoreBias(nn.Module):
    """In place, so that the layer makes no further array of edges x heads x 1."""

    def __init__(self, heads: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.empty(heads))

    def forward(self, scores: Tensor) -> Tensor:
        return scores.add_(self.bias[:, None])


class _AttentionDropout(nn.Module):
    """The same work as the layer's own, with a mask that shows, as edges x heads."""

    def __init__(self, p: float) -> None:
        super().__init__()
        self.dropout = Dropout(p)

    def forward(self, attention: Tensor) -> Tensor:
        return self.dropout(attention.squeeze(2)).unsqueeze(2)
