"""A folder of the TU collection (Morris et al. 2020), with all its graphs as one."""

import re

import numpy as np

from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.readers.archives import Folder
from gcnbench.graphs.readers.assemble import Edges, from_matrix
from gcnbench.graphs.readers.features import add_features
from gcnbench.graphs.readers.labels import add_labels
from gcnbench.graphs.readers.number_table import read_table
from gcnbench.graphs.readers.source import Source, counted, listed
from gcnbench.graphs.readers.text import decode
from gcnbench.graphs.readers.weights import edge_weights

TU_FILE = r"(.+)_graph_indicator\.txt"


def read(folder: Folder) -> Dataset:
    stems = [found[1] for name in folder.members if (found := re.fullmatch(TU_FILE, name))]
    if len(stems) > 1:
        raise folder.source.error(f"it holds several TU data sets, {listed(stems)}; name one")

    def text(part: str) -> Source | None:
        name = f"{stems[0]}_{part}.txt"
        return decode(folder.file(name)) if name in folder.members else None

    indicator, links = text("graph_indicator"), text("A")
    if not (indicator and links):
        raise folder.source.error(f"the TU folder lacks {stems[0]}_A.txt")
    graphs = read_table(indicator, np.int64, width=1)[0]
    ends, lines = read_table(links, np.int64, width=2)
    edges, nodes = Edges(ends[:, 0], ends[:, 1], lines=lines), len(graphs)
    if links.options.weighted and (file := text("edge_attributes")):
        edges.weights = edge_weights(file, read_table(file, np.float32, len(ends))[0])
    dataset = from_matrix(links, (nodes, nodes), edges, base=1)
    links.note(
        f"Joined {counted(len(np.unique(graphs)), 'graph')} into one, and ignored their labels."
    )
    if file := text("node_attributes"):
        add_features(file, dataset, read_table(file, np.float32, nodes)[0])
    if file := text("node_labels"):
        add_labels(file, dataset, read_table(file, np.float64, nodes, gaps=True)[0])
    return dataset
