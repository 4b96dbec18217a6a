"""The first layer, for each kind of features. A rank owns some rows of its weights."""

from abc import ABC, abstractmethod
from itertools import pairwise

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from gcnbench.engines.distributed.dropout import Dropout
from gcnbench.engines.distributed.group import TorchProcessGroup
from gcnbench.engines.distributed.halo import Halo
from gcnbench.engines.distributed.propagation import Matrix, Product
from gcnbench.graphs.graph import csr
from gcnbench.training.problem import Problem


class FirstLayer(ABC):
    weights: Tensor
    dropout: Dropout

    def __init__(
        self, group: TorchProcessGroup, problem: Problem, out: Tensor, arriving: Tensor
    ) -> None:
        self.group, self.out, self.arriving = group, out, arriving
        self.weights = group.tensor(problem.weights[0])

    @abstractmethod
    def forward(self, epoch: int | None) -> None:
        """out = dropout(features) @ weights"""

    @abstractmethod
    def backward(self) -> Tensor:
        """The gradient of the own weights, from that of `out`, which is in `arriving`."""


class IdentityInput(FirstLayer):
    """A node's row of the weights is on the node's rank, so nothing is exchanged."""

    def __init__(
        self, group: TorchProcessGroup, problem: Problem, out: Tensor, arriving: Tensor
    ) -> None:
        super().__init__(group, problem, out, arriving)
        self.dropout = Dropout(group, problem, 0, (len(out),))
        self.factors = group.zeros(1 if problem.inference else len(out), 1)

    def forward(self, epoch: int | None) -> None:
        torch.mul(self.weights, self.dropout.apply(self.factors.fill_(1), epoch), out=self.out)

    def backward(self) -> Tensor:
        return self.arriving.mul_(self.factors) if self.dropout.rate else self.arriving


class DenseInput(FirstLayer):
    """Every rank needs all the weights, and takes them from one owner at a time."""

    def __init__(
        self, group: TorchProcessGroup, problem: Problem, out: Tensor, arriving: Tensor
    ) -> None:
        super().__init__(group, problem, out, arriving)
        assert problem.features is not None
        self.features = group.tensor(problem.features)
        self.dropout = Dropout(group, problem, 0, self.features.shape)
        self.dropped = group.zeros(*self.features.shape) if problem.dropout else self.features
        owned = pairwise(group.offsets(len(self.weights)))
        self.by_owner = [self.dropped[:, start:stop] for start, stop in owned]
        self.visitor = group.zeros(max(x.shape[1] for x in self.by_owner), out.shape[1])
        if not problem.inference:
            self.gradient, self.received = (group.zeros(*self.weights.shape) for _ in range(2))

    def forward(self, epoch: int | None) -> None:
        if self.dropout.rate:
            self.dropout.apply(self.dropped.copy_(self.features), epoch)
        torch.mm(self.by_owner[self.group.rank], self.weights, out=self.out)
        for target, source in self.group.rounds():
            x = self.by_owner[source]
            self.group.send_recv(self.weights, target, self.visitor[: x.shape[1]], source)
            self.out.addmm_(x, self.visitor[: x.shape[1]])

    def backward(self) -> Tensor:
        torch.mm(self.by_owner[self.group.rank].T, self.arriving, out=self.gradient)
        for target, source in self.group.rounds():
            x = self.by_owner[target]
            term = torch.mm(x.T, self.arriving, out=self.visitor[: x.shape[1]])
            self.group.send_recv(term, target, self.received, source)
            self.gradient += self.received
        return self.gradient


class SparseInput(FirstLayer):
    """A rank fetches the rows of the weights that its stored values refer to."""

    def __init__(
        self,
        group: TorchProcessGroup,
        problem: Problem,
        out: Tensor,
        arriving: Tensor,
        product: Product,
    ) -> None:
        super().__init__(group, problem, out, arriving)
        x: sp.csr_array = problem.features
        columns, (own, width) = x.indices.astype(np.int32, copy=False), self.weights.shape
        self.halo = Halo(group, own, columns)
        self.table = group.zeros(self.halo.rows, width)
        self.weights, self.spare = self.table[:own].copy_(self.weights), self.weights
        self.dropout = Dropout(group, problem, 0, (x.nnz,))

        def matrix(structure: sp.csr_array, values: Tensor) -> Matrix:
            indptr, indices = structure.indptr.astype(np.int64), structure.indices
            return Matrix(group.tensor(indptr), group.tensor(indices.astype(np.int32)), values)

        self.values = group.tensor(x.data)
        if problem.inference:
            structure = csr(x.data, columns, x.indptr, self.halo.rows)
            self.multiply = product(matrix(structure, self.values), self.table, out)
            return
        numbered = csr(np.arange(x.nnz), columns, x.indptr, self.halo.rows)
        transposed = numbered.T.tocsr()
        self.transposing = group.tensor(transposed.data)
        self.gradients = group.zeros(self.halo.rows, width)
        self.dropped, self.transposed = self.values.clone(), self.values[self.transposing]
        self.multiply = product(matrix(numbered, self.dropped), self.table, out)
        self.multiply_back = product(matrix(transposed, self.transposed), arriving, self.gradients)

    def forward(self, epoch: int | None) -> None:
        if self.dropout.rate:
            self.dropout.apply(self.dropped.copy_(self.values), epoch)
        self.halo.gather(self.table, self.spare)
        self.multiply()

    def backward(self) -> Tensor:
        if self.dropout.rate:
            torch.index_select(self.dropped, 0, self.transposing, out=self.transposed)
        self.multiply_back()
        self.halo.scatter_add(self.gradients, self.spare)
        return self.gradients[: self.halo.own]


def first_layer(
    group: TorchProcessGroup, problem: Problem, out: Tensor, arriving: Tensor, product: Product
) -> FirstLayer:
    if sp.issparse(problem.features):
        return SparseInput(group, problem, out, arriving, product)
    return (IdentityInput if problem.features is None else DenseInput)(
        group, problem, out, arriving
    )
