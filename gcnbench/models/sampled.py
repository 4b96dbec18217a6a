"""What the mini-batch models share: each layer of a batch sees a sample of the matrix's rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from gcnbench.base.keys import Key
from gcnbench.graphs.dataset import TEST, VALIDATION
from gcnbench.graphs.graph import Graph
from gcnbench.models.matrices import propagation_matrix
from gcnbench.models.model import Model

# Given the nodes whose outputs are needed, a sparser matrix that equals their rows on average.
Sampler = Callable[[np.ndarray, np.random.Generator], sp.csr_array]


@dataclass(frozen=True)
class Sampled(Model):
    batch_size: Annotated[int, Key("Training nodes in a batch", ge=1)] = 1024
    inductive: Annotated[bool, Key("Train without the validation and test nodes")] = False

    needs_targets: ClassVar[bool] = False  # whether a layer reads its targets' own inputs

    @property
    def has_fixed_edges(self) -> bool:
        return False

    def for_check(self, nodes: int) -> Self:
        return replace(self, batch_size=nodes)  # each step is judged, so an epoch is one step

    def sampler(self, matrix: sp.csr_array) -> Sampler:
        raise NotImplementedError


class Batch(NamedTuple):
    inputs: np.ndarray  # the nodes whose features the first layer reads
    blocks: list[sp.csr_array]  # for each layer, its targets x its inputs
    targets: np.ndarray  # the nodes that the loss covers


class Loader:
    """The batches of each epoch. They depend on the seed and the epoch alone."""

    def __init__(
        self, model: Sampled, layers: int, graph: Graph, split: np.ndarray | None, seed: int
    ) -> None:
        self.model, self.layers, self.seed = model, layers, seed
        self.matrix = seen = propagation_matrix(graph, model.propagation)
        if model.inductive and split is not None:
            held_out = np.isin(split, (VALIDATION, TEST))
            seen = propagation_matrix(graph.without(held_out), model.propagation)
        self._sample = model.sampler(seen)
        self._places = np.empty(graph.nodes, np.int32)

    def batches(self, train_nodes: np.ndarray, epoch: int) -> Iterator[Batch]:
        rng = np.random.default_rng([self.seed, 5, epoch])
        shuffled = train_nodes[rng.permutation(len(train_nodes))]
        for start in range(0, len(shuffled), self.model.batch_size):
            nodes = targets = shuffled[start : start + self.model.batch_size]
            blocks = []
            for _ in range(self.layers):
                nodes, block = self.block(self._sample(nodes, rng), nodes)
                blocks.append(block)
            yield Batch(nodes, blocks[::-1], targets)

    def block(self, rows: sp.csr_array, targets: np.ndarray) -> tuple[np.ndarray, sp.csr_array]:
        """The nodes that the targets' rows read, and those rows with a column for each."""
        first, places = targets if self.model.needs_targets else targets[:0], self._places
        places[rows.indices] = numbers = np.arange(rows.nnz, dtype=np.int32)
        places[first] = -1
        # Each node has kept just one of the numbers written to its place.
        inputs = np.concatenate([first, rows.indices[places[rows.indices] == numbers]])
        places[inputs] = np.arange(len(inputs), dtype=np.int32)
        entries = rows.data, places[rows.indices], rows.indptr
        return inputs, sp.csr_array(entries, (len(targets), len(inputs)))
