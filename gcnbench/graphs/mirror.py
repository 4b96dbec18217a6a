"""A graph from the stream of its lower triangle. An entry's key is row << 32 | column."""

from collections.abc import Callable

import numpy as np

from gcnbench.base.progress import tracked
from gcnbench.graphs import spool
from gcnbench.graphs.graph import Graph, csr
from gcnbench.graphs.sorting import Pieces, keys_of, merged, sorted_runs
from gcnbench.graphs.spool import Spool


def with_weights(entries: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.column_stack([entries, weights.view(np.int32)])


def mirrored(nodes: int, edges: int, lower: Callable[[], Pieces], weighted: bool) -> Graph:
    """`lower` may be called twice. Its pieces are `with_weights` if the graph is weighted."""
    if 8 * edges <= spool.HELD_BYTES:  # SciPy transposes by counting, which is quicker than sorting
        half = _rows(nodes, edges, lower(), weighted)
        values = np.ones(edges, bool) if half.weights is None else half.weights
        return Graph.from_triangle(csr(values, half.indices, half.indptr, nodes), weighted)
    upper = sorted_runs(map(_transposed, tracked("mirroring the edges", lower(), edges)))
    both = merged([lower(), *map(iter, upper)])
    del upper  # so that each run goes once it is read
    return _rows(nodes, 2 * edges, both, weighted)


def _rows(nodes: int, entries: int, stream: Pieces, weighted: bool) -> Graph:
    indptr, row = np.full(nodes + 1, entries, np.int64), 0
    indices, weights = Spool([np.empty(0, np.int32)]), Spool([np.empty(0, np.float32)])
    for piece in tracked("ordering the rows", stream, entries):
        keys = keys_of(piece)
        rows = np.arange(row, (keys[-1] >> 32) + 1, dtype=np.int64)  # those that begin here
        indptr[row : row + len(rows)] = len(indices) + keys.searchsorted(rows << 32)
        row += len(rows)
        indices.append(keys.astype(np.int32))
        if weighted:
            weights.append(piece[:, 1].astype(np.int32).view(np.float32))
    return Graph(indptr, indices.array(), weights.array() if weighted else None)


def _transposed(piece: np.ndarray) -> np.ndarray:
    keys = keys_of(piece)
    swapped = keys << 32 | keys >> 32
    return swapped if piece.ndim == 1 else np.column_stack([swapped, piece[:, 1]])
