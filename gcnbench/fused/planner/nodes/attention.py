"""Aggregation by attention: see `kernels.cpu.steps.attention`."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gcnbench.fused.kernels.cpu.compiling import Static
from gcnbench.fused.kernels.cpu.steps import attention as steps
from gcnbench.fused.kernels.cpu.steps.tiles import NO_ROWS, NOTHING, Rows, padded
from gcnbench.fused.planner.nodes.pointwise import add_dropout
from gcnbench.fused.planner.scheduler import Node, Scheduler
from gcnbench.fused.planner.symbols import Array, Derived, Given
from gcnbench.fused.planner.weights import weight_of
from gcnbench.models.operations import Attend


class _Sent(NamedTuple):
    messages: Rows
    scores: Any


def heads_of(attend: Attend) -> steps.Heads:
    heads, width = attend.sending.shape
    return steps.Heads(*map(Static, (heads, width, heads * width, heads * steps.FIELDS)))


def _send(s: Scheduler, attend: Attend, z: Node) -> _Sent:
    """Keep the messages and their scores, and end the pass."""
    if attend.sending in s.made:
        return s.made[attend.sending]
    tile, heads = s.tile(z), heads_of(attend)
    if (mask := attend.masks[0]) is None:
        (messages,) = s.send(z).panels
    else:
        messages = add_dropout(s, tile, mask, s.table(f"dropped {z.name}", tile.width))
    sending = s.table(f"scores of {attend.name}", heads.number, np.float32).data
    records = s.table(f"scores of {attend.name}", heads.record, np.float32).data
    if s.resumes:
        records = Array(
            "records", (s.sizes.nodes, heads.record), contents=Derived(np.copy, Given("kept"))
        )
    s.for_backward.append(Derived(lambda own, n: own[: n * heads.record], records, s.held.nodes))
    vectors = [weight_of(s.held, own).vector for own in (attend.sending, attend.receiving)]
    bias = weight_of(s.held, attend.bias).vector if attend.bias else NOTHING
    s.add(steps.score, tile, *vectors, bias, scores := steps.Scores(sending, records), heads)
    s.barrier()
    s.made[attend.sending] = _Sent(messages, scores)
    return s.made[attend.sending]


@dataclass(frozen=True, eq=False)
class Attention(Node):
    attend: Attend

    local = ()

    def prepare(self, s: Scheduler) -> None:
        _send(s, self.attend, *self.inputs)

    def make(self, s: Scheduler) -> Rows:
        attend, out = self.attend, s.scratch(padded(self.width))
        (z, scores), dropout = s.made[attend.sending], s.held.dropout(attend.masks[1])
        edges = s.held.edges(s.sizes.part(attend.for_loss, False))
        s.add(steps.attend, edges, z, scores, dropout, out, heads_of(attend), gathers=[z, scores])
        return out


@dataclass(frozen=True, eq=False)
class AttentionGradient(Node):
    """Of the second input, from that of the result. It adds the parameters' too."""

    attend: Attend

    local = ()

    def prepare(self, s: Scheduler) -> None:
        attend, heads = self.attend, heads_of(self.attend)
        z, scores = _send(s, attend, self.inputs[1])
        (sent,) = s.send(self.inputs[0]).panels
        to_receiving = s.table(f"gradient of the scores of {attend.name}", heads.number, np.float32)
        edges = s.held.edges(s.sizes.part(attend.for_loss, False))
        state = scores, s.held.dropout(attend.masks[1])
        s.add(
            steps.receivers_backward,
            edges,
            z,
            sent,
            *state,
            to_receiving,
            heads,
            gathers=[z, scores],
        )
        s.barrier()
        s.made[self] = sent, to_receiving

    def make(self, s: Scheduler) -> Rows:
        attend, heads, held = self.attend, heads_of(self.attend), s.held
        (z, scores), (g, to_receiving) = s.made[attend.sending], s.made[self]
        to_sending, to_z = s.scratch(int(heads.number)), s.scratch(padded(self.width))
        edges = held.edges(s.sizes.part(attend.for_loss, True), transposed=True)
        state = scores, held.dropout(attend.masks[1])
        s.add(
            steps.senders_backward,
            edges,
            z,
            g,
            *state,
            to_sending,
            to_z,
            heads,
            gathers=[g, scores],
        )
        if attend.masks[0] is not None:
            add_dropout(s, to_z, attend.masks[0], to_z)
            z = s.tile(self.inputs[1])
        to_bias = weight_of(held, attend.bias).gradient if attend.bias else NO_ROWS
        for vector, to_score, bias in (
            (weight_of(held, attend.sending), to_sending, to_bias),
            (weight_of(held, attend.receiving), to_receiving, NO_ROWS),
        ):
            s.add(
                steps.score_backward, z, vector.vector, to_score, to_z, vector.gradient, bias, heads
            )
        return to_z
