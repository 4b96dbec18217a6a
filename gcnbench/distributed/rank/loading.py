"""A rank's rows of exactly the problem that `make_problem` gives one process."""

from pathlib import Path
from typing import Any

import numpy as np

from gcnbench.case import Case
from gcnbench.distributed.rank.draws import distinct_within, integer_rows, uniform_rows
from gcnbench.distributed.rank.partition import even_rows, node_rows
from gcnbench.distributed.rank.team import Team
from gcnbench.graphs.dataset import TRAIN
from gcnbench.graphs.files import StoredArrays
from gcnbench.graphs.graph import Graph, csr
from gcnbench.graphs.sampling import cells_as_rows
from gcnbench.models.gcn import PLAIN_GCN
from gcnbench.training import inputs as whole
from gcnbench.training.protocol import Problem


def load_part(team: Team, case: Case, graph_file: Path) -> Problem:
    problem = _Loader(team, case, StoredArrays(graph_file)).problem()
    team.barrier()  # a slower rank's loading is not this one's set-up
    return problem


class _Loader:
    def __init__(self, team: Team, case: Case, stored: StoredArrays) -> None:
        self.team, self.case, self.stored = team, case, stored
        self.x_rng, self.label_rng, self.split_rng, self.weight_rng = whole.streams(case.seed)
        self.nodes, entries = stored.shape("indptr")[0] - 1, stored.shape("indices")[0]
        self.rows = node_rows(stored.pieces("indptr"), self.nodes, entries, team.rank, team.size)
        self.count = self.rows.stop - self.rows.start

    def problem(self) -> Problem:
        graph, features = Graph(*self._csr("indptr", "indices", "weights")), self._features()
        if features is not None and self.case.graph.normalise_features:
            whole.normalise_rows(features)
        labels, train_mask, split = self._targets()
        inputs = self.nodes if features is None else features.shape[1]
        parameters = whole.parameters_of(self.case, PLAIN_GCN, inputs)
        own = self.rows if features is None else even_rows(inputs, self.team.rank, self.team.size)
        first = parameters[0]
        weights = [uniform_rows(self.weight_rng, whole.glorot_bound(first), own, first.shape)]
        weights += [whole.initial(self.weight_rng, parameter) for parameter in parameters[1:]]
        settings = whole.settings_of(self.case, parameters)
        return Problem(graph, features, labels, train_mask, weights, split=split, **settings)

    def _total(self, count: int) -> int:
        return sum(self.team.collect(count))

    def _csr(self, offsets: str, *per_entry: str) -> list[Any]:
        indptr = self.stored.rows(offsets, slice(self.rows.start, self.rows.stop + 1))
        entries, names = slice(int(indptr[0]), int(indptr[-1])), self.stored.names
        indptr -= entries.start
        return [indptr, *(self.stored.rows(n, entries) if n in names else None for n in per_entry)]

    def _features(self) -> Any:
        if "features" in self.stored.names:
            return self.stored.rows("features", self.rows)
        if "x_values" in self.stored.names:
            indptr, indices, values = self._csr("x_starts", "x_columns", "x_values")
            return csr(values, indices, indptr, int(self.stored.rows("x_width")[0]))
        width, density = self.case.graph.features, self.case.graph.feature_density
        if not width:
            return None
        if density == 1:
            return uniform_rows(self.x_rng, 1, self.rows, (self.nodes, width))
        stored = whole.stored_features(self.case.graph, self.nodes)
        span = slice(self.rows.start * width, self.rows.stop * width)
        cells = distinct_within(self.x_rng, self.nodes * width, stored, span, self._total)
        indptr, indices = cells_as_rows(cells, np.arange(self.count + 1, dtype=np.int64) * width)
        first = self.team.bounds(len(indices))[self.team.rank]
        values = uniform_rows(self.x_rng, 1, slice(first, first + len(indices)), (stored,))
        return csr(values, indices, indptr, width)

    def _targets(self) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """The labels, the training mask and the split."""
        spec, stored = self.case.graph, self.stored
        if "labels" not in stored.names:
            labels = integer_rows(self.label_rng, whole.label_count(spec), self.rows, self.nodes)
            mask, count = np.zeros(self.count, bool), whole.training_nodes(spec, self.nodes)
            mask[distinct_within(self.split_rng, self.nodes, count, self.rows, self._total)] = True
            return labels, mask, None
        # A drawn split is a shuffle of all nodes, so for a moment each rank has every label.
        given = stored.rows("split") if "split" in stored.names else None
        labels = stored.rows("labels")
        split = whole.split_of(self.case, labels, given, self.split_rng)[self.rows].copy()
        return labels[self.rows].copy(), split == TRAIN, split
