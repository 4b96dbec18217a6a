"""What stands around every model's convolutions: dropout, bias, skip, norm, activation and head."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gcnbench.models.reference.replay import Replay
from gcnbench.models.reference.tape import Value

NORM_EPSILON = 1e-5

Weights = dict[str, Value]  # by the names in `Problem.names`
Forward = Callable[[Replay, Any, Weights], Value]  # from the features to the logits


def convolution_weights(weights: Weights, each: int = 1) -> list[list[Value]]:
    """For each layer, given how many arrays a layer has."""
    own = [weight for name, weight in weights.items() if name.startswith("weight_")]
    return [own[k : k + each] for k in range(0, len(own), each)]


@dataclass
class Layers:
    """A formula starts each layer with `dropped`, and hands its convolution to `finish`."""

    model: Any
    run: Replay
    weights: Weights

    def dropped(self, depth: int, x: Any) -> Any:
        return self.run.dropout(x) if depth or self.model.input_dropout else x

    def finish(self, depth: int, h: Any, z: Value, last: bool, activation: str = "") -> Value:
        """`z` is the convolution of `h`. A mini-batch's targets are the first rows of `h`."""
        if f"bias_{depth}" in self.weights:
            z = z + self.weights[f"bias_{depth}"]
        if last and not self.model.head:
            return z
        if self.model.skip:
            z = z + h[: z.shape[0]] @ self.weights[f"skip_{depth}"]
        if self.model.norm:
            z = self._standardised(depth, z) * self.weights[f"norm_weight_{depth}"]
            z = z + self.weights[f"norm_bias_{depth}"]
        return self._activated(activation or self.model.activation, z)

    def logits(self, x: Value) -> Value:
        if not self.model.head:
            return x
        return self.run.dropout(x) @ self.weights["head"] + self.weights.get("head_bias", 0)

    def _standardised(self, depth: int, z: Value) -> Value:
        batch = self.model.norm == "batch"
        if batch and self.run.running is not None:
            mean, variance = self.run.running[depth]
            return (z - mean) / np.sqrt(variance + NORM_EPSILON)
        axis, rows = 0 if batch else 1, z.shape[0]
        mean = z.mean(axis, keepdims=True)
        centred = z - mean
        variance = (centred * centred).mean(axis, keepdims=True)
        if batch:
            self.run.statistics[depth] = np.vstack([mean.data, variance.data * rows / (rows - 1)])
        return centred / (variance + NORM_EPSILON) ** 0.5

    def _activated(self, name: str, z: Value) -> Value:
        functions = {"relu": self.run.relu, "tanh": Value.tanh, "elu": Value.elu}
        return z if name == "none" else functions[name](z)
