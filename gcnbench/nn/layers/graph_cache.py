"""The matrices of the last few edge lists, found by their contents.

A tensor's version counter would miss a write through NumPy or `.data`, and a hash costs little
beside the layer. Callers hold the kernels' lock.
"""

import weakref
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import xxhash
from torch import Tensor, UntypedStorage

from gcnbench.fused.operators.graph import DirectedAdjacency, Kind, layer_matrix

MOST_GRAPHS = 8


class _Entry(NamedTuple):
    matrix: DirectedAdjacency
    source: weakref.ref[UntypedStorage]


_entries: dict[Hashable, _Entry] = {}  # the latest used comes last


def matrix_of(
    edge_index: Tensor, edge_weight: Tensor | None, nodes: int, kind: Kind, loop: float,
    threads: int,
) -> DirectedAdjacency:  # fmt: skip
    edges = edge_index.numpy()
    weights = None if edge_weight is None else edge_weight.detach().numpy()
    key = _digest(edges), None if weights is None else _digest(weights), nodes, kind, loop
    if entry := _entries.pop(key, None):
        matrix = entry.matrix
    else:
        # A list that is gone is kept until now, since the next step may make an equal one.
        alive = [item for item in _entries.items() if item[1].source() is not None]
        _entries.clear()
        _entries.update(alive[-(MOST_GRAPHS - 1) :])
        matrix = layer_matrix(edges, weights, nodes, kind, loop, threads)
    _entries[key] = _Entry(matrix, weakref.ref(edge_index.untyped_storage()))
    return matrix


def _digest(array: np.ndarray) -> Hashable:
    by_columns = not array.flags.c_contiguous  # as a transposed list of pairs is
    contents = np.ascontiguousarray(array.T if by_columns else array).reshape(-1)
    return array.dtype, by_columns, xxhash.xxh3_128_digest(contents.data)
