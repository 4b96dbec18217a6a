"""Low frequencies carry the signal (NT & Maehara 2019, arXiv:1905.09550)."""

import functools
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from gcnbench.base.errors import UsageError
from gcnbench.graphs.dataset import TEST, TRAIN, Dataset
from gcnbench.graphs.graph import Graph
from gcnbench.harness.case import Case
from gcnbench.models.mlp import MLP
from gcnbench.results.findings import Chart, Findings
from gcnbench.studies.spectrum import dense_laplacian
from gcnbench.studies.study import Study, study_rng, with_model
from gcnbench.training.inputs import make_problem

TABLE, PEAKS = "Test accuracy by the share of frequencies kept", "Where accuracy peaks"
NOISES, SHARES = (0, 0.01, 0.05), (1, 2, 5, 10, 20, 35, 60, 100)


class Filter:
    """X → D^-1/2 U U^T D^1/2 X, with U the lowest eigenvectors."""

    def __init__(self, case: Case, dataset: Dataset) -> None:
        self.problem = problem = make_problem(case, dataset)
        x = problem.features
        if x is None or problem.split is None:
            raise UsageError(f"graph={case.graph.name} has no features; try graph=cora or blocks")
        self.features = x.toarray() if isinstance(x, sp.csr_array) else x
        self.vectors = np.linalg.eigh(dense_laplacian(problem.graph, 1.0))[1].astype(np.float32)
        self.scale = problem.graph.degree_scale()[:, None]
        self.split, self.used = problem.split, np.isin(problem.split, (TRAIN, TEST))

    def dataset(self, noise: float, percent: float, seed: int) -> Dataset:
        """Only the training and test nodes, as an MLP reads no others."""
        x, used = self.features, self.used
        x = x + noise * study_rng(seed).standard_normal(x.shape, np.float32)
        low = self.vectors[:, : max(1, round(percent / 100 * len(x)))]
        filtered = self.scale[used] * (low[used] @ (low.T @ (x / self.scale)))
        graph = Graph.from_edges(len(filtered), np.empty((0, 2), int))
        return Dataset(graph, filtered, self.problem.labels[used], self.split[used])


def run(study: Study) -> Findings:
    findings, caption = Findings("Low-pass filtering"), "A two-layer MLP on filtered features."
    chart = Chart("lowpass", "Frequencies kept (%)", "Test accuracy (%)", caption, x_scale="log")
    for case in study.cases:
        graph = study.name(case)
        study.progress(f"{graph}, eigenvectors")
        filtering = Filter(case, study.labelled(case))
        dense = replace(
            case.graph, feature_density=1.0, normalise_features=False, labels_per_class=None
        )
        mlp = replace(with_model(case, MLP), graph=dense)
        for noise in NOISES:
            label, runs = f"Noise {noise:g}", {}
            for share in SHARES:
                name = f"{label}, {share}% kept"
                data = functools.partial(filtering.dataset, noise, share)
                trials = study.trials(f"{graph}, {name}", mlp, data, differs=f"{case.id} {name}")
                runs[name] = [trial.accuracy for trial in trials]
            rows = [findings.add(TABLE, graph, name, values) for name, values in runs.items()]
            chart.plot(graph, label, SHARES, rows)
            peaks = [SHARES[k] for k in np.argmax(list(runs.values()), 0)]
            findings.add(PEAKS, graph, label, peaks)
    findings.charts = [chart]
    findings.notes = {
        TABLE: "Gaussian noise of that deviation is added to the row-normalised features. A run "
        "is one seed for the noise and the weights, without early stopping. Each component of the "
        "graph has an eigenvalue 0 (Cora has 78), so the very lowest frequencies say nothing of "
        "classes.",
        PEAKS: "The share of the spectrum with each run's best accuracy. The paper finds the peak "
        "at about 20% or below, and gives no table.",
    }
    return findings
