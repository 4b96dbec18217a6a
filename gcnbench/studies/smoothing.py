"""Over-smoothing (Li et al. 2018, arXiv:1801.07606): Y = (I - gamma D^-1 L) Y, again and again."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse.csgraph import connected_components

from gcnbench.graphs.dataset import UNLABELLED
from gcnbench.models.matrices import propagation_matrix
from gcnbench.models.operations import Propagation
from gcnbench.results.findings import Chart, Findings
from gcnbench.studies.study import Study, study_rng
from gcnbench.training.inputs import make_problem
from gcnbench.training.problem import Problem

ENERGY, SEPARATION = "Dirichlet energy", "Class separation"
STRENGTHS, WIDTH = (0.25, 0.5, 1.0), 32


def run(study: Study) -> Findings:
    findings, caption = Findings("Laplacian smoothing"), "Repeated smoothing with strength gamma."
    steps = [0, *(2**k for k in range(study.options["steps"].bit_length()))]
    charts = {
        ENERGY: Chart("energy", "Steps", "Energy (% of the start)", caption, {}, "symlog", "log"),
        SEPARATION: Chart(
            "separation", "Steps", "Variance between classes (%)", caption, {}, "symlog"
        ),
    }
    for case in study.cases:
        graph, problem = study.name(case), make_problem(case, study.labelled(case))
        for strength in STRENGTHS:
            label = f"gamma = {strength:g}"
            study.progress(f"{graph}, {label}")
            runs = np.array(
                [list(measures(problem, strength, steps, s)) for s in study.seeds(case)]
            )
            runs[:, :, 0] /= runs[:, :1, 0].clip(1e-300)
            for (table, chart), values in zip(charts.items(), 100 * runs.T, strict=True):
                named = zip((f"{label}, {step} steps" for step in steps), values, strict=True)
                rows = [findings.add(table, graph, name, own) for name, own in named]
                chart.plot(graph, label, steps, rows)
    findings.charts = list(charts.values())
    findings.notes = {
        ENERGY: "The squared differences across all edges, as a share of those at the start. A run "
        f"is one random projection of the features to {WIDTH} columns, on the largest component. "
        "The paper proves that the energy tends to 0, and gives no figures.",
        SEPARATION: "The share of the total variance that lies between the class means.",
    }
    return findings


def measures(
    problem: Problem, strength: float, steps: list[int], seed: int
) -> Iterator[tuple[float, float]]:
    """The energy and the separation after each of these numbers of steps."""
    components = connected_components(problem.graph.adjacency())[1]
    kept = components == np.bincount(components).argmax()
    # D^-1 L is I less the mean over a node and its neighbours.
    mean = propagation_matrix(problem.graph, Propagation("mean", 1.0))[kept][:, kept].astype(float)
    ends, others = mean.nonzero()
    labels, x = problem.labels[kept], problem.features
    y = study_rng(seed).standard_normal((len(kept) if x is None else x.shape[1], WIDTH))
    y = (y if x is None else x @ y)[kept]
    for step in range(steps[-1] + 1):
        y -= y.mean(axis=0)  # neither measure sees a shift, and rounding would soon see only that
        if step in steps:
            yield float(np.square(y[ends] - y[others]).sum()) / 2, _separation(y, labels)
        y += strength * (mean @ y - y)


def _separation(y: np.ndarray, labels: np.ndarray) -> float:
    y, labels = y[labels != UNLABELLED], labels[labels != UNLABELLED]
    y = y - y.mean(axis=0)
    between = sum(np.square(y[labels == k].sum(0)).sum() / (labels == k).sum() for k in set(labels))
    return float(between / max(np.square(y).sum(), 1e-300))
