"""A data set as one uncompressed NPZ file, whose checksums show damage on loading."""

import hashlib
import json
import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
import scipy.sparse as sp

from gcnbench.base.arrays import aligned_empty
from gcnbench.base.errors import CorruptGraph, one_line
from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.encoding import ARRAYS, Encoding
from gcnbench.graphs.graph import Graph, csr

READ_BYTES = 2**18
_ENCODING = "encoding", *ARRAYS
_DAMAGE = (
    OSError, EOFError, ValueError, TypeError, KeyError, RuntimeError, SyntaxError, TokenError,
    zipfile.BadZipFile,
)  # fmt: skip


def _arrays(dataset: Dataset) -> dict[str, np.ndarray]:
    arrays: dict[str, Any] = {
        **vars(dataset.graph),
        "labels": dataset.labels,
        "split": dataset.split,
    }
    if sp.issparse(dataset.features):
        x = sp.csr_array(dataset.features, dtype=np.float32)
        x.sum_duplicates()
        arrays |= {"x_values": x.data, "x_columns": x.indices.astype(np.int32, copy=False)}
        arrays |= {"x_starts": x.indptr, "x_width": np.array([x.shape[1]])}
    elif dataset.features is not None:
        arrays["features"] = np.asarray(dataset.features, np.float32)
    return {name: np.ascontiguousarray(a) for name, a in arrays.items() if a is not None}


def _encoding_arrays(encoding: Encoding) -> dict[str, np.ndarray]:
    return {"encoding": np.array([json.dumps(encoding.header())]), **encoding.arrays()}


def content_digest(dataset: Dataset) -> str:
    """Of all that training depends on, which the names are not."""
    return _digest(_arrays(dataset))


def encoding_digest(encoding: Encoding) -> str:
    return _digest(_encoding_arrays(encoding))


def _digest(arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256()
    for name, array in arrays.items():
        digest.update(f"{name}{array.shape}".encode())
        digest.update(array.data)
    return digest.hexdigest()[:16]


def save_dataset(dataset: Dataset, path: Path, encoding: Encoding | None = None) -> None:
    arrays = _arrays(dataset) | (_encoding_arrays(encoding) if encoding else {})
    # The checksums do not cover the names, so the file lists them.
    with path.open("wb") as file:
        np.savez(file, allow_pickle=False, names=np.array(list(arrays)), **arrays)


def load_encoding(path: Path) -> Encoding:
    """A generated graph has the empty one."""
    stored = StoredArrays(path)
    header = json.loads(stored.rows("encoding")[0]) if "encoding" in stored.names else {}
    arrays: dict[str, Any] = {name: stored.rows(name) for name in ARRAYS if name in stored.names}
    return Encoding(**header, **arrays)


def load_dataset(path: Path) -> Dataset:
    stored = StoredArrays(path)
    arrays = {name: stored.rows(name) for name in stored.names if name not in _ENCODING}
    features: Any = arrays.get("features")
    if "x_values" in arrays:
        width = int(arrays["x_width"][0])
        features = csr(arrays["x_values"], arrays["x_columns"], arrays["x_starts"], width)
    graph = Graph(arrays["indptr"], arrays["indices"], arrays.get("weights"))
    return Dataset(graph, features, arrays.get("labels"), arrays.get("split"))


class StoredArrays:
    """Reads an array a piece at a time, and always to its end, where the checksum is tested."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.names = [str(name) for name in self.rows("names")]

    @contextmanager
    def _open(self, name: str) -> Iterator[tuple[IO[bytes], tuple[int, ...], np.dtype]]:
        try:
            with zipfile.ZipFile(self.path) as file, file.open(f"{name}.npy") as stream:
                np.lib.format.read_magic(stream)
                shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
                size = file.getinfo(f"{name}.npy").file_size - stream.tell()
                if not shape or math.prod(shape) * dtype.itemsize != size:
                    raise ValueError(f"the header of {name} does not match its size")
                yield stream, shape, dtype
        except _DAMAGE as error:
            raise CorruptGraph(one_line(error)) from error

    def shape(self, name: str) -> tuple[int, ...]:
        with self._open(name) as (_, shape, _):
            return shape

    def pieces(self, name: str) -> Iterator[np.ndarray]:
        """The flat array, in order."""
        with self._open(name) as (stream, _, dtype):
            while piece := stream.read(max(READ_BYTES // dtype.itemsize, 1) * dtype.itemsize):
                yield np.frombuffer(piece, dtype)

    def rows(self, name: str, rows: slice = slice(None)) -> np.ndarray:
        """Straight into place, so that neither a copy nor the other rows add to the peak."""
        with self._open(name) as (_, (count, *others), dtype):
            start, stop, _ = rows.indices(count)
        shape = stop - start, *others
        array = aligned_empty(*shape) if dtype == np.float32 else np.empty(shape, dtype)
        flat, place = array.reshape(-1), -start * math.prod(others)
        for piece in self.pieces(name):
            low, high = max(place, 0), min(place + len(piece), len(flat))
            if low < high:
                flat[low:high] = piece[low - place : high - place]
            place += len(piece)
        return array
