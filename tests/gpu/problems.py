import numpy as np

from gcnbench import Graph
from gcnbench.fused.kernels.gpu import schedule
from gcnbench.graphs.uniform import random_graph
from gcnbench.training.inputs import make_problem
from gcnbench.training.settings import GraphSpec, ModelSpec, Settings, TrainSpec

SPARSE = {"features": 90, "feature_density": 0.05}
ODD = {
    "graph": {"nodes": 75, "edges": 110, "classes": 7, "weighted": True, "train_share": 0.4},
    "model": {"hidden": 33},
    "train": {"weight_decay": 1e-3},
}


def skewed_graph(weighted=False):
    """Hubs that end at a piece's end, just past it and well past it, and nodes with no edge."""
    piece = schedule.PIECE
    rng, nodes = np.random.default_rng(0), 2 * piece + 45
    degrees = {5: piece, 0: piece + 1, 9: 2 * piece, 3: 2 * piece + 3}
    others = np.arange(10, nodes - 5)
    stars = [(hub, end) for hub, n in degrees.items() for end in rng.choice(others, n, False)]
    graph = Graph.from_edges(nodes, np.vstack([stars, rng.choice(others, (nodes, 2))]))
    if weighted:
        graph.weights = (0.5 + (graph.rows() + graph.indices) % 7 / 7).astype(np.float32)
    return graph


def problem(device, graph=None, model=None, train=None, on=None, **fields):
    """Random labels on a small random graph, or on the graph `on`."""
    spec = GraphSpec(**{"nodes": 301, "edges": 600, "labels": "random", **(graph or {})})
    model, train = ModelSpec(**(model or {})), TrainSpec(**(train or {}))
    settings = Settings(spec, model=model, train=train, device=device)
    made = make_problem(settings, on or random_graph(spec.nodes, spec.edges, 0, spec.weighted))
    vars(made).update(fields)
    return made
