"""Appendix A of Kipf & Welling 2017: the karate club, and the Weisfeiler-Lehman algorithm."""

from dataclasses import replace

import networkx as nx
import numpy as np

from gcnbench.base.errors import UsageError
from gcnbench.graphs.dataset import TEST, TRAIN, Dataset
from gcnbench.graphs.graph import Graph
from gcnbench.harness.case import Case
from gcnbench.models.embedder import Embedder
from gcnbench.models.gcn import GCN
from gcnbench.models.gin import GIN
from gcnbench.models.sage import Sage
from gcnbench.results.findings import Chart, Findings, Series
from gcnbench.studies.study import Study, study_rng, with_model
from gcnbench.training.engine import no_lap
from gcnbench.training.inputs import make_problem

EMBEDDINGS, COLOURS, APART = "Embeddings", "Weisfeiler-Lehman colouring", "Graphs told apart"
MOST_NODES, LOUVAIN_TRIES = 1000, 20
ROUNDING = 1e-4  # outputs closer than this, against their size, count as equal
PAIRS = {
    "hexagon and K3,3": (nx.cycle_graph(6), nx.complete_bipartite_graph(3, 3)),
    "hexagon and two triangles": (nx.cycle_graph(6), nx.disjoint_union(*[nx.cycle_graph(3)] * 2)),
}


def run(study: Study) -> Findings:
    findings = Findings("The karate club")
    caption = "The run with the lowest training loss, before and after. Colours are communities."
    embeddings = Chart("embeddings", "", "", caption, same_y=False)
    caption = "Nodes that colour refinement cannot tell apart share a colour."
    colouring = Chart("colouring", "", "", caption, same_y=False)
    for case in study.cases:
        graph, name = study.dataset(case).graph, study.name(case)
        if graph.nodes > MOST_NODES:
            raise UsageError(f"this study draws every node, so it takes up to {MOST_NODES:,}")
        network = nx.from_scipy_sparse_array(graph.adjacency())
        embeddings.panels |= _embeddings(study, case, _communities(network), findings)
        colouring.panels[name] = _colouring(name, graph, network, findings)
        _graphs_told_apart(study, case, findings)
    findings.charts = [embeddings, colouring]
    findings.notes = {
        EMBEDDINGS: "Three tanh layers of widths 4, 4 and 2 on identity features; a run is one "
        "seed. The communities maximise modularity. The paper shows pictures and no figures.",
        APART: "The share of seeds whose untrained network gives the two graphs different outputs. "
        "Colour refinement separates the first pair and not the second, which bounds both models.",
    }
    return findings


def _communities(network: nx.Graph) -> np.ndarray:
    tries = (nx.community.louvain_communities(network, seed=k) for k in range(LOUVAIN_TRIES))
    labels = np.zeros(len(network), np.int32)
    for label, members in enumerate(max(tries, key=lambda c: nx.community.modularity(network, c))):
        labels[list(members)] = label
    return labels


def _embeddings(
    study: Study, case: Case, labels: np.ndarray, findings: Findings
) -> dict[str, list[Series]]:
    name, classes, graph = study.name(case), int(labels.max()) + 1, study.dataset(case).graph
    places: dict[str, list[np.ndarray]] = {"Untrained": [], "Trained": []}
    accuracies: list[float] = []
    losses = []
    for seed in study.seeds(case):
        study.progress(f"{name}, embeddings: run {len(accuracies) + 1} of {len(study.seeds(case))}")
        rng, split = study_rng(seed), np.full(len(labels), TEST, np.uint8)
        split[[rng.choice(np.flatnonzero(labels == k)) for k in range(classes)]] = TRAIN
        spec = replace(case.graph, classes=classes, features=0)
        own = replace(with_model(case, Embedder), graph=spec, seed=seed)
        engine, trial = study.train(own, Dataset(graph, None, labels.copy(), split))
        accuracies.append(trial.accuracy)
        places["Untrained"].append(_embed(study, own, graph))
        places["Trained"].append(_embed(study, own, graph, engine.weights()[:-1]))
        losses.append(engine.step(no_lap))
    chance = sum(n * (n - 1) for n in np.bincount(labels)) / (len(labels) * (len(labels) - 1))
    nearest = "nearest node is of the same community"
    findings.add(EMBEDDINGS, name, f"By chance: {nearest}", [100 * chance])
    for state, runs in places.items():
        findings.add(EMBEDDINGS, name, f"{state}: {nearest}", [_agreement(x, labels) for x in runs])
    findings.add(EMBEDDINGS, name, "Trained on one label a community: accuracy", accuracies)
    best = int(np.argmin(losses))
    groups = {f"Community {k + 1}": labels == k for k in range(classes)}
    return {
        f"{name}, {s.lower()}": _drawing(graph, runs[best], groups) for s, runs in places.items()
    }


