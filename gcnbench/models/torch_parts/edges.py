"""The edges that attention runs over, and how values move between them and the nodes."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn import functional

from gcnbench.models.torch_parts.dropout import Dropout

NEGATIVE_SLOPE = 0.2


@dataclass
class Edges:
    nodes: int
    senders: Tensor
    receivers: Tensor

    def attend(self, sending: Tensor, receiving: Tensor, z: Tensor, dropout: Dropout) -> Tensor:
        """The scores are nodes x heads, and z is nodes x heads x width. Heads end side by side."""
        scores = self.at_senders(sending) + self.at_receivers(receiving)
        scores = functional.leaky_relu(scores, NEGATIVE_SLOPE)
        return self.aggregate(dropout(self.softmax(scores)), z).flatten(1).to(z.dtype)

    def at_senders(self, per_node: Tensor) -> Tensor:
        return per_node.index_select(0, self.senders)

    def at_receivers(self, per_node: Tensor) -> Tensor:
        return per_node.index_select(0, self.receivers)

    def sum_by_receiver(self, per_edge: Tensor) -> Tensor:
        totals = per_edge.new_zeros(self.nodes, *per_edge.shape[1:])
        return totals.index_add_(0, self.receivers, per_edge)

    def softmax(self, scores: Tensor) -> Tensor:
        """Of edges x heads, over the edges that share a receiver."""
        places = self.receivers[:, None].expand_as(scores)
        highest = scores.new_empty(self.nodes, scores.shape[1]).scatter_reduce_(
            0, places, scores.detach(), "amax", include_self=False
        )
        powers = (scores - self.at_receivers(highest)).exp()
        return powers / self.at_receivers(self.sum_by_receiver(powers))

    def aggregate(self, attention: Tensor, z: Tensor) -> Tensor:
        """Σ_j attention_ij z_j.

        It goes edge by edge, as autograd through a sparse matrix's values would be N x N.
        """
        return self.sum_by_receiver(self.at_senders(z) * attention[:, :, None])
