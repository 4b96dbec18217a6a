"""The GCN's successors, each with its own paper's set-up."""

from gcnbench.results.findings import Chart, Findings
from gcnbench.studies.study import Study, published

TABLE = "Test accuracy"
FIGURES = {
    "gcn": (81.5, 70.3, 79.0),
    "sgc": (81.0, 71.9, 78.9),
    "gat": (83.0, 72.5, 79.0),
    "sage": (80.7, 69.8),
}


def run(study: Study) -> Findings:
    findings = Findings("SGC, GAT and GraphSAGE")
    chart = Chart("recipes", "Test accuracy (%)", "", "Each model with its own recipe.")
    for case in study.cases:
        model = case.model.name
        figure = published(case, *FIGURES.get(model, ()))
        row = findings.add(
            TABLE, study.name(case), model, study.accuracies(model, case, case), figure
        )
        chart.plot(case.graph.name, case.engine.name, [model], [row])
    findings.charts = [chart]
    findings.notes[TABLE] = (
        "On the fixed split; a run is one seed. The figures are from Wu et al. 2019 and "
        "Veličković et al. 2018. GraphSAGE's paper has none on these splits, so its figure is "
        "that of a separate plain torch script, over 5 seeds. Our SGC has no bias, while its "
        "authors' does. GAT keeps the epoch with the lowest validation loss; its authors also "
        "watch the accuracy."
    )
    return findings
