"""`graph=karate`: Zachary's karate club, from NetworkX. The labels are its two factions."""

import networkx as nx
import numpy as np
import scipy.sparse as sp

from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.graph import Graph


def karate_club(weighted: bool = False) -> Dataset:
    club = nx.karate_club_graph()
    triangle = sp.csr_array(sp.tril(nx.to_scipy_sparse_array(club)))
    sides = [side for _, side in club.nodes(data="club")]
    names, labels = np.unique(sides, return_inverse=True)
    graph = Graph.from_triangle(triangle, weighted)
    return Dataset(graph, labels=labels.astype(np.int32), class_names=names.tolist())
