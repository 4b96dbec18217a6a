"""`graph=blocks`: planted communities, with labels and noisy features that can be learnt."""

from typing import Annotated

import numpy as np

from gcnbench.base.keys import Key
from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.pairs import drawn_graph
from gcnbench.graphs.row_source import FileRows
from gcnbench.graphs.spool import Spool

CELLS_PER_PASS = 2**20


def planted_communities(
    nodes: int,
    edges: int,
    seed: int,
    weighted: bool = False,
    classes: int = 4,
    features: int = 32,
    mixing: Annotated[float, Key("The share of edges that join two communities", ge=0, le=1)] = 0.2,
    noise: Annotated[float, Key("The deviation of the noise in the features", ge=0, le=1e6)] = 1.0,
) -> Dataset:
    """Equal communities. A node's features are its class's unit vector plus Gaussian noise."""
    rng = np.random.default_rng(seed)
    names = rng.permutation(nodes).astype(np.int32)
    classes = min(classes, nodes)

    def draw(count: int) -> tuple[np.ndarray, np.ndarray]:
        # Before renaming, node n is in community n % classes.
        ends = rng.integers(0, nodes, count)
        shifts = rng.integers(1, max(classes, 2), count) * (rng.random(count) < mixing)
        community = (ends + shifts) % classes
        sizes = (nodes - community + classes - 1) // classes
        return names[ends], names[community + classes * rng.integers(0, sizes)]

    dataset = drawn_graph(rng, nodes, edges, weighted, draw)
    dataset.labels = np.empty(nodes, np.int32)
    dataset.labels[names] = np.arange(nodes) % classes
    if features:
        dataset.features = _features(rng, dataset.labels, classes, features, noise)
    return dataset


def _features(
    rng: np.random.Generator, labels: np.ndarray, classes: int, width: int, noise: float
) -> np.ndarray | FileRows:
    centres = rng.standard_normal((classes, width), np.float32)
    if width >= classes:  # at right angles, so that no two classes are closer than the others
        centres = np.linalg.qr(centres.T)[0].T
    centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    pieces, step = Spool(), CELLS_PER_PASS // width + 1
    for start in range(0, len(labels), step):
        own = labels[start : start + step]
        piece = rng.standard_normal((len(own), width), np.float32)
        piece *= noise
        piece += centres[own]
        pieces.append(piece)
    return x if isinstance(x := pieces.array(), np.ndarray) else FileRows(x)
