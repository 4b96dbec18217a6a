"""Features from any source, checked against the graph and put in the data set's form."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from gcnbench.base.errors import one_line
from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.graph import csr
from gcnbench.graphs.readers.source import Source, counted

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
    x = as_features(source, values)
    require_rows(source, dataset, x.shape[0], "features")
    stored = x if isinstance(x, np.ndarray) else x.data
    if (gaps := ~np.isfinite(stored)).any():
        if isinstance(x, np.ndarray):
            rows, columns = np.nonzero(gaps)
        else:
            rows, columns = (places[gaps] for places in x.tocoo().coords)
        if not source.options.missing_features:
            fault = "NaN" if np.isnan(stored[gaps][0]) else "not finite in float32"
            raise source.error(
                f"row {rows[0]}, column {columns[0]} is {fault}, where a feature belongs; {FILL}"
            )
        stored[gaps] = 0
        value = "0"
        if source.options.missing_features == "mean":
            means, value = _means(source, x, columns)
            stored[gaps] = means[columns]
        source.note(f"Filled {counted(len(columns), 'missing feature')} with {value}.")
    dataset.features, dataset.columns = x, None


def _means(source: Source, x: Any, gaps: np.ndarray) -> tuple[np.ndarray, str]:
    """`gaps` has the column of each gap, and `x` has 0 there."""
    if (means := source.trained.feature_means) is not None and len(means) == x.shape[1]:
        return means, "the mean from training"
    known = x.shape[0] - np.bincount(gaps, minlength=x.shape[1])
    return x.sum(axis=0, dtype=np.float64) / np.maximum(known, 1), "the mean"


def require_rows(source: Source, dataset: Dataset, rows: int, what: str, hint: str = "") -> None:
    if rows != (nodes := dataset.graph.nodes):
        subject = f"the {what} have " * (source.name != what)
        raise source.error(f"{subject}{counted(rows, 'row')}, for {counted(nodes, 'node')}{hint}")
