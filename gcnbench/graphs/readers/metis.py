"""METIS graphs: below the counts, line k lists the neighbours of node k.

An edge list may begin the same way, so a file is one unless all of it bears the counts out.
"""

import re

import numpy as np

from gcnbench.base.errors import UsageError
from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.readers import edge_list
from gcnbench.graphs.readers.assemble import Edges, from_matrix
from gcnbench.graphs.readers.numerals import whole_numbers
from gcnbench.graphs.readers.rows import all_cells, first, rows_below
from gcnbench.graphs.readers.source import Source
from gcnbench.graphs.readers.weights import note_unused_weights

# Nodes, edges, flags for the nodes' sizes and weights and the edges' weights, weights to a node.
_TOP = rb"(?:\s|%.*+)*+(\d{1,18}) ++(\d{1,18})(?: ++([01]{1,3})(?: ++(\d{1,4}))?)? *+\n"


def read(source: Source) -> Dataset:
    options = source.options
    if not options.format and (options.columns or options.header is not None or options.skip_lines):
        return edge_list.read(source)
    try:
        nodes, edges = _parse(source)
    except UsageError:
        if options.format or (_is_named(source) and _is_ragged(source)):
            raise
        return edge_list.read(source)
    tell = (
        source.note if options.format or _is_named(source) or _is_ragged(source) else source.guess
    )
    tell("Read it as METIS; graph.format=metis or graph.format=edge_list says which it is.")
    if edges.weights is not None:
        note_unused_weights(source, "the edges' values")
    return from_matrix(source, (nodes, nodes), edges, base=1)


def _is_named(source: Source) -> bool:
    return bool(re.search(r"(?i)\.(graph|metis)(\.\w+)?$", source.name))


def _is_ragged(source: Source) -> bool:
    """Whether its rows are unlike those of an edge list."""
    rows = re.findall(rb"(?m)^[ \t]*\d.*\n", source.data[: 2**16])[1:]
    return {len(row.split()) for row in rows} not in ({2}, {3})


def _parse(source: Source) -> tuple[int, Edges]:
    data = source.data
    if not (top := re.match(_TOP, data[: 2**16].replace(b"\t", b" "))):
        raise source.error("it does not begin with METIS's counts of nodes and edges")
    nodes, count, line = int(top[1]), int(top[2]), top[0].count(b"\n")
    sized, loaded, weighted = (flag == "1" for flag in (top[3] or b"").decode().zfill(3))
    comments = data.count(b"\n%", top.end() - 1) if b"%" in data else 0  # far quicker to rule out
    most = data.count(b"\n") + 1 - line - comments
    end = data[-(2**16) :]
    if not most - end.count(b"\n", len(end.rstrip())) <= nodes <= most:  # blank lines may follow
        raise source.error(f"it declares {nodes:,} nodes, but has no line for each", line)
    cells, lines, places = all_cells(source, rows_below(source, line, "%"))
    values = whole_numbers(source, cells, lines, "the value")
    places -= sized + loaded * int(top[4] or 1)
    chosen = np.flatnonzero((places >= 0) & (places % (1 + weighted) == 0))
    if len(chosen) != 2 * count or np.count_nonzero(places >= 0) != 2 * count * (1 + weighted):
        cause = f"it declares {count:,} edges, but does not list each at both its ends"
        raise source.error(f"{cause}; it is truncated, or the count is wrong", line)
    sources = lines[chosen] - line
    if comments:
        texts = data[top.end() :].split(b"\n")
        sources -= np.cumsum([text.startswith(b"%") for text in texts])[sources - 1]
    edges = Edges(sources, values[chosen], values[chosen + 1] if weighted else None, lines[chosen])
    there, back = (
        a * (nodes + 1) + b for a, b in [(sources, edges.targets), (edges.targets, sources)]
    )
    if (row := first(~np.isin(there, back))) is not None:
        raise edges.error(source, row, f"node {edges.targets[row]} does not list this one in turn")
    edges.present, edges.undirected = sources <= edges.targets, True
    return nodes, edges
