"""The layout of an edge list, from its top."""

import re
from dataclasses import dataclass, replace

from gcnbench.graphs.readers.edge_list import vocabulary
from gcnbench.graphs.readers.edge_list.columns import Columns, choose_columns
from gcnbench.graphs.readers.edge_list.comments import GLUED
from gcnbench.graphs.readers.edge_list.header import Row, find_header
from gcnbench.graphs.readers.edge_list.separators import find_separator
from gcnbench.graphs.readers.edge_list.top import Top
from gcnbench.graphs.readers.numerals import is_number
from gcnbench.graphs.readers.rows import split_line
from gcnbench.graphs.readers.source import Source


@dataclass
class Layout:
    separator: str
    header: Row | None
    rows: list[Row]  # the first rows of data
    columns: Columns
    transposed: bool = False  # two long rows, as NumPy saves 2 x E


def find_layout(source: Source, top: Top) -> Layout:
    options = source.options
    separator = options.separator or top.separator or find_separator(source, top.lines)
    spaced = separator == " "
    rows = [_row(line, text, separator) for line, text in top.lines.items()]
    header, rows = None, [row for row in rows if row.filled]
    if rows:
        header, rows = find_header(source, rows, spaced)
    if not rows:
        tags = any(re.fullmatch(GLUED, text) for text in top.comments.values()) or header
        hint = "; if names begin with # or %, set graph.comments=false"
        raise source.error(f"it holds no edges{hint if tags and b'#' in source.data else ''}")
    if header:
        header = _with_row_names(source, header, rows)
    elif options.header is None:
        header = _commented_header(top, separator, rows[0])
    if options.transposed or (not header and not options.columns and _two_long_rows(rows)):
        source.note("Read the rows as 2 x E: each column is an edge.")
        return Layout(separator, None, rows, Columns(0, 1), transposed=True)
    if top.dictionary:  # the cleaner puts its weight in its place
        plain = choose_columns(source.assuming(weighted=False), header, rows)
        columns = replace(plain, weight=len(rows[0].cells) if options.weighted else None)
        return Layout(separator, None, rows, columns)
    return Layout(separator, header, rows, choose_columns(source, header, rows))


def _row(line: int, text: str, separator: str) -> Row:
    cells = split_line(text, separator)
    if separator == " " and "#" in cells[1:]:
        cells = cells[: cells.index("#", 1)]
    return Row(line, text, cells)


def _with_row_names(source: Source, header: Row, rows: list[Row]) -> Row:
    """R's write.table, and pandas with spaces, begin each row with a name that has no heading."""
    width = len(header.cells) + 1
    if any(len(row.cells) != width or not row.cells[-1] for row in rows):
        return header
    names = [row.cells[0] for row in rows]
    counting = names in ([str(k + base) for k in range(len(rows))] for base in (0, 1))
    marked = header.text.startswith(" ") or all(row.text.startswith('"') for row in rows)
    one, other = ({row.cells[k] for row in rows} for k in (1, 2))
    alike = len(header.cells) > 2 or one & other or not any(map(is_number, one | other))
    if len(set(names)) == len(names) and (marked or (counting and alike)):
        source.note("The rows are one cell longer than the header, so the first is a row name.")
        return replace(header, cells=["", *header.cells])
    return header


def _commented_header(top: Top, separator: str, first: Row) -> Row | None:
    """NumPy's savetxt writes its header as a comment."""
    line = max((line for line in top.comments if line < first.line), default=0)
    header = _row(line, top.comments.get(line, "").lstrip("#% "), separator)
    fits = len(header.cells) == len(first.cells) and vocabulary.named_ends(header.cells)
    # A sentence may have as many words: `# from a to b`.
    plain = separator != " " or all(map(vocabulary.is_heading, header.cells))
    return header if fits and plain else None


def _two_long_rows(rows: list[Row]) -> bool:
    """Up to four cells may be an edge with a weight and a time."""
    if len(rows) != 2 or min(len(row.filled) for row in rows) < 5:
        return False
    cells = [cell for row in rows for cell in row.filled[:100]]
    return all(is_number(cell) and not float(cell.replace(",", ".")) % 1 for cell in cells)
