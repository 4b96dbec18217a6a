"""Random splits of the labelled nodes."""

import numpy as np

from gcnbench.graphs.dataset import TEST, TRAIN, UNLABELLED, VALIDATION

VALIDATION_NODES, TEST_NODES = 500, 1000  # as in the Planetoid splits
VALIDATION_SHARE = 0.1


def per_class_split(labels: np.ndarray, per_class: int, rng: np.random.Generator) -> np.ndarray:
    """`per_class` training nodes from each class, but no more than half of it."""
    nodes, sizes = _shuffled(labels, rng)
    training = _first_of_each_class(labels, nodes, np.minimum(per_class, (sizes + 1) // 2))
    rest = rng.permutation(np.setdiff1d(nodes, training))
    return _split(len(labels), training, rest[: VALIDATION_NODES + TEST_NODES])


def validation_split(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A tenth of each class validates, or one node of a small class, and the others train."""
    nodes, sizes = _shuffled(labels, rng)
    held_out = np.maximum(np.round(VALIDATION_SHARE * sizes), sizes > 1)
    split = np.zeros(len(labels), np.uint8)
    split[nodes] = TRAIN
    split[_first_of_each_class(labels, nodes, held_out)] = VALIDATION
    return split


def share_split(labels: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    nodes = rng.permutation(np.flatnonzero(labels != UNLABELLED))
    return _split(len(labels), *np.split(nodes, [max(1, round(share * len(nodes)))]))


def _shuffled(labels: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The labelled nodes, and the size of each class."""
    nodes = rng.permutation(np.flatnonzero(labels != UNLABELLED))
    return nodes, np.bincount(labels[nodes])


def _first_of_each_class(labels: np.ndarray, nodes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    by_class, sizes = nodes[np.argsort(labels[nodes], kind="stable")], np.bincount(labels[nodes])
    ranks = np.arange(len(nodes)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return by_class[ranks < np.repeat(counts, sizes)]


def _split(nodes: int, training: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    split, third = np.zeros(nodes, np.uint8), len(held_out) // 3
    split[training], split[held_out[:third]], split[held_out[third:]] = TRAIN, VALIDATION, TEST
    return split
