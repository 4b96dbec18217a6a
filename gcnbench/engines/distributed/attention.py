"""Attention over edges whose senders may be on other ranks.

A rank keeps the scores of its own nodes' edges, so the softmax needs no exchange. It keeps no
other rank's rows, and the backward pass fetches them again.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from gcnbench.engines.distributed.blocks import Block, Blocks, cut
from gcnbench.engines.distributed.group import TorchProcessGroup
from gcnbench.graphs.graph import Graph, csr
from gcnbench.models.matrices import entry_rows
from gcnbench.models.torch_parts.edges import Edges
from gcnbench.models.torch_parts.sparse import with_values
from gcnbench.training.autograd.tuned_backend import TunedBackend


class BlockEdges(Edges):
    """The edges are in the order of their receivers, as in one process, and each node has a loop.

    The values of a block, and of its transpose, are the places of its entries among the edges.
    """

    def __init__(self, group: TorchProcessGroup, backend: TunedBackend, graph: Graph) -> None:
        own, nodes = group.span(graph.nodes)
        numbers = np.arange(own.start, own.stop, dtype=np.int32)
        matrix = csr(np.ones(graph.nodes, bool), numbers, np.arange(graph.nodes + 1), nodes)
        matrix += csr(np.ones(len(graph.indices), bool), graph.indices, graph.indptr, nodes)
        self.nodes, self.receivers = graph.nodes, backend.tensor(entry_rows(matrix))
        self.kernel, self.blocks = backend.kernel, Blocks(group)
        self.rounds = [(group.rank, group.rank), *group.rounds()]
        self.transposes: list[Tensor] = []
        for rows, block in cut(group, Graph(matrix.indptr, matrix.indices)):
            self.blocks.append(Block(backend.tensor(rows), backend.csr(block)))
            if not backend.inference:
                self.transposes.append(backend.csr(block.T.tocsr()))

    def at_senders(self, per_node: Tensor) -> Tensor:
        return _AtSenders.apply(self, per_node)

    def aggregate(self, attention: Tensor, z: Tensor) -> Tensor:
        return _WeightedSum.apply(self, attention, z)

    def products(self, block: Tensor, attention: Tensor, z: Tensor) -> Tensor:
        """For each head, the block with its edges' attention, times the head's part of z."""
        out = z.new_empty(block.shape[0], *z.shape[1:])
        for head, own in enumerate(attention.index_select(0, block.values()).T):
            out[:, head] = self.kernel(with_values(block, own), z[:, head].contiguous())
        return out


def _dots(block: Tensor, by_column: Tensor, by_row: Tensor) -> Tensor:
    """For each entry and head, the dot product of its column's vector and its row's."""
    out = by_row.new_empty(len(block.values()), by_row.shape[1])
    pattern = with_values(block, out.new_zeros(len(out)))
    for head in range(out.shape[1] if len(out) else 0):
        pair = by_row[:, head].contiguous(), by_column[:, head].contiguous().T
        out[:, head] = torch.sparse.sampled_addmm(pattern, *pair, beta=0).values()
    return out


class _AtSenders(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, edges: BlockEdges, per_node: Tensor) -> Tensor:
        context.edges, blocks = edges, edges.blocks
        out = per_node.new_empty(len(edges.receivers), per_node.shape[1])
        for target, source in edges.rounds:
            block = blocks[source].matrix
            found = blocks.fetch(per_node, target, source).index_select(0, block.col_indices())
            out.index_copy_(0, block.values(), found)
        return out

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        edges, (per_edge,) = context.edges, gradients
        per_node = per_edge.new_zeros(edges.nodes, per_edge.shape[1])
        for target, source in edges.rounds:
            transposed = edges.transposes[source]
            offsets, terms = (
                transposed.crow_indices(),
                per_edge.index_select(0, transposed.values()),
            )
            if len(terms):
                terms = torch.segment_reduce(terms, "sum", offsets=offsets, unsafe=True)
            edges.blocks.give_back(per_node, terms, target, source)
        return None, per_node


class _WeightedSum(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, edges: BlockEdges, attention: Tensor, z: Tensor) -> Tensor:
        context.edges, blocks = edges, edges.blocks
        context.save_for_backward(attention, z)
        out = z.new_zeros(len(z), z.shape[1] * z.shape[2])
        for target, source in edges.rounds:
            rows, block = blocks[source]
            out.view(z.shape).index_add_(
                0, rows, edges.products(block, attention, blocks.fetch(z, target, source))
            )
        return out

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, Tensor, Tensor]:
        edges, blocks, (attention, z) = context.edges, context.edges.blocks, context.saved_tensors
        gradient = gradients[0].unflatten(1, z.shape[1:])
        to_attention, to_z = attention.new_empty(attention.shape), z.new_zeros(z.shape)
        for target, source in edges.rounds:
            rows, block = blocks[source]
            change = _dots(block, blocks.fetch(z, target, source), _some(gradient, rows))
            to_attention.index_copy_(0, block.values(), change)
            terms = edges.products(edges.transposes[source], attention, _some(gradient, rows))
            blocks.give_back(to_z, terms, target, source)
            del change, terms
        return None, to_attention, to_z


def _some(x: Tensor, rows: Tensor) -> Tensor:
    return x if len(rows) == len(x) else x.index_select(0, rows)
