"""Numbered edges to a simple undirected graph: the last step of every reader."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from gcnbench.base.errors import UsageError
from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.disk_array import pieces_of
from gcnbench.graphs.graph import Graph
from gcnbench.graphs.mirror import mirrored
from gcnbench.graphs.readers.source import Source, counted
from gcnbench.graphs.readers.weights import checked_weights, merge_weights, note_unused_weights
from gcnbench.graphs.sizes import MAX_NODES
from gcnbench.graphs.sorting import sorted_stream
from gcnbench.graphs.spool import Spool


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


class Triangle:
    """The distinct edges, as `mirrored` takes them, from pieces of the sources and the targets."""

    def __init__(self, source: Source, nodes: int, ends: Iterable[Any]) -> None:
        self.source, self.nodes, self.entries = source, nodes, Spool()
        self.listed, self.directed, self.looped = 0, 0, np.zeros(nodes, bool)
        last = -1
        for keys in sorted_stream(self._keys(*piece) for piece in ends):
            entries = (keys >> np.uint64(1)).view(np.int64)
            self.entries.append(entries[np.diff(entries, prepend=last) != 0])
            self.directed, last = self.directed + len(keys), entries[-1]
        self.self_loops = int(np.count_nonzero(self.looped))
        if self.self_loops:
            source.note(f"Dropped {counted(self.self_loops, 'self-loop')}.")

    def _keys(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The entry, and then one bit for the direction."""
        kept = sources != targets
        self.looped[sources[~kept]] = True
        high, low = (own(sources, targets).astype(np.int64) for own in (np.maximum, np.minimum))
        keys = (high << 33 | low << 1 | (sources < targets))[kept]
        self.listed += len(keys)
        return keys.view(np.uint64)

    def dataset(self, ids: Any, undirected: bool, weights: sp.csr_array | None = None) -> Dataset:
        source, distinct = self.source, len(self.entries)
        if repeats := self.listed - distinct:
            source.note(f"Merged {counted(repeats, 'repeated or reversed edge')}.")
        if weights is None:
            graph = mirrored(self.nodes, distinct, self.entries.__iter__, source.options.weighted)
        else:
            weights.eliminate_zeros()
            graph = Graph.from_triangle(weights, weighted=True)
        if zeros := distinct - graph.edges:
            source.note(f"Dropped {counted(zeros, 'edge')} of weight 0.")
        if source.needs_edges and not graph.edges:
            rest = " but self-loops or edges of weight 0" * bool(distinct or self.self_loops)
            raise source.error(f"it holds no edges{rest}")
        one_way = not undirected and self.directed < 2 * distinct
        return Dataset(
            graph, self_loops=self.self_loops, notes=source.notes, one_way=one_way, node_ids=ids
        )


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
    weights = checked_weights(source, edges)
    ends = zip(pieces_of(edges.sources), pieces_of(edges.targets), strict=True)
    triangle, merged = Triangle(source, nodes, ends), None
    if weights is not None and triangle.listed:
        merged = merge_weights(source, edges, weights, nodes)
    return triangle.dataset(edges.ids, edges.undirected, merged)


def from_pieces(source: Source, ids: Any, ends: Iterable[np.ndarray]) -> Dataset:
    """`assemble` for edges without weights that come in pieces, each 2 x E."""
    return Triangle(source, len(ids), ends).dataset(ids, undirected=False)
