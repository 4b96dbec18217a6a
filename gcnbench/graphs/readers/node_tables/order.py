"""Which node each row of a table belongs to: by id, or else by row."""

from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from gcnbench.graphs.dataset import UNLABELLED, UNUSED, Dataset, ids_of
from gcnbench.graphs.disk_array import pieces_of
from gcnbench.graphs.graph import Graph
from gcnbench.graphs.readers.classes import Labels
from gcnbench.graphs.readers.features import require_rows
from gcnbench.graphs.readers.node_tables.table import NodeRows
from gcnbench.graphs.readers.numbering import composed
from gcnbench.graphs.readers.rows import first, matches, to_numpy
from gcnbench.graphs.readers.source import counted, shown
from gcnbench.graphs.row_source import RowSource
from gcnbench.graphs.spool import Spool

INTEGER = "0|-?[1-9][0-9]{0,17}"
_BY_ROW = "graph.id_column picks another column, and graph.id_column=none joins by row"


def as_text(ids: Any) -> pa.Array:
    if not isinstance(ids, pa.Array):
        ids = np.asarray(ids)
        ids = pa.array(map(str, ids) if ids.dtype == object else ids)
    return composed(ids.cast(pa.string()))


def counting(count: int, base: int = 0) -> pa.Array:
    return as_text(np.arange(base, base + count))


