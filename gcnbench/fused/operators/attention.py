"""GAT's layer. The way back makes the messages again, so only a few numbers a node are kept."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from gcnbench.fused.kernels.cpu.steps.dropout import Dropout
from gcnbench.fused.kernels.cpu.steps.tiles import Rows
from gcnbench.fused.operators.call import Call, Gradients, narrowed, widened
from gcnbench.fused.tiled.adjacency import Adjacency
from gcnbench.fused.tiled.attention import Attention
from gcnbench.fused.tiled.parameters import Weight


@dataclass
class AttentionLayer:
    """`sending` and `receiving` are 1 x heads x width. `graph` holds no self-loops."""

    x: np.ndarray
    weight: np.ndarray
    sending: np.ndarray
    receiving: np.ndarray
    bias: np.ndarray | None
    graph: Adjacency
    dropout: Dropout
    storage: DTypeLike
    threads: int

    def _start(self) -> tuple[Call, Attention, Weight, Rows]:
        call = Call(len(self.x), self.threads, self.storage, self.graph)
        sending, receiving = (call.weight(v.reshape(-1)) for v in (self.sending, self.receiving))
        shape, weight = self.sending.shape[1:], call.weight(self.weight)
        attention = Attention(self.graph, shape, sending, receiving, None, self.dropout, False)
        call.operand(self.x).multiply(weight, messages := call.tile(weight.width), False)
        return call, attention, weight, messages

    def forward(self) -> tuple[np.ndarray, np.ndarray]:
        call, attention, _, messages = self._start()
        z = call.add_bias(attention.forward(call, messages), self.bias)
        out = call.write(z, len(self.weight), self.storage)
        call.run()
        return out, attention.scores.records

    def backward(self, gradient: np.ndarray, records: np.ndarray, wanted: set[str]) -> Gradients:
        (call, attention, weight, messages), found = self._start(), {}
        attention.scores.records[:] = records
        attention.send(call, messages)
        arriving = call.read(gradient)
        if "bias" in wanted:
            found["bias"] = call.column_sums(arriving, gradient.shape[1])
        to_messages = attention.backward(call, arriving)
        call.operand(self.x).add_gradient(weight, to_messages)
        if "x" in wanted:
            found["x"] = call.pass_back([(weight, to_messages)], self.x)
        call.run()
        return found | {
            "weight": weight.total_gradient().T,
            "sending": attention.sending.total_gradient(),
            "receiving": attention.receiving.total_gradient(),
        }


@dataclass
class WithCopies:
    """A layer on a graph `without_repeats`, with the results of the original nodes alone.

    A dropout mask goes by an edge's two ends, so repeats would otherwise be dropped together.
    """

    layer: AttentionLayer
    originals: np.ndarray

    def forward(self) -> tuple[np.ndarray, np.ndarray]:
        (out, records), copies = self.layer.forward(), len(self.originals)
        return out[:-copies], records.reshape(len(out), -1)[:-copies].reshape(-1)

    def backward(self, gradient: np.ndarray, records: np.ndarray, wanted: set[str]) -> Gradients:
        nodes, copies = len(gradient), len(self.originals)
        records = records.reshape(nodes, -1)  # a copy's own result is unused, so any will do
        records = np.concatenate([records, records[self.originals]]).reshape(-1)
        found = self.layer.backward(np.pad(gradient, ((0, copies), (0, 0))), records, wanted)
        if "x" in found:
            total = widened(found["x"])
            np.add.at(total, self.originals, total[nodes:].copy())
            found["x"] = narrowed(total[:nodes], self.layer.x.dtype)
        return found
