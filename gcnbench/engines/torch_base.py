"""What all engines on torch share: features, dropout, the loss and the training step."""

import warnings
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor
from torch.nn import functional

from gcnbench.training.protocol import Lap, Problem

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")


class TorchBase(ABC):
    """A subclass prepares the graph and defines `propagate`; the rest has defaults."""

    fused_adam = False

    def __init__(self, problem: Problem) -> None:
        self.require_model(problem)
        torch.set_num_threads(problem.threads)
        torch.manual_seed(problem.seed)
        self.device = torch.device(problem.device)
        self.rate, self.checking, self.training = problem.dropout, problem.checking, True
        self.masks: list[np.ndarray] = []
        self.features = self.prepare_features(problem.features)
        mask = problem.train_mask
        self.train_nodes = None if mask.all() else self.tensor(np.flatnonzero(mask))
        self.labels = self.tensor(problem.labels[mask]).long()
        self.model, self.nodes = problem.model, problem.graph.nodes
        self.parameters = [torch.nn.Parameter(self.tensor(w)) for w in problem.weights]
        self.optimiser = self.make_optimiser(problem)

    def require_model(self, problem: Problem) -> None:
        problem.require_gcn("this engine")

    def make_optimiser(self, problem: Problem, **adam_options: Any) -> torch.optim.Adam:
        # torch 2.3 and older have no fused Adam on the CPU.
        fused = self.fused_adam and (self.device.type == "cuda" or torch.__version__ >= "2.4")
        by_decay: dict[float, list[Tensor]] = {}
        for parameter, decay in zip(self.parameters, problem.decays(), strict=True):
            by_decay.setdefault(decay, []).append(parameter)
        groups = [{"params": own, "weight_decay": decay} for decay, own in by_decay.items()]
        return torch.optim.Adam(groups, problem.lr, fused=fused or None, **adam_options)

    @abstractmethod
    def propagate(self, x: Tensor) -> Tensor:
        """Â x"""

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def sparse_tensor(self, matrix: sp.csr_array, index: Any = np.int64) -> Tensor:
        return torch.sparse_csr_tensor(
            self.tensor(matrix.indptr.astype(index, copy=False)),
            self.tensor(matrix.indices.astype(index, copy=False)),
            self.tensor(matrix.data),
            size=matrix.shape,
            check_invariants=False,
        )

    def prepare_features(self, features: np.ndarray | sp.csr_array | None) -> Tensor | None:
        if features is None:
            return None
        return self.sparse_tensor(features) if sp.issparse(features) else self.tensor(features)

    def dropout(self, x: Tensor) -> Tensor:
        if not (self.rate and self.training):
            return x
        if self.checking:  # draw the mask that the next call will draw
            with torch.random.fork_rng([self.device] if self.device.type == "cuda" else []):
                self.masks.append(_array(functional.dropout(torch.ones_like(x), self.rate) > 0))
        return functional.dropout(x, self.rate)

    def multiply_features(self, weight: Tensor) -> Tensor:
        """dropout(X) W"""
        return self.multiply_input(self.features, weight)

    def multiply_input(self, x: Tensor | None, weight: Tensor) -> Tensor:
        """dropout(x) W, for x dense, sparse or the identity."""
        dropping = self.rate and self.training
        if x is None:
            return (
                weight * self.dropout(weight.new_ones(len(weight)))[:, None] if dropping else weight
            )
        if x.layout == torch.strided:
            return self.dropout(x) @ weight
        return torch.sparse.mm(with_values(x, self.dropout(x.values())) if dropping else x, weight)

    def multiply(self, hidden: Tensor | None, weight: Tensor, drop: bool = True) -> Tensor:
        if hidden is None:
            return self.multiply_features(weight)
        return (self.dropout(hidden) if drop else hidden) @ weight

    def convolve_features(self, weight: Tensor) -> Tensor:
        return self.propagate(self.multiply_features(weight))

    def convolve(self, hidden: Tensor, weight: Tensor) -> Tensor:
        return self.propagate(self.dropout(hidden) @ weight)

    def relu(self, hidden: Tensor) -> Tensor:
        return torch.relu(hidden)

    def forward(self) -> Tensor:
        return self.model.forward(self, self.parameters)

    def loss(self, logits: Tensor) -> Tensor:
        if self.train_nodes is not None:
            logits = logits[self.train_nodes]
        return functional.cross_entropy(logits, self.labels)

    def epoch(self, lap: Lap) -> Tensor:
        self.masks.clear()
        self.optimiser.zero_grad()
        loss = self.loss(self.forward())
        lap("forward")
        loss.backward()
        lap("backward")
        self.optimiser.step()
        lap("step")
        return loss.detach()

    def step(self, lap: Lap) -> float:
        return self.epoch(lap).item()

    def weights(self) -> list[np.ndarray]:
        return [_array(weight) for weight in self.parameters]

    def first_moments(self) -> list[np.ndarray]:
        return [_array(self.optimiser.state[w]["exp_avg"]) for w in self.parameters]

    def dropout_masks(self) -> list[np.ndarray]:
        return self.masks

    def logits(self) -> np.ndarray:
        self.training = False
        with torch.no_grad():
            logits = self.forward()
        self.training = True
        return _array(logits)


def with_values(matrix: Tensor, values: Tensor) -> Tensor:
    return torch.sparse_csr_tensor(
        matrix.crow_indices(), matrix.col_indices(), values, matrix.shape, check_invariants=False
    )


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy()
