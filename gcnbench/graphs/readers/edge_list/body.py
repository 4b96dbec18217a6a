"""The rows of an edge list, each held to the layout."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnbench.base.errors import UsageError
from gcnbench.graphs.readers.edge_list.layout import Layout
from gcnbench.graphs.readers.numerals import MISSING, NUMBER
from gcnbench.graphs.readers.rows import Rows, first, matches, to_numpy
from gcnbench.graphs.readers.source import Source, counted
from gcnbench.graphs.readers.text_table.separators import NAMES

_NUMERIC = rf"{NUMBER}|[-+]?\d+,\d+"
IF_NEIGHBOURS = "; if rows list a node's neighbours, set graph.format=adjlist or metis"


@dataclass
class Body:
    sources: pa.ChunkedArray
    targets: pa.ChunkedArray
    weights: pa.ChunkedArray | None
    lines: np.ndarray
    times: pa.ChunkedArray | None = None


def read_body(source: Source, layout: Layout, blocks: Iterable[Rows]) -> Body:
    if layout.transposed:
        return _transposed(source, layout, blocks)
    columns, widths = layout.columns, _Widths(source, layout)
    sources, targets, weights, lines, times = [], [], [], [], []
    for rows in blocks:
        rows = _without_headers(source, layout, rows)
        if not len(rows.lines):
            continue
        ends = rows.column(columns.source), rows.column(columns.target)
        lengths = np.minimum(*(to_numpy(pc.binary_length(side)) for side in ends))
        if (row := first(lengths == 0)) is not None:
            raise _missing_end(source, layout, rows.widths[row], rows.lines[row])
        widths.check(rows, ends)
        sources.append(ends[0])
        targets.append(ends[1])
        lines.append(rows.lines)
        if columns.weight is not None:
            weights.append(rows.column(columns.weight))
        if columns.time is not None:
            times.append(rows.column(columns.time))
    if not lines:
        raise source.error("it holds no edges")
    widths.finish()
    return Body(
        pa.chunked_array(sources),
        pa.chunked_array(targets),
        pa.chunked_array(weights) if weights else None,
        np.concatenate(lines),
        pa.chunked_array(times) if times else None,
    )


def _missing_end(source: Source, layout: Layout, width: int, line: int) -> UsageError:
    if width > 1:
        return source.error("one end of the edge is missing", line)
    name = NAMES.get(layout.separator, layout.separator)
    cause = f"one value, where an edge needs two (parted by {name}; graph.separator sets that)"
    return _uneven(source, layout, cause, line)


def _uneven(source: Source, layout: Layout, cause: str, line: int) -> UsageError:
    return (source if layout.header else replace(source, advice=IF_NEIGHBOURS)).error(cause, line)


def _without_headers(source: Source, layout: Layout, rows: Rows) -> Rows:
    """Joined files repeat their header."""
    if layout.header is None:
        return rows
    repeated = np.ones(len(rows.lines), bool)
    names = layout.header.cells
    for column, name in enumerate(names[:8]):
        repeated &= to_numpy(pc.equal(rows.column(column), name))
        if not repeated.any():
            return rows
    source.note("Skipped repeats of the header.")
    return rows.where(~repeated)


class _Widths:
    """Rows of uneven width may be harmless, or show names with separators in them."""

    def __init__(self, source: Source, layout: Layout) -> None:
        self.source, self.layout = source, layout
        self.first_lines: dict[int, int] = {}  # of each width

    def check(self, rows: Rows, ends: tuple[pa.Array, pa.Array]) -> None:
        header, columns = self.layout.header, self.layout.columns
        for width, row in zip(*np.unique(rows.widths, return_index=True), strict=True):
            self.first_lines.setdefault(int(width), rows.lines[row])
        if self.source.options.columns:
            return
        if header:
            width = len(header.cells)
            shifted = (rows.widths < len(header.filled)) & (max(columns.source, columns.target) > 1)
            if (row := first((rows.filled > width) | shifted)) is not None:
                self._refuse(rows.widths[row], f"the header has {width}", rows.lines[row])
        elif len(self.first_lines) > 1:
            last = max(columns.source, columns.target)
            extra = rows.filled > last + 1
            worded = extra & ~matches(rows.column(last + 1), rf"{_NUMERIC}|{MISSING}|#.*|")
            # `New York Boston`, or `Smith, John,Ann`
            if worded.any():
                worded &= ~(matches(ends[0], NUMBER) & matches(ends[1], NUMBER))
                if worded.any():
                    self._refuse_uneven()

    def finish(self) -> None:
        if len(self.first_lines) == 1:
            return
        (narrowest, line), *wider = sorted(self.first_lines.items())
        if line == self.source.last_line() and not self.source.data.endswith(b"\n"):
            cause = f"{counted(narrowest, 'value')} in place of {wider[0][0]}, and no line end"
            raise self.source.error(f"it is truncated: {cause}", line)
        if len(wider) > 1 and not self.layout.header and not self.source.options.columns:
            self._refuse_uneven()
        uneven = f"Rows have {narrowest} to {wider[-1][0]} cells, and the extra ones are ignored"
        if self.layout.header or self.source.options.columns:
            self.source.note(f"{uneven}.")
        else:
            ends = f"{self.layout.columns.source + 1}:{self.layout.columns.target + 1}"
            self.source.guess(
                f"{uneven}; set graph.columns={ends} if that is right{IF_NEIGHBOURS}."
            )

    def _refuse_uneven(self) -> None:
        (usual, usual_line), (width, line), *_ = sorted(
            self.first_lines.items(), key=lambda w: w[1]
        )
        self._refuse(width, f"line {usual_line} has {usual}", line)

    def _refuse(self, width: int, expected: str, line: int) -> None:
        columns = self.layout.columns
        cause = (
            f"{counted(width, 'value')}, but {expected}; quote names that hold the separator, or "
            f"set graph.columns={columns.source + 1}:{columns.target + 1} to ignore the rest"
        )
        raise _uneven(self.source, self.layout, cause, line)


def _transposed(source: Source, layout: Layout, blocks: Iterable[Rows]) -> Body:
    sides: list[pa.ChunkedArray] = []
    for rows in blocks:
        for start, width, line in zip(rows.starts, rows.filled, rows.lines, strict=True):
            cells = rows.cells[start : start + width]
            if len(sides) == 3 or (sides and width != len(sides[0])) or matches(cells, "").any():
                raise source.error("2 x E needs two full rows of one length, or three", line)
            sides.append(pa.chunked_array([cells]))
    if len(sides) < 2:
        raise source.error("2 x E needs a second row", source.last_line())
    weights = sides[2] if len(sides) == 3 and source.options.weighted else None
    return Body(sides[0], sides[1], weights, np.full(len(sides[0]), layout.rows[0].line))
