"""Turn a case and its graph into the inputs that every engine gets."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from gcnbench.arrays import aligned_empty
from gcnbench.case import Case, GraphSpec
from gcnbench.engines.protocol import Problem
from gcnbench.graphs.graph import Graph, csr
from gcnbench.graphs.sampling import distinct_integers, sample_cells
from gcnbench.graphs.uniform import random_graph

CHECK_NODES, CHECK_EDGES = 1213, 2500  # several tiles for each thread, and a ragged last one
CHECK_CELLS = 2**22  # a very wide model is checked on fewer nodes


def make_problem(case: Case, graph: Graph) -> Problem:
    # Separate streams: changing the labels, say, leaves the weights as they were.
    features, labels, split, weights = (np.random.default_rng([case.seed, k]) for k in (1, 2, 3, 4))
    spec, model = case.graph, case.model
    widths = [spec.features or graph.nodes, *[model.hidden] * (model.layers - 1), spec.classes]
    classes = spec.classes if spec.labels == "random" else 1
    train_mask = np.zeros(graph.nodes, bool)
    training = max(1, round(spec.train_share * graph.nodes))
    train_mask[distinct_integers(split, graph.nodes, training)] = True
    return Problem(
        graph=graph,
        features=_features(features, graph.nodes, spec),
        labels=labels.integers(0, classes, graph.nodes, np.int32),
        train_mask=train_mask,
        weights=[_glorot(weights, *shape) for shape in pairwise(widths)],
        model=model.target,
        dropout=model.dropout,
        lr=case.train.lr,
        weight_decay=case.train.weight_decay,
        seed=case.seed,
        device=case.device,
        threads=case.threads,
    )


def make_check_problem(case: Case) -> Problem:
    """The case's model and settings on a small graph with random labels."""
    spec = case.graph
    widest = max(spec.features, spec.classes, case.model.hidden)
    nodes = max(37, min(CHECK_NODES, CHECK_CELLS // widest))
    graph = random_graph(nodes, nodes * CHECK_EDGES // CHECK_NODES, case.seed, spec.weighted)
    small = replace(spec, labels="random", train_share=max(spec.train_share, 0.25))
    return replace(make_problem(replace(case, graph=small), graph), checking=True)


def save_arrays(problem: Problem, path: Path) -> None:
    graph, features = problem.graph, problem.features
    arrays = {"edges": graph.edge_list(), "labels": problem.labels}
    arrays["train_mask"] = problem.train_mask
    arrays |= {f"weight_{depth}": weight for depth, weight in enumerate(problem.weights)}
    if features is not None:
        arrays["features"] = features if isinstance(features, np.ndarray) else features.toarray()
    if graph.weights is not None:
        arrays["edge_weights"] = graph.weights[graph.rows() < graph.indices]
    with path.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def _uniform(rng: np.random.Generator, bound: float, *shape: int) -> np.ndarray:
    """On [-bound, bound), filled in place so that no float64 copy adds to the peak."""
    values = aligned_empty(*shape)
    rng.random(dtype=np.float32, out=values)
    values -= np.float32(0.5)
    values *= np.float32(2 * bound)
    return values


def _glorot(rng: np.random.Generator, inputs: int, outputs: int) -> np.ndarray:
    return _uniform(rng, (6 / (inputs + outputs)) ** 0.5, inputs, outputs)


def _features(
    rng: np.random.Generator, nodes: int, spec: GraphSpec
) -> np.ndarray | sp.csr_array | None:
    if not spec.features:
        return None
    if spec.feature_density == 1:
        return _uniform(rng, 1, nodes, spec.features)
    stored = max(1, round(spec.feature_density * nodes * spec.features))
    indptr, indices = sample_cells(
        rng, np.arange(nodes + 1, dtype=np.int64) * spec.features, stored
    )
    return csr(_uniform(rng, 1, stored), indices, indptr, spec.features)
