"""GML, through NetworkX."""

import re

import networkx as nx

from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.readers.networkx_graph import from_networkx, parsing
from gcnbench.graphs.readers.source import Source


def read(source: Source) -> Dataset:
    # NetworkX takes ASCII alone, and refuses repeated edges unless the file announces them.
    text = source.data.decode().encode("ascii", "xmlcharrefreplace").decode()
    text = re.sub(r'(?m)^((?:[^"#\n]|"[^"\n]*")*?\bgraph\s*\[)', r"\1 multigraph 1 ", text, count=1)
    with parsing(source, "the GML"):
        graph = nx.parse_gml(text.split("\n"), label=None)
    return from_networkx(source, graph)