def _embed(
    study: Study, case: Case, graph: Graph, weights: list[np.ndarray] | None = None
) -> np.ndarray:
    case = replace(with_model(case, GCN, activation="tanh"), graph=replace(case.graph, classes=2))
    problem = make_problem(case, graph)
    problem.weights = weights or problem.weights
    return np.tanh(study.build(case, problem).logits())


def _agreement(places: np.ndarray, labels: np.ndarray) -> float:
    distances = np.linalg.norm(places[:, None] - places, axis=2)
    np.fill_diagonal(distances, np.inf)
    return 100 * float(np.mean(labels[distances.argmin(axis=1)] == labels))


def _drawing(graph: Graph, places: np.ndarray, groups: dict[str, np.ndarray]) -> list[Series]:
    x, y = places.T
    ends = graph.edge_list().ravel()
    nodes = (
        Series(k, x[own].tolist(), y[own].tolist(), style="points") for k, own in groups.items()
    )
    return [Series("", x[ends].tolist(), y[ends].tolist(), style="edges"), *nodes]


def _colouring(name: str, graph: Graph, network: nx.Graph, findings: Findings) -> list[Series]:
    colours = colour_refinement(graph)
    findings.add(COLOURS, name, f"Colours on {graph.nodes} nodes", [len(set(colours))], unit="")
    shared = np.flatnonzero(np.bincount(colours) > 1)
    groups = {"A colour of its own": ~np.isin(colours, shared)}
    groups |= {f"Shared colour {k}": colours == own for k, own in enumerate(shared, 1)}
    return _drawing(graph, np.array(list(nx.spring_layout(network, seed=0).values())), groups)


def colour_refinement(graph: Graph) -> np.ndarray:
    """The stable colouring of the one-dimensional Weisfeiler-Lehman algorithm."""
    colours, neighbours = np.zeros(graph.nodes, int), np.split(graph.indices, graph.indptr[1:-1])
    while True:
        views = [(own, *sorted(colours[n])) for own, n in zip(colours, neighbours, strict=True)]
        palette = {view: colour for colour, view in enumerate(sorted(set(views)))}
        if len(palette) == len(set(colours)):
            return colours
        colours = np.array([palette[view] for view in views])


def _graphs_told_apart(study: Study, case: Case, findings: Findings) -> None:
    wide = replace(case, model=replace(case.model, hidden=32))
    for name, pair in PAIRS.items():
        for aggregator, model in ("GIN", GIN), ("Mean aggregator", Sage):
            cases = (replace(with_model(wide, model), seed=seed) for seed in study.seeds(case))
            told = [100 * _tells_apart(study, own, pair) for own in cases]
            findings.add(APART, name, aggregator, told)


def _tells_apart(study: Study, case: Case, pair: tuple[nx.Graph, nx.Graph]) -> bool:
    """With the same untrained weights, the same feature on every node, and a sum over nodes."""
    case, sums = replace(case, graph=replace(case.graph, features=1)), []
    for own in pair:
        graph = Graph.from_edges(len(own), np.array(own.edges))
        problem = make_problem(case, Dataset(graph, np.ones((len(own), 1), np.float32)))
        sums.append(study.build(case, problem).logits().sum(axis=0))
    return bool(abs(sums[0] - sums[1]).max() > ROUNDING * abs(np.array(sums)).max())