class Nodes:
    """The graph's nodes. A node that is only in a table is added, without edges."""

    def __init__(self, dataset: Dataset, by_row: bool) -> None:
        self.dataset = dataset
        self.declared = not isinstance(dataset.node_ids, pa.Array)  # not just those in the edges
        self.by_row = by_row or dataset.node_ids is None

    @cached_property
    def ids(self) -> pa.Array:
        """As text. Arrays alone need none, and a graph may have very many."""
        ids = self.dataset.node_ids
        return counting(self.dataset.graph.nodes) if ids is None else as_text(ids)

    @property
    def rising(self) -> np.ndarray | None:
        """The ids, if they are integers in order. As text they would outweigh the graph."""
        ids = self.dataset.node_ids
        if not (isinstance(ids, pa.Array) and pa.types.is_signed_integer(ids.type)):
            return None
        return numbers if ((numbers := to_numpy(ids))[1:] > numbers[:-1]).all() else None

    def is_node(self, cells: list[str]) -> np.ndarray:
        spelt = pa.array([cell.removesuffix(".0") for cell in cells], pa.string())
        return to_numpy(pc.is_in(composed(spelt), self.ids))

    def admit(self, tables: list[NodeRows]) -> None:
        """Gives every table ids, unless its rows are the nodes as they stand."""
        self._read_indices([table for table in tables if table.in_memory and table.ids])
        for table in tables:
            if table.ids is not None:
                _check_ids(table, self.ids)
        for table in tables:
            if table.ids is not None:
                self._grow(table, table.ids, tables)
        for table in tables:
            if table.ids is None:
                self._match_rows(table, tables)

    def rows(self, table: NodeRows) -> np.ndarray | None:
        """Each node's row, or -1. None if they are in order."""
        if table.ids is None:
            require_rows(table.source, self.dataset, table.count, next(iter(table.values)))
            return None
        if table.source.options.repeated_ids == "last":
            backwards = pc.index_in(self.ids, table.ids[::-1]).fill_null(table.count)
            return table.count - 1 - to_numpy(backwards)
        return to_numpy(pc.index_in(self.ids, table.ids).fill_null(-1))

    def _read_indices(self, frames: list[NodeRows]) -> None:
        """Edges of row numbers speak of a DataFrame's rows, which its ids then only name."""
        order: pa.Array | None = None  # the ids of the first that is joined by row
        for table in frames:
            source, ids = table.source, table.ids
            assert ids is not None
            if order is not None and len(ids) == len(order) and not ids.equals(order):
                raise source.error(
                    f"the rows are joined in order, and the {source.name} are in another order "
                    f"than the {frames[0].source.name}; sort them alike, or give edges of ids"
                )
            settled = self.dataset.named_rows or source.options.id_column
            if settled or ids.equals(counting(len(ids))):
                continue
            known = to_numpy(pc.is_in(self.ids, ids))
            leftover = table.indexed and not table.id_name and matches(ids, INTEGER).all()
            fits = self.by_row and self._within(0, len(ids))
            if fits and known.all() and table.indexed:
                raise source.error(
                    "the edges hold row numbers, and the index disagrees with the rows' order; "
                    'pass id_column="index" if the edges mean the index, and id_column="none" or '
                    "a plain array if they mean the rows"
                )
            if (fits and not known.all()) or (leftover and not known.any()):
                source.guess(
                    f"Joined the {source.name} by row, since the edges do not hold the ids in "
                    f'{table.id_label}; id_column="none" says so.'
                )
                order = ids
                if leftover or len(ids.unique()) < len(ids):
                    table.ids, table.id_label = None, ""
                else:
                    self._match_rows(replace(table), frames)
                    self.dataset.node_ids, self.dataset.named_rows = _typed(ids), True
                    self.ids = ids
            elif leftover and not self.by_row and not ids.equals(self.ids):
                source.guess(
                    f"Joined the {source.name} by their index, which has no name and may hold no "
                    'ids; id_column="index" says that it does, and "none" joins by row.'
                )

    def _within(self, low: int, high: int) -> bool:
        if (numbers := self.rising) is None:
            if not (matches(self.ids, INTEGER).all() and len(self.ids.unique()) == len(self.ids)):
                return False
            numbers = to_numpy(self.ids.cast(pa.int64()))
        return bool(((numbers >= low) & (numbers < high)).all())

    def _match_rows(self, table: NodeRows, tables: list[NodeRows]) -> None:
        """Ids that are small integers are row numbers, and may have gaps."""
        source, what, rows = table.source, next(iter(table.values)), table.count
        dataset, hint = self.dataset, ""
        if (
            self.by_row
            and not self.declared
            and matches(as_text(dataset.node_ids[:1]), "-.*").any()
        ):
            raise source.error(f"the edges hold {self.ids[0]}, which is no row of the {what}")
        if rows > dataset.graph.nodes and not (table.in_memory and self.declared):
            base = int(not (table.in_memory and self.by_row) and not self._within(0, rows))
            if self._within(base, base + rows):
                if not self.by_row:
                    tell = source.guess if self._within(1, rows) else source.note
                    tell(f"{source.name} has no ids, so its first row is taken as node {base}.")
                alike = all(own.ids is None and own.count == rows for own in tables)
                if alike and (numbers := self.rising) is not None:
                    every = np.arange(base, base + rows)
                    self._note_added(table, np.delete(every, numbers - base), tables)
                    self._spread(pa.array(every), numbers - base)
                    vars(self).pop("ids", None)
                else:
                    table.ids = counting(rows, base)
                    self._grow(table, table.ids, tables)
                return
        if table.in_memory and dataset.node_ids is not None:
            hint = "; gcnbench.node_ids(data) lists them in order"
        elif table.lines is not None and not source.typed:
            hint = "; graph.table_header says whether the first is a header"
        require_rows(source, dataset, rows, what, hint)
        by_place = not self.declared and (table.lines is not None or not table.in_memory)
        if by_place and self.rising is None and not matches(self.ids, INTEGER).all():
            table.follows_edges = True

    def _grow(self, table: NodeRows, ids: pa.Array, tables: list[NodeRows]) -> None:
        """The further ids become nodes. Integers that were in order stay so."""
        dataset, others = self.dataset, ids.filter(pc.invert(pc.is_in(ids, self.ids))).unique()
        if not len(others):
            return
        self._note_added(table, others, tables)
        places = np.arange(dataset.graph.nodes)
        every: Any = pa.concat_arrays([self.ids, others])
        own = ids_of(dataset)
        if all(isinstance(node, int | np.integer) for node in own[:1]):
            every = _typed(every)
        if pa.types.is_integer(every.type) and (np.diff(own) > 0).all():
            every = pa.array(np.sort(to_numpy(every)))
            places = np.searchsorted(to_numpy(every), own.astype(np.int64))
        self.ids = as_text(every)
        if self.declared and not pa.types.is_integer(every.type):  # NetworkX's may be any objects
            every = np.concatenate([own.astype(object), to_numpy(others)])
        self._spread(every, places)

    def _note_added(self, table: NodeRows, others: Any, tables: list[NodeRows]) -> None:
        source, example = table.source, shown(str(others[0]))
        featured = any("features" in own.values for own in tables)
        if self.dataset.features is not None and not featured:
            cause = f"the id {example} is no node of the graph"
            raise source.error(f"{cause}, whose own features have no row for it")
        added = counted(len(others), "isolated node")
        source.note(f"Added {added} from {source.name}, first {example}.")

    def _spread(self, every: Any, places: np.ndarray) -> None:
        """`every` has the new ids, among which the nodes so far have these `places`."""
        dataset, graph = self.dataset, self.dataset.graph

        def spread(values: Any, gap: int) -> Any:
            if values is None:
                return None
            grown = np.full(len(every), gap, values.dtype)
            grown[places] = values
            return grown

        indptr = np.append(0, spread(np.diff(graph.indptr), 0).cumsum())
        places = places.astype(np.int32)
        indices = Spool(chain([places[:0]], map(places.take, pieces_of(graph.indices))))
        dataset.graph = Graph(indptr, indices.array(), graph.weights)
        dataset.labels = spread(dataset.labels, UNLABELLED)
        dataset.split, dataset.node_ids = spread(dataset.split, UNUSED), every


