"""What message passing can tell apart: colour refinement, and GIN against a mean aggregator."""

from dataclasses import replace

import networkx as nx
import numpy as np

from gcnbench.case import Case
from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.graph import Graph
from gcnbench.studies.lab import Lab
from gcnbench.training.inputs import make_problem

ROUNDING = 1e-4  # outputs closer than this, against their size, count as equal
PAIRS = {
    "hexagon and K3,3": (nx.cycle_graph(6), nx.complete_bipartite_graph(3, 3)),
    "hexagon and two triangles": (nx.cycle_graph(6), nx.disjoint_union(*[nx.cycle_graph(3)] * 2)),
}


def colour_refinement(graph: Graph) -> np.ndarray:
    """The stable colouring of the one-dimensional Weisfeiler-Lehman algorithm."""
    colours, neighbours = np.zeros(graph.nodes, int), np.split(graph.indices, graph.indptr[1:-1])
    while True:
        views = [(own, *sorted(colours[n])) for own, n in zip(colours, neighbours, strict=True)]
        palette = {view: colour for colour, view in enumerate(sorted(set(views)))}
        if len(palette) == len(set(colours)):
            return colours
        colours = np.array([palette[view] for view in views])


def tells_apart(lab: Lab, case: Case, pair: tuple[nx.Graph, nx.Graph]) -> bool:
    """With the same untrained weights, the same feature on every node, and a sum over nodes."""
    case, sums = replace(case, graph=replace(case.graph, features=1)), []
    for own in pair:
        graph = Graph.from_edges(len(own), np.array(own.edges))
        problem = make_problem(case, Dataset(graph, np.ones((len(own), 1), np.float32)))
        sums.append(lab.build(case, problem).logits().sum(axis=0))
    return bool(abs(sums[0] - sums[1]).max() > ROUNDING * abs(np.array(sums)).max())
