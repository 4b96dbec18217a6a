"""`graph=cora`, `citeseer`, `pubmed` and `nell`, split as by Yang, Cohen & Salakhutdinov 2016."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import scipy.sparse as sp

from gcnbench.base.errors import UsageError, one_line
from gcnbench.base.keys import Key
from gcnbench.graphs.dataset import TEST, TRAIN, UNLABELLED, UNUSED, VALIDATION, Dataset
from gcnbench.graphs.graph import Graph
from gcnbench.graphs.planetoid_files import URL, planetoid_files, unpickle
from gcnbench.graphs.readers import with_node_data
from gcnbench.graphs.readers.options import read_options
from gcnbench.graphs.readers.source import Source
from gcnbench.graphs.readers.weights import NO_WEIGHTS
from gcnbench.graphs.splits import VALIDATION_NODES

_URL_KEY = Key(
    "Where missing files are downloaded from",
    pattern=r"\S",
    wanted="the address of a folder",
)


def read_planetoid(
    dataset: str,
    data_dir: str,
    url: Annotated[str, _URL_KEY] = URL,
    weighted: bool = False,
    **node_data: Any,
) -> Dataset:
    if weighted:
        raise UsageError(f"graph={dataset}: {NO_WEIGHTS}")
    files = planetoid_files(dataset, data_dir, url)

    def read(part: str, convert: Callable[[Path], Any]) -> Any:
        try:
            return convert(files[part])
        except Exception as error:  # a damaged pickle can raise nearly anything
            raise UsageError(
                f"{files[part]} is not a Planetoid file ({one_line(error, 200)}); delete it to "
                "have it downloaded again"
            ) from error

    known, tested = read("allx", _matrix), read("tx", _matrix)
    training, test_labels = read("y", _classes), read("ty", _classes)
    notes = []
    if "ally" in files:
        known_labels = read("ally", _classes)
    else:
        known_labels = np.append(training, [UNLABELLED] * (known.shape[0] - len(training)))
        notes.append(f"There is no validation set, since ind.{dataset}.ally is missing.")
    test_nodes = read("test.index", lambda file: np.array(file.read_text().split(), np.int64))
    nodes, ends = read("graph", _links)
    # The test rows are stored in the order of test.index, and Citeseer's leave gaps.
    places = np.concatenate([np.arange(known.shape[0]), test_nodes])
    if not (
        (len(known_labels), tested.shape[1]) == known.shape
        and len(test_labels) == tested.shape[0] == len(test_nodes)
        and len(np.unique(places)) == len(places)
        and all(((numbers >= 0) & (numbers < nodes)).all() for numbers in (places, ends))
    ):
        raise UsageError(
            f"the files ind.{dataset}.* in {files['x'].parent} do not fit together; delete them "
            "to have them downloaded again"
        )
    rows = sp.vstack([known, tested]).tocoo()
    features = sp.csr_array((rows.data, (places[rows.row], rows.col)), (nodes, rows.shape[1]))
    if dataset.startswith("nell"):
        features = _with_relation_nodes(features, np.setdiff1d(np.arange(nodes), places))
    labels, split = np.full(nodes, UNLABELLED, np.int32), np.zeros(nodes, np.uint8)
    labels[places] = np.concatenate([known_labels, test_labels])
    split[: len(training) + VALIDATION_NODES] = VALIDATION
    split[: len(training)], split[test_nodes] = TRAIN, TEST
    split[labels == UNLABELLED] = UNUSED

    loops = len(np.unique(ends[ends[:, 0] == ends[:, 1], 0]))
    notes += [f"Dropped {loops:,} self-loops."] * bool(loops)
    found = Dataset(Graph.from_edges(nodes, ends), features, labels, split, loops, notes)
    return with_node_data(Source(f"graph={dataset}", read_options(node_data)), found)


def _with_relation_nodes(features: sp.csr_array, relations: np.ndarray) -> sp.csr_array:
    """Each gets a one-hot feature of its own (Kipf & Welling 2017, section 5.1)."""
    count = len(relations)
    places = relations, np.arange(count)
    own = sp.csr_array((np.ones(count, np.float32), places), (features.shape[0], count))
    return sp.csr_array(sp.hstack([features, own], format="csr"))


def _matrix(file: Path) -> sp.csr_array:
    stored = unpickle(file)
    matrix = sp.csr_array((stored.data, stored.indices, stored.indptr), stored._shape, np.float32)
    matrix.check_format()
    if not np.isfinite(matrix.data).all():
        raise ValueError("a feature is not finite")
    return matrix


def _classes(file: Path) -> np.ndarray:
    one_hot = unpickle(file)
    return np.where(one_hot.any(axis=1), one_hot.argmax(axis=1), UNLABELLED)


def _links(file: Path) -> tuple[int, np.ndarray]:
    lists = unpickle(file)
    ends = [(node, other) for node, others in lists.items() for other in others]
    return len(lists), np.array(ends, np.int64).reshape(-1, 2)
