"""Turn a case and its graph into the inputs that every engine gets."""

import math
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from gcnbench.arrays import aligned_empty
from gcnbench.case import Case, GraphSpec, ModelSpec
from gcnbench.graphs.dataset import TRAIN, Dataset, as_dataset
from gcnbench.graphs.graph import Graph, csr
from gcnbench.graphs.sampling import distinct_integers, sample_cells
from gcnbench.graphs.splits import per_class_split, share_split
from gcnbench.graphs.uniform import random_graph
from gcnbench.models.gcn import PLAIN_GCN
from gcnbench.models.model import Model, Parameter, Widths
from gcnbench.models.sampled import Sampled
from gcnbench.targets import load_target
from gcnbench.training.protocol import Problem

CHECK_NODES, CHECK_EDGES = 1213, 2500  # several tiles for each thread, and a ragged last one
CHECK_CELLS = 2**22  # a very wide model is checked on fewer nodes
DENSE_CHECK_NODES = 211  # for the models whose reference is dense
FEWEST_CHECK_NODES, NARROWEST = 37, 512  # half that width takes the kernels of any wider layer
WEIGHT_BYTES, CELL_BYTES = 144, 80  # what the check takes for each weight and each activation
LEAST_CHECK_BYTES = 32 * 2**20  # under a lower limit, the check would be too small to trust
USUAL_LABELS_PER_CLASS = 20
ROWS_PER_PASS, TINY = 4096, np.finfo(np.float32).tiny


def make_model(spec: ModelSpec) -> Model:
    return load_target(spec.target)(**spec.options).with_layers(spec.layers)


def make_problem(case: Case, source: Graph | Dataset, model: Model | None = None) -> Problem:
    """The problem takes over the source's arrays. `model` stands in for the case's."""
    x_rng, label_rng, split_rng, rng = streams(case.seed)
    spec, dataset, model = case.graph, as_dataset(source), model or make_model(case.model)
    nodes, features, labels = dataset.graph.nodes, dataset.features, dataset.labels
    if features is None:
        features = _features(x_rng, nodes, spec)
    if features is not None and spec.normalise_features:
        normalise_rows(features)
    if labels is None:
        labels = label_rng.integers(0, label_count(spec), nodes, np.int32)
        split, train_mask = None, np.zeros(nodes, bool)
        train_mask[distinct_integers(split_rng, nodes, training_nodes(spec, nodes))] = True
    else:
        split = split_of(case, labels, dataset.split, split_rng)
        train_mask = split == TRAIN
    parameters = parameters_of(case, model, nodes if features is None else features.shape[1])
    weights = [initial(rng, parameter) for parameter in parameters]
    settings = settings_of(case, parameters)
    return Problem(
        dataset.graph, features, labels, train_mask, weights, model, split=split, **settings
    )


def streams(seed: int) -> list[np.random.Generator]:
    """For features, labels, split and weights: changing one leaves the others as they were."""
    return [np.random.default_rng([seed, k]) for k in (1, 2, 3, 4)]


def label_count(spec: GraphSpec) -> int:
    return spec.classes if spec.labels == "random" else 1


def training_nodes(spec: GraphSpec, nodes: int) -> int:
    return max(1, round(spec.train_share * nodes))


def stored_features(spec: GraphSpec, nodes: int) -> int:
    return max(1, round(spec.feature_density * nodes * spec.features))


def parameters_of(case: Case, model: Model, inputs: int) -> list[Parameter]:
    widths = Widths(inputs, case.model.hidden, case.graph.classes, case.model.layers)
    return model.parameters(widths)


def settings_of(case: Case, parameters: list[Parameter]) -> dict[str, Any]:
    """The fields of a `Problem` that hold no arrays."""
    decaying = range(1 if case.train.decay_layers == "first" else case.model.layers)
    return {
        "dropout": case.model.dropout,
        "lr": case.train.lr,
        "weight_decay": case.train.weight_decay,
        "seed": case.seed,
        "device": case.device,
        "threads": case.threads,
        "undecayed": tuple(k for k, own in enumerate(parameters) if own.layer not in decaying),
    }


