"""A sparse matrix in any of SciPy's or torch's layouts, checked and copied into CSR.

Their conversions are native code that trusts the indices, so the raw arrays are checked first.
SciPy's `check_format` would not do: only three layouts have it, it changes the matrix, and it
passes any pointers that end at 0.
"""

from itertools import chain
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

MAX_SIDE = np.iinfo(np.int32).max
AXES = "row", "column"
BY_ROWS, BY_COLUMNS = (torch.sparse_csr, torch.sparse_bsr), (torch.sparse_csc, torch.sparse_bsc)

Shape = tuple[int, ...]


def checked_csr(matrix: Any) -> sp.csr_array:
    """A float32 copy with sorted indices and no duplicates."""
    tensor = isinstance(matrix, Tensor)
    sparse = tensor and matrix.layout in (torch.sparse_coo, *BY_ROWS, *BY_COLUMNS)
    if not ((sparse or sp.issparse(matrix)) and matrix.ndim == 2):
        raise TypeError("matrix must be a 2-D SciPy sparse matrix or torch sparse tensor")
    shape = tuple(matrix.shape)
    if max(shape) > MAX_SIDE:
        raise ValueError(f"a matrix of shape {shape} is too large: indices are int32")
    checked = _from_torch(matrix, shape) if tensor else _from_scipy(matrix, shape)
    if checked.dtype.kind == "c":
        raise TypeError(f"the matrix must hold real numbers, not {checked.dtype}")
    rows = sp.csr_array(checked, dtype=np.float32, copy=True)
    rows.sum_duplicates()
    return rows


def _from_torch(matrix: Tensor, shape: Shape) -> sp.sparray:
    if matrix.requires_grad:
        raise ValueError("the matrix gets no gradient here; pass matrix.detach()")
    if matrix.dense_dim():
        raise ValueError("both dimensions of the matrix must be sparse; use matrix.to_sparse(2)")
    if matrix.layout == torch.sparse_coo:  # the public accessors need `coalesce`, which is native
        return _coordinates(_array(matrix._values()), _array(matrix._indices()), shape)
    if matrix.layout in BY_ROWS:
        axis, pointers, indices = 0, matrix.crow_indices(), matrix.col_indices()
    else:
        axis, pointers, indices = 1, matrix.ccol_indices(), matrix.row_indices()
    blocks = matrix.layout in (torch.sparse_bsr, torch.sparse_bsc)
    arrays = _array(matrix.values()), _array(indices), _array(pointers)
    return _compressed(*arrays, shape, axis, blocks=blocks)


def _array(tensor: Tensor) -> np.ndarray:
    narrow = tensor.is_floating_point() and tensor.element_size() < 4  # SciPy has no such types
    return (tensor.float() if narrow else tensor).numpy(force=True)


def _from_scipy(matrix: Any, shape: Shape) -> sp.sparray:
    match matrix.format:
        case "coo":
            return _coordinates(np.asarray(matrix.data), matrix.coords, shape)
        case "dok":
            if not all(isinstance(key, tuple) and len(key) == 2 for key in matrix.keys()):  # noqa: SIM118
                raise ValueError("every key of the matrix must be a row and a column")
            keys = np.array(list(matrix.keys())).reshape(-1, 2)
            return _coordinates(np.array(list(matrix.values()), matrix.dtype), keys.T, shape)
        case "dia":
            return _diagonals(np.asarray(matrix.data), np.asarray(matrix.offsets), shape)
        case "lil":
            return _lists(matrix, shape)
    arrays = np.asarray(matrix.data), np.asarray(matrix.indices), np.asarray(matrix.indptr)
    axis, blocks = int(matrix.format == "csc"), matrix.format == "bsr"
    return _compressed(*arrays, shape, axis, blocks=blocks, spare=True)


