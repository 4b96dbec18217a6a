"""Features, labels and splits that come apart from the edges: in files, DataFrames or arrays.

Each is read into `NodeRows` (files.py, frames.py), its rows are matched to the graph's nodes
(order.py), and its values are checked and handed to the data set (join.py).
"""

from typing import Any

from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.readers.node_tables.files import read_files
from gcnbench.graphs.readers.node_tables.frames import read_given
from gcnbench.graphs.readers.node_tables.join import join
from gcnbench.graphs.readers.node_tables.order import Nodes
from gcnbench.graphs.readers.source import Source


def add_node_tables(source: Source, dataset: Dataset, given: dict[str, Any], by_row: bool) -> None:
    nodes = Nodes(dataset, by_row)
    tables, parts = read_given(source, given, nodes.is_node)
    join(source, nodes, [*tables, *read_files(source, given, nodes.is_node)], parts)
