"""Aggregation by a fixed matrix: the GCN's Â, or GraphSAGE's mean."""

import numpy as np

from gcnbench.fused.tiled.adjacency import Adjacency, Part
from gcnbench.fused.tiled.program import Program
from gcnbench.graphs.graph import csr
from gcnbench.kernels.cpu.steps.tiles import NOTHING, Rows
from gcnbench.models.model import Propagation


class FixedMatrix:
    """diag(receiving) (A + loop I) diag(sending). Scaling the rows spares a value for each edge."""

    def __init__(self, adjacency: Adjacency, propagation: Propagation) -> None:
        self.adjacency, self.loop = adjacency, float(propagation.self_loop)
        indptr, indices, values, _ = adjacency.space.matrix
        degrees = np.diff(indptr)
        if values is not None:
            degrees = csr(values, indices, indptr, len(degrees)).sum(axis=1)
        degrees = degrees + self.loop
        degrees[degrees == 0] = 1  # any factor does for an empty row, and this one can be undone
        symmetric = propagation.kind == "symmetric"
        self.receiving = (degrees ** (-0.5 if symmetric else -1)).astype(np.float32)
        self.sending = self.receiving if symmetric else NOTHING
        self.unscaling = 1 / self.receiving

    def times(self, features: Rows, setup: Program) -> Rows:
        """Of features that never change."""
        out = setup.take(features.width)
        if len(self.sending):
            features = setup.copy(features, setup.take(features.width), factors=self.sending)
        self.adjacency.multiply(setup, features, self.loop, self.receiving, "all", out)
        setup.run()
        return out


class FixedAggregation:
    """`last` says that only the training nodes' results reach the loss."""

    def __init__(self, matrix: FixedMatrix, last: bool) -> None:
        self.matrix, self.last = matrix, last

    def forward(self, program: Program, messages: Rows) -> Rows:
        part: Part = "to training" if self.last and program.training else "all"
        return self._product(program, messages, self.matrix.sending, self.matrix.receiving, part)

    def backward(self, program: Program, gradient: Rows) -> Rows:
        part: Part = "from training" if self.last else "all"
        return self._product(program, gradient, self.matrix.receiving, self.matrix.sending, part)

    def arrived(self, program: Program) -> Rows:
        return program.copy(self.sent, program.tile(self.sent.width), factors=self.matrix.unscaling)

    def _product(
        self, program: Program, x: Rows, before: np.ndarray, after: np.ndarray, part: Part
    ) -> Rows:
        self.sent = program.copy(x, program.take(x.width), factors=before)
        result = self.matrix.adjacency.multiply(program, self.sent, self.matrix.loop, after, part)
        program.release_after_pass(self.sent)
        return result
