"""Rows without ids beside a table in another order than the nodes. They may follow either."""

from typing import Any

import numpy as np

from gcnbench.graphs.graph import Graph
from gcnbench.graphs.readers.classes import Labels
from gcnbench.graphs.readers.node_tables.leaks import likenesses
from gcnbench.graphs.readers.node_tables.order import Nodes, in_node_order, in_table_order
from gcnbench.graphs.readers.node_tables.table import Candidates, NodeRows
from gcnbench.graphs.readers.split import PARTS, is_mask

SAMPLED_EDGES, BEYOND_CHANCE = 100_000, 5  # the second in standard deviations


def settle_order(nodes: Nodes, tables: list[NodeRows], parts: dict[int, Any]) -> None:
    """They follow the nodes, unless a column of the table shows that they follow it."""
    bare = [table for table in tables if table.ids is None and table.in_memory]
    arrays = [part for part, members in parts.items() if isinstance(members, np.ndarray)]
    named = next((table for table in tables if table.ids is not None and table.id_label), None)
    if not (bare or arrays) or not named or named.count != nodes.dataset.graph.nodes:
        return
    for table in bare:
        table.follows_edges = False
    rows = nodes.rows(named)
    if rows is None or np.array_equal(rows, np.arange(len(rows))):
        return
    features = named.values.get("features")
    labels = next((table.values["labels"] for table in bare if "labels" in table.values), None)
    by_table = by_node = 0
    if isinstance(features, Candidates) and labels:
        by_table, by_node = (
            max(likenesses(features, own).values(), default=0)
            for own in (labels, in_table_order(labels, rows, named.count))
        )
    doubtful = [PARTS[part] for part in arrays if parts[part].size]
    if by_table > by_node:  # and so do masks, which will have come from the same table
        for table in bare:
            table.ids, table.id_label = named.ids, f"the rows of {named.source.name}"
        masks = [part for part in arrays if parts[part].shape == rows.shape]
        for part in (part for part in masks if is_mask(parts[part], len(rows))):
            parts[part] = in_node_order(parts[part], rows, 0)
            doubtful.remove(PARTS[part])
    if nodes.declared and nodes.by_row:  # whose rows are plain to see
        return
    if by_table == by_node:
        graph = nodes.dataset.graph
        misplaced = labels and _fit(graph, labels.take(rows)) and not _fit(graph, labels)
        for table in bare:
            is_frame = table.lines is not None  # which nobody sorts by gcnbench.node_ids
            if is_frame or (misplaced and "labels" in table.values):
                raise table.source.error(
                    f"its rows have no ids, and may follow {named.source.name}, whose order is not "
                    "the graph's; give a pandas object that is indexed by the ids, or an array in "
                    "the order of gcnbench.node_ids"
                )
        doubtful[:0] = [table.source.name for table in bare]
    if doubtful:
        named.source.guess(
            f"Joined {' and '.join(doubtful)} by row in the order of gcnbench.node_ids, which is "
            f"not that of {named.source.name}; a pandas index of ids leaves no doubt."
        )


def _fit(graph: Graph, labels: Labels) -> bool:
    """Whether neighbours share a class more or less often than shuffled labels would."""
    entries = np.arange(0, len(graph.indices), len(graph.indices) // SAMPLED_EDGES + 1)
    one, other = np.searchsorted(graph.indptr, entries, "right") - 1, graph.indices[entries]
    known = labels.certain()
    kept = (one < other) & known[one] & known[other]
    one, other = labels.numbers[one[kept]], labels.numbers[other[kept]]
    if not len(one):
        return False
    chance = np.square(np.bincount(np.append(one, other)) / (2 * len(one))).sum()
    spread = np.sqrt(chance * (1 - chance) / len(one))
    return bool(abs(np.mean(one == other) - chance) > BEYOND_CHANCE * spread)
