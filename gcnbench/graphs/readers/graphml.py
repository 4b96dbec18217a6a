"""GraphML, through NetworkX."""

import re

import networkx as nx

from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.readers.networkx_graph import from_networkx, parsing
from gcnbench.graphs.readers.source import Source


def read(source: Source) -> Dataset:
    text = source.data.decode()
    if found := re.search(r"<!ENTITY|<!DOCTYPE[^>]{0,1000}\[", text):
        line = text.count("\n", 0, found.start()) + 1
        raise source.error("XML entities are refused, and GraphML needs none", line)
    blank = text[: len(text) - len(text.lstrip())].count("\n")
    with parsing(source, "the GraphML", blank):
        # NetworkX knows the root by one namespace alone, which tools leave out or vary.
        text = re.sub(
            r"""(<graphml\b[^>]*?)\bxmlns\s*=\s*("[^"]*"|'[^']*')""", r"\1", text, count=1
        )
        text = text.lstrip().replace(
            "<graphml", f'<graphml xmlns="{nx.GraphMLReader.NS_GRAPHML}"', 1
        )
        # Direction is dropped anyway, and NetworkX refuses a graph that has both kinds of edge.
        text = re.sub(r"""(?<=\s)directed\s*=\s*["'](true|false)["']""", "", text)
        graphs = list(nx.GraphMLReader(force_multigraph=True)(string=text))
    if not graphs:
        raise source.error("it holds no edges")
    if len(graphs) > 1:
        source.note(f"Read the first of {len(graphs)} graphs.")
    return from_networkx(source, graphs[0])
