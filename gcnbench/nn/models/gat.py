"""h'_i = elu(Σ_j dropout(a_ij) z_j), where a_i = softmax_j(leaky_relu(r · z_i + s · z_j))"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from gcnbench.models import gat
from gcnbench.nn.dropout import Dropout
from gcnbench.nn.edges import Edges
from gcnbench.nn.models.network import Network
from gcnbench.nn.sparse import Matrix

NEGATIVE_SLOPE = 0.2


class GATLayer(nn.Module):
    def __init__(self, weights: list[Tensor], dropout: float, head_dropout: bool) -> None:
        super().__init__()
        self.weight, self.sending, self.receiving, *biases = map(nn.Parameter, weights)
        self.score_bias = biases[0] if biases else None
        self.bias = biases[1] if biases else None
        self.dropout, self.head_dropout = Dropout(dropout), head_dropout

    def forward(self, x: Matrix, edges: Edges) -> Tensor:
        heads, width = self.sending.shape
        if self.head_dropout:
            z = torch.stack([self.dropout(x) @ own for own in self.weight.chunk(heads, 1)], 1)
        else:
            z = (self.dropout(x) @ self.weight).unflatten(1, (heads, width))
        messages = self.dropout(z) if self.head_dropout else z

        sending, receiving = (z * self.sending).sum(2), (z * self.receiving).sum(2)
        if self.score_bias is not None:
            sending = sending + self.score_bias
        scores = edges.at_senders(sending) + edges.at_receivers(receiving)
        scores = functional.leaky_relu(scores, NEGATIVE_SLOPE)
        out = edges.aggregate(self.dropout(edges.softmax(scores)), messages).flatten(1)
        return out if self.bias is None else out + self.bias


class GAT(Network):
    """Its edges include the self-loops."""

    def __init__(self, model: gat.GAT, weights: list[Tensor], dropout: float) -> None:
        step = 5 if model.bias else 3
        layers = (weights[start : start + step] for start in range(0, len(weights), step))
        super().__init__([GATLayer(own, dropout, model.head_dropout) for own in layers], "elu")
