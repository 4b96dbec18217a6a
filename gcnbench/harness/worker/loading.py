"""What a process reads of a cached data set."""

from pathlib import Path
from typing import Any

from gcnbench.graphs.dataset import TRAIN, UNLABELLED, Dataset
from gcnbench.graphs.files import StoredArrays, load_dataset
from gcnbench.graphs.graph import Graph, csr
from gcnbench.graphs.splits import VALIDATION_SHARE
from gcnbench.harness.case import Case
from gcnbench.training.group import ProcessGroup
from gcnbench.training.partition import node_rows


def load_rows(file: Path, group: ProcessGroup, pieces: bool = False) -> Dataset:
    """The graph's columns keep the numbers of the whole graph."""
    if group.size == 1:
        return load_dataset(file, pieces)
    stored = StoredArrays(file)
    nodes, entries = stored.shape("indptr")[0] - 1, stored.shape("indices")[0]
    rows = node_rows(stored.pieces("indptr"), nodes, entries, group)

    def read(name: str, span: slice = rows) -> Any:
        return stored.rows(name, span) if name in stored.names else None

    def read_csr(offsets: str, *per_entry: str) -> list[Any]:
        indptr = read(offsets, slice(rows.start, rows.stop + 1))
        span = slice(int(indptr[0]), int(indptr[-1]))
        indptr -= span.start
        return [indptr, *(read(name, span) for name in per_entry)]

    graph, features = Graph(*read_csr("indptr", "indices", "weights")), read("features")
    if "x_values" in stored.names:
        indptr, indices, values = read_csr("x_starts", "x_columns", "x_values")
        features = csr(values, indices, indptr, int(stored.rows("x_width")[0]))
    return Dataset(graph, features, read("labels"), read("split"))


def training_share(case: Case, file: Path) -> float:
    """About the share of nodes that `make_problem` will train on, without loading the data set."""
    stored, spec = StoredArrays(file), case.graph
    if "labels" not in stored.names:
        return spec.train_share

    def share(name: str, value: int) -> float:
        pieces = stored.pieces(name) if name in stored.names else ()
        return sum(int((piece == value).sum()) for piece in pieces) / spec.nodes

    per_class, labelled = spec.labels_per_class, 1 - share("labels", UNLABELLED)
    if not per_class and (given := share("split", TRAIN)):
        return given
    if per_class:
        return min(per_class * spec.classes / spec.nodes, labelled / 2)
    if spec.train_share == 1 and case.train.validation_key:
        return (1 - VALIDATION_SHARE) * labelled
    return spec.train_share * labelled
