"""GraphML, through NetworkX."""

import re
from typing import Any

import networkx as nx

from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.readers.networkx_graph import from_networkx, xml_text
from gcnbench.graphs.readers.source import Source


class _Reader(nx.GraphMLReader):
    def find_graphml_keys(self, root: Any) -> Any:
        """Graph databases export keys without a name, a known type or a declaration."""
        for key in root.iterfind("{*}key"):
            key.attrib.setdefault("attr.name", key.get("id", ""))
            if key.get("attr.type") not in self.python_type:
                key.set("attr.type", "string")
        keys, defaults = super().find_graphml_keys(root)
        for data in root.iterfind(".//{*}data"):
            keys.setdefault(data.get("key"), {"name": data.get("key", ""), "type": str, "for": ""})
        return keys, defaults


def read(source: Source) -> Dataset:
    with xml_text(source, "GraphML", "graphml", _Reader.NS_GRAPHML) as text:
        # Direction is dropped anyway, and NetworkX refuses a graph that has both kinds of edge.
        text = re.sub(r"""(?<=\s)directed\s*=\s*["'](true|false)["']""", "", text)
        graphs = list(_Reader(force_multigraph=True)(string=text))
    if not graphs:
        raise source.error("it holds no edges")
    by_number = {str(number): graph for number, graph in enumerate(graphs, 1)}
    if source.options.member in by_number:
        return from_networkx(source, by_number[source.options.member])
    if len(graphs) > 1:
        source.guess(f"Read the first of {len(graphs)} graphs; graph.member picks one by number.")
    return from_networkx(source, graphs[0])
