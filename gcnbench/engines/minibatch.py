"""Running a module on a few nodes at a time, for the sampled models."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from torch import Tensor

from gcnbench.engines.torch_backend import Backend
from gcnbench.models.sampled import Loader, Sampled
from gcnbench.nn.models.network import Network
from gcnbench.nn.sparse import IdentityMatrix, Matrix, SparseMatrix
from gcnbench.training.problem import Problem

EVALUATION_ENTRIES = 2**15  # of the matrix, in each part of an evaluation


class MiniBatches:
    def __init__(
        self, network: Network, backend: Backend, model: Sampled, problem: Problem
    ) -> None:
        self.network, self.backend, self.branches = network, backend, model.branches
        self.loader = Loader(
            model, len(problem.weights), problem.graph, problem.split, problem.seed
        )
        self.train_nodes, self.labels = np.flatnonzero(problem.train_mask), problem.labels
        x: Any = problem.features
        self.features = backend.tensor(x) if isinstance(x, np.ndarray) else x
        backend.tune(network, self.features, None)
        self.epochs = 0

    def _features(self, nodes: np.ndarray) -> Matrix:
        x: Any = self.features
        if x is None:
            return IdentityMatrix(len(nodes), self.backend.device, self.backend.tensor(nodes))
        if isinstance(x, Tensor):
            return x.index_select(0, self.backend.tensor(nodes))
        return SparseMatrix(self.backend.csr(x[nodes]))

    def epoch(self) -> Iterator[tuple[Tensor, Tensor]]:
        """The logits and the labels of each batch."""
        for inputs, blocks, targets in self.loader.batches(self.train_nodes, self.epochs):
            logits = self.network(self._features(inputs), list(map(self.backend.block, blocks)))
            yield logits, self.backend.tensor(self.labels[targets]).long()
        self.epochs += 1

    def logits(self) -> Tensor:
        """With every neighbour, a layer at a time and a few rows at a time.

        Between layers it keeps the activations or their product with the next weight, whichever
        is narrower, so two layers never hold nodes x hidden values.
        """
        matrix, layers = self.loader.matrix, list(self.network.layers)
        nodes = matrix.shape[0]
        work = matrix.indptr + np.arange(nodes + 1)
        cuts = np.unique(
            [*np.searchsorted(work, np.arange(0, work[-1], EVALUATION_ENTRIES)), nodes]
        )
        kept: Any = None
        following: Any
        multiplied = False
        for layer, following in zip(layers, [*layers[1:], None], strict=True):
            narrows = bool(following) and following.weight.shape[1] < following.weight.shape[0]
            width = following.weight.shape[1] if narrows else layer.weight.shape[1] // self.branches
            out = layer.weight.new_empty(nodes, width)
            for start, end in pairwise(cuts):
                inputs, block = self.loader.block(matrix[start:end], np.arange(start, end))
                x = self._features(inputs) if kept is None else kept[self.backend.tensor(inputs)]
                rows = (layer.aggregate if multiplied else layer)(x, self.backend.block(block))
                rows = self.network.activation(rows) if following else rows
                out[start:end] = rows @ following.weight if narrows else rows
            kept, multiplied = out, narrows
        return kept
