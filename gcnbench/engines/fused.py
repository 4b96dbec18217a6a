"""`engine=fused`: the project's own kernels, and the choice among its implementations."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gcnbench.base.targets import load_target
from gcnbench.fused.kernels import MAX_ATTENTION_WIDTH
from gcnbench.models.gat import GAT
from gcnbench.models.gcn import GCN, PLAIN_GCN
from gcnbench.models.mlp import MLP
from gcnbench.models.sage import Sage
from gcnbench.models.sgc import SGC
from gcnbench.training.engine import Lap
from gcnbench.training.problem import Problem

# In the two-layer shortcut, every neighbour costs hidden x classes additions. Past these sizes,
# gathering whole rows is cheaper. On a GPU a thread holds all classes of its hidden units in
# registers, and a program a whole row.
MAX_CLASSES, MAX_CELLS, MAX_TRITON_HIDDEN = 8, 1024, 128

_FOR_INFERENCE = {  # the others take either mode
    "Numba two-layer": "gcnbench.fused.two_layer:TwoLayerInference",
    "Numba layered": "gcnbench.fused.layered_inference:LayeredInference",
    "Numba tiled": "gcnbench.fused.tiled.inference:TiledInference",
}


class Implementation(NamedTuple):
    name: str  # as results record it
    target: str  # loaded by name, so that a case imports only the libraries that it runs on

    @property
    def on_torch(self) -> bool:
        return not self.name.startswith("Numba")


def choose_implementation(problem: Problem, triton: bool = False) -> Implementation:
    hidden, classes = problem.weights[-1].shape[0], problem.weights[-1].shape[-1]
    featureless = problem.features is None and not problem.dropout
    two_layer = featureless and len(problem.weights) == 2 and classes <= MAX_CLASSES
    if triton:
        two_layer = two_layer and problem.precision == "float32"
        if two_layer and problem.plain_gcn and hidden <= MAX_TRITON_HIDDEN:
            return Implementation("Triton two-layer", "gcnbench.engines.fused_cuda:TritonTwoLayer")
        return Implementation("torch with Triton product", "gcnbench.engines.fused_cuda:on_torch")
    plain = _reduces_to_plain_gcn(problem) and problem.precision == "float32"
    if not plain and _is_tiled(problem):
        return Implementation("Numba tiled", "gcnbench.fused.tiled.network:TiledNetwork")
    if not plain:
        return Implementation("torch with Numba product", "gcnbench.fitting.on_torch:OnTorch")
    if two_layer and hidden * classes <= MAX_CELLS:
        return Implementation("Numba two-layer", "gcnbench.fused.two_layer:TwoLayerNetwork")
    return Implementation("Numba layered", "gcnbench.fused.layered:LayeredNetwork")


def _reduces_to_plain_gcn(problem: Problem) -> bool:
    """`gcnbench.fused.reductions` says how."""
    model = problem.model
    if isinstance(model, GCN):
        return model.self_loop > 0 and replace(model, self_loop=1.0) == PLAIN_GCN
    if type(model) is SGC:
        return model == SGC(hops=model.hops) and problem.features is not None
    return model == MLP()


def _is_tiled(problem: Problem) -> bool:
    model = problem.model
    if type(model) is GCN:
        changes_edges = model.learn_self_loop or model.drop_edge
        return model.inner_dropout and not (changes_edges or model.residual)
    if type(model) is GAT:
        widest = max(weight.shape[-1] for weight in problem.weights)
        return not model.head_dropout and widest <= MAX_ATTENTION_WIDTH
    return type(model) is Sage


class FusedEngine:
    triton = False
    precisions = ("float32", "bfloat16")

    def __init__(self, problem: Problem) -> None:
        if not self.triton:
            problem.require_cpu("fused")
        self.name, target = chosen = choose_implementation(problem, self.triton)
        self.on_torch = chosen.on_torch
        if problem.inference:
            target = _FOR_INFERENCE.get(self.name, target)
        self.network: Any = load_target(target)(problem)
        self.blas_package = getattr(self.network, "blas_package", None)

    @property
    def implementation(self) -> str:
        return ", ".join([self.name, *getattr(self.network, "details", ())])

    def step(self, lap: Lap) -> float:
        return self.network.step(lap)

    def infer(self) -> Any:
        return self.network.infer()

    def weights(self) -> list[np.ndarray]:
        return self.network.weights()

    def running_statistics(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Only for a model with batch norm."""
        return self.network.running_statistics()

    def first_moments(self) -> list[np.ndarray]:
        return self.network.first_moments()

    def dropout_masks(self) -> list[np.ndarray]:
        return self.network.dropout_masks()

    def logits(self) -> np.ndarray:
        return self.network.logits()
