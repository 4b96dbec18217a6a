"""One weight for each edge, from the values that a source lists."""

from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from gcnbench.graphs.readers.source import Source, counted, shown

if TYPE_CHECKING:
    from gcnbench.graphs.readers.assemble import Edges

NO_WEIGHTS = "the edges have no weights; give some, or set graph.weighted=false"
ROUNDING = 1e-5  # the two directions of an edge may have been computed apart


def edge_weights(source: Source, features: np.ndarray) -> np.ndarray:
    """One value for each edge, of its row of features."""
    width, wanted = features.shape[1], source.options.edge_feature
    if wanted == "mean":
        return features.mean(axis=1)
    if (width > 1 and not wanted) or int(wanted or 1) > width:
        raise source.error(
            f"the edges have {counted(width, 'feature')}; set graph.edge_feature to `mean`, or to "
            f"a number from 1 to {width}"
        )
    return features[:, int(wanted or 1) - 1]


def note_unused_weights(source: Source, values: str) -> None:
    if not source.options.weighted:
        source.note(f"Ignored {values}; graph.weighted=true makes them weights.")


def checked_weights(source: Source, edges: "Edges") -> np.ndarray | None:
    if not source.options.weighted:
        return None
    if edges.weights is None:
        if len(edges.sources):
            raise source.error(NO_WEIGHTS)
        return np.empty(0, np.float32)
    if edges.weights.dtype.kind not in "biuf":
        raise source.error("the weights are not real numbers; set graph.weighted=false")
    with np.errstate(over="ignore", invalid="ignore"):
        weights = edges.weights.astype(np.float32)
    if (wrong := ~np.isfinite(weights) | (weights < 0)).any():
        row = int(wrong.argmax())
        fault = "negative" if weights[row] < 0 else "not a finite float32"
        cause = (
            f"the weight {edges.weights[row]:g} is {fault}; graph.weighted=false ignores weights"
        )
        raise edges.error(source, row, cause)
    return weights


class _Pairs:
    """The ends of the edges that are no self-loops, by size."""

    def __init__(self, edges: "Edges") -> None:
        self.kept = edges.sources != edges.targets
        self.high = np.maximum(edges.sources, edges.targets)[self.kept]
        self.low = np.minimum(edges.sources, edges.targets)[self.kept]
        self.rising = (edges.sources < edges.targets)[self.kept]


def merge_weights(source: Source, edges: "Edges", weights: np.ndarray, nodes: int) -> sp.csr_array:
    """The lower triangle, by the rule of `graph.repeated_edges`."""
    pairs = _Pairs(edges)
    cells = pairs.high.astype(np.int64) * nodes + pairs.low
    order = np.argsort(cells)
    starts = np.flatnonzero(np.diff(cells[order], prepend=-1))
    rows, once, rule = (
        np.flatnonzero(pairs.kept)[order],
        order[starts],
        source.options.repeated_edges,
    )
    weights, counts, rising = weights[rows], np.diff(starts, append=len(rows)), pairs.rising[order]
    if rule in ("sum", "mean"):
        merged = np.add.reduceat(weights, starts, dtype=np.float64)
        upwards = np.add.reduceat(weights * rising, starts, dtype=np.float64)
        if rule == "mean":
            merged /= counts
        elif not edges.undirected and np.allclose(2 * upwards, merged, ROUNDING, 0):
            merged = upwards  # an undirected graph that is stored in both directions
        if merged.max() > np.finfo(np.float32).max:
            raise source.error("the sum of an edge's weights is not a finite float32")
    else:
        merged = np.maximum.reduceat(weights, starts)
    if not rule:
        least = np.minimum.reduceat(weights, starts)
        if (differ := least < merged * (1 - ROUNDING)).any():
            pair = differ.argmax()
            row = rows[starts[pair] :][: counts[pair]].max()
            cause = (
                f"the edge between {_ends(edges, row)} has the weights {least[pair]:g} and "
                f"{merged[pair]:g}; set graph.repeated_edges to sum, mean or max"
            )
            raise edges.error(source, row, cause)
        upwards = np.add.reduceat(rising, starts, dtype=np.int64)
        if repeated := np.count_nonzero(np.maximum(upwards, counts - upwards) > 1):
            source.guess(
                f"Counted the weight of {counted(repeated, 'repeated edge')} once; "
                "graph.repeated_edges=sum adds the repeats up, and max does not."
            )
    places = pairs.high[once], pairs.low[once]
    return sp.csr_array((merged.astype(np.float32), places), shape=(nodes, nodes))


def _ends(edges: "Edges", row: int) -> str:
    ends = np.array([edges.sources[row], edges.targets[row]])
    ids = ends if edges.ids is None else np.asarray(edges.ids)[ends]
    return " and ".join(shown(str(node)) for node in ids)
