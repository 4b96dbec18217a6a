"""A norm, an activation and dropout in one. Only their input is kept for the way back."""

from dataclasses import dataclass

import numpy as np

from gcnbench.fused.kernels.cpu.steps.activation import ACTIVATIONS, activate, activate_backward
from gcnbench.fused.kernels.cpu.steps.dropout import Dropout
from gcnbench.fused.kernels.cpu.steps.tiles import NOTHING, Rows, padded
from gcnbench.fused.operators.call import Call, Gradients
from gcnbench.fused.tiled.norms import BatchNorm, LayerNorm, NoNorm


@dataclass
class NormActivation:
    """`norm` is `batch`, `layer` or `none`. `statistics` are fixed means above variances.

    Without them, batch norm measures its own, and `forward` gives those as its second result.
    """

    x: np.ndarray
    gain: np.ndarray
    shift: np.ndarray
    statistics: np.ndarray | None
    norm: str
    function: str
    dropout: Dropout
    threads: int

    def _start(self, statistics: np.ndarray | None) -> tuple[Call, NoNorm]:
        nodes, width = self.x.shape
        call = Call(nodes, self.threads, self.x.dtype)
        if self.norm == "none":
            return call, NoNorm(padded(width))
        gain, shift = call.weight(self.gain), call.weight(self.shift)
        if self.norm == "layer":
            return call, LayerNorm(gain, shift)
        norm = BatchNorm(gain, shift, nodes, frozen=self.statistics is not None)
        if statistics is not None:
            norm.use(*np.pad(statistics.astype(np.float64), ((0, 0), (0, gain.width - width))))
        return call, norm

    def forward(self) -> tuple[np.ndarray, np.ndarray]:
        (call, norm), width = self._start(self.statistics), self.x.shape[1]
        measures = self.norm == "batch" and self.statistics is None
        if measures:
            norm.finish(call, call.read(self.x))
        z = norm.prepare(call, call.read(self.x))
        call.add(activate, z, norm.affine, ACTIVATIONS[self.function], self.dropout, z)
        out = call.write(z, width, self.x.dtype)
        call.run()
        if measures and isinstance(norm, BatchNorm):
            return out, np.array([norm.mean[:width], norm.variance[:width]], np.float32)
        return out, NOTHING.copy()

    def backward(self, gradient: np.ndarray, measured: np.ndarray, _: set[str]) -> Gradients:
        call, norm = self._start(measured if measured.size else self.statistics)

        def kept(_: object) -> Rows:
            return call.once(self.norm, lambda: norm.prepare(call, call.read(self.x)))

        def through_function() -> Rows:
            tile, function = call.read(gradient), ACTIVATIONS[self.function]
            call.add(activate_backward, kept(call), norm.affine, function, self.dropout, tile)
            return tile

        def carry() -> Rows:
            call.barrier()
            return through_function()

        to_x = norm.backward(call, kept, through_function(), carry)
        found = {"x": call.write(to_x, self.x.shape[1], self.x.dtype)}
        call.run()
        if isinstance(norm, BatchNorm | LayerNorm):
            found |= {"gain": norm.gain.total_gradient(), "shift": norm.shift.total_gradient()}
        return found