def _typed(ids: pa.Array) -> pa.Array:
    return ids.cast(pa.int64()) if matches(ids, INTEGER).all() else ids


def _check_ids(table: NodeRows, known: pa.Array) -> None:
    assert table.ids is not None and table.lines is not None
    source, column = table.source, table.id_label
    if len(known.unique()) < len(known):
        raise source.error(
            "the graph's two sides share ids, so a table cannot tell them apart; give each side "
            "ids of its own, or list the nodes side by side and set graph.id_column=none"
        )
    if len(known) and not pc.any(pc.is_in(table.ids, known)).as_py():
        raise source.error(
            f"no id in {column}, such as {shown(table.ids[0].as_py())}, is a node of the graph, "
            f"such as {shown(known[0].as_py())}; {_BY_ROW}"
        )
    earliest = to_numpy(pc.index_in(table.ids, table.ids))
    repeats = earliest != np.arange(len(earliest))
    if (row := first(repeats)) is None:
        return
    if not (kept := source.options.repeated_ids):
        raise source.error(
            f"the id {shown(table.ids[row].as_py())} in {column} is also on "
            f"{source.place(table.lines[earliest[row]])}; graph.repeated_ids=first or last keeps "
            f"one row, {_BY_ROW}",
            table.lines[row],
        )
    source.note(f"Kept the {kept} row of each id in {source.name}, and left out {repeats.sum():,}.")


def in_node_order(values: Any, rows: np.ndarray | None, gap: float) -> Any:
    if isinstance(values, RowSource) and rows is not None:
        if np.array_equal(rows, np.arange(len(values))):
            return values
        values = values.whole()
    if rows is None:
        return values
    values = values[rows]
    if not sp.issparse(values):
        values[rows < 0] = gap
    return values


def in_table_order(labels: Labels, rows: np.ndarray, count: int) -> Labels:
    """From the nodes' order to that of a table, in which they have these rows."""
    numbers = np.full(count, UNLABELLED, np.int32)
    numbers[rows[rows >= 0]] = labels.numbers[rows >= 0]
    return replace(labels, numbers=numbers)
