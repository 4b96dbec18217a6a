"""The GCN's and GraphSAGE's layer."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from gcnbench.fused.kernels.cpu.steps.tiles import NOTHING
from gcnbench.fused.operators.call import Call, Gradients
from gcnbench.fused.tiled.propagation import FixedAggregation, FixedMatrix


@dataclass
class Convolution:
    """matrix @ x @ weight.T + root @ root_weight.T + bias

    A missing matrix or weight is the identity, and a missing `root` is x.
    """

    x: np.ndarray
    weight: np.ndarray | None
    root: np.ndarray | None
    root_weight: np.ndarray | None
    bias: np.ndarray | None
    matrix: FixedMatrix | None
    storage: DTypeLike
    threads: int

    def _call(self) -> Call:
        graph = self.matrix.adjacency if self.matrix else None
        return Call(len(self.x), self.threads, self.storage, graph)

    def forward(self) -> tuple[np.ndarray, np.ndarray]:
        call = self._call()
        if self.weight is None:
            width, z = self.x.shape[1], call.read(self.x)
        else:
            width, weight = len(self.weight), call.weight(self.weight)
            call.operand(self.x).multiply(weight, z := call.tile(weight.width), False)
        if self.matrix:
            z = FixedAggregation(self.matrix, False, False).forward(call, z)
        if self.root_weight is not None:
            root = self.x if self.root is None else self.root
            call.operand(root).multiply(call.weight(self.root_weight), z, True)
        out = call.write(call.add_bias(z, self.bias), width, self.storage)
        call.run()
        return out, NOTHING.copy()

    def backward(self, gradient: np.ndarray, _: np.ndarray, wanted: set[str]) -> Gradients:
        call, found, weights, to_x = self._call(), {}, {}, []
        arriving = direct = call.read(gradient)
        if "bias" in wanted:
            found["bias"] = call.column_sums(direct, gradient.shape[1])
        if self.matrix and wanted & {"x", "weight"}:
            arriving = FixedAggregation(self.matrix, False, False).backward(call, direct)
            if self.root_weight is not None:
                direct = call.read(gradient)
        for name, x, tile in ("weight", None, arriving), ("root_weight", self.root, direct):
            if (array := getattr(self, name)) is None:
                continue
            weight = call.weight(array)
            if name in wanted:
                call.operand(self.x if x is None else x).add_gradient(weight, tile)
                weights[name] = weight
            if x is None:
                to_x.append((weight, tile))
            elif "root" in wanted:
                found["root"] = call.pass_back([(weight, tile)], x)
        if "x" in wanted and self.weight is None:
            found["x"] = call.write(arriving, self.x.shape[1], self.x.dtype)
        elif "x" in wanted:
            found["x"] = call.pass_back(to_x, self.x)
        call.run()
        return found | {name: weight.total_gradient().T for name, weight in weights.items()}
