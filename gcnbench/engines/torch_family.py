"""The operators that the models beyond the plain GCN need, in plain torch."""

import functools

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn import functional

from gcnbench.engines.minibatch import MiniBatches
from gcnbench.engines.torch_base import TorchBase, with_values
from gcnbench.graphs.graph import Graph
from gcnbench.models.matrices import edge_numbers, entry_rows, propagation_matrix
from gcnbench.models.operators import Product
from gcnbench.models.sampled import Sampled
from gcnbench.training.protocol import Lap, Problem

LEAK = 0.2


class TorchFamily(TorchBase):
    """Trains every model. A subclass overrides the operators that it can do better."""

    adjacency: Tensor

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.batches: MiniBatches | None = None
        if isinstance(self.model, Sampled):
            self.batches = MiniBatches(self, self.model, problem)
        else:
            self.prepare_graph(problem.graph)
            self.model.prepare(self)

    def require_model(self, problem: Problem) -> None:
        pass

    def matrix(self, graph: Graph) -> sp.csr_array:
        return propagation_matrix(graph, self.model.propagation)

    def prepare_graph(self, graph: Graph) -> None:
        matrix, kind = self.matrix(graph), self.model.propagation.kind
        self.adjacency = self.sparse_tensor(matrix)
        if kind == "attention":
            self.prepare_attention(matrix)
        else:
            transposed = self.sparse_tensor(matrix.T.tocsr()) if kind == "mean" else self.adjacency
            self._propagate = self.multiplier(self.adjacency, transposed)
        self.prepare_thinning(graph)

    def prepare_attention(self, matrix: sp.csr_array) -> None:
        self.receivers = self.tensor(entry_rows(matrix))
        self.senders = self.tensor(matrix.indices.astype(np.int64))

    def prepare_thinning(self, graph: Graph) -> None:
        if getattr(self.model, "drop_edge", 0):
            self.edge_numbers = self.tensor(edge_numbers(graph.adjacency()))

    def multiplier(self, matrix: Tensor, transposed: Tensor | None = None) -> Product:
        """x → matrix @ x for a CSR matrix, with gradients for x."""
        return functools.partial(torch.sparse.mm, matrix)

    def propagate(self, x: Tensor) -> Tensor:
        return self._propagate(x)

    def block_product(self, block: sp.csr_array, x: Tensor) -> Tensor:
        """For a matrix that is used once. Its rows may be unsorted, and repeat a column."""
        block.sum_duplicates()
        return self.multiplier(self.sparse_tensor(block))(x)

    def smooth_features(self, hops: int) -> None:
        assert self.features is not None
        dense = self.features.to_dense()
        self.features = functools.reduce(lambda x, _: self.propagate(x), range(hops), dense)

    def kept_entries(self, rate: float) -> Tensor:
        """A flag for each entry of A. The two entries of an edge stay or go together."""
        kept = torch.rand(len(self.edge_numbers) // 2, device=self.device) >= rate
        if self.checking:
            self.masks.append(kept.cpu().numpy())
        return kept.index_select(0, self.edge_numbers)

    def thinned(self, rate: float) -> Product:
        if not (rate and self.training):
            return self.propagate
        matrix = with_values(self.adjacency, self.adjacency.values() * self.kept_entries(rate))
        return self.multiplier(matrix, matrix)

    def at_senders(self, per_node: Tensor) -> Tensor:
        return per_node.index_select(0, self.senders)

    def at_receivers(self, per_node: Tensor) -> Tensor:
        return per_node.index_select(0, self.receivers)

    def sum_by_receiver(self, per_edge: Tensor) -> Tensor:
        totals = per_edge.new_zeros(self.nodes, *per_edge.shape[1:])
        return totals.index_add_(0, self.receivers, per_edge)

    def attend(self, z: Tensor, sending: Tensor, receiving: Tensor) -> Tensor:
        scores = functional.leaky_relu(
            self.at_senders(sending) + self.at_receivers(receiving), LEAK
        )
        places = self.receivers[:, None].expand_as(scores)
        highest = torch.empty_like(sending).scatter_reduce_(
            0, places, scores.detach(), "amax", include_self=False
        )
        shares = (scores - self.at_receivers(highest)).exp()
        shares = shares / self.at_receivers(self.sum_by_receiver(shares))
        return self.weighted_sum(self.dropout(shares), z)

    def weighted_sum(self, shares: Tensor, z: Tensor) -> Tensor:
        """Edge by edge, as autograd through a sparse matrix's values would be N x N."""
        return self.sum_by_receiver(self.at_senders(z) * shares[:, :, None])

    def forward(self) -> Tensor:
        return self.batches.logits() if self.batches else super().forward()

    def step(self, lap: Lap) -> float:
        return self.batches.epoch() if self.batches else super().step(lap)
