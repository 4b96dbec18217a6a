"""Numbered edges to a simple undirected graph: the last step of every reader."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from gcnbench.base.errors import UsageError
from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.graph import Graph
from gcnbench.graphs.readers.source import Source, counted
from gcnbench.graphs.readers.weights import checked_weights, merge_weights, note_unused_weights
from gcnbench.graphs.sizes import MAX_NODES


@dataclass
class Edges:
    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None = None
    lines: np.ndarray | None = None  # where each one stands in a text file
    undirected: bool = False  # the format says that each one goes both ways
    ids: Any = None  # of the nodes, as in `Dataset.node_ids`
    present: np.ndarray | None = None  # the other rows are no edges, but their nodes count

    def error(self, source: Source, row: int, cause: str) -> UsageError:
        if self.lines is None:
            return source.error(f"edge {row + 1:,}: {cause}")
        return source.error(cause, self.lines[row])


class Pairs:
    """The ends of the edges that are no self-loops, by size."""

    def __init__(self, edges: Edges) -> None:
        self.kept = edges.sources != edges.targets
        self.high = np.maximum(edges.sources, edges.targets)[self.kept]
        self.low = np.minimum(edges.sources, edges.targets)[self.kept]
        self.rising = (edges.sources < edges.targets)[self.kept]

    def pattern(self, nodes: int, rows: np.ndarray | slice = slice(None)) -> sp.csr_array:
        high, low = self.high[rows], self.low[rows]
        return sp.csr_array((np.ones(len(low), bool), (high, low)), shape=(nodes, nodes))


@dataclass
class _DeclaredIds:
    """Each side counts from `base`. They are made on demand, since there may be billions."""

    left: int
    right: int
    base: int

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.concatenate([np.arange(self.left), np.arange(self.right)]) + self.base


def check_size(
    source: Source, size: int, used: int, what: str = "nodes", line: int | None = None
) -> None:
    """Refuse a declared size that the content does not bear out, before anything is allocated."""
    if not 0 <= size <= MAX_NODES:
        raise source.error(f"it declares {size:,} {what}; the most is {MAX_NODES:,}", line)
    if size - used > source.options.max_isolated:
        raise source.error(
            f"it declares {size:,} {what}, but its entries can use at most {used:,}; "
            "if that is right, raise graph.max_isolated",
            line,
        )


def from_matrix(source: Source, shape: tuple[int, int], edges: Edges, base: int = 0) -> Dataset:
    """For formats that declare a size, and number their nodes from `base`."""
    rows, columns = shape
    if rows != columns and not source.options.bipartite:
        raise source.error(
            f"the matrix is {rows:,} x {columns:,}, not square; "
            "if its rows and columns are different nodes, set graph.bipartite=true"
        )
    offset = rows if source.options.bipartite else 0
    check_size(source, offset + columns, 2 * len(edges.sources))
    outside = [
        (int(wrong.argmax()), ends, size)
        for ends, size in ((edges.sources, rows), (edges.targets, columns))
        if (wrong := (ends < base) | (ends >= size + base)).any()
    ]
    if outside:
        row, ends, size = min(outside, key=lambda found: found[0])
        cause = f"node {ends[row]} is outside the declared range, {base} to {size + base - 1}"
        raise edges.error(source, row, cause)
    if offset:
        source.note(f"Read as bipartite, with {rows:,} and {columns:,} nodes on the two sides.")
    sources, targets = edges.sources.astype(np.int32), edges.targets.astype(np.int32)
    sources -= base
    targets += offset - base
    undirected = edges.undirected or source.options.bipartite
    ids = _DeclaredIds(offset, columns, base) if base or offset else None
    edges = replace(edges, sources=sources, targets=targets, undirected=undirected, ids=ids)
    return assemble(source, offset + columns, edges)


def from_sparse(source: Source, matrix: Any) -> Dataset:
    """An adjacency matrix whose indices have been checked."""
    check_size(source, max(matrix.shape), 2 * matrix.size)
    summed = sp.csr_array(matrix, copy=True)
    summed.sum_duplicates()  # which is what they mean to SciPy
    summed.eliminate_zeros()
    entries = summed.tocoo(copy=False)
    if (entries.data != 1).any():
        note_unused_weights(source, "the matrix's values")
    return from_matrix(source, entries.shape, Edges(entries.row, entries.col, entries.data))


def check_indices(matrix: Any) -> None:
    """SciPy's routines trust a compressed matrix, and its own check passes over an empty one."""
    matrix.check_format(full_check=True)
    if (np.diff(matrix.indptr) < 0).any():
        raise ValueError("indptr falls")


def assemble(source: Source, nodes: int, edges: Edges) -> Dataset:
    if edges.present is not None:
        rows = {name: getattr(edges, name) for name in ("sources", "targets", "weights", "lines")}
        edges = replace(edges, **{k: v[edges.present] for k, v in rows.items() if v is not None})
    weights, pairs = checked_weights(source, edges), Pairs(edges)
    if self_loops := len(np.unique(edges.sources[~pairs.kept])):
        source.note(f"Dropped {counted(self_loops, 'self-loop')}.")
    if weights is None or not len(pairs.low):
        triangle = pairs.pattern(nodes)
    else:
        triangle = merge_weights(source, edges, pairs, weights, nodes)
    distinct = triangle.nnz
    if repeats := len(pairs.low) - distinct:
        source.note(f"Merged {counted(repeats, 'repeated or reversed edge')}.")
    one_way = not edges.undirected and (
        repeats < distinct
        or any(pairs.pattern(nodes, way).nnz < distinct for way in (pairs.rising, ~pairs.rising))
    )
    triangle.eliminate_zeros()
    if zeros := distinct - triangle.nnz:
        source.note(f"Dropped {counted(zeros, 'edge')} of weight 0.")
    if source.needs_edges and not triangle.nnz:
        rest = " but self-loops or edges of weight 0" if len(edges.sources) else ""
        raise source.error(f"it holds no edges{rest}")
    graph = Graph.from_triangle(triangle, weights is not None)
    return Dataset(
        graph, self_loops=self_loops, notes=source.notes, one_way=one_way, node_ids=edges.ids
    )
