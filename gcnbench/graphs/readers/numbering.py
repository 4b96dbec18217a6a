"""Node ids to node numbers: whole numbers in their order, names as they first appear."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnbench.base.progress import tracked
from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.readers.assemble import Edges, assemble, from_matrix
from gcnbench.graphs.readers.rows import to_numpy
from gcnbench.graphs.readers.source import Source
from gcnbench.graphs.sorting import sorted_stream

NAMES_PER_GROUP = 2**18


@dataclass
class Numbered:
    ends: np.ndarray  # int32, 2 x E
    ids: pa.Array  # of each node

    def edges(self, weights: np.ndarray | None = None, lines: np.ndarray | None = None) -> Edges:
        return Edges(self.ends[0], self.ends[1], weights, lines, ids=self.ids)


def number_integers(ends: np.ndarray) -> Numbered:
    least, most = int(ends.min()), int(ends.max())
    if least >= 0 and most < 4 * ends.size:  # a table is several times as fast as a hash
        used = np.zeros(most + 1, bool)
        used[ends] = True
        return Numbered((np.cumsum(used, dtype=np.int32) - 1)[ends], pa.array(np.flatnonzero(used)))
    encoded = pa.array(ends.ravel()).dictionary_encode()
    order = np.argsort(encoded.dictionary.to_numpy())
    return _reordered(encoded.indices.to_numpy().reshape(2, -1), encoded.dictionary, order)


def number_pieces(
    rows: Callable[[], Iterable[np.ndarray]], count: int
) -> tuple[pa.Array, Callable[[], Iterator[np.ndarray]]]:
    """`number_integers` for edges that come as pieces of E x 2, as often as they are asked for."""
    cells = (piece.ravel() for piece in tracked("finding the nodes", rows(), count))
    ids, table = np.concatenate(list(sorted_stream(cells, "sorting the nodes"))), None
    span = int(ids[-1]) - int(ids[0]) + 1
    if len(ids) < span < 8 * len(ids):
        table = np.zeros(span, np.int32)
        table[ids - ids[0]] = np.arange(len(ids), dtype=np.int32)

    def numbers(own: np.ndarray) -> np.ndarray:
        if span < 8 * len(ids):
            return (own - ids[0]).astype(np.int32) if table is None else table[own - ids[0]]
        order, found = own.argsort(), np.empty(len(own), np.int32)
        found[order] = ids.searchsorted(own[order])  # in order, its reads mostly hit the cache
        return found

    def ends() -> Iterator[np.ndarray]:
        for piece in tracked("numbering the nodes", rows(), count):
            yield numbers(piece.T.ravel()).reshape(2, -1)

    return pa.array(ids), ends


def number_names(sources: pa.ChunkedArray, targets: pa.ChunkedArray) -> Numbered:
    codes, names = _encode(sources.chunks + targets.chunks)
    ends = codes.reshape(2, -1)
    if (spelt := composed(names)) is not names:
        merged = spelt.dictionary_encode()
        ends, names = merged.indices.to_numpy()[ends], merged.dictionary
    appears = np.full(len(names), ends.size, np.min_scalar_type(ends.size))
    for side in (0, 1):
        np.minimum.at(appears, ends[side], np.arange(side, ends.size, 2, dtype=appears.dtype))
    return _reordered(ends, names, np.argsort(appears))


def composed(names: pa.Array) -> pa.Array:
    """In Unicode's composed form, since macOS stores ë as two characters."""
    accented = ~to_numpy(pc.string_is_ascii(names))
    written = names.filter(accented).to_pylist()
    spelt = [unicodedata.normalize("NFC", name) for name in written]
    return names if spelt == written else pc.replace_with_mask(names, accented, pa.array(spelt))


def _encode(chunks: list[pa.Array]) -> tuple[np.ndarray, pa.Array]:
    """Arrow's dictionary encoding, in groups whose hash tables fit the processor's cache."""
    codes = np.empty(sum(map(len, chunks)), np.int32)
    count, pieces, done = min(len(codes) // NAMES_PER_GROUP + 1, 255), [], 0
    for chunk in chunks:
        groups = _groups(chunk, count)
        order = np.argsort(groups, kind="stable")
        grouped, places = chunk.take(order), order + done
        bounds = pairwise([0, *np.bincount(groups, minlength=count).cumsum()])
        pieces.append([(grouped[start:end], places[start:end]) for start, end in bounds])
        done += len(chunk)
    names: list[pa.Array] = []
    for group in zip(*pieces, strict=True):
        members, positions = zip(*group, strict=True)
        encoded = pa.concat_arrays(members).dictionary_encode()
        codes[np.concatenate(positions)] = encoded.indices.to_numpy() + sum(map(len, names))
        names.append(encoded.dictionary)
    return codes, pa.concat_arrays(names)


def _groups(names: pa.Array, count: int) -> np.ndarray:
    """From the sum of each name's bytes, so that equal names meet."""
    _, offsets, data = names.buffers()
    bounds = np.frombuffer(offsets, np.int32)[names.offset :][: len(names) + 1]
    text = np.append(np.frombuffer(data, np.uint8), np.uint8(0))  # so that every bound is in it
    sums = np.add.reduceat(text, bounds, dtype=np.uint8)[:-1]
    sums[bounds[1:] == bounds[:-1]] = 0  # reduceat gives an empty name the next one's first byte
    return sums % np.uint8(count)


def _reordered(ends: np.ndarray, ids: pa.Array, order: np.ndarray) -> Numbered:
    rank = np.empty(len(order), np.int32)
    rank[order] = np.arange(len(order), dtype=np.int32)
    return Numbered(rank[ends], ids.take(order))


def from_ids(source: Source, edges: Edges) -> Dataset:
    """For formats whose nodes are the ids that occur. In a bipartite one each side has its own."""
    if not source.options.bipartite:
        return assemble(source, len(edges.ids), edges)
    left, right = number_integers(edges.sources), number_integers(edges.targets)
    shape = len(left.ids), len(right.ids)
    dataset = from_matrix(source, shape, replace(edges, sources=left.ends, targets=right.ends))
    dataset.node_ids = edges.ids.take(pa.concat_arrays([left.ids, right.ids]))
    return dataset
