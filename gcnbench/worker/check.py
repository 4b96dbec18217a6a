"""Hold an engine to the float64 reference for a few steps.

Each step is checked from the engine's own weights, so rounding cannot build up and the
tolerances stay tight. Adam hides a gradient's scale, so the gradients are compared themselves.
"""

import copy
import math
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gcnbench.case import Case
from gcnbench.errors import Diverged, Incorrect
from gcnbench.graphs.uniform import random_graph
from gcnbench.models.model import Model
from gcnbench.reference import reference_for
from gcnbench.training.engine import BETA1, BETA2, EPSILON, Engine, no_lap
from gcnbench.training.group import SINGLE_PROCESS, ProcessGroup
from gcnbench.training.inputs import make_model, make_problem, parameters_of
from gcnbench.training.partition import part_of
from gcnbench.training.problem import Problem

EDGES, PER_NODES = 2500, 1213  # the density of the check's graph
MOST_CELLS = 2**22  # a very wide model is checked on fewer nodes
FEWEST_NODES, NARROWEST = 37, 512  # half that width takes the kernels of any wider layer
WEIGHT_BYTES, CELL_BYTES = 144, 80  # what the check takes for each weight and each activation
LEAST_BYTES = 32 * 2**20  # under a lower limit, the check would be too small to trust

STEPS = 3
TOLERANCE = 2e-4  # of the largest entry
UPDATE_TOLERANCE = 2e-3  # of the learning rate
ROUNDING = 1e-6  # of a stored float32
UNDERFLOW = 1e-30  # very deep models have gradients that float32 cannot hold
OVERFLOW = (float(np.finfo(np.float32).max) / (1 - BETA2)) ** 0.5  # of Adam's second moment
BLOWN_UP, USUAL_LR = 10, 0.01  # a loss that many times the first; a rate that blows up no model

Build = Callable[[Problem], Engine]


