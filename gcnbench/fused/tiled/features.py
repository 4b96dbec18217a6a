"""The first layer's input: dense features, or sparse ones, of which the identity is a case."""

import functools

import numpy as np
import scipy.sparse as sp

from gcnbench.fused.kernels.cpu.sparse import Sparse
from gcnbench.fused.kernels.cpu.steps.activation import NONE, activate
from gcnbench.fused.kernels.cpu.steps.dropout import Dropout, drop_entries
from gcnbench.fused.kernels.cpu.steps.elementwise import combine, pad
from gcnbench.fused.kernels.cpu.steps.gather import gather
from gcnbench.fused.kernels.cpu.steps.tiles import (
    NO_ROWS,
    NOTHING,
    Rows,
    lanes_of,
    padded,
    per_node,
    spread,
)
from gcnbench.fused.tiled.masks import applied, dense_mask, unchanged
from gcnbench.fused.tiled.nonzeros import Marked
from gcnbench.fused.tiled.operands import Operand, dense_operand, in_pairs
from gcnbench.fused.tiled.parameters import Weight
from gcnbench.fused.tiled.program import Program, schedule_of
from gcnbench.fused.workspace import Workspace


def padded_features(features: np.ndarray, space: Workspace, setup: Program, marked: bool) -> Rows:
    width = padded(features.shape[1])
    out = setup.take(spread(width) if marked else width).columns(0, width)
    setup.add(pad, per_node(space.adopt(np.ascontiguousarray(features))), out)
    setup.run()
    return out


class DenseFeatures:
    """`marked` says that enough are 0 for the products to skip them."""

    def __init__(self, x: Rows, width: int, dropout: Dropout, marked: bool = False) -> None:
        self.x, self.width, self.dropout, self.marked = x, width, dropout, marked

    def operand(self, program: Program) -> Operand:
        return program.once(self, lambda: self._operand(program, self._dropped(program)))

    def _operand(self, program: Program, x: Rows) -> Operand:
        if self.marked and not in_pairs(program):
            return Marked(program, program.as_type(x, np.float32))
        return dense_operand(program, x)

    def _dropped(self, program: Program) -> Rows:
        if not applied(self.dropout, program).threshold:
            return self.x
        out = program.tile(self.x.width)
        program.add(activate, self.x, unchanged(out.width), NONE, self.dropout, out)
        return out

    def mask(self, scratch: Program, order: np.ndarray) -> np.ndarray:
        return dense_mask(scratch, self.dropout, self.width, order)


class SparseFeatures:
    """Dropout acts on the stored values. One thread sums the gradient of a feature's weights."""

    def __init__(
        self, features: sp.csr_array, space: Workspace, dropout: Dropout, backward: bool = True
    ) -> None:
        rows, self.dropout = features[space.order], dropout
        self.by_node = _sparse(rows)
        self.dropped = [self.by_node]
        if backward:
            self.by_feature = _sparse(rows.T.tocsr())
            self.dropped.append(self.by_feature)
            self.over_features = schedule_of(self.by_feature.indptr, space.threads)
        if dropout.threshold:
            self.dropped = [m._replace(values=np.empty_like(rows.data)) for m in self.dropped]

    def operand(self, program: Program) -> Operand:
        return program.once(self, lambda: _SparseOperand(program, self))

    def mask(self, scratch: Program, order: np.ndarray) -> np.ndarray:
        ones = np.ones(len(self.by_node.indices), np.float32)
        scratch.add(drop_entries, self.by_node._replace(values=ones), ones, self.dropout, False)
        scratch.run()
        return ones[np.argsort(np.repeat(order, np.diff(self.by_node.indptr)), kind="stable")] != 0


class _SparseOperand:
    def __init__(self, program: Program, features: SparseFeatures) -> None:
        self.program, self.features = program, features
        self.drops = bool(applied(features.dropout, program).threshold)

    @functools.cached_property
    def _by_node(self) -> Sparse:
        matrix, dropped = self.features.by_node, self.features.dropped[0]
        if not self.drops:
            return matrix
        self.program.add(drop_entries, dropped, matrix.values, self.features.dropout, False)
        return dropped

    def multiply(self, weight: Weight, out: Rows, add: bool) -> None:
        product = self.program.tile(out.width) if add else out
        _add_product(self.program, self._by_node, weight.matrix, product)
        if add:
            self.program.add(combine, product, out, NOTHING, NOTHING, out)

    def add_gradient(self, weight: Weight, gradient: Rows) -> None:
        stored = self.program.copy(gradient, self.program.take(gradient.width))
        self.program.add_last(lambda: self._sum_by_feature(weight, stored))

    def _sum_by_feature(self, weight: Weight, gradient: Rows) -> None:
        features, matrix = self.features, self.features.dropped[1]
        if self.drops:
            values = features.by_feature.values
            self.program.add(drop_entries, matrix, values, features.dropout, True)
        _add_product(
            self.program, matrix, gradient, per_node(weight.partials[0]).columns(0, weight.width)
        )
        self.program.barrier(features.over_features)


def _add_product(program: Program, matrix: Sparse, x: Rows, out: Rows) -> None:
    program.add(gather, matrix, x, NO_ROWS, 0.0, NOTHING, out, lanes_of(out.width))


def _sparse(matrix: sp.csr_array) -> Sparse:
    indptr, indices = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
    return Sparse(indptr, indices, matrix.data, False)
