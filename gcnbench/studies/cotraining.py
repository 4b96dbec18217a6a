"""Few labels, with and without co-training by a random walk (Li et al. 2018, arXiv:1801.07606)."""

import functools
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from gcnbench.graphs.dataset import TRAIN, UNLABELLED, Dataset
from gcnbench.graphs.splits import share_split
from gcnbench.harness.case import Case
from gcnbench.results.findings import Chart, Findings
from gcnbench.studies.study import Study, study_rng
from gcnbench.studies.walks import absorption_scores
from gcnbench.training.problem import Problem

BY_CLASS, BY_RATE = "Test accuracy by labels a class", "Test accuracy by label rate"
LABELS, RATES = (1, 2, 4, 8, 12, 16, 20), (0.5, 1, 2, 3, 4, 5)
METHODS = "GCN", "Co-training"
MOST_DRAWS = 1000


def run(study: Study) -> Findings:
    findings, axis = Findings("Co-training with few labels"), "Test accuracy (%)"
    by_class = Chart("by_class", "Labels a class", axis, "As many labels in every class.")
    by_rate = Chart("by_rate", "Labelled nodes (%)", axis, "Labels drawn whatever their class.")
    for case, method in product(study.cases, METHODS):
        graph, rows = study.name(case), []
        for labels in LABELS:
            name = f"{method}, {labels} a class"
            rows.append(findings.add(BY_CLASS, graph, name, _accuracies(study, case, name, labels)))
        by_class.plot(graph, method, LABELS, rows)
        rows = []
        for rate in RATES:
            name = f"{method}, {rate:g}% labelled"
            values = _accuracies(study, case, name, rate=rate)
            rows.append(findings.add(BY_RATE, graph, name, values))
        by_rate.plot(graph, method, RATES, rows)
    findings.charts = [by_class, by_rate]
    findings.notes = {
        BY_CLASS: "A run is one random split and seed, without validation. Co-training adds the "
        "walk's 3 N / (mean degree)^layers most confident nodes, shared between the classes as "
        "the labels are.",
        BY_RATE: "The paper's form: the classes get unequal numbers of labels, but at least one. "
        "The settings are checked against the authors' code, which holds no figures to set beside "
        "these.",
    }
    return findings


def _accuracies(
    study: Study, case: Case, name: str, labels: int | None = None, rate: float = 0
) -> list[float]:
    def data(seed: int) -> Dataset:
        dataset = study.labelled(case)
        if rate:
            dataset.split = _split_by_rate(dataset.labels, rate, study_rng(seed))
        return dataset

    variant = replace(case, graph=replace(case.graph, labels_per_class=labels))
    walk = functools.partial(add_confident_nodes, layers=case.model.layers)
    change = None if name.startswith("GCN") else walk
    trials = study.trials(f"{study.name(case)}, {name}", variant, data, None, change, differs=name)
    return [trial.accuracy for trial in trials]


def _split_by_rate(labels: Any, rate: float, rng: np.random.Generator) -> np.ndarray:
    classes = len(set(labels) - {UNLABELLED})
    share = max(rate / 100, classes / np.count_nonzero(labels != UNLABELLED))
    for _ in range(MOST_DRAWS):
        split = share_split(labels, share, rng)
        if len(set(labels[split == TRAIN])) == classes:
            break
    return split


def add_confident_nodes(problem: Problem, layers: int) -> None:
    """They get the walk's labels, never their true ones."""
    graph, scores = problem.graph, absorption_scores(problem)
    needed = graph.nodes / max(1, 2 * graph.edges / graph.nodes) ** layers
    counts = np.bincount(problem.labels[problem.train_mask], minlength=scores.shape[1])
    for label, own in enumerate(scores.T):
        own = np.where(problem.train_mask, 0, own)
        best = np.argsort(-own, kind="stable")[: int(3 * needed * counts[label] / counts.sum())]
        best = best[own[best] > 0]
        problem.labels[best], problem.train_mask[best] = label, True
