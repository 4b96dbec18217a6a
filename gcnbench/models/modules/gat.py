"""h'_i = elu(Σ_j dropout(a_ij) z_j), where a_i = softmax_j(leaky_relu(r · z_i + s · z_j))"""

import torch
from torch import Tensor, nn

from gcnbench.models import gat
from gcnbench.models.modules.network import Layer, Network
from gcnbench.models.torch_parts.dropout import Dropout
from gcnbench.models.torch_parts.edges import Edges
from gcnbench.models.torch_parts.sparse import Matrix, Rows, matmul


class GATLayer(Layer):
    def __init__(self, weights: list[Tensor], dropout: float, head_dropout: bool) -> None:
        super().__init__(weights[0], 0.0 if head_dropout else dropout)
        self.sending, self.receiving, *biases = map(nn.Parameter, weights[1:])
        self.score_bias = biases[0] if biases else None
        self.bias = biases[1] if biases else None
        self.head_dropout = Dropout(dropout if head_dropout else 0.0)
        self.message_dropout = Dropout(dropout if head_dropout else 0.0)
        self.attention_dropout = Dropout(dropout)

    def forward(self, h: Matrix, edges: Edges) -> Tensor:
        heads, width = self.sending.shape
        if self.head_dropout.active:
            weights = self.weight.chunk(heads, 1)
            z = torch.cat([matmul(self.head_dropout(h), own) for own in weights], 1)
        else:
            z = matmul(h, self.weight)
        messages = self.message_dropout(z.unflatten(1, (heads, width)))

        # A product with a block-diagonal matrix makes no further array of the size of z.
        eye = torch.eye(heads, device=z.device, dtype=self.sending.dtype)[:, None]
        vectors = torch.cat([eye * own[:, :, None] for own in (self.sending, self.receiving)], 2)
        sending, receiving = matmul(z, vectors.flatten(0, 1)).float().chunk(2, 1)
        if self.score_bias is not None:
            sending = sending + self.score_bias
        return edges.attend(sending, receiving, messages, self.attention_dropout)

    def deferred(self) -> tuple[Tensor | None, None]:
        return self.bias, None

    def keep_input(self) -> None:
        self.dropout.p = self.head_dropout.p = 0.0

    def name_rows(self, values: Rows | None, nodes: Rows | None, edges: Rows | None) -> None:
        self.dropout.rows = self.head_dropout.rows = values
        self.message_dropout.rows, self.attention_dropout.rows = nodes, edges


class GAT(Network):
    """Its edges include the self-loops."""

    takes_targets = True

    def __init__(self, model: gat.GAT, weights: list[Tensor], dropout: float) -> None:
        step = 5 if model.bias else 3
        layers = (weights[start : start + step] for start in range(0, len(weights), step))
        super().__init__([GATLayer(own, dropout, model.head_dropout) for own in layers], "elu")
