"""Features from any source, checked against the graph and put in the data set's form."""

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from gcnbench.base.errors import one_line
from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.graph import csr
from gcnbench.graphs.readers.source import Source, counted
from gcnbench.graphs.row_source import ChangedRows, RowSource, in_pieces

FILL = "set graph.missing_features=zero or mean to fill such cells"


def as_features(source: Source, values: Any, copy: bool = False) -> np.ndarray | sp.csr_array:
    """In float32, with a row for each node. Gaps are NaN."""
    if values.dtype.kind not in "biufO" or values.ndim not in (1, 2) or 0 in values.shape:
        wanted = "give a table of real numbers as the features, with a row for each node"
        raise source.error(f"{wanted}, not {values.dtype} in shape {values.shape}")
    values = values.reshape(values.shape[0], -1)
    with np.errstate(over="ignore", invalid="ignore"):
        if sp.issparse(values):
            x = sp.csr_array(values, dtype=np.float32, copy=copy)
            x.sum_duplicates()
            return csr(x.data, x.indices.astype(np.int32, copy=False), x.indptr, x.shape[1])
        try:
            return values.astype(np.float32, order="C", copy=copy or not values.flags.writeable)
        except (TypeError, ValueError) as error:
            raise source.error(f"not all are numbers ({one_line(str(error))})") from None


def add_features(source: Source, dataset: Dataset, values: Any) -> None:
    """The data set takes the values over."""
    x = values if isinstance(values, RowSource) else as_features(source, values)
    require_rows(source, dataset, x.shape[0], "features")
    missing = np.zeros(x.shape[1], np.int64)
    for start, piece in in_pieces(x):
        rows, columns = _gaps(piece)
        if len(rows) and not source.options.missing_features:
            fault = "NaN" if np.isnan(piece[rows[0], columns[0]]) else "not finite in float32"
            place = f"row {start + rows[0]}, column {columns[0]}"
            raise source.error(f"{place} is {fault}, where a feature belongs; {FILL}")
        np.add.at(missing, columns, 1)
    if missing.any():
        fillers, value = np.zeros(x.shape[1]), "0"
        if source.options.missing_features == "mean":
            fillers, value = _means(source, x, x.shape[0] - missing)
        if isinstance(x, RowSource):
            x = ChangedRows(x, partial(_fill, fillers))
        else:
            _fill(fillers, x)
        source.note(f"Filled {counted(missing.sum(), 'missing feature')} with {value}.")
    dataset.features, dataset.columns = x, None


def _stored(x: Any) -> np.ndarray:
    return x if isinstance(x, np.ndarray) else x.data


def _gaps(x: Any) -> tuple[np.ndarray, ...]:
    """Their rows and columns."""
    if not (gaps := ~np.isfinite(_stored(x))).any():
        return np.empty(0, int), np.empty(0, int)
    return np.nonzero(gaps) if gaps.ndim == 2 else tuple(own[gaps] for own in x.tocoo().coords)


def _fill(fillers: np.ndarray, x: Any) -> None:
    """`fillers` has a value for each column."""
    _stored(x)[~np.isfinite(_stored(x))] = fillers[_gaps(x)[1]]


def _means(source: Source, x: Any, known: np.ndarray) -> tuple[np.ndarray, str]:
    """`known` counts the values in each column."""
    if (means := source.trained.feature_means) is not None and len(means) == x.shape[1]:
        return means, "the mean from training"
    sums = np.zeros(x.shape[1])
    for _, piece in in_pieces(x):
        gaps = ~np.isfinite(values := _stored(piece))
        values[gaps] = 0
        sums += piece.sum(axis=0, dtype=np.float64)
        values[gaps] = np.nan
    return sums / np.maximum(known, 1), "the mean"


def require_rows(source: Source, dataset: Dataset, rows: int, what: str, hint: str = "") -> None:
    if rows != (nodes := dataset.graph.nodes):
        subject = f"the {what} have " * (source.name != what)
        raise source.error(f"{subject}{counted(rows, 'row')}, for {counted(nodes, 'node')}{hint}")
