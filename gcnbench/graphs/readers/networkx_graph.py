"""What the formats that NetworkX parses share: its errors, and its graph as a data set."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from xml.etree.ElementTree import ParseError

import networkx as nx
import numpy as np

from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.readers.assemble import Edges, assemble
from gcnbench.graphs.readers.classes import hardly_repeat
from gcnbench.graphs.readers.features import add_features
from gcnbench.graphs.readers.labels import add_labels
from gcnbench.graphs.readers.source import Source, counted, listed, shown

_CLASSES = "class", "y", "labels", "label", "community", "club", "group", "category", "gt", "value"
_FEATURE = r"(?i)features?|feats?|(features?|feat|f|x)_?\d{1,9}"


@contextmanager
def parsing(source: Source, what: str, lines_cut: int = 0) -> Iterator[None]:
    """Like Source.parsing, but with the line of the fault where the parser gives one."""
    with source.parsing(what), warnings.catch_warnings(action="ignore"):
        try:
            yield
        except (ParseError, nx.NetworkXError) as error:
            place = re.search(r"(?:: line | at \()(\d+), (?:column )?\d+\)?$", str(error))
            if not place:
                raise
            line = min(int(place[1]) + lines_cut, source.data.rstrip().count(b"\n") + 1)
            cause = shown(str(error)[: place.start()], 100)
            raise source.error(f"{what} is truncated or malformed ({cause})", line) from error


@contextmanager
def xml_text(source: Source, what: str, root: str, namespace: str) -> Iterator[str]:
    """The text to parse. NetworkX knows a root by one namespace, which tools leave out or vary."""
    text = source.data.decode()
    if found := re.search(r"<!ENTITY|<!DOCTYPE[^>]{0,1000}\[", text):
        line = text.count("\n", 0, found.start()) + 1
        raise source.error(f"XML entities are refused, and {what} needs none", line)
    with parsing(source, f"the {what}", text[: len(text) - len(text.lstrip())].count("\n")):
        text = re.sub(
            rf"""(<{root}\b[^>]*?)\bxmlns\s*=\s*("[^"]*"|'[^']*')""", r"\1", text, count=1
        )
        yield text.lstrip().replace(f"<{root}", f'<{root} xmlns="{namespace}"', 1)


def from_networkx(source: Source, graph: Any) -> Dataset:
    number = {node: index for index, node in enumerate(graph)}
    links = list(graph.edges(data=True))
    ends = np.array([(number[u], number[v]) for u, v, _ in links], np.int32).reshape(-1, 2)
    defaults = _defaults(graph, "edge")
    weights = _weights(source, [defaults | attributes for _, _, attributes in links])
    if graph.is_directed():
        source.note("Ignored the direction of the edges.")
    ids = np.fromiter(graph, object, len(number))
    edges = Edges(ends[:, 0], ends[:, 1], weights, undirected=not graph.is_directed(), ids=ids)
    dataset = assemble(source, len(number), edges)
    defaults = _defaults(graph, "node")
    _add_node_data(source, dataset, [defaults | own for _, own in graph.nodes(data=True)])
    return dataset


def _defaults(graph: Any, kind: str) -> dict[str, Any]:
    defaults = graph.graph.get(f"{kind}_default")
    return defaults if isinstance(defaults, dict) else {}


def _names(items: list[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(name for item in items for name in item))


def _weights(source: Source, edges: list[dict[str, Any]]) -> np.ndarray | None:
    names = [name for name in _names(edges) if name != "id"]
    usable = [name for word in ("weight", "value") for name in names if name.lower() == word]
    chosen = usable[0] if usable and source.options.weighted else None
    if ignored := [name for name in names if name != chosen]:
        source.note(f"Ignored the edges' attributes {listed(ignored)}.")
    if chosen is None:
        return None
    if missing := sum(chosen not in edge for edge in edges):
        source.guess(f"Gave the weight 1 to {counted(missing, 'edge')} without one.")
    with source.parsing(f"the edges' attribute {chosen!r}"):
        return np.array([float(edge.get(chosen, 1)) for edge in edges])


def _add_node_data(source: Source, dataset: Dataset, nodes: list[dict[str, Any]]) -> None:
    names = _names(nodes)
    used = [name for name in names if re.fullmatch(_FEATURE, name)]
    if used:
        used.sort(key=lambda name: (int(re.sub(r"\D", "", name) or 0), name))
        with source.parsing(f"a node's {listed(used)}"):
            table = np.array([np.hstack([_vector(node[name]) for name in used]) for node in nodes])
        add_features(source, dataset, table)
        dataset.columns = {name: len(_vector(nodes[0][name])) for name in used}
        source.note(f"Took the features from the nodes' {listed(used)}.")
    for name in (name for word in _CLASSES for name in names if name.lower() == word):
        values = ["" if node.get(name) is None else str(node[name]) for node in nodes]
        present = [value for value in values if value]
        whole = all(re.fullmatch(r"-?[0-9]{1,15}(\.0)?", value) for value in present)
        # `label` is often a name, and `y` a position: classes repeat, and are no fractions.
        position = name.lower() == "y" and ("x" in names or not whole)
        fractions = not whole and any(isinstance(node.get(name), float) for node in nodes)
        distinct, cells = len(set(present)), len(present)
        unique = name != "class" and (distinct == cells or hardly_repeat(distinct, cells))
        if distinct > 1 and not (position or fractions or unique):
            earlier = len(source.notes)
            labels = [float(value or "nan") for value in values] if whole else values
            add_labels(source, dataset, np.array(labels))
            if dataset.labels is None:
                continue
            rivals = sum(other.lower() in _CLASSES[4:] for other in names if other != name)
            tell = source.guess if rivals or name.lower() == "value" else source.note
            tell(f"Took the labels from the nodes' {name!r}.")
            dataset.label_notes = source.notes[earlier:]
            used.append(name)
            break
    if ignored := [name for name in names if name not in used]:
        source.note(f"Ignored the nodes' attributes {listed(ignored)}.")


def _vector(value: Any) -> np.ndarray:
    """GraphML has no lists, so people store them as text."""
    parts = re.findall(r"[^\s,;\[\]()]+", value) if isinstance(value, str) else value
    return np.array(parts, float).ravel()
