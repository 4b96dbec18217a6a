"""What all engines on torch share: the model's module, the loss, Adam and the training step."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn
from torch.nn import functional

from gcnbench.base.errors import Unsupported
from gcnbench.engines.minibatch import MiniBatches
from gcnbench.engines.torch_backend import Backend
from gcnbench.models.modules.network import Network, build_network
from gcnbench.models.sampled import Sampled
from gcnbench.models.torch_parts.dropout import DropEdge, Dropout
from gcnbench.training.engine import Lap
from gcnbench.training.problem import Problem

PRECISIONS = "float32", "bfloat16"  # what the shared modules can train in


class TorchBase:
    """A subclass either defines `propagate`, for the plain GCN, or brings a backend, for all.

    A new attribute has to be private: users' subclasses have their own, such as `adjacency`.
    """

    fused_adam = False

    def __init__(
        self, problem: Problem, backend: Backend | None = None, *, compile: bool = False
    ) -> None:
        own_product = backend is None or type(self).propagate is not TorchBase.propagate
        if own_product:
            problem.require_gcn("this engine")
        _refuse_what_cannot_run(problem, own_product, compile)
        torch.set_num_threads(problem.threads)
        # `torch.manual_seed` also seeds every GPU, whose state a caller of `fit` would lose.
        (torch.default_generator if problem.device == "cpu" else torch).manual_seed(problem.seed)
        self._backend = backend or Backend(problem.device)
        self._backend.dtype = getattr(torch, problem.precision)
        self._backend.inference = problem.inference
        self.device, self.nodes = self._backend.device, problem.graph.nodes
        mask = np.zeros_like(problem.train_mask) if problem.inference else problem.train_mask
        self.train_nodes = None if mask.all() else self.tensor(np.flatnonzero(mask))
        self.labels = self.tensor(problem.labels[mask]).long()

        model, self._network = problem.model, self._make_network(problem)
        self._network.train(not problem.inference).inference = problem.inference
        self._batches: MiniBatches | None = None
        if isinstance(model, Sampled):
            self._batches = MiniBatches(self._network, self._backend, model, problem)
        else:
            self.__matrix: Any = backend and backend.adjacency(problem.graph, model.propagation)
            self.__adjacency = _Product(self.propagate) if own_product else self.__matrix
            features = self._backend.features(problem.features, self.nodes)
            features = self._network.precompute(features, self.__matrix)
            self.features = self._backend.tune(self._network, features, self.__matrix)
            self.__training = self.__adjacency
            if not (own_product or problem.inference):
                self.__training = self._backend.training_adjacency(
                    self._network, self.features, self.__matrix, self.train_nodes
                )
            if isinstance(self.__training, list):  # training gives no other rows
                self.train_nodes = None
        self.parameters = list(self._network.parameters())
        self.optimiser = self.make_optimiser(problem)  # it has no state before its first step
        self.masks: list[Any] = []
        for module in self._network.modules() if problem.checking else ():
            if isinstance(module, Dropout | DropEdge):
                module.masks = self.masks
        self.__compiled = self._compile() if compile else None
        self._name_the_path(compile)

    def _make_network(self, problem: Problem) -> Network:
        """The module to train, with its parameters in the order of `problem.weights`."""
        weights = dict(zip(problem.names, map(self.tensor, problem.weights), strict=True))
        return build_network(problem.model, weights, problem.dropout)

    def _compile(self) -> Callable[[], Tensor]:
        from gcnbench.engines.torch_compile import compiled_loss, compiled_pass  # needs torch 2.4

        if self._backend.inference:
            return compiled_pass(self._call_network, self._network, self.features, self.__adjacency)

        def loss(features: Any, adjacency: Any) -> Tensor:
            return self.loss(self._call_network(features, adjacency))

        return compiled_loss(loss, self._network, self.features, self.__training)

    def _name_the_path(self, compiled: bool) -> None:
        """Add to `implementation`. Where that is a property, it reads `_path` itself."""
        self._path = ["compiled"] if compiled else []
        if self._backend.dtype == torch.bfloat16:
            native = self._backend.has_bfloat16_instructions()
            self._path.append(f"{'native' if native else 'emulated'} bfloat16")
        if self._path and not isinstance(getattr(type(self), "implementation", None), property):
            name = getattr(self, "implementation", "torch")
            vars(self)["implementation"] = ", ".join([name, *self._path])

    def make_optimiser(self, problem: Problem, **adam_options: Any) -> torch.optim.Adam:
        # torch 2.3 and older have no fused Adam on the CPU.
        fused = self.fused_adam and (self.device.type == "cuda" or torch.__version__ >= "2.4")
        by_decay: dict[float, list[Tensor]] = {}
        for parameter, decay in zip(self.parameters, problem.decays(), strict=True):
            by_decay.setdefault(decay, []).append(parameter)
        groups = [{"params": own, "weight_decay": decay} for decay, own in by_decay.items()]
        return torch.optim.Adam(groups, problem.lr, fused=fused or None, **adam_options)

    def propagate(self, x: Tensor) -> Tensor:
        """Â x"""
        if self.__matrix is None:
            raise NotImplementedError(f"{type(self).__name__} has to define propagate(x)")
        return self.__matrix @ x

    def tensor(self, array: np.ndarray) -> Tensor:
        return self._backend.tensor(array)

    def sparse_tensor(self, matrix: sp.csr_array, index: Any = np.int64) -> Tensor:
        return self._backend.csr(matrix, index)

    def forward(self) -> Tensor:
        if self._batches:
            return self._batches.logits()
        adjacency = self.__training if self._network.training else self.__adjacency
        return self._call_network(self.features, adjacency)

    def _call_network(self, features: Any, adjacency: Any) -> Tensor:
        with self._backend.autocast():
            return self._network(features, adjacency)

    def loss(self, logits: Tensor) -> Tensor:
        """Of the rows `train_nodes`, or of all rows if that is None."""
        if self.train_nodes is not None:
            logits = logits[self.train_nodes]
        return functional.cross_entropy(logits.float(), self.labels)

    def epoch(self, lap: Lap) -> Tensor:
        self.masks.clear()
        if self._batches:
            return self._sampled_epoch(self._batches)
        self.optimiser.zero_grad()
        loss = self.__compiled() if self.__compiled else self.loss(self.forward())
        lap("forward")
        loss.backward()
        lap("backward")
        self.optimiser.step()
        lap("step")
        return loss.detach()

    def _sampled_epoch(self, batches: MiniBatches) -> Tensor:
        total, self.train_nodes = 0.0, None  # a batch has logits for its training nodes alone
        for logits, labels in batches.epoch():
            self.labels = labels
            loss = self.loss(logits)
            self.optimiser.zero_grad()
            loss.backward()
            self.optimiser.step()
            total += loss.item() * len(logits)
        return torch.tensor(total / len(batches.train_nodes), dtype=torch.float64)

    def step(self, lap: Lap) -> float:
        return self.epoch(lap).item()

    def infer(self) -> Tensor:
        return self._forward_pass()

    def _forward_pass(self) -> Tensor:
        with torch.no_grad():
            return self.__compiled() if self.__compiled else self.forward()

    def weights(self) -> list[np.ndarray]:
        return [weight.numpy(force=True) for weight in self.parameters]

    def running_statistics(self) -> list[tuple[np.ndarray, np.ndarray]]:
        norms: list[Any] = [m for m in self._network.modules() if isinstance(m, nn.BatchNorm1d)]
        return [(n.running_mean.numpy(force=True), n.running_var.numpy(force=True)) for n in norms]

    def first_moments(self) -> list[np.ndarray]:
        return [self.optimiser.state[w]["exp_avg"].numpy(force=True) for w in self.parameters]

    def dropout_masks(self) -> list[np.ndarray]:
        return [torch.as_tensor(mask).numpy(force=True) for mask in self.masks]

    def logits(self) -> np.ndarray:
        self._network.eval()
        with torch.no_grad():
            logits = self.forward()
        self._network.train(not self._backend.inference)
        return logits.float().numpy(force=True)


@dataclass
class _Product:
    multiply: Callable[[Tensor], Tensor]

    def __matmul__(self, x: Tensor) -> Tensor:
        return self.multiply(x)


def _refuse_what_cannot_run(problem: Problem, own_product: bool, compile: bool) -> None:
    if own_product and problem.precision != "float32":
        raise Unsupported(
            f"precision={problem.precision}: this engine's own product is in float32; use "
            "engine=torch or fused"
        )
    if compile and torch.__version__ < "2.4":
        raise Unsupported(f"engine.compile=true needs torch 2.4, and this is {torch.__version__}")
    if compile and own_product:
        raise Unsupported("engine.compile=true: an engine with its own propagate is not compiled")
    if compile and isinstance(problem.model, Sampled):
        raise Unsupported(
            "engine.compile=true: each mini-batch has other shapes; use a full-batch model"
        )
