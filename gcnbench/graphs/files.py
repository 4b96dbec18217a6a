"""A data set as one uncompressed NPZ file, whose checksums show damage on loading."""

import hashlib
import zipfile
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
import scipy.sparse as sp

from gcnbench.arrays import aligned_empty
from gcnbench.errors import CorruptGraph, one_line
from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.graph import Graph, csr

READ_BYTES = 2**20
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


def content_digest(dataset: Dataset) -> str:
    digest = hashlib.sha256()
    for name, array in _arrays(dataset).items():
        digest.update(f"{name}{array.shape}".encode())
        digest.update(array.data)
    return digest.hexdigest()[:16]


def save_dataset(dataset: Dataset, path: Path) -> None:
    arrays = _arrays(dataset)
    # The checksums do not cover the names, so the file lists them.
    with path.open("wb") as file:
        np.savez(file, allow_pickle=False, names=np.array(list(arrays)), **arrays)


def load_dataset(path: Path) -> Dataset:
    try:
        with np.load(path) as file:
            names = [str(name) for name in file["names"]]
            arrays = {name: file[name] for name in names if name != "features"}
            features = _read_aligned(file.zip.open("features.npy")) if "features" in names else None
    except _DAMAGE as error:
        raise CorruptGraph(one_line(error)) from error
    if "x_values" in arrays:
        width = int(arrays["x_width"][0])
        features = csr(arrays["x_values"], arrays["x_columns"], arrays["x_starts"], width)
    graph = Graph(arrays["indptr"], arrays["indices"], arrays.get("weights"))
    return Dataset(graph, features, arrays.get("labels"), arrays.get("split"))


def _read_aligned(stream: IO[bytes]) -> np.ndarray:
    """Straight into place, so that no second copy adds to the peak."""
    with stream:
        np.lib.format.read_magic(stream)
        array = aligned_empty(*np.lib.format.read_array_header_1_0(stream)[0])
        place = array.reshape(-1).view(np.uint8)
        for start in range(0, len(place), READ_BYTES):
            place[start : start + READ_BYTES] = np.frombuffer(stream.read(READ_BYTES), np.uint8)
    return array
