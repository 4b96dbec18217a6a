"""The forward pass alone. A hidden layer goes from tile to tile, and is stored only if the next
layer reads it again after its gather."""

import numpy as np

from gcnbench.base.arrays import aligned_zeros
from gcnbench.fused.forward_pass import ForwardPass
from gcnbench.fused.kernels.cpu.steps.elementwise import unpad
from gcnbench.fused.kernels.cpu.steps.tiles import per_node
from gcnbench.fused.tiled.assembly import Assembly
from gcnbench.fused.tiled.program import Program
from gcnbench.training.problem import Problem


class TiledInference(ForwardPass):
    def __init__(self, problem: Problem) -> None:
        parts = Assembly(problem)
        program, space = parts.program(), parts.space
        first, *later = [*(activation.layer for activation in parts.activations), parts.output]
        z = first.forward(program)
        for activation, layer in zip(parts.activations, later, strict=True):
            z = activation.feed(program, z, layer)
        logits = aligned_zeros(space.nodes, parts.classes)
        program.add(unpad, z, per_node(logits))
        program.finish()
        self.details = parts.details(program)
        super().__init__(space, program.calls, logits, _spare(program, logits))


def _spare(program: Program, like: np.ndarray) -> np.ndarray:
    """In a table of the program's, if one is large enough: every pass writes them anew."""
    for table in (array[: program.nodes] for array in program.pool.arrays if array.ndim == 2):
        if table.nbytes >= like.nbytes:
            return np.ndarray(like.shape, like.dtype, table)
    return aligned_zeros(*like.shape)
