"""NPZ archives: SciPy's sparse matrices, gnn-benchmark's graphs, and arrays under usual names."""

import io
from typing import Any

import numpy as np
import scipy.sparse as sp

from gcnbench.graphs.dataset import TEST, TRAIN, VALIDATION, Dataset
from gcnbench.graphs.readers.archives import Folder
from gcnbench.graphs.readers.assemble import check_indices, check_size, from_sparse
from gcnbench.graphs.readers.features import add_features
from gcnbench.graphs.readers.labels import add_labels
from gcnbench.graphs.readers.npy import load_array, read_edge_array
from gcnbench.graphs.readers.source import listed
from gcnbench.graphs.readers.split import add_split
from gcnbench.graphs.readers.weights import edge_weights

_PARTS = {TRAIN: ("train",), VALIDATION: ("val", "valid", "validation"), TEST: ("test",)}
_PART_NAMES = "{}_mask", "{}_masks", "{}_idx", "idx_{}", "{}"
_INDICES = "indices", "indptr", "offsets", "coords", "row", "col"  # as save_npz names them
_ENDS = ("src", "dst"), ("source", "target"), ("sources", "targets"), ("row", "col")


class Arrays:
    """Loads only what is asked for, so pickled extras beside a graph do no harm."""

    def __init__(self, folder: Folder) -> None:
        self.folder, self.source = folder, folder.source
        self.names = [name.removesuffix(".npy") for name in folder.members]
        self.unused = list(self.names)

    def find(self, *names: str) -> np.ndarray | None:
        return next((self[name] for name in names if name in self.names), None)

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.names:
            raise self.source.error(f"it lacks the array {name!r}; it has {listed(self.names)}")
        self.unused = [other for other in self.unused if other != name]
        return load_array(self.folder.file(f"{name}.npy"))

    def sparse(self, *prefixes: str) -> Any:
        """The matrix under the first of these prefixes that has one, as COO."""
        for prefix in prefixes:
            if f"{prefix}shape" in self.names and f"{prefix}data" in self.names:
                with self.source.parsing(f"the sparse matrix in {prefix}data"):
                    return self._matrix(prefix)
        return None

    def _matrix(self, prefix: str) -> Any:
        # load_npz knows no prefixes and no limits, so it is given the checked arrays anew.
        names = [name for name in (*_INDICES, "data", "shape") if prefix + name in self.names]
        parts: dict[str, Any] = {name: self[prefix + name] for name in names}
        rows, columns = parts["shape"].tolist()
        check_size(self.source, max(rows, columns), 2 * parts["data"].size, "rows or columns")
        if any(parts[name].dtype.kind not in "iu" for name in _INDICES if name in parts):
            raise ValueError("its indices are not integers")
        form = self.find(f"{prefix}format")  # gnn-benchmark's files leave it out
        self.find("_is_array")  # SciPy's own mark, which is worth no note
        np.savez(file := io.BytesIO(), format="csr" if form is None else form, **parts)
        del parts
        file.seek(0)
        matrix = sp.load_npz(file)
        if matrix.format in ("csr", "csc", "bsr"):
            check_indices(matrix)
        if matrix.format == "bsr":  # whose blocks are padded with zeros
            matrix = matrix.tocsr()
            matrix.eliminate_zeros()
        return sp.coo_array(matrix)


def read(folder: Folder) -> Dataset:
    arrays, source = Arrays(folder), folder.source
    features, labels = features_in(arrays), labels_in(arrays)
    if (matrix := arrays.sparse("adj_", "adj_matrix.", "")) is not None:
        dataset = from_sparse(source, matrix)
    else:
        weights = arrays.find("edge_weight", "edge_weights", "weights", "weight")
        if weights is None and source.options.weighted:
            weights = arrays.find("edge_feat", "edge_attr")
        if source.options.weighted and weights is not None and weights.ndim == 2:
            with source.parsing("the edges' features"):
                weights = edge_weights(source, weights.T if len(weights) == 1 else weights)
        nodes = _declared_nodes(arrays, features, labels)
        edges, transposed = _edges(arrays)
        if transposed:
            source = source.with_options(columns=("rows",))
        dataset = read_edge_array(source, edges, weights, nodes)
    if features is not None:
        add_features(source, dataset, features)
    if labels is not None:
        add_labels(source, dataset, labels)
    if not source.options.split_from and (parts := split_in(arrays)):
        add_split(source, dataset, parts)
    if arrays.unused:
        source.note(f"Ignored the arrays {listed(arrays.unused)}.")
    return dataset


def features_in(arrays: Arrays) -> Any:
    if (table := arrays.sparse("attr_", "attr_matrix.")) is not None:
        return table
    return arrays.find("attr_matrix", "features", "node_features", "node_feat", "feat", "x")


def labels_in(arrays: Arrays) -> Any:
    if (table := arrays.sparse("labels_")) is not None:
        return table
    return arrays.find("labels", "node_labels", "node_label", "label", "y")


def _declared_nodes(arrays: Arrays, *tables: Any) -> int | None:
    if (count := arrays.find("num_nodes", "num_nodes_list")) is None:
        return next((t.shape[0] for t in tables if t is not None and t.ndim), None)
    if count.size != 1 or count.dtype.kind not in "iu":
        raise arrays.source.error("the number of nodes is not one integer; give a single graph")
    return count.item()


def _edges(arrays: Arrays) -> tuple[np.ndarray, bool]:
    """The array, and whether its name says that it is 2 x E."""
    if (member := arrays.source.options.member) in arrays.names:
        return arrays[str(member)], False
    if (index := arrays.find("edge_index")) is not None:
        return index, index.shape[:1] == (2,)
    if (edges := arrays.find("edges", "edge_list", "edgelist")) is not None:
        return edges, False
    for pair in _ENDS:
        if set(pair) <= set(arrays.names):
            with arrays.source.parsing(f"the pair of arrays {listed(pair)}"):
                return np.stack([arrays[name] for name in pair]), True
    if len(arrays.unused) == 1:
        return arrays[arrays.unused[0]], False
    raise arrays.source.error(
        f"the edges may be in any of the arrays {listed(arrays.names)}; set graph.member=NAME"
    )


def split_in(arrays: Arrays) -> dict[int, np.ndarray]:
    parts = {}
    for part, words in _PARTS.items():
        names = [form.format(word) for word in words for form in _PART_NAMES]
        for name in [name for name in names if name in arrays.names][:1]:
            members = arrays[name]
            mask = "mask" in name and members.dtype.kind in "iuf"
            parts[part] = members != 0 if mask else members
    return parts
