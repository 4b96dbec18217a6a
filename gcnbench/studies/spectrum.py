"""Self-loops make propagation a low-pass filter (Wu et al. 2019, arXiv:1902.07153)."""

import numpy as np

from gcnbench.base.errors import UsageError
from gcnbench.graphs.graph import Graph
from gcnbench.models.matrices import propagation_matrix
from gcnbench.models.operations import Propagation
from gcnbench.results.findings import Chart, Findings, Series
from gcnbench.studies.study import Study, published

TABLE = "The normalised Laplacian"
MOST_NODES = 10_000
POWERS, POINTS = (1, 2, 3, 4), 200
KINDS = {"without self-loops": (0.0, 2.0), "with self-loops": (1.0, 1.5)}  # λ, Cora's figure


def run(study: Study) -> Findings:
    findings = Findings("Spectrum and filter responses")
    spectrum = Chart("eigenvalues", "Share of the spectrum", "Eigenvalue", "In rising order.")
    caption = "K propagations scale each frequency by (1 - eigenvalue)^K."
    responses = Chart("responses", "Eigenvalue", "Response", caption)
    for case in study.cases:
        name, graph = study.name(case), study.dataset(case).graph
        for kind, (self_loop, figure) in KINDS.items():
            study.progress(f"{name}, {kind}")
            values = np.linalg.eigvalsh(dense_laplacian(graph, self_loop))
            largest, response = values[-1:].tolist(), [(1 - values[-1]) ** 2]
            findings.add(
                TABLE, name, f"Largest eigenvalue, {kind}", largest, published(case, figure), ""
            )
            findings.add(TABLE, name, f"Its response to 2 propagations, {kind}", response, unit="")
            shares = np.linspace(0, 1, POINTS)
            curve = Series(kind, shares.tolist(), np.quantile(values, shares).tolist())
            spectrum.panels.setdefault(name, []).append(curve)
            span = np.linspace(values[0], values[-1], POINTS)
            responses.panels[f"{name}, {kind}"] = [
                Series(f"K = {k}", span.tolist(), ((1 - span) ** k).tolist()) for k in POWERS
            ]
    findings.charts = [spectrum, responses]
    findings.notes[TABLE] = "Exact, so there is no standard error. The paper's 1.5 is approximate."
    return findings


def dense_laplacian(graph: Graph, self_loop: float) -> np.ndarray:
    """The normalised Laplacian, for those who need its whole spectrum."""
    if graph.nodes > MOST_NODES:
        raise UsageError(
            f"this study needs every eigenvalue, so it takes up to {MOST_NODES:,} nodes and not "
            f"{graph.nodes:,}; choose a smaller graph"
        )
    matrix = propagation_matrix(graph, Propagation("laplacian", self_loop))
    return np.eye(graph.nodes) + matrix.toarray()
