"""Aggregation by attention: see `kernels.cpu.steps.attention`."""

import numpy as np
import scipy.sparse as sp

from gcnbench.base.arrays import aligned_zeros
from gcnbench.fused.kernels.cpu.compiling import Static
from gcnbench.fused.kernels.cpu.sparse import Sparse
from gcnbench.fused.kernels.cpu.steps import attention as steps
from gcnbench.fused.kernels.cpu.steps.dropout import Dropout
from gcnbench.fused.kernels.cpu.steps.tiles import NO_ROWS, NOTHING, Rows
from gcnbench.fused.tiled.adjacency import Adjacency
from gcnbench.fused.tiled.masks import applied
from gcnbench.fused.tiled.parameters import Weight
from gcnbench.fused.tiled.program import Program
from gcnbench.graphs.graph import csr


class Attention:
    """`last` says that only the training nodes' results reach the loss."""

    def __init__(
        self, adjacency: Adjacency, shape: tuple[int, ...], sending: Weight,
        receiving: Weight, bias: Weight | None, dropout: Dropout, last: bool,
    ) -> None:  # fmt: skip
        self.adjacency, self.dropout, self.last = adjacency, dropout, last
        self.sending, self.receiving, self.bias = sending, receiving, bias
        (heads, width), nodes = shape, adjacency.nodes
        self.heads = steps.Heads(*map(Static, (heads, width, heads * width, heads * steps.FIELDS)))
        self.scores = steps.Scores(
            aligned_zeros(nodes * heads), aligned_zeros(nodes * heads * steps.FIELDS)
        )

    def send(self, program: Program, messages: Rows) -> Rows:
        """Keep the messages and their scores, and end the pass."""
        self.z = program.copy(messages, program.take(messages.width))
        vectors = self.sending.vector, self.receiving.vector
        bias = self.bias.vector if self.bias else NOTHING
        program.add(steps.score, messages, *vectors, bias, self.scores, self.heads)
        program.barrier()
        return self.z

    def forward(self, program: Program, messages: Rows) -> Rows:
        z = self.send(program, messages)
        matrix = self.adjacency.matrix("to training" if self.last and program.training else "all")
        out, dropout = program.tile(z.width), applied(self.dropout, program)
        program.add(steps.attend, matrix, z, self.scores, dropout, out, self.heads)
        if not program.training:
            program.release_after_pass(z)
        return out

    def backward(self, program: Program, gradient: Rows) -> Rows:
        z, heads, state = self.z, self.heads, (self.scores, self.dropout)
        self.sent = g = program.copy(gradient, program.take(z.width))
        to_receiving = program.take(int(heads.number), np.float32)
        matrix = self.adjacency.matrix("to training" if self.last else "all")
        program.add(steps.receivers_backward, matrix, z, g, *state, to_receiving, heads)
        program.barrier()
        to_sending, to_z = program.tile(int(heads.number)), program.tile(z.width)
        matrix = self.adjacency.transposed.matrix("from training" if self.last else "all")
        program.add(steps.senders_backward, matrix, z, g, *state, to_sending, to_z, heads)
        for vector, to_score, to_bias in (
            (self.sending, to_sending, self.bias.gradient if self.bias else NO_ROWS),
            (self.receiving, to_receiving, NO_ROWS),
        ):
            gradients = to_z, vector.gradient, to_bias
            program.add(steps.score_backward, z, vector.vector, to_score, *gradients, heads)
        program.release(z)
        program.release(to_receiving)
        program.release_after_pass(g)
        return to_z

    def arrived(self, program: Program) -> Rows:
        return program.copy(self.sent, program.tile(self.sent.width))

    def mask(self, scratch: Program, order: np.ndarray) -> np.ndarray:
        """A row for each entry of A + I, in the problem's own order."""
        indptr, indices, *_ = self.adjacency.whole
        edges = csr(np.ones(len(indices)), indices, indptr, len(order))
        looped = (edges + sp.eye_array(len(order), format="csr")).tocsr()
        matrix = Sparse(
            looped.indptr.astype(np.int64), looped.indices.astype(np.int32), None, False
        )
        gains = np.empty((looped.nnz, self.heads.number), np.float32)
        scratch.add(steps.attention_mask, matrix, self.dropout, gains, self.heads)
        scratch.run()
        receivers = np.repeat(order, np.diff(looped.indptr))
        return gains[np.lexsort((order[looped.indices], receivers))] != 0