def _coordinates(values: np.ndarray, coordinates: Any, shape: Shape) -> sp.sparray:
    if len(coordinates) != 2:
        raise ValueError(f"the matrix has {len(coordinates)} arrays of indices, not 2")
    for name, indices, size in zip(AXES, map(np.asarray, coordinates), shape, strict=True):
        _check_entries(f"{name} indices", indices, values, 1)
        _check_range(name, indices, size)
    return sp.coo_array((values, tuple(coordinates)), shape)


def _diagonals(values: np.ndarray, offsets: np.ndarray, shape: Shape) -> sp.sparray:
    _check_entries("diagonal offsets", offsets, values, 2)
    inside = (-shape[0] < offsets) & (offsets < shape[1])  # the others are valid, and empty
    return sp.dia_array((values[inside], offsets[inside]), shape)


def _lists(matrix: Any, shape: Shape) -> sp.sparray:
    lengths = [len(row) for row in matrix.rows]
    if len(lengths) != shape[0]:
        raise ValueError(f"the matrix has {len(lengths)} lists of indices for {shape[0]} rows")
    if lengths != [len(row) for row in matrix.data]:
        raise ValueError("each row of the matrix must have as many values as column indices")
    values = np.array(list(chain.from_iterable(matrix.data)), matrix.dtype)
    indices = np.array(list(chain.from_iterable(matrix.rows)))
    return _compressed(values, indices, np.cumsum([0, *lengths]), shape, 0)


def _compressed(
    values: np.ndarray, indices: np.ndarray, pointers: np.ndarray, shape: Shape, axis: int,
    blocks: bool = False, spare: bool = False,
) -> sp.sparray:  # fmt: skip
    """`pointers` run along `axis`. With `spare`, unused entries may follow the last of them."""
    major, minor = (f"block {name}" if blocks else name for name in (AXES[axis], AXES[1 - axis]))
    _check_entries(f"{minor} indices", indices, values, 3 if blocks else 1)
    block = values.shape[1:] if blocks else (1, 1)
    if 0 in block or shape[0] % block[0] or shape[1] % block[1]:
        raise ValueError(f"blocks of shape {block} do not tile a matrix of shape {shape}")
    sizes = shape[0] // block[0], shape[1] // block[1]
    _check_pointers(major, pointers, sizes[axis])
    used = pointers[-1]
    if used > len(indices) or (used < len(indices) and not spare):
        raise ValueError(f"the {major} pointers end at {used}, but there are {len(indices)} values")
    values, indices = values[:used], indices[:used]
    _check_range(minor, indices, sizes[1 - axis])
    layout = sp.bsr_array if blocks else sp.csr_array
    if axis == 0:
        return layout((values, indices, pointers), shape)
    return layout((values.swapaxes(1, 2) if blocks else values, indices, pointers), shape[::-1]).T


def _check_integers(what: str, array: np.ndarray) -> None:
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise ValueError(f"the {what} must be 1-D integers, not {array.shape} {array.dtype}")


def _check_entries(what: str, indices: np.ndarray, values: np.ndarray, dimensions: int) -> None:
    _check_integers(what, indices)
    if values.ndim != dimensions:
        raise ValueError(f"the matrix's values must be {dimensions}-D, not {values.shape}")
    if len(values) != len(indices):
        raise ValueError(f"the matrix has {len(indices)} {what} for {len(values)} values")


def _check_range(name: str, indices: np.ndarray, size: int) -> None:
    for index in (indices.min(), indices.max()) if indices.size else ():
        if not 0 <= index < size:
            raise ValueError(f"the {name} indices hold {index}, but the matrix has {size} {name}s")


def _check_pointers(name: str, pointers: np.ndarray, size: int) -> None:
    _check_integers(f"{name} pointers", pointers)
    if len(pointers) != size + 1:
        raise ValueError(f"{size} {name}s need {size + 1} {name} pointers, not {len(pointers)}")
    if pointers[0]:
        raise ValueError(f"the {name} pointers must start at 0, not {pointers[0]}")
    if (falls := pointers[1:] < pointers[:-1]).any():
        raise ValueError(f"the {name} pointers decrease at {name} {falls.argmax()}")
