"""A NumPy array of edges: E x 2 or 2 x E, perhaps with weights third."""

import io
import math
import warnings
from contextlib import suppress
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa

from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.disk_array import LARGE_BYTES, DiskArray, stamp_of
from gcnbench.graphs.readers.assemble import Edges, from_matrix
from gcnbench.graphs.readers.numbering import from_ids, number_integers, number_names
from gcnbench.graphs.readers.other_ends import SPREAD_ROWS, refuse_other_ends
from gcnbench.graphs.readers.source import OtherColumns, Source
from gcnbench.graphs.readers.weights import note_unused_weights

TRANSPOSED = "Read the array as 2 x E: each column is an edge."


def read(source: Source) -> Dataset:
    return read_edge_array(source, load_array(source))


def load_array(source: Source) -> np.ndarray:
    """An NPY file. NumPy would allocate what the header declares before it finds the data short."""
    stream, npy = io.BytesIO(source.data), np.lib.format
    with source.parsing("the NumPy array"), warnings.catch_warnings(action="ignore"):
        shape, _, dtype = _header(stream)
        if dtype.hasobject:
            raise source.error(
                "the array holds pickled objects, which could run code; save numbers or text"
            )
        size = math.prod(max(extent, 1) for extent in shape) * max(dtype.itemsize, 1)
        if size > len(source.data) - (stream.tell() if all(shape) else 0):
            raise source.error(f"it is truncated: it declares the shape {shape}, and holds less")
        stream.seek(0)
        array = npy.read_array(stream, allow_pickle=False)
        return array.astype(array.dtype.newbyteorder("="), copy=False)


def large_table(source: Source, path: Path) -> DiskArray | None:
    """An NPY file of numbers in two dimensions. `load_array` says what is wrong with any other."""
    with suppress(OSError, ValueError):
        if not path.is_file() or path.stat().st_size < LARGE_BYTES:
            return None
        with path.open("rb") as file, source.parsing("the NumPy array"):
            shape, by_column, dtype = _header(file)
            array = DiskArray(path.absolute(), shape, dtype, file.tell(), by_column, stamp_of(file))
        whole = array.offset + array.nbytes <= path.stat().st_size
        if whole and len(shape) == 2 and min(shape) > 0 and dtype.kind in "biuf":
            return array
    return None


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    npy = np.lib.format
    old = npy.read_magic(stream) == (1, 0)
    return (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(stream)


def read_edge_array(
    source: Source, array: np.ndarray, weights: np.ndarray | None = None, nodes: int | None = None
) -> Dataset:
    """With `nodes`, ids are row numbers of the arrays that come with the edges."""
    sources, targets, *rest = _columns(source, array)
    if weights is None and rest:
        weights = rest[0]
    if weights is not None and weights.size != len(sources):
        raise source.error(f"it has {weights.size:,} weights for {len(sources):,} edges")
    if weights is not None:
        note_unused_weights(source, "the values beside the edges")
    weights = None if weights is None else weights.ravel()
    if array.dtype.kind in "US" and nodes is None:
        with source.parsing("the array of names"):
            names = [pa.chunked_array(pa.array(side).cast("string")) for side in (sources, targets)]
        numbered = number_names(*names)
    else:
        ends = _whole(source, np.stack([sources, targets]))
        if nodes is not None:
            return from_matrix(source, (nodes, nodes), Edges(ends[0], ends[1], weights))
        numbered = number_integers(ends)
    return from_ids(source, numbered.edges(weights))


def is_adjacency(table: np.ndarray) -> bool:
    """Whether a table of numbers is more likely a dense matrix than a list of edges."""
    if table.shape[0] != table.shape[1] or len(table) < 3:
        return False
    hollow = not table.diagonal().any() and (len(table) > 3 or np.array_equal(table, table.T))
    return bool(hollow or np.isin(table, (0, 1)).all() or len(table) > 8)


def _columns(source: Source, array: np.ndarray) -> list[np.ndarray]:
    if not array.size:
        raise source.error("it holds no edges")
    if array.ndim != 2 or array.dtype.kind not in "iufUS":
        raise source.error(
            f"an array of {array.dtype} in shape {array.shape} is not E x 2 or 2 x E"
        )
    (rows, width), columns = array.shape, source.options.columns
    if source.options.transposed and rows in (2, 3):
        return list(array)
    if columns:
        known = [str(number) for number in range(1, min(width, 1000) + 1)]
        if not set(columns) <= set(known):
            cause = f"graph.columns does not fit an array in shape {array.shape}"
            raise OtherColumns(source.error(cause))
        return [array[:, known.index(column)] for column in columns]
    if array.shape == (2, 2) and array[0, 1] != array[1, 0]:
        raise source.error(
            "a 2 x 2 array may be E x 2 or 2 x E; set graph.columns=1:2 or graph.columns=rows"
        )
    fractions = width == 3 and array.dtype.kind == "f" and (array != np.floor(array)).any()
    if rows == 2 and width != 2 and not fractions:
        source.note(TRANSPOSED)
        return list(array)
    if width not in (2, 3) or (array.dtype.kind in "iuf" and is_adjacency(array)):
        raise source.error(
            f"an array in shape {array.shape} is not E x 2 or 2 x E; save an adjacency matrix with "
            "scipy.sparse.save_npz, or pick the ends with graph.columns=1:2 or graph.columns=rows"
        )
    if width == 3:
        refuse_other_ends(source, array[:: rows // SPREAD_ROWS + 1].T.astype(str).tolist(), 0, 1)
    return list(array.T)


def _whole(source: Source, ends: np.ndarray) -> np.ndarray:
    if ends.dtype.kind in "iu":
        return ends
    if ends.dtype.kind != "f":
        raise source.error("the edges hold names, where row numbers belong")
    exact = 2.0 ** min(np.finfo(ends.dtype).nmant + 1, 62)
    if (wrong := ~(np.abs(ends) < exact) | (ends != np.floor(ends))).any():
        row = int(wrong.any(axis=0).argmax())
        raise source.error(
            f"edge {row + 1:,}: the id {ends[:, row][wrong[:, row]][0]} is not a whole number that "
            f"{ends.dtype} holds exactly; save the edges as integers"
        )
    return ends.astype(np.int64)
