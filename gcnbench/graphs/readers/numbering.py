"""Node ids to node numbers: whole numbers in their order, names as they first appear."""

import unicodedata
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnbench.graphs.readers.assemble import Edges
from gcnbench.graphs.readers.rows import flags
from gcnbench.graphs.readers.source import Source


@dataclass
class Numbered:
    ends: np.ndarray  # int32, 2 x E
    ids: pa.Array  # of each node


def number_integers(ends: np.ndarray) -> Numbered:
    least, most = int(ends.min()), int(ends.max())
    if least >= 0 and most < 4 * ends.size:  # a table is several times as fast as a hash
        used = np.zeros(most + 1, bool)
        used[ends] = True
        return Numbered((np.cumsum(used, dtype=np.int32) - 1)[ends], pa.array(np.flatnonzero(used)))
    encoded = pa.array(ends.ravel()).dictionary_encode()
    order = np.argsort(encoded.dictionary.to_numpy())
    return _reordered(encoded.indices.to_numpy().reshape(2, -1), encoded.dictionary, order)


def number_names(sources: pa.ChunkedArray, targets: pa.ChunkedArray) -> Numbered:
    encoded = pa.chunked_array(sources.chunks + targets.chunks).dictionary_encode()
    ends = np.concatenate([chunk.indices.to_numpy() for chunk in encoded.chunks]).reshape(2, -1)
    names = encoded.chunks[-1].dictionary
    accented = ~flags(pc.string_is_ascii(names))
    if accented.any():  # macOS stores ë as two characters
        written = names.filter(accented).to_pylist()
        composed = [unicodedata.normalize("NFC", name) for name in written]
        if composed != written:
            merged = pc.replace_with_mask(names, accented, pa.array(composed)).dictionary_encode()
            ends, names = merged.indices.to_numpy()[ends], merged.dictionary
    appears = np.full(len(names), ends.size)
    for side in (0, 1):
        np.minimum.at(appears, ends[side], np.arange(side, ends.size, 2))
    return _reordered(ends, names, np.argsort(appears))


def _reordered(ends: np.ndarray, ids: pa.Array, order: np.ndarray) -> Numbered:
    rank = np.empty(len(order), np.int32)
    rank[order] = np.arange(len(order), dtype=np.int32)
    return Numbered(rank[ends], ids.take(order))


def sided(source: Source, numbered: Numbered) -> tuple[int, Edges]:
    """The number of nodes, and the edges. In a bipartite graph each side has ids of its own."""
    if not source.options.bipartite:
        return len(numbered.ids), Edges(*numbered.ends)
    left, right = map(number_integers, numbered.ends)
    sizes = len(left.ids), len(right.ids)
    source.note(f"Read as bipartite, with {sizes[0]:,} and {sizes[1]:,} nodes on the two sides.")
    return sum(sizes), Edges(left.ends, right.ends + sizes[0])