def make_check_problem(case: Case, limit: int = sys.maxsize) -> Problem:
    """The case's model and settings on a small graph with random labels, within `limit`."""
    model = make_model(case.model)
    case, nodes = _check_size(case, model, max(limit, LEAST_BYTES))
    graph = random_graph(nodes, nodes * EDGES // PER_NODES, case.seed, case.graph.weighted)
    small = replace(case.graph, labels="random", train_share=max(case.graph.train_share, 0.25))
    problem = make_problem(replace(case, graph=small), graph, model.for_check(nodes))
    return replace(problem, checking=True)


def _check_size(case: Case, model: Model, limit: int) -> tuple[Case, int]:
    """The reference holds many float64 copies. To fit, halve the nodes or the widest layer."""
    widest = max(case.graph.features, case.graph.classes, case.model.hidden)
    nodes = min(model.check_nodes, MOST_CELLS // widest)
    nodes = max(nodes, FEWEST_NODES)
    while True:
        graph, hidden = case.graph, case.model.hidden
        parameters = parameters_of(case, model, graph.features or nodes)
        weights = WEIGHT_BYTES * sum(math.prod(parameter.shape) for parameter in parameters)
        row = graph.features + hidden * (case.model.layers - 1) + graph.classes
        activations, widest = CELL_BYTES * nodes * row, max(graph.features, graph.classes, hidden)
        if weights + activations <= limit:
            return case, nodes
        if nodes > FEWEST_NODES and (activations > weights or widest <= NARROWEST):
            nodes = max(nodes // 2, FEWEST_NODES)
        elif widest <= NARROWEST:
            return case, nodes
        elif widest == hidden:
            case = replace(case, model=replace(case.model, hidden=hidden // 2))
        elif widest == graph.features:
            case = replace(case, graph=replace(graph, features=widest // 2))
        else:
            case = replace(case, graph=replace(graph, classes=widest // 2))


def check_engine(build: Build, problem: Problem, group: ProcessGroup = SINGLE_PROCESS) -> None:
    """Where the model itself blows up, rounding decides its gradients, and no engine can match."""
    gentler = replace(copy.deepcopy(problem), lr=USUAL_LR) if problem.lr > USUAL_LR else None
    losses: list[float] = []
    try:
        _check_steps(build, problem, group, losses)
    except Incorrect:
        if not (gentler and losses and max(losses) > BLOWN_UP * losses[0]):
            raise
    else:
        return
    _check_steps(build, gentler, group, [])
    raise Diverged(
        f"on the check's graph the loss grows from {losses[0]:.3g} to {max(losses):.3g} in "
        f"{len(losses)} steps, in float64 too; lower train.lr"
    )


def _check_steps(build: Build, problem: Problem, group: ProcessGroup, losses: list[float]) -> None:
    """The reference's losses are added to `losses`.

    Ranks train the problem together, and each checks the whole with its own copy of the later
    weights, so copies that drift apart are found.
    """
    reference = reference_for(problem)
    lr, rates = problem.lr, reference.mask_rates
    weights = [np.array(weight, np.float64) for weight in problem.weights]
    means = [np.zeros_like(weight) for weight in weights]
    squares = [np.zeros_like(weight) for weight in weights]
    engine = build(part_of(problem, group))
    masks: list[Any] = [None] * len(rates)
    for step in range(1, STEPS + 1):
        loss = engine.step(no_lap)
        if rates:
            kept = [group.concatenate(mask) for mask in engine.dropout_masks()]
            masks = _checked_masks(kept, masks, rates)
        expected = reference.derivatives(weights, masks)
        losses.append(expected.loss)
        if not all(abs(gradient).max() < OVERFLOW for gradient in expected.gradients):
            raise Diverged(
                f"on the check's graph the loss of step {step} is {expected.loss:.3g} in float64, "
                "and its gradients overflow in a float32 Adam"
            )
        _compare(f"loss in step {step}", loss, expected.loss, TOLERANCE * expected.loss + ROUNDING)
        new_weights = _whole(engine.weights(), group)
        new_means = _whole(engine.first_moments(), group)
        for depth, weight in enumerate(weights):
            where = f"of weight {depth + 1} in step {step}"
            mean, wanted = new_means[depth], expected.gradients[depth]
            _compare(f"first moment {where}", mean, means[depth], math.inf)
            gradient = (mean - BETA1 * means[depth]) / (1 - BETA1)
            allowed = TOLERANCE * abs(wanted).max() + 10 * ROUNDING * abs(means[depth])
            _compare(f"gradient {where}", gradient, wanted, allowed + expected.slack[depth])

            squares[depth] = BETA2 * squares[depth] + (1 - BETA2) * gradient**2
            spread = np.sqrt(squares[depth] / (1 - BETA2**step)) + EPSILON
            updated = weight - lr * mean / (1 - BETA1**step) / spread
            allowed = UPDATE_TOLERANCE * lr + ROUNDING * abs(weight)
            _compare(f"updated weights {where}", new_weights[depth], updated, allowed)
        weights, means = new_weights, new_means
    logits = reference.logits(weights)
    _compare("logits", group.concatenate(engine.logits()), logits, TOLERANCE * abs(logits).max())


def _whole(arrays: list[np.ndarray], group: ProcessGroup) -> list[np.ndarray]:
    """Copies in float64, with the first weight's rows from all ranks."""
    first, *later = (np.array(array, np.float64) for array in arrays)
    return [group.concatenate(first), *later]


def _compare(what: str, found: Any, expected: Any, allowed: Any) -> None:
    found, expected = np.asarray(found), np.asarray(expected)
    if found.shape != expected.shape:
        raise Incorrect(f"{what}: shape {found.shape}, but the reference has {expected.shape}")
    excess = np.nan_to_num(abs(found - expected) - allowed - UNDERFLOW, nan=math.inf)
    if excess.max() > 0:
        worst = excess.argmax()
        raise Incorrect(
            f"{what}: {found.flat[worst]:.6g}, but the reference has {expected.flat[worst]:.6g}"
        )


def _checked_masks(
    masks: list[np.ndarray], previous: list[Any], rates: list[float]
) -> list[np.ndarray]:
    """The reference uses the engine's masks, so they must be shown to be real dropout."""
    if len(masks) != len(previous):
        raise Incorrect(f"{len(masks)} dropout masks for {len(previous)} layers")
    for depth, (mask, before, rate) in enumerate(zip(masks, previous, rates, strict=True), 1):
        variance = mask.size * rate * (1 - rate)
        if abs(mask.size * (1 - rate) - mask.sum()) > 6 * math.sqrt(variance) + 6:
            raise Incorrect(f"dropout of layer {depth} keeps {mask.mean():.1%}, not {1 - rate:.1%}")
        if variance > 15 and np.array_equal(mask, before):
            raise Incorrect(f"dropout of layer {depth} uses the same mask in every epoch")
    return [mask.copy() for mask in masks]
