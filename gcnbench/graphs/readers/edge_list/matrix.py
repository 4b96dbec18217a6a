"""Tables that are matrices: a row and a column for each node, and a number for each pair."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnbench.graphs.dataset import Dataset
from gcnbench.graphs.readers.assemble import Edges, assemble, from_matrix
from gcnbench.graphs.readers.edge_list.ids import AS_WRITTEN, number_ids
from gcnbench.graphs.readers.numerals import read_weights
from gcnbench.graphs.readers.rows import Rows, first, matches, split_rows, to_numpy
from gcnbench.graphs.readers.source import Source, counted, shown
from gcnbench.graphs.readers.text_table.comments import Cleaner
from gcnbench.graphs.readers.text_table.header import skipped
from gcnbench.graphs.readers.text_table.matrix import NOTHING, TRUE, Matrix
from gcnbench.graphs.readers.text_table.sample import Sample
from gcnbench.graphs.readers.text_table.vocabulary import TOTAL
from gcnbench.graphs.readers.weights import note_unused_weights

IF_LIST = "if it is an edge list, set graph.columns=FROM:TO"
_MARGIN = f"{TOTAL}|(?i:all)"


@dataclass
class _Cells:
    rows: pa.Array | None  # their names
    columns: pa.Array | None
    lines: np.ndarray  # of each row
    filled: np.ndarray  # which cells may be edges
    values: pa.ChunkedArray  # of those


def read_matrix(source: Source, sample: Sample, matrix: Matrix) -> Dataset:
    separator = sample.separator
    text = Cleaner(source, sample.skip_hashtags).lines(matrix.line, separator)
    cells = _cells(source, matrix, split_rows(source, text, separator))
    rows, columns = cells.filled.nonzero()
    values = read_weights(source, cells.values, cells.lines[rows], separator)
    if matrix.titles:
        source.note(f"{skipped(matrix.titles)}.")
    (source.note if matrix.sure else source.guess)(f"Read the table as a matrix; {IF_LIST}.")
    if not np.isin(values, (0, 1)).all():
        note_unused_weights(source, "the matrix's values")
    edges = Edges(rows, columns, values, cells.lines[rows], present=values != 0)
    return _by_name(source, cells, edges, matrix.line)


def _by_name(source: Source, cells: _Cells, edges: Edges, line: int) -> Dataset:
    """Rows and columns are matched by their names, and by their places only if they have none."""
    (height, width), bipartite = cells.filled.shape, source.options.bipartite
    sides = [cells.rows, cells.columns]
    given = [names for names in sides if names is not None]
    if height == width and not bipartite and (len(given) == 1 or all(map(_are_places, given))):
        sides = [given[0]] * 2 if given else sides
    sides = [
        pa.array(map(str, range(size))) if names is None else names
        for names, size in zip(sides, (height, width), strict=True)
    ]
    for names in [] if source.options.names else given:
        if re.fullmatch(_MARGIN, name := names[-1].as_py()):
            cause = f"the matrix ends in {shown(name)}, which may hold totals; delete them"
            raise source.error(f"{cause}, or {AS_WRITTEN}", line)
    both = pa.chunked_array(sides)
    places = np.append(cells.lines, np.full(width, line))
    if (at := first(matches(both, ""))) is not None:
        raise source.error(f"a row or column of the matrix has no name; {IF_LIST}", places[at])
    numbered = number_ids(source, (both, both), places)
    nodes = numbered.ends[0]
    for side, what in (slice(height), "rows"), (slice(height, None), "columns"):
        once = np.unique(nodes[side], return_index=True)[1]
        if (at := first(~np.isin(np.arange(len(nodes[side])), once))) is not None:
            cause = f"two of the matrix's {what} are named {shown(both[side][at].as_py())}"
            raise source.error(f"{cause}; {IF_LIST}", places[side][at])
    if bipartite:
        dataset = from_matrix(source, (height, width), edges)
        dataset.node_ids = numbered.ids.take(nodes)
        return dataset
    if (at := first(np.bincount(nodes)[nodes] == 1)) is not None:
        stray = f", and {shown(both[at].as_py())} names no {'column' if at < height else 'row'}"
        raise source.error(
            f"this looks like a matrix of {counted(height, 'row')} and {counted(width, 'column')}"
            f"{stray * (len(given) == 2)}; if its rows and columns are "
            f"different nodes, set graph.bipartite=true, and {IF_LIST}",
            line,
        )
    edges.sources, edges.targets = nodes[edges.sources], nodes[height + edges.targets]
    edges.ids = numbered.ids
    return assemble(source, height, edges)


def _are_places(names: pa.Array) -> bool:
    """As pandas and R name what has no names."""
    written = names.to_pylist()
    counting = (
        [f"{mark}{k + base}" for k in range(len(written))]
        for mark, base in [("", 0), ("", 1), ("V", 1), ("X", 1)]
    )
    return written in counting


def _cells(source: Source, matrix: Matrix, blocks: Iterable[Rows]) -> _Cells:
    header, width, found = None, 0, []
    for rows in blocks:
        if matrix.header and header is None:
            header = rows.cells[rows.starts[0] : rows.starts[0] + rows.widths[0]]
            header = header[: max(len(header) - matrix.padding, rows.filled[0])]
            if not len((rows := rows.where(rows.lines > rows.lines[0])).lines):
                continue
        width = width or int(rows.widths[0])
        if (row := first(rows.widths != width)) is not None:
            cause = f"{counted(rows.widths[row], 'value')}, but the matrix's first row has {width}"
            raise source.error(f"{cause}; {IF_LIST}", rows.lines[row])
        places = np.arange(matrix.row_names, width - matrix.padding)
        if (row := first(rows.filled > width - matrix.padding)) is not None:
            raise source.error("a value stands beyond the matrix's last column", rows.lines[row])
        cells = rows.cells.take((rows.starts[:, None] + places).ravel())
        kept = ~matches(cells, rf"0(?:[.,]0*)?(?:e\+00)?|{NOTHING}")
        kept |= to_numpy(pc.starts_with(cells, "#"))  # a spreadsheet's error is no empty cell
        found.append((rows.column(0), rows.lines, kept, cells.filter(kept)))
    if not found:
        raise source.error("it holds no edges")
    names, lines, filled, texts = zip(*found, strict=True)
    width -= matrix.row_names + matrix.padding
    if header is not None and not width <= len(header) <= width + matrix.row_names:
        raise source.error(f"the matrix's header does not fit its columns; {IF_LIST}", matrix.line)
    values = pc.replace_substring_regex(pa.chunked_array(texts), f"^{TRUE}$", "1")
    return _Cells(
        pa.concat_arrays(names) if matrix.row_names else None,
        None if header is None else header[len(header) - width :],
        np.concatenate(lines),
        np.concatenate(filled).reshape(-1, width),
        values,
    )
