"""A node table in text: its columns, and its rows of data."""

from collections.abc import Iterator
from itertools import chain

from gcnbench.graphs.readers.node_tables.layout import TableLayout
from gcnbench.graphs.readers.rows import Rows, first, matches, split_rows
from gcnbench.graphs.readers.source import Source, counted
from gcnbench.graphs.readers.text_table.comments import Cleaner
from gcnbench.graphs.readers.text_table.header import find_header
from gcnbench.graphs.readers.text_table.node_clues import IsNode, NodeClues
from gcnbench.graphs.readers.text_table.sample import SAMPLE_LINES, Row, columns_of, read_sample
from gcnbench.graphs.readers.text_table.vocabulary import TOTAL


def read_layout(
    source: Source, is_node: IsNode, named: list[str]
) -> tuple[TableLayout, Iterator[Rows]]:
    """The layout and the rows of data. `named` are the columns that the keys ask for."""
    source = source.with_options(comments=False, skip_lines=0)
    sample = read_sample(source, of_nodes=True)
    separator, top = sample.separator, min(sample.lines, default=1)
    text = Cleaner(source, sample.skip_hashtags).lines(top, separator)
    blocks = split_rows(source, text, separator)
    if not (block := next(blocks, None)):
        raise source.error("it holds no rows")
    clues = NodeClues(source, _top(block), named, is_node)
    header, rows = find_header(sample, clues)
    if not rows:
        raise source.error("it holds no rows")
    width = _filled_width(header) if header else min(max(map(_filled_width, rows)), clues.width)
    names = header.cells[:width] if header else []
    layout = TableLayout(source, names, columns_of(rows, width), separator)
    return layout, chain([block.where(block.lines >= rows[0].line)], blocks)


def _top(block: Rows) -> list[Row]:
    """The first rows in full, since the sample cuts long lines short."""
    spans = zip(block.starts[:SAMPLE_LINES], block.widths, block.lines, strict=False)
    rows = {int(line): block.cells[at : at + width].to_pylist() for at, width, line in spans}
    return [Row(line, " ".join(filter(None, cells)), cells) for line, cells in rows.items()]


def _filled_width(row: Row) -> int:
    return max(k for k, cell in enumerate(row.cells) if cell) + 1


def data_rows(
    layout: TableLayout, blocks: Iterator[Rows], ids: int | None, is_node: IsNode
) -> Iterator[Rows]:
    """Without rows of totals, and each held to the table's width."""
    source, width = layout.source, len(layout.top)
    least = width if width > 2 else 1  # an id may stand alone, for a node without a label
    for rows in blocks:
        cells = rows.column(ids or 0)
        totals = matches(cells, TOTAL)
        if totals.any():
            totals[totals] = ~is_node(cells.filter(totals).to_pylist())
        for line in rows.lines[totals]:
            source.note(f"Skipped the totals on line {line} of {source.name}.")
        rows = rows.where(~totals)
        if (row := first((rows.filled > width) | (rows.widths < least))) is not None:
            cause = f"{counted(rows.widths[row], 'cell')}, in a table of {counted(width, 'column')}"
            raise source.error(cause, rows.lines[row])
        yield rows
