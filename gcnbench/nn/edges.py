"""The edges that attention runs over, and how values move between them and the nodes."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from gcnbench.nn.sparse import Kernel, with_values


@dataclass
class Edges:
    nodes: int
    senders: Tensor
    receivers: Tensor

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
        """Σ_j attention_ij z_j, where z is nodes x heads x width.

        It goes edge by edge, as autograd through a sparse matrix's values would be N x N.
        """
        return self.sum_by_receiver(self.at_senders(z) * attention[:, :, None])


@dataclass
class CsrEdges(Edges):
    """Aggregates by one sparse product a head, which makes no message for each edge."""

    kernel: Kernel
    pattern: Tensor  # symmetric CSR, with an entry for each edge
    order: Tensor  # where each edge's reverse is

    def aggregate(self, attention: Tensor, z: Tensor) -> Tensor:
        return _HeadProducts.apply(self, attention, z)


class _HeadProducts(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, edges: CsrEdges, attention: Tensor, z: Tensor) -> Tensor:
        attention, z = attention.T.contiguous(), z.transpose(0, 1).contiguous()
        context.edges = edges
        context.save_for_backward(attention, z)
        matrices = (with_values(edges.pattern, values) for values in attention)
        return torch.stack(list(map(edges.kernel, matrices, z)), 1)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, Tensor, Tensor]:
        edges, to_attention, to_z = context.edges, [], []
        arriving = gradients[0].transpose(0, 1).contiguous()
        for values, x, gradient in zip(*context.saved_tensors, arriving, strict=True):
            sampled = torch.sparse.sampled_addmm(edges.pattern, gradient, x.T, beta=0)
            to_attention.append(sampled.values())
            transposed = with_values(edges.pattern, values.index_select(0, edges.order))
            to_z.append(edges.kernel(transposed, gradient))
        return None, torch.stack(to_attention, 1), torch.stack(to_z, 1)
