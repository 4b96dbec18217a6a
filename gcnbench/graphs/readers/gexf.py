"""Gephi's GEXF, through NetworkX, which takes every version for 1.2."""

import io
import math
import re
from collections import defaultdict
from typing import Any

from networkx.readwrite.gexf import GEXFReader

from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.readers.networkx_graph import from_networkx, xml_text
from gcnbench.graphs.readers.numerals import NUMBER
from gcnbench.graphs.readers.source import Source, listed


class _Reader(GEXFReader):
    """Without times, since NetworkX fails on a spell that is open at one end."""

    def __init__(self) -> None:
        super().__init__(version="1.2draft")
        self.python_type: Any = defaultdict(lambda: str, self.python_type)  # 1.3 has more types
        self.changing: set[str] = set()  # the attributes that take several values in turn

    def add_spells(self, data: Any, xml: Any) -> Any:
        return data

    add_start_end = add_spells

    def find_gexf_attributes(self, attributes: Any) -> Any:
        attributes.set("mode", "static")  # so that each value replaces the one before it
        return super().find_gexf_attributes(attributes)

    def decode_attr_elements(self, keys: Any, xml: Any) -> Any:
        for values in xml.iterfind("{*}attvalues"):
            values[:] = sorted(values, key=_start)
            earliest: dict[str, str] = {}
            for value in values:
                key, text = value.get("for"), value.get("value")
                if key in keys and earliest.setdefault(key, text) != text:
                    self.changing.add(keys[key]["title"] or key)
        return super().decode_attr_elements(keys, xml)


def _start(value: Any) -> tuple[float, str]:
    """Times are numbers or ISO dates, which sort as text. An open start comes first."""
    time = value.get("start") or value.get("startopen") or value.get("timestamp") or ""
    return (float(time), "") if re.fullmatch(NUMBER, time) else (-math.inf, time)


def read(source: Source) -> Dataset:
    reader = _Reader()
    with xml_text(source, "GEXF", "gexf", reader.NS_GEXF) as text:
        # Direction is dropped anyway, and NetworkX refuses a graph that has both kinds of edge.
        text = re.sub(r"""(?<=\s)type\s*=\s*["'](directed|undirected|mutual)["']""", "", text)
        graph = reader(io.StringIO(text))
    if graph.graph["mode"] == "dynamic":
        source.note("Ignored the times, so the graph has every node and edge that it ever had.")
    if reader.changing:
        source.note(f"Took the latest values of {listed(sorted(reader.changing))}.")
    return from_networkx(source, graph)