def make_check_problem(case: Case, limit: int = sys.maxsize) -> Problem:
    """The case's model and settings on a small graph with random labels, within `limit`."""
    model = make_model(case.model)
    case, nodes = _check_size(case, model, max(limit, LEAST_CHECK_BYTES))
    spec = case.graph
    if isinstance(model, Sampled):
        model = replace(model, batch_size=nodes)  # each step is judged, so an epoch is one step
    graph = random_graph(nodes, nodes * CHECK_EDGES // CHECK_NODES, case.seed, spec.weighted)
    small = replace(spec, labels="random", train_share=max(spec.train_share, 0.25))
    return replace(make_problem(replace(case, graph=small), graph, model), checking=True)


def _check_size(case: Case, model: Model, limit: int) -> tuple[Case, int]:
    """The reference holds many float64 copies. To fit, halve the nodes or the widest layer."""
    widest = max(case.graph.features, case.graph.classes, case.model.hidden)
    nodes = min(CHECK_NODES if model == PLAIN_GCN else DENSE_CHECK_NODES, CHECK_CELLS // widest)
    nodes = max(nodes, FEWEST_CHECK_NODES)
    while True:
        graph, hidden = case.graph, case.model.hidden
        parameters = parameters_of(case, model, graph.features or nodes)
        weights = WEIGHT_BYTES * sum(math.prod(parameter.shape) for parameter in parameters)
        row = graph.features + hidden * (case.model.layers - 1) + graph.classes
        activations, widest = CELL_BYTES * nodes * row, max(graph.features, graph.classes, hidden)
        if weights + activations <= limit:
            return case, nodes
        if nodes > FEWEST_CHECK_NODES and (activations > weights or widest <= NARROWEST):
            nodes = max(nodes // 2, FEWEST_CHECK_NODES)
        elif widest <= NARROWEST:
            return case, nodes
        elif widest == hidden:
            case = replace(case, model=replace(case.model, hidden=hidden // 2))
        elif widest == graph.features:
            case = replace(case, graph=replace(graph, features=widest // 2))
        else:
            case = replace(case, graph=replace(graph, classes=widest // 2))


def split_of(
    case: Case, labels: np.ndarray, given: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    per_class, share = case.graph.labels_per_class, case.graph.train_share
    if not per_class and given is not None and TRAIN in given:
        return given
    if per_class or (share == 1 and (case.train.stop or case.train.validate)):
        return per_class_split(labels, per_class or USUAL_LABELS_PER_CLASS, rng)
    return share_split(labels, share, rng)


def normalise_rows(x: Any) -> None:
    """Each row's absolute values then sum to 1."""
    if isinstance(x, np.ndarray):
        for start in range(0, len(x), ROWS_PER_PASS):
            rows = x[start : start + ROWS_PER_PASS]
            rows /= abs(rows).sum(axis=1, keepdims=True).clip(TINY)
    else:
        x.data /= np.repeat(abs(x).sum(axis=1).clip(TINY), np.diff(x.indptr))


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


def uniform(rng: np.random.Generator, bound: float, *shape: int) -> np.ndarray:
    """On [-bound, bound), filled in place so that no float64 copy adds to the peak."""
    values = aligned_empty(*shape)
    rng.random(dtype=np.float32, out=values)
    values -= np.float32(0.5)
    values *= np.float32(2 * bound)
    return values


def glorot_bound(parameter: Parameter) -> float:
    return (6 / parameter.fans) ** 0.5


def initial(rng: np.random.Generator, parameter: Parameter) -> np.ndarray:
    if parameter.start is not None:
        return np.full(parameter.shape, parameter.start, np.float32)
    return uniform(rng, glorot_bound(parameter), *parameter.shape)


def _features(
    rng: np.random.Generator, nodes: int, spec: GraphSpec
) -> np.ndarray | sp.csr_array | None:
    if not spec.features:
        return None
    if spec.feature_density == 1:
        return uniform(rng, 1, nodes, spec.features)
    stored = stored_features(spec, nodes)
    indptr, indices = sample_cells(
        rng, np.arange(nodes + 1, dtype=np.int64) * spec.features, stored
    )
    return csr(uniform(rng, 1, stored), indices, indptr, spec.features)
