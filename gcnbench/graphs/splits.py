"""Random splits of the labelled nodes."""

import numpy as np

from gcnbench.graphs.dataset import TEST, TRAIN, UNLABELLED, VALIDATION

VALIDATION_NODES, TEST_NODES = 500, 1000  # as in the Planetoid splits


def per_class_split(labels: np.ndarray, per_class: int, rng: np.random.Generator) -> np.ndarray:
    """`per_class` training nodes from each class, but no more than half of it."""
    nodes = rng.permutation(np.flatnonzero(labels != UNLABELLED))
    by_class = nodes[np.argsort(labels[nodes], kind="stable")]
    sizes = np.bincount(labels[nodes])
    ranks = np.arange(len(nodes)) - np.repeat(sizes.cumsum() - sizes, sizes)
    training = by_class[ranks < np.repeat(np.minimum(per_class, (sizes + 1) // 2), sizes)]
    rest = rng.permutation(np.setdiff1d(nodes, training))
    return _split(len(labels), training, rest[: VALIDATION_NODES + TEST_NODES])


def share_split(labels: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    nodes = rng.permutation(np.flatnonzero(labels != UNLABELLED))
    return _split(len(labels), *np.split(nodes, [max(1, round(share * len(nodes)))]))


def _split(nodes: int, training: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    split, third = np.zeros(nodes, np.uint8), len(held_out) // 3
    split[training], split[held_out[:third]], split[held_out[third:]] = TRAIN, VALIDATION, TEST
    return split
