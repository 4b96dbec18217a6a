"""Few labels, with and without co-training by a random walk (Li et al. 2018, arXiv:1801.07606)."""

import functools
from dataclasses import replace

import numpy as np

from gcnbench.case import Case
from gcnbench.engines.protocol import Problem
from gcnbench.findings import Chart, Findings
from gcnbench.studies.lab import Lab, published
from gcnbench.studies.walks import absorption_scores

TABLE = "Test accuracy by labels a class"
LABELS = (1, 2, 4, 8, 12, 16, 20)
# On Cora. The paper's label rates, 0.5% to 5%, come to 2 to 20 labels a class.
FIGURES = {
    "GCN": (None, 42.6, 56.9, 67.8, 74.9, 77.6, 79.3),
    "Co-training": (None, 56.6, 66.4, 73.5, 75.9, 78.9, 80.8),
}


def run(lab: Lab) -> Findings:
    findings = Findings("Co-training with few labels")
    chart = Chart("cotraining", "Labels a class", "Test accuracy (%)", "Random splits.")
    for case in lab.cases:
        graph = lab.name(case)
        for method, figures in FIGURES.items():
            rows = []
            for labels, figure in zip(LABELS, figures, strict=True):
                name = f"{method}, {labels} a class"
                values = _accuracies(lab, case, name, labels, walk=method != "GCN")
                rows.append(findings.add(TABLE, graph, name, values, published(case, figure)))
            chart.plot(graph, method, LABELS, rows)
    findings.charts = [chart]
    findings.notes[TABLE] = (
        "A run is one random split and seed, without validation. Co-training adds the walk's "
        "3 N / (mean degree)^layers most confident nodes, shared equally between the classes. The "
        "settings are checked against the authors' code; their table's figures are not checked "
        "against a copy of the paper."
    )
    return findings


def _accuracies(lab: Lab, case: Case, name: str, labels: int, walk: bool) -> list[float]:
    variant = replace(case, graph=replace(case.graph, labels_per_class=labels))
    change = functools.partial(add_confident_nodes, layers=case.model.layers) if walk else None
    label, differs = f"{lab.name(case)}, {name}", "walk" * walk
    trials = lab.trials(label, variant, lambda _: lab.labelled(case), None, change, differs)
    return [trial.accuracy for trial in trials]


def add_confident_nodes(problem: Problem, layers: int) -> None:
    """They get the walk's labels, never their true ones."""
    graph, scores = problem.graph, absorption_scores(problem)
    needed = graph.nodes / max(1, 2 * graph.edges / graph.nodes) ** layers
    for label, own in enumerate(scores.T):
        own = np.where(problem.train_mask, 0, own)
        best = np.argsort(-own, kind="stable")[: int(3 * needed / scores.shape[1])]
        best = best[own[best] > 0]
        problem.labels[best], problem.train_mask[best] = label, True
