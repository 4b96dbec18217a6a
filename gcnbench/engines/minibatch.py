"""Training and evaluation a few nodes at a time, for the sampled models."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp
from torch import Tensor
from torch.nn import functional

from gcnbench.graphs.dataset import TEST, VALIDATION
from gcnbench.models.sampled import Sampled
from gcnbench.training.protocol import Problem

EVALUATION_ENTRIES = 2**15  # of the matrix, in each part of an evaluation


class _Batch:
    """The operators on a few nodes. Each propagation uses the next block."""

    def __init__(self, owner: "MiniBatches", inputs: np.ndarray, blocks: list[Any]) -> None:
        self.owner, self.inputs, self.blocks = owner, inputs, iter(blocks)
        self.engine, self.relu = owner.engine, owner.engine.relu

    def multiply(self, hidden: Tensor | None, weight: Tensor, drop: bool = True) -> Tensor:
        engine = self.engine
        if hidden is not None:
            return engine.multiply(hidden, weight, drop)
        if self.owner.sparse_features is not None:
            rows = engine.sparse_tensor(self.owner.sparse_features[self.inputs])
            return engine.multiply_input(rows, weight)
        inputs = engine.tensor(self.inputs)
        if engine.features is None:
            return engine.multiply_input(None, weight.index_select(0, inputs))
        return engine.multiply_input(engine.features.index_select(0, inputs), weight)

    def propagate(self, x: Tensor) -> Tensor:
        return self.engine.block_product(next(self.blocks), x)


class _MultipliedBatch(_Batch):
    """For a layer whose inputs have been multiplied by its weight already."""

    def multiply(self, hidden: Any, weight: Tensor, drop: bool = True) -> Tensor:
        return hidden


class MiniBatches:
    def __init__(self, engine: Any, model: Sampled, problem: Problem) -> None:
        """`engine` is a `TorchFamily`."""
        self.engine, self.model, self.seed, self.epochs = engine, model, problem.seed, 0
        self.train_nodes = np.flatnonzero(problem.train_mask)
        self.sparse_features: Any = problem.features if sp.issparse(problem.features) else None
        self.matrix = seen = engine.matrix(problem.graph)
        if model.inductive and problem.split is not None:
            seen = engine.matrix(problem.graph.without(np.isin(problem.split, (VALIDATION, TEST))))
        self.sample = model.sampler(seen)
        self._places = np.empty(problem.graph.nodes, np.int32)

    def _narrowed(self, rows: sp.csr_array, targets: np.ndarray) -> tuple[np.ndarray, sp.csr_array]:
        """The nodes that these rows read, and the rows with a column for each."""
        first, places = targets if self.model.needs_targets else targets[:0], self._places
        places[rows.indices] = numbers = np.arange(rows.nnz, dtype=np.int32)
        places[first] = -1
        # Each node has kept just one of the numbers written to its place.
        inputs = np.concatenate([first, rows.indices[places[rows.indices] == numbers]])
        places[inputs] = np.arange(len(inputs), dtype=np.int32)
        block = sp.csr_array(
            (rows.data, places[rows.indices], rows.indptr), (len(targets), len(inputs))
        )
        return inputs, block

    def losses(self, epoch: int) -> Iterator[tuple[Tensor, int]]:
        """The loss and size of each batch. The samples depend on the seed and epoch alone."""
        engine, rng = self.engine, np.random.default_rng([self.seed, 5, epoch])
        order = rng.permutation(len(self.train_nodes))
        for start in range(0, len(order), self.model.batch_size):
            chosen = order[start : start + self.model.batch_size]
            nodes, blocks = self.train_nodes[chosen], []
            for _ in engine.parameters:
                nodes, block = self._narrowed(self.sample(nodes, rng), nodes)
                blocks.append(block)
            logits = self.model.forward(_Batch(self, nodes, blocks[::-1]), engine.parameters)
            yield (
                functional.cross_entropy(logits, engine.labels[engine.tensor(chosen)]),
                len(chosen),
            )

    def epoch(self) -> float:
        self.engine.masks.clear()
        optimiser, total = self.engine.optimiser, 0.0
        for loss, size in self.losses(self.epochs):
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            total += loss.item() * size
        self.epochs += 1
        return total / len(self.train_nodes)

    def logits(self) -> Tensor:
        """With every neighbour, a layer at a time and a few rows at a time.

        Between layers it keeps the activations or their product with the next weight, whichever
        is narrower, so two layers never hold nodes x hidden values.
        """
        engine, model, nodes = self.engine, self.model, self.matrix.shape[0]
        work = self.matrix.indptr + np.arange(nodes + 1)
        cuts = np.searchsorted(work, np.arange(0, work[-1], EVALUATION_ENTRIES))
        kept: Any = None
        multiplied = False
        following: Any
        for weight, following in zip(
            engine.parameters, [*engine.parameters[1:], None], strict=True
        ):
            narrows = following is not None and following.shape[1] < following.shape[0]
            width = following.shape[1] if narrows else weight.shape[1] // model.branches
            out = weight.new_empty(nodes, width)
            for start, end in pairwise(np.unique([*cuts, nodes])):
                inputs, block = self._narrowed(self.matrix[start:end], np.arange(start, end))
                batch = (_MultipliedBatch if multiplied else _Batch)(self, inputs, [block])
                rows = model.layer(
                    batch, None if kept is None else kept[engine.tensor(inputs)], weight
                )
                if following is not None:
                    rows = model.activate(batch, rows)
                out[start:end] = rows @ following if narrows else rows
            kept, multiplied = out, narrows
        return kept
