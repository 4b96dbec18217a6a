"""MATLAB's files up to version 7, through SciPy.

`loadmat` unpacks without a limit, and a damaged tag can crash it. So it is given one variable at a
time: unpacked, numeric, and with sound tags.
"""

import io
import re
import struct
import warnings
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp

from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.readers.assemble import check_indices, check_size, from_sparse
from gcnbench.graphs.readers.features import add_features
from gcnbench.graphs.readers.labels import add_labels
from gcnbench.graphs.readers.source import Source, listed

# Version 4 begins with a variable, in either byte order: type, shape, is it complex, and name.
MATLAB_4 = (
    rb"(?s:[\0-\x34]\0{3}.{8}[\0\1]\0{3}[\2-\x40]\0{3}"
    rb"|\0\0[\3\4].{9}\0{3}[\0\1]\0{3}[\2-\x40])[A-Za-z]"
)
HEADER, MATRIX, COMPRESSED = 128, 14, 15
_NUMBER_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16}  # of an element; the last is for names
_NUMERIC_CLASSES = range(5, 16)  # of a variable; the first is sparse
_NETWORK = "network", "a", "adj", "adjacency", "net"
_FEATURES = "attributes", "attrb", "attr", "features", "feature", "fea", "x"
_LABELS = "group", "label", "labels", "gnd", "class", "y"


def read(source: Source) -> Dataset:
    with source.parsing("the MATLAB file"), warnings.catch_warnings(action="ignore"):
        variables = dict(_variables(source))

    def take(*words: str) -> Any:
        names = (name for word in words for name in variables if name.lower() == word.lower())
        return variables.pop(name) if (name := next(names, None)) else None

    known = listed(variables) or "none, and structs and cells are not read"
    square = [name for name, v in variables.items() if sp.issparse(v) and len(set(v.shape)) == 1]
    member = source.options.member
    network = take(member) if member and member in variables else take(*_NETWORK)
    if network is None and len(square) == 1:
        network = take(*square)
    if network is None or network.ndim != 2:
        cause = f"cannot tell the network among its matrices ({known}); set graph.member=NAME"
        raise source.error(cause)
    dataset = from_sparse(source, network)
    for add, words in (add_features, _FEATURES), (add_labels, _LABELS):
        if (table := take(*words)) is not None:
            add(source, dataset, table if table.shape[0] == dataset.graph.nodes else table.T)
    if variables:
        source.note(f"Ignored the variables {listed(variables)}.")
    return dataset


def _variables(source: Source) -> Iterator[tuple[str, Any]]:
    import scipy.io  # which is slow to load

    for file in _safe_files(source):
        for name, value in scipy.io.loadmat(io.BytesIO(file), spmatrix=False).items():
            if sp.issparse(value):
                check_size(source, max(value.shape), 2 * len(value.data), "rows or columns")
                check_indices(value := value.tocsc())
            if not name.startswith("__") and np.ndim(value) and value.dtype.kind != "U":
                yield name, value.astype(value.dtype.newbyteorder("="))


def _safe_files(source: Source) -> Iterator[bytes]:
    if re.match(MATLAB_4, source.data):  # which has neither packing nor tags
        yield source.data
        return
    header = source.data[:HEADER]
    order = {b"IM": "<", b"MI": ">"}[header[-2:]]
    for kind, content in _elements(source.data[HEADER:], order):
        if kind == COMPRESSED:
            kind, content = next(_elements(source.gather("it", _inflated(content)), order))
        parts = _elements(content, order)
        flags = next(parts)[1]
        if kind != MATRIX or struct.unpack(f"{order}II", flags)[0] & 255 not in _NUMERIC_CLASSES:
            continue
        if not {kind for kind, _ in parts} <= _NUMBER_TYPES:
            raise ValueError("an element is of no known type")
        yield header + struct.pack(f"{order}II", MATRIX, len(content)) + content


def _elements(data: bytes, order: str) -> Iterator[tuple[int, bytes]]:
    """The type and the content of each."""
    at = 0
    while at < len(data):
        kind, size = struct.unpack_from(f"{order}II", data, at)
        start = at + 8
        if kind >> 16:  # up to four bytes stand within the tag
            kind, size, start = kind & 0xFFFF, kind >> 16, at + 4
        if start + size > (len(data) if start == at + 8 else at + 8):
            raise ValueError("an element is cut off")
        yield kind, data[start : start + size]
        at = start + size + (0 if kind == COMPRESSED else -(start + size - at) % 8)


def _inflated(packed: bytes) -> Iterator[bytes]:
    stream = zlib.decompressobj()
    for at in range(0, len(packed), 2**12):  # each piece grows a thousandfold at most
        yield stream.decompress(packed[at : at + 2**12])
    if not stream.eof:
        raise ValueError("a variable is cut off")
