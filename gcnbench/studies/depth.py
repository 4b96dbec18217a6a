"""Appendix B of Kipf & Welling 2017: 1 to 10 layers, plain, residual and with DropEdge."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np

from gcnbench.base.errors import UsageError
from gcnbench.graphs.dataset import TEST, TRAIN, UNLABELLED, Dataset
from gcnbench.harness.case import Case
from gcnbench.models.gcn import GCN
from gcnbench.results.findings import Chart, Findings
from gcnbench.studies.study import Study, published, study_rng, with_model

TABLE = "Test accuracy by depth"
VARIANTS: dict[str, tuple[dict[str, Any], dict[int, float]]] = {
    "Plain": ({}, {2: 88.3, 8: 83.1, 10: 69.2}),
    "Residual": ({"residual": True}, {2: 88.3, 8: 87.1, 10: 86.6}),
    "DropEdge": ({"drop_edge": 0.3}, {8: 85.8}),
}


def run(study: Study) -> Findings:
    folds, depths = study.options["folds"], range(1, study.options["layers"] + 1)
    if folds < 2:
        raise UsageError(f"study.folds={folds}: give 2 or more")
    findings = Findings("Depth")
    chart = Chart("depth", "Layers", "Test accuracy (%)", f"{folds}-fold cross-validation.")
    for case in study.cases:
        graph, data = study.name(case), functools.partial(_fold, study, case, folds)
        for kind, (options, figures) in VARIANTS.items():
            rows = []
            for layers in depths:
                variant = with_model(case, GCN, layers, **case.model.options | options)
                variant = replace(variant, graph=replace(case.graph, labels_per_class=None))
                name, seeds = (
                    f"{kind}, {layers} layer{'s' * (layers > 1)}",
                    study.seeds(case, folds),
                )
                trials = study.trials(
                    f"{graph}, {name}", variant, data, seeds, differs=f"{folds} folds"
                )
                figure = published(case, figures.get(layers))
                rows.append(findings.add(TABLE, graph, name, [t.accuracy for t in trials], figure))
            chart.plot(graph, kind, depths, rows)
    findings.charts = [chart]
    findings.notes[TABLE] = (
        "A run is one fold of a cross-validation on all labels, without early stopping. By "
        "default only the first and last layers have dropout. DropEdge drops 30% of the edges. "
        "The plain and residual figures are read off the paper's plot. DropEdge's is from Rong et "
        "al. 2020, whose split and tuned settings differ; without DropEdge they report 78.7."
    )
    return findings


def _fold(study: Study, case: Case, folds: int, seed: int) -> Dataset:
    dataset = study.labelled(case)
    nodes = study_rng(case.seed).permutation(np.flatnonzero(dataset.labels != UNLABELLED))
    dataset.split = np.zeros(dataset.graph.nodes, np.uint8)
    dataset.split[nodes] = TRAIN
    dataset.split[nodes[seed - case.seed :: folds]] = TEST
    return dataset
