"""A program that runs once, and whose rows come from and go to arrays of any width."""

import numpy as np
from numpy.typing import DTypeLike

from gcnbench.base.arrays import aligned_empty
from gcnbench.fused.kernels.cpu.steps.dropout import NO_DROPOUT, Dropout
from gcnbench.fused.kernels.cpu.steps.elementwise import pad, unpad
from gcnbench.fused.kernels.cpu.steps.tiles import Rows, padded, per_node
from gcnbench.fused.tiled.adjacency import Adjacency
from gcnbench.fused.tiled.masks import dropout_of
from gcnbench.fused.tiled.nonzeros import Marked, worth_marking
from gcnbench.fused.tiled.operands import Operand, dense_operand, in_pairs
from gcnbench.fused.tiled.parameters import ColumnSums, Weight
from gcnbench.fused.tiled.program import Pool, Program, schedule_of

SAMPLED_ROWS = 64

Gradients = dict[str, np.ndarray]


class Call(Program):
    def __init__(
        self, nodes: int, threads: int, storage: DTypeLike, graph: Adjacency | None = None
    ) -> None:
        indptr = graph.whole.indptr if graph else np.zeros(nodes + 1, np.int64)
        panel = graph.panel(np.dtype(storage).itemsize) if graph else None
        # Zeroing the tables would be one more pass over each, on one thread.
        super().__init__(schedule_of(indptr, threads), storage, panel, Pool(aligned_empty), True)

    def read(self, array: np.ndarray) -> Rows:
        """A new tile, which later steps may overwrite."""
        tile = self.tile(padded(array.shape[1]))
        self.add(pad, per_node(array), tile)
        return tile

    def operand(self, array: np.ndarray) -> Operand:
        """A layer's input. Where ReLU and dropout have left enough zeros, products skip them."""

        def make() -> Operand:
            sample = array[:: len(array) // SAMPLED_ROWS + 1]
            sparse = worth_marking(np.count_nonzero(sample) / sample.size) and not in_pairs(self)
            return (Marked if sparse else dense_operand)(self, self.read(array))

        return self.once(id(array), make)

    def write(self, tile: Rows, width: int, dtype: DTypeLike) -> np.ndarray:
        """The array is filled when the program runs."""
        out = aligned_empty(self.nodes, width, dtype=dtype)
        self.add(unpad, tile, per_node(out))
        return out

    def weight(self, array: np.ndarray) -> Weight:
        """From torch's outputs x inputs, or from a vector."""
        return Weight(array.T, self.threads)

    def add_bias(self, tile: Rows, bias: np.ndarray | None) -> Rows:
        return tile if bias is None else self.copy(tile, tile, bias=self.weight(bias).vector)

    def column_sums(self, tile: Rows, width: int) -> np.ndarray:
        """The array is filled when the program runs."""
        sums, out = ColumnSums(self, tile, tile), np.empty(width, np.float32)
        self.after_pass(lambda: np.copyto(out, sums.collect()[0, :width]))
        return out

    def pass_back(self, terms: list[tuple[Weight, Rows]], x: np.ndarray) -> np.ndarray:
        """The gradient of x, from each weight that multiplied it and that product's gradient."""
        total = self.tile(padded(x.shape[1]))
        for number, (weight, gradient) in enumerate(terms):
            dense_operand(self, gradient).pass_back(weight, gradient, total, number > 0)
        return self.write(total, x.shape[1], x.dtype)


def widened(array: np.ndarray) -> np.ndarray:
    """As float32."""
    return (array.astype(np.uint32) << 16).view(np.float32) if array.dtype == np.uint16 else array


def narrowed(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """From float32, to the nearest."""
    if dtype != np.uint16:
        return array
    return ((array.view(np.uint32) + 0x8000) >> 16).astype(np.uint16)


def dropout(rate: float, keys: np.ndarray | None) -> Dropout:
    return NO_DROPOUT if keys is None else dropout_of(rate, keys.astype(np.uint32))
