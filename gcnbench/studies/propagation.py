"""Which part of the layer matters: table 3 of Kipf & Welling 2017, and two ablations."""

from itertools import product

from gcnbench.harness.case import Case
from gcnbench.models.chebyshev import Chebyshev
from gcnbench.models.first_order import FirstOrder
from gcnbench.models.first_order_term import FirstOrderTerm
from gcnbench.models.gcn import GCN
from gcnbench.models.mlp import MLP
from gcnbench.models.single_parameter import SingleParameter
from gcnbench.results.findings import Chart, Findings, Row
from gcnbench.studies.study import Study, published, with_model

MODELS, PARTS, LOOPS = "Propagation models", "Propagation, ReLU and depth", "The self-loop weight λ"
SELF_LOOPS = (0, 0.25, 0.5, 1, 2, 4, 8)
LI_ET_AL = {(MLP, 1): 53.1, (MLP, 2): 55.9, (GCN, 1): 70.8, (GCN, 2): 79.8}

Variants = dict[str, tuple[Case, float | None]]  # with the published figure


def run(study: Study) -> Findings:
    findings, axis = Findings("Propagation models"), "Test accuracy (%)"
    models = Chart("models", axis, "", "Kipf & Welling 2017, table 3.")
    parts = Chart("parts", axis, "", "The published figures are from Li et al. 2018.")
    loops = Chart("self_loop", "λ", axis, "Â = D^-1/2 (A + λI) D^-1/2.")
    for case in study.cases:
        panel, label = study.name(case), case.engine.name
        for chart, table, variants in (
            (models, MODELS, _table_3(case)),
            (parts, PARTS, _parts(case)),
        ):
            chart.plot(panel, label, list(variants), _rows(study, findings, table, case, variants))
        fixed = _rows(study, findings, LOOPS, case, _self_loops(case))[:-1]
        loops.plot(panel, label, SELF_LOOPS, fixed)
    findings.charts = [models, parts, loops]
    findings.notes = {
        MODELS: "The gcn recipe on the fixed split; a run is one seed.",
        PARTS: "The same recipe. One layer has no ReLU to switch. The published figures are from "
        "Li et al. 2018.",
        LOOPS: "The paper fixes λ = 1. The learnt one starts there.",
    }
    return findings


def _rows(
    study: Study, findings: Findings, table: str, case: Case, variants: Variants
) -> list[Row]:
    return [
        findings.add(table, study.name(case), name, study.accuracies(name, case, variant), figure)
        for name, (variant, figure) in variants.items()
    ]


def _table_3(case: Case) -> Variants:
    table = {
        "Chebyshev, K = 3": (with_model(case, Chebyshev, order=3), 79.5, 69.8, 74.4),
        "Chebyshev, K = 2": (with_model(case, Chebyshev, order=2), 81.2, 69.6, 73.8),
        "First order": (with_model(case, FirstOrder), 80.0, 68.3, 77.5),
        "Single parameter": (with_model(case, SingleParameter), 79.2, 69.3, 77.4),
        "Renormalised": (with_model(case, GCN), 81.5, 70.3, 79.0),
        "First-order term only": (with_model(case, FirstOrderTerm), 80.5, 68.7, 77.8),
        "MLP": (with_model(case, MLP), 55.1, 46.5, 71.4),
    }
    return {name: (row[0], published(case, *row[1:])) for name, row in table.items()}


def _parts(case: Case) -> Variants:
    variants: Variants = {}
    for model, layers in product((MLP, GCN), (1, 2, 3)):
        name = f"{'Graph' if model is GCN else 'No graph'}, {layers} layer{'s' * (layers > 1)}"
        figure = published(case, LI_ET_AL.get((model, layers)))
        variants[name] = with_model(case, model, layers), figure
        if layers > 1:
            variants[f"{name}, no ReLU"] = with_model(case, model, layers, activation="none"), None
    return variants


def _self_loops(case: Case) -> Variants:
    variants = {f"λ = {loop:g}": with_model(case, GCN, self_loop=loop) for loop in SELF_LOOPS}
    variants |= {
        "λ = 1": with_model(case, GCN),
        "Learnt": with_model(case, GCN, learn_self_loop=True),
    }
    return {name: (variant, None) for name, variant in variants.items()}
