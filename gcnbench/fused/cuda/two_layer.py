"""The paper's workload in four passes over the graph: see `kernels.gpu.forward` and `backward`."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from gcnbench.fused.cuda.ordered import OrderedGraph
from gcnbench.fused.kernels.gpu import backward, forward, tiles
from gcnbench.fused.kernels.gpu.adam import AdamClock, adam_step
from gcnbench.fused.kernels.gpu.sparse import bind_hub_sums, bind_hub_totals
from gcnbench.fused.kernels.gpu.tiles import Launch, bind, padded, tile_count, tile_rows
from gcnbench.training.engine import BETA1, BETA2, EPSILON, Lap
from gcnbench.training.problem import Problem

MAX_PARTIALS = 8192  # programs of the last pass: several times what a card runs at once


class TwoLayerNetwork:
    def __init__(self, problem: Problem, device: torch.device) -> None:
        self.device = device
        torch.set_num_threads(problem.threads)
        self.graph = graph = OrderedGraph(problem.graph, self.device)
        self.hidden, self.classes = hidden, classes = problem.weights[1].shape
        self.first = graph.place(problem.weights[0]).mul_(graph.scale[:, None])
        self.second = torch.from_numpy(problem.weights[1].T.copy()).to(self.device)

        self.record = padded(classes + tile_count(hidden, 32))  # so that none straddles sectors
        self.records = self._empty(graph.nodes, self.record).view(torch.int32)
        self.scores = self._empty(graph.nodes, classes)
        # Each pass in turn uses these for its hubs.
        self.pieces = self._empty(graph.hubs.pieces, classes * hidden)
        self.totals = self._empty(graph.hubs.rows, classes * hidden)

        project, decays = self._project(), [float(decay) for decay in problem.decays()]
        self.predict = [*project, *self._record(self.scores)]
        if problem.inference:
            self.rank = torch.from_numpy(graph.rank).to(self.device)
            return
        self.means = torch.zeros_like(self.first), torch.zeros_like(self.second)
        self.clock = AdamClock(problem.lr, (BETA1, BETA2), EPSILON, self.device)
        gradient = self._empty(graph.nodes, classes)
        self.losses = self._empty(tile_count(graph.nodes, tile_rows(classes)))
        self.forward = [*project, *self._cross_entropy(problem, gradient)]
        self.backward = [self.clock.tick, *self._record(gradient), *self._update(*decays)]

    def _empty(self, *shape: int) -> Tensor:
        return torch.empty(shape, dtype=torch.float32, device=self.device)

    def _bind(self, kernel: Any, programs: int, *arguments: Any) -> Launch:
        graph = self.graph
        matrix = graph.nodes, graph.hubs.rows, graph.indptr, graph.columns, graph.values
        return bind(kernel, (programs,), *matrix, graph.scale, self.totals, *arguments)

    def _pass(self, kernel: Any, x: Tensor, *arguments: Any) -> list[Launch]:
        """The launches of a kernel that gathers rows of x."""
        graph, width = self.graph, x.shape[1]
        hubs, rows = graph.hubs, tile_rows(width)
        pieces = self.pieces.view(-1)[: hubs.pieces * width].view(hubs.pieces, width)
        return [
            *bind_hub_sums(hubs, None, graph.columns, graph.values, x, pieces, self.totals),
            self._bind(kernel, tile_count(graph.nodes, rows), x, *arguments, padded(width), rows),
        ]

    def _project(self) -> list[Launch]:
        outputs, widths = (self.scores, self.records), (self.hidden, self.classes, self.record)
        return self._pass(forward.project, self.first, self.second, *outputs, *widths)

    def _cross_entropy(self, problem: Problem, gradient: Tensor) -> list[Launch]:
        labels = self.graph.place(np.where(problem.train_mask, problem.labels, -1).astype(np.int8))
        node_weight = 1 / max(1, int(problem.train_mask.sum()))
        return self._pass(
            forward.cross_entropy,
            self.scores,
            labels,
            node_weight,
            gradient,
            self.losses,
            self.classes,
        )

    def _record(self, x: Tensor) -> list[Launch]:
        return self._pass(forward.record, x, self.records, self.classes, self.record)

    def _update(self, first_decay: float, second_decay: float) -> list[Launch]:
        graph, hidden, classes = self.graph, self.hidden, self.classes
        hubs, rows, cells = graph.hubs, tile_rows(hidden), hidden * classes
        shape = hidden, classes, self.record, padded(classes), padded(hidden), rows
        partials = self._empty(min(tile_count(graph.nodes, rows), MAX_PARTIALS), cells)
        gradient, clock = self._empty(cells), self.clock.state
        return [
            bind(
                backward.sum_outers, (tile_count(hubs.pieces, rows),), hubs.pieces, hubs.starts,
                hubs.stops, graph.columns, graph.values, self.records, self.pieces, *shape,
            ),
            bind_hub_totals(hubs, None, self.pieces, self.totals),
            self._bind(
                backward.update_first, len(partials), self.records, self.second, partials,
                self.first, self.means[0], torch.zeros_like(self.first), clock, first_decay, *shape,
            ),
            lambda: torch.sum(partials, 0, out=gradient),
            bind(
                adam_step, (tile_count(cells, tiles.THREADS),), self.second, gradient,
                self.means[1], torch.zeros_like(self.second), clock, second_decay, cells,
                tiles.THREADS,
            ),
        ]  # fmt: skip

    def epoch(self, lap: Lap) -> Tensor:
        _run(self.forward)
        loss = self.losses.sum()
        lap("forward")
        _run(self.backward)
        return loss

    def _forward_pass(self) -> Tensor:
        """In inference. The logits end in the problem's order, as any other engine's do."""
        _run(self.predict)
        scaled = self.records.view(torch.float32)[:, : self.classes]
        logits = torch.div(scaled, self.graph.scale[:, None], out=self.scores)
        return logits.index_select(0, self.rank)

    def weights(self) -> list[np.ndarray]:
        return [self.graph.restore(self.first, unscale=True), self.second.cpu().numpy().T]

    def first_moments(self) -> list[np.ndarray]:
        return [self.graph.restore(self.means[0]), self.means[1].cpu().numpy().T]

    def dropout_masks(self) -> list[np.ndarray]:
        return []

    def logits(self) -> np.ndarray:
        _run(self.predict)
        return self.graph.restore(self.records.view(torch.float32)[:, : self.classes], unscale=True)


def _run(launches: list[Launch]) -> None:
    for launch in launches:
        launch()
