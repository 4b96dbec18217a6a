"""Aggregation by a fixed matrix: the GCN's Â, or GraphSAGE's mean."""

import functools
from dataclasses import dataclass, field

import numpy as np

from gcnbench.fused.kernels.cpu.sparse import Sparse
from gcnbench.fused.kernels.cpu.steps.tiles import NOTHING, Rows
from gcnbench.fused.tiled.adjacency import Adjacency, Part
from gcnbench.fused.tiled.program import Program
from gcnbench.fused.tiled.table import Table
from gcnbench.graphs.graph import csr
from gcnbench.models.model import Propagation


def degrees_of(matrix: Sparse) -> np.ndarray:
    indptr, indices, values, _ = matrix
    if values is None:
        return np.diff(indptr)
    return csr(values, indices, indptr, len(indptr) - 1).sum(axis=1)


@dataclass
class FixedMatrix:
    """diag(receiving) (A + loop I) diag(sending). Scaling the rows spares a value for each edge."""

    adjacency: Adjacency
    loop: float = 0.0
    receiving: np.ndarray = field(default_factory=NOTHING.copy)
    sending: np.ndarray = field(default_factory=NOTHING.copy)

    @classmethod
    def of(cls, adjacency: Adjacency, propagation: Propagation) -> "FixedMatrix":
        degrees = degrees_of(adjacency.whole) + propagation.self_loop
        degrees[degrees == 0] = 1  # any factor does for an empty row, and this one can be undone
        symmetric = propagation.kind == "symmetric"
        receiving = (degrees ** (-0.5 if symmetric else -1.0)).astype(np.float32)
        sending = receiving if symmetric else NOTHING
        return cls(adjacency, float(propagation.self_loop), receiving, sending)

    @functools.cached_property
    def unscaling(self) -> np.ndarray:
        return 1 / self.receiving

    def times(self, features: Rows, setup: Program) -> Rows:
        """Of features that never change."""
        out = setup.take(features.width)
        for x, product in zip(features.panels(setup.panel), out.panels(setup.panel), strict=True):
            if copied := len(self.sending) or x.width < x.stride:
                x = setup.copy(x, setup.take(x.width), factors=self.sending)
                setup.barrier()
            self.adjacency.multiply(setup, x, self.loop, self.receiving, "all", product)
            setup.barrier()
            if copied:
                setup.release(x)
        setup.run()
        return out


class FixedAggregation:
    """`last`: only the training nodes' results reach the loss. `reread`: `arrived` is called."""

    def __init__(self, matrix: FixedMatrix, last: bool, reread: bool) -> None:
        self.matrix, self.last, self.reread = matrix, last, reread

    def forward(self, program: Program, messages: Rows) -> Rows:
        part: Part = "to training" if self.last and program.training else "all"
        sent = Table.of(program, messages, self.matrix.sending)
        return self._product(program, self.matrix.adjacency, sent, self.matrix.receiving, part)

    def backward(self, program: Program, gradient: Rows) -> Rows:
        part: Part = "from training" if self.last else "all"
        self.sent = Table.of(program, gradient, self.matrix.receiving)
        transposed = self.matrix.adjacency.transposed
        return self._product(program, transposed, self.sent, self.matrix.sending, part, self.reread)

    def arrived(self, program: Program) -> Rows:
        tile = self.sent.copy(program, self.matrix.unscaling)
        if len(self.sent.panels) > 1:
            self.sent.release(program)
        else:  # this pass may be gathering from it
            program.release_after_pass(self.sent.panels[0])
        return tile

    def _product(
        self, program: Program, adjacency: Adjacency, x: Table, factors: np.ndarray, part: Part,
        keep: bool = False,
    ) -> Rows:  # fmt: skip
        loop = self.matrix.loop
        program.barrier()
        if len(x.panels) == 1 and not adjacency.in_blocks(whole := x.panels[0], part):
            adjacency.multiply(
                program, whole, loop, factors, part, out := program.tile(whole.width)
            )
            if not keep:
                program.release_after_pass(whole)
            return out
        product = Table([])
        for panel in x.panels:
            product.panels.append(program.take(panel.width))
            adjacency.multiply(program, panel, loop, factors, part, product.panels[-1])
            program.barrier()
            if not keep:
                program.release(panel)
        out = product.copy(program)
        product.release(program)
        return out
