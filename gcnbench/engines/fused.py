"""Sets the threads and picks the network."""

from typing import Any

import numba
import numpy as np
import scipy.linalg.cython_blas  # noqa: F401  (loads the kernels' BLAS, so that it can be limited)
from threadpoolctl import threadpool_limits

from gcnbench.fused import two_layer
from gcnbench.fused.layered import LayeredNetwork
from gcnbench.fused.reductions import as_plain_gcn, reduces
from gcnbench.fused.workspace import Workspace
from gcnbench.targets import load_target
from gcnbench.training.protocol import Lap, Problem


class FusedEngine:
    blas_package = "scipy"

    def __new__(cls, problem: Problem) -> Any:
        problem.require_cpu("fused")
        if reduces(problem):
            return super().__new__(cls)
        # Loaded by name, so that the other cases never import torch.
        return load_target("gcnbench.engines.fused_torch:FusedTorchEngine")(problem)

    def __init__(self, problem: Problem) -> None:
        numba.set_num_threads(problem.threads)
        problem = as_plain_gcn(problem)
        threadpool_limits(1, "blas")  # every thread of ours calls BLAS on its own tiles
        space = Workspace(problem)
        self.clock = space.clock
        self.network: two_layer.TwoLayerNetwork | LayeredNetwork
        if two_layer.suits(problem):
            self.implementation = "Numba two-layer"
            self.network = two_layer.TwoLayerNetwork(problem, space)
        else:
            self.implementation = "Numba layered"
            self.network = LayeredNetwork(problem, space)

    def step(self, lap: Lap) -> float:
        self.clock[0] += 1
        return self.network.step(lap)

    def weights(self) -> list[np.ndarray]:
        return self.network.weights()

    def first_moments(self) -> list[np.ndarray]:
        return self.network.first_moments()

    def dropout_masks(self) -> list[np.ndarray]:
        return self.network.dropout_masks()

    def logits(self) -> np.ndarray:
        return self.network.logits()
