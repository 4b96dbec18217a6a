"""Self-loops make propagation a low-pass filter (Wu et al. 2019, arXiv:1902.07153)."""

import numpy as np

from gcnbench.findings import Chart, Findings, Series
from gcnbench.studies.lab import Lab, published
from gcnbench.studies.laplacian import dense_laplacian

TABLE = "The normalised Laplacian"
POWERS, POINTS = (1, 2, 3, 4), 200
KINDS = {"without self-loops": (0.0, 2.0), "with self-loops": (1.0, 1.5)}  # λ, Cora's figure


def run(lab: Lab) -> Findings:
    findings = Findings("Spectrum and filter responses")
    spectrum = Chart("eigenvalues", "Share of the spectrum", "Eigenvalue", "In rising order.")
    caption = "K propagations scale each frequency by (1 - eigenvalue)^K."
    responses = Chart("responses", "Eigenvalue", "Response", caption)
    for case in lab.cases:
        name, graph = lab.name(case), lab.dataset(case).graph
        for kind, (self_loop, figure) in KINDS.items():
            lab.progress(f"{name}, {kind}")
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
