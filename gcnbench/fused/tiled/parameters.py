"""Weights with their gradients, padded with zeros to the widths that the steps need."""

from collections.abc import Callable

import numpy as np

from gcnbench.base.arrays import aligned_zeros
from gcnbench.fused.kernels.cpu.steps.elementwise import moments
from gcnbench.fused.kernels.cpu.steps.tiles import NO_ROWS, Rows, padded, per_thread, shared, spread
from gcnbench.fused.kernels.cpu.vector_type import PIECE
from gcnbench.fused.tiled.program import Program
from gcnbench.fused.workspace import Workspace

Layout = Callable[[np.ndarray], np.ndarray]


class Weight:
    """A matrix, or a vector as one row. Each of `parts` threads sums its own gradient, if any."""

    def __init__(self, initial: np.ndarray, parts: int) -> None:
        rows, columns = np.atleast_2d(initial).shape
        self.real = np.s_[:rows, :columns]
        self.width = padded(columns)
        shape = (padded(rows), spread(self.width)) if initial.ndim == 2 else (1, self.width)
        self.value = aligned_zeros(*shape)
        self.value[self.real] = initial
        self.vector, self.matrix = self.value[0], shared(self.value).columns(0, self.width)
        self.partials = aligned_zeros(parts, *self.value.shape)
        self.gradient = per_thread(self.partials).columns(0, self.width) if parts else NO_ROWS
        self._copies: dict[Layout, np.ndarray] = {}

    def laid_out(self, layout: Layout) -> Rows:
        """A copy in the order that some product reads it, kept up to date."""
        if layout not in self._copies:
            first = layout(self.value[:, : self.width])
            self._copies[layout] = aligned_zeros(*first.shape, dtype=first.dtype)
            self._copies[layout][...] = first
        return shared(self._copies[layout])

    def weights(self) -> np.ndarray:
        return self.value[self.real]

    def total_gradient(self) -> np.ndarray:
        return self.partials.sum(0)[self.real]


class Parameter(Weight):
    """A weight that Adam trains."""

    def __init__(self, space: Workspace, initial: np.ndarray, place: int, parts: int) -> None:
        super().__init__(initial, parts)
        self.adam = space.adam(self.value, place)
        self._step = space.update(self.value, self.partials, self.adam)

    def update(self) -> None:
        self._step()
        self.partials.fill(0)
        for layout, copy in self._copies.items():
            copy[...] = layout(self.value[:, : self.width])

    def first_moment(self) -> np.ndarray:
        return self.adam.mean.reshape(self.value.shape)[self.real]


class ColumnSums:
    """Σ x and Σ x y over all nodes, in float64."""

    def __init__(self, program: Program, x: Rows, y: Rows) -> None:
        self.totals = np.zeros((program.threads, 2, x.width))
        program.add(moments, x, y, program.tile(PIECE), per_thread(self.totals))

    def collect(self) -> np.ndarray:
        """Once the pass has run. The next one starts from zero."""
        sums = self.totals.sum(0)
        self.totals.fill(0)
        return sums
