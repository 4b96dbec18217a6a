"""A problem's model on our Numba kernels, with the interface of an engine."""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import scipy.linalg.cython_blas  # noqa: F401  (loads the kernels' BLAS, so that it can be limited)
from threadpoolctl import threadpool_limits

from gcnbench.fused.adjacency import Adjacency
from gcnbench.fused.kernels.cpu import reordering
from gcnbench.fused.kernels.cpu.adam import step_rates
from gcnbench.fused.kernels.cpu.sparse import Sparse
from gcnbench.fused.planner.plan import Plan
from gcnbench.fused.planner.planning import make_plan
from gcnbench.fused.planner.sizes import Sizes
from gcnbench.fused.planner.symbols import Symbol
from gcnbench.fused.runner.masks import read_masks
from gcnbench.fused.runner.runner import Bound, Runner, run
from gcnbench.models.layers import Widths
from gcnbench.models.model import Model
from gcnbench.models.operations import Input, Value
from gcnbench.training.engine import BETA1, BETA2, EPSILON, Lap
from gcnbench.training.problem import Problem

SAMPLED_ROWS = 1000
LAPS = "forward", "backward", "step"

Run = Callable[[list[Bound]], None]  # `run`, or a profiler's stand-in


def plan_model(
    model: Model,
    widths: Widths,
    features: Input | None,
    sizes: Sizes,
    inference: bool,
    memory_limit: int | None = None,
    embedding: bool = False,
) -> Plan:
    """With `embedding`, its result is the last hidden layer, where the model has one."""

    def describe(nodes: int) -> Value:
        network = model.describe(features or Input((), nodes, "identity"), widths)
        return (embedding and network.embedding) or network.logits

    return make_plan(describe, sizes, not inference, memory_limit)


def _plan_of(problem: Problem, embedding: bool) -> Plan:
    graph, x, features = problem.graph, problem.features, None
    if isinstance(x, np.ndarray):
        sample = x[:: len(x) // SAMPLED_ROWS + 1]
        features = Input((), x.shape[1], "dense", np.count_nonzero(sample) / sample.size)
    elif x is not None:
        features = Input((), x.shape[1], "sparse", x.nnz / (x.shape[0] * x.shape[1]))
    sizes = Sizes(
        graph.nodes,
        graph.edges,
        problem.threads,
        problem.precision,
        problem.dropout,
        np.count_nonzero(problem.train_mask) / graph.nodes,
        graph.weights is not None,
        problem.stands_for,
    )
    options = problem.inference, problem.memory_limit, embedding
    return plan_model(problem.model, problem.widths, features, sizes, *options)


class PlannedNetwork:
    """It takes over the problem's arrays."""

    blas_package = "scipy"

    def __init__(self, problem: Problem, embedding: bool = False) -> None:
        numba.set_num_threads(problem.threads)
        threadpool_limits(1, "blas")  # every thread of ours calls BLAS on its own tiles
        self.plan = plan = _plan_of(problem, embedding)
        self.implementation = plan.implementation
        self._shapes = dict(zip(problem.names, map(np.shape, problem.weights), strict=True))
        self._lr, self._steps, self._rng = problem.lr, 0, np.random.default_rng([problem.seed, 5])
        self._rates = np.zeros(len(step_rates(1, 0, 0, 0, 0)), np.float32)
        self._keys = np.zeros((2 * len(plan.masks), 2), np.uint32)
        given = _in_our_order(problem, plan) | {"rates": self._rates, "keys": self._keys}
        self._runner = runner = Runner(given, problem.threads)
        runner.set_up(plan)
        if plan.epoch:
            self._epoch = runner.bind(plan.epoch)
            self._loss = runner.value(plan.epoch.results["loss"])
        else:
            _ = self._evaluation  # bound now, so that no timed pass pays for it
        del given["parameters"]  # the plan's arrays have them now

    @np.errstate(all="ignore")  # a run that diverges shows it in its loss
    def step(self, lap: Lap, run: Run = run) -> float:
        self._steps += 1
        self._rates[:] = step_rates(self._steps, self._lr, BETA1, BETA2, EPSILON)
        if len(self._keys):
            self._keys[:] = self._rng.integers(2**32, size=self._keys.shape, dtype=np.uint32)
        for part, calls in self._epoch.items():
            run(calls)
            if part in LAPS:
                lap(part)
        return float(self._loss[0])

    @functools.cached_property
    def _evaluation(self) -> tuple[list[Bound], np.ndarray]:
        program = self.plan.evaluation
        return self._runner.bind(program)["forward"], self._runner.value(program.results["result"])

    @np.errstate(all="ignore")
    def infer(self, run: Run = run) -> np.ndarray:
        calls, result = self._evaluation
        run(calls)
        return result

    def logits(self) -> np.ndarray:
        return self.infer().copy()

    def weights(self) -> list[np.ndarray]:
        return self._joined(self.plan.weights)

    def first_moments(self) -> list[np.ndarray]:
        return self._joined(self.plan.first_moments)

    def _joined(self, parts: dict[str, list[Symbol]]) -> list[np.ndarray]:
        found = (
            (self._runner.value((*parts[name],)), shape) for name, shape in self._shapes.items()
        )
        return [(np.hstack(own) if own[1:] else own[0]).reshape(shape) for own, shape in found]

    def running_statistics(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Views of what evaluation reads, so writing to them restores a saved model."""
        return [(own[0], own[1]) for own in map(self._runner.value, self.plan.statistics)]

    def dropout_masks(self) -> list[np.ndarray]:
        return list(read_masks(self.plan, self._runner))


def _in_our_order(problem: Problem, plan: Plan) -> dict[str, Any]:
    graph, x, threads = problem.graph, problem.features, problem.threads
    problem.features = None  # so that they are freed once the set-up has no more use for them
    if not plan.held.sizes.weighted:
        graph.weights = None
    order = reordering.degree_order(graph.indptr)
    reordering.reorder_graph(graph.indptr, graph.indices, graph.weights, order, threads)
    if isinstance(x, np.ndarray):
        reordering.reorder_rows(x := np.ascontiguousarray(x), order)
    elif x is not None:
        x = x[order].toarray() if plan.features.form == "dense" else x[order]
    given = {
        "graph": Adjacency(Sparse(graph.indptr, graph.indices, graph.weights, False), threads),
        "nodes": graph.nodes,
        "order": order,
        "features": x,
        "parameters": dict(zip(problem.names, problem.weights, strict=True)),
        "decays": dict(zip(problem.names, map(float, problem.decays()), strict=True)),
        "statistics": {},
    }
    if plan.epoch:
        given["labels"] = np.where(problem.train_mask, problem.labels, np.int32(-1))[order]
    return given
